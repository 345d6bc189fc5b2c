"""An ablation in the terminal: its parts and what it could find, and then what it found."""

import textwrap
from collections import defaultdict

from harness.analysis.ablation import PartEffect
from harness.analysis.ablation_power import SPREADS, AblationPlan, Reach
from harness.cli.common import print_table, say
from harness.plurals import plural
from harness.report.wording import ablation as wording
from harness.report.wording import p_value, percent


def print_parts(plan: AblationPlan) -> None:
    """Providers share a paragraph where their figures are the same."""
    say()
    say(f"The phase {plan.phase} ablates {len(plan.parts)} parts:")
    rows = ([n, p.name, p.bytes, ", ".join(p.files)] for n, p in enumerate(plan.parts, 1))
    print_table(("", "part", "bytes", "in"), rows)
    if plan.always_kept:
        say(f"Always kept, since a case is filled in there: {', '.join(plan.always_kept)}")
    paragraphs = defaultdict(list)
    for reach in plan.reach:
        about = reach.measure, plural(reach.n, reach.unit), _prospect(reach)
        paragraphs[about].append(reach.provider)
    for (measure, size, text), providers in paragraphs.items():
        say()
        say(f"{measure} for {', '.join(providers)}: {size}{' each' if providers[1:] else ''}")
        for line in textwrap.wrap(text, 96):
            say(f"  {line}")


def _prospect(reach: Reach) -> str:
    if reach.n < reach.least_n:
        return (
            "That is too few for any part ever to be found. Even one that decides every pair "
            f"needs {plural(reach.least_n, reach.unit)}, and repeats cannot stand in for them."
        )
    start = "The smallest effect of a part that it has an 80% chance to find is"
    if ratios := reach.smallest_ratios:
        usual, wide = (percent(ratio - 1, 0) for ratio in ratios)
        return (
            f"{start} {usual} more, if the logarithm's spread between runs is {SPREADS[0]}, or "
            f"{wide} more at {SPREADS[1]}."
        )
    if gap := reach.smallest_difference:
        points = round(100 * gap)
        lower = (100 - points) // 2
        return f"{start} {points} points, as in {lower + points}% against {lower}%."
    return "No effect, however large, has an 80% chance of being found."


def print_effects(effects: list[PartEffect]) -> None:
    """Print the clear effects. The page has every figure."""
    for phase in dict.fromkeys(each.phase for each in effects):
        own = [each for each in effects if each.phase == phase]
        say()
        say(f"Ablation in phase {phase}: {wording.headline(own)}")
        if clear := [each for each in own if each.verdict != "unclear"]:
            header = ("part", "provider", "finding", "effect", "95% interval", "adjusted")
            print_table(header, map(_row, clear))
        named = {each.part for each in clear}
        unclear = dict.fromkeys(each.part for each in own if each.part not in named)
        if unclear and not all(each.pending for each in own):
            say(f"Unclear: {'; '.join(unclear)}")
            say(wording.MAY_STILL_MATTER)
        for sentence in wording.basis(own):
            say(sentence)


def _row(effect: PartEffect) -> list[str]:
    return [
        effect.part,
        effect.provider,
        f"{effect.verdict} {effect.measure}",
        wording.size(effect),
        wording.interval(effect),
        p_value(effect.p_adjusted),
    ]
