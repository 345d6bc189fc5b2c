"""The ways to make calls: one named attempt, or a sweep. Each first proves its right to."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness.errors import InputError, RefusedError
from harness.plurals import plural
from harness.record.attempt import Attempt, attempt_name, tried_attempts
from harness.record.ledger import check_nothing_deleted
from harness.record.record import Record
from harness.run.agenda import Agenda, Standing
from harness.run.call import SideCall, Work
from harness.run.options import Observer, Options, SweepResult
from harness.study.grid import Trial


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
    agenda = Agenda(record)
    if not (agenda.has_calls_left(trial.key) or record.ungraded(trial.key)):
        raise RefusedError(
            f"{label}: limits.max_attempts allows {plural(most, 'attempt')} at a trial"
        )
    if agenda.standing(trial) is Standing.NOT_NEEDED:
        raise RefusedError(
            f"{label}: this trial is no longer needed. An earlier hop of its chain has failed, "
            "the ladder has passed at an earlier level, an amendment has replaced its level, or "
            "its sequential test has stopped"
        )
    if why := agenda.hold(trial):
        raise RefusedError(f"{label}: {why}")
    from harness.run.engine import attempt_each  # slow to load

    return attempt_each(record, [trial], Options(keep_raw=keep_raw))[0]


def due_work(record: Record, work: Sequence[Work], options: Options) -> list[Work]:
    """What a sweep would attempt, in its order."""
    agenda = Agenda(record, options.redone)
    due = {each.key: each for each in work if agenda.standing(each) is Standing.DUE}
    if not any(isinstance(each, Trial) for each in due.values()):
        return list(due.values())
    return [trial for trial in agenda.running_order() if trial.key in due]


def run_sweep(
    record: Record,
    work: Sequence[Work],
    options: Options,
    observer: Observer,
    elsewhere: Sequence[Attempt] = (),
) -> SweepResult:
    """Attempt whatever of `work` is due. It is all trials, or all side calls.

    `elsewhere` are attempts on the same logins that are in neither this record nor a try.
    """
    result = SweepResult()
    if due := due_work(record, work, options):
        from harness.run.engine import sweep_all  # slow to load, and a finished sweep needs none

        check_nothing_deleted(record)
        earlier = [*record.every_attempt(), *tried_attempts(record.frozen.root), *elsewhere]
        result = sweep_all(record, due, options, observer, earlier)
    agenda = Agenda(record, options.redone)
    result.standings = Counter(agenda.standing(each) for each in work)
    if result.standings[Standing.LOST]:
        result.unanswered = agenda.unanswered(each for each in work if isinstance(each, SideCall))
    return result
