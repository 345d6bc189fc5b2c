"""Starting a study from an example, and running a whole study on a copy with a scripted model."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.api.overview import report
from harness.api.registry import REGISTRY, authorised, open_frozen
from harness.errors import InputError
from harness.files import is_litter
from harness.record.attempt import Attempt
from harness.record.status import Status
from harness.report.ledger import Reported
from harness.reviewing.asking import HasSideCalls
from harness.reviewing.reviewers import review_calls
from harness.run.agenda import Selection
from harness.run.options import Observer, Options, SweepResult
from harness.run.start import run_sweep
from harness.settings import nearest
from harness.shipped import PACKAGE
from harness.study.amend import History, amend, waivable
from harness.study.draft import copy_files, drafted
from harness.study.freeze import Registration, freeze
from harness.study.frozen import Frozen, is_frozen
from harness.study.inputs import check_outside_record

_EXAMPLES = PACKAGE / "examples"


def check_unused(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(not is_litter(p.name) for p in folder.glob("[!.]*"))
    ):
        raise InputError(f"{folder}: it exists and is not an empty folder; choose a new one")


def init(folder: Path, example: str) -> None:
    names = sorted(path.parent.name for path in _EXAMPLES.glob("*/study.toml"))
    if example not in names:
        raise InputError(f"--example: there is no {example!r}; {nearest(example, names)}")
    check_unused(folder)
    for path in (_EXAMPLES / example).rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            target = folder / path.relative_to(_EXAMPLES / example)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)  # not the mode: an installation may be read-only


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
    before = open_frozen(root).design if is_frozen(root) else None
    with drafted(root, REGISTRY, before, rehearsing=True) as draft:
        selection.of(draft.design.grid)
        copy_files(draft.authored, out)
        for kind in draft.design.kinds:
            kind.write_out(draft.design, out)
        scripted = draft.scripted
    registration = freeze(out, REGISTRY, mode="rehearsal", in_process=not cli)
    if not scripted:
        registration = _waive_controls(open_frozen(out), registration)
    digest = registration.manifest_sha256
    with authorised(out, digest) as record:
        result = run_sweep(record, selection.of(record.frozen.trials), options, observer)
    side_calls: Counter[str] = Counter()
    of_kinds = [k.side_calls for k in record.frozen.design.kinds if isinstance(k, HasSideCalls)]
    for calls_due in (review_calls, *of_kinds):
        while not (result.halts or result.interrupted):
            with authorised(out, digest) as record:
                more = run_sweep(record, calls_due(record.verify()), options, observer)
                side_calls.update(_fate(record.attempts(key)[-1]) for key in more.latest)
            result.latest |= more.latest
            result.halts, result.interrupted = more.halts, more.interrupted
            if not more.statuses:
                break
    return Rehearsed(digest, registration.notes, result, side_calls, report(out))


def _fate(attempt: Attempt) -> str:
    unusable = attempt.status is Status.ACCEPTED and not attempt.passed
    return "unusable" if unusable else attempt.status.value


def _waive_controls(frozen: Frozen, frozen_as: Registration) -> Registration:
    """Or placeholder answers would fail them, and the rest of the study would go untried."""
    if not (controls := waivable(frozen)):
        return frozen_as
    why = "The study has no scripted model, so this rehearsal goes on even if a control fails."
    amended = amend(frozen, why, History(frozenset(), {}), controls)
    return Registration(amended.manifest_sha256, (*frozen_as.notes, why))
