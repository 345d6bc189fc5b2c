"""An ablation's effects and findings as words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.numbers import NO_FIGURE, change, gap, gap_interval, times

if TYPE_CHECKING:
    from harness.analysis.ablation import PartEffect

MAY_STILL_MATTER = (
    "\u201cUnclear\u201d does not mean useless. A part that no measure covers may still matter, "
    "and so may one whose effect is too small for these trials to show."
)


def size(effect: PartEffect) -> str:
    """Spell an estimate, such as "+40.0 points" or "20% more"."""
    if effect.kind == "ratio":
        return change(effect.estimate)
    return gap(effect.estimate, effect.kind)


def interval(effect: PartEffect) -> str:
    if effect.low is None:
        return NO_FIGURE
    if effect.kind == "ratio":
        return f"{times(effect.low)} to {times(effect.high)} times"
    return gap_interval(effect, effect.kind)


def finding(effect: PartEffect) -> str:
    if effect.pending:
        return "pending"
    return effect.verdict if effect.n else "no figure"


def labels(effect: PartEffect) -> list[str]:
    applying = {"post hoc": effect.post_hoc, "model-labelled": effect.model_labelled}
    return [label for label, applies in applying.items() if applies]


def basis(effects: Sequence[PartEffect]) -> Iterator[str]:
    """Say where a measure's figures rest on less than was planned, or on less than a fact."""
    readings = {(each.provider, each.measure): each for each in effects}
    waiting = {each.provider: each.pending for each in readings.values() if each.pending}
    for provider, pending in waiting.items():
        yield f"{provider} has {plural(pending, 'trial')} to come, and no findings until then."
    for (provider, measure), each in readings.items():
        if each.pairs < each.planned_pairs and not each.pending:
            yield (
                f"For {provider}, {measure} rests on {each.pairs:,} of "
                f"{plural(each.planned_pairs, 'pair')}. In the others a trial was lost, or has no "
                "value to compare."
            )
    for measure in dict.fromkeys(each.measure for each in effects if each.post_hoc):
        yield f"{measure} is post hoc: it was added or changed after answers had come in."
    for measure in dict.fromkeys(each.measure for each in effects if each.model_labelled):
        yield f"{measure} is as model reviewers judged it."


def headline(effects: Sequence[PartEffect]) -> str:
    parts = {each.part for each in effects}
    found = {each.part for each in effects if each.verdict != "unclear"}
    if found:
        return f"{len(found)} of the {len(parts)} parts had a clear effect on a measure."
    if all(each.pending for each in effects):
        return f"There are {len(parts)} parts, and their trials have not all been run."
    return f"None of the {len(parts)} parts had a clear effect on a measure."


def given(parts: Mapping[str, bool]) -> str:
    """Say which parts a trial was given, as in "2 of the 4 parts: Tone; Testing"."""
    names = [name for name, is_given in parts.items() if is_given]
    count = f"{len(names)} of the {len(parts)} parts"
    return f"{count}: {'; '.join(names)}" if names else count
