"""Chains: word limits, the survival of facts hop by hop, and each chain to read through."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from harness.analysis.rows import TrialRow, group, read_rows
from harness.canonical import Json
from harness.judging.packets import PhaseReview, plans
from harness.judging.verdicts import Outcome, every_outcome, has_failed
from harness.kinds.chain import WORD_LIMIT_CHECK, Chain
from harness.record.record import Record
from harness.record.status import Flag
from harness.report.html import template
from harness.study.checks import count_words
from harness.study.design import Design
from harness.study.grid import Key, Trial
from harness.study.rubric import FACT_STATES, KEPT

NO_ANSWER = "no-answer"
MOST_CHAINS, MOST_CHARACTERS = 250, 5_000_000
_MIXED, _DISPUTED = "mixed", "disputed"
_KINDS = [*(state for state in FACT_STATES if state != KEPT), _MIXED, NO_ANSWER, _DISPUTED]


class Loss(NamedTuple):
    """The two hops differ while readers do. None means that the fact was kept to the end."""

    earliest: int | None
    """The first hop at which any reader found it lost."""
    latest: int | None
    """The first hop at which every reader did."""
    found: tuple[str, ...]
    """What the readers found at `earliest`."""
    returned: bool
    """Whether every reader found it kept at some hop after `latest`."""


def first_loss(by_hop: Sequence[set[str]]) -> Loss:
    hops = list(enumerate(by_hop, 1))
    earliest = next((hop for hop, states in hops if states != {KEPT}), None)
    latest = next((hop for hop, states in hops if KEPT not in states), None)
    found = tuple(sorted(by_hop[earliest - 1])) if earliest else ()
    return Loss(earliest, latest, found, latest is not None and {KEPT} in by_hop[latest:])


def fact_histories(
    record: Record, plan: PhaseReview, last: Trial, outcomes: Mapping[Key, Outcome]
) -> list[list[set[str]]] | None:
    """For each fact of a chain, what was found at each hop. None until every hop is decided."""
    facts = plan.rubric.facts_of(plan.cells(record.frozen, last))
    by_hop = []
    for key in map(last.at_hop, range(1, (last.hop or 1) + 1)):
        if has_failed(record, record.frozen.trials[key]):
            by_hop.append([{NO_ANSWER} for _ in facts])
        elif key in outcomes and outcomes[key].deciding:
            by_hop.append(outcomes[key].fact_states)
        else:
            return None
    return [list(history) for history in zip(*by_hop, strict=True)]


class _Chains:
    """A record's chains by cell, each as the row of its last hop."""

    def __init__(self, record: Record) -> None:
        self.record = record
        cells, _ = group(record, read_rows(record))
        self.cells = {cell: rows for cell, rows in cells.items() if rows[0].trial.hop}
        self.outcomes: dict[Key, Outcome] = {o.packet.trial.key: o for o in every_outcome(record)}
        self.traced: dict[str, PhaseReview] = {
            plan.phase: plan
            for plan in plans(record.frozen)
            if plan.rubric.facts and plan.rubric.hops == "all"
        }
        self.drawn = {t.key for p in self.traced.values() for t in p.sample(p.rubric.share(None))}

    def histories(self, row: TrialRow) -> list[list[set[str]]] | None:
        if row.trial.key not in self.drawn:
            return None
        return fact_histories(self.record, self.traced[row.trial.phase], row.trial, self.outcomes)


def summarise(record: Record) -> Json | None:
    if not any(design.hops for design in record.frozen.designs):
        return None
    chains = _Chains(record)
    cells = [
        cell._asdict() | _limits(rows) | {"facts": _facts(chains, rows)}
        for cell, rows in chains.cells.items()
    ]
    phases = dict.fromkeys(cell.phase for cell in chains.cells)
    totals = [
        {"phase": phase}
        | _limits([r for cell, rows in chains.cells.items() if cell.phase == phase for r in rows])
        for phase in phases
    ]
    return {"phases": totals, "cells": cells}


def _limits(rows: Sequence[TrialRow]) -> Json:
    """A call that counts without an answer fails the limit, as it fails every check."""
    results = [
        [hop.result for hop in (*row.earlier, row) if hop.result and not hop.inherited]
        for row in rows
    ]
    grades = [
        [g for r in each if (g := r.checks.get(WORD_LIMIT_CHECK)) is not None] for each in results
    ]
    ended = [each for each, row in zip(grades, rows, strict=True) if row.result and each]
    return {
        "chains": len(rows),
        "finished": sum(row.result is not None for row in rows),
        "calls_within_limit": {"events": sum(map(sum, grades)), "n": sum(map(len, grades))},
        "chains_within_limits": {"events": sum(map(all, ended)), "n": len(ended)},
        "imitated_delimiters": sum(Flag.IMITATES_DELIMITER in r.flags for c in results for r in c),
    }


