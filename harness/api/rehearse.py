"""The whole study on a copy, with a scripted model: no account and no network."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.api.examples import check_unused
from harness.record.attempt import Attempt
from harness.reporting.report import Reported, write_report
from harness.review.critique import critique_calls
from harness.review.run import review_calls
from harness.running.due import Selection
from harness.running.progress import Observer, Options, SweepResult
from harness.running.runs import authorised, run_sweep
from harness.streams.verdict import Status
from harness.study.amend import History, amend, waivable
from harness.study.draft import copy_files, drafted
from harness.study.freeze import Registration, freeze
from harness.study.frozen import Frozen, is_frozen
from harness.study.inputs import check_outside_record


@dataclass(frozen=True)
class Rehearsed:
    manifest_sha256: str
    notes: tuple[str, ...]
    sweep: SweepResult
    side_calls: Counter[str]
    """The statuses of its reviews and critiques, or `unusable` for a reply that is no verdict."""
    reported: Reported


def rehearse(
    root: Path, out: Path, cli: bool, selection: Selection, options: Options, observer: Observer
) -> Rehearsed:
    check_outside_record(root, out)
    check_unused(out)
    with drafted(root, Frozen(root).design if is_frozen(root) else None) as draft:
        selection.of(draft.design.grid)
        copy_files(draft.authored, out)
        scripted = draft.design.code.one("scripted_model") is not None
    registration = freeze(out, mode="rehearsal", in_process=not cli)
    if not scripted:
        registration = _waive_controls(Frozen(out), registration)
    digest = registration.manifest_sha256
    with authorised(out, digest) as record:
        result = run_sweep(record, selection.of(record.frozen.trials), options, observer)
    side_calls: Counter[str] = Counter()
    for calls_due in (review_calls, critique_calls):
        while not (result.halts or result.interrupted):
            with authorised(out, digest) as record:
                more = run_sweep(record, calls_due(record.verify()), options, observer)
                side_calls.update(_fate(record.attempts(key)[-1]) for key in more.latest)
            result.latest |= more.latest
            result.halts, result.interrupted = more.halts, more.interrupted
            if not more.statuses:
                break
    return Rehearsed(digest, registration.notes, result, side_calls, write_report(out))


def _fate(attempt: Attempt) -> str:
    unusable = attempt.status is Status.ACCEPTED and not attempt.passed
    return "unusable" if unusable else attempt.status.value


def _waive_controls(frozen: Frozen, frozen_as: Registration) -> Registration:
    """Or placeholder answers would fail them, and the rest of the study would go untried."""
    if not (controls := waivable(frozen)):
        return frozen_as
    why = "The study has no scripted model, so this rehearsal waives its controls."
    amended = amend(frozen, why, History(frozenset(), {}), controls)
    return Registration(amended.manifest_sha256, (*frozen_as.notes, why))
