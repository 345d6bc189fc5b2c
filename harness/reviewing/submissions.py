"""What people have handed in, as the record keeps it: each import, and any withdrawal of one."""

from dataclasses import dataclass
from typing import Literal

from harness.errors import VerificationError
from harness.record.additions import Addition
from harness.record.record import Record
from harness.settings import Settings

REVIEW, WITHDRAWAL = "review", "withdrawal"
Role = Literal["verdict", "adjudication"]


class ImportedVerdict(Settings, frozen=True):
    packet: str
    role: Role
    answers: dict[str, str]
    note: str


class Remark(Settings, frozen=True):
    """A note on a packet that its reader left unjudged."""

    packet: str
    note: str


class Import(Settings, frozen=True, omit_defaults=True):
    person: str
    why: str | None
    file_sha256: str
    verdicts: tuple[ImportedVerdict, ...]
    remarks: tuple[Remark, ...] = ()


class Withdrawal(Settings, frozen=True):
    withdraws: str
    """The name of an import's file, without its suffix."""
    why: str


@dataclass(frozen=True)
class Submission:
    added: Addition
    content: Import
    withdrawn: str | None
    """Why it no longer counts, if it has been withdrawn."""


def submissions(record: Record) -> list[Submission]:
    """Return every import, in order. Raise VerificationError if a withdrawal names none."""
    imports = record.additions.get(REVIEW, [])
    names, reasons = {added.name for added in imports}, {}
    for added in record.additions.get(WITHDRAWAL, ()):
        withdrawal = added.read_as(Withdrawal)
        if withdrawal.withdraws not in names:
            raise VerificationError(f"{added.path}: the import that it withdraws is not here")
        reasons[withdrawal.withdraws] = withdrawal.why
    return [Submission(each, each.read_as(Import), reasons.get(each.name)) for each in imports]


def standing(record: Record) -> list[Import]:
    """Return the imports that count."""
    return [each.content for each in submissions(record) if each.withdrawn is None]
