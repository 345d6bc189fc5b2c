"""The records that format 2 was released with. `write_format_2.py` says what each one holds."""

import pytest

from releases import ROOT
from studies import Study

STORED = ROOT / "tests/records/format-2"

pytestmark = pytest.mark.slow


def verified(name):
    return Study(STORED / name)("--check-report", "--json").json


def test_the_agent_passed_only_with_its_notes():
    (tests,) = verified("agent")["measures"]
    assert {(cell["arm"], cell["estimate"]) for cell in tests["cells"]} == {
        ("with", 1),
        ("without", 0),
    }


def test_the_sequential_test_stopped_early_and_its_try_is_disclosed():
    summary = verified("sequential")
    assert summary["hypotheses"][0]["results"][0]["verdict"] == "supported"
    assert (summary["trials"]["not_needed"], summary["tries"]["calls"]) == (24, 2)


def test_the_replication_judged_its_pairs():
    summary = verified("pairwise")
    assert summary["replicates"]["design_sha256"] == summary["design_sha256"]
    assert summary["hypotheses"][0]["results"][0]["p"] == pytest.approx(1 / 32)


def test_the_mended_provider_lost_nothing():
    summary = verified("mended")
    assert [each["provider"] for each in summary["mended"]] == ["small"]
    assert (summary["trials"]["counted"], summary["trials"]["lost"]) == (2, 0)
