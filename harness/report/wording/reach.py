"""What a plan can and cannot show, in a sentence or two for its author."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.numbers import percent, roughly, times

if TYPE_CHECKING:
    from harness.analysis.power import Power, RulesPower
    from harness.study.hypotheses import Hypothesis


def reach(
    tests: Sequence[Power],
    rules: Sequence[RulesPower],
    hypotheses: Mapping[str, Hypothesis],
    noun: str,
) -> str | None:
    """Sum up each comparison by its weakest test. `noun` is what the study calls a case."""
    weakest: dict[str, Power] = {}
    for row in sorted(tests, key=lambda each: (each.n, -_difficulty(each))):
        if row.from_rate is not None or (
            row.spreads and not hypotheses[row.hypothesis].is_equivalence
        ):
            weakest.setdefault(row.hypothesis, row)
    compared = [(each, weakest[name]) for name, each in hypotheses.items() if name in weakest]
    table = min(rules, key=lambda each: each.n, default=None)
    findable = {"what any rule does": _of_rules(table)} if table else {}
    findable |= {f"any change in {h.measure}": _of_test(h, row) for h, row in compared}
    if not findable:
        return None
    sizes = {row.n for _, row in compared} | ({table.n} if table else set())
    unit = (table or compared[0][1]).unit
    noun = noun if unit == "case" else unit
    opening = f"With {'up to ' if len(sizes) > 1 else ''}{plural(max(sizes), noun)}, this study"
    can = [text for text in findable.values() if text]
    cannot = [subject for subject, text in findable.items() if not text]
    if not can:
        return f"{opening} cannot be expected to show {', or '.join(cannot)}."
    text = (
        f"{opening} has an 80% chance to show {'; or '.join(can)}. It cannot be expected to show "
        f"{', or '.join(['anything smaller', *cannot])}"
    )
    for hypothesis, row in compared:
        if row.from_rate is not None and abs(row.smallest_difference or 1) > 0.05:
            many = "thousands of"
            if row.n_for_5_points:
                many = f"about {roughly(row.n_for_5_points)}"
            return f"{text}: 5 points in {hypothesis.measure} would take {many} {noun}s."
    return f"{text}."


def _difficulty(row: Power) -> float:
    if row.spreads:
        return max(each.spread for each in row.spreads)
    return abs(row.smallest_difference or 1)


def _of_rules(table: RulesPower) -> str | None:
    if not table.smallest_difference:
        return None
    first, second = (percent(table.from_rate + gap, 0) for gap in (table.smallest_difference, 0))
    return f"a rule that is kept {first} of the time against {second}"


def _of_test(hypothesis: Hypothesis, row: Power) -> str | None:
    if row.spreads:
        ordered = sorted(row.spreads, key=lambda each: each.spread)
        steady, erratic = ordered[0].smallest_ratio, ordered[-1].smallest_ratio
        if steady is None:
            return None
        text = f"{hypothesis.measure} at {times(steady)} times the other side's"
        if erratic not in (steady, None):
            text += f" ({times(erratic)} if runs vary widely)"
        return text
    if row.from_rate is None or not row.smallest_difference:
        return None
    first, second = (percent(row.from_rate + gap, 0) for gap in (row.smallest_difference, 0))
    return f"{hypothesis.measure} at {first} against {second}"
