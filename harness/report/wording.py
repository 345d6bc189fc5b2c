"""Figures and verdicts as words, the same on the page, in the terminal and in a write-up."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from harness.canonical import Json
from harness.study.hypotheses import OBJECTIONS, THRESHOLD_TESTS

if TYPE_CHECKING:  # they import scipy, which checking a record's files does without
    from harness.analysis.figures import Figure, Interval
    from harness.analysis.hypotheses import Result, TestedHypothesis
    from harness.analysis.rows import Cell
    from harness.report.corrections import Correction
    from harness.report.summary import AuditedFigure, CellFigure, Measured, Summary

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
    "audit": "Model reviewers' verdicts, corrected by people's labels (approximate)",
    "sequential": "Sequential permutation test with five looks",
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


def grade_word(grade: float | None) -> str:
    if type(grade) is float:
        return f"scored {grade:g}"
    return "does not apply" if grade is None else "passed" if grade else "failed"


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
    return tally(lost | rest) + "; the slowest calls are left out" * _lacks_the_slowest(cell)


def _lacks_the_slowest(cell: Figure) -> bool:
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
        return f"uncorrected: the audit awaits {awaited}" if cell.awaiting_audit else ""
    return (
        f"corrected to {amount(found.estimate, kind)} ({interval(found, kind)}); {audited(found)}"
    )


def audited(found: AuditedFigure) -> str:
    text = f"{found.labelled:,} audited"
    if found.false_passes is None:
        return text
    return f"{text}: {found.false_passes:,} falsely passed, {found.false_fails:,} falsely failed"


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
    pool = result.sides[0].provider is None and "all providers"
    named = [pool or result.provider, result.model if result.model_changed else None, result.arm]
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
    elif measure.kind == "mean":
        what = " and ".join(measure.all_of) or f"\u201c{measure.check}\u201d"
        text = f"Mean {'score' if measure.count == 'passed' else 'shortfall'} on {what}, 0 to 1"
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
    if measure.k:
        name = f"pass{'@' if measure.rule == 'any' else '^'}{measure.k}"
        text += (
            f". This is {name}: {measure.rule} of {measure.k} repeats, over every choice of them"
        )
    elif any(cell.by_trial for cell in measure.cells):
        text += f". With repeats the unit is the case, taken as {_RULES[measure.rule]}"
    if any(cell.unit == "cluster" for cell in measure.cells):
        text += ". Each cluster counts once, as the mean of its cases"
    return f"{text}."


def notices(summary: Summary) -> list[str]:
    """What a reader must know before any figure."""
    waived = {f"{c.provider}/{c.trial}": None for c in summary.controls if c.waived}
    billed = [name for name, each in summary.providers.items() if each.billing == "api"]
    unaudited = not all(manifest.preflight for manifest in summary.manifests)
    unsettled = summary.provisional
    amendments = filter(None, (manifest.amendment for manifest in summary.manifests))
    checks = sorted({name for each in amendments for name in each.post_hoc_checks})
    versions = {manifest.checks_version for manifest in summary.manifests}
    paths = [result.path for each in summary.hypotheses for result in each.results if result.path]
    ends = [(path.looks[-1], path.planned) for path in paths if path.looks]
    stopped = any(last.decision != "go-on" and last.cases < planned for last, planned in ends)
    said = {
        "This study was registered under an earlier analysis, which has since been corrected. "
        + " ".join(map(correction, summary.corrections)): summary.corrections,
        "A test stopped early. That costs precision: its estimate leans the way that it stopped, "
        "and only its own interval allows for that. The measures' intervals do not.": stopped,
        f"Checks changed post hoc: {', '.join(checks)}. A phase that had begun keeps its first "
        "checks, but for figures marked as regraded.": checks,
        "The study went on under a newer version of the built-in checks. A phase that had begun "
        "is still graded by the version that it began with.": len(versions) > 1,
        "Reviewed figures are provisional: they await a person's verdict or ruling.": unsettled,
        f"Controls waived by amendment: {', '.join(waived)}.": waived,
        f"Billed by API, not by subscription: {', '.join(billed)}.": billed,
        "The wire audit before calls was turned off (preflight = false).": unaudited,
    }
    return [text for text, applies in said.items() if applies]


def correction(change: Correction) -> str:
    subject = change.subject
    return f"The verdict on {subject} was {change.before}, and is {change.after} when corrected."


def uncorrected(changes: list[Correction]) -> list[str]:
    """For whoever checks a ledger that an earlier analysis wrote."""
    if not changes:
        return []
    return [
        "An earlier analysis wrote this ledger, and has since been corrected.",
        *(f"  {correction(change)}" for change in changes),
        "To keep it in the history and write the corrected one, run: harness --report --supersede",
    ]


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
    bars = {"at least": hypothesis.at_least, "at most": hypothesis.at_most}
    spell = gap if names else amount
    limits = [f"{how} {spell(bar, kind)}" for how, bar in bars.items() if bar is not None]
    subject = f"{measure} for {names[0]} minus {names[1]}" if names else measure
    seen = "the observed " if hypothesis.test == "observed" else ""
    return f"{seen}{subject} is {' and '.join(limits)}"


def method(hypothesis: TestedHypothesis) -> str:
    parts = [_TESTS[hypothesis.procedure or hypothesis.test]]
    if hypothesis.test != "observed":
        side = "two-sided" if hypothesis.side == "two-sided" else "one-sided"
        parts += [
            "at both ends" if hypothesis.is_equivalence else side,
            f"alpha {hypothesis.alpha:g}",
        ]
    whole = f"by cluster of {hypothesis.cluster}" if hypothesis.cluster else "by case"
    parts.append(whole if hypothesis.unit == "case" else "by trial, assuming independence")
    if hypothesis.pool:
        parts.append("pooled over providers")
    if hypothesis.family and hypothesis.sequential:
        parts.append(f"with an equal share of alpha in the family {hypothesis.family}")
    elif hypothesis.family:
        parts.append(f"Holm-corrected in the family {hypothesis.family}")
    blocks = ", ".join(hypothesis.blocks)
    return f"{', '.join(parts)}; phase {hypothesis.phase}{blocks and f', block {blocks}'}."


def assumptions(hypothesis: TestedHypothesis) -> list[str]:
    """What its error rate rests on, beyond the method."""
    said, verdicts = [], sum(result.confirmatory for result in hypothesis.results)
    if verdicts > 1 and hypothesis.test != "observed":
        providers = len({result.provider for result in hypothesis.results})
        said.append(
            f"It has {verdicts} verdicts, so the chance that at least one is falsely supported is "
            f"up to {percent(min(1, verdicts * hypothesis.alpha), 0)}."
            + " With pool = true, the providers would share one."
            * (providers > 1)
        )
    if hypothesis.model_labelled and hypothesis.provisional and hypothesis.procedure != "audit":
        said.append("It takes the model reviewers as right; an audit would correct for their bias.")
    return said


def verdict(hypothesis: TestedHypothesis, result: Result) -> str:
    """With whatever a reader must know who reads no further."""
    text, supported = _VERDICTS[result.verdict], result.verdict == "supported"
    if result.verdict in ("pending", "untestable"):
        return text
    said = []
    if supported and hypothesis.side == "two-sided" and hypothesis.test not in THRESHOLD_TESTS:
        said.append(f"higher for {hypothesis.compare[(result.estimate or 0) < 0]}")
    if (path := result.path) and (last := path.looks[-1]).cases < path.planned:
        why = "early" if supported else "for futility"
        said.append(
            f"stopped {why} after {last.cases:,} of {plural(path.planned, result.sides[0].unit)}"
        )
    text += f": {', '.join(said)}" if said else ""
    if supported and result.cases_differ:
        text += ", but on different cases"
    if supported and any(side.lost for side in result.sides) and not result.robust_to_losses:
        text += ", but lost trials could change that"
    return f"Interim: {text[0].lower()}{text[1:]}" if result.pending else text


def finding(hypothesis: TestedHypothesis, result: Result, noun: str) -> str:
    """The evidence behind one verdict, in a sentence. `noun` is what the study counts."""
    if result.verdict == "pending":
        most = "Up to " if result.path else ""
        return f"{most}{plural(result.pending, noun)} still to be run or reviewed."
    if result.verdict == "untestable":
        return "It has too few counted trials, or none of the kind that its test needs."
    kind, level = hypothesis.kind, f"{100 * (result.path or hypothesis).confidence:.4g}% interval"
    names = [f"{name} " for name in hypothesis.compare] or [""]
    # The two rates must be those whose difference is given.
    sides = zip(names, result.paired or result.sides, strict=True)
    text = " against ".join(f"{n}{amount(s.estimate, kind)} ({basis(s)})" for n, s in sides)
    if result.corrected:
        text += ", by the models. Corrected"
        text += "" if hypothesis.compare else f": {amount(result.estimate, kind)}"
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
    said = []
    if result.objection:
        said.append(f"It cannot be confirmatory: {OBJECTIONS[result.objection]}.")
    if result.verdict not in ("pending", "untestable"):
        said += _about_the_design(hypothesis, result)
        said += _about_the_pairs(hypothesis, result)
        said += _about_the_gaps(hypothesis, result, noun)
    return said


def _about_the_pairs(hypothesis: TestedHypothesis, result: Result) -> Iterator[str]:
    if pairs := result.pairs:
        yield (
            f"Of {plural(pairs.n, 'pair')}, {hypothesis.compare[0]} is higher in "
            f"{pairs.wins:,}, lower in {pairs.losses:,} and tied in {pairs.ties:,}."
        )
    if result.paired:
        sides = list(zip(result.sides, result.paired, strict=True))
        units = sum(whole.n - used.n for whole, used in sides)
        trials = sum(whole.counted - used.counted for whole, used in sides)
        if units or trials:
            left = plural(units, result.sides[0].unit) if units else plural(trials, "trial")
            yield f"This leaves out {left} with no partner."
    if result.p_by_trial is not None:
        yield f"By trial, assuming independence, {p_value(result.p_by_trial)}."


def _about_the_gaps(hypothesis: TestedHypothesis, result: Result, noun: str) -> Iterator[str]:
    if disputed := sum(side.disputed for side in result.sides):
        undetermined = result.verdict == "undetermined"
        turns = "turns on" if undetermined else "is the same at each extreme ruling on"
        yield f"The verdict {turns} {plural(disputed, f'disputed {noun}')}."
    if (ends := result.disputed_range) and ends.low != ends.high:
        spell, kind = gap if hypothesis.compare else amount, hypothesis.kind
        yield f"Rulings could give {spell(ends.low, kind)} to {spell(ends.high, kind)}."
    if lost := sum(side.lost for side in result.sides):
        effect = "could not change" if result.robust_to_losses else "could change"
        yield f"{plural(lost, f'lost {noun}')} {effect} the verdict."
    if any(map(_lacks_the_slowest, result.sides)):
        yield "The means leave out the slowest calls, which timed out."
    if result.pending:
        yield f"This is interim: {plural(result.pending, noun)} still to come."


def _about_the_design(hypothesis: TestedHypothesis, result: Result) -> Iterator[str]:
    kind, spell = hypothesis.kind, gap if hypothesis.compare else amount
    if result.path:
        last = result.path.looks[-1]
        yield (
            f"At look {last.number} the total was {last.total:,}, and the boundary "
            f"{last.boundary:,}. Early stopping costs precision: this interval is about twice as "
            "wide as a fixed design's, and may hold 0 beside a supported verdict. The test decides."
        )
        if last.decision == "futile":
            yield "Stopping for futility does not show that there is no effect."
    if result.cases_differ:
        yield "The two sides' cases differ, so the cases may explain a difference."
    if found := result.corrected:
        unit = result.sides[0].unit
        yield f"People labelled {found.audited:,} of {plural(found.n, unit)}."
    for member in result.pooled:
        ends = (
            ""
            if member.low is None
            else f" ({spell(member.low, kind)} to {spell(member.high, kind)})"
        )
        yield f"{member.provider} alone: {spell(member.estimate, kind)}{ends}."
