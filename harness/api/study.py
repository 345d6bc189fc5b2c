"""The Python API: a study's folder, with the same guarantees as the commands."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.api import overview
from harness.api.registry import REGISTRY, authorised, open_record
from harness.api.rehearse import rehearse
from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report.ledger import check_report
from harness.run.agenda import Selection, retry_statuses
from harness.run.start import Observer, Options, SweepResult, run_one, run_sweep
from harness.study.freeze import Registration, freeze
from harness.study.frozen import find_trial
from harness.study.grid import Trial


@dataclass(frozen=True)
class Result:
    """One attempt at a trial."""

    provider: str
    trial: str
    attempt: str
    case: str
    arm: str | None
    repeat: int
    hop: int | None
    phase: str
    block: str | None
    status: str
    is_result: bool
    """Whether this is the trial's first attempt that counts, the one that figures use."""
    model: str | None
    checks: Mapping[str, bool | float | None]
    outcome: str | None
    text: str | None
    value: Any


@dataclass(frozen=True)
class Swept:
    """How a sweep ended."""

    statuses: Mapping[str, int]
    """Of the attempts that it made."""
    due: int
    """How many of the selected trials are still to be attempted."""
    halts: Mapping[str, str]
    """Why each provider that paused or stopped did so."""


class Study:
    """Each method reads the folder afresh, and raises HarnessError where a command would fail."""

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = Path(folder).absolute()

    def freeze(self, *, commit: str | None = None) -> str:
        """Freeze the inputs, and give the manifest's SHA-256."""
        return _announce(freeze(self.folder, REGISTRY, commit))

    def amend(self, why: str, *, waive: Sequence[str] = (), commit: str | None = None) -> str:
        """Record the working copies in a new manifest, and give its SHA-256."""
        return _announce(overview.amend(self.folder, why, _names(waive), commit))

    def run(
        self,
        manifest_sha256: str,
        *,
        provider: str,
        case: str,
        attempt: str = "attempt-01",
        arm: str | None = None,
        repeat: int | None = None,
        hop: int | None = None,
        phase: str | None = None,
    ) -> Result:
        """Make exactly one attempt. In a live study this spends quota."""
        with authorised(self.folder, manifest_sha256) as record:
            trials = record.frozen.trials
            trial = find_trial(
                trials, provider=provider, case=case, arm=arm, repeat=repeat, hop=hop, phase=phase
            )
            return _result(record, trial, run_one(record, trial, attempt))

    def sweep(
        self,
        manifest_sha256: str,
        *,
        providers: Sequence[str] = (),
        phases: Sequence[str] = (),
        blocks: Sequence[str] = (),
        cases: Sequence[str] = (),
        jobs: int = 1,
        max_calls: int | None = None,
        wait: bool = False,
        retry: Sequence[str] = (),
        allow_overage: bool = False,
    ) -> Swept:
        """Attempt every selected trial that is due. In a live study this spends quota."""
        redone = retry_statuses(_names(retry))
        options = Options(jobs, max_calls, wait, redone, allow_overage=allow_overage)
        with authorised(self.folder, manifest_sha256) as record:
            filters = map(_names, (providers, phases, blocks, cases))
            trials = Selection(*filters).of(record.frozen.trials)
            return _swept(run_sweep(record.verify(), trials, options, Observer()))

    def rehearse(self, out: str | os.PathLike[str], *, cli: bool = True) -> "Study":
        """Run and report a copy in `out` with the scripted model, and give that copy."""
        _swept(rehearse(self.folder, Path(out), cli, Selection(), Options(), Observer()).sweep)
        return Study(out)

    def results(self) -> list[Result]:
        """Every attempt at a trial, verified."""
        record = open_record(self.folder)
        trials = record.frozen.trials.values()
        return [_result(record, t, attempt) for t in trials for attempt in record.attempts(t.key)]

    def report(self, *, supersede: bool = False) -> Json:
        """Write the ledger, and give its summary."""
        return overview.report(self.folder, supersede).as_json()

    def check_report(self, *, ledger_sha256: str | None = None) -> Json:
        """Rebuild the ledger and compare, and give its summary.

        Its `page_rebuilt` is false if another release wrote the page, which is then unchecked.
        """
        return check_report(open_record(self.folder), ledger_sha256).as_json()


def _names(given: Sequence[str]) -> list[str]:
    """A lone name is one name, not a list of its letters."""
    return [given] if isinstance(given, str) else list(given)


def _announce(registration: Registration) -> str:
    for note in registration.notes:
        warnings.warn(note, stacklevel=3)
    return registration.manifest_sha256


def _swept(result: SweepResult) -> Swept:
    if result.interrupted:
        raise KeyboardInterrupt
    statuses = {str(status): count for status, count in result.statuses.items()}
    halts = {provider: halt.why for provider, halt in result.halts.items()}
    return Swept(statuses, result.standings["due"], halts)


def _result(record: Record, trial: Trial, attempt: Attempt) -> Result:
    answer = attempt.answer() or {}
    return Result(
        provider=trial.provider,
        trial=trial.id,
        attempt=attempt.name,
        case=trial.case,
        arm=trial.arm,
        repeat=trial.repeat,
        hop=trial.hop,
        phase=trial.phase,
        block=trial.block,
        status=attempt.status.value,
        is_result=record.result(trial.key) is attempt,
        model=attempt.model,
        checks=attempt.checks,
        outcome=attempt.outcome,
        text=answer.get("text"),
        value=answer.get("value"),
    )
