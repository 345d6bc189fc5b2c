"""Ledgers that the first release wrote for designs that it got wrong. See `write_released.py`."""

import json
import tarfile
from pathlib import Path

import pytest

from studies import Study

YES, NO, DEMOTED = (
    "supported (confirmatory)",
    "not supported (confirmatory)",
    "supported (exploratory)",
)


@pytest.fixture
def released(tmp_path):
    def unpack(name):
        with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
            members = [each for each in archive if each.name.split("/")[0] == name]
            archive.extractall(tmp_path, members, filter="data")
        return Study(tmp_path / name)

    return unpack


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("one_armed_block", [(YES, NO)]),
        ("unequal_repeats", [(YES, NO)]),
        ("ties", [(YES, NO)]),
        ("repeats_and_losses", [(YES, NO), (YES, DEMOTED), (YES, NO), *[(YES, DEMOTED)] * 2]),
        ("chain_ladder", [("passed", "failed"), ("not needed", "pending")]),
        (
            "replaced_level",
            [("passed", "replaced"), ("not needed", "pending"), ("not tested", "pending")],
        ),
        ("interim", []),
        ("sampled_review", []),
    ],
)
def test_an_old_ledger_verifies_and_its_correction_is_announced(released, name, changes):
    study = released(name)
    old = study("--check-report", "--json").json
    assert old["analysis_version"] == 1
    assert [(each["before"], each["after"]) for each in old["corrections"]] == changes
    assert ("--report --supersede" in study("--check-report").out) == bool(changes)

    said = study("--report", "--supersede").out
    new = json.loads((study / "ledger/summary.json").read_bytes())
    assert (new["analysis_version"], new["corrections"]) == (2, old["corrections"])
    for text in (said, (study / "ledger/report.html").read_text()):
        assert text.count("when corrected.") == len(changes)
    assert study("--check-report", "--json").json["page_rebuilt"]


def test_a_review_sample_that_was_drawn_stays_as_it_is(released):
    study = released("sampled_review")
    [before] = study("--check-report", "--json").json["review"]["phases"]
    [after] = study("--report", "--supersede", "--json").json["review"]["phases"]
    assert before["packets"]["awaiting"] == 0
    assert (after["packets"], after["cells"]) == (before["packets"], before["cells"])
