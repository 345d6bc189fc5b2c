"""`ledger/summary.json`: every figure of a study, as a pure function of its record."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from msgspec import to_builtins
from msgspec.structs import asdict

from harness.analysis.hypotheses import judge
from harness.analysis.ladder import levels
from harness.analysis.measures import QUANTITIES, Defined, figure, outcome, sample
from harness.analysis.rows import NOT_NEEDED, PENDING, Cell, TrialRow, group, model_name, read_rows
from harness.analysis.versions import Analysis, Version
from harness.canonical import Json
from harness.kinds.chain import section as chains
from harness.kinds.evidence import section as evidence
from harness.record.attempt import Attempt
from harness.record.record import SIDE_PREFIX, Record
from harness.record.status import COUNTS
from harness.report import review
from harness.shipped import FORMAT
from harness.study.frozen import Frozen
from harness.study.hypotheses import Measure


def summarise(record: Record) -> Json:
    """`record` must have been verified. No study code runs."""
    frozen, rows = record.frozen, read_rows(record)
    config = frozen.design.config
    cells, apart = group(record, rows)
    analysis = Analysis(record, cells)
    side_calls = calls(record, side=True)
    called = {provider for provider, _ in rows} | side_calls.keys()
    return {
        "format": FORMAT,
        "mode": frozen.mode,
        "name": config.name,
        "question": config.question,
        "limitations": list(config.limitations),
        "manifest_sha256": frozen.sha256,
        "manifests": manifests(frozen),
        "providers": providers(frozen, called),
        "trials": standing(rows.values()),
        "calls": calls(record, side=False),
        "side_calls": side_calls,
        "judge_calls": judge_calls(record),
        "controls": controls(frozen, apart),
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


def _cell(analysis: Analysis, cell: Cell, rows: list[TrialRow], outcomes: list[str]) -> Json:
    tally = standing(rows)
    results = [row.result for row in rows if row.result]
    if rows[0].earlier:
        results = [hop.result for row in rows if row.result for hop in row.calls if hop.result]
    shares = {}
    for name in outcomes:
        found = sample(Defined(Measure(name, outcomes=(name,))), rows, analysis.frozen, {})
        shares[name] = figure(found)
    return {
        **cell._asdict(),
        **tally,
        "outcomes": shares,
        "usage": usage(results, tally["counted"]),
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


def counted(names: Iterable[str]) -> dict[str, int]:
    return {str(name): count for name, count in sorted(Counter(names).items())}


def standing(rows: Collection[TrialRow]) -> Json:
    standings = counted(map(attrgetter("standing"), rows))
    unrun = {why: standings.pop(why, 0) for why in (PENDING, NOT_NEEDED)}
    lost = {status: count for status, count in standings.items() if status not in COUNTS}
    return {
        "planned": len(rows),
        "counted": sum(standings.values()) - sum(lost.values()),
        "lost": sum(lost.values()),
        "lost_by_status": lost,
        **unrun,
    }


def usage(attempts: Sequence[Attempt], trials: int) -> Json:
    return {
        name: _total(list(map(attrgetter(attribute), attempts)), scale, trials)
        for name, (attribute, scale) in QUANTITIES.items()
    }


def _total(values: list[int | None], scale: int, n: int) -> Json:
    """A total with an unknown part is unknown, and so is its mean over `n`."""
    unknown, known = values.count(None), sum(filter(None, values))
    total = known if scale == 1 else known / scale
    return {
        "total": None if unknown else total,
        "mean": None if unknown or not n else total / n,
        "known_total": total,
        "unknown": unknown,
    }


def _models(names: Iterable[str | None], mode: str) -> dict[str | None, int]:
    return {model_name(name, mode): n for name, n in counted(filter(None, names)).items()}


def calls(record: Record, side: bool) -> dict[str, Json]:
    """By provider: every attempt at a trial, or else every side call, whether it counts or not."""
    made: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in record.every_attempt():
        if attempt.trial.startswith(SIDE_PREFIX) == side:
            made[attempt.provider].append(attempt)
    return {name: _calls(each, record.frozen.mode) for name, each in sorted(made.items())}


def _calls(attempts: list[Attempt], mode: str) -> Json:
    return {
        "attempts": len(attempts),
        "statuses": counted(map(attrgetter("status"), attempts)),
        "flags": counted(flag for attempt in attempts for flag in attempt.flags),
        "models": _models(map(attrgetter("model"), attempts), mode),
        "client_versions": counted(filter(None, map(attrgetter("client_version"), attempts))),
        "usage": usage(attempts, len(attempts)),
    }


def judge_calls(record: Record) -> dict[str, Json]:
    """By judge: its calls in every dialogue that has a receipt, whether it counts or not."""
    made: dict[str, list[Json]] = defaultdict(list)
    if any(design.judge for design in record.frozen.designs):
        for attempt in record.every_attempt():
            if (receipt := attempt.receipt()) and (judge := receipt.judge) and judge.calls:
                made[judge.provider].append(to_builtins(judge))
    mode = record.frozen.mode
    return {name: _judge_calls(each, mode) for name, each in sorted(made.items())}


def _judge_calls(dialogues: list[Json], mode: str) -> Json:
    calls = sum(each["calls"] for each in dialogues)
    return {
        "calls": calls,
        "dialogues": len(dialogues),
        "failed": sum(each["failed"] for each in dialogues),
        "flags": counted(flag for each in dialogues for flag in each["flags"]),
        "models": _models((each["model"] for each in dialogues), mode),
        "client_versions": counted(filter(None, (d["client"].get("version") for d in dialogues))),
        "usage": {
            name: _total([each["usage"][field] for each in dialogues], scale, calls)
            for name, (field, scale) in QUANTITIES.items()
            if name in ("input_tokens", "output_tokens", "cost_usd")
        },
    }


def providers(frozen: Frozen, called: Collection[str]) -> dict[str, Json]:
    """Those that take trials, answer a hop, judge or review."""
    found = {}
    for design in frozen.designs:
        config = design.config
        hops = [hop.provider for hop in design.hops]
        for name, provider in config.all_providers.items():
            if name in called or name in hops or name == design.judge:
                found[name] = {
                    "client": provider.client,
                    "billing": design.client(name).billing,
                    "profile": provider.profile,
                    "requested_model": model_name(provider.model, frozen.mode),
                    "effort": provider.effort,
                    "judge": name == design.judge,
                }
    return found


def controls(frozen: Frozen, rows: Iterable[TrialRow]) -> list[Json]:
    waived = {name for amendment in frozen.amendments for name in amendment.waived_controls}
    return [
        {
            "provider": trial.provider,
            "trial": trial.id,
            "status": str(status),
            "passed": result.passed if result else None,
            "waived": f"{trial.provider}/{trial.case}" in waived,
        }
        for trial, result, status, _ in rows
    ]


def manifests(frozen: Frozen) -> list[Json]:
    return [
        {
            "sha256": digest,
            "created_at": manifest.created_at,
            "commit": manifest.commit,
            "harness_version": manifest.harness.version,
            "preflight": design.config.preflight,
            "amendment": manifest.amendment
            and {
                key: list(value) if isinstance(value, tuple) else value
                for key, value in asdict(manifest.amendment).items()
            },
        }
        for digest, manifest, design in zip(
            frozen.digests, frozen.manifests, frozen.designs, strict=True
        )
    ]
