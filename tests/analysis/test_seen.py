"""Seen cases: a claim is never confirmed on the cases that it was chosen on."""

import json
import shutil

import pytest
from report.dictated import LOSS, TIE, WIN, hypothesis, results

from harness.errors import InputError

from studies import CLAUDE, CODEX, Study, harness

PILOT = '[phases.pilot]\ntags = ["pilot"]\n[phases.main]\n'
PILOTED = dict.fromkeys(range(8), "pilot")


def after_a_pilot(played, *hypotheses, rest=(TIE,) * 4, **settings):
    """Arm a wins the pilot's eight cases, and will win them again in the main phase."""
    tables = PILOT + "".join(hypotheses or [hypothesis()])
    played.design([*[WIN] * 8, *rest], tables=tables, tags=PILOTED, **settings)
    pilot = sum(trial.phase == "pilot" for trial in played.frozen.trials.values())
    return played.answer(most=pilot)


def test_a_claim_chosen_after_a_pilot_is_tested_only_on_the_other_cases(played):
    after_a_pilot(played, hypothesis(compare=["b", "a"], side="greater"))
    played.edit("study.toml", '["b", "a"]', '["a", "b"]').amended()
    assert "H leaves out 8 cases as seen" in played.notes[-1] and "4 remain" in played.notes[-1]
    summary = played.finish()
    result = results(summary)["H"]
    assert (result["confirmatory"], result["verdict"]) == (True, "not-supported")
    assert (result["pairs"]["n"], result["estimate"]) == (4, 0)
    assert (result["seen"]["cases"], result["seen"]["estimate"]) == (8, 1)
    assert summary["hypotheses"][0]["seen_cases"] == [f"c{n}" for n in range(8)]


CHANGES = {
    "alpha": ("study.toml", 'name = "H"', 'name = "H"\nalpha = 0.1'),
    "label": ("study.toml", '"exploratory"', '"confirmatory"'),
    "check": ("study.toml", '"contains"', '"equals"'),
    "prompt": ("prompt.md", "{{ id }}", "Be brief. {{ id }}"),
    "arm": ("study.toml", 'side = "a"', 'side = "A"'),
    "dropped case": ("study.toml", "[phases.main]", '[phases.main]\nwithout_cases = ["c0"]'),
    "dropped provider": ("study.toml", "[phases.main]", f'[phases.main]\nproviders = ["{CLAUDE}"]'),
    "dropped rival": ("study.toml", hypothesis("rival", side="less"), ""),
    "own family": ("study.toml", 'name = "H"', 'name = "H"\nfamily = "alone"'),
}
NO_CHANGES = {
    "nothing": ("study.toml", "dictated", "dictated"),
    "words": ("study.toml", 'name = "H"', 'name = "G"\nclaim = "It helps."\nexpect = [0.9, 0.5]'),
    "repeats": ("study.toml", "[phases.main]", "[phases.main]\nrepeats = 2"),
    "an unseen case": ("study.toml", "[phases.main]", '[phases.main]\nwithout_cases = ["c9"]'),
    "a rival": ("study.toml", 'side = "less"', 'side = "greater"'),
}


@pytest.mark.parametrize("name", [*CHANGES, *NO_CHANGES])
def test_only_a_change_that_answers_could_have_shaped_makes_them_seen(played, name):
    label = "exploratory" if name == "label" else "confirmatory"
    own = hypothesis(test="permutation", label=label)
    rival = hypothesis("rival", side="less")
    if name == "repeats":
        rival = ""
    after_a_pilot(played, own, rival, providers=(CLAUDE, CODEX))
    played.edit(*(CHANGES | NO_CHANGES)[name]).amended()
    design = played.frozen.design
    seen = design.seen(design.config.hypotheses[0].name)
    expected = {f"c{n}" for n in range(name == "dropped case", 8)} if name in CHANGES else set()
    assert seen == expected


def test_seen_cases_stay_seen_through_later_amendments_and_make_no_new_version(played):
    after_a_pilot(played).edit("prompt.md", "{{ id }}", "Now {{ id }}").amended().amended()
    played.answer(most=3).amended()
    (tested,) = played.finish()["hypotheses"]
    assert len(tested["seen_cases"]) == 8 and tested["results"][0]["confirmatory"]


def test_piloted_cases_that_are_brought_in_later_are_seen(played):
    tables = PILOT + 'without_tags = ["pilot"]\n' + hypothesis()
    played.design([WIN] * 12, tables=tables, tags=PILOTED).answer(most=16)
    played.edit("prompt.md", "{{ id }}", "Now {{ id }}").amended()
    assert not played.frozen.design.seen("H")
    played.edit("study.toml", 'without_tags = ["pilot"]', "").amended()
    assert len(played.frozen.design.seen("H")) == 8


