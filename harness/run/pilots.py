"""How a pilot's answers have fared so far. Other phases are left unread until the report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.record.record import Record
from harness.record.status import Status
from harness.run.call import Work
from harness.study.config import is_pilot
from harness.study.grid import Trial


@dataclass(frozen=True)
class PassRate:
    phase: str
    provider: str
    arm: str | None
    check: str
    graded: int
    passed: int | None
    """None if the check gives scores."""
    mean: float


def pilot_rates(record: Record, work: Iterable[Work]) -> list[PassRate]:
    """By trial, for the pilots that `work` has a part in. A chain is its last hop."""
    frozen = record.frozen
    phases = set(filter(is_pilot, {each.phase for each in work if isinstance(each, Trial)}))
    grades: dict[tuple[str, str, str], dict[str | None, list[float]]] = defaultdict(dict)
    for trial in (t for t in frozen.trials.values() if t.phase in phases) if phases else ():
        source = frozen.source(trial)
        if trial.case in source.config.control_cases or (trial.hop or 0) != len(source.hops):
            continue
        # A hop that fails by the model's own doing ends its chain, and fails it.
        results = map(record.result, trial.chain)
        failed = (r for r in results if r and r.status is not Status.ACCEPTED)
        result = next(failed, None) or record.result(trial.key)
        for check, grade in sorted(result.checks.items()) if result else ():
            if grade is not None:
                grades[trial.phase, trial.provider, check].setdefault(trial.arm, []).append(grade)
    return [
        PassRate(phase, provider, arm, check, len(each), _passes(each), sum(each) / len(each))
        for (phase, provider, check), arms in grades.items()
        for arm, each in arms.items()
    ]


def _passes(grades: list[float]) -> int | None:
    return grades.count(True) if all(isinstance(each, bool) for each in grades) else None
