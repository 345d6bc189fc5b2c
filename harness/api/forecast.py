"""Gathering what a forecast goes by: the trials that are due, and the latest calls."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.analysis.forecast import CALLS_READ, Forecast, forecast
from harness.record.attempt import tried_attempts
from harness.record.readings import latest_receipts
from harness.record.record import Record
from harness.run.agenda import Agenda, Standing
from harness.study.design import Design
from harness.study.grid import Trial


def forecast_of(
    root: Path, designs: Sequence[Design], trials: Iterable[Trial], record: Record | None
) -> Forecast:
    """`trials` are those that a freeze or an amendment would leave. Tries count as calls."""
    attempts, due = list(tried_attempts(root)), list(trials)
    if record:
        attempts += record.every_attempt()
        agenda, frozen = Agenda(record), record.frozen.trials
        settled = {key for key, each in frozen.items() if agenda.standing(each) is not Standing.DUE}
        due = [trial for trial in due if trial.key not in settled]
    return forecast(designs, due, latest_receipts(attempts, CALLS_READ))
