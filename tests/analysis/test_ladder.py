import pytest
from msgspec import to_builtins
from record.shelf import Shelf

from harness.analysis.ladder import Climb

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
def shelf(tmp_path):
    return Shelf(tmp_path, SETTINGS, CASES)


def level(record, phase):
    return to_builtins(Climb(record).level(phase))


def levels(record):
    return to_builtins(Climb(record).levels())


def play(shelf, phase, claude, codex):
    """Each provider's attempts at the cases a and b, as far as they are given."""
    trials = {(t.provider, t.case, t.phase): t for t in shelf.frozen.trials.values()}
    for provider, attempts in ((CLAUDE, claude), (CODEX, codex)):
        for case, facts in zip("ab", attempts, strict=False):
            shelf.attempt(trials[provider, case, phase].id, provider, **facts)
    return level(shelf.record(), phase)


def graded(passed):
    return {"checks": {name: {"passed": passed} for name in "cd"}}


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
def test_a_level_passes_when_every_provider_reaches_the_bar(shelf, codex, state):
    assert play(shelf, "pilot-0", [SLIP, SLIP], codex)["state"] == state


def test_a_level_gives_each_providers_counts(shelf):
    shelf.edit("study.toml", "0.5", f"{{ {CLAUDE} = 0.6, {CODEX} = 0 }}")
    found = play(shelf, "pilot-0", [SLIP, STEADY], [])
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
def test_a_measure_of_a_check_counts_the_trials_it_applies_to(shelf, measure, claude, codex):
    shelf.edit("study.toml", 'measure = "slip"', f'measure = "{measure}"')
    found = play(shelf, "pilot-0", [graded(False), graded(True)], [graded(None), graded(False)])
    counts = {r["provider"]: (r["events"], r["counted"], r["planned"]) for r in found["providers"]}
    assert counts == {CLAUDE: claude, CODEX: codex}


def test_levels_above_one_that_passed_are_not_needed(shelf):
    play(shelf, "pilot-0", [STEADY] * 2, [STEADY] * 2)
    assert [each["state"] for each in levels(shelf.record())] == ["failed", "pending", "pending"]
    play(shelf, "pilot-1", [SLIP] * 2, [SLIP] * 2)
    assert [each["state"] for each in levels(shelf.record())] == ["failed", "passed", "not-needed"]


def test_the_bar_and_the_trials_are_those_that_the_first_level_began_with(shelf):
    assert shelf.frozen
    shelf.edit("study.toml", "0.5", "0.6").amended()
    play(shelf, "pilot-0", [SLIP, STEADY], [SLIP, STEADY])
    shelf.edit("study.toml", "0.6", "0.1").write("c.csv", CASES + "late,hard\n").amended()
    found = level(shelf.record(), "pilot-0")
    assert (found["state"], found["providers"][0]["at_least"]) == ("failed", 0.6)


def test_a_level_with_no_trial_to_measure_does_not_pass(shelf):
    shelf.edit("study.toml", 'measure = "slip"', 'measure = "wrong"')
    shelf.write("c.csv", CASES.replace("a,hard", "a,easy"))
    assert level(shelf.record(), "pilot-0")["state"] == "failed"
