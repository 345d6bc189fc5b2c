"""How far readers agree with one another, and with the grades that code gave."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from harness.analysis import statistics
from harness.canonical import Json
from harness.reviewing.verdicts import Outcome, Reader
from harness.study.draws import unit_of
from harness.study.rubric import KEPT, PREFERRED, fact_name

EACH_FACT = "each fact"
Pairs = list[tuple[Hashable, Hashable]]
"""What two readers said: yes or no, or else the arm that won, with None for a tie."""


def kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Cohen's kappa. It is undefined where both readers gave one and the same answer throughout."""
    n, agreed = len(pairs), sum(a == b for a, b in pairs)
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = sum(count * second[answer] for answer, count in first.items())
    return None if by_chance == n * n else (n * agreed - by_chance) / (n * n - by_chance)


def reader_order(reader: Reader) -> tuple[bool, str, str]:
    return reader.is_person, reader.name, reader.model or ""


def between_readers(outcomes: Iterable[Outcome]) -> list[Json]:
    """For each two readers and each measure, over the packets that both have judged."""
    found: dict[tuple[Reader, Reader], dict[str, Pairs]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        readings = sorted(outcome.readings, key=lambda verdict: reader_order(verdict.reader))
        for a, b in itertools.combinations(readings, 2):
            pairs, both = found[a.reader, b.reader], (outcome.measures(a), outcome.measures(b))
            if outcome.packet.rubric.compare:
                pairs[PREFERRED].append((outcome.winner(a), outcome.winner(b)))
                continue
            for name in outcome.packet.rubric.measure_names:
                pairs[name].append((both[0][name], both[1][name]))
            for fact in map(fact_name, range(1, len(outcome.packet.facts) + 1)):
                pairs[EACH_FACT].append((a.answers[fact] == KEPT, b.answers[fact] == KEPT))
    return [
        {"first": a._asdict(), "second": b._asdict(), "measure": name, **_figures(pairs)}
        for a, b in sorted(found, key=lambda readers: [*map(reader_order, readers)])
        for name, pairs in found[a, b].items()
    ]


def by_arm(outcomes: Iterable[Outcome]) -> list[Json]:
    """The same for each arm, where a reader's bias would show. The interval is by case."""
    found: dict[tuple[Reader, Reader, str, str | None], dict[str, Pairs]]
    found = defaultdict(lambda: defaultdict(list))
    for outcome in (side for each in outcomes for side in each.sides):
        trial, plan = outcome.trial, outcome.packet.plan
        readings = sorted(outcome.readings, key=lambda verdict: reader_order(verdict.reader))
        said = [(verdict.reader, outcome.measures(verdict)) for verdict in readings]
        for (a, first), (b, second) in itertools.combinations(said, 2):
            for name in plan.rubric.measure_names:
                units = found[a, b, name, trial.arm]
                units[unit_of(plan.design, trial.case)].append((first[name], second[name]))
    rows = []
    for key in sorted(found, key=lambda k: (*map(reader_order, k[:2]), k[2], k[3] or "")):
        (a, b, name, arm), cases = key, found[key].values()
        shares = [sum(x == y for x, y in pairs) / len(pairs) for pairs in cases]
        rows.append(
            {"first": a._asdict(), "second": b._asdict(), "measure": name, "arm": arm}
            | _figures([pair for pairs in cases for pair in pairs])
            | statistics.bounded_mean(shares, 0, 1)._asdict()
        )
    return rows


def with_code(outcomes: Iterable[Outcome]) -> list[Json]:
    """The blind second reading: each reader against the grade on the answer's receipt."""
    found: dict[tuple[Reader, str, str], Pairs] = defaultdict(list)
    for outcome in outcomes:
        packet, grades = outcome.packet, outcome.packet.answers[0].result.checks
        for item, verdict in itertools.product(packet.rubric.items, outcome.readings):
            if item.check and isinstance(grade := grades.get(item.check), bool):
                said = item.is_yes(verdict.answers[item.name])
                found[verdict.reader, item.name, item.check].append((said, grade))
    rows = sorted(found.items(), key=lambda row: (reader_order(row[0][0]), row[0][1]))
    return [
        {"first": reader._asdict(), "measure": name, "check": check, **_figures(pairs)}
        for (reader, name, check), pairs in rows
    ]


def _figures(pairs: Pairs) -> Json:
    return {
        "n": len(pairs),
        "agreed": sum(a == b for a, b in pairs),
        "only_first": sum(bool(a and not b) for a, b in pairs),
        "only_second": sum(bool(b and not a) for a, b in pairs),
        "kappa": kappa(pairs),
    }
