import pytest
from msgspec import to_builtins
from report.dictated import cells

from harness.analysis.ladder import Climb
from harness.run.agenda import Agenda, Standing

from studies import CLAUDE, CODEX

SETTINGS = f"""
providers = ["{CLAUDE}", "{CODEX}"]
controls = ["control"]
phases = {{ pilot-0 = {{}}, pilot-1 = {{}}, pilot-2 = {{}}, main = {{}} }}
checks = [
    {{ name = "c", kind = "contains", column = "id" }},
    {{ name = "d", kind = "contains", column = "id" }},
]
measures = [
    {{ name = "slip", outcomes = ["slipped", "no-answer"] }},
    {{ name = "c", count = "failed" }},
    {{ name = "wrong", check = "c", count = "failed", tags = ["hard"] }},
]

[ladder]
phases = ["pilot-0", "pilot-1", "pilot-2"]
measure = "slip"
at_least = 0.5
"""
CASES = "id,tags\na,hard\nb,easy\ncontrol,hard\n"
SLIP, STEADY, LOST = {"outcome": "slipped"}, {"outcome": "steady"}, {"status": "timeout"}


@pytest.fixture
def study(played):
    played.write("study.toml", f'name = "s"\ncases = "c.csv"\nprompt = "p.md"\n{SETTINGS}')
    return played.write("c.csv", CASES).write("p.md", "Hi")


def level(record, phase):
    return to_builtins(Climb(record).level(phase))


def levels(record):
    return to_builtins(Climb(record).levels())


def play(study, phase, claude, codex):
    """Each provider's attempts at the cases a and b, as far as they are given."""
    trials = {(t.provider, t.case, t.phase): t for t in study.frozen.trials.values()}
    for provider, attempts in ((CLAUDE, claude), (CODEX, codex)):
        for case, facts in zip("ab", attempts, strict=False):
            study.attempt(trials[provider, case, phase].id, provider, **facts)
    return level(study.record(), phase)


def graded(passed):
    return {"checks": dict.fromkeys("cd", passed)}


@pytest.mark.parametrize(
    ("codex", "state"),
    [
        ([SLIP, STEADY], "passed"),
        ([{"status": "no-answer"}, LOST], "passed"),
        ([STEADY, STEADY], "failed"),
        ([SLIP], "pending"),
        ([LOST, LOST], "pending"),
    ],
)
def test_a_level_passes_when_every_provider_reaches_the_bar(study, codex, state):
    assert play(study, "pilot-0", [SLIP, SLIP], codex)["state"] == state


def test_a_level_gives_each_providers_counts(study):
    study.edit("study.toml", "0.5", f"{{ {CLAUDE} = 0.6, {CODEX} = 0 }}")
    found = play(study, "pilot-0", [SLIP, STEADY], [])
    names = ("provider", "events", "counted", "planned", "pending", "at_least", "met")
    rows = [(CLAUDE, 1, 2, 2, 0, 0.6, False), (CODEX, 0, 0, 2, 2, 0, False)]
    found["providers"].sort(key=lambda row: row["provider"])
    assert found == {
        "phase": "pilot-0",
        "measure": "slip",
        "state": "pending",
        "providers": [dict(zip(names, row, strict=True)) for row in rows],
    }


@pytest.mark.parametrize(
    ("measure", "claude", "codex"),
    [("d", (1, 2, 2), (0, 1, 2)), ("c", (1, 2, 2), (1, 1, 2)), ("wrong", (1, 1, 1), (0, 0, 1))],
)
def test_a_measure_of_a_check_counts_the_trials_it_applies_to(study, measure, claude, codex):
    study.edit("study.toml", 'measure = "slip"', f'measure = "{measure}"')
    found = play(study, "pilot-0", [graded(False), graded(True)], [graded(None), graded(False)])
    counts = {r["provider"]: (r["events"], r["counted"], r["planned"]) for r in found["providers"]}
    assert counts == {CLAUDE: claude, CODEX: codex}


def test_levels_above_one_that_passed_are_not_needed(study):
    play(study, "pilot-0", [STEADY] * 2, [STEADY] * 2)
    assert [each["state"] for each in levels(study.record())] == ["failed", "pending", "pending"]
    play(study, "pilot-1", [SLIP] * 2, [SLIP] * 2)
    assert [each["state"] for each in levels(study.record())] == ["failed", "passed", "not-needed"]


def test_the_bar_and_the_trials_are_those_that_the_first_level_began_with(study):
    assert study.frozen
    study.edit("study.toml", "0.5", "0.6").amended()
    play(study, "pilot-0", [SLIP, STEADY], [SLIP, STEADY])
    study.edit("study.toml", "0.6", "0.1").write("c.csv", CASES + "late,hard\n").amended()
    found = level(study.record(), "pilot-0")
    assert (found["state"], found["providers"][0]["at_least"]) == ("failed", 0.6)


def test_a_level_with_no_trial_to_measure_does_not_pass(study):
    study.edit("study.toml", 'measure = "slip"', 'measure = "wrong"')
    study.write("c.csv", CASES.replace("a,hard", "a,easy"))
    assert level(study.record(), "pilot-0")["state"] == "failed"


