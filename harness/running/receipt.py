"""From the turns of a conversation to the facts of its receipt."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields

from harness.canonical import Json, sha256
from harness.drivers.contract import Turn
from harness.streams.verdict import Reason, Status, Usage, Verdict
from harness.study.manifest import utc_now

_USAGE = [field.name for field in fields(Usage)]


def overall(turns: Sequence[Turn], more: Iterable[Reason] = ()) -> Verdict:
    """One verdict for all the turns, whose text is the last reply."""
    each = [turn.verdict for turn in turns]
    if len(each) <= 1:
        return (each[0] if each else Verdict()).rejected(*more)
    last = each[-1]
    reasons = [
        Reason(reason.status, f"turn {number}: {reason.detail}")
        for number, verdict in enumerate(each, 1)
        for reason in verdict.reasons
    ]
    models = list(dict.fromkeys(verdict.model for verdict in each if verdict.model))
    if len(models) > 1:
        reasons.append(Reason(Status.WRONG_MODEL, f"the turns came from {' and '.join(models)}"))
    known = all(verdict.tools is not None for verdict in each)
    tools = tuple(name for verdict in each for name in verdict.tools or ())
    return Verdict(text=last.text).rejected(
        *reasons,
        *more,
        tools=tools if known or last.status is Status.TOOL_USE else None,
        offered=_union(verdict.offered for verdict in each),
        model=models[0] if models else None,
        accounting_models=_union(verdict.accounting_models for verdict in each),
        usage=total_usage([verdict.usage for verdict in each]),
        events=sum((Counter(verdict.events) for verdict in each), Counter()),
        unknown_fields=_union(verdict.unknown_fields for verdict in each),
        flags=frozenset(flag for verdict in each for flag in verdict.flags),
        resets_at=last.resets_at,
        plan_used_percent=last.plan_used_percent,
        login_lost=last.login_lost,
    )


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for names in lists for name in names}))


def total_usage(usages: Sequence[Usage]) -> Usage:
    """A total with an unknown part is unknown."""
    columns = ([getattr(usage, name) for usage in usages] for name in _USAGE)
    return Usage(*(None if None in column else sum(column) for column in columns))


def verdict_facts(verdict: Verdict) -> Json:
    return {
        "status": verdict.status.value,
        "reasons": [{"status": r.status.value, "detail": r.detail} for r in verdict.reasons],
        "flags": sorted(flag.value for flag in verdict.flags),
        "tools": verdict.tools,
        "offered_tools": verdict.offered,
        "model": verdict.model,
        "accounting_models": verdict.accounting_models,
        "events": dict(verdict.events),
        "unknown_fields": verdict.unknown_fields,
        "usage": dict(vars(verdict.usage)),
        "resets_at": verdict.resets_at,
        "plan_used_percent": verdict.plan_used_percent,
        "login_lost": verdict.login_lost,
    }


def receipt_facts(verdict: Verdict, turns: Sequence[Turn], elapsed: float | None) -> Json:
    """Every receipt has the same keys, so those that only some attempts fill start empty."""
    return verdict_facts(verdict) | {
        "turns": len(turns) if turns else None,
        "exit_code": turns[-1].exit_code if turns else None,
        "stdout_sha256": sha256(b"".join(turn.stdout for turn in turns)) if turns else None,
        "timings": {
            "finished_at": utc_now(),
            "elapsed_ms": None if elapsed is None else round(elapsed * 1000),
        },
        "checks": {},
        "words": None,
        "outcome": None,
        "judge": None,
    }


def lost(status: Status, detail: str) -> Json:
    """The facts of an attempt of which nothing came back."""
    return receipt_facts(Verdict((Reason(status, detail),)), (), None)