def _facts(chains: _Chains, rows: Sequence[TrialRow]) -> Json | None:
    """Of the chains that are reviewed at every hop, so that each hop has the same denominator."""
    traced = {row.trial.id: [*map(first_loss, h)] for row in rows if (h := chains.histories(row))}
    if not (losses := [loss for each in traced.values() for loss in each]):
        return None
    hops = []
    for hop in range(1, (rows[0].trial.hop or 1) + 1):
        kinds = Counter(_kind(loss) for loss in losses if loss.earliest == hop)
        low = sum(loss.earliest is None or loss.earliest > hop for loss in losses)
        high = sum(loss.latest is None or loss.latest > hop for loss in losses)
        hops.append({"hop": hop, "low": low, "high": high, "lost": {k: kinds[k] for k in _KINDS}})
    return {
        "chains": len(traced),
        "n": len(losses),
        "returned": sum(loss.returned for loss in losses),
        "survival": hops,
        "first_losses": {
            trial: [loss._asdict() | {"found": list(loss.found)} for loss in each]
            for trial, each in traced.items()
        },
    }


def _kind(loss: Loss) -> str:
    if KEPT in loss.found:
        return _DISPUTED
    return loss.found[0] if len(loss.found) == 1 else _MIXED


def render(record: Record, summary: Json, public: bool) -> str:
    """`summary` is this section's own."""
    chains = _Chains(record)
    shown: dict[str, list[Json]] = {}
    for chain in islice(_readable(chains), 0 if public else MOST_CHAINS):
        shown.setdefault(chain["trial"].phase, []).append(chain)
    unsettled = [o for o in chains.outcomes.values() if not o.is_final]
    plots: dict[tuple[object, ...], list[Json]] = {}
    for cell in (cell for cell in summary["cells"] if cell["facts"]):
        place = tuple(cell[name] for name in ("phase", "block", "added", "provider", "model"))
        plots.setdefault(place, []).append(cell)
    return template("chains.html").render(
        s=summary,
        plots=list(plots.values()),
        arms=list(dict.fromkeys(cell["arm"] for cell in summary["cells"])),
        kinds=_KINDS,
        chains=shown,
        listed=sum(map(len, shown.values())),
        provisional={outcome.packet.plan.phase for outcome in unsettled},
        by_models={outcome.packet.plan.phase for outcome in unsettled if outcome.asks},
    )


def _readable(chains: _Chains) -> Iterator[Json]:
    """The chains that have begun, in the study's order, for as long as the page has room."""
    order = {key: n for n, key in enumerate(chains.record.frozen.trials)}
    room = MOST_CHARACTERS
    rows = (row for rows in chains.cells.values() for row in rows)
    for row in sorted(rows, key=lambda row: order[row.trial.key]):
        if not chains.record.attempts(row.trial.at_hop(1)):
            continue
        hops = list(_hops(chains.record, row))
        if (room := room - sum(len(h["prompt"] + h["system"] + h["text"]) for h in hops)) < 0:
            return
        histories, facts = chains.histories(row) or [], []
        if histories:
            plan = chains.traced[row.trial.phase]
            facts = plan.rubric.facts_of(plan.cells(chains.record.frozen, row.trial))
        yield {
            "trial": row.trial,
            "source": _source_text(chains.record.frozen.source(row.trial), row.trial),
            "hops": hops,
            "facts": [(f, h, first_loss(h)) for f, h in zip(facts, histories, strict=True)],
            "outcome": chains.outcomes.get(row.trial.key),
            "checks": row.result.checks if row.result else {},
        }


def _hops(record: Record, last: TrialRow) -> Iterator[Json]:
    source, previous = record.frozen.source(last.trial), None
    for row in (*last.earlier, last):
        answer = row.result and row.result.answer()
        text = answer["text"] if answer else ""
        yield source.message(row.trial, previous)._asdict() | {
            "hop": row.trial.hop,
            "provider": source.called(row.trial),
            "status": row.standing,
            "text": text,
            "words": count_words(text),
            "limit": source.hop(row.trial).words,
            "flags": row.result.flags if row.result else (),
        }
        if not answer:
            return
        previous = text


def _source_text(design: Design, trial: Trial) -> str:
    chain = design.kind(Chain)
    return chain.source_text(design, trial) if chain else ""
