"""A specialist's decision on an answer. No check and no critique stands in for one."""

from collections import defaultdict
from typing import NamedTuple

from harness.canonical import Json
from harness.errors import InputError, VerificationError
from harness.kinds.evidence.answers import Answered, answers
from harness.kinds.evidence.form import OPTIONAL_TEXT, TEXT, check_form, fields
from harness.record.additions import add
from harness.record.record import Record
from harness.settings import nearest

ACCEPTANCE = "acceptance"
ACCEPTED, REJECTED, DISPUTED, PENDING = "accepted", "rejected", "disputed", "pending"
_DECISION = {"enum": [ACCEPTED, REJECTED]}


class Decision(NamedTuple):
    by: str
    decision: str
    why: str


def decide(record: Record, name: str, decision: str, by: str, why: str) -> Json:
    """Add a decision on the answer named PROVIDER/TRIAL, and give it with its path."""
    if not by.strip():
        raise InputError("--by: give the name of the person who decides")
    said = Decision(by.strip(), decision, why)._asdict()
    added = add(record.frozen, ACCEPTANCE, _about(_find(record, name)) | said)
    return added.content | {"path": added.path, "mode": record.frozen.mode}


def decisions(record: Record) -> dict[str, list[Decision]]:
    """By answer, each person's latest decision, verified. Earlier ones stay in the record."""
    added = record.additions.get(ACCEPTANCE, [])
    known = answers(record) if added else {}
    latest: dict[str, dict[str, Decision]] = defaultdict(dict)
    for addition in added:
        content = addition.content
        answer = known.get(str(content.get("answer"))) if isinstance(content, dict) else None
        if answer is None:
            raise VerificationError(f"{addition.path}: it names no answer in this record")
        form = fields(_about(answer), by=TEXT, decision=_DECISION, why=OPTIONAL_TEXT)
        check_form(content, form, addition.path)
        said = Decision(content["by"], content["decision"], content["why"])
        latest[answer.attempt.path][said.by] = said
    return {path: list(by_person.values()) for path, by_person in latest.items()}


def standing(decided: list[Decision]) -> str:
    said = {each.decision for each in decided}
    return DISPUTED if len(said) > 1 else next(iter(said), PENDING)


def _about(answer: Answered) -> Json:
    return {"answer": answer.attempt.path, "answer_sha256": answer.sha256}


def _find(record: Record, name: str) -> Answered:
    found = answers(record)
    named = {"/".join(answer.trial.key): answer for answer in found.values()}
    if answer := named.get(name.strip("/")) or found.get(name.strip("/")):
        return answer
    raise InputError(f"{name}: no answer from a package has this name; {nearest(name, named)}")