def test_a_cluster_is_seen_whole(played):
    played.design([WIN, WIN, LOSS, TIE], 'cluster = "replies"', PILOT, tags={0: "pilot"})
    played.answer(most=2).configure(tables=hypothesis()).amended()
    assert played.frozen.design.seen("H") == {"c0", "c1"}


def test_a_sequential_test_runs_on_the_unseen_cases_and_needs_enough_of_them(played):
    after_a_pilot(played, hypothesis(sequential=True, side="less"), rest=[TIE] * 20)
    played.edit("study.toml", '"less"', '"greater"')
    played.edit("study.toml", "[phases.main]", '[phases.main]\nwithout_cases = ["c9"]')
    with pytest.raises(InputError, match=r"needs 20 cases on both sides, and has 19.* as seen"):
        played.amended()
    result = results(played.edit("study.toml", '["c9"]', "[]").amended().finish())["H"]
    assert (result["path"]["planned"], result["verdict"]) == (20, "not-supported")


@pytest.mark.slow
def test_with_every_case_seen_there_is_no_confirmatory_verdict_even_in_a_replication(dictated):
    dictated.design([WIN] * 8, tables="[phases.pilot]\n[phases.main]\n").stage()
    dictated.sweep("--phase", "pilot")
    dictated.configure(tables=hypothesis(test="fisher"))
    plan = dictated("plan", "--json").json
    assert plan["power"][0]["n"] == 0 and "None remain" in plan["warnings"][-1]
    dictated.amend().sweep()
    said = dictated("--report").out
    assert "Cannot be tested (exploratory)" in said and "Supported" not in said
    assert "On the 8 seen cases alone, the estimate is +100.0 points" in said
    assert "8 cases had been tried or answered" in dictated("registration").out
    again = Study(dictated.root.parent / "again")
    harness("replicate", dictated.root, again.root, env=again.env)
    again.amend().sweep()
    assert "Cannot be tested (exploratory)" in again("--report").out


@pytest.mark.slow
def test_a_case_that_was_tried_before_the_freeze_is_seen(dictated):
    dictated.design([WIN] * 9, tables=hypothesis())
    trier = Study(shutil.copytree(dictated.root, dictated.root.parent / "trier")).stage()
    trier("try", "--run", "--case", "c2", "--case", "c5")
    shutil.copytree(trier / "tries", dictated / "tries")
    assert "7 remain" in dictated("plan").err
    summary = dictated.finish()
    assert summary["hypotheses"][0]["seen_cases"] == ["c2", "c5"]
    assert results(summary)["H"]["pairs"]["n"] == 7


@pytest.mark.slow
def test_a_case_is_known_again_by_what_it_asks_and_not_by_its_row(study):
    study.write("cases.csv", "country,expected\nPeru,Lima\nCuba,Havana\n")
    study.configure("controls = []", "[phases.pilot]\n[phases.main]").stage()
    study.sweep("--phase", "pilot")
    study.write("cases.csv", "country,expected\nMali,Bamako\nChad,N'Djamena\nPeru,LIMA\n")
    study.edit("study.toml", "[phases.pilot]", "[phases.pilot]\ncases = [1, 2]")
    study.configure(tables=hypothesis(compare=[CLAUDE, CODEX])).amend()
    design = json.loads((study / "frozen/amendments/01/derived/design.json").read_bytes())
    assert design["settled"]["seen"] == {"H": ["3"]}


@pytest.mark.slow
@pytest.mark.parametrize(("level", "seen"), [(1, 0), (2, 8)])
def test_taking_the_level_at_which_the_ladder_passed_is_no_choice(dictated, level, seen):
    phases = "".join(f"[phases.pilot-{n}]\nvariables.level = {n}\n" for n in (1, 2))
    ladder = '[ladder]\nphases = ["pilot-1", "pilot-2"]\nmeasure = "correct"\nat_least = 0.1\n'
    main = "[phases.main]\nvariables.level = 0\n"
    dictated.design([WIN] * 8, tables=phases + main + ladder + hypothesis())
    dictated.edit("prompt.md", "{{ id }}", "{{ id }} {{ level }}").stage()
    dictated.sweep("--phase", "pilot-1")
    dictated.edit("study.toml", "level = 0", f"level = {level}")
    assert dictated("plan", "--json").json["power"][0]["n"] == 8 - seen
