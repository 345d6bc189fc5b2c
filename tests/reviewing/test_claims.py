"""A verdict that rests on an unchecked model reviewer claims only what that reviewer thinks."""

import re

import pytest

pytestmark = pytest.mark.slow
CLAIM = "The new letters are better."


def heading(study):
    return re.search(r"<h3>H1: (.*)", (study / "ledger/report.html").read_text())[1]


@pytest.mark.parametrize(
    ("side", "claim"),
    [
        ("greater", "Codex preferred new to old"),
        ("less", "Codex preferred old to new"),
        ("two-sided", "Codex preferred one of new and old to the other"),
    ],
)
def test_the_claim_is_the_reviewers_until_people_have_settled_every_packet(unrun, side, claim):
    unrun.letters(cases=2).configure(tables=f'side = "{side}"\nclaim = "{CLAIM}"').stage()
    assert "tested as whether Codex preferred" in unrun("registration").out
    unrun.sweep()
    unrun.review()
    assert f"H1 [model-labelled] [provisional]: {claim}" in unrun("--report").out
    assert heading(unrun) == claim
    assert "follows only if that judgement is right" in (unrun / "ledger/report.html").read_text()
    rows = unrun.rows("--adjudicate", "--all")
    unrun.hand_in([row | {"preferred": "tie"} for row in rows])
    assert unrun.summary()["hypotheses"][0]["judged_by"] == []
    assert heading(unrun) == CLAIM
