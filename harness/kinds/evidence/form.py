"""The form of a critique: facts that must stay as the code gives them, and blanks for a critic.

A form is a JSON Schema, so one description is sent to a model, spelt out for filling in elsewhere,
and checked against what comes back.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from harness.canonical import Json
from harness.errors import VerificationError
from harness.kinds.evidence.answers import Answered

SCHEMA = "trial-harness-critique.v1"
ASPECTS = {
    "heading": "Does the claim stay within the people and the subject that its headings cover?",
    "condition": "Does it keep the whole of each condition that its rule attaches?",
    "continuation": "Does it hold in the light of any text that continues its rule?",
    "exception": "Does it allow for each exception in the package?",
    "date": "Does it keep to the dates on which its rule applies, amendments included?",
}
# "unclear" is first, because a rehearsal with no script of its own gives the first choice.
FINDINGS = ("unclear", "kept", "missed", "not_applicable")
VERDICTS = ("unclear", "supported", "needs_qualification", "unsupported")
_MOST_FAULTS = 20

TEXT = {"type": "string", "pattern": r"\S"}
OPTIONAL_TEXT = {"type": "string"}
CLAIM_BLANKS: dict[str, Json] = {
    **{name: {"enum": list(FINDINGS)} for name in ASPECTS},
    "verdict": {"enum": list(VERDICTS)},
    "explanation": TEXT,
}


def fields(facts: Json, **blanks: Json) -> Json:
    """An object with these facts, these blanks and nothing else."""
    properties = {name: fixed(value) for name, value in facts.items()} | blanks
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"required": list(properties), "properties": properties}


def fixed(value: object) -> Json:
    """Part by part, so that a fault is found at its own place."""
    if isinstance(value, dict):
        return fields(value)
    return _items(map(fixed, value)) if isinstance(value, list) else {"const": value}


def _items(forms: Iterable[Json]) -> Json:
    each = list(forms)
    return {"type": "array", "minItems": len(each), "maxItems": len(each), "prefixItems": each}


def whole_form(answers: Iterable[Answered], mode: str) -> Json:
    head = {"schema": SCHEMA, "labelled_by": "model", "mode": mode}
    return fields(head, reviews=_items(map(_review_form, answers)))


def _review_form(answer: Answered) -> Json:
    claims = _items(fields(claim, **CLAIM_BLANKS) for claim in answer.facts["claims"])
    return fields(answer.facts, claims=claims, critic=TEXT, observation=OPTIONAL_TEXT)


def spelt_out(form: Json) -> Any:
    """As plain JSON. No blank but an optional one verifies until it has been filled in."""
    if "properties" in form:
        return {name: spelt_out(part) for name, part in form["properties"].items()}
    if "prefixItems" in form:
        return [spelt_out(item) for item in form["prefixItems"]]
    return form.get("const", " | ".join(form.get("enum", ())))


def check_critique(critique: Any, covered: Mapping[str, Answered], mode: str, file: str) -> None:
    """Raise VerificationError unless it is the form for exactly these answers, filled in."""
    _refuse(_coverage_faults(critique, covered), file)
    in_its_order = (covered[review["answer"]] for review in critique["reviews"])
    check_form(critique, whole_form(in_its_order, mode), file)


def check_form(value: object, form: Json, file: str) -> None:
    _refuse(misfits(value, form), file)


def _refuse(faults: Iterable[str], file: str) -> None:
    if lines := [f"{file}: {fault}" for fault in islice(faults, _MOST_FAULTS)]:
        raise VerificationError("\n".join(lines))


def misfits(value: object, form: Json) -> Iterator[str]:
    """The place and cause of each error that jsonschema finds. Items of a list count from 1."""
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(form).iter_errors(value):
        place = "".join(f".{at}" if isinstance(at, str) else f"[{at + 1}]" for at in error.path)
        yield f"{place.lstrip('.') or 'at the top'}: {_cause(error)}"


def _cause(error: Any) -> str:
    """jsonschema's own words may quote a whole list, or leave out what was given."""
    found, wanted = f"{error.instance!r:.100}", error.validator_value
    match error.validator:
        case "const":
            return f"it is {found}, but the record gives {wanted!r:.100}"
        case "enum":
            return f"give one of {', '.join(wanted)}, not {found}"
        case "type":
            return f"give a JSON {wanted}, not {found}"
        case "pattern":
            return f"give text, not {found}"
        case "minItems" | "maxItems":
            return f"it has {len(error.instance)} and the answer has {wanted}; give each once"
    return str(error.message)


def _coverage_faults(critique: object, covered: Mapping[str, Answered]) -> Iterator[str]:
    reviews = critique.get("reviews") if isinstance(critique, dict) else None
    if not isinstance(reviews, list):
        yield "it has no list of reviews; start from `harness evidence critique --form`"
        return
    named = Counter(str(each.get("answer")) if isinstance(each, dict) else "" for each in reviews)
    for path, count in named.items():
        if path not in covered:
            yield f"a review names {path!r:.100}, which is not an answer that it should cover"
        elif count > 1:
            yield f"{path} has {count} reviews; give it one"
    yield from (f"{path} has no review; give it one" for path in covered if path not in named)
