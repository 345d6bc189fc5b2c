import csv
import json
import runpy
import tomllib
from pathlib import Path

import jsonschema
import pytest

import harness
from harness.conversation import Message, Seen
from harness.kinds.evidence import Evidence
from harness.kinds.evidence.builder.build import build_package
from harness.kinds.evidence.builder.corpus import read_corpus
from harness.kinds.evidence.check import check_evidence
from harness.kinds.evidence.compact import compress
from harness.settings import load

EXAMPLE = Path(harness.__file__).parent / "examples" / "evidence"
FINDINGS = {
    ("claude-subscription", "hospital-stay"): ["quote-whitespace"],
    ("claude-subscription", "repay-ha"): [
        "evidence-status-mismatch",
        "unsupported-complete-answer",
    ],
    ("claude-subscription", "lost-pass"): ["uncited-figure"],
    ("codex-subscription", "fuel-amount"): ["source-locator-mismatch"],
    ("codex-subscription", "away-from-home"): ["quote-not-found"],
    ("codex-subscription", "lost-pass"): ["dropped-condition"],
}
NEEDED = {
    "fuel-amount": {"2.2", "9.1"},
    "hospital-stay": {"3.3", "3.4", "8.1"},
    "away-from-home": {"4.3", "8.2"},
    "repay-ha": {"5.3", "4.1", "5.1"},
    "lost-pass": {"6.4"},
    "unknown-term": set(),
}


@pytest.mark.parametrize("form", [bytes, compress])
def test_the_checks_catch_each_scripted_mistake_and_nothing_else(form):
    study = tomllib.loads((EXAMPLE / "study.toml").read_text())
    table = load(Evidence, study["evidence"], "study.toml")
    files = {f"handbook/{file.name}": file.read_bytes() for file in EXAMPLE.glob("handbook/*")}
    corpus = read_corpus(files, table)
    assert sum(record.kind == "evidence" for record in corpus.records.values()) >= 40
    model = runpy.run_path(str(EXAMPLE / "study.py"))["model"]
    schema = (EXAMPLE / "answer.schema.json").read_text()
    validator, found = jsonschema.Draft202012Validator(json.loads(schema)), {}
    for case in csv.DictReader((EXAMPLE / "cases.csv").read_text().splitlines()):
        data = build_package(
            corpus, case["question"], table, control=case["tags"] == "unknown-term"
        )
        package, prompt = json.loads(data), f"Evidence: {form(data).decode()}\n\n{schema}"
        assert NEEDED[case["id"]] <= {s["record"]["id"].split("#")[1] for s in package["selected"]}
        for provider in study["providers"]:
            answer = model(Seen(provider, "", (Message("user", prompt),)))
            validator.validate(answer)
            result = check_evidence(package, answer)
            if codes := [finding["code"] for finding in result["failures"] + result["warnings"]]:
                found[provider, case["id"]] = codes
    assert found == FINDINGS


def test_show_names_the_claim_the_citation_and_the_nearest_match(answered):
    shown = answered("show", "codex-subscription/away-from-home").out
    assert "failure quote-not-found, claim claim-1, citation 1: The quote is not in" in shown
    assert "nearest: 'Housing Allowance stops after a tenant has been away" in shown
