"""A hypothesis, its verdicts, and all that qualifies them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.groups import LABELLED
from harness.report.wording.measures import basis, lacks_the_slowest
from harness.report.wording.numbers import (
    Count,
    Name,
    amount,
    change,
    gap,
    gap_interval,
    interval,
    number,
    p_value,
    percent,
    times,
)
from harness.study.hypotheses import OBJECTIONS, THRESHOLD_TESTS, Compared, members
from harness.study.providers import BUILT_IN
from harness.study.rubric import PREFERRED
from harness.study.settled import SHARED_FAMILY

if TYPE_CHECKING:
    from harness.analysis.hypotheses import Result, TestedHypothesis

Sentence = list[str]
"""In pieces, so that the page can make a link of each `Count`, and set each `Name` apart."""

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


def effect(hypothesis: TestedHypothesis, value: float | None) -> str:
    """Spell a figure of the kind that a hypothesis estimates."""
    if hypothesis.ratio:
        return times(value)
    return gap(value, hypothesis.kind) if hypothesis.compare else amount(value, hypothesis.kind)


def heading(hypothesis: TestedHypothesis, form: str = "{}") -> str:
    """Give the claim that its verdict is about, in the author's words if those can be tested."""
    if hypothesis.claim and not hypothesis.judged_by:
        return hypothesis.claim
    return claim(hypothesis, form)


def claim(hypothesis: TestedHypothesis, form: str = "{}") -> str:
    """Say what is tested. `form` can set each name apart from the words.

    A model reviewer that nobody has checked may be biased, so a test of its verdicts shows only
    what that reviewer thinks.
    """
    names = [_side(side, form) for side in hypothesis.compare]
    if not hypothesis.judged_by:
        return _tested(hypothesis, form.format(hypothesis.measure), names)
    judges = _joined([_judge(name) for name in hypothesis.judged_by])
    if hypothesis.measure != PREFERRED or hypothesis.test in THRESHOLD_TESTS:
        tested = _tested(hypothesis, form.format(hypothesis.measure), names)
        return f"{judges} judged that {tested}"
    first, second = names
    if hypothesis.side == "two-sided":
        return f"{judges} preferred one of {first} and {second} to the other"
    if hypothesis.side == "less":
        first, second = second, first
    return f"{judges} preferred {first} to {second}"


def _judge(provider: str) -> str:
    return BUILT_IN[provider].client.capitalize() if provider in BUILT_IN else provider


def _side(side: Compared, form: str) -> str:
    names = [form.format(name) for name in members(side)]
    return f"the average of {_joined(names)}" if len(names) > 1 else names[0]


