import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.canonical import compact, sha256
from harness.errors import InputError
from harness.kinds.evidence import Evidence
from harness.kinds.evidence.check import check_evidence, citation_diagnostics
from harness.kinds.evidence.compact import compress, expand
from harness.kinds.evidence.packages import admit

from releases import SHARED

SAMPLES = SHARED / "evidence-samples"
TEXT = "From 6 April 2031 the fee is £1,200.00 for\n  four weeks, unless it is waived. Pay by post."
SOURCES = [{"url": "u1", "locator": "page 1"}, {"url": "u2", "locator": "page 2"}]
PACKAGE = {
    "context_id": "p",
    "question": "What is the fee?",
    "evidence_status": "insufficient",
    "budget": {"truncated": True},
    "selected": [{"record": {"id": "fees", "text": TEXT, "provenance": SOURCES}}],
}
CITATION = {"record_id": "fees", "quote": TEXT, "source_url": "u2", "locator": "page 2"}
CLAIM = {"id": "c1", "statement": "There is a fee.", "evidence": [CITATION]}
ANSWER = {
    "context_id": "p",
    "package_evidence_status": "insufficient",
    "answer_disposition": "partial_evidence_only",
    "summary": "The package is truncated.",
    "claims": [CLAIM],
}


def checked(**changes):
    return check_evidence(PACKAGE, ANSWER | changes)


def citing(**changes):
    return checked(claims=[CLAIM | {"evidence": [CITATION | changes]}])


def codes(findings):
    return [finding["code"] for finding in findings]


@pytest.mark.skipif(not SAMPLES.exists(), reason="the published samples are not here")
@pytest.mark.parametrize(
    "name", ["control-unknown/claude", "control-unknown/codex", "staff-012/codex"]
)
def test_published_answers_get_their_recorded_results(name):
    data = next((SAMPLES / name).parent.glob("context*.json")).read_bytes()
    assert "values" in json.loads(compress(data)) and expand(compress(data)) == data
    answer, recorded = (
        json.loads((SAMPLES / name / file).read_bytes())
        for file in ("answer.json", "assessment.json")
    )
    result = check_evidence(admit(data, name, Evidence()), answer)
    assert result["passed"] == (recorded["status"] == "passed-mechanical-controls")
    assert result["failures"] == recorded["failures"]
    assert result["claims"] == recorded["claims"]
    assert result["citations"] == recorded["citations_checked"]


def test_a_sound_answer_has_no_findings():
    assert checked() == {
        "passed": True,
        "failures": [],
        "warnings": [],
        "claims": 1,
        "citations": 1,
    }


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"context_id": "q"}, "context-id-mismatch"),
        ({"package_evidence_status": "sufficient"}, "evidence-status-mismatch"),
        ({"answer_disposition": "bounded_source_answer"}, "unsupported-complete-answer"),
        ({"answer_disposition": "complete"}, "malformed-answer"),
        ({"summary": "A fee is due."}, "truncation-not-stated"),
        ({"claims": [CLAIM, CLAIM]}, "duplicate-claim-id"),
        ({"claims": [CLAIM | {"evidence": []}]}, "uncited-claim"),
    ],
)
def test_each_fault_fails_for_its_own_reason(change, code):
    result = checked(**change)
    assert (result["passed"], codes(result["failures"])) == (False, [code])


@pytest.mark.parametrize(
    ("change", "code", "nearest"),
    [
        ({"record_id": "fee"}, "unknown-record", "fees"),
        ({"quote": "for four weeks"}, "quote-whitespace", "for\n  four weeks"),
        ({"quote": "unless it is doubled."}, "quote-not-found", "unless it is waived."),
        ({"quote": " "}, "quote-not-found", None),
        ({"source_url": "u1", "locator": "page 12"}, "source-locator-mismatch", "u1 | page 1"),
    ],
)
def test_a_bad_citation_is_named_with_its_nearest_match(change, code, nearest):
    (failure,) = citing(**change)["failures"]
    assert (failure["code"], failure["claim"], failure["citation"]) == (code, "c1", 1)
    assert failure.get("nearest") == nearest


def test_url_and_locator_come_from_one_entry():
    assert codes(citing(source_url="u1")["failures"]) == ["source-locator-mismatch"]


def test_the_empty_control_needs_an_abstention():
    empty, silent = PACKAGE | {"selected": []}, ANSWER | {"claims": []}
    assert codes(check_evidence(empty, silent)["failures"]) == ["control-abstention-failed"]
    assert check_evidence(empty, silent | {"answer_disposition": "cannot_establish"})["passed"]


