"""The ways to make calls: one named attempt, or a sweep. Each first proves its right to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.errors import InputError, RefusedError
from harness.record import locks
from harness.record.attempt import Attempt, attempt_name
from harness.record.ledger import check_nothing_deleted
from harness.record.record import Record
from harness.running.due import Agenda, Standing
from harness.running.progress import Observer, Options, SweepResult
from harness.running.work import Work
from harness.study.frozen import Frozen
from harness.study.grid import Trial, interleave


@contextmanager
def authorised(root: Path, manifest_sha256: str | None) -> Iterator[Record]:
    """The record, open for calls under the named manifest. No report or amendment can begin."""
    if not manifest_sha256:
        raise InputError("a call needs --manifest-sha256, the digest that `harness freeze` printed")
    with locks.shared(root):
        frozen = Frozen(root)
        frozen.authorise(manifest_sha256)
        yield Record(frozen)


def attempt_number(name: str) -> int:
    if not re.fullmatch(r"attempt-(?!00)[0-9]{2}", name):
        raise InputError(f"--attempt: {name!r} is not a name such as attempt-01")
    return int(name[-2:])


def run_one(record: Record, trial: Trial, name: str, keep_raw: Path | None = None) -> Attempt:
    number, made = attempt_number(name), len(record.attempts(trial.key))
    label, most = "/".join(trial.key), record.frozen.design.config.limits.max_attempts
    if number <= made:
        raise RefusedError(f"{label}/{name} has been made already, and is never replaced")
    if number > made + 1:
        raise RefusedError(f"{label}: the next attempt is {attempt_name(made + 1)}")
    if number > most:
        raise RefusedError(f"{label}: limits.max_attempts allows {most} attempt(s) at a trial")
    agenda = Agenda(record)
    if agenda.standing(trial) is Standing.NOT_NEEDED:
        raise RefusedError(f"{label}: an earlier hop has failed, or an earlier level has passed")
    if why := agenda.hold(trial):
        raise RefusedError(f"{label}: {why}")
    from harness.running.engine import attempt_one

    return attempt_one(record, trial, Options(keep_raw=keep_raw))


def due_work(record: Record, work: Sequence[Work], options: Options) -> list[Work]:
    """What a sweep would attempt, in its order."""
    agenda = Agenda(record, options.retry)
    due = {each.key: each for each in work if agenda.standing(each) is Standing.DUE}
    if not any(isinstance(each, Trial) for each in due.values()):
        return list(due.values())
    # The order is that of the whole grid, so that neither a filter nor a restart can change it.
    frozen = record.frozen
    order = interleave(frozen.trials.values(), frozen.design.config)
    return [trial for trial in order if trial.key in due]


def run_sweep(
    record: Record, work: Sequence[Work], options: Options, observer: Observer
) -> SweepResult:
    """Attempt whatever of `work` is due. It is all trials, or all side calls."""
    result = SweepResult()
    if due := due_work(record, work, options):
        from harness.running.engine import sweep_all

        check_nothing_deleted(record)
        result = sweep_all(record, due, options, observer)
    agenda = Agenda(record, options.retry)
    result.standings = Counter(agenda.standing(each) for each in work)
    return result
