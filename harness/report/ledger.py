"""Writing the ledger, and checking one against the record."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness import shipped
from harness.canonical import Json, sha256
from harness.errors import RefusedError, VerificationError
from harness.files import make_top_folder, publish, seal, unseal
from harness.record import ledger
from harness.record.ledger import LEDGER, PAGE, RESULTS, SUMMARY
from harness.record.record import Record
from harness.report.section import sections

if TYPE_CHECKING:
    from harness.report.summary import Report

_ABOUT_THE_FILES = ("results_sha256", "page_sha256", "written_by")
_STALE = (
    f"{LEDGER}/{RESULTS}: the record has grown since it was written. "
    "`harness --report --supersede` moves it to the history and writes a new one."
)


@dataclass(frozen=True)
class Reported:
    report: "Report"
    summary: Json
    """As it is on the disk."""
    results_sha256: str
    written: bool


class _Ledger:
    """The ledger as it stands beside a verified record. Opening one verifies what is there."""

    def __init__(self, record: Record) -> None:
        self.record, self.root = record, record.frozen.root
        for section in sections(record.frozen):
            section.verify(record)
        self.previous = ledger.check_history(record)
        self.files = ledger.read_ledger(self.root)
        self.results = ledger.build_results(record, self.previous)
        stored = self.files.get(RESULTS)
        self.is_current = stored == self.results
        # A supersede that was killed leaves the same ledger here and in the history.
        self.is_archived = (
            bool(stored) and not self.is_current and sha256(stored or b"") == self.previous
        )
        if stored is not None and not (self.is_current or self.is_archived):
            ledger.check_listed(record, stored, f"{LEDGER}/{RESULTS}", self.previous)
            _check_rows(stored, self.results)
        self.summary = ledger.check_derived(self.files, LEDGER)


def verify_ledger(record: Record) -> bool | None:
    """Whether the ledger is up to date, or None if there is none. Raises if it is damaged."""
    found = _Ledger(record)
    return found.is_current and len(found.files) == 3 if found.files else None


def write_report(record: Record, supersede: bool = False) -> Reported:
    """The caller holds the study alone."""
    found = _Ledger(record)
    if found.is_current and found.summary and PAGE in found.files:
        try:
            return _check(found)
        except VerificationError as error:
            if not supersede:
                raise RefusedError(f"{error}. --supersede keeps it, and writes anew") from None
            found.is_current = False
    results = found.results
    if RESULTS in found.files and not (found.is_current or found.is_archived):
        if not supersede:
            raise RefusedError(_STALE)
        results = ledger.build_results(record, sha256(found.files[RESULTS]))
        return _publish(record, results, archive=True)
    return _publish(record, results, archive=False)


def _publish(record: Record, results: bytes, archive: bool) -> Reported:
    from harness.report.page import render_page
    from harness.report.summary import Report

    root, report = record.frozen.root, Report(record)
    page = render_page(report)
    summary = report.as_json() | {
        "results_sha256": sha256(results),
        "page_sha256": sha256(page),
        "written_by": {"version": shipped.VERSION, "source_sha256": shipped.source_sha256()},
    }
    for attempt in record.every_attempt():
        if attempt.loose_files == {}:  # git keeps no empty folder, and the ledger lists this one
            (root / attempt.path / ".gitkeep").touch()
    make_top_folder(root / LEDGER)
    if archive:
        ledger.archive(root)
    ledger.clear(root)
    for name, data in ((RESULTS, results), (SUMMARY, seal(summary)), (PAGE, page)):
        publish(root / LEDGER, name, data)
    return Reported(report, summary, sha256(results), written=True)


def check_report(record: Record) -> Reported:
    """Rebuild the ledger and compare. It writes nothing, and runs no study code."""
    found = _Ledger(record)
    for name in (RESULTS, SUMMARY, PAGE):
        if name not in found.files:
            raise VerificationError(f"{LEDGER}/{name}: it is missing; `harness --report` writes it")
    if not found.is_current:
        raise VerificationError(_STALE)
    return _check(found)


def _check(found: _Ledger) -> Reported:
    from harness.report.page import render_page
    from harness.report.summary import Report

    report = Report(found.record)
    stored, rebuilt = found.summary or {}, report.as_json()
    figures = {key: value for key, value in stored.items() if key not in _ABOUT_THE_FILES}
    same_release = (stored.get("written_by") or {}).get("source_sha256") == shipped.source_sha256()
    if place := _difference(figures, rebuilt, "", allow_more=not same_release):
        raise VerificationError(f"{LEDGER}/{SUMMARY}: {place[1:]} is not what the record gives")
    # Another release may lay the page out differently, so there its recorded digest must do.
    if same_release and render_page(report) != found.files[PAGE]:
        raise VerificationError(f"{LEDGER}/{PAGE}: it is not the page that the record gives")
    about = {key: stored.get(key) for key in _ABOUT_THE_FILES}
    return Reported(report, rebuilt | about, sha256(found.results), written=False)


def _check_rows(stored: bytes, rebuilt: bytes) -> None:
    """An older ledger may list fewer attempts, but must say the same of those that it lists."""
    name = f"{LEDGER}/{RESULTS}"
    rows = {row["receipt_sha256"]: row for row in unseal(rebuilt, name)["attempts"]}
    for row in unseal(stored, name)["attempts"]:
        if row["receipt_sha256"] and row != rows[row["receipt_sha256"]]:
            raise VerificationError(f"{name}: its row for {row['trial']} is not the receipt's")


def _difference(stored: object, rebuilt: object, place: str, allow_more: bool) -> str | None:
    """The first place where two JSON values differ. A later release may add keys."""
    if isinstance(stored, dict) and isinstance(rebuilt, dict):
        keys = stored.keys() if allow_more else stored.keys() | rebuilt.keys()
        parts = [(key, stored.get(key, ...), rebuilt.get(key, ...)) for key in sorted(keys)]
    elif isinstance(stored, list) and isinstance(rebuilt, list):
        if len(stored) != len(rebuilt):
            return place
        parts = [(n, *pair) for n, pair in enumerate(zip(stored, rebuilt, strict=True))]
    elif isinstance(stored, float) and isinstance(rebuilt, float):
        # The last digits of a special function vary between builds of scipy.
        return None if math.isclose(stored, rebuilt, rel_tol=1e-9, abs_tol=1e-15) else place
    else:
        return None if stored == rebuilt else place
    found = (_difference(a, b, f"{place}.{key}", allow_more) for key, a, b in parts)
    return next(filter(None, found), None)
