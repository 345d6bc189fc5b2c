"""Whether a study's analysis can be carried out, and in reasonable time.

The freeze asks, and so does whoever verifies a record, since a stranger's `study.toml` need not
have come through any freeze.
"""

from collections.abc import Collection, Mapping

from harness.settings import check_known
from harness.study.config import all_measures
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.hypotheses import Measure

MOST_HYPOTHESES = 1_000
MOST_PARTS, MOST_DEPTH = 1_000, 20
"""Of one measure, with every `all_of` in it written out."""
# A reading is one measure of one trial, which takes a microsecond or two.
_FREE_READINGS, _READINGS_PER_TRIAL, _READINGS_PER_ATTEMPT = 3_000_000, 10, 1_000
_READINGS_PER_FIGURE = 200


def check_measures(design: Design) -> dict[str, int]:
    """Each measure's number of parts. Raises ValueError, with the key, if one cannot be read."""
    config = design.config
    measures = all_measures(config, design.check_names)
    parts = {name: 1 for name, measure in measures.items() if not measure.all_of}
    depths = dict.fromkeys(parts, 0)
    for name, measure in measures.items():
        for part in (part for part in measure.all_of if part not in parts):
            raise ValueError(f"measures: {name} joins {part!r}, which is not declared above it")
        if measure.all_of:
            parts[name] = 1 + sum(parts[part] for part in measure.all_of)
            depths[name] = 1 + max(depths[part] for part in measure.all_of)
        if parts[name] > MOST_PARTS or depths[name] > MOST_DEPTH:
            raise ValueError(
                f"measures: {name} joins more than {MOST_PARTS:,} parts, or more than "
                f"{MOST_DEPTH} deep; simplify its all_of"
            )
    _check_readers(design, measures)
    return parts


def _check_readers(design: Design, measures: Mapping[str, Measure]) -> None:
    """Raise ValueError unless the hypotheses, rules and ladder can read what they name."""
    config = design.config
    if len(config.hypotheses) > MOST_HYPOTHESES:
        raise ValueError(f"hypotheses: there are more than {MOST_HYPOTHESES:,}; remove some")
    for number, hypothesis in enumerate(config.hypotheses, 1):
        if not (tested := measures.get(hypothesis.measure)):
            raise ValueError(f"hypotheses: there is no measure {hypothesis.measure!r}")
        if hypothesis.sequential and tested.value:
            raise ValueError(
                f"hypotheses: {hypothesis.name} is sequential, so it needs a rate, and not a value"
            )
        if hypothesis.ratio and not tested.value:
            raise ValueError(
                f"hypotheses[{number}].ratio: {tested.name} is a rate or a score, and a ratio "
                'needs a measure with a value, such as value = "tokens"'
            )
    if config.rules:
        check_known("rules.checks", config.rules.checks, design.check_names)
    for name in config.ablate.measures if config.ablate else ():
        if name not in measures:
            raise ValueError(f"ablate.measures: there is no measure {name!r}")
    if config.ladder and config.ladder.measure not in measures:
        raise ValueError(f"ladder.measure: there is no measure {config.ladder.measure!r}")


def check_workload(
    design: Design, trials: Collection[Trial], attempts: int, figures: bool = True
) -> None:
    """Raise ValueError if the work is out of all proportion to the record that asks for it.

    Without `figures`, it is only that of finding out which calls are due.
    """
    config, parts = design.config, check_measures(design)
    families = {design.family_of(each) for each in config.hypotheses if each.sequential} - {None}
    tested = (h for h in config.hypotheses if figures or design.family_of(h) in families)
    readers = sum(parts[each.measure] for each in tested)
    readers += sum(parts.values()) if figures else 0
    if figures and config.rules:
        readers += len(config.rules.chosen(design.check_names))
    if figures and config.ablate:
        readers += len(config.ablate.measures) * len(design.ablation.parts)
    readers += len(config.ladder.phases) if config.ladder else 0
    readers += len(config.review.reviewers) if config.review else 0
    allowed = _FREE_READINGS + _READINGS_PER_TRIAL * len(trials) + _READINGS_PER_ATTEMPT * attempts
    per_cell = _READINGS_PER_FIGURE + len(config.phases)
    if readers * len(trials) * (1 + per_cell) <= allowed:  # even if each trial is a cell of its own
        return
    cells = len({(t.phase, t.block, t.provider, t.arm) for t in trials})
    if readers * (len(trials) + cells * per_cell) > allowed:
        raise ValueError(
            f"{len(parts):,} measures and {len(config.hypotheses):,} hypotheses over "
            f"{len(trials):,} trials are too much to analyse for {attempts:,} attempts"
        )
