"""The lines of `study.toml` that test trimmed files against the whole ones, on unseen cases.

They only add tables, so they can go at the end of the file as it stands. The new arm runs in the
new phase alone, and no phase that has begun gains or loses a trial.
"""

import json
import statistics
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

from msgspec import structs

from harness.analysis.ablation import Ablated, PartEffect, Reading, pairs_of, readings
from harness.analysis.chances import World, power
from harness.analysis.measures import matched
from harness.analysis.versions import Version
from harness.errors import InputError
from harness.plurals import plural
from harness.report.grades import Labels
from harness.report.report import Report
from harness.settings import Settings, parse_toml
from harness.study.ablate import HALF
from harness.study.config import FILE, MAIN, Arm, Block, Config, Phase, all_measures
from harness.study.design import Design
from harness.study.draws import unit_of
from harness.study.grid import HELD_OUT, chosen_by
from harness.study.hypotheses import Hypothesis, Measure, Side
from harness.study.inputs import working_copy
from harness.study.seen import read_cases
from harness.study.text import decode
from harness.study.tries import disclose, tried_cases
from harness.study.variants import Part

_WANTED_POWER = 0.8
_WIDEST_MARGIN = 90
"""In points. Beyond it, "no worse" would say nothing."""
_NO_CASES = (
    "No case is left that has not been run or tried, so these files cannot be confirmed yet. Add "
    f"new cases, tag them {HELD_OUT}, amend, and trim again."
)


@dataclass(frozen=True)
class Confirmation:
    lines: str = ""
    phase: str | None = None
    hypotheses: Sequence[str] = ()
    notes: Sequence[str] = ()


class _Outlook(NamedTuple):
    """What the ablation leads one to expect of a rate, if trimming changes nothing."""

    n: int
    rate: float
    correlation: float


def confirmation(
    report: Report, ablated: Ablated, effects: list[PartEffect], arm: Arm, dropped: Sequence[Part]
) -> Confirmation:
    """`arm` uses the trimmed files. Raises InputError if `study.toml` could not take the lines."""
    frozen = report.analysis.frozen
    data = working_copy(frozen.root, FILE)
    text = frozen.design.text(FILE) if data is None else decode(data, FILE)
    config, _ = frozen.registry.read(text)
    configs = [config, *(design.config for design in frozen.designs)]
    name = _free("confirm", [phase for each in configs for phase in each.phases])
    arms = _arms(config, ablated, arm, name)
    providers = tuple(dict.fromkeys(each.provider for each in effects))
    phase, cases = _phase(report, ablated, (*arms,), providers)
    if not cases:
        return Confirmation(notes=[_NO_CASES])
    cost = _tokens(config, frozen.design)
    cheaper = Hypothesis(
        f"{next(iter(arms))}-is-cheaper",
        cost.name,
        "permutation",
        claim="The shorter files use fewer tokens than the whole ones.",
        label="confirmatory",
        compare=(*arms,),
        side="less",
        phase=name,
        ratio=True,
    )
    kept = [each for each in effects if each.part not in {part.name for part in dropped}]
    hypotheses, notes, wanted = [cheaper], [], Labels(report, ()).wanted
    for version in _guarded(report, ablated, config):
        found = (_outlook(report, ablated.phase, version, each, kept, cases) for each in providers)
        bound = _narrowest(cheaper, version.name, wanted.get(version.name), [*filter(None, found)])
        if bound:
            hypotheses.append(bound)
        notes.append(_said_of(version.name, bound, len(cases)))
    taken = [each.name for each in config.hypotheses]
    hypotheses = [structs.replace(each, name=_free(each.name, taken)) for each in hypotheses]
    tables = [_table(f"[arms.{n}]", each) for n, each in arms.items() if n not in config.arms]
    if "phases" not in parse_toml(text, FILE):
        tables.append(f"[phases.{MAIN}]\n")
    tables.append(_table(f"[phases.{name}]", phase))
    if cost not in config.measures:
        tables.append(_table("[[measures]]", cost))
    tables += (_table("[[hypotheses]]", each) for each in hypotheses)
    lines = "\n" + "\n".join(tables)
    _check_fit(text, lines)
    return Confirmation(lines, name, [each.name for each in hypotheses], notes)


