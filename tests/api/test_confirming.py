"""Choosing on a pilot and then confirming, by the lines that `harness` prints."""

import pytest
from report.dictated import NO, YES, Dictated, hypothesis, results

pytestmark = pytest.mark.slow
THIRD_ARM = '[arms.c]\nvariables.side = "c"\n'


@pytest.fixture
def study(tmp_path):
    return Dictated(tmp_path / "study")


def piloted(study, keys, tables):
    study.design([{"a": NO, "b": NO, "c": YES}] * 12, keys, THIRD_ARM + tables).stage()
    assert study("--json").json["suggestion"] is None
    study.sweep("--phase", "pilot", "--max-calls", "2", expect=None)
    assert study("--json").json["suggestion"] is None
    said = study.sweep("--phase", "pilot").out
    suggestion = study("--json").json["suggestion"]
    assert suggestion in said and suggestion in study().out
    return suggestion


@pytest.mark.parametrize(
    ("keys", "pilot"),
    [("hold_out = 0.5", ""), ("", f"cases = {[f'c{n}' for n in range(6)]}")],
    ids=["held out", "not piloted"],
)
def test_the_suggested_lines_confirm_the_leader_on_unseen_cases(study, keys, pilot):
    words, _, lines = piloted(study, keys, f"[phases.pilot]\n{pilot}\n").partition("\n\n")
    assert "The arm c leads on correct" in words and "the 6 cases that nobody has seen" in words
    study.configure(tables=lines).amend()
    assert study.sweep("--json").json["attempts"] == {"accepted": 12}
    summary = study.summary()
    result = results(summary)["c-beats-a"]
    assert (result["verdict"], result["confirmatory"], result["seen"]) == ("supported", True, None)
    assert study("--json").json["suggestion"] is None


def test_a_pilot_of_every_case_leaves_none_to_confirm_on(study):
    said = piloted(study, "", "[phases.pilot]\n[phases.main]\n")
    assert "Every case has been seen" in said and "in place of its phase main" in said


def test_a_study_with_a_hypothesis_is_told_what_a_change_would_cost(study):
    said = piloted(study, "hold_out = 0.25", "[phases.pilot]\n[phases.main]\n" + hypothesis())
    assert "H is then confirmed on the cases that nobody has seen: 3 of the 12" in said
