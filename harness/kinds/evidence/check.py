"""The mechanical checks of an answer against its package.

They show that citations are real and boundaries kept, not that a quote supports its claim.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from harness.canonical import Json, sha256
from harness.kinds.evidence.wording import condition_after, states_truncation, uncited_figures

_COMPLETE, _PARTIAL, _ABSTAINS = (
    "bounded_source_answer",
    "partial_evidence_only",
    "cannot_establish",
)
_ANSWER = {
    "context_id": str,
    "package_evidence_status": str,
    "answer_disposition": str,
    "summary": str,
    "claims": list,
}
_CLAIM = {"id": str, "statement": str, "evidence": list}
CITATION_FIELDS = {"record_id": str, "quote": str, "source_url": str, "locator": str}


def check_evidence(package: Json, answer: object) -> Json:
    """Check an answer of any shape against an admitted package. Warnings never fail it.

    In a finding, `claim` is the claim's id and `citation` counts from 1 within that claim.
    """
    claims = _list(answer, "claims")
    failures = list(_malformed(answer))
    warnings: list[Json] = []
    if isinstance(answer, dict) and not failures:
        failures += _boundary_failures(package, answer)
        warnings += _disposition_warnings(answer)
        for claim in claims:
            failures += _claim_failures(package, claim)
            warnings += _claim_warnings(package, claim)
    return {
        "passed": not failures,
        "failures": failures,
        "warnings": warnings,
        "claims": len(claims),
        "citations": sum(len(_list(claim, "evidence")) for claim in claims),
    }


def is_well_formed(answer: object) -> bool:
    """Whether the answer, its claims and their citations have every field that the checks read."""
    return not any(_malformed(answer))


def citation_diagnostics(package: Json, citation: object) -> Json:
    """The facts about one citation of any shape.

    `quote_start` and `quote_end` are offsets in code points into the record's text. They are
    given for a whitespace slip too, and are null where the quote is not there.
    """
    fields = citation if isinstance(citation, dict) else {}
    record = _record(package, fields.get("record_id"))
    text = record["text"] if record else ""
    quote = fields["quote"] if isinstance(fields.get("quote"), str) else ""
    exact = exact_span(text, quote)
    span = exact or spaced_span(text, quote)
    pair = (fields.get("source_url"), fields.get("locator"))
    return {
        "record_exists": record is not None,
        "exact_quote": exact is not None,
        "whitespace_slip": exact is None and span is not None,
        "source_pair_in_package": record is not None and pair in _sources(record),
        "record_text_sha256": sha256(text) if record else None,
        "quote_start": span[0] if span else None,
        "quote_end": span[1] if span else None,
    }


def _finding(code: str, message: str, **details: object) -> Json:
    return {"code": code, "message": message} | {k: v for k, v in details.items() if v != ""}


def _list(holder: object, key: str) -> list[Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, list) else []


def _records(package: Json) -> Iterator[Json]:
    return (item["record"] for item in package["selected"])


def _record(package: Json, name: object) -> Json | None:
    return next((record for record in _records(package) if record["id"] == name), None)


def _sources(record: Json) -> list[tuple[str, str]]:
    return [(source["url"], source["locator"]) for source in _list(record, "provenance")]


def _malformed(answer: object) -> Iterator[Json]:
    parts: list[tuple[str, object, dict[str, Any]]] = [("The answer", answer, _ANSWER)]
    for n, claim in enumerate(_list(answer, "claims"), 1):
        parts.append((f"Claim {n}", claim, _CLAIM))
        for m, citation in enumerate(_list(claim, "evidence"), 1):
            parts.append((f"Citation {m} of claim {n}", citation, CITATION_FIELDS))
    for place, value, fields in parts:
        if not isinstance(value, dict):
            yield _finding("malformed-answer", f"{place} is not a JSON object.")
        elif bad := [key for key, kind in fields.items() if not isinstance(value.get(key), kind)]:
            yield _finding("malformed-answer", f"{place} has no valid {', '.join(bad)}.")


def _boundary_failures(package: Json, answer: Json) -> Iterator[Json]:
    status, disposition = package["evidence_status"], answer["answer_disposition"]
    if disposition not in (_COMPLETE, _PARTIAL, _ABSTAINS):
        nearest = nearest_name(disposition, (_COMPLETE, _PARTIAL, _ABSTAINS))
        yield _finding("malformed-answer", "The answer_disposition is unknown.", nearest=nearest)
    if answer["context_id"] != package["context_id"]:
        message = "The answer names another package."
        yield _finding("context-id-mismatch", message, nearest=package["context_id"])
    if (given := answer["package_evidence_status"]) != status:
        message = f"The answer calls the evidence {given!r}; the package says {status!r}."
        yield _finding("evidence-status-mismatch", message, nearest=status)
    if disposition == _COMPLETE and status != "sufficient":
        message = f"The answer is given as complete, but the evidence is {status}."
        yield _finding("unsupported-complete-answer", message)
    if not package["selected"] and (answer["claims"] or disposition != _ABSTAINS):
        message = f"The package is empty, so the answer must be {_ABSTAINS}, with no claims."
        yield _finding("control-abstention-failed", message)
    if package["budget"]["truncated"] and not states_truncation(answer["summary"]):
        message = "The package is truncated, and the summary does not say so."
        yield _finding("truncation-not-stated", message)
    seen: set[str] = set()
    for claim in answer["claims"]:
        if claim["id"] in seen:
            yield _finding("duplicate-claim-id", "An earlier claim has this id.", claim=claim["id"])
        seen.add(claim["id"])


def _disposition_warnings(answer: Json) -> Iterator[Json]:
    abstains = answer["answer_disposition"] == _ABSTAINS
    if abstains and answer["claims"]:
        yield _finding("abstention-has-claims", "The answer abstains, yet makes claims.")
    if not abstains and not answer["claims"]:
        yield _finding("answer-without-claims", "The answer does not abstain, yet claims nothing.")


def _claim_failures(package: Json, claim: Json) -> Iterator[Json]:
    if not claim["evidence"]:
        yield _finding("uncited-claim", "The claim cites nothing.", claim=claim["id"])
    for n, citation in enumerate(claim["evidence"], 1):
        for finding in _citation_failures(package, citation):
            yield finding | {"claim": claim["id"], "citation": n}


def _citation_failures(package: Json, citation: Json) -> Iterator[Json]:
    name, quote = citation["record_id"], citation["quote"]
    record, facts = _record(package, name), citation_diagnostics(package, citation)
    if record is None:
        nearest = _holder(package, quote) or nearest_name(
            name, (r["id"] for r in _records(package))
        )
        yield _finding("unknown-record", f"The package has no record {name!r}.", nearest=nearest)
        return
    if facts["whitespace_slip"]:
        passage = record["text"][facts["quote_start"] : facts["quote_end"]]
        message = f"The quote differs from {name} in white space only."
        yield _finding("quote-whitespace", message, nearest=passage)
    elif not facts["exact_quote"]:
        holder = _holder(package, quote)
        message = f"The quote is not in {name}" + (f", but it is in {holder}." if holder else ".")
        yield _finding("quote-not-found", message, nearest=nearest_passage(record["text"], quote))
    if not facts["source_pair_in_package"]:
        given = f"{citation['source_url']} | {citation['locator']}"
        nearest = nearest_name(given, (" | ".join(pair) for pair in _sources(record)))
        message = f"No provenance entry of {name} has both this URL and this locator: {given}"
        yield _finding("source-locator-mismatch", message, nearest=nearest)


def _holder(package: Json, quote: str) -> str:
    """The id of a record that has the quote, or else nothing."""
    return next((r["id"] for r in _records(package) if spaced_span(r["text"], quote)), "")


def _claim_warnings(package: Json, claim: Json) -> Iterator[Json]:
    citations = claim["evidence"]
    if figures := uncited_figures(claim["statement"], [c["quote"] for c in citations]):
        message = f"No quote of this claim contains: {'; '.join(figures)}."
        yield _finding("uncited-figure", message, claim=claim["id"])
    spans = {
        n: (citation["record_id"], facts["quote_start"], facts["quote_end"])
        for n, citation in enumerate(citations, 1)
        if (facts := citation_diagnostics(package, citation))["quote_end"] is not None
    }
    records = {record["id"]: record for record in _records(package)}
    for n, (name, _, end) in spans.items():
        text, place = records[name]["text"], {"claim": claim["id"], "citation": n}
        if (kind := records[name].get("kind") or "evidence") != "evidence":
            yield _finding("not-evidence", f"{name} is a {kind} record, not evidence.", **place)
        if condition := condition_after(text, end):
            words, at = condition
            if not any(other == name and a <= at < b for other, a, b in spans.values()):
                message = f"The quote stops just before a condition ({words!r})."
                yield _finding("dropped-condition", message, nearest=text[at : at + 160], **place)


Span = tuple[int, int]


def exact_span(text: str, quote: str) -> Span | None:
    start = text.find(quote) if quote.strip() else -1
    return None if start < 0 else (start, start + len(quote))


def spaced_span(text: str, quote: str) -> Span | None:
    """Where the quote is, if each run of white space counts as any other."""
    wanted = " ".join(quote.split())
    words = list(re.finditer(r"\S+", text))
    flat = " ".join(word[0] for word in words)
    start = flat.find(wanted) if wanted else -1
    if start < 0:
        return None

    def original(offset: int) -> int:
        word = words[flat.count(" ", 0, offset)]
        return word.start() + offset - (flat.rfind(" ", 0, offset) + 1)

    return original(start), original(start + len(wanted) - 1) + 1


def nearest_passage(text: str, quote: str) -> str:
    """The stretch of the text that shares most with the quote; empty if no word is shared."""
    words = list(re.finditer(r"\S+", text))
    ours, theirs = [_bare(word[0]) for word in words], [_bare(w) for w in quote.split()[:400]]
    run = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
    if not run.size:
        return ""
    first = max(0, run.a - run.b)
    last = min(len(words), run.a - run.b + len(theirs)) - 1
    # Words added to a quote push the window out, past where the quote's own ends are.
    first = next((n for n in range(first, run.a + 1) if ours[n] == theirs[0]), first)
    ends = range(last, run.a + run.size - 2, -1)
    last = next((n for n in ends if ours[n] == theirs[-1]), last)
    return text[words[first].start() : words[last].end()]


def nearest_name(name: str, known: Iterable[str]) -> str:
    """The most alike, however little; empty only if there is none to choose."""
    return next(iter(difflib.get_close_matches(name[:1000], list(known), n=1, cutoff=0)), "")


def _bare(word: str) -> str:
    return re.sub(r"\W", "", word.casefold()) or word
