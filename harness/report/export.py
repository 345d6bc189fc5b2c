"""A record as rows, by attempt or by planned trial, for a spreadsheet or a statistics package."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from harness.analysis.rows import NOT_NEEDED, PENDING, TrialRow, model_name, regrades
from harness.analysis.versions import Analysis, check_proportion
from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report.review import reviews
from harness.reviewing.verdicts import NOTE, VERDICT, by_trial, every_outcome
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial

Columns = dict[str, dict[Key, object]]
"""By name, the value of each trial that has one."""

_OF_TRIAL = ("case", "arm", "repeat", "hop", "phase", "block")
_OF_CALL = (
    *("model", "client_version", "outcome", "flags", "turns", "words"),
    *("input_tokens", "output_tokens", "cost_microusd", "elapsed_ms", "manifest_sha256"),
)
_OF_ATTEMPT = ("status", *_OF_CALL)
_HEAD = ("mode", "provider", "trial", "attempt", "kind", "is_result", *_OF_TRIAL, *_OF_ATTEMPT)
_FORMULA = re.compile("[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def attempt_rows(record: Record) -> Iterator[Json]:
    frozen, again, parts = record.frozen, regrades(record), _parts(record.frozen)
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
            **{name: values.get(key) for name, values in parts.items()},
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


def attempt_table(record: Record) -> Iterator[list[object]]:
    """The header, then flat rows."""
    checks = sorted({name for attempt in record.every_attempt() for name in attempt.checks})
    again = sorted({name for grades in regrades(record).values() for name in grades})
    head = [*_HEAD, *_parts(record.frozen)]
    yield [*head, *(f"check.{n}" for n in checks), *(f"regraded.{n}" for n in again), "answer"]
    for row in attempt_rows(record):
        row["flags"] = " ".join(row["flags"])
        grades = [*map(row["checks"].get, checks), *map(row["regraded"].get, again)]
        yield _as_text([*(row[name] for name in head), *grades, row["answer"]])


def trial_table(record: Record) -> Iterator[list[object]]:
    for number, row in enumerate(trial_rows(record)):
        if not number:
            yield list(row)
        yield _as_text(row.values())


def _as_text(cells: Iterable[object]) -> list[object]:
    """So that a spreadsheet takes no text for a formula."""
    return [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]


def trial_rows(record: Record) -> Iterator[Json]:
    """Flat, and all with the same keys. They are read from the analysis that the report uses."""
    check_proportion(record)
    analysis, frozen = Analysis(record, reviews(record)), record.frozen
    cases = {key: frozen.source(t).cases[t.case] for key, t in frozen.trials.items()}
    headings = dict.fromkeys(name for case in cases.values() for name in case.cells)
    checks = dict.fromkeys(name for design in frozen.designs for name in design.check_names)
    columns = _parts(frozen) | _measures(analysis) | _reviews(analysis)
    groups = {row.trial.key: cell.model for cell, rows in analysis.cells.items() for row in rows}
    for key, row in analysis.rows.items():
        trial, attempts = row.trial, record.attempts(key)
        attempt, source = _deciding(row, attempts), frozen.source(trial)
        result = attempt if row.result else None
        yield {
            "mode": frozen.mode,
            "provider": trial.provider,
            "trial": trial.id,
            "kind": _kind(frozen, trial),
            **{name: getattr(trial, name) for name in _OF_TRIAL},
            "tags": " ".join(sorted(cases[key].tags)),
            "standing": _standing(row),
            "status": None if row.standing in (PENDING, NOT_NEEDED) else str(row.standing),
            "attempts": len(attempts),
            "answered_by": source.called(trial),
            "effort": frozen.provider(source.called(trial), source).effort,
            **_call(attempt, frozen),
            "model_group": groups.get(key),
            **{f"case.{name}": cases[key].cells.get(name) for name in headings},
            **{f"check.{name}": result and result.checks.get(name) for name in checks},
            **{name: values.get(key) for name, values in columns.items()},
            "answer": ((result and result.answer()) or {}).get("text"),
        }


def _standing(row: TrialRow) -> str:
    if row.result:
        return "counted"
    return row.standing if row.standing in (PENDING, NOT_NEEDED) else "lost"


def _deciding(row: TrialRow, attempts: list[Attempt]) -> Attempt | None:
    """The trial's result, or the attempt that lost it. A hop after a failed one has neither."""
    if row.result:
        return None if row.inherited else row.result
    return next((each for each in reversed(attempts) if each.status == row.standing), None)


def _call(attempt: Attempt | None, frozen: Frozen) -> Json:
    receipt = attempt and attempt.receipt()
    return {
        "attempt": attempt and attempt.name,
        "started_at": receipt and receipt.started_at,
        "finished_at": receipt and receipt.timings.finished_at,
        **{name: attempt and getattr(attempt, name) for name in _OF_CALL},
        "flags": attempt and " ".join(attempt.flags),
        "model": attempt and model_name(attempt.model, frozen.mode),
    }


def _parts(frozen: Frozen) -> Columns:
    """For each part of an ablation, 1 if a trial was given it and 0 if not."""
    columns: Columns = defaultdict(dict)
    for key, trial in frozen.trials.items():
        for name, is_given in frozen.source(trial).parts_of(trial).items():
            columns[f"part.{name}"][key] = int(is_given)
    return dict(columns)


def _measures(analysis: Analysis) -> Columns:
    """Exactly the values that the summary counts, so a chain's are on its last hop alone."""
    columns: Columns = {}
    disputed: dict[Key, list[str]] = defaultdict(list)
    for phase in analysis.phases:
        for version in analysis.measures(phase):
            values = columns.setdefault(f"measure.{version.name}", {})
            rows = [r for cell, rows in version.cells.items() if cell.phase == phase for r in rows]
            seen, _ = analysis.observe(rows, version.defined, phase)
            for trial, (least, most) in zip(seen.counted, seen.spans, strict=True):
                values[trial.key] = _number(least)
                if least != most:
                    disputed[trial.key].append(version.name)
    if analysis.reviews.rubrics:
        columns["disputed"] = {key: "; ".join(names) for key, names in disputed.items()}
    return columns


def _reviews(analysis: Analysis) -> Columns:
    """What the review came to for each answer, a chain's hops too, and what each reader said."""
    columns: Columns = defaultdict(dict)
    for name, verdicts in analysis.reviews.verdicts.items():
        spans = ((key, seen) for key, seen in verdicts.items() if not isinstance(seen, str))
        columns[f"review.{name}"] = {key: _number(a) for key, (a, b) in spans if a == b}
    said: Columns = defaultdict(dict)
    for outcome in by_trial(every_outcome(analysis.record)).values():
        for verdict in (*outcome.readings, *outcome.rulings):
            prefix = f"{'verdict' if verdict.role == VERDICT else 'ruling'}.{verdict.reader.name}"
            for question, answer in {**outcome.unmasked(verdict), NOTE: verdict.note}.items():
                said[f"{prefix}.{question}"][outcome.trial.key] = answer
    return columns | dict(sorted(said.items()))


def _number(value: float) -> float:
    """Yes and no as 1 and 0, so that a column's mean is its rate."""
    return int(value) if isinstance(value, bool) else value
