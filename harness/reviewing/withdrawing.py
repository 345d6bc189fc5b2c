"""Taking back an import, such as one made under the wrong name. Nothing leaves the record."""

from dataclasses import dataclass

from msgspec import to_builtins

from harness.errors import InputError, RefusedError
from harness.plurals import first_few, plural
from harness.record.additions import add
from harness.record.record import Record
from harness.reviewing.submissions import WITHDRAWAL, Submission, Withdrawal, submissions

_MOST_NAMED = 20


@dataclass(frozen=True)
class Withdrawn:
    name: str
    person: str
    verdicts: int


def withdraw(record: Record, which: str, why: str) -> Withdrawn:
    """Withdraw the import that `which` names, by its number or by the name of its file."""
    if not why.strip():
        raise InputError("--why: say why it is withdrawn; that is published with the results")
    every = submissions(record)
    named = [each for each in every if _is_named(each, which.strip())]
    if len(named) != 1:
        cause = "there is more than one import" if named else "there is no import"
        lines = first_few([_describe(each) for each in named or every], _MOST_NAMED)
        hint = "; name one of these:" if lines else ", and none has been made"
        raise InputError("\n  ".join([f"{cause} {which!r}{hint}", *lines]))
    (found,) = named
    if found.withdrawn is not None:
        raise RefusedError(f"the import {found.added.name} is withdrawn already")
    add(record.frozen, WITHDRAWAL, to_builtins(Withdrawal(found.added.name, why)))
    return Withdrawn(found.added.name, found.content.person, len(found.content.verdicts))


def _is_named(submission: Submission, which: str) -> bool:
    added = submission.added
    return which in (added.name, added.path) or which.lstrip("0") == str(added.number)


def _describe(submission: Submission) -> str:
    verdicts = plural(len(submission.content.verdicts), "verdict")
    return f"{submission.added.name}: {verdicts} from {submission.content.person}"
