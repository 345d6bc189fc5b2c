"""Every call that was made, whether it counts or not, and what the calls used."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from harness.analysis.measures import QUANTITIES
from harness.analysis.rows import model_name
from harness.record.attempt import Attempt
from harness.record.receipt import JudgeFacts
from harness.record.record import SIDE_PREFIX, Record
from harness.record.status import Flag, Usage

_REPORTED = ("turns", "words", "input_tokens", "output_tokens", "seconds", "cost_usd")


@dataclass(frozen=True)
class Total:
    """A total with an unknown part is unknown, and so is its mean."""

    total: int | float | None
    mean: float | None
    known_total: int | float
    unknown: int


@dataclass(frozen=True)
class _Seen:
    flags: dict[str, int]
    models: dict[str, int]
    client_versions: dict[str, int]
    usage: dict[str, Total]


@dataclass(frozen=True)
class Calls(_Seen):
    attempts: int
    statuses: dict[str, int]


@dataclass(frozen=True)
class JudgeCalls(_Seen):
    calls: int
    dialogues: int
    failed: int


def counted(names: Iterable[str | None]) -> dict[str, int]:
    return {str(name): count for name, count in sorted(Counter(filter(None, names)).items())}


def usage(
    spent: Sequence[Attempt] | Sequence[Usage], n: int, only: Sequence[str] = _REPORTED
) -> dict[str, Total]:
    """The totals, and their means over `n`."""
    found = {}
    for name, (field, scale) in QUANTITIES.items():
        if name in only:
            values = list(map(attrgetter(field), spent))
            unknown, known = values.count(None), sum(filter(None, values))
            total = known if scale == 1 else known / scale
            mean = None if unknown or not n else total / n
            found[str(name)] = Total(None if unknown else total, mean, total, unknown)
    return found


def _models(names: Iterable[str | None], mode: str) -> dict[str, int]:
    return {str(model_name(name, mode)): n for name, n in counted(names).items()}


def calls(record: Record, side: bool) -> dict[str, Calls]:
    """By provider: the attempts at trials, or else the side calls."""
    made: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in record.every_attempt():
        if attempt.trial.startswith(SIDE_PREFIX) == side:
            made[attempt.provider].append(attempt)
    return {name: _calls(each, record.frozen.mode) for name, each in sorted(made.items())}


def _calls(attempts: list[Attempt], mode: str) -> Calls:
    # One that was graded later repeats the usage of the attempt that made its call.
    paid = [each for each in attempts if Flag.GRADED_LATER not in each.flags]
    return Calls(
        attempts=len(attempts),
        statuses=counted(map(attrgetter("status"), attempts)),
        flags=counted(flag for attempt in attempts for flag in attempt.flags),
        models=_models(map(attrgetter("model"), attempts), mode),
        client_versions=counted(map(attrgetter("client_version"), attempts)),
        usage=usage(paid, len(paid)),
    )


def judge_calls(record: Record) -> dict[str, JudgeCalls]:
    """By judge: its calls in every dialogue that has a receipt."""
    made: dict[str, list[JudgeFacts]] = defaultdict(list)
    if any(design.judge for design in record.frozen.designs):
        for attempt in (a for a in record.every_attempt() if Flag.GRADED_LATER not in a.flags):
            if (receipt := attempt.receipt()) and (judge := receipt.judge) and judge.calls:
                made[judge.provider].append(judge)
    return {name: _judge_calls(each, record.frozen.mode) for name, each in sorted(made.items())}


def _judge_calls(dialogues: list[JudgeFacts], mode: str) -> JudgeCalls:
    calls, spent = sum(each.calls for each in dialogues), [each.usage for each in dialogues]
    return JudgeCalls(
        calls=calls,
        dialogues=len(dialogues),
        failed=sum(each.failed for each in dialogues),
        flags=counted(flag for each in dialogues for flag in each.flags),
        models=_models((each.model for each in dialogues), mode),
        client_versions=counted(each.client.version for each in dialogues),
        usage=usage(spent, calls, ("input_tokens", "output_tokens", "cost_usd")),
    )