def _free(name: str, taken: Collection[str]) -> str:
    used = {each.lower() for each in taken}
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each.lower() not in used)


def _arms(config: Config, ablated: Ablated, trimmed: Arm, phase: str) -> dict[str, Arm]:
    """Return the trimmed arm and then the whole one, which is the study's own if it has one."""
    arms = {_free("trimmed", config.arms): structs.replace(trimmed, phases=(phase,))}
    whole, name = structs.replace(ablated.design.config.arms[HALF], phases=None), ablated.ablate.arm
    if name and config.arms.get(name) == whole:
        return arms | {name: whole}
    return arms | {_free("whole", config.arms): structs.replace(whole, phases=(phase,))}


def _phase(
    report: Report, ablated: Ablated, arms: tuple[str, ...], providers: tuple[str, ...]
) -> tuple[Phase, list[str]]:
    """Return a phase like the ablation's on cases that nobody has seen, and those cases.

    They are the held-out ones or, in a study that holds none out, any that are left.
    """
    frozen, record = report.analysis.frozen, report.analysis.record
    design, like = frozen.design, ablated.design.config.phases[ablated.phase]
    answered = {trial.case for key, trial in frozen.trials.items() if record.attempts(key)}
    tried = tried_cases(disclose(frozen.root, frozen.manifests[-1].tries))
    seen = read_cases(design, {design: {*answered, *tried, *design.config.control_cases}})
    held_out = [name for name, case in design.cases.items() if HELD_OUT in case.tags]
    taken = chosen_by(
        list(design.cases.values()),
        structs.replace(like, cases=None, without_tags=(*{*like.without_tags} - {HELD_OUT},)),
    )
    blocks = design.config.blocks
    names = blocks if like.blocks is None else like.blocks
    fitting = {
        case.id
        for block in [blocks[name] for name in names if name in blocks] or [Block()]
        for case in chosen_by(taken, block)
    }
    cases = [name for name in held_out or design.cases if name in fitting and name not in seen]
    phase = Phase(
        providers=providers, arms=arms, repeats=1, blocks=like.blocks, variables=like.variables
    )
    if cases == held_out:
        return structs.replace(phase, tags=(HELD_OUT,)), cases
    return structs.replace(phase, cases=tuple(cases)), cases


def _tokens(config: Config, design: Design) -> Measure:
    """Return the study's measure of all its tokens, or a new one."""
    hops: Literal["all", "last"] = "all" if design.hops else "last"
    for measure in config.measures:
        if (measure.value, measure.tags, measure.hops) == ("tokens", (), hops):
            return measure
    taken = all_measures(config, [*design.check_names, *(each.name for each in config.checks)])
    return Measure(_free("tokens", taken), value="tokens", hops=hops)


def _guarded(report: Report, ablated: Ablated, config: Config) -> list[Version]:
    """Return the rates that must not get worse: the ablation's, and an agent's hidden tests.

    A pairwise review is left out, since it judges only the arms that it names.
    """
    analysis, design = report.analysis, report.analysis.frozen.design
    own = (name for kind in design.kinds for name in kind.own_checks())
    names = {*(reading.version.name for reading in readings(analysis, ablated)), *own}
    known = all_measures(config, design.check_names)
    is_pairwise = bool(config.review and config.review.compare)
    return [
        version
        for version in analysis.measures(ablated.phase)
        if version.name in names and version.name in known and version.defined.bounded
        if not (is_pairwise and version.defined.verdicts)
    ]


