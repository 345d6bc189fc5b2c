"""Figures and verdicts as words, the same on the page, in the terminal and in a write-up."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from harness.canonical import Json

if TYPE_CHECKING:  # they import scipy, which checking a record's files does without
    from harness.analysis.figures import Figure, Interval
    from harness.analysis.hypotheses import Result, TestedHypothesis
    from harness.analysis.rows import Cell
    from harness.report.summary import CellFigure, Measured, Summary

C = TypeVar("C", bound="Cell")

NO_FIGURE = "\N{EN DASH}"
POST_HOC = {
    "added": "It was added after the phase had begun.",
    "changed": "It was changed after the phase had begun.",
    "check-changed": "A check that it reads raised an error, so some answers were graded by its "
    "amended form.",
    "regraded": "It uses grades that were given later, by amended checks.",
}
_MOST_UNFOLDED = 4
_RULES = {
    "mean": "the mean of its repeats",
    "any": "whether any repeat is an event",
    "majority": "whether more than half of its repeats are events",
    "all": "whether all of its repeats are events",
}
_VERDICTS = {
    "supported": "Supported",
    "not-supported": "Not supported",
    "undetermined": "Undetermined",
    "pending": "No verdict yet",
    "untestable": "Cannot be tested",
}
_TESTS = {
    "fisher": "Fisher's exact test",
    "mcnemar": "Exact McNemar test",
    "permutation": "Paired permutation test",
    "bound": "Confidence bound",
    "observed": "Observed figure, with no allowance for chance",
}


def percent(share: float | None, digits: int = 1) -> str:
    """Rounding never turns some into none, or most into all."""
    if share is None:
        return NO_FIGURE
    step = 10.0**-digits
    text = f"{100 * share:.{digits}f}"
    if float(text) == 0 and share > 0:
        return f"<{step:.{digits}f}%"
    if float(text) == 100 and share < 1:
        return f">{100 - step:.{digits}f}%"
    return f"{text}%"


def number(value: float | None) -> str:
    """A count in full, and anything else to at least three significant digits."""
    if value is None:
        return NO_FIGURE
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def p_value(p: float | None) -> str:
    if p is None:
        return NO_FIGURE
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4f}"


def amount(value: float | None, kind: str) -> str:
    return percent(value) if kind == "rate" else number(value)


def gap(value: float | None, kind: str) -> str:
    if value is None:
        return NO_FIGURE
    return "+" * (value > 0) + (f"{100 * value:.1f} points" if kind == "rate" else number(value))


def interval(figure: Interval, kind: str = "rate") -> str:
    if figure.low is None:
        return NO_FIGURE
    return f"{amount(figure.low, kind)} to {amount(figure.high, kind)}"


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_lines(values: Json) -> str:
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
    )


def basis(cell: Figure) -> str:
    """What a figure is made of, such as `4/5`."""
    if not cell.n:
        return NO_FIGURE
    if not isinstance(cell.events, int):
        return plural(cell.n, cell.unit)
    text = f"{number(cell.events)}/{cell.n:,}"
    return f"{text} {cell.unit}s" if cell.by_trial else text


def gaps(cell: Figure) -> str:
    """The trials that a figure leaves out or is unsure of."""
    lost = {f"lost ({status})": count for status, count in cell.lost_by_status.items()}
    rest = {
        "pending": cell.pending,
        "awaiting review": cell.awaiting_review,
        "disputed": cell.disputed,
        "not needed": cell.not_needed,
        "not applicable": cell.not_applicable,
        "unknown": cell.unknown,
    }
    return tally(lost | rest)


def place(cell: Cell, name_main: bool = False) -> str:
    """A cell's phase and block, where they need saying."""
    phase = (name_main or cell.phase != "main") and f"phase {cell.phase}"
    block = cell.block and f"block {cell.block}"
    added = cell.added and "added trials (exploratory)"
    return ", ".join(part for part in (phase, block, added) if part)


def by_place(cells: Iterable[C], summary: Summary) -> dict[str, list[C]]:
    """The main phase comes first, as what a reader has come for. Unrun places are left out."""
    begun = _begun(summary)
    return {name: each for name, each in _places(cells, summary).items() if name in begun}


def has_phases(summary: Summary) -> bool:
    return len({cell.phase for cell in summary.cells}) > 1


def _places(cells: Iterable[C], summary: Summary) -> dict[str, list[C]]:
    groups: dict[str, list[C]] = {}
    name_main = has_phases(summary)
    for cell in sorted(cells, key=lambda cell: cell.phase != "main"):
        groups.setdefault(place(cell, name_main), []).append(cell)
    return groups


