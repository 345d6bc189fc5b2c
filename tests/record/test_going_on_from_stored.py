"""Each record that a format was released with fits that format's schemas, and can be continued."""

import json
import shutil

import jsonschema
import pytest

from releases import ROOT
from studies import Study

SCHEMAS = {"format-2": ROOT / "docs/format/2", "format-3": ROOT / "docs/format"}
FOLDERS = {"manifest": "frozen", "receipt": "attempts", "results": "ledger", "summary": "ledger"}
RECORDS = [
    *(f"format-2/{name}" for name in ("agent", "mended", "pairwise", "sequential")),
    *(f"format-3/{name}" for name in ("rules", "ablation")),
]

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", RECORDS)
def test_it_fits_the_published_schemas_and_goes_on_after_an_amendment_with_no_call(name, tmp_path):
    stored = ROOT / "tests/records" / name
    for kind, top in FOLDERS.items():
        schema = json.loads((SCHEMAS[stored.parent.name] / f"{kind}.schema.json").read_bytes())
        files = list((stored / top).rglob(f"{kind}.json"))
        assert files
        for file in files:
            jsonschema.Draft202012Validator(schema).validate(json.loads(file.read_bytes()))
    study = Study(shutil.copytree(stored, tmp_path / stored.name))
    before = study.attempts()
    study.env["PATH"] = "/usr/bin:/bin"
    study.amend().sweep()
    summary = study("--report", "--supersede", "--json").json
    assert study.attempts() == before
    assert summary["hypotheses"] == Study(stored)("--check-report", "--json").json["hypotheses"]
