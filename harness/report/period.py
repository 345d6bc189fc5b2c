"""When a study's trials were run, by the clock of the machine that ran them."""

from dataclasses import dataclass

from harness.record.record import Record


@dataclass(frozen=True)
class Period:
    """When the first and the last attempt that counts began, in UTC."""

    first: str
    last: str

    def __str__(self) -> str:
        return " to ".join(dict.fromkeys((self.first[:10], self.last[:10])))


def period(record: Record) -> Period | None:
    results = filter(None, map(record.result, record.frozen.trials))
    began = [receipt.started_at for each in results if (receipt := each.receipt())]
    return Period(min(began), max(began)) if began else None
