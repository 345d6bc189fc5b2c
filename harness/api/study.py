"""The Python API: a study's folder, with the same guarantees as the commands."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from harness.api import overview
from harness.api.registry import REGISTRY, authorised, open_frozen, open_record
from harness.api.rehearse import rehearse
from harness.canonical import Json
from harness.errors import InputError
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report.ledger import check_report
from harness.report.requirement import insist, requirements
from harness.run.agenda import Selection, retry_statuses
from harness.run.options import Observer, Options, SweepResult
from harness.run.start import run_one, run_sweep
from harness.study.freeze import Registration, freeze
from harness.study.frozen import find_trial
from harness.study.grid import Trial

if TYPE_CHECKING:  # a program that only sweeps does without these
    from harness.api.review import Imported, Sheet
    from harness.api.tries import TriedAnswer
    from harness.api.trim import Trimmed

Place = str | os.PathLike[str]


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


@dataclass(frozen=True)
class Tried:
    """What a few calls from the working copy gave. They count in no figure."""

    answers: "list[TriedAnswer]"
    halts: Mapping[str, str]
    """Why each provider that paused, stopped or was refused did so."""


class Study:
    """Each method reads the folder afresh, and raises HarnessError where a command would fail."""

    def __init__(self, folder: Place = ".") -> None:
        self.folder = Path(folder).absolute()

    @property
    def manifest_sha256(self) -> str:
        """The digest of the latest manifest."""
        return open_frozen(self.folder).sha256

    def try_(
        self,
        *,
        count: int | None = None,
        providers: Sequence[str] = (),
        phases: Sequence[str] = (),
        blocks: Sequence[str] = (),
        cases: Sequence[str] = (),
        jobs: int = 1,
        max_calls: int | None = None,
        allow_overage: bool = False,
        allow_api: bool = False,
    ) -> Tried:
        """Call the working copy on a few cases. This spends quota; the next manifest says so."""
        from harness.api.tries import run_tries

        selection = Selection(*map(_names, (providers, phases, blocks, cases)))
        options = Options(jobs, max_calls, allow_overage=allow_overage)
        tried = run_tries(self.folder, selection, count, options, Observer(), allow_api)
        _warn(tried.notes)
        return Tried(tried.answers, _swept(tried.sweep).halts)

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
        reserve: float = 0,
    ) -> Swept:
        """Attempt every selected trial that is due. In a live study this spends quota."""
        redone = retry_statuses(_names(retry))
        options = Options(
            jobs, max_calls, wait, redone, allow_overage=allow_overage, reserve=reserve
        )
        with authorised(self.folder, manifest_sha256) as record:
            filters = map(_names, (providers, phases, blocks, cases))
            trials = Selection(*filters).of(record.frozen.trials)
            return _swept(run_sweep(record.verify(), trials, options, Observer()))

    def rehearse(self, out: Place, *, cli: bool = True) -> "Study":
        """Run and report a copy in `out` with the scripted model, and give that copy."""
        _swept(rehearse(self.folder, Path(out), cli, Selection(), Options(), Observer()).sweep)
        return Study(out)

    def replicate(
        self, folder: Place, *, manifest_sha256: str | None = None, models: Mapping[str, str] = {}
    ) -> "Study":
        """Freeze a new run of this design in `folder`. Sweeping it will run this study's code.

        `models` has, by provider, a model to ask for in place of this study's.
        """
        from harness.api.replicate import replicate

        _warn(replicate(self.folder, Path(folder), manifest_sha256, models).notes)
        return Study(folder)

    def trim(self, out: Place, *, keep: Sequence[str] = ()) -> "Trimmed":
        """Write an ablation's files to `out`, without the parts that showed no benefit.

        The result's `lines` go at the end of `study.toml`, to confirm that on held-out cases.
        """
        from harness.api.trim import trim

        trimmed = trim(self.folder, Path(out), _names(keep))
        _warn(trimmed.notes)
        return trimmed

    def review_run(
        self,
        manifest_sha256: str,
        *,
        providers: Sequence[str] = (),
        phases: Sequence[str] = (),
        jobs: int = 1,
        max_calls: int | None = None,
        wait: bool = False,
        retry: Sequence[str] = (),
        allow_overage: bool = False,
        reserve: float = 0,
    ) -> Swept:
        """Ask the model reviewers for the verdicts that are due. This spends quota."""
        from harness.api.review import ask_models

        redone = retry_statuses(_names(retry))
        options = Options(
            jobs, max_calls, wait, redone, allow_overage=allow_overage, reserve=reserve
        )
        filters = _names(phases), _names(providers)
        return _swept(ask_models(self.folder, manifest_sha256, *filters, options, Observer()))

    def review_sheet(
        self,
        out: Place,
        *,
        adjudicate: bool = False,
        every: bool = False,
        sample: float = 1,
        phases: Sequence[str] = (),
    ) -> "Sheet":
        """Write a masked sheet, as a new `.html` or `.csv` file, for a person to judge."""
        from harness.api.review import export_sheet

        sheet = export_sheet(
            self.folder,
            Path(out),
            adjudicate=adjudicate,
            every=every,
            sample=sample,
            phases=_names(phases),
        )
        _warn(sheet.warnings)
        return sheet

    def review_import(self, file: Place, *, by: str, why: str | None = None) -> "Imported":
        """Add a person's verdicts to the record. `why` allows a correction of earlier ones."""
        from harness.api.review import import_verdicts

        imported = import_verdicts(self.folder, Path(file), by, why)
        _warn(imported.warnings)
        return imported

    def export(self, by: Literal["attempt", "trial"] = "attempt") -> list[Json]:
        """The rows of `harness export --format jsonl`, ready for `pandas.DataFrame`."""
        from harness.report.export import attempt_rows, trial_rows

        if by not in ("attempt", "trial"):
            raise InputError(f"by: give 'attempt' or 'trial', not {by!r}")
        rows = (trial_rows if by == "trial" else attempt_rows)(open_record(self.folder))
        return [json.loads(json.dumps(row)) for row in rows]

    def results(self) -> list[Result]:
        """Every attempt at a trial, verified."""
        record = open_record(self.folder)
        trials = record.frozen.trials.values()
        return [_result(record, t, attempt) for t in trials for attempt in record.attempts(t.key)]

    def report(self, *, supersede: bool = False) -> Json:
        """Write the ledger, and give its summary."""
        return overview.report(self.folder, supersede).as_json()

    def check_report(
        self,
        *,
        ledger_sha256: str | None = None,
        require: Sequence[str] = (),
        allow_rehearsal: bool = False,
    ) -> Json:
        """Rebuild the ledger and compare, and give its summary.

        Its `page_rebuilt` is false if another release wrote the page, which is then unchecked.
        Raises NotSupportedError unless each hypothesis in `require` is supported. A rehearsal
        meets no requirement without `allow_rehearsal`.
        """
        reported = check_report(open_record(self.folder), ledger_sha256)
        insist(requirements(reported, _names(require), allow_rehearsal))
        return reported.as_json()

    def compare(
        self, *later: "Study | Place", page: Place | None = None, fail_if_worse: bool = False
    ) -> Json:
        """Compare this run with others of its design, as `harness compare --json` does.

        With `fail_if_worse`, raises WorseError if the latest run did worse than an earlier one.
        """
        from harness.api.compare import as_json, compare_runs, insist_no_worse

        folders = [each.folder if isinstance(each, Study) else Path(each) for each in later]
        comparison = compare_runs([self.folder, *folders], Path(page) if page else None)
        if fail_if_worse:
            insist_no_worse(comparison)
        return as_json(comparison)

    def export_atif(self, out: Place) -> list[Path]:
        """Write each agent's attempt as an ATIF trajectory in a new folder, and give the files."""
        from harness.api.trajectories import export_atif

        return export_atif(self.folder, Path(out)).files

    def registration(self) -> str:
        """The frozen design in words, as Markdown."""
        from harness.api.writeups import registration_text

        return registration_text(self.folder).text

    def methods(self) -> str:
        """A methods paragraph for a paper."""
        from harness.api.writeups import methods_text

        return methods_text(self.folder).text

    def render(self, template: Place, *, check: Place | None = None) -> str:
        """Fill a write-up. Raises VerificationError if the file `check` says something else."""
        from harness.api.writeups import filled

        return filled(self.folder, Path(template), Path(check) if check else None).text


def _names(given: Sequence[str]) -> list[str]:
    """A lone name is one name, not a list of its letters."""
    return [given] if isinstance(given, str) else list(given)


def _announce(registration: Registration) -> str:
    _warn(registration.notes, depth=4)
    return registration.manifest_sha256


def _warn(notes: Sequence[str], depth: int = 3) -> None:
    """At the line of the caller's own program."""
    for note in notes:
        warnings.warn(note, stacklevel=depth)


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
