"""An ablation of a plain prompt, from the plan to the findings."""

import csv
import json
import math

import pytest
from scipy import stats

import harness as api

from ablated import OPENING, PARTS, ablated_study, effects, findings
from studies import CLAUDE, CODEX, Study, harness

FOUND = {("Working", "right"): "raises", ("Padding", "length"): "raises"}


@pytest.fixture
def study(tmp_path):
    return ablated_study(tmp_path / "study")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = ablated_study(tmp_path_factory.mktemp("finished") / "study")
    study.configure("repeats = 2").stage().sweep()
    return study


def tosses(study):
    return json.loads((study / "frozen/derived/ablation.json").read_bytes())["tosses"]


def test_half_has_the_parts_that_came_up_heads_and_mirror_the_rest(finished):
    case, repeats = next(iter(tosses(finished).items()))
    for suffix, coins in zip(("", "+r2"), repeats, strict=True):
        for arm, side in (("half", "1"), ("mirror", "0")):
            given = (text for text, coin in zip(PARTS.values(), coins, strict=True) if coin == side)
            sent = finished("plan", "--system", f"{case}+{arm}{suffix}").out
            assert sent == OPENING + "".join(given)


def test_the_coins_are_fair_and_independent_and_follow_the_seed(tmp_path):
    study = ablated_study(tmp_path / "a", 1600).freeze()
    drawn = [coins for each in tosses(study).values() for coins in each]
    assert len(drawn) == 800
    assert stats.chisquare([drawn.count(f"{n:04b}") for n in range(16)]).pvalue > 0.01
    other = tosses(ablated_study(tmp_path / "b", 1600).configure("seed = 1").freeze())
    shared = other.keys() & tosses(study).keys()
    assert sum(other[case] == each for case, each in tosses(study).items() if case in shared) < 60


def test_only_the_parts_that_matter_are_named(finished):
    assert findings(finished) == FOUND
    found = effects(finished)
    assert len(found) == 8
    assert found["Working", "right"]["estimate"] == 1
    assert found["Working", "right"]["p"] == pytest.approx(2 / 2**16)
    assert found["Working", "right"]["p_adjusted"] == pytest.approx(8 * 2 / 2**16)
    assert found["Padding", "length"]["estimate"] == pytest.approx(4)


def test_the_figures_can_be_worked_out_again_from_the_export(finished):
    rows = api.Study(finished.root).export("trial")
    by_case = {}
    for row in rows:
        sign = 1 if row["part.History"] else -1
        by_case.setdefault(row["case"], []).append(sign * math.log(row["measure.length"]))
    values = [sum(each) / 2 for each in by_case.values()]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    found = effects(finished)["History", "length"]
    assert [found["low"], found["high"]] == pytest.approx([math.exp(end) for end in expected])
    assert (found["n"], found["pairs"]) == (16, 32)
    header = next(csv.reader(finished("export").out.splitlines()))
    assert [name for name in header if name.startswith("part.")] == [f"part.{p}" for p in PARTS]


def test_the_registration_and_the_methods_describe_it_without_quoting_the_prompt(finished):
    for text in (finished("registration").out, finished("methods").out):
        assert "system.md" in text and "split into 4 parts" in text and "Holm" in text
        assert "No hypothesis was registered, so every comparison is exploratory" not in text
        assert "Working" not in text


def test_a_replication_has_the_same_variants(finished, tmp_path):
    copy = Study(tmp_path / "copy")
    copy.digest = harness("replicate", finished.root, copy.root, env=copy.env).out.strip()
    copy.sweep()
    assert effects(copy) == effects(finished)


def test_stored_tosses_that_are_not_the_seeds_do_not_verify(study, monkeypatch):
    with monkeypatch.context() as patch:
        for module in ("ablating", "variants"):
            patch.setattr(f"harness.study.{module}.toss", lambda *_: "1100")
        study.stage().sweep()
    assert "are not those of the seed" in study("--report", expect=1).err


def test_plan_lists_the_parts_and_what_can_be_found(study):
    said = study("plan").out
    assert all(name in said for name in PARTS) and "80% chance to find is 71 points" in said
    planned = study("plan", "--json").json["ablation"]
    assert [(p["name"], p["bytes"]) for p in planned["parts"]] == [
        (name, len(text)) for name, text in PARTS.items()
    ]
    said = ablated_study(study.root, 16).configure("repeats = 9")("plan").out
    assert "too few for any part ever to be found" in said and "needs 9 cases" in said


def test_no_finding_is_given_until_a_provider_has_run_all_its_trials(study):
    study.configure(f'providers = ["{CLAUDE}", "{CODEX}"]').stage().sweep("--provider", CODEX)
    study.sweep("--max-calls", 31, expect=None)
    assert findings(study, CODEX) == FOUND and findings(study) == {}
    assert {(each["p"], each["pending"]) for each in effects(study).values()} == {(None, 1)}


