"""Which work is due, and what must come before it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from harness.analysis.ladder import Climb
from harness.analysis.stopping import Stopping
from harness.errors import InputError
from harness.record.attempt import MOST_ATTEMPTS
from harness.record.mending import suggests_bad_settings, unanswered
from harness.record.record import SIDE_PREFIX, Record
from harness.record.status import COUNTS, Flag, Status
from harness.run.call import Work, providers_of
from harness.settings import nearest
from harness.study.grid import Key, Trial, interleave


class Standing(StrEnum):
    DUE = "due"
    COUNTED = "counted"
    LOST = "lost"
    RUNNING = "running"
    """Another process is at work on it."""
    BLOCKED = "blocked"
    """An earlier hop of its chain is lost."""
    NOT_NEEDED = "not-needed"
    """An earlier hop has failed, the ladder has no use for its level, or its test has stopped."""


@dataclass(frozen=True)
class Selection:
    """Filters on the grid; an empty one lets all through. There is none for arms, on purpose."""

    provider: Collection[str] = ()
    phase: Collection[str] = ()
    block: Collection[str] = ()
    case: Collection[str] = ()

    def of(self, grid: Mapping[Key, Trial]) -> list[Trial]:
        trials = list(grid.values())
        for field, wanted in vars(self).items():
            known = dict.fromkeys(getattr(t, field) for t in grid.values() if wanted)
            for name in wanted:
                if name not in known:
                    hint = nearest(name, filter(None, known))
                    raise InputError(f"--{field}: the study has no {field} {name!r}; {hint}")
            trials = [t for t in trials if getattr(t, field) in wanted] if wanted else trials
        if not trials:
            raise InputError(
                "no trial fits all of these filters; `harness plan` shows what the study has"
            )
        return trials


def retry_statuses(names: Collection[str]) -> frozenset[Status]:
    lost = [status.value for status in Status if status not in COUNTS]
    for name in names:
        if name in COUNTS:
            raise InputError(
                f"--retry: a trial that ended as {name} counts in the results, so it is never "
                "redone"
            )
        if name not in lost:
            raise InputError(f"--retry: unknown status {name!r}; {nearest(name, lost)}")
    return frozenset(map(Status, names))


class Agenda:
    def __init__(self, record: Record, retry: Collection[Status | Flag] = ()) -> None:
        """`retry` has the statuses and flags for which a lost trial is due again."""
        self._record, self._frozen, self._retry = record, record.frozen, retry
        self._config = record.frozen.design.config
        self._climb, self.stopping = Climb(record), Stopping(record)
        self._cleared: set[str] = set()

    def running_order(self) -> list[Trial]:
        """Order the whole grid, so that neither a filter nor a restart can change the order."""
        order = interleave(self._frozen.trials.values(), self._config)
        if not self.stopping.series:
            return order
        phases = {name: n for n, name in enumerate(dict.fromkeys(t.phase for t in order))}
        controls = {trial.key for each in self._controls.values() for trial in each}

        def place(trial: Trial) -> tuple[int, int]:
            look = 0 if trial.key in controls else self.stopping.look_of(trial.key)
            return phases[trial.phase], look

        return sorted(order, key=place)

    def standing(self, work: Work) -> Standing:
        own = self._own_standing(work.key)
        if own is Standing.COUNTED or not isinstance(work, Trial):
            return own
        if self.stopping.spares(work.key):
            return Standing.NOT_NEEDED
        for hop in range(1, work.hop or 1):
            if self._own_standing(key := work.at_hop(hop)) is Standing.LOST:
                return Standing.BLOCKED
            if (result := self._record.result(key)) and result.status is not Status.ACCEPTED:
                return Standing.NOT_NEEDED
        if work.phase in self._climb.replaced:
            return Standing.NOT_NEEDED
        if work.phase in self._climb.phases and (level := self._climb.deciding(work.phase)):
            return Standing.NOT_NEEDED if level[1] == "passed" else own
        return own

    def _own_standing(self, key: Key) -> Standing:
        if not (attempts := self._record.attempts(key)):
            return Standing.DUE
        if not attempts[-1].receipt_sha256:  # interrupted, unless it is under way or just finished
            if self._record.is_running(key):
                return Standing.RUNNING
            attempts = self._record.reread(key)
        if self._record.result(key):
            return Standing.COUNTED
        if series := self.stopping.series_of.get(key):
            return Standing.LOST if series.settling(key) else Standing.DUE
        if not self._record.since_mend(key):
            return Standing.DUE if self.has_calls_left(key) else Standing.LOST
        retry = any(each in self._retry for each in (attempts[-1].status, *attempts[-1].flags))
        return Standing.DUE if retry and self.has_calls_left(key) else Standing.LOST

    def has_calls_left(self, key: Key) -> bool:
        """An attempt that was not served, or only graded an earlier answer, is not counted."""
        attempts = self._record.since_mend(key)
        calls = sum({Flag.GRADED_LATER, Flag.UNSERVED}.isdisjoint(each.flags) for each in attempts)
        has_room = len(self._record.attempts(key)) < MOST_ATTEMPTS
        return has_room and calls < self._config.limits.max_attempts

    def unanswered(self, side_calls: Iterable[Work] = ()) -> list[str]:
        """Providers whose calls in some phase, or whose side calls, have only ever failed."""
        record = self._record
        names = [each.provider for each in unanswered(self._frozen, record.since_mend)]
        last = (a for each in side_calls for a in record.since_mend(each.key)[-1:])
        if failing := {each.provider for each in last if suggests_bad_settings(each)}:
            aside = (a for a in record.every_attempt() if a.trial.startswith(SIDE_PREFIX))
            names += sorted(failing - {each.provider for each in aside if each.counts})
        return list(dict.fromkeys(names))

    def hold(self, work: Work) -> str | None:
        """Why this may not be called yet, if so."""
        if isinstance(work, Trial):
            if work.hop and work.hop > 1 and not self._record.previous(work):
                return f"hop {work.hop - 1} of this chain has no answer yet"
            if any(work.key == control.key for control in self._controls.get(work.provider, ())):
                return None
        gating = self._controls if self._config.controls_gate == "all" else ()
        for name in dict.fromkeys((work.provider, *providers_of(self._frozen, work), *gating)):
            if why := self._control_hold(name):
                return why
        if not isinstance(work, Trial):
            return None
        return self._ladder_hold(work.phase) or self._look_hold(work.key)

    def _look_hold(self, key: Key) -> str | None:
        if not (series := self.stopping.series_of.get(key)):
            return None
        name, number = series.hypothesis.name, len(series.looks) + 1
        if self.stopping.awaited_by(key):
            if silent := " and ".join(each.provider for each in series.waits_for):
                step = 'run `harness amend --why "..."` to call it again'
                return f"look 1 of {name} waits for an answer from {silent}; {step}"
            providers = " and ".join(sorted(series.test.providers))
            return (
                f"{name} may stop early, so its look {number} (an interim test) comes first; "
                f"sweep all the trials of that look, on {providers}"
            )
        if series.settling(key) and not self._record.result(key):
            return f"{name} is sequential, so a lost trial cannot be run again"
        return None

    @cached_property
    def _controls(self) -> dict[str, list[Trial]]:
        """By provider: the first repeat of each control case, in the first phase that has it."""
        cases = self._config.control_cases
        found: dict[str, list[Trial]] = {}
        first: dict[Key, str] = {}
        for t in self._frozen.trials.values() if cases else ():
            is_control = t.case in cases and t.repeat == 1
            if is_control and first.setdefault((t.provider, t.case), t.phase) == t.phase:
                found.setdefault(t.provider, []).append(t)
        return found

    def _control_hold(self, provider: str) -> str | None:
        if provider in self._cleared:
            return None
        waived = {name for each in self._frozen.amendments for name in each.waived_controls}
        for control in self._controls.get(provider, ()):
            if (name := f"{provider}/{control.case}") in waived:
                continue
            standing = self.standing(control)
            if not (result := self._record.result(control.key)):
                step = "include it in a sweep"
                if standing is Standing.RUNNING:
                    step = "another process is running it"
                elif attempts := self._record.since_mend(control.key):
                    step = f"use --retry {attempts[-1].status}, or amend with --waive {name}"
                return f"the control {control.id} must pass on {provider} first; {step}"
            if not result.passed:
                return (
                    f"the control {control.id} failed on {provider}. To go on regardless, run "
                    f'`harness amend --waive {name} --why "..."`'
                )
        self._cleared.add(provider)
        return None

    def _ladder_hold(self, phase: str) -> str | None:
        if not (levels := self._climb.phases):
            return None
        if phase not in levels:
            order = list(self._config.phases)
            # A script's results say nothing of the manipulation, and a rehearsal must try it all.
            if self._frozen.mode == "rehearsal" or not {phase, levels[0]} <= {*order}:
                return None
            if order.index(phase) < order.index(levels[0]):
                return None
        if not (deciding := self._climb.deciding(phase)):
            return None
        level, state = deciding
        if state == "pending":
            return f"the phase {level}, a level of the ladder, must finish first"
        passed = self._frozen.registered(level).config.phases[level].variables
        config = self._frozen.registered(phase).config
        if not passed.items() <= (config.variables | config.phases[phase].variables).items():
            return (
                f"the ladder passed at {level}, so give the phase {phase} its variables "
                f'{passed}, and run `harness amend --why "..."`'
            )
        return None
