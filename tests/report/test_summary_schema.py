"""After changing a type of the summary, run this file with Python to write the schema again."""

import json
from dataclasses import make_dataclass
from pathlib import Path

import jsonschema
import msgspec
import pytest

from harness.canonical import pretty
from harness.kinds.agent.section import AgentFigures, AgentSection
from harness.kinds.chain.section import ChainFigures, ChainSection
from harness.kinds.evidence.section import EvidenceFigures, EvidenceSection
from harness.report.summary import Summary

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "docs/format/summary.schema.json"
STORED = [ROOT, ROOT / "tests/records/chain", ROOT / "tests/records/dialogue"]


def generated():
    """The summary's own keys, each kind's, and those that tie the file to the rest of a ledger."""
    fields = [
        (AgentSection.name, AgentFigures | None),
        (ChainSection.name, ChainFigures | None),
        (EvidenceSection.name, EvidenceFigures | None),
        *((name, str) for name in ("seal", "results_sha256", "page_sha256")),
        ("written_by", dict[str, str]),
    ]
    about = {"__doc__": Summary.__doc__}
    stored = make_dataclass("SummaryFile", fields, bases=(Summary,), namespace=about, frozen=True)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return pretty(dialect | msgspec.json.schema(stored))


def test_the_published_schema_is_what_the_types_give():
    assert json.loads(PUBLISHED.read_bytes()) == json.loads(generated())


@pytest.mark.slow
@pytest.mark.parametrize("study", STORED, ids=["evidence", "chain", "dialogue"])
def test_a_stored_summary_fits_the_schema_until_a_figure_is_damaged(study):
    schema = json.loads((ROOT / "docs/format/1/summary.schema.json").read_bytes())
    summary = json.loads((study / "ledger/summary.json").read_bytes())
    jsonschema.validate(summary, schema)
    assert summary.keys() == schema["$defs"]["SummaryFile"]["properties"].keys()
    summary["measures"][0]["cells"][0]["estimate"] = "most"
    with pytest.raises(jsonschema.ValidationError, match="most"):
        jsonschema.validate(summary, schema)


@pytest.mark.slow
def test_a_new_summary_fits_the_schema(study):
    study.stage().sweep()
    study("--report")
    summary = json.loads((study / "ledger/summary.json").read_bytes())
    jsonschema.validate(summary, json.loads(PUBLISHED.read_bytes()))


if __name__ == "__main__":
    PUBLISHED.write_bytes(generated())
