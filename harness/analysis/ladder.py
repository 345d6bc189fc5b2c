"""Where a study stands on its hardening ladder."""

from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.study.config import Config, Ladder
from harness.study.hypotheses import Measure

PENDING, PASSED, FAILED, NOT_NEEDED = "pending", "passed", "failed", "not-needed"


def registered(record: Record) -> Config:
    """The settings as they were when the first level began, so no answer can move the bar."""
    frozen = record.frozen
    for design in frozen.designs:
        ladder = design.config.ladder
        if ladder and frozen.registered(ladder.phases[0]) is design:
            return design.config
    return frozen.design.config


def levels(record: Record) -> list[Json]:
    """Every level in order, with its `state` and each provider's count."""
    config = registered(record)
    found: list[Json] = []
    for phase in config.ladder.phases if config.ladder else ():
        found.append(level(record, phase))
        if any(earlier["state"] == PASSED for earlier in found[:-1]):
            found[-1]["state"] = NOT_NEEDED
    return found


def level(record: Record, phase: str) -> Json:
    """It passes if every provider reaches its share, once all its trials have been attempted."""
    frozen, config = record.frozen, registered(record)
    ladder = config.ladder or Ladder((), "", 0)
    measures = {measure.name: measure for measure in config.measures}
    measure = measures.get(ladder.measure) or Measure(ladder.measure, check=ladder.measure)
    rows: dict[str, Json] = {}
    for key, trial in frozen.trials.items():
        if trial.phase != phase or trial.added or trial.case in config.control_cases:
            continue
        if measure.tags and frozen.source(trial).cases[trial.case].tags.isdisjoint(measure.tags):
            continue
        counts = {"events": 0, "counted": 0, "planned": 0, "pending": 0}
        row = rows.setdefault(trial.provider, {"provider": trial.provider, **counts})
        row["planned"] += 1
        row["pending"] += not record.attempts(key)
        if (result := record.result(key)) and (event := _event(measure, result)) is not None:
            row["counted"] += 1
            row["events"] += event
    for name, row in rows.items():
        bar = ladder.at_least
        row["at_least"] = bar.get(name, 0) if isinstance(bar, dict) else bar
        row["met"] = row["counted"] > 0 and row["events"] / row["counted"] >= row["at_least"]
    state = PASSED if rows and all(row["met"] for row in rows.values()) else FAILED
    if any(row["pending"] or not row["counted"] for row in rows.values()):
        state = PENDING
    return {"phase": phase, "measure": measure.name, "state": state, "providers": [*rows.values()]}


def _event(measure: Measure, result: Attempt) -> bool | None:
    if measure.outcomes:
        return (result.outcome or result.status) in measure.outcomes
    passed = result.checks.get(measure.check or measure.name)
    return None if passed is None else passed == (measure.count == "passed")
