"""A comparison in words, the same in the terminal and on the page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from harness.analysis.change import ALPHA, UnitChange
from harness.analysis.figures import Figure
from harness.plurals import first_few
from harness.report.calls import Calls, JudgeCalls
from harness.report.compare.comparison import Comparison, MeasureChange, RunFacts, SettingChange
from harness.report.compare.series import Series
from harness.report.wording import (
    amount,
    gap,
    gap_interval,
    losses,
    p_value,
    plural,
    tally,
)
from harness.study.config import MAIN
from harness.study.rubric import PREFERRED

VERDICTS = {
    "worse": "Worse",
    "better": "Better",
    "lower": "Lower",
    "higher": "Higher",
    "unclear": "No clear change",
    "untestable": "Nothing to pair",
}
METHOD = (
    "The runs are ordered by date. Each is compared with the first and with the one before it, "
    "case by case. Only the repeats that have a result "
    "in both runs are used, and no lost trial is filled in. A change is called clear if a "
    "two-sided paired permutation test gives p of 0.05 or less, after Holm's correction for "
    "looking at several figures. The main figures are corrected together, and the others apart; "
    "so are the comparisons with the first run, and those with a later one. "
    "Each 95% interval stands alone, with no such correction. This comparison is not among the "
    "study's registered hypotheses, and it speaks only of these cases and prompts."
)
ON_VERDICTS = (
    "Two runs can reach different verdicts by chance alone. To see whether anything has changed, "
    "read the comparison by case."
)
_MOST_NAMED = 3
Finding = Literal["worse", "better", "mixed", "changed", "unclear", "too-few"]


@dataclass(frozen=True)
class Answer:
    """Whether one provider did worse in one run than in an earlier one."""

    run: str
    against: str
    provider: str
    verdict: Finding
    headline: str
    details: list[str]


def answers(comparison: Comparison) -> list[Answer]:
    runs = {run.name: run for run in comparison.runs}
    asked = dict.fromkeys((c.against, c.run, c.provider) for c in comparison.changes if c.main)
    return [_answer(comparison, runs[first], runs[run], who) for first, run, who in asked]


def worse_in_latest(comparison: Comparison) -> list[Answer]:
    """Return each answer by which the latest run did worse on a main figure."""
    latest = comparison.runs[-1].name
    return [a for a in answers(comparison) if a.run == latest and a.verdict in ("worse", "mixed")]


def _answer(comparison: Comparison, first: RunFacts, run: RunFacts, provider: str) -> Answer:
    two = first.name, run.name
    own = [c for c in comparison.changes if (c.against, c.run) == two and c.provider == provider]
    swaps = [each for each in comparison.settings if (each.against, each.run) == two]
    answering = {each.provider for each in comparison.changes}
    swaps = [s for s in swaps if s.provider == provider or s.grades or s.provider not in answering]
    main = [each for each in own if each.main]
    clear, verdicts = [each for each in main if each.direction], {each.verdict for each in main}
    who = f"the script that stood in for {provider}" if comparison.mode == "rehearsal" else provider
    runs = f"in {run.name} than in {first.name}"
    # With n cases, p is at least 2 / 2^n, and Holm's first step multiplies it by the tests.
    family = (c for c in comparison.changes if comparison.is_step(c) == comparison.is_step(main[0]))
    tests = sum(each.main and each.p is not None for each in family)
    can_tell = any(
        each.p is not None and tests * 2 * 0.5 ** len(each.units) <= ALPHA for each in main
    )
    verdict: Finding
    if {"worse", "better"} <= verdicts:
        verdict, headline = (
            "mixed",
            f"Mixed: {who} did worse in some ways {runs}, and better in others",
        )
    elif "worse" in verdicts:
        verdict, headline = "worse", f"Worse: {who} did worse {runs}"
    elif "better" in verdicts:
        verdict, headline = "better", f"Better: {who} did better {runs}"
    elif clear:
        verdict, headline = "changed", f"Changed: {who} answered differently {runs}"
    elif can_tell:
        verdict, headline = "unclear", f"No clear change for {who} from {first.name} to {run.name}"
    else:
        verdict, headline = "too-few", f"Too few cases to tell whether {who} did worse {runs}"
    headline = _qualified(headline, clear or main, main, swaps)
    details = [
        *(_moved(comparison, clear) if clear else _room(comparison, main)),
        *_doubts(comparison, main),
        *map(swapped, swaps),
        *_causes(first, run, provider, bool(clear), bool(swaps)),
    ]
    if others := [subject(comparison, each) for each in own if each.direction and not each.main]:
        details.append(f"Among the other figures, these changed clearly: {_some(others)}.")
    return Answer(run.name, first.name, provider, verdict, f"{headline}.", details)


def _qualified(
    headline: str,
    deciding: list[MeasureChange],
    main: list[MeasureChange],
    swaps: list[SettingChange],
) -> str:
    """Add what a reader must know before acting on the headline."""
    buts = []
    if any(each.robust_to_losses is False for each in deciding):
        buts.append("lost trials could change that")
    if any(each.grades for each in swaps):
        buts.append("the model that judged the answers changed too")
    if buts:
        headline += f", but {' and '.join(buts)}"
    if any(_awaited(each.before) or _awaited(each.after) for each in main):
        headline = f"So far, {headline[0].lower()}{headline[1:]}"
    return headline


def _some(names: list[str]) -> str:
    return "; ".join(first_few(names, _MOST_NAMED))


def _went(comparison: Comparison, change: MeasureChange) -> str:
    before, after = (amount(side.estimate, change.kind) for side in (change.before, change.after))
    return f"{subject(comparison, change)} went from {before} to {after}"


def _moved(comparison: Comparison, clear: list[MeasureChange]) -> Iterator[str]:
    worst_first = sorted(clear, key=lambda each: each.verdict != "worse")
    yield f"By more than chance explains, {_some([_went(comparison, c) for c in worst_first])}."


def _room(comparison: Comparison, main: list[MeasureChange]) -> Iterator[str]:
    """How much worse the later run looks, and could be, for all that no change is clear."""

    def loss(change: MeasureChange, *figures: float | None) -> float:
        return max((1 if change.better == "lower" else -1) * (each or 0) for each in figures)

    said, ranked = "That does not show that nothing changed", [c for c in main if c.better]
    if ranked:
        seen = max(ranked, key=lambda each: loss(each, each.estimate))
        if loss(seen, seen.estimate) > 0:
            is_disputed = seen.before.disputed or seen.after.disputed
            doubt = " or the disputed reviews" if is_disputed else ""
            yield f"At worst, {_went(comparison, seen)}, which chance{doubt} could explain."
        widest = max(ranked, key=lambda each: loss(each, each.low, each.high))
        if (room := loss(widest, widest.low, widest.high)) > 0:
            size = gap(room, widest.kind).removeprefix("+")
            what = subject(comparison, widest)
            said += f": these cases cannot rule out that {what} got up to {size} worse"
    yield f"{said}."


def _awaited(side: Figure) -> int:
    return side.pending + side.awaiting_review


def _doubts(comparison: Comparison, main: list[MeasureChange]) -> Iterator[str]:
    sides = [side for each in main for side in (each.before, each.after)]
    said = {
        f"Some {comparison.noun}s are still to be run or reviewed. Finish them before you draw a "
        "conclusion: looking again and again makes a false alarm likelier.": any(
            map(_awaited, sides)
        ),
        f"Some {comparison.noun}s were lost, and are left out.": any(side.lost for side in sides),
        "Reviewers disagree on some answers. The figures count those as no, and a change is "
        "clear only if it holds however they are ruled.": any(side.disputed for side in sides),
        "A run stopped early, so only the cases that both reached are compared. Stopping on a "
        "result can tilt that run's figures.": any(side.not_needed for side in sides),
        "The share of pairs that an arm wins stays the same if both arms get worse alike.": any(
            each.measure == PREFERRED for each in main
        ),
        "Models judged these answers, so a change in the reviewers would show here too. No audit "
        "corrects these figures.": any(each.model_labelled for each in main),
    }
    return (text for text, applies in said.items() if applies)


def swapped(change: SettingChange) -> str:
    before, after = (name or "its default" for name in (change.before, change.after))
    role = ", which also judges," if change.grades else ""
    return (
        f"The {change.setting} asked of {change.provider}{role} was changed from {before} in "
        f"{change.against} to {after} in {change.run}."
    )


def _causes(
    first: RunFacts, run: RunFacts, provider: str, changed: bool, is_swapped: bool
) -> Iterator[str]:
    """Say what is known to differ between the runs, since a comparison cannot name a cause."""
    before, after = first.calls.get(provider), run.calls.get(provider)
    if not (before and after):
        return
    facts = (
        ("model", before.models, after.models),
        ("CLI version", before.client_versions, after.client_versions),
    )
    for what, a, b in facts:
        if a.keys() != b.keys():
            yield f"The {what} was {_names(a)} in {first.name}, and {_names(b)} in {run.name}."
    if changed:
        if same := [what for what, a, b in facts if a and a.keys() == b.keys()]:
            yield f"The runs report the same {' and '.join(same)}."
        if is_swapped:
            yield "The CLI, the account or the service could also play a part."
        else:
            yield "The cause could be the model, the CLI, the account or the service."


def _names(seen: Mapping[str, int]) -> str:
    return ", ".join(seen) or "not reported"


def place(comparison: Comparison, change: MeasureChange) -> str:
    """Its phase, block and arm, where they need saying."""
    several = {each.phase for each in comparison.changes if each.main == change.main} != {MAIN}
    named = {"phase": several and change.phase, "block": change.block, "arm": change.arm}
    return ", ".join(f"{factor} {name}" for factor, name in named.items() if name)


def subject(comparison: Comparison, change: MeasureChange) -> str:
    where = place(comparison, change)
    name = f"\u201c{change.measure}\u201d"
    return f"{name} ({where})" if where else name


def whose(comparison: Comparison, change: MeasureChange) -> str:
    return ", ".join(filter(None, (change.provider, place(comparison, change))))


def course(series: Series) -> str:
    """Give a figure's value in each run."""
    kind = series.change.kind
    return ", ".join(f"{amount(p.estimate, kind)} in {p.run.name}" for p in series.points)


