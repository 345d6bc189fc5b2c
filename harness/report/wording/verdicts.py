"""A hypothesis, its verdicts, and all that qualifies them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.report.wording.measures import basis, lacks_the_slowest
from harness.report.wording.numbers import amount, gap, interval, p_value, percent, plural
from harness.study.hypotheses import OBJECTIONS, THRESHOLD_TESTS

if TYPE_CHECKING:
    from harness.analysis.hypotheses import Result, TestedHypothesis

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


def who(result: Result) -> str:
    pool = result.sides[0].provider is None and "all providers"
    named = [pool or result.provider, result.model if result.model_changed else None, result.arm]
    return ", ".join(filter(None, named))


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
    if any(map(lacks_the_slowest, result.sides)):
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
