"""Early stopping, through sweeps and through receipts in memory."""

import json

import pytest
from pytest import approx
from report.dictated import LOSS, TIE, WIN, YES, hypothesis, results

from harness.run.agenda import Agenda, Standing

from studies import CLAUDE, CODEX

SEQUENTIAL = hypothesis(sequential=True, side="greater")
GRADES = {"+": (True, False), "-": (False, True), "0": (False, False)}


def order(played):
    return list(dict.fromkeys(trial.case for trial in Agenda(played.record()).running_order()))


def play(played, signs, start=0):
    """A space stands for a case whose first arm times out."""
    for case, sign in zip(order(played)[start:], signs, strict=False):
        for arm, passed in zip("ab", GRADES.get(sign, (None, True)), strict=True):
            ending = {"status": "timeout"} if passed is None else {"checks": {"correct": passed}}
            played.attempt(f"{case}+{arm}", **ending)
    return results(played.summary())["H"]


def standing(played, trial):
    agenda, work = Agenda(played.record()), played.frozen.trials[CLAUDE, trial]
    return agenda.standing(work), agenda.hold(work)


def test_a_known_path_from_the_record(played):
    played.design([TIE] * 50, tables=SEQUENTIAL)
    waiting = play(played, "+0+00-+000+0+0+00+000+0+00+0+")
    assert (waiting["verdict"], waiting["estimate"], len(waiting["path"]["looks"])) == (
        "pending",
        None,
        2,
    )
    found = play(played, "0", start=29)
    looks = [(e["total"], e["boundary"], e["attempts"]) for e in found["path"]["looks"]]
    assert looks == [(3, 5, 20), (7, 8, 20), (11, 11, 20)]
    assert (found["verdict"], found["confirmatory"], found["p"]) == ("supported", True, None)
    assert (found["low"], found["high"]) == approx((0.0471, 0.5771), abs=1e-4)
    assert found["path"]["confidence"] == approx(0.9)
    assert played.summary()["trials"]["not_needed"] == 40


def test_a_lost_case_keeps_its_place_and_later_attempts_change_nothing(played):
    played.design([TIE] * 50, tables=SEQUENTIAL)
    found = play(played, "+++++++++ ")
    assert (found["verdict"], found["pairs"]["n"], found["robust_to_losses"]) == (
        "supported",
        9,
        False,
    )
    lost, skipped = (f"{case}+a" for case in order(played)[9:11])
    assert standing(played, lost) == (
        Standing.LOST,
        "H is sequential, so a lost trial cannot be run again",
    )
    assert standing(played, skipped)[0] is Standing.NOT_NEEDED
    played.attempt(lost, checks={"correct": False})
    assert play(played, "-" * 40, start=10) == found


def test_a_usage_limit_is_retried_as_often_as_the_phase_began_with(played):
    played.design([TIE] * 20, tables=SEQUENTIAL + "[limits]\nmax_attempts = 2")
    play(played, "+++")
    last, later = order(played)[3:5]
    played.attempt(f"{last}+b", checks={"correct": False})
    played.attempt(f"{last}+a", status="usage-limit")
    played.attempt(f"{last}+a", status="provider-error", flags=("outage", "unserved"))
    assert standing(played, f"{last}+a") == (Standing.DUE, None)
    assert "H may stop early, so its look 1 " in standing(played, f"{later}+a")[1]
    played.attempt(f"{last}+a", status="interrupted")
    played.edit("study.toml", "max_attempts = 2", "max_attempts = 9").amended()
    assert standing(played, f"{last}+a")[0] is Standing.LOST
    assert standing(played, f"{later}+a") == (Standing.DUE, None)


@pytest.mark.slow
def test_a_family_shares_alpha_and_its_other_tests_become_exploratory(played):
    tables = hypothesis(sequential=True, family="f") + hypothesis("G", family="f")
    played.design([LOSS] * 60, tables=tables)
    assert "if H stops early, G is exploratory" in played("plan").err
    found = results(played.finish())
    assert found["H"]["path"]["confidence"] == approx(1 - 0.05 / 2)
    assert (found["H"]["verdict"], found["H"]["estimate"]) == ("supported", -1)
    assert (found["G"]["confirmatory"], found["G"]["objection"]) == (False, "stopped-early")