def test_a_lost_trial_takes_only_its_pair_out(study):
    case = next(iter(tosses(ablated_study(study.root.parent / "same").freeze())))
    study.edit(
        "study.py", "    total", f"    assert 'Add {case[1:]} and' not in seen.prompt\n    total"
    )
    study.stage()
    for _ in range(3):  # a sweep stops at each of the script's two faults
        study.sweep(expect=None)
    found = effects(study)["Working", "right"]
    assert (found["pairs"], found["planned_pairs"], found["verdict"]) == (15, 16, "raises")
    assert "rests on 15 of 16 pairs" in study("--report").out


def test_cases_of_one_cluster_count_once(study):
    rows = "".join(f"c{n},{n} and 1,<{n + 1}>,d{n // 4}\n" for n in range(32))
    study.write("cases.csv", f"id,sum,expected,document\n{rows}")
    study.configure('cluster = "document"').stage().sweep()
    found = effects(study)["Working", "right"]
    assert (found["n"], found["unit"], found["p"], found["verdict"]) == (
        4,
        "cluster",
        0.125,
        "unclear",
    )


def test_a_section_that_holds_the_question_is_in_every_variant(study):
    study.write("prompt.md", "## Task\n{{ sum }}\n## Style\n{{ tone }}\n## Tone\nGently.\n")
    study.edit("study.toml", '["system.md"]', '["system.md", "prompt.md"]')
    planned = study.configure(tables='[variables]\ntone = "dry"')("plan", "--json").json["ablation"]
    assert planned["always_kept"] == ["Task"]
    assert {p["name"]: p["files"] for p in planned["parts"] if "prompt.md" in p["files"]} == {
        "Tone": ["system.md", "prompt.md"],
        "Style": ["prompt.md"],
    }


def test_a_control_is_given_the_whole_file(study):
    study.configure('controls = ["c0"]')
    for arm in ("half", "mirror"):
        assert study("plan", "--system", f"c0+{arm}").out == (study / "system.md").read_text()


def test_other_phases_run_as_they_did_and_code_knows_the_arm_by_its_own_name(study):
    study.configure(tables='arm = "b"\n[arms.a]\n[arms.b]\n[phases.pilot]\n[phases.main]')
    code = "@harness.check\ndef in_b(answer):\n    return answer.arm == 'b'\n"
    code += "@harness.variables\ndef more(arm, given):\n    return {'x': {'a': 1, 'b': 2}[arm]}\n"
    study.write("study.py", (study / "study.py").read_text() + code).stage().sweep()
    ran = {(r.phase, r.arm, r.checks["in_b"]) for r in api.Study(study.root).results()}
    assert ran == {
        *(("pilot", "a", False), ("pilot", "b", True)),
        *(("main", "half", True), ("main", "mirror", True)),
    }


def test_a_try_sends_variants_and_says_which(study):
    tried = study.stage()("try", "--run", "--count", 1)
    assert "half" in tried.out and "mirror" in tried.out and "of the 4 parts" in tried.out
    case = next(iter(tosses(study)))
    study.sweep("--case", case)
    assert (
        "of the 4 parts" in study("show", "--provider", CLAUDE, "--case", case, "--arm", "half").out
    )


def test_an_amendment_cannot_change_the_variants_or_move_a_finding(study):
    study.edit("study.toml", '["right", "length"]', '["right"]').stage().sweep()
    before = effects(study)
    study.edit("system.md", "Be kind", "Be rude")
    assert "has attempts" in study("amend", "--why", "x", expect=None).err
    study.edit("system.md", "Be rude", "Be kind").edit("study.toml", '["right"]', '["length"]')
    study.configure("repeats = 2").amend().sweep()
    after = effects(study)
    assert {key: after[key] for key in before} == before
    later = after["Padding", "length"], after["Working", "right (with added trials)"]
    assert [(each["post_hoc"], each["pairs"]) for each in later] == [
        ("added", 16),
        ("trials-added", 32),
    ]


MANY = "".join(f"## {n}\n" for n in range(41))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("system.md", None, "- a\n- b\n", 'write split = "items"'),
        ("system.md", None, MANY, "41 parts, and the limit is 40"),
        ("study.toml", '["system.md"]', '["sytem.md"]', "did you mean 'system.md'"),
        ("study.toml", '["system.md"]', "[]", "files is empty"),
        ("study.toml", '"right", "length"', '"rihgt"', "did you mean 'right'"),
        ("study.toml", "[ablate]", '[ablate]\nphase = "parts"', "add [phases.parts]"),
        ("study.toml", "[ablate]", "[arms.half]\n[ablate]", "rename yours"),
        ("study.toml", "[ablate]", "[arms.a]\n[arms.b]\n[ablate]", "say whose files"),
        ("study.toml", "[ablate]", '[arms.a]\n[phases.main]\narms = ["a"]\n[ablate]', "leave this"),
        (
            "study.toml",
            "[ablate]",
            '[phases.main]\n[phases.x]\narms = ["half"]\n[ablate]',
            "other ph",
        ),
        ("study.toml", 'value = "words"', 'check = "right"\nrule = "all"', "each repeat"),
    ],
    ids=range(11),
)
def test_a_design_that_would_waste_its_calls_is_refused(study, file, old, new, message):
    if old:
        study.edit(file, old, new)
    else:
        study.write(file, new)
    assert message in study("plan", expect=2).err
