"""`harness --check-report --require NAME`."""

import shutil
import tarfile
from pathlib import Path

import pytest
from report.dictated import NO, YES, Dictated, hypothesis

import harness as api

from studies import CLAUDE, CODEX

pytestmark = pytest.mark.slow


def threshold(name, **settings):
    return hypothesis(name, test="observed", compare=[], at_least=0.5, **settings)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One provider is always right, and the other never. The second phase has only begun."""
    study = Dictated(tmp_path_factory.mktemp("required") / "study")
    tables = [
        "[phases]\nmain = {}\nlater = {}\n",
        threshold("one", providers=[CLAUDE]),
        threshold("both"),
        threshold("early", providers=[CLAUDE], phase="later", label="exploratory"),
    ]
    replies = [{CLAUDE: ["yes indeed"], CODEX: NO, "": YES}] * 2
    study.design(replies, tables="".join(tables), providers=(CLAUDE, CODEX)).stage()
    study.sweep("--max-calls", "6", "--case", "c0")
    study.sweep("--phase", "main")
    study.summary()
    return study


@pytest.fixture
def study(finished, tmp_path):
    return Dictated(shutil.copytree(finished.root, tmp_path / "study"))


def require(study, *names, expect):
    required = (f"--require={name}" for name in names)
    return study("--check-report", "--allow-rehearsal", *required, expect=expect)


def test_a_rehearsal_meets_no_requirement_unless_that_is_allowed(study):
    error = study("--check-report", "--require", "one", expect=5).err
    assert "only by a rehearsal's scripted answers" in error and "--allow-rehearsal" in error
    assert "goes with --require" in study("--check-report", "--allow-rehearsal", expect=2).err
    with pytest.raises(api.NotSupportedError, match="rehearsal"):
        api.Study(study.root).check_report(require="one")


@pytest.mark.parametrize(("lost", "code"), [(1, 0), (3, 5)])
def test_a_verdict_that_lost_trials_could_change_is_not_enough(dictated, lost, code):
    dictated.design([YES] * 2 + [["LIMIT"]] * lost, "limits.max_attempts = 1", threshold("H"))
    dictated.stage()
    for number in range(2 + lost):
        dictated.run(case=f"c{number}", expect=None)
    assert dictated.summary()["trials"]["lost"] == lost
    ran = require(dictated, "H", expect=code)
    assert ("has lost trials that could change its verdict" in ran.err) == bool(code)


def test_every_result_must_be_supported(study):
    said = require(study, "one", expect=0).out
    assert "one is required, and is supported by a rehearsal's scripted answers." in said
    ran = require(study, "one", "both", expect=5)
    assert ran.err == "error: both is required, and is not supported in 1 of its 2 results.\n"
    assert f"both, {CODEX}: Not supported" in ran.out
    found = study("--check-report", "--require", "both", "--json", expect=5).json
    assert [(each["name"], each["met"]) for each in found["required"]] == [("both", False)]
    checked = api.Study(study.root).check_report(require="one", allow_rehearsal=True)
    assert checked["mode"] == "rehearsal"
    with pytest.raises(api.NotSupportedError, match="1 of its 2"):
        api.Study(study.root).check_report(require=["one", "both"])


def test_an_interim_verdict_is_not_enough(study):
    ran = require(study, "early", expect=5)
    assert "Interim: supported" in ran.out
    assert "still to be run" in ran.err


def test_a_wrong_name_or_a_damaged_record_has_its_own_exit_code(study):
    assert "did you mean 'both'" in require(study, "bath", expect=2).err
    assert "goes with --check-report" in study("--require", "one", expect=2).err
    shutil.rmtree(study / f"attempts/{CODEX}")
    require(study, "one", expect=1)


def test_an_amendment_cannot_turn_a_result_into_a_pass(study):
    study.edit("study.toml", 'name = "both"', f'name = "both"\nproviders = ["{CLAUDE}"]')
    study.configure(tables=threshold("afterthought", providers=[CLAUDE])).amend().summary()
    assert "both (amended), claude-subscription: Supported" in require(study, "both", expect=5).out
    assert "only after its trials had begun" in require(study, "afterthought", expect=5).err


def test_a_corrected_check_can_take_a_pass_away(study):
    study.edit("study.toml", '"contains"', '"equals"').amend()("regrade")
    study.summary()
    assert (
        "one (regraded), claude-subscription: Not supported" in require(study, "one", expect=5).out
    )


def test_a_verdict_that_an_earlier_analysis_got_wrong_is_not_enough(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "analysis/released.tar.xz") as archive:
        members = [each for each in archive if each.name.split("/")[0] == "ties"]
        archive.extractall(tmp_path, members, filter="data")
    study = Dictated(tmp_path / "ties")
    (stored,) = study("--check-report", "--json").json["hypotheses"]
    assert stored["results"][0]["verdict"] == "supported"
    assert "is not supported" in require(study, stored["name"], expect=5).err
