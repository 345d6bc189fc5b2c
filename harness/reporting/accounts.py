"""The bookkeeping of a summary: what became of every trial and every call."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import SIDE_PREFIX, Record
from harness.reporting.measures import QUANTITIES
from harness.reporting.rows import NOT_NEEDED, PENDING, Row
from harness.reporting.wording import model_name
from harness.streams.verdict import COUNTS
from harness.study.frozen import Frozen


def counted(names: Iterable[str]) -> dict[str, int]:
    return {str(name): count for name, count in sorted(Counter(names).items())}


def standing(rows: Collection[Row]) -> Json:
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
    if any(design.config.judge for design in record.frozen.designs):
        for attempt in record.every_attempt():
            if (judge := (attempt.receipt() or {}).get("judge")) and judge["calls"]:
                made[judge["provider"]].append(judge)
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
        hops = [hop.provider for hop in config.chain.hops] if config.chain else []
        for name, provider in config.all_providers.items():
            if name in called or name in hops or name == config.judge:
                found[name] = {
                    "client": provider.client,
                    "billing": provider.billing,
                    "profile": provider.profile,
                    "requested_model": model_name(provider.model, frozen.mode),
                    "effort": provider.effort,
                    "judge": name == config.judge,
                }
    return found


def controls(frozen: Frozen, rows: Iterable[Row]) -> list[Json]:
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
                for key, value in vars(manifest.amendment).items()
            },
        }
        for digest, manifest, design in zip(
            frozen.digests, frozen.manifests, frozen.designs, strict=True
        )
    ]
