import pytest
from pytest import approx
from report.dictated import NO, WIN, YES, hypothesis, results

from studies import CLAUDE, CODEX


def test_a_p_value_of_exactly_alpha_is_supported(played):
    played.design([WIN] * 3, tables=hypothesis(test="fisher", side="greater"))
    found = results(played.finish())["H"]
    assert (found["verdict"], found["p"]) == ("supported", approx(1 / 20))


def test_providers_can_be_compared(played):
    tables = hypothesis(compare=[CODEX, CLAUDE], side="greater")
    played.design([{CLAUDE: NO, CODEX: YES}] * 5, tables=tables, providers=(CLAUDE, CODEX))
    found = results(played.finish())["H"]
    assert (found["verdict"], found["p"]) == ("supported", approx(1 / 32))


def test_a_family_is_not_split_by_the_models_that_it_compares(played):
    tables = '[provider.third]\nclient = "claude"\n' + "".join(
        hypothesis(other, compare=[CLAUDE, other], family="f") for other in (CODEX, "third")
    )
    replies = [{CLAUDE: YES, CODEX: NO, "third": NO}] * 6
    played.design(replies, tables=tables, providers=(CLAUDE, CODEX, "third"))
    played.answer(CLAUDE, CODEX)
    assert results(played.summary())[CODEX]["pending"] == 6
    played.answer(model="another")
    assert [r["p_adjusted"] for r in results(played.summary()).values()] == approx([1 / 16] * 2)


def test_a_trial_that_a_family_shares_is_pending_once(played):
    played.design([WIN] * 3, tables=hypothesis(family="f") + hypothesis("G", family="f"))
    assert results(played.summary())["H"]["pending"] == 6


def test_no_confirmatory_verdict_or_p_value_while_trials_are_pending(played):
    played.design([WIN] * 8, tables=hypothesis() + hypothesis("peek", label="exploratory"))
    played.answer(most=15)
    found = results(played.summary())
    assert (found["H"]["verdict"], found["H"]["p"]) == ("pending", None)
    assert (found["peek"]["verdict"], found["peek"]["pending"]) == ("supported", 1)
    played.answer()
    assert results(played.summary())["H"]["verdict"] == "supported"


@pytest.mark.parametrize(("wins", "holds"), [(6, False), (9, True)])
def test_a_verdict_says_whether_losses_could_change_it(played, wins, holds):
    played.design([WIN] * wins + [{"a": ["SLOW"], "b": YES}], tables=hypothesis())
    found = results(played.finish())["H"]
    assert (found["verdict"], found["robust_to_losses"]) == ("supported", holds)


def test_what_was_registered_outlives_an_amendment(played):
    played.design([WIN] * 5, tables=hypothesis() + hypothesis("dropped")).finish()
    # More cases, a one-sided test and a fresh hypothesis would each reach significance.
    tables = hypothesis(side="greater") + hypothesis("fresh")
    played.design([WIN] * 7, tables=tables).amended().answer()
    summary = played.summary()
    found = {
        n: (r["confirmatory"], r["verdict"], r["pairs"]["n"]) for n, r in results(summary).items()
    }
    assert found == {
        "H": (True, "not-supported", 5),
        "dropped": (True, "not-supported", 5),
        "H (amended)": (False, "supported", 7),
        "fresh": (False, "supported", 7),
    }
    sizes = [(cell["added"], cell["n"]) for cell in summary["measures"][0]["cells"]]
    assert sizes == [(False, 5), (False, 5), (True, 2), (True, 2)]
