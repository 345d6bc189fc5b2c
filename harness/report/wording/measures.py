"""What a measure counts, and what each of its figures is made of."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.groups import audit as audit_group
from harness.report.wording.numbers import NO_FIGURE, Count, amount, interval, number
from harness.study.rubric import PREFERRED

if TYPE_CHECKING:
    from harness.analysis.figures import Figure
    from harness.analysis.hypotheses import TestedHypothesis
    from harness.report.summary import CellFigure, Measured, SpotCheckedFigure, Summary

POST_HOC = {
    "added": "It was added after the phase had begun.",
    "changed": "It was changed after the phase had begun.",
    "check-changed": "One of its checks crashed, so some answers were graded by the mended check.",
    "regraded": "It uses grades that were given later, by amended checks.",
}
_MOST_UNFOLDED = 4
_QUANTITIES = {"tokens": "tokens, input and output together", "cost_usd": "list cost in USD"}
_RULES = {
    "mean": "the average of its repeats",
    "any": "a yes if any repeat is one",
    "majority": "a yes if more than half of its repeats are",
    "all": "a yes only if all of its repeats are",
}


def _subject(measure: Measured, noun: str, pairwise: bool) -> str:
    if measure.value:
        text = f"Mean {_QUANTITIES.get(measure.value, measure.value.replace('_', ' '))}"
    elif measure.kind == "mean":
        what = " and ".join(measure.all_of) or f"\u201c{measure.check}\u201d"
        text = f"Mean {'score' if measure.count == 'passed' else 'shortfall'} on {what}, 0 to 1"
    elif measure.outcomes:
        text = f"Share of {noun}s that ended as {' or '.join(measure.outcomes)}"
    elif measure.from_review and pairwise and measure.check == PREFERRED:
        how = "won" if measure.count == "passed" else "did not win"
        text = f"Share of pairs that this arm {how}. A tie is a win for neither"
    elif measure.from_review:
        answer = "yes" if measure.count == "passed" else "no"
        text = f"Share of {noun}s for which reviewers said {answer} to \u201c{measure.check}\u201d"
    else:
        some = "all" if measure.count == "passed" else "any"
        joined = ", ".join(measure.all_of)
        what = f"{some} of {joined}" if joined else f"\u201c{measure.check}\u201d"
        text = f"Share of {noun}s that {measure.count} {what}"
    return text


def definition(measure: Measured, noun: str, pairwise: bool = True) -> str:
    """`pairwise` is false if the review compares no arms, and so may give any item its name."""
    text = _subject(measure, noun, pairwise)
    if measure.hops == "all":
        text += ", summed over a chain's hops" if measure.value else " at every hop of a chain"
    if measure.tags:
        text += f", among cases tagged {' or '.join(measure.tags)}"
    if measure.k:
        name = f"pass{'@' if measure.rule == 'any' else '^'}{measure.k}"
        text += f". This is {name}: the chance of a yes in {measure.rule} of {measure.k} repeats"
    elif any(cell.by_trial for cell in measure.cells):
        text += f". Each case counts once, as {_RULES[measure.rule]}"
    if any(cell.unit == "cluster" for cell in measure.cells):
        text += ". Each cluster counts once, as the mean of its cases"
    return f"{text}."


def labels(entry: Measured | TestedHypothesis) -> list[str]:
    names = {
        "post_hoc": "post hoc",
        "model_labelled": "model-labelled",
        "provisional": "provisional",
    }
    return [label for key, label in names.items() if getattr(entry, key)]


def leading(summary: Summary) -> tuple[list[Measured], list[Measured]]:
    """Of many measures: those that are tested or declared, and the rest."""
    measures, tested = summary.measures, {each.measure for each in summary.hypotheses}
    first = [each for each in measures if each.name in tested]
    first += [each for each in measures if each.declared and each.name not in tested]
    if len(measures) <= _MOST_UNFOLDED or not first:
        return measures, []
    return first, [each for each in measures if each not in first]


def applicable(cells: list[CellFigure]) -> list[CellFigure]:
    """A measure's cells, but for those in which it applies to no trial."""
    return [cell for cell in cells if cell.not_applicable < cell.planned]


def basis(cell: Figure) -> str:
    """What a figure is made of, such as `4/5`."""
    if not cell.n:
        return NO_FIGURE
    if not isinstance(cell.events, int):
        return plural(cell.n, cell.unit)
    text = f"{number(cell.events)}/{cell.n:,}"
    return f"{text} {cell.unit}s" if cell.by_trial else text


def left_out(cell: Figure) -> list[Count]:
    """The trials that a figure leaves out or is unsure of."""
    lost = [(count, f"lost ({status})", status) for status, count in cell.lost_by_status.items()]
    rest = {
        "pending": cell.pending,
        "awaiting review": cell.awaiting_review,
        "disputed": cell.disputed,
        "not needed": cell.not_needed,
        "not applicable": cell.not_applicable,
        "unknown": cell.unknown,
    }
    every = lost + [(count, why, why) for why, count in rest.items()]
    return [Count(f"{count:,} {words}", value=why) for count, words, why in every if count]


def gaps(cell: Figure) -> str:
    slowest = "; the slowest calls are left out" if lacks_the_slowest(cell) else ""
    return ", ".join(left_out(cell)) + slowest


def lacks_the_slowest(cell: Figure) -> bool:
    """A rate or a score has bounds for its losses. A mean of time or cost has none."""
    return "timeout" in cell.lost_by_status and cell.bounds is None


def headline(cell: CellFigure, kind: str) -> str:
    """The estimate, or the range that disputes leave."""
    ends = cell.disputed_range
    return interval(ends, kind) if ends and ends.low != ends.high else amount(cell.estimate, kind)


def audit(cell: CellFigure, kind: str) -> str:
    """What people's labels make of a model reviewer's figure, if the phase has an audit."""
    if not (found := cell.corrected):
        awaited = plural(cell.awaiting_audit, "label")
        return f"uncorrected: awaits {awaited} from people" if cell.awaiting_audit else ""
    checked = "".join(audited(found))
    return f"corrected to {amount(found.estimate, kind)} ({interval(found, kind)}); {checked}"


def audited(found: SpotCheckedFigure, measure: str = "") -> list[str]:
    """In pieces. Those that are a `Count` lead to trials if the measure is named."""

    def count(size: int, which: str) -> Count:
        return Count(f"{size:,}", size, among=audit_group(measure, which))

    said = [count(found.labelled, "labelled"), " checked by people"]
    if found.false_passes is not None and found.false_fails is not None:
        said += ": the models wrongly passed ", count(found.false_passes, "passed")
        said += ", failed ", count(found.false_fails, "failed")
    return said
