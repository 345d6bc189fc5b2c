"""The form of a critique: facts that must stay as the code gives them, and blanks for a critic."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Blank:
    """A place for one of `choices`, or else for prose, which is never judged."""

    choices: tuple[str, ...] = ()
    optional: bool = False

    def fault(self, value: object) -> str | None:
        if self.choices:
            return None if value in self.choices else f"give one of {', '.join(self.choices)}"
        return None if isinstance(value, str) and (value.strip() or self.optional) else "give text"


CLAIM_BLANKS = {
    **dict.fromkeys(ASPECTS, Blank(FINDINGS)),
    "verdict": Blank(VERDICTS),
    "explanation": Blank(),
}
OBSERVATION = Blank(optional=True)


def review_form(answer: Answered) -> Json:
    claims = [claim | CLAIM_BLANKS for claim in answer.facts["claims"]]
    return answer.facts | {"claims": claims, "critic": Blank(), "observation": OBSERVATION}


def whole(reviews: Iterable[Json], mode: str) -> Json:
    return {"schema": SCHEMA, "labelled_by": "model", "mode": mode, "reviews": list(reviews)}


def spelt_out(form: Any) -> Any:
    """As plain JSON. No blank but an optional one verifies until it has been filled in."""
    if isinstance(form, Blank):
        return " | ".join(form.choices)
    if isinstance(form, dict):
        return {key: spelt_out(value) for key, value in form.items()}
    return [spelt_out(item) for item in form] if isinstance(form, list) else form


def check_critique(critique: object, covered: Mapping[str, Answered], mode: str, file: str) -> None:
    """Raise VerificationError unless it is the form for exactly these answers, filled in."""
    found = list(_coverage_faults(critique, covered))
    if not found and isinstance(critique, dict):
        reviews = (review_form(covered[review["answer"]]) for review in critique["reviews"])
        found = list(islice(faults(critique, whole(reviews, mode)), _MOST_FAULTS))
    if found:
        raise VerificationError("\n".join(f"{file}: {fault}" for fault in found[:_MOST_FAULTS]))


def faults(value: object, form: object, place: str = "") -> Iterator[str]:
    """Each place where a value departs from a form. Items of a list count from 1."""
    if isinstance(form, Blank):
        if fault := form.fault(value):
            yield f"{place}: {fault}, not {_shown(value)}"
    elif isinstance(form, dict) and isinstance(value, dict):
        yield from _field_faults(value, form, f"{place}." if place else "")
    elif isinstance(form, list) and isinstance(value, list):
        if len(value) != len(form):
            yield f"{place}: it has {len(value)} and the answer has {len(form)}; give each once"
            return
        for number, pair in enumerate(zip(value, form, strict=True), 1):
            yield from faults(*pair, f"{place}[{number}]")
    elif isinstance(form, dict | list):
        yield f"{place or 'it'}: give {'an object' if isinstance(form, dict) else 'a list'}"
    elif type(value) is not type(form) or value != form:
        yield f"{place}: it is {_shown(value)}, but the record gives {_shown(form)}"


def _field_faults(value: Json, form: Json, prefix: str) -> Iterator[str]:
    for key in value:
        if key not in form:
            yield f"{prefix}{key}: the form has no such field; take it out"
    for key, part in form.items():
        if key in value:
            yield from faults(value[key], part, prefix + key)
        else:
            yield f"{prefix}{key}: it is missing"


def _coverage_faults(critique: object, covered: Mapping[str, Answered]) -> Iterator[str]:
    reviews = critique.get("reviews") if isinstance(critique, dict) else None
    if not isinstance(reviews, list):
        yield "it has no list of reviews; start from `harness evidence critique --form`"
        return
    named = Counter(str(each.get("answer")) if isinstance(each, dict) else "" for each in reviews)
    for path, count in named.items():
        if path not in covered:
            yield f"a review names {_shown(path)}, which is not an answer that it should cover"
        elif count > 1:
            yield f"{path} has {count} reviews; give it one"
    yield from (f"{path} has no review; give it one" for path in covered if path not in named)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 100 else f"{text[:100]}..."