def _begun(summary: Summary) -> set[str]:
    places = _places(summary.cells, summary).items()
    return {name for name, cells in places if any(c.counted or c.lost for c in cells)}


def unrun(summary: Summary, noun: str) -> list[str]:
    """The places that `by_place` leaves out. A phase that has not begun is named once."""
    begun, name_main = _begun(summary), has_phases(summary)
    cells = [cell for cell in summary.cells if place(cell, name_main) not in begun]
    phases = {c.phase for c in summary.cells if place(c, name_main) in begun}
    said = []
    for key, title in (("pending", "Not run yet"), ("not_needed", "Not needed")):
        counts: Counter[str] = Counter()
        for cell in (cell for cell in cells if getattr(cell, key)):
            name = place(cell, name_main) if cell.phase in phases else f"phase {cell.phase}"
            counts[name or "phase main"] += getattr(cell, key)
        if parts := [f"{name} ({plural(count, noun)})" for name, count in counts.items()]:
            said.append(f"{title}: {'; '.join(parts)}.")
    return said


def applicable(cells: list[CellFigure]) -> list[CellFigure]:
    """A measure's cells, but for those in which it applies to no trial."""
    return [cell for cell in cells if cell.not_applicable < cell.planned]


def leading(summary: Summary) -> tuple[list[Measured], list[Measured]]:
    """Of many measures: those that are tested or declared, and the rest."""
    measures, tested = summary.measures, {each.measure for each in summary.hypotheses}
    first = [each for each in measures if each.name in tested]
    first += [each for each in measures if each.declared and each.name not in tested]
    if len(measures) <= _MOST_UNFOLDED or not first:
        return measures, []
    return first, [each for each in measures if each not in first]


def who(result: Result) -> str:
    named = [result.provider, result.model if result.model_changed else None, result.arm]
    return ", ".join(filter(None, named))


def labels(entry: Measured | TestedHypothesis) -> list[str]:
    names = {
        "post_hoc": "post hoc",
        "model_labelled": "model-labelled",
        "provisional": "provisional",
    }
    return [label for key, label in names.items() if getattr(entry, key)]


def models(summary: Summary) -> dict[str, list[str]]:
    """By provider. Where it has only one, a row need not name it."""
    found: dict[str, list[str]] = {}
    for provider, model in dict.fromkeys((c.provider, c.model) for c in summary.cells):
        found.setdefault(provider, []).extend([model] if model else [])
    return found


def definition(measure: Measured, noun: str) -> str:
    if measure.value:
        text = f"Mean {measure.value.replace('_', ' ').replace('cost usd', 'list cost in USD')}"
    elif measure.outcomes:
        text = f"Share of {noun}s that ended as {' or '.join(measure.outcomes)}"
    elif measure.from_review:
        answer = "yes" if measure.count == "passed" else "no"
        text = f"Share of {noun}s whose review came to {answer} on \u201c{measure.check}\u201d"
    else:
        joined = " and ".join(measure.all_of)
        what = f"the joint test of {joined}" if joined else f"\u201c{measure.check}\u201d"
        text = f"Share of {noun}s that {measure.count} {what}"
    if measure.hops == "all":
        text += ", summed over a chain's hops" if measure.value else " at every hop of a chain"
    if measure.tags:
        text += f", among cases tagged {' or '.join(measure.tags)}"
    if any(cell.by_trial for cell in measure.cells):
        text += f". With repeats the unit is the case, taken as {_RULES[measure.rule]}"
    return f"{text}."


def notices(summary: Summary) -> list[str]:
    """What a reader must know before any figure."""
    waived = {f"{c.provider}/{c.trial}": None for c in summary.controls if c.waived}
    billed = [name for name, each in summary.providers.items() if each.billing == "api"]
    unaudited = not all(manifest.preflight for manifest in summary.manifests)
    unsettled = summary.provisional
    amendments = filter(None, (manifest.amendment for manifest in summary.manifests))
    checks = sorted({name for each in amendments for name in each.post_hoc_checks})
    said = {
        f"Checks changed post hoc: {', '.join(checks)}. A phase that had begun keeps its first "
        "checks, but for figures marked as regraded.": checks,
        "Reviewed figures are provisional: they await a person's verdict or ruling.": unsettled,
        f"Controls waived by amendment: {', '.join(waived)}.": waived,
        f"Billed by API, not by subscription: {', '.join(billed)}.": billed,
        "The wire audit before calls was turned off (preflight = false).": unaudited,
    }
    return [text for text, applies in said.items() if applies]


FILTERS: dict[str, Callable[..., str]] = {
    "percent": percent,
    "number": number,
    "p_value": p_value,
    "interval": interval,
}


