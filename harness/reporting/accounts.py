"""The bookkeeping of a summary: what became of every trial and every call."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import SIDE_PREFIX, Record
from harness.reporting.measures import QUANTITIES
from harness.reporting.rows import PENDING, Row
from harness.streams.verdict import COUNTS
from harness.study.frozen import Frozen


def counted(names: Iterable[str]) -> dict[str, int]:
    return {str(name): count for name, count in sorted(Counter(names).items())}


def standing(rows: Collection[Row]) -> Json:
    standings = counted(map(attrgetter("standing"), rows))
    pending = standings.pop(PENDING, 0)
    lost = {status: count for status, count in standings.items() if status not in COUNTS}
    return {
        "planned": len(rows),
        "counted": len(rows) - pending - sum(lost.values()),
        "lost": sum(lost.values()),
        "lost_by_status": lost,
        "pending": pending,
    }


def usage(attempts: Sequence[Attempt], trials: int) -> Json:
    """A total with an unknown part is unknown, and so is its mean over `trials`."""
    found: Json = {}
    for name, (attribute, scale) in QUANTITIES.items():
        values = list(map(attrgetter(attribute), attempts))
        unknown, known = values.count(None), sum(filter(None, values))
        total = known if scale == 1 else known / scale
        found[name] = {
            "total": None if unknown else total,
            "mean": None if unknown or not trials else total / trials,
            "known_total": total,
            "unknown": unknown,
        }
    return found


def calls(record: Record, side: bool) -> dict[str, Json]:
    """By provider: every attempt at a trial, or else every side call, whether it counts or not."""
    made: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in record.every_attempt():
        if attempt.trial.startswith(SIDE_PREFIX) == side:
            made[attempt.provider].append(attempt)
    return {provider: _calls(attempts) for provider, attempts in sorted(made.items())}


def _calls(attempts: list[Attempt]) -> Json:
    return {
        "attempts": len(attempts),
        "statuses": counted(map(attrgetter("status"), attempts)),
        "flags": counted(flag for attempt in attempts for flag in attempt.flags),
        "models": counted(filter(None, map(attrgetter("model"), attempts))),
        "client_versions": counted(filter(None, map(attrgetter("client_version"), attempts))),
        "usage": usage(attempts, len(attempts)),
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
                    "requested_model": provider.model,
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
