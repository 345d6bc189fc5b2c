"""The records that format 3 was released with. `write_format_3.py` says what each one holds."""

import json
import shutil

import jsonschema
import pytest

from releases import ROOT
from studies import CLAUDE, CODEX, Study

STORED = ROOT / "tests/records/format-3"
SCHEMAS = {"manifest": "frozen", "receipt": "attempts", "results": "ledger", "summary": "ledger"}

pytestmark = pytest.mark.slow


def verified(name):
    return Study(STORED / name)("--check-report", "--json").json


@pytest.mark.parametrize("name", ["rules", "ablation"])
def test_it_fits_the_published_schemas_and_goes_on_after_an_amendment_with_no_call(name, tmp_path):
    for kind, top in SCHEMAS.items():
        schema = json.loads((ROOT / f"docs/format/{kind}.schema.json").read_bytes())
        files = list((STORED / name / top).rglob(f"{kind}.json"))
        assert files
        for file in files:
            jsonschema.Draft202012Validator(schema).validate(json.loads(file.read_bytes()))
    study = Study(shutil.copytree(STORED / name, tmp_path / name))
    before = study.attempts()
    study.env["PATH"] = "/usr/bin:/bin"
    study.amend().sweep()
    summary = study("--report", "--supersede", "--json").json
    assert study.attempts() == before
    assert summary["hypotheses"] == verified(name)["hypotheses"]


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
