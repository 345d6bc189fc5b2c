"""Criteria: statements that differ from case to case, each judged yes or no."""

import json

import pytest

from harness.study.rubric import Rubric

CASES = {"a": "Names the city\nIs short", "b": "Names the city\nRhymes\nIs kind\nIs new", "c": ""}
REVIEW = '[review]\nreviewers = ["claude-subscription", "codex-subscription"]\ncriteria = "should"'
SCRIPT = """
if not seen.schema:
    return "Ottawa."
answers = {name: "yes" for name in seen.schema["required"]}
if "criterion_2: Is this true of it? Rhymes" in seen.prompt:
    answers |= {"criterion_2": "no", "criterion_3": "no" if "codex" in seen.provider else "yes"}
return answers
"""


def with_criteria(study, cases):
    rows = ({"id": id_, "country": id_, "expected": "x", "should": s} for id_, s in cases.items())
    study.init().configure('providers = ["claude-subscription"]\ncases = "cases.jsonl"', REVIEW)
    return study.write("cases.jsonl", "\n".join(map(json.dumps, rows))).script(SCRIPT)


def test_each_case_is_judged_on_its_own_criteria_and_one_with_none_costs_no_call(blank):
    with_criteria(blank, CASES).stage().sweep()
    blank.review()
    assert len(blank.attempts()) == 3 + 2 * 2
    summary = blank.summary()
    cells = {measure["name"]: measure["cells"][0] for measure in summary["measures"]}
    assert (cells["criteria_met"]["counted"], cells["criteria_met"]["not_applicable"]) == (2, 1)
    assert cells["criteria_met"]["estimate"] == 0.5
    assert cells["criteria_met.score"]["estimate"] == pytest.approx((1 + (3 / 4 + 2 / 4) / 2) / 2)
    assert summary["review"]["phases"][0]["packets"]["disputed"] == 1
    assert "criterion_4" in blank.sheet().read_text()


@pytest.mark.parametrize(
    ("cell", "message"), [("", "no case has any"), ("x\n" * 51, "case a has more than 50")]
)
def test_criteria_that_cannot_be_judged_are_refused(blank, cell, message):
    assert f"review.criteria: {message}" in with_criteria(blank, {"a": cell})("plan", expect=2).err


def test_a_list_in_a_cell_gives_one_criterion_for_each_item():
    def criteria(cell):
        return list(Rubric(criteria="musts").criteria_of({"musts": cell}).values())

    assert criteria('["Is brief", "Says\\nwhy", ""]') == ["Is brief", "Says why"]
    assert criteria("[1] is cited\n[2] is not") == ["[1] is cited", "[2] is not"]
    assert criteria("[]") == []
