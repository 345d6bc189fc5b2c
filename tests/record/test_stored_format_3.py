"""The records that format 3 was released with. `write_format_3.py` says what each one holds."""

import pytest

from releases import ROOT
from studies import CLAUDE, CODEX, Study

STORED = ROOT / "tests/records/format-3"

pytestmark = pytest.mark.slow


def verified(name):
    return Study(STORED / name)("--check-report", "--json").json


def test_the_rule_works_through_both_clis_and_costs_half_as_much_again():
    summary = verified("rules")
    found = {(rule["name"], rule["provider"], rule["finding"]) for rule in summary["rules"]}
    assert found == {("compiles", CLAUDE, "works"), ("compiles", CODEX, "works")}
    ratios = [result["estimate"] for result in summary["hypotheses"][0]["results"]]
    assert ratios == pytest.approx([1.5, 1.5])


def test_the_ablation_names_two_parts_and_the_shorter_prompt_is_no_worse():
    summary = verified("ablation")
    named = [each for each in summary["ablation"] if each["verdict"] != "unclear"]
    assert {(each["part"], each["verdict"], each["measure"]) for each in named} == {
        ("Working", "raises", "right"),
        ("Padding", "raises", "length"),
    }
    verdicts = {each["name"]: each["results"][0]["verdict"] for each in summary["hypotheses"]}
    assert verdicts["trimmed-is-no-worse-on-right"] == "supported"