def _joined(names: Sequence[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def _tested(hypothesis: TestedHypothesis, measure: str, names: Sequence[str]) -> str:
    if hypothesis.test not in THRESHOLD_TESTS:
        how = {"less": "is lower for {} than for {}", "greater": "is higher for {} than for {}"}
        return f"{measure} " + how.get(hypothesis.side, "differs between {} and {}").format(*names)
    bars = {"at least": hypothesis.at_least, "at most": hypothesis.at_most}
    seen = "the observed " if hypothesis.test == "observed" else ""
    if hypothesis.ratio:
        limits = [f"{how} {bar:g}" for how, bar in bars.items() if bar is not None]
        subject = f"typical ratio of {measure} for {names[0]} to that for {names[1]}"
        return f"{seen or 'the '}{subject} is {' and '.join(limits)}"
    limits = [f"{how} {effect(hypothesis, bar)}" for how, bar in bars.items() if bar is not None]
    subject = f"{measure} for {names[0]} minus {names[1]}" if names else measure
    return f"{seen}{subject} is {' and '.join(limits)}"


def method(hypothesis: TestedHypothesis) -> str:
    parts = [_TESTS[hypothesis.procedure or hypothesis.test]]
    if hypothesis.ratio and hypothesis.test != "observed":
        parts = [f"{_TESTS['permutation']} of the ratio, on logarithms"]
    if hypothesis.test != "observed":
        side = "two-sided" if hypothesis.side == "two-sided" else "one-sided"
        parts += [
            side if None in (hypothesis.at_least, hypothesis.at_most) else "against both limits",
            f"alpha {hypothesis.alpha:g}",
        ]
    if hypothesis.unit == "trial":
        parts.append("counting each trial as independent")
    elif hypothesis.cluster:
        parts.append(f"counting cases with the same {hypothesis.cluster} as one")
    else:
        parts.append("counting each case once")
    if hypothesis.pool:
        parts.append("averaged over the providers")
    others = f"any other tests in the family {hypothesis.family}"
    if hypothesis.family == SHARED_FAMILY:
        others = "the other confirmatory tests"
    if hypothesis.family and hypothesis.sequential:
        parts.append(f"sharing alpha equally with {others}")
    elif hypothesis.family:
        parts.append(f"corrected by Holm's method for {others}")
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
        )
        if providers > 1:
            said.append("With pool = true, the providers would share one verdict.")
    if judges := hypothesis.judged_by:
        said.append(
            f"This tests only the judgement of {_joined(judges)}, which may be biased. No audit by "
            "people has checked it."
        )
        if hypothesis.claim:
            said.append(
                f"The author's claim, \u201c{hypothesis.claim.removesuffix('.')}\u201d, follows "
                "only if that judgement is right."
            )
    return said


def verdict(hypothesis: TestedHypothesis, result: Result) -> str:
    """With whatever a reader must know who reads no further."""
    text, supported = _VERDICTS[result.verdict], result.verdict == "supported"
    if result.verdict in ("pending", "untestable"):
        return text
    said = []
    if supported and hypothesis.side == "two-sided" and hypothesis.test not in THRESHOLD_TESTS:
        no_effect = 1 if hypothesis.ratio else 0
        first, second = hypothesis.side_names
        said.append(f"higher for {second if (result.estimate or 0) < no_effect else first}")
    if (path := result.path) and (last := path.looks[-1]).cases < path.planned:
        of_all = f"{last.cases:,} of {plural(path.planned, result.sides[0].unit)}"
        said.append(f"stopped early after {of_all}")
        if not supported:
            said.append("as support had become unlikely")
    text += f": {', '.join(said)}" if said else ""
    if supported and result.cases_differ:
        text += ", but on different cases"
    if supported and result.turns_on_losses:
        text += ", but lost trials could change that"
    return f"Interim: {text[0].lower()}{text[1:]}" if result.pending else text


def finding(hypothesis: TestedHypothesis, result: Result, noun: str) -> str:
    """The evidence behind one verdict. `noun` is what the study counts."""
    return "".join(explanation(hypothesis, result, noun)[0])


def caveats(hypothesis: TestedHypothesis, result: Result, noun: str) -> list[str]:
    return ["".join(sentence) for sentence in explanation(hypothesis, result, noun)[1:]]


def explanation(hypothesis: TestedHypothesis, result: Result, noun: str) -> list[Sentence]:
    """The finding, then its caveats."""
    said = [list(_finding(hypothesis, result, noun))]
    if result.objection:
        said.append([f"It cannot be confirmatory: {OBJECTIONS[result.objection]}."])
    if result.verdict not in ("pending", "untestable"):
        if result.corrected:
            said.append(["By the model reviewers alone: ", *_sides(hypothesis, result), "."])
        said += _about_the_pairs(hypothesis, result)
        said += ([sentence] for sentence in _about_the_looks(result, noun))
        said += ([sentence] for sentence in _about_the_design(hypothesis, result))
        said += _about_the_gaps(hypothesis, result, noun)
    said += ([sentence] for sentence in _about_the_seen(hypothesis, result))
    return said


def _about_the_seen(hypothesis: TestedHypothesis, result: Result) -> Iterator[str]:
    if not (seen := result.seen):
        return
    cases = plural(seen.cases, "seen case")
    if result.objection != "seen":
        yield f"This leaves out {cases}, tried or answered before the hypothesis was last changed."
    if seen.estimate is not None and result.verdict != "pending":
        figure = effect(hypothesis, seen.estimate)
        if seen.low is not None:
            figure += f" ({effect(hypothesis, seen.low)} to {effect(hypothesis, seen.high)})"
        yield (
            f"On the {cases} alone, the estimate is {figure}. That confirms nothing, as it may "
            "flatter a choice that was made on them."
        )


def _finding(hypothesis: TestedHypothesis, result: Result, noun: str) -> Iterator[str]:
    if result.verdict == "pending":
        waiting = plural(result.pending, noun)
        # It may also wait for another test of its family, or for a later look.
        own = sum(side.pending + side.awaiting_review for side in result.sides) == result.pending
        yield "Up to " if result.path else ""
        yield Count(waiting, value="to come") if own else waiting
        yield " still to be run or reviewed."
        return
    if result.objection == "seen":
        yield "It has no unseen case to be tested on."
        return
    if result.verdict == "untestable":
        yield "It has too few counted trials, or none of the kind that its test needs."
        return
    kind, level = hypothesis.kind, f"{100 * (result.path or hypothesis).confidence:.4g}% interval"
    if result.corrected:
        yield "Corrected by people's labels"
        yield "" if hypothesis.compare else f": {amount(result.estimate, kind)}"
    else:
        yield from _sides(hypothesis, result)
    if not hypothesis.compare:
        yield f", {level} {interval(result, kind)}"
    else:
        yield f": {_comparison(hypothesis, result, level)}"
    if result.p is not None:
        yield f", {p_value(result.p)}"
        if result.p_adjusted != result.p:
            yield f" ({p_value(result.p_adjusted)} when corrected for the other tests)"
    yield "."


def _sides(hypothesis: TestedHypothesis, result: Result) -> Iterator[str]:
    # The two rates must be those whose difference is given.
    for n, side in enumerate(result.paired or result.sides):
        # Where each unit is one trial, "4/5" can lead to the four.
        which = {"value": "yes" if side.events and not side.by_trial else "counted"}
        which["count"] = plural(side.n, side.unit) if side.unit == "cluster" else ""
        if hypothesis.compare:
            which |= {"side": hypothesis.side_names[n], "pair": "used"}
            yield from (" against " if n else "", Name(hypothesis.side_names[n]), " ")
        yield f"{amount(side.estimate, hypothesis.kind)} ("
        yield Count(basis(side), **which)
        yield ")"


def _comparison(hypothesis: TestedHypothesis, result: Result, level: str) -> str:
    if hypothesis.ratio:
        text = f"a typical ratio of {times(result.estimate)}, or {change(result.estimate)}"
        ends = interval(result, "ratio")
    else:
        text = f"a difference of {gap(result.estimate, hypothesis.kind)}"
        ends = gap_interval(result, hypothesis.kind)
    return text if result.low is None else f"{text} ({level} {ends})"


def _about_the_pairs(hypothesis: TestedHypothesis, result: Result) -> Iterator[Sentence]:
    unit = result.sides[0].unit
    if pairs := result.pairs:
        noun = "pair" if unit == "trial" else unit

        def count(text: str, size: int, way: str) -> Count:
            """The comparison itself says how many cases it shows."""
            return Count(text, size, pair=way, count="" if unit == "case" else plural(size, noun))

        yield [
            "By the model reviewers, of " if result.corrected else "Of ",
            count(plural(pairs.n, noun), pairs.n, "paired"),
            ", ",
            Name(hypothesis.side_names[0]),
            " is ",
            count(f"higher in {pairs.wins:,}", pairs.wins, "higher"),
            ", ",
            count(f"lower in {pairs.losses:,}", pairs.losses, "lower"),
            " and ",
            count(f"tied in {pairs.ties:,}", pairs.ties, "tied"),
            ".",
        ]
    zero_pairs = result.totals.zero_pairs if result.totals else 0
    if result.paired:
        sides = list(zip(result.sides, result.paired, strict=True))
        units = sum(whole.n - used.n for whole, used in sides)
        trials = sum(whole.counted - used.counted for whole, used in sides)
        if zero_pairs:
            why = f": {plural(zero_pairs, 'pair')} with a value of 0, which gives no ratio"
            if trials > sum(len(members(side)) for side in hypothesis.compare) * zero_pairs:
                why += ", and the rest with no result on the other side"
            yield ["This leaves out ", Count(plural(trials, "trial"), pair="left out"), f"{why}."]
        elif units or trials:
            left = Count(plural(units, unit) if units else plural(trials, "trial"), pair="left out")
            yield ["This leaves out ", left, " with no result on the other side."]
    if totals := result.totals:
        yield [
            "The totals are ",
            f"{number(totals.first)} for ",
            Name(hypothesis.side_names[0]),
            f" and {number(totals.second)} for ",
            Name(hypothesis.side_names[1]),
            f", a ratio of {times(totals.first / totals.second)}.",
        ]
    if result.p_by_trial is not None:
        yield [f"If every trial were independent: {p_value(result.p_by_trial)}."]


def _about_the_gaps(hypothesis: TestedHypothesis, result: Result, noun: str) -> Iterator[Sentence]:
    if disputed := sum(side.disputed for side in result.sides):
        turns = result.verdict == "undetermined"
        outcome = "depends on who is right" if turns else "is the same whoever is right"
        count = Count(plural(disputed, noun), value="disputed")
        yield ["Reviewers disagreed on ", count, f". The verdict {outcome}."]
    if (ends := result.disputed_range) and ends.low != ends.high:
        low, high = effect(hypothesis, ends.low), effect(hypothesis, ends.high)
        yield [f"For now each counts as a no. Once settled, the figure could be {low} to {high}."]
    if lost := sum(side.lost for side in result.sides):
        could = "could not change" if result.robust_to_losses else "could change"
        yield [Count(plural(lost, f"lost {noun}"), value="lost"), f" {could} the verdict."]
    if hypothesis.ratio and (unknown := sum(side.unknown for side in result.sides)):
        yield ["No value was reported for ", Count(plural(unknown, noun), value="unknown"), "."]
    if any(map(lacks_the_slowest, result.sides)):
        yield ["The means leave out the slowest calls, which timed out."]
    if result.pending:
        count = Count(plural(result.pending, noun), value="to come")
        yield ["This may change, with ", count, " still to come."]


def _about_the_looks(result: Result, noun: str) -> Iterator[str]:
    """Say which threshold decided a sequential test, and what stopping saved."""
    if not result.path:
        return
    last, unit = result.path.looks[-1], result.sides[0].unit
    lead, to_support, to_go_on = (
        number(round(each, 2)) for each in (last.lead, last.lead_to_support, last.lead_to_go_on)
    )
    why = f"its lead in {unit}s was {lead}, and support needed {to_support}"
    if last.decision == "futile":
        why = f"its lead in {unit}s was {lead}, and to go on it needed {to_go_on}"
        if last.lead >= last.lead_to_go_on:
            why = f"the two sides had not differed in any {unit}"
    if last.decision == "go-on" or last.cases == result.path.planned:
        yield f"At look {last.number}, {why}."
    else:
        saved = sum(side.not_needed for side in result.sides)
        planned = sum(side.planned for side in result.sides)
        calls = plural(planned, "call" if noun == "trial" else noun)
        yield f"It stopped at look {last.number}, which saved {saved:,} of its {calls}: {why}."
    if last.decision == "futile":
        yield "Stopping without support does not show that there is no effect."
    yield (
        "Because the test could stop early, its interval is about twice as wide as usual, and may "
        "include 0 even when the hypothesis is supported. The verdict comes from the test."
    )


def _about_the_design(hypothesis: TestedHypothesis, result: Result) -> Iterator[str]:
    if result.cases_differ:
        yield "The two sides were given different cases, which may itself explain a difference."
    if found := result.corrected:
        yield Count(
            f"People labelled {found.audited:,} of {plural(found.n, result.sides[0].unit)}.",
            found.audited,
            among=LABELLED,
        )
    for member in result.pooled:
        alone = f"{member.provider} alone: {effect(hypothesis, member.estimate)}"
        if member.low is not None:
            alone += f" ({effect(hypothesis, member.low)} to {effect(hypothesis, member.high)})"
        yield f"{alone}."
