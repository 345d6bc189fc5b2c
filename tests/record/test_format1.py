import json

from harness.record import format1

from releases import ROOT

SCHEMA = json.loads((ROOT / "docs/format/summary.schema.json").read_bytes())


def absent(value, schema, path=""):
    """The path of each key that the schema has and the value lacks."""
    if "$ref" in schema:
        yield from absent(value, SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]], path)
    for choice in schema.get("anyOf", ()):
        yield from absent(value, choice, path)
    if isinstance(value, list) and schema.get("items"):
        for each in value:
            yield from absent(each, schema["items"], path)
    if isinstance(value, dict):
        for key, inner in schema.get("properties", {}).items():
            yield from absent(value[key], inner, f"{path}{key}.") if key in value else [path + key]


def test_the_keys_that_may_be_lacking_are_those_that_the_stored_summaries_lack():
    files = [ROOT / "ledger/summary.json", *ROOT.glob("tests/records/*/ledger/summary.json")]
    lacking = {path for file in files for path in absent(json.loads(file.read_bytes()), SCHEMA)}
    assert lacking == format1.LATER_SUMMARY_KEYS
    assert format1.ANALYSIS == 1


def test_a_key_is_known_at_any_place_in_a_list():
    assert format1.lacks("hypotheses.0.results.12.path")
    assert not format1.lacks("hypotheses.0.results.12.p")