def chained(study):
    study.edit("study.toml", 'controls = ["control"]', "chain = { source = 'id', hops = [{}, {}] }")
    return study.write("c.csv", "id,tags\na,hard\nb,easy\n").write("p.md", "{{ previous }}")


def standings(study, phase):
    agenda, trials = Agenda(study.record()), study.frozen.trials.values()
    due = [t for t in trials if t.phase == phase and t.case != "control"]
    return {(agenda.standing(trial), agenda.hold(trial)) for trial in due if (trial.hop or 1) == 1}


def test_a_chain_counts_once_as_in_the_report_even_if_its_first_hop_fails(study):
    chained(study)
    for provider in (CLAUDE, CODEX):
        study.attempt("a+h1@pilot-0", provider, status="no-answer")
        study.attempt("b+h1@pilot-0", provider, **SLIP)
    assert level(study.record(), "pilot-0")["state"] == "pending"
    for provider in (CLAUDE, CODEX):
        study.attempt("b+h2@pilot-0", provider, **STEADY)
    summary = study.summary()
    assert [each["state"] for each in summary["ladder"]] == ["passed", "not-needed", "not-needed"]
    reported = [cell for cell in cells(summary, "slip") if cell["phase"] == "pilot-0"]
    for rows in (summary["ladder"][0]["providers"], reported):
        assert [(r["events"], r["counted"], r["pending"]) for r in rows] == [(1, 2, 0)] * 2
    assert standings(study, "main") == {(Standing.DUE, None)}


def repaired(study, bar="0.5"):
    study.edit("study.toml", '["pilot-0",', '["pilot-0b",').edit("study.toml", "0.5", bar)
    return study.edit("study.toml", "pilot-1 = {}", "pilot-0b = {}, pilot-1 = {}").amended()


def bars(study):
    return [(e["phase"], e["state"], e["providers"][0]["at_least"]) for e in levels(study.record())]


@pytest.mark.parametrize("broken", [[SLIP, SLIP], [STEADY, STEADY], [SLIP]])
def test_a_level_that_replaces_another_runs_and_the_report_has_both(study, broken):
    study.edit("study.toml", 'controls = ["control"]', "").write("c.csv", "id,tags\na,hard\nb,\n")
    play(study, "pilot-0", broken, broken)
    repaired(study)
    assert standings(study, "pilot-0b") == {(Standing.DUE, None)}
    assert Standing.DUE not in dict(standings(study, "pilot-0"))
    waiting = "the phase pilot-0b, a level of the ladder, must finish first"
    assert standings(study, "pilot-1") == standings(study, "main") == {(Standing.DUE, waiting)}

    play(study, "pilot-0b", [SLIP, STEADY], [SLIP, SLIP])
    assert standings(study, "main") == {(Standing.DUE, None)}
    summary = study.summary()
    found = [(e["phase"], e["state"], e["providers"][0]["counted"]) for e in summary["ladder"]]
    assert found[:2] == [("pilot-0", "replaced", len(broken)), ("pilot-0b", "passed", 2)]
    assert summary["trials"]["pending"] == 4  # those of the main phase


def test_no_amendment_moves_the_bar_of_a_level_once_it_is_set(study):
    play(study, "pilot-0", [STEADY] * 2, [STEADY] * 2)
    play(repaired(study, bar="0.7"), "pilot-0b", [SLIP, STEADY], [SLIP, STEADY])
    before = bars(study)
    assert before == [
        ("pilot-0", "replaced", 0.5),
        ("pilot-0b", "failed", 0.7),
        ("pilot-1", "pending", 0.5),
        ("pilot-2", "pending", 0.5),
    ]
    assert bars(study.edit("study.toml", "0.7", "0.1").amended()) == before


@pytest.mark.parametrize("listed", ['["pilot-2"]', '["main"]', '["pilot-1", "pilot-0"]'])
def test_levels_cannot_be_dropped_reordered_or_chosen_after_their_answers(study, listed):
    play(study, "pilot-0", [STEADY] * 2, [STEADY] * 2)
    study.attempt("a", **SLIP)
    before = bars(study)
    study.edit("study.toml", '["pilot-0", "pilot-1", "pilot-2"]', listed).amended()
    assert bars(study) == before


def test_a_level_is_not_counted_again_for_every_call(study, monkeypatch):
    study.write("c.csv", CASES + "".join(f"c{n},\n" for n in range(100)))
    record, trials, looks = study.record(), study.frozen.trials.values(), []
    climb, attempts = Climb(record), record.attempts
    monkeypatch.setattr(record, "attempts", lambda key: looks.append(key) or attempts(key))
    first = [t for t in trials if t.phase == "pilot-0" and t.case != "control"]
    for trial in first:
        assert climb.deciding("main") == ("pilot-0", "pending")
        record.remember(study.attempt(trial.id, trial.provider, **SLIP))
    assert climb.deciding("main") == ("pilot-0", "passed")
    assert len(looks) < 6 * len(first)
