"""`ledger/summary.json`: every figure of a study, as a pure function of its record."""

from dataclasses import asdict

from harness.canonical import Json
from harness.record.ladder import levels
from harness.record.record import Record
from harness.reporting import accounts
from harness.reporting.hypotheses import judge
from harness.reporting.measures import Defined, figure, outcome, sample
from harness.reporting.rows import Cell, Row, group, read_rows
from harness.reporting.sections import chains, evidence, review
from harness.reporting.versions import Analysis, Version
from harness.shipped import FORMAT
from harness.study.analysis import Measure


def summarise(record: Record) -> Json:
    """`record` must have been verified. No study code runs."""
    frozen, rows = record.frozen, read_rows(record)
    config = frozen.design.config
    cells, controls = group(record, rows)
    analysis = Analysis(record, cells)
    side_calls = accounts.calls(record, side=True)
    called = {provider for provider, _ in rows} | side_calls.keys()
    return {
        "format": FORMAT,
        "mode": frozen.mode,
        "name": config.name,
        "question": config.question,
        "limitations": list(config.limitations),
        "manifest_sha256": frozen.sha256,
        "manifests": accounts.manifests(frozen),
        "providers": accounts.providers(frozen, called),
        "trials": accounts.standing(rows.values()),
        "calls": accounts.calls(record, side=False),
        "side_calls": side_calls,
        "judge_calls": accounts.judge_calls(record),
        "controls": accounts.controls(frozen, controls),
        "cells": _cells(analysis),
        "measures": _measures(analysis),
        "hypotheses": judge(analysis),
        "ladder": levels(record),
        "regrades": [added.path for added in record.additions.get("regrade", [])],
        "provisional": analysis.provisional,
        "review": review.summarise(record),
        "chains": chains.summarise(record),
        "evidence": evidence.summarise(record),
    }


def _cells(analysis: Analysis) -> list[Json]:
    """Each cell lists every outcome seen in its phase, so that a zero has its interval too."""
    seen: dict[str, set[str]] = {phase: set() for phase in analysis.phases}
    for cell, rows in analysis.cells.items():
        seen[cell.phase].update(outcome(row) for row in rows if row.result)
    return [
        _cell(analysis, cell, rows, sorted(seen[cell.phase]))
        for cell, rows in analysis.cells.items()
    ]


def _cell(analysis: Analysis, cell: Cell, rows: list[Row], outcomes: list[str]) -> Json:
    standing = accounts.standing(rows)
    results = [row.result for row in rows if row.result]
    if rows[0].earlier:
        results = [hop.result for row in rows if row.result for hop in row.calls if hop.result]
    shares = {}
    for name in outcomes:
        found = sample(Defined(Measure(name, outcomes=(name,))), rows, analysis.frozen, {})
        shares[name] = figure(found)
    return {
        **cell._asdict(),
        **standing,
        "outcomes": shares,
        "usage": accounts.usage(results, standing["counted"]),
    }


def _measures(analysis: Analysis) -> list[Json]:
    """An entry spans phases for as long as its name means the same in them."""
    found: dict[tuple[str, int, str | None], Json] = {}
    meanings: list[Defined] = []
    declared = {each.name for design in analysis.frozen.designs for each in design.config.measures}
    for phase in analysis.phases:
        for version in analysis.measures(phase):
            meanings.append(version.defined)
            key = version.name, meanings.index(version.defined), version.post_hoc
            described = _describe(version, declared) | analysis.labels(version)
            cells = found.setdefault(key, described)["cells"]
            for cell, rows in version.cells.items():
                if cell.phase == phase:
                    observed = sample(version.defined, rows, analysis.frozen, analysis.judged)
                    if observed.counted or observed.missing:
                        cells.append(cell._asdict() | figure(observed))
    return [measure for measure in found.values() if measure["cells"]]


def _describe(version: Version, declared: set[str]) -> Json:
    defined = version.defined
    settings = {
        k: list(v) if isinstance(v, tuple) else v for k, v in asdict(defined.measure).items()
    }
    return settings | {
        "name": version.name,
        "check": defined.measure.graded_by,
        "declared": defined.measure.name in declared,
        "from_review": defined.review,
        "cells": [],
    }