def tables(comparison: Comparison, main: bool) -> list[list[MeasureChange]]:
    """Group the changes by pair of runs and by measure."""
    found: dict[tuple[str, str, str], list[MeasureChange]] = {}
    for each in comparison.changes:
        if each.main == main:
            found.setdefault((each.run, each.against, each.measure), []).append(each)
    return list(found.values())


def labels(change: MeasureChange) -> list[str]:
    applying = {"model-labelled": change.model_labelled, "provisional": change.provisional}
    return [label for label, applies in applying.items() if applies]


def limits(change: MeasureChange) -> str:
    return gap_interval(change, change.kind)


def chance(change: MeasureChange) -> str:
    said = p_value(change.p_adjusted)
    return said if change.p_adjusted == change.p else f"{said} after correction"


def moved(change: MeasureChange) -> list[UnitChange]:
    """The cases that changed, the worst first."""
    sign = -1 if change.better == "lower" else 1
    return sorted((u for u in change.units if u.change), key=lambda unit: sign * unit.change)


def counts(change: MeasureChange) -> str:
    fell, rose = (sum(sign * unit.change > 0 for unit in change.units) for sign in (-1, 1))
    whole = plural(len(change.units), change.before.unit)
    return f"{whole}: {fell:,} fell, {rose:,} rose"