def _outlook(
    report: Report,
    phase: str,
    version: Version,
    provider: str,
    kept: Sequence[PartEffect],
    cases: Sequence[str],
) -> _Outlook | None:
    """Return None if the measure had no value in any pair of the provider's trials."""
    design, tags = report.analysis.frozen.design, version.defined.measure.tags
    sides = pairs_of(report.analysis, phase, Reading(version, None, "extended"), provider)
    half, mirror = (side.values("trial") for side in matched(sides))
    if not half:
        return None
    first, second = list(half.values()), [mirror[place] for place in half]
    # A part was in half of the trials, and will now be in all of them.
    own = (each for each in kept if (each.measure, each.provider) == (version.name, provider))
    gain = sum(each.estimate or 0 for each in own if each.verdict != "unclear") / 2
    rate = min(max(statistics.fmean(first + second) + gain, 0.02), 0.98)
    varies = len(set(first)) > 1 and len(set(second)) > 1
    correlation = max(statistics.correlation(first, second), 0) if varies else 0
    tagged = (name for name in cases if not tags or not design.cases[name].tags.isdisjoint(tags))
    units = len({unit_of(design, name) for name in tagged})
    n = round(units * len(half) / len(sides[0].planned))
    return _Outlook(n, round(rate, 2), round(correlation, 2))


def _no_worse(cheaper: Hypothesis, measure: str, wanted: bool | None, points: int) -> Hypothesis:
    """`wanted` says whether more of the measure is better. If that is not known, neither way is."""
    side: Side = "two-sided" if wanted is None else "greater" if wanted else "less"
    how = "different" if wanted is None else "worse"
    return structs.replace(
        cheaper,
        name=f"{cheaper.compare[0]}-is-no-worse-on-{measure}",
        measure=measure,
        test="bound",
        claim=f"On {measure}, the shorter files are at most {plural(points, 'point')} {how}.",
        side=side,
        at_least=None if side == "less" else -points / 100,
        at_most=None if side == "greater" else points / 100,
        ratio=False,
    )


def _narrowest(
    cheaper: Hypothesis, measure: str, wanted: bool | None, outlooks: Sequence[_Outlook]
) -> Hypothesis | None:
    """Return the bound with the least margin that every provider is likely to meet."""

    def chance(bound: Hypothesis, outlook: _Outlook) -> float:
        world = World((outlook.rate,) * 2, outlook.correlation)
        return power(bound, world, outlook.n, bound.tail, unpaired=False) if outlook.n else 0

    for points in range(1, _WIDEST_MARGIN + 1) if outlooks else ():
        bound = _no_worse(cheaper, measure, wanted, points)
        hardest = min(outlooks, key=partial(chance, bound))
        if chance(bound, hardest) >= _WANTED_POWER:
            return structs.replace(
                bound, expect=(hardest.rate,) * 2, correlation=hardest.correlation
            )
    return None


def _said_of(measure: str, bound: Hypothesis | None, cases: int) -> str:
    if not bound:
        return (
            f"{plural(cases, 'case')} cannot show by any margin that {measure} is no worse, so "
            "nothing here tests that. Hold out more cases."
        )
    points = round(100 * abs(bound.at_least or bound.at_most or 0))
    return (
        f"With {plural(cases, 'case')}, the margin on {measure} is {plural(points, 'point')}. A "
        "smaller loss could go unnoticed, and only more cases can narrow that."
    )


def _table(header: str, settings: Settings) -> str:
    """Write the keys that are not at their defaults."""
    lines = [header]
    for field in structs.fields(settings):
        value = getattr(settings, field.name)
        if value != field.default and value != {}:
            lines.append(f"{field.name} = {_toml(value)}")
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    """JSON spells text, numbers and lists as TOML does."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _check_fit(text: str, lines: str) -> None:
    try:
        tomllib.loads(text + lines)
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"{FILE}: it writes its arms, phases, measures or hypotheses inline, after an equals "
            "sign, and TOML lets nothing be added to those. Write them as tables, such as "
            "[[measures]], and trim again"
        ) from None
