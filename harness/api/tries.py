"""Trying the working copy on a few cases, before or after the freeze."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.rows import model_name
from harness.api.registry import REGISTRY, open_record
from harness.canonical import Json
from harness.errors import InputError, RefusedError
from harness.files import sync_folder
from harness.record.attempt import TRANSCRIPT
from harness.record.record import Record
from harness.run.agenda import Selection
from harness.run.call import billed_by_api
from harness.run.options import Observer, Options, SweepResult
from harness.run.start import run_sweep
from harness.run.trying import Unfrozen
from harness.study.design import Design
from harness.study.draft import drafted
from harness.study.frozen import check_no_record, is_frozen
from harness.study.grid import HELD_OUT, Key, Trial, folder_name, interleave, trial_id
from harness.study.manifest import Mode
from harness.study.tries import TRIES, held_out

USUAL_CASES, MOST_CASES = 3, 100


@dataclass(frozen=True)
class TriedAnswer:
    """One trial of a try. It counts in no figure."""

    provider: str
    trial: str
    case: str
    arm: str | None
    hop: int | None
    phase: str
    prompt: str
    """The first that it sent."""
    parts: Mapping[str, bool]
    """Of an ablation, whether it was given each part."""
    status: str
    reasons: tuple[str, ...]
    model: str | None
    text: str | None
    """Also an answer that its checks failed to grade."""
    checks: Mapping[str, Json]
    """Each has `passed`, and any details."""
    outcome: str | None
    transcript: Json | None
    changes: str | None
    """An agent's diff."""


@dataclass(frozen=True)
class Tried:
    mode: Mode
    answers: list[TriedAnswer]
    """By case, and within it in the order of the study's providers, arms and hops."""
    sweep: SweepResult
    folder: Path | None
    """Where its attempts are logged, if it made any."""
    notes: tuple[str, ...]


def planned_tries(
    root: Path, selection: Selection, count: int | None = None
) -> tuple[list[Trial], list[str]]:
    """What `run_tries` would call, and the providers that would bill an API for it."""
    with _unfrozen(root, selection, count) as (study, _, _):
        return list(study.trials.values()), billed_by_api(study, study.trials.values())


def run_tries(
    root: Path,
    selection: Selection,
    count: int | None,
    options: Options,
    observer: Observer,
    allow_api: bool = False,
) -> Tried:
    """Call `count` cases: by default those that the selection names, or else three."""
    with _unfrozen(root, selection, count) as (study, registered, notes):
        return call_tries(study, registered, notes, options, observer, allow_api)


def call_tries(
    study: Unfrozen,
    registered: Record | None,
    notes: tuple[str, ...],
    options: Options,
    observer: Observer,
    allow_api: bool,
) -> Tried:
    """Make a try's calls, and log them. `registered` is the study's own record, if it has one."""
    # A sweep has the digest as its user's consent to a bill. A try has none.
    if not allow_api and (billed := billed_by_api(study, study.trials.values())):
        raise RefusedError(
            f"this would call {' and '.join(billed)}, billed by API and not to a subscription. "
            "To pay for that, add --allow-api"
        )
    _check_log_is_apart(study.root, study.design)
    record, folder, trials = Record(study), study.attempts_root, list(study.trials.values())
    folder.mkdir(parents=True)
    sync_folder(folder.parent)
    sync_folder(study.root)
    try:
        known = list(registered.every_attempt()) if registered else []
        result = run_sweep(record, trials, options, observer, known)
    finally:
        with suppress(OSError):  # they are empty only if no call was made
            folder.rmdir()
            folder.parent.rmdir()
    answers = [answer for trial in trials for answer in _answers(record, trial)]
    return Tried(study.mode, answers, result, folder if answers else None, notes)


def _check_log_is_apart(root: Path, design: Design) -> None:
    """Or the next freeze would take the log for inputs."""
    folders = (name for kind in design.kinds for name in kind.folders(design.config))
    tops = {name.partition("/")[0].casefold() for name in (*design.inputs, *folders)}
    if TRIES in tops or (root / TRIES).is_file():
        raise InputError(f"{TRIES}: tries are logged there, so give your own {TRIES} another name")


