"""Writing the ledger, and checking one against the record."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import ValidationError, convert

from harness import formats, shipped
from harness.canonical import Json, sha256
from harness.errors import RefusedError, VerificationError
from harness.files import seal, unseal
from harness.record import ledger
from harness.record.additions import BINDING, REGRADE, about_attempts
from harness.record.ledger import LEDGER, PAGE, RESULTS, SUMMARY
from harness.record.record import Record
from harness.report.section import sections
from harness.reviewing.submissions import REVIEW, WITHDRAWAL
from harness.reviewing.verdicts import check_imports
from harness.study.digests import whole_digest
from harness.study.manifest import Release

if TYPE_CHECKING:
    from harness.report.report import Report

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
    ledger_sha256: str
    """The digest to publish: that of `summary.json`, which holds those of the other two files."""
    written: bool
    page_rebuilt: bool
    """Whether the page is known to be the one that the record gives."""

    @property
    def corrected(self) -> "Report":
        """By today's analysis, even if an earlier one wrote the ledger."""
        from harness.report.report import Report

        is_todays = self.report.summary.analysis_version == shipped.ANALYSIS
        return self.report if is_todays else Report(self.report.analysis.record)

    @cached_property
    def page(self) -> Path:
        """Return the page to read. If the stored one is unchecked, make the true one elsewhere."""
        from harness.report.page import render_page

        if self.page_rebuilt:
            return self.report.analysis.frozen.root / LEDGER / PAGE
        path = Path(tempfile.mkdtemp(prefix="harness-page-"), PAGE)
        path.write_bytes(render_page(self.report))
        return path

    def as_json(self) -> Json:
        return self.summary | {
            "ledger_sha256": self.ledger_sha256,
            "page_rebuilt": self.page_rebuilt,
            **({} if self.page_rebuilt else {"true_page": str(self.page)}),
            "corrections": list(map(vars, self.report.corrections)),
        }


class _Ledger:
    """The ledger as it stands beside a verified record. Opening one verifies what is there."""

    def __init__(self, record: Record) -> None:
        self.record, self.root = record, record.frozen.root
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
        _check_additions(record)


def _check_additions(record: Record) -> None:
    parts = sections(record.frozen)
    known = {BINDING, REGRADE, REVIEW, WITHDRAWAL}
    known.update(kind for part in parts for kind in part.additions)
    for kind, added in record.additions.items():
        if added and kind not in known:
            raise VerificationError(f"{added[0].path}: this release knows no such kind of addition")
    for addition, path in about_attempts(record.additions):
        place = path.split("/")
        attempts = record.attempts((place[1], place[2])) if len(place) == 4 else []
        if not any(attempt.path == path for attempt in attempts):
            raise VerificationError(f"{addition.path}: it is about {path}, which is not here")
    check_imports(record)
    for part in parts:
        part.verify(record)


def verify_ledger(record: Record) -> bool | None:
    """Whether the ledger is up to date, or None if there is none. Raises if it is damaged."""
    found = _Ledger(record)
    return found.is_current and len(found.files) == 3 if found.files else None


def is_another_releases(record: Record) -> bool:
    """Return whether the summary says that another release wrote the ledger and its page."""
    summary = ledger.check_derived(ledger.read_ledger(record.frozen.root), LEDGER) or {}
    writer = summary.get("written_by")
    return not isinstance(writer, dict) or writer.get("source_sha256") != shipped.source_sha256()


def verified_report(record: Record) -> tuple["Report", str | None]:
    """By today's analysis, with the digest of the ledger if it is up to date. It needs no ledger.

    One that is there must agree with the record, so that no attempt can have been taken out.
    """
    from harness.report.report import Report

    found = _Ledger(record)
    if not (found.is_current and len(found.files) == 3):
        return Report(record), None
    checked = _check(found)
    return checked.corrected, checked.ledger_sha256


def write_report(record: Record, supersede: bool = False) -> Reported:
    """The caller holds the study alone."""
    found = _Ledger(record)
    if found.is_current and found.summary and PAGE in found.files:
        try:
            if (checked := _check(found)).page_rebuilt or not supersede:
                return checked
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
    from harness.report.report import Report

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
    sealed = seal(summary)
    ledger.put_in_place(root, {RESULTS: results, SUMMARY: sealed, PAGE: page}, keep_old=archive)
    return Reported(
        report, summary, sha256(results), sha256(sealed), written=True, page_rebuilt=True
    )


