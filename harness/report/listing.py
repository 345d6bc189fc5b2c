"""The trials that a page lists, down to their prompts and answers, as data for its script."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow, model_name
from harness.canonical import Json, sha256
from harness.record.attempt import Attempt
from harness.record.status import Status
from harness.report.section import Passage
from harness.report.summary import Report
from harness.report.wording import as_lines, grade_word
from harness.study.grid import Key, Trial

MOST_TRIALS = 5_000
MOST_CHARACTERS = 20_000_000


def list_all(report: Report) -> Json:
    """Past either limit: the cases that come first by digest, which no result has a say in."""
    cases: dict[str, list[TrialRow]] = defaultdict(list)
    for row in report.analysis.rows.values():
        cases[row.trial.case].append(row)
    rows = (row for case in sorted(cases, key=sha256) for row in cases[case])
    listing = _Listing(report)
    for row in islice(rows, MOST_TRIALS):
        if listing.size >= MOST_CHARACTERS:
            break
        listing.add(row)
    return listing.data(key for key in report.analysis.rows if key in listing.entries)


def list_chosen(report: Report, keys: Sequence[Key]) -> Json:
    listing = _Listing(report)
    for key in keys:
        listing.add(report.analysis.rows[key])
    return listing.data(listing.entries)


class _Listing:
    """Each text is kept once, and entries refer to it by its number."""

    def __init__(self, report: Report) -> None:
        self._record, self._regrades = report.analysis.record, report.analysis.regrades
        self._sections = report.sections
        self._texts: dict[str, int] = {}
        self.entries: dict[Key, Json] = {}
        self.size = 0

    def data(self, order: Iterable[Key]) -> Json:
        return {"trials": [self.entries[key] for key in order], "texts": list(self._texts)}

    def _text(self, text: str) -> int:
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self.size += len(text)
        return self._texts[text]

    def _parts(self, parts: Iterable[Passage]) -> list[tuple[str, int]]:
        return [(title, self._text(text)) for title, text in parts if text]

    def add(self, row: TrialRow) -> None:
        trial, mode = row.trial, self._record.frozen.mode
        attempts, result = self._record.attempts(trial.key), self._record.result(trial.key)
        controls = self._record.frozen.source(trial).config.control_cases
        failed = (
            [name for name, passed in result.checks.items() if passed is False] if result else []
        )
        notes = [
            ", ".join(filter(None, (a.name, a.status, model_name(a.model, mode), *a.flags)))
            for a in attempts
        ]
        self.entries[trial.key] = {
            "id": trial.id,
            "provider": trial.provider,
            "phase": trial.phase,
            "block": trial.block,
            "arm": trial.arm,
            "control": trial.case in controls,
            "result": _result(row),
            "status": None if row.standing in (PENDING, NOT_NEEDED) else row.standing,
            "outcome": result and result.outcome,
            "failed": failed,
            "sent": self._parts(self._sent(trial)),
            "got": self._parts(self._got(result or attempts[-1], failed) if attempts else ()),
            "attempts": self._text("; ".join(notes)),
        }

    def _sent(self, trial: Trial) -> list[tuple[str, str]]:
        previous = self._record.previous(trial)
        handed = previous.answer() if previous else None
        if (trial.hop or 1) > 1 and not handed:
            return []
        message = self._record.frozen.source(trial).message(
            trial, handed["text"] if handed else None
        )
        return [("System prompt", message.system), ("Prompt", message.prompt)]

    def _got(self, attempt: Attempt, failed: list[str]) -> Iterable[Passage]:
        if passages := [each for section in self._sections for each in section.passages(attempt)]:
            yield from passages
        elif answer := attempt.answer():
            yield "Answer", answer["text"]
        receipt = attempt.receipt() if failed or attempt.status is not Status.ACCEPTED else None
        if receipt and receipt.reasons:
            yield "Reasons", "\n".join(f"{each.status}: {each.detail}" for each in receipt.reasons)
        elif receipt:
            grades = receipt.checks
            for name in failed:
                details = {key: value for key, value in grades[name].items() if key != "passed"}
                yield f"Failed check: {name}", as_lines(details)
        yield "Scores", as_lines({n: g for n, g in attempt.checks.items() if type(g) is float})
        again = self._regrades.get(attempt.path, {})
        changed = {n: grade_word(now) for n, now in again.items() if now != attempt.checks.get(n)}
        yield "Regraded (post hoc)", as_lines(changed)


def _result(row: TrialRow) -> str:
    if not (result := row.result):
        return {PENDING: "pending", NOT_NEEDED: "not needed"}.get(row.standing, "lost")
    if not result.passed:
        return "failed"
    return "passed" if any(grade is True for grade in result.checks.values()) else "answered"