@contextmanager
def _unfrozen(
    root: Path, selection: Selection, count: int | None
) -> Iterator[tuple[Unfrozen, Record | None, tuple[str, ...]]]:
    """With the study's own record, if it is frozen, and the draft's warnings."""
    if count is not None and not 1 <= count <= MOST_CASES:
        raise InputError(f"--count: a try takes from 1 to {MOST_CASES} cases, not {count}")
    record = open_record(root) if is_frozen(root) else None
    frozen = record.frozen if record else None
    if not frozen:
        check_no_record(root)
    before = frozen.design if frozen else None
    with drafted(root, REGISTRY, before) as draft:
        chosen = _choose(draft.design, before, selection, count)
        yield Unfrozen(root, draft.design, chosen, frozen), record, draft.warnings


def _choose(
    design: Design, frozen: Design | None, selection: Selection, count: int | None
) -> list[Trial]:
    """The first cases of the running order, so that every try looks at the same few."""
    # Taking the tag off the working copy does not free a case that is registered with it.
    barred = {case for each in (design, frozen) if each for case in held_out(design.cases, each)}
    for case in (case for case in selection.case if case in barred):
        raise RefusedError(f"the case {case} is tagged {HELD_OUT}, so it is never tried")
    planned = {trial.case for trial in design.grid.values()}
    spare = [case for case in design.cases if case not in planned and case not in barred]

    def fitting_with(more: Iterable[str]) -> list[Trial]:
        trials = selection.of(design.grid | _outside_the_grid(design, more))
        return [t for t in trials if t.repeat == 1 and t.case not in barred]

    fitting = fitting_with(case for case in spare if case in selection.case)
    if not (fitting := fitting or fitting_with(spare[:MOST_CASES])):
        raise RefusedError(
            f"each of these cases is tagged {HELD_OUT}; to try the study, add one without the tag"
        )
    first_phase: dict[str, str] = {}
    for trial in interleave(fitting, design.config):
        first_phase.setdefault(trial.case, trial.phase)
    ranked = sorted(first_phase, key=design.config.control_cases.__contains__)
    cases = ranked[: count or len(selection.case) or USUAL_CASES]
    if len(cases) > MOST_CASES:
        raise InputError(f"--case: a try takes at most {MOST_CASES} cases")
    chosen = [t for t in fitting if t.case in cases]
    if not selection.phase:
        chosen = [t for t in chosen if t.phase == first_phase[t.case]]
    return sorted(chosen, key=lambda t: cases.index(t.case))


def _outside_the_grid(design: Design, cases: Iterable[str]) -> dict[Key, Trial]:
    """For cases that no phase has, a trial like each of those that the phases do have."""
    like = {(t.phase, t.provider, t.arm, t.hop): t for t in design.grid.values() if t.repeat == 1}
    trials = (
        t._replace(case=case, id=trial_id(folder_name(case), t.arm, 1, t.hop, t.phase))
        for case in cases
        for t in like.values()
    )
    return {trial.key: trial for trial in trials}


def _answers(record: Record, trial: Trial) -> Iterator[TriedAnswer]:
    for attempt in record.attempts(trial.key)[-1:]:
        receipt, answer, ungraded = attempt.receipt(), attempt.answer(), attempt.ungraded()
        handed = (before := record.previous(trial)) and before.answer()
        yield TriedAnswer(
            provider=trial.provider,
            trial=trial.id,
            case=trial.case,
            arm=trial.arm,
            hop=trial.hop,
            phase=trial.phase,
            prompt=record.frozen.design.message(trial, handed["text"] if handed else None).prompt,
            parts=record.frozen.design.parts_of(trial),
            status=attempt.status.value,
            reasons=tuple(reason.detail for reason in receipt.reasons) if receipt else (),
            model=model_name(attempt.model, record.frozen.mode),
            text=answer["text"] if answer else ungraded.text if ungraded else None,
            checks=receipt.checks if receipt else {},
            outcome=attempt.outcome,
            transcript=json.loads(attempt.read(TRANSCRIPT) or "null"),
            changes=attempt.changes(),
        )