def value(change: MeasureChange, number: float) -> str:
    """Of one case."""
    is_yes_or_no = change.kind == "rate" and number in (0, 1) and not change.before.by_trial
    return ("yes" if number else "no") if is_yes_or_no else amount(number, change.kind)


def gaps(comparison: Comparison, change: MeasureChange) -> str:
    """What a change leaves out or is unsure of."""
    said = []
    for name, side in ((change.against, change.before), (change.run, change.after)):
        lost = {f"lost ({status})": count for status, count in side.lost_by_status.items()}
        rest = {"still to come": _awaited(side), "disputed": side.disputed, "unknown": side.unknown}
        if left := tally(lost | rest):
            said.append(f"{name}: {left}")
    if change.unpaired:
        said.append(
            f"{plural(change.unpaired, comparison.noun)} answered in only one run, and left out"
        )
    if change.robust_to_losses is False:
        said.append("the lost ones could change the result")
    if change.direction and (change.low or 0) <= 0 <= (change.high or 0):
        said.append("the interval is more cautious than the test, which is why it still includes 0")
    return "; ".join(said)


def callers(run: RunFacts) -> Iterator[tuple[str, str, str]]:
    """Each provider that was called, with its models and its CLI's versions."""
    roles: dict[str, Mapping[str, Calls | JudgeCalls]] = {
        "": run.calls,
        " (judge)": run.judge_calls,
        " (reviewer)": run.side_calls,
    }
    for role, providers in roles.items():
        for name, made in providers.items():
            yield name + role, _names(made.models), _names(made.client_versions)


def standing(run: RunFacts) -> str:
    trials = run.trials
    rest = tally({"still to run": trials.pending, "not needed": trials.not_needed})
    counted = f"{trials.counted:,} of {plural(trials.planned, 'trial')} counted"
    return ", ".join(filter(None, (counted, losses(trials), rest)))