def check_report(record: Record, ledger_sha256: str | None = None) -> Reported:
    """Rebuild the ledger and compare, also with a published digest. It runs no study code."""
    if ledger_sha256 is not None:
        ledger_sha256 = whole_digest(ledger_sha256, "--ledger-sha256")
    found = _Ledger(record)
    for name in (RESULTS, SUMMARY, PAGE):
        if name not in found.files:
            raise VerificationError(f"{LEDGER}/{name}: it is missing; `harness --report` writes it")
    if not found.is_current:
        raise VerificationError(_STALE)
    if ledger_sha256 is not None and ledger_sha256 != sha256(found.files[SUMMARY]):
        raise VerificationError(
            f"{LEDGER}/{SUMMARY}: its SHA-256 is {sha256(found.files[SUMMARY])}, and not the one "
            "given. The ledger has been altered or superseded since that was published"
        )
    return _check(found)


def _check(found: _Ledger) -> Reported:
    from harness.report.page import render_page
    from harness.report.report import Report

    stored, name = found.summary or {}, f"{LEDGER}/{SUMMARY}"
    its_format, its_analysis = _versions(found.record, stored)
    report = Report(found.record, its_analysis)
    about = {key: stored.get(key) for key in _ABOUT_THE_FILES}
    rebuilt = report.as_json() | about | {"format": its_format}
    may_lack = partial(formats.summary_may_lack, its_format)
    if place := _difference(stored, rebuilt, "", may_lack):
        raise VerificationError(f"{name}: {place[1:]} is not what the record gives")
    try:
        writer = convert(about["written_by"], Release)
    except ValidationError:
        raise VerificationError(f"{name}: written_by names no release") from None
    # Another release may lay the page out differently. Then nothing is known of what it says.
    page_rebuilt = render_page(report) == found.files[PAGE]
    if not page_rebuilt and writer.source_sha256 == shipped.source_sha256():
        raise VerificationError(f"{LEDGER}/{PAGE}: it is not the page that the record gives")
    digests = sha256(found.results), sha256(found.files[SUMMARY])
    return Reported(report, rebuilt, *digests, written=False, page_rebuilt=page_rebuilt)


def _versions(record: Record, summary: Json) -> tuple[int, int]:
    """Of a summary's format and analysis. Neither may be older than the latest manifest's."""
    its_format, least = summary.get("format"), record.frozen.design.versions
    its_analysis = formats.analysis_of(summary)
    if (
        isinstance(its_format, int)
        and isinstance(its_analysis, int)
        and least.format <= its_format <= shipped.FORMAT
        and least.analysis <= its_analysis <= shipped.ANALYSIS
    ):
        return int(its_format), int(its_analysis)
    raise VerificationError(
        f"{LEDGER}/{SUMMARY}: its format or analysis_version is older than the study's, or newer "
        "than this release"
    )


def _check_rows(stored: bytes, rebuilt: bytes) -> None:
    """An older ledger may list fewer attempts, but must say the same of those that it lists."""
    name = f"{LEDGER}/{RESULTS}"
    rows = {row["receipt_sha256"]: row for row in unseal(rebuilt, name)["attempts"]}
    for row in unseal(stored, name)["attempts"]:
        if row["receipt_sha256"] and row != rows[row["receipt_sha256"]]:
            raise VerificationError(f"{name}: its row for {row['trial']} is not the receipt's")


def _difference(
    stored: object, rebuilt: object, place: str, may_lack: Callable[[str], bool]
) -> str | None:
    """The first place where two JSON values differ."""
    if isinstance(stored, dict) and isinstance(rebuilt, dict):
        keys = stored.keys() | {key for key in rebuilt if not may_lack(f"{place}.{key}"[1:])}
        parts = [(key, stored.get(key, ...), rebuilt.get(key, ...)) for key in sorted(keys)]
    elif isinstance(stored, list) and isinstance(rebuilt, list):
        if len(stored) != len(rebuilt):
            return place
        parts = [(n, *pair) for n, pair in enumerate(zip(stored, rebuilt, strict=True))]
    elif isinstance(stored, float) and isinstance(rebuilt, float):
        # The last digits of a special function vary between builds of scipy.
        return None if math.isclose(stored, rebuilt, rel_tol=1e-9, abs_tol=1e-15) else place
    else:
        return (
            None
            if stored == rebuilt and isinstance(stored, bool) == isinstance(rebuilt, bool)
            else place
        )
    found = (_difference(a, b, f"{place}.{key}", may_lack) for key, a, b in parts)
    return next(filter(None, found), None)