def test_a_pool_of_clusters_stops_as_one(played):
    tables = hypothesis(sequential=True, pool=True, side="greater")
    played.design([WIN] * 100, 'cluster = "pair"', tables, providers=(CLAUDE, CODEX))
    cases = json.loads((played / "cases.json").read_text())
    played.write("cases.json", json.dumps([c | {"pair": n // 2} for n, c in enumerate(cases)]))
    summary = played.finish()
    [found] = summary["hypotheses"][0]["results"]
    assert (found["verdict"], found["path"]["planned"], found["pairs"]["n"]) == (
        "supported",
        50,
        10,
    )
    assert summary["trials"]["counted"] == 80


@pytest.mark.slow
def test_each_provider_stops_on_its_own_across_resumed_sweeps(dictated):
    dictated.design(
        [WIN] * 20, "repeats = 2", SEQUENTIAL.replace("mcnemar", "permutation"), (CLAUDE, CODEX)
    )
    dictated.edit(
        "study.py",
        "    special =",
        f'    reply = "no" if seen.provider == "{CODEX}" else reply\n    special =',
    )
    dictated.stage().sweep("--max-calls", "21", "--jobs", "4", expect=4)
    assert "run --manifest" in dictated().out
    dictated.sweep("--jobs", "4")
    assert (len(dictated.attempts(CLAUDE)), len(dictated.attempts(CODEX))) == (32, 48)
    receipts = dictated.receipts(CODEX)
    for start in (16, 32):
        ended = max(each["timings"]["finished_at"] for each in receipts[:start])
        assert ended <= receipts[start]["started_at"]
    shown = dictated("--report").out
    assert "Supported: stopped early after 8 of 20 cases (confirmatory)" in shown
    assert "Not supported: stopped early after 12 of 20 cases, as support had become" in shown
    assert "probably exaggerates" in shown and "p = " not in shown
    assert (dictated / "ledger/report.html").read_text().count('class="path"') == 2
    assert dictated("--json").json["next"] == ["harness --check-report"]
    dictated("--check-report")
    dictated.edit("study.toml", "sequential = true", "")
    assert "can no longer be added" in dictated("amend", "--why", "x", expect=3).err


@pytest.mark.slow
def test_a_usage_limit_only_delays_a_look(dictated, tmp_path):
    dictated.design([WIN] * 20, tables=SEQUENTIAL).script(f"""
        import os
        if "|a|" in seen.prompt and not os.path.exists("{tmp_path}/reset"):
            return harness.UsageLimit(0)
        return "yes" if "|a|" in seen.prompt else "no"
    """).stage().sweep(expect=4)
    (tmp_path / "reset").touch()
    dictated.sweep()
    summary = dictated.summary()
    assert summary["calls"][CLAUDE]["statuses"] == {"accepted": 16, "usage-limit": 1}
    assert (results(summary)["H"]["verdict"], summary["trials"]["lost"]) == ("supported", 0)


@pytest.mark.slow
def test_two_providers_chains_stop_together(dictated):
    tables = hypothesis(sequential=True, side="greater", compare=[CLAUDE, CODEX])
    tables += '[chain]\nsource = "id"\nhops = [{}, {}]\n'
    dictated.design([YES] * 20, tables=tables, providers=(CLAUDE, CODEX))
    dictated.write("prompt.md", "{{ previous }}")
    dictated.script(f'return "yes" if seen.provider == "{CLAUDE}" else "no"').stage()
    assert "H may stop early, so its look 1 " in dictated.sweep("--provider", CLAUDE, expect=4).text
    assert len(dictated.attempts()) == 8
    dictated.sweep("--jobs", "3")
    assert (len(dictated.attempts()), results(dictated.summary())["H"]["verdict"]) == (
        32,
        "supported",
    )


@pytest.mark.slow
def test_plan_gives_the_most_and_the_expected_calls(played):
    tables = hypothesis(sequential=True, side="greater", expect=[0.75, 0.6], correlation=0.3)
    played.design([TIE] * 103, tables=tables)
    [row] = played("plan", "--json").json["power"]
    assert (row["n_for_80_percent"], row["power"]) == (103, approx(0.8, abs=0.03))
    assert row["calls"]["most"] == 206
    assert (
        row["calls"]["expected_with_no_effect"] < row["calls"]["expected_with_effect"] < 0.8 * 190
    )
    assert "at most 206 calls" in played("plan").out


RUBRIC = '[review]\nitems = [{ name = "good", question = "?" }]\n'


@pytest.mark.parametrize(
    ("cases", "tables", "message"),
    [
        (19, SEQUENTIAL, "it needs 20 cases on both sides, and has 19"),
        (20, SEQUENTIAL + hypothesis("G", sequential=True), "only one in the phase main"),
        (20, hypothesis(sequential=True, test="fisher"), "sequential goes with"),
        (20, hypothesis(sequential=True, unit="trial"), "leave unit out"),
        (20, hypothesis(sequential=True, measure="good") + RUBRIC, "reviews come after"),
        (20, hypothesis(sequential=True, compare=[CLAUDE, CODEX]), "choose one with arms"),
        (
            20,
            hypothesis(sequential=True, test="permutation", measure="n")
            + '[[measures]]\nname = "n"\nvalue = "words"',
            "needs a rate",
        ),
    ],
)
def test_plan_refuses(played, cases, tables, message):
    played.design([TIE] * cases, tables=tables, providers=(CLAUDE, CODEX))
    assert message in played("plan", expect=2).err
