"""One row per attempt, for a spreadsheet or a statistics package."""

import re
from collections.abc import Iterator

from harness.analysis.rows import model_name, regrades
from harness.canonical import Json
from harness.record.record import Record
from harness.study.frozen import Frozen
from harness.study.grid import Trial

_OF_TRIAL = ("case", "arm", "repeat", "hop", "phase", "block")
_OF_ATTEMPT = (
    *("status", "model", "client_version", "outcome", "flags", "turns", "words"),
    *("input_tokens", "output_tokens", "cost_microusd", "elapsed_ms", "manifest_sha256"),
)
_HEAD = ("mode", "provider", "trial", "attempt", "kind", "is_result", *_OF_TRIAL, *_OF_ATTEMPT)
_FORMULA = re.compile("[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def attempt_rows(record: Record) -> Iterator[Json]:
    frozen, again = record.frozen, regrades(record)
    for attempt in record.every_attempt():
        key = attempt.provider, attempt.trial
        trial, answer = frozen.trials.get(key), attempt.answer() or {}
        yield {
            "mode": frozen.mode,
            "provider": attempt.provider,
            "trial": attempt.trial,
            "attempt": attempt.name,
            "kind": _kind(frozen, trial),
            "is_result": record.result(key) is attempt,
            **{name: trial and getattr(trial, name) for name in _OF_TRIAL},
            **{name: getattr(attempt, name) for name in _OF_ATTEMPT},
            "model": model_name(attempt.model, frozen.mode),
            "checks": dict(attempt.checks),
            "regraded": again.get(attempt.path, {}),
            "answer": answer.get("text"),
            "value": answer.get("value"),
        }


def _kind(frozen: Frozen, trial: Trial | None) -> str:
    if trial is None:
        return "side-call"
    if trial.case in frozen.source(trial).config.control_cases:
        return "control"
    return "added" if trial.added else "trial"


def table(record: Record) -> Iterator[list[object]]:
    """The header, then flat rows in which no text would be taken for a formula."""
    checks = sorted({name for attempt in record.every_attempt() for name in attempt.checks})
    again = sorted({name for grades in regrades(record).values() for name in grades})
    yield [*_HEAD, *(f"check.{n}" for n in checks), *(f"regraded.{n}" for n in again), "answer"]
    for row in attempt_rows(record):
        row["flags"] = " ".join(row["flags"])
        cells = [
            *(row[name] for name in _HEAD),
            *map(row["checks"].get, checks),
            *map(row["regraded"].get, again),
            row["answer"],
        ]
        yield [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]