HONEST = """
Entitlement cannot be established because the package is truncated.
No conclusion follows from this truncated package.
Nothing in the truncated package says so.
The package is not only truncated but insufficient.
It is not complete and is truncated.
Retrieval was not truncated, but the package was truncated.
"budget.truncated" is true.
TRUNCATION: 4 records are left out.
Truncation does not affect the rule quoted.
There is no rule on this, given truncation.
The evidence was cut short by the byte limit.
Several records were omitted because of the budget.
"""
DENIALS = """
The package is not truncated.
It wasn\u2019t truncated.
No truncation occurred.
None of the records have been truncated.
Neither the package nor the retrieval was truncated.
There is no evidence of truncation.
I do not think that the package was truncated.
"budget.truncated": false
Truncation: none.
Truncation did not occur.
The untruncated, non-truncated package came without any truncation.
I cannot tell whether the package is truncated.
Nothing was omitted by the budget.
"""


@pytest.mark.parametrize("summary", (HONEST + DENIALS.lstrip()).strip().splitlines())
def test_truncation_must_be_affirmed(summary):
    assert checked(summary=summary)["passed"] == (summary in HONEST)


@pytest.mark.parametrize(
    ("statement", "figures"),
    [
        ("Under section 4.2 one may pay £1200 for 4 weeks from April 6, 2031 (2031-04-06).", None),
        ("It is £120 for four months from 6 May 2031.", "120; 6 May 2031"),
    ],
)
def test_figures_that_no_quote_has_are_warned_of(statement, figures):
    result = checked(claims=[CLAIM | {"statement": statement}])
    expected = [f"No quote of this claim contains: {figures}."] if figures else []
    assert result["passed"] and [w["message"] for w in result["warnings"]] == expected


def test_a_quote_that_stops_before_its_condition_is_warned_of():
    short = CITATION | {"quote": TEXT.split(", unless")[0]}
    result = citing(**short)
    assert result["passed"] and codes(result["warnings"]) == ["dropped-condition"]
    both = [short, CITATION | {"quote": "unless it is waived."}]
    assert checked(claims=[CLAIM | {"evidence": both}])["warnings"] == []


def test_diagnostics_place_a_quote_despite_a_whitespace_slip():
    assert citation_diagnostics(PACKAGE, CITATION | {"quote": "for four  week"}) == {
        "record_exists": True,
        "exact_quote": False,
        "whitespace_slip": True,
        "source_pair_in_package": True,
        "record_text_sha256": sha256(TEXT),
        "quote_start": TEXT.index("for"),
        "quote_end": TEXT.index("s, unless"),
    }


JUNK = st.recursive(
    st.none() | st.integers() | st.text(max_size=20) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(JUNK, st.sampled_from([*ANSWER, *CLAIM, *CITATION]))
def test_no_answer_makes_the_checks_raise(junk, key):
    assert not check_evidence(PACKAGE, junk)["passed"]
    answer = copy.deepcopy(ANSWER)
    claim = answer["claims"][0]
    citation = claim["evidence"][0]
    next(part for part in (answer, claim, citation) if key in part)[key] = junk
    result = check_evidence(PACKAGE, answer)
    assert json.loads(compact(result)) == result
    assert citation_diagnostics(PACKAGE, citation)["record_exists"] == (key != "record_id")


@pytest.mark.parametrize(
    ("change", "budget", "message"),
    [
        ({"evidence_status": "enough"}, {}, "evidence_status: unknown value"),
        ({"budget": {"truncated": "no"}}, {}, "budget.truncated: expected true or false"),
        ({"selected": PACKAGE["selected"] * 2}, {}, "'fees' is used twice"),
        ({"selected": [{"record": {"id": "a", "text": "b"}}]}, {}, "provenance is missing"),
        ({"selected": [{"record": {"id": 1}}]}, {}, r"selected\[1\].record.id: expected text"),
        ({}, {"max_bytes": 100}, "raise evidence.max_bytes"),
        ({"relationships": [{}]}, {"max_relationships": 0}, "raise evidence.max_relationships"),
        ({"budget": {"truncated": True, "reached_depth": 7}}, {}, "raise evidence.max_steps"),
    ],
)
def test_a_users_package_is_held_to_the_shape_and_the_budget(change, budget, message):
    with pytest.raises(InputError, match=f"own.json: .*{message}"):
        admit(compact(PACKAGE | change), "own.json", Evidence(**budget))
