import pytest
from reviewing.rubrics import CASES, Paired

from studies import CODEX

pytestmark = pytest.mark.slow


def test_the_same_answer_twice_is_a_tie_that_costs_no_call(tmp_path):
    alike = (
        'if not seen.schema and seen.prompt in ("On topic 0.", "On topic 1."):\n    return "Hi."'
    )
    study = Paired(tmp_path / "study").letters(alike).stage()
    study.sweep(), study.review()
    assert len(study.attempts(CODEX)) == 2 * (CASES - 2) and len(study.rows()) == CASES - 2
    summary = study.summary()
    (cell,) = summary["review"]["phases"][0]["pairs"]["cells"]
    assert (cell["identical"], cell["tied"], cell["unanswered"], cell["awaiting"]) == (2, 5, 0, 0)
    (result,) = summary["hypotheses"][0]["results"]
    assert result["pairs"] == {"n": CASES, "wins": 6, "losses": 1, "ties": 5}
    assert (
        ">2</a> tied because both arms gave the same" in (study / "ledger/report.html").read_text()
    )