def claim(hypothesis: TestedHypothesis) -> str:
    """What is tested, from the settings alone."""
    measure, kind, names = hypothesis.measure, hypothesis.kind, hypothesis.compare
    if hypothesis.test not in ("bound", "observed"):
        how = {"less": "is lower for {} than for {}", "greater": "is higher for {} than for {}"}
        return f"{measure} " + how.get(hypothesis.side, "differs between {} and {}").format(*names)
    at_most = hypothesis.at_most
    how_far, bar = ("at least", hypothesis.at_least) if at_most is None else ("at most", at_most)
    limit = (gap if names else amount)(bar, kind)
    subject = f"{measure} for {names[0]} minus {names[1]}" if names else measure
    seen = "the observed " if hypothesis.test == "observed" else ""
    return f"{seen}{subject} is {how_far} {limit}"


def method(hypothesis: TestedHypothesis) -> str:
    parts = [_TESTS[hypothesis.test]]
    if hypothesis.test != "observed":
        side = "two-sided" if hypothesis.side == "two-sided" else "one-sided"
        parts += [side, f"alpha {hypothesis.alpha:g}"]
    parts.append("by case" if hypothesis.unit == "case" else "by trial, assuming independence")
    if hypothesis.family:
        parts.append(f"Holm-corrected in the family {hypothesis.family}")
    blocks = ", ".join(hypothesis.blocks)
    return f"{', '.join(parts)}; phase {hypothesis.phase}{blocks and f', block {blocks}'}."


def verdict(hypothesis: TestedHypothesis, result: Result) -> str:
    """A two-sided test can succeed either way, so its verdict says which."""
    text = _VERDICTS[result.verdict]
    either_way = hypothesis.side == "two-sided" and result.p is not None
    if either_way and result.verdict == "supported":
        return f"{text}: higher for {hypothesis.compare[(result.estimate or 0) < 0]}"
    return text


def finding(hypothesis: TestedHypothesis, result: Result, noun: str) -> str:
    """The evidence behind one verdict, in a sentence. `noun` is what the study counts."""
    if result.verdict == "pending":
        return f"{plural(result.pending, noun)} still to be run or reviewed."
    if result.verdict == "untestable":
        return "It has too few counted trials, or none of the kind that its test needs."
    kind, level = hypothesis.kind, f"{100 * hypothesis.confidence:g}% interval"
    names = [f"{name} " for name in hypothesis.compare] or [""]
    # The two rates must be those whose difference is given.
    sides = zip(names, result.paired or result.sides, strict=True)
    text = " against ".join(f"{n}{amount(s.estimate, kind)} ({basis(s)})" for n, s in sides)
    if not hypothesis.compare:
        text += f", {level} {interval(result, kind)}"
    else:
        text += f": a difference of {gap(result.estimate, kind)}"
        if result.low is not None:
            low = gap(result.low, kind).removesuffix(" points")
            text += f" ({level} {low} to {gap(result.high, kind)})"
    if result.p is not None:
        text += f", {p_value(result.p)}"
        if result.p_adjusted != result.p:
            text += f" ({p_value(result.p_adjusted)} after correction)"
    return f"{text}."


def caveats(hypothesis: TestedHypothesis, result: Result, noun: str) -> list[str]:
    said: list[str] = []
    if result.verdict in ("pending", "untestable"):
        return said
    if pairs := result.pairs:
        said.append(
            f"Of {plural(pairs.n, 'pair')}, {hypothesis.compare[0]} is higher in "
            f"{pairs.wins:,}, lower in {pairs.losses:,} and tied in {pairs.ties:,}."
        )
        if result.paired and (unpaired := sum(side.n for side in result.sides) - 2 * pairs.n):
            said.append(f"This leaves out {plural(unpaired, hypothesis.unit)} with no partner.")
    if result.p_by_trial is not None:
        said.append(f"By trial, assuming independence, {p_value(result.p_by_trial)}.")
    if disputed := sum(side.disputed for side in result.sides):
        turns = (
            "turns on"
            if result.verdict == "undetermined"
            else "is the same at each extreme ruling on"
        )
        said.append(f"The verdict {turns} {plural(disputed, f'disputed {noun}')}.")
    if lost := sum(side.lost for side in result.sides):
        effect = {True: "could not change", False: "could change", None: "had no part in"}
        said.append(
            f"{plural(lost, f'lost {noun}')} {effect[result.robust_to_losses]} the verdict."
        )
    if result.pending:
        said.append(f"This is interim: {plural(result.pending, noun)} still to come.")
    return said
