"""`hold_out`: a seeded share of the cases, set aside so that a choice can be confirmed on them.

The freeze writes the tag into each such case's `tags`, so nothing else needs to know whether a tag
was drawn or typed. A unit is a whole cluster, or else one case. An amendment keeps the units that
were held out before, and never adds one whose answers someone may have read.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from harness.errors import InputError
from harness.plurals import plural
from harness.study.config import FILE, Config
from harness.study.draws import cluster_of
from harness.study.grid import HELD_OUT, Case, draw


def hold_out(
    config: Config,
    cases: Mapping[str, Case],
    before: Mapping[str, Case],
    used: Collection[str],
    warnings: list[str],
) -> dict[str, Case]:
    """Return the cases, with the share that `hold_out` asks for tagged.

    `before` has the cases of the design that is being amended. `used` names those that have been
    tried, or are in a phase that has begun.
    """
    assert config.hold_out
    units = _units(config, cases)
    noun = "cluster" if config.cluster_column else "case"
    if len(units) < 2:
        raise InputError(f"{FILE}: hold_out: it takes two {noun}s to hold one out; add some")
    wanted = min(max(round(config.hold_out * len(units)), 1), len(units) - 1)

    def holding(names: Collection[str]) -> set[str]:
        return {unit for unit, members in units.items() if not members.isdisjoint(names)}

    earlier = holding(_tagged(before))
    in_use = holding(used)
    chosen = holding(_tagged(cases)) | (earlier & in_use)
    free = units.keys() - chosen - in_use - holding(_named_by_pilots(config))
    ranked = sorted(free, key=lambda unit: (unit not in earlier, draw(config, "hold-out", unit)))
    chosen.update(ranked[: max(wanted - len(chosen), 0)])
    why = "have been tried, are in a phase that has begun, or are named by a pilot"
    if not chosen:
        raise InputError(f"{FILE}: hold_out: all the {noun}s {why}; add new ones to hold out")
    if len(chosen) < wanted:
        warnings.append(
            f"{FILE}: hold_out asks for {plural(wanted, noun)}, and gets {len(chosen):,}, because "
            f"the others {why}"
        )
    held = {name for unit in chosen for name in units[unit]}
    return {name: _with_tag(case) if name in held else case for name, case in cases.items()}


def _units(config: Config, cases: Mapping[str, Case]) -> dict[str, set[str]]:
    """Group the cases by cluster. A control runs before all else, so it is never held out."""
    column, controls = config.cluster_column, config.control_cases
    units = defaultdict(set)
    for name, case in cases.items():
        if name not in controls:
            units[(column and cluster_of(case, column)) or name].add(name)
    return units


def _tagged(cases: Mapping[str, Case]) -> set[str]:
    return {name for name, case in cases.items() if HELD_OUT in case.tags}


def _named_by_pilots(config: Config) -> set[str]:
    pilots = (phase for name, phase in config.phases.items() if config.spares_held_out(name))
    return {str(case) for phase in pilots for case in phase.cases or ()}


def _with_tag(case: Case) -> Case:
    if HELD_OUT in case.tags:
        return case
    return Case({**case.cells, "tags": f"{case.cells.get('tags', '')} {HELD_OUT}".lstrip()})
