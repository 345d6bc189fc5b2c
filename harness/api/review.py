"""A review's tasks: ask the models, write a sheet for a person, import it, or withdraw it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.api.registry import authorised, held_record, open_record
from harness.errors import InputError
from harness.reviewing.importing import Imported, import_sheet
from harness.reviewing.reviewers import selected_calls
from harness.reviewing.sheet import choose, split_rulings, write_sheet
from harness.reviewing.verdicts import ADJUDICATION, VERDICT
from harness.reviewing.withdrawing import Withdrawn, withdraw
from harness.run.options import Observer, Options, SweepResult
from harness.run.start import run_sweep
from harness.study.inputs import check_outside_record
from harness.study.manifest import Mode

__all__ = [
    "Imported",
    "Sheet",
    "Withdrawn",
    "ask_models",
    "export_sheet",
    "import_verdicts",
    "withdraw_import",
]


@dataclass(frozen=True)
class Sheet:
    """A sheet that has been written."""

    mode: Mode
    file: Path
    role: str
    """`verdict`, or `adjudication` if its reader is to rule on disputes."""
    packets: int
    warnings: tuple[str, ...] = ()


def ask_models(
    root: Path,
    manifest_sha256: str,
    phases: Collection[str],
    reviewers: Collection[str],
    options: Options,
    observer: Observer,
) -> SweepResult:
    """Make the review calls that are due. After an invalid verdict, another is due next time."""
    with authorised(root, manifest_sha256) as record:
        due = selected_calls(record.verify(), phases, reviewers)
        return run_sweep(record, due, options, observer)


def export_sheet(
    root: Path,
    out: Path,
    *,
    adjudicate: bool = False,
    every: bool = False,
    sample: float = 1,
    phases: Collection[str] = (),
) -> Sheet:
    """`every` widens the sheet from the disputes, or from an audit's cases, to every packet."""
    check_outside_record(root, out)
    if not 0 < sample <= 1:
        raise InputError("--sample: give a share above 0 and at most 1, such as 0.1")
    record, role = open_record(root), ADJUDICATION if adjudicate else VERDICT
    only_unsettled, only_spot_check = adjudicate and not every, not (adjudicate or every)
    chosen = choose(record, phases, sample, only_unsettled, only_spot_check)
    write_sheet(record, chosen, role, out)
    warnings = tuple(split_rulings(chosen if adjudicate else ()))
    return Sheet(record.frozen.mode, out, role, len(chosen), warnings)


def import_verdicts(root: Path, file: Path, by: str, why: str | None = None) -> Imported:
    """`why` allows rows that differ from what this person gave before. Both are kept."""
    with held_record(root) as record:
        return import_sheet(record, file, by, why)


def withdraw_import(root: Path, which: str, why: str) -> Withdrawn:
    """Add to the record that an import no longer counts. `which` is its number."""
    with held_record(root) as record:
        return withdraw(record, which, why)
