"""Text for a registry or a paper, filled from a verified record."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from harness.api import REHEARSAL
from harness.api.registry import open_frozen, open_record
from harness.api.status import warn_of_undisclosed
from harness.errors import VerificationError
from harness.report.ledger import check_report, verified_report
from harness.report.methods import methods, registration
from harness.report.writeup import fill
from harness.study.manifest import Mode
from harness.study.text import decode


@dataclass(frozen=True)
class Written:
    mode: Mode
    text: str
    """A rehearsal's starts by saying what it is, so that the warning is copied along with it."""


def registration_text(root: Path) -> Written:
    warn_of_undisclosed(frozen := open_frozen(root))
    return _written(frozen.mode, f"{registration(frozen)}\n")


def methods_text(root: Path) -> Written:
    report, _ = verified_report(open_record(root))
    warn_of_undisclosed(report.analysis.frozen)
    return _written(report.summary.mode, f"{methods(report)}\n")


def filled(root: Path, template: Path, published: Path | None = None) -> Written:
    """From the ledger's summary. Raises VerificationError if `published` says something else."""
    record = open_record(root)
    checked = check_report(record)
    warn_of_undisclosed(record.frozen)
    texts = {
        "methods": lambda: methods(checked.corrected),
        "registration": lambda: registration(record.frozen),
    }
    text = fill(_read(template), str(template), checked.summary, texts)
    written = _written(record.frozen.mode, text)
    if published:
        _compare(published, written.text)
    return written


def _written(mode: Mode, text: str) -> Written:
    return Written(mode, f"{REHEARSAL}\n\n{text}" if mode == "rehearsal" else text)


def _read(file: Path) -> str:
    return decode(file.read_bytes(), str(file))


def _compare(file: Path, text: str) -> None:
    published, fresh = (each.rstrip().splitlines() for each in (_read(file), text))
    lines = difflib.unified_diff(published, fresh, str(file), "the record", n=0, lineterm="")
    if difference := "\n".join(lines):
        raise VerificationError(
            f"{file}: it differs from the write-up that the record gives; render it "
            f"again\n{difference}"
        )
