"""Masked review: agreed and disputed results, each reader's totals, and their agreement."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import to_builtins

from harness.analysis.rows import Cells, TrialRow, group, model_name, read_rows
from harness.canonical import Json
from harness.judging import agreement
from harness.judging.packets import PhaseReview, plans
from harness.judging.verdicts import REVIEW, Outcome, Reader, Verdict, every_outcome, outcomes
from harness.record.record import Record
from harness.record.status import FAILS
from harness.report.html import template
from harness.study.grid import Key

MOST_DISPUTES = 100


def summarise(record: Record) -> Json | None:
    if not (found := plans(record.frozen)):
        return None
    cells, _ = group(record, read_rows(record))
    imports = [
        {"person": a.content["person"], "why": a.content["why"], "path": a.path}
        | {"verdicts": len(a.content["verdicts"])}
        for a in record.additions.get(REVIEW, ())
    ]
    return {"phases": [_phase(record, plan, cells) for plan in found], "imports": imports}


def _phase(record: Record, plan: PhaseReview, cells: Cells) -> Json:
    found = outcomes(record, plan)
    by_trial = {outcome.packet.trial.key: outcome for outcome in found}
    drawn = {trial.key for trial in plan.sample(plan.rubric.share(None))}
    in_sample = {
        cell: [row for row in rows if row.trial.key in drawn] for cell, rows in cells.items()
    }
    phase: Json = {
        "phase": plan.phase,
        "post_hoc": plan.post_hoc,
        "rubric": json.loads(json.dumps(to_builtins(plan.rubric))),
        "measures": plan.rubric.measure_names,
        "provisional": not all(outcome.is_final for outcome in found),
        "packets": _standing(found),
        "cells": [
            cell._asdict() | _cell(plan, rows, by_trial) for cell, rows in in_sample.items() if rows
        ],
        "agreement": agreement.between_readers(found),
        "second_reading": agreement.with_code(found),
    }
    totals = [total for cell in phase["cells"] for total in cell["readers"]]
    for row in (*totals, *phase["agreement"], *phase["second_reading"]):
        for reader in (row[key] for key in ("reader", "first", "second") if key in row):
            reader["model"] = model_name(reader["model"], record.frozen.mode)
    return phase


def _standing(found: Sequence[Outcome]) -> Json:
    return {
        "total": len(found),
        "awaiting": sum(not o.deciding for o in found),
        "stuck": sum(o.is_stuck for o in found),
        "disputed": sum(o.is_disputed for o in found),
        "adjudicated": sum(bool(o.rulings) for o in found),
        "read_once": sum(len(o.deciding) == 1 and not o.rulings for o in found),
        "final": sum(o.is_final for o in found),
        "corrected": sum(any(v.corrected for v in o.by_people) for o in found),
        "invalid_verdicts": sum(ask.invalid for o in found for ask in o.asks.values()),
    }


def _cell(plan: PhaseReview, rows: list[TrialRow], by_trial: dict[Key, Outcome]) -> Json:
    """A chain counts once, by its last hop. A failure takes the worse value, as in `judged`."""
    found = [by_trial[row.trial.key] for row in rows if row.trial.key in by_trial]
    failed = sum(row.standing in FAILS for row in rows)
    measures = {}
    for name in plan.rubric.measure_names:
        bounds = Counter(outcome.bounds.get(name) for outcome in found)
        worse = name in plan.rubric.fail_if
        bounds[worse, worse] += failed
        measures[name] = {
            "yes": bounds[True, True],
            "no": bounds[False, False],
            "disputed": bounds[False, True],
        }
    return {
        "planned": len(rows),
        "decided": sum(bool(outcome.deciding) for outcome in found),
        "awaiting": sum(not outcome.deciding for outcome in found),
        "failed": failed,
        "unanswered": len(rows) - len(found) - failed,
        "measures": measures,
        "readers": _totals(plan, found),
    }


def _totals(plan: PhaseReview, found: list[Outcome]) -> list[Json]:
    """Each reader's own verdicts, which no ruling alters."""
    read: dict[Reader, list[tuple[Outcome, Verdict]]] = defaultdict(list)
    for outcome in found:
        for verdict in outcome.readings:
            read[verdict.reader].append((outcome, verdict))
    totals = []
    for reader in sorted(read, key=agreement.reader_order):
        each = [outcome.measures(verdict) for outcome, verdict in read[reader]]
        yes = {name: sum(m[name] for m in each) for name in plan.rubric.measure_names}
        scores = {
            item.name: Counter(verdict.answers[item.name] for _, verdict in read[reader])
            for item in plan.rubric.items
            if item.scale
        }
        scales = {name: dict(sorted(counts.items())) for name, counts in scores.items()}
        totals.append({"reader": reader._asdict(), "n": len(each), "yes": yes, "scales": scales})
    return totals


def render(record: Record, summary: Json, public: bool) -> str:
    """`summary` is this section's own."""
    listed = [] if public else [o for o in every_outcome(record) if _was_contested(o)]
    listed.sort(key=lambda outcome: outcome.packet.trial.key)
    return template("review.html").render(
        s=summary,
        public=public,
        mode=record.frozen.mode,
        chain=bool(record.frozen.design.hops),
        disputes=listed[:MOST_DISPUTES],
        contested=len(listed),
    )


def _was_contested(outcome: Outcome) -> bool:
    """Disputed now, or it would be but for a ruling, or overruled."""
    everyone = outcome.readings + outcome.rulings
    return outcome.is_disputed or (bool(outcome.rulings) and outcome.differ(everyone))
