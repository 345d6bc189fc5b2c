"""The critiques in a record, verified as they are read: critics' replies, and imported files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.canonical import Json
from harness.errors import VerificationError
from harness.grading.answer import parse_json
from harness.record.attempt import ANSWER, RECEIPT, Attempt
from harness.record.record import Record
from harness.review.critique.answers import Answered, with_claims
from harness.review.critique.form import check_critique, faults
from harness.review.critique.request import MOST_REPLIES, PREFIX, call_id, reply_form
from harness.study.design import SCHEMA_CHECK

KIND = "critique"


@dataclass(frozen=True)
class Critique:
    """One critic's review of one answer."""

    review: Json
    """As in the form."""
    path: str
    provider: str | None = None
    """None if it was imported."""


def critiques(record: Record) -> dict[str, list[Critique]]:
    """By answer: critics' usable replies, then the latest import from each other critic."""
    attempts = [attempt for attempt in record.every_attempt() if attempt.trial.startswith(PREFIX)]
    if not attempts and not record.additions.get(KIND):
        return {}
    answers = with_claims(record)
    asked = {call_id(a, n): a for a in answers.values() for n in range(1, MOST_REPLIES + 1)}
    found: dict[str, list[Critique]] = defaultdict(list)
    for attempt in attempts:
        if attempt.trial not in asked:
            raise VerificationError(f"{attempt.path}: the answer that it reviews has gone")
        if review := _replied(attempt, asked[attempt.trial], record.frozen.mode):
            found[review["answer"]].append(Critique(review, attempt.path, attempt.provider))
    latest = {(c.review["answer"], c.review["critic"]): c for c in _imported(record, answers)}
    for (path, _), critique in latest.items():
        if all(critique.review != other.review for other in found[path]):
            found[path].append(critique)
    return dict(found)


def _replied(attempt: Attempt, answer: Answered, mode: str) -> Json | None:
    """The review that an attempt gave, or None if it gave none that can be used."""
    if not (receipt := attempt.receipt()):
        return None
    for fault in faults(receipt.get("about"), answer.facts, "about"):
        raise VerificationError(f"{attempt.path}/{RECEIPT}: {fault}")
    if not (stored := attempt.answer()):
        return None
    try:
        reply = parse_json(stored["text"])
    except ValueError:
        reply = None
    name, fault = f"{attempt.path}/{ANSWER}", next(faults(reply, reply_form(answer)), "")
    if stored.get("value") != reply:
        raise VerificationError(f"{name}: its value is not what its text says")
    if attempt.checks.get(SCHEMA_CHECK) is not (not fault):
        raise VerificationError(f"{name}: {fault or 'it is sound'}, yet its receipt says otherwise")
    if fault:
        return None
    claims = [c | reply["claims"][str(n)] for n, c in enumerate(answer.facts["claims"], 1)]
    # In a rehearsal a real CLI still reports the model that it asked for.
    model = "scripted" if mode == "rehearsal" else attempt.model
    critic = attempt.provider + (f" ({model})" if model else "")
    return answer.facts | {"claims": claims, "critic": critic, "observation": reply["observation"]}


def _imported(record: Record, answers: Mapping[str, Answered]) -> Iterator[Critique]:
    """Each import lists the answers that there were, so that later ones do not break it."""
    for added in record.additions.get(KIND, ()):
        content = added.content
        try:
            covered = {path: answers[path] for path in content["answers"]}
            critique = content["critique"]
        except (KeyError, TypeError):
            raise VerificationError(f"{added.path}: it is not about answers here") from None
        for key in sorted(content.keys() - {"answers", "critique"}):
            raise VerificationError(f"{added.path}: {key} is no part of a critique")
        check_critique(critique, covered, record.frozen.mode, added.path)
        yield from (Critique(review, added.path) for review in critique["reviews"])
