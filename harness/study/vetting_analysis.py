"""What can be found wrong with the measures, hypotheses, rubric and ladder before a freeze."""

from collections.abc import Iterable, Iterator

from harness.plurals import plural
from harness.settings import check_known
from harness.study.config import FILE, Config, all_measures, compares_arms, review_names
from harness.study.design import Design
from harness.study.draws import cluster_of, paired, spot_checked
from harness.study.hypotheses import OBJECTIONS, Hypothesis, Measure
from harness.study.rubric import LEAST_SPOT_CHECKED, MOST_CRITERIA, PREFERRED, Hidden, Rubric
from harness.study.rules import Rules
from harness.study.scope import PlannedTest, in_scope, planned_tests, reviewed_measures
from harness.study.tables import column_name
from harness.study.workload import check_workload

LEAST_SEQUENTIAL = 20


def case_tags(design: Design) -> list[str]:
    return sorted({tag for case in design.cases.values() for tag in case.tags})


def vet_analysis(design: Design) -> list[str]:
    """Raise ValueError, with the key, at the first fault, or give what deserves a warning."""
    config, ladder = design.config, design.config.ladder
    if config.review:
        _vet_rubric(design)
    _vet_measures_and_tests(design)
    if config.rules:
        _vet_rules(design, config.rules)
    if ladder and isinstance(ladder.at_least, dict):
        for trial in design.grid.values():
            if trial.phase in ladder.phases and trial.provider not in ladder.at_least:
                raise ValueError(f"ladder.at_least: give a share for {trial.provider}")
    check_workload(design, design.grid.values(), len(design.grid))
    _vet_clusters(design)
    _vet_spot_check(design)
    tests = planned_tests(design, design.grid.values())
    for test in tests:
        vet_planned(design, test)
    return [f"{FILE}: {doubt}" for doubt in dict.fromkeys(_doubts(design, tests))]


def _vet_measures_and_tests(design: Design) -> None:
    """Raise ValueError, with the key, unless the analysis names real things and can be run."""
    config, check_names, tags = design.config, design.check_names, case_tags(design)
    _distinct("measures", [measure.name for measure in config.measures])
    _distinct("hypotheses", [hypothesis.name for hypothesis in config.hypotheses])
    measures = all_measures(config, check_names)
    for number, measure in enumerate(config.measures, 1):
        key = f"measures[{number}]"
        check_known(f"{key}.tags", measure.tags, tags)
        if measure.graded_by:
            check_known(f"{key}.check", [measure.graded_by], [*check_names, *review_names(config)])
        if measure.hops == "all" and not design.hops:
            raise ValueError(f"{key}.hops: the study has no [chain]")
        if measure.k and measure.k > (most := max(t.repeat for t in design.grid.values())):
            raise ValueError(
                f"{key}.k: no case has more than {plural(most, 'repeat')}; raise repeats"
            )
        _vet_parts(f"{key}.all_of", measure, measures, config.measures[number - 1 :])
    reviewed = reviewed_measures(design)
    for number, hypothesis in enumerate(config.hypotheses, 1):
        key = f"hypotheses[{number}]"
        check_known(f"{key}.measure", [hypothesis.measure], measures)
        _vet_scope(key, hypothesis, config)
        if config.review and config.review.compare and hypothesis.measure in reviewed:
            _vet_pairwise_test(key, hypothesis, config.review.compare, config)
        _vet_test(key, hypothesis, measures[hypothesis.measure], config)
        if hypothesis.sequential:
            _vet_sequential(f"{key}.sequential", hypothesis, design)
    if config.ladder:
        check_known("ladder.measure", [config.ladder.measure], measures)
        measure = measures[config.ladder.measure]
        if measure.hops == "all" or not (measure.outcomes or measure.graded_by in check_names):
            raise ValueError("ladder.measure: choose a measure of one check, or of outcomes")


def _vet_parts(
    key: str, measure: Measure, measures: dict[str, Measure], later: tuple[Measure, ...]
) -> None:
    check_known(key, measure.all_of, measures)
    for part in (measures[name] for name in measure.all_of):
        if part in later:
            raise ValueError(
                f"{key}: declare {part.name} above the measure that names it in all_of"
            )
        if part.value or part.tags:
            raise ValueError(
                f"{key}: {part.name} has a value or tags, so it cannot be part of all_of"
            )


def _vet_scope(key: str, hypothesis: Hypothesis, config: Config) -> None:
    check_known(f"{key}.phase", [hypothesis.phase], config.phases)
    check_known(f"{key}.blocks", hypothesis.blocks, config.blocks)
    check_known(f"{key}.arms", hypothesis.arms, config.arms)
    check_known(f"{key}.providers", hypothesis.providers, config.all_providers)
    check_known(f"{key}.compare", hypothesis.compared, [*config.arms, *config.all_providers])
    if not hypothesis.compare:
        return
    factor = "arms" if compares_arms(config, hypothesis) else "providers"
    if hypothesis.averages_arms and factor == "providers":
        raise ValueError(f"{key}.compare: a side may be several arms, but only one provider")
    if hypothesis.pool and factor == "providers":
        raise ValueError(
            f"{key}.pool: it averages over the providers, so it cannot compare two of them"
        )
    if getattr(hypothesis, factor):
        raise ValueError(f"{key}.{factor}: compare already names the {factor}; leave this out")
    phase = config.phases[hypothesis.phase]
    blocks = [config.blocks[name] for name in _blocks(hypothesis, config)]
    run = [
        name
        for part in blocks or [phase]
        for name in getattr(phase, factor) or getattr(part, factor) or getattr(config, factor)
    ]
    check_known(f"{key}.compare, of the {factor} in its phase and blocks", hypothesis.compared, run)


def _blocks(hypothesis: Hypothesis, config: Config) -> Iterable[str]:
    return hypothesis.blocks or config.phases[hypothesis.phase].blocks or config.blocks


def _vet_test(key: str, hypothesis: Hypothesis, measure: Measure, config: Config) -> None:
    for limit in (hypothesis.at_most, hypothesis.at_least):
        if limit is not None and not measure.value and abs(limit) > 1:
            raise ValueError(f"{key}: write a rate as a share, such as 0.05 for 5%")
    if hypothesis.correlation is not None and not hypothesis.compare:
        raise ValueError(
            f"{key}.correlation: it says how alike the two sides of compare are, and there is no "
            "compare; remove it"
        )
    _vet_expected(f"{key}.expect", hypothesis, measure)
    if hypothesis.test not in ("fisher", "mcnemar"):
        return
    if measure.value:
        raise ValueError(f'{key}.test: {measure.name} is not a pass rate; use test = "permutation"')
    blocks = [config.blocks[name].repeats or config.repeats for name in _blocks(hypothesis, config)]
    repeats = config.phases[hypothesis.phase].repeats or max(blocks, default=config.repeats)
    if repeats > 1 and hypothesis.unit == "case" and measure.rule == "mean":
        raise ValueError(
            f"{key}.test: {hypothesis.test} needs a yes or no for each case, and there are "
            f'repeats; give the measure {measure.name} rule = "any", "majority" or "all", or use '
            'test = "permutation"'
        )


def _vet_expected(key: str, hypothesis: Hypothesis, measure: Measure) -> None:
    if not hypothesis.expect:
        return
    if not measure.value:
        if max(hypothesis.expect) > 1:
            raise ValueError(f"{key}: write a rate as a share, such as 0.05 for 5%")
    elif not (hypothesis.ratio or hypothesis.has_p_value):
        raise ValueError(
            f"{key}: for a value, power is computed only for a permutation test or a ratio; leave "
            "it out"
        )
    elif min(hypothesis.expect) == 0:
        raise ValueError(f"{key}: the values must be over 0")


def _vet_rules(design: Design, rules: Rules) -> None:
    check_known("rules.checks", rules.checks, design.check_names)
    if not (names := rules.chosen(design.check_names)):
        raise ValueError(
            "rules: the table would have no row; add [[checks]], or name some in checks"
        )
    measures = all_measures(design.config, design.check_names)
    for name in names:
        if measures[name].graded_by != name or measures[name].count != "passed":
            raise ValueError(
                f"rules: the measure {name} has the name of a check, but does not count its "
                "passes; rename the measure"
            )
    first, second = (
        {(t.provider, t.case) for t in design.grid.values() if (t.phase, t.arm) == (rules.phase, a)}
        for a in rules.compare
    )
    if first.isdisjoint(second):
        raise ValueError(
            f"rules.compare: no provider takes the same case under both arms in the phase "
            f"{rules.phase}; give the two arms the same cases, or name another phase"
        )


def _vet_pairwise_test(key: str, h: Hypothesis, arms: tuple[str, ...], config: Config) -> None:
    pair = f"{arms[0]} against {arms[1]}"
    if h.compare and {*h.compared} != {*arms}:
        raise ValueError(
            f'{key}.compare: the review judges only {pair}; write compare = ["{arms[0]}", '
            f'"{arms[1]}"], or use another measure'
        )
    if not h.compare and not {*(h.arms or config.arms)} <= {*arms}:
        raise ValueError(f"{key}.arms: the review judges only {pair}; name one or both of those")
    if h.test == "fisher":
        raise ValueError(
            f"{key}.test: fisher is for two unrelated groups, but one arm's win is the other's "
            'loss; use test = "mcnemar", or "permutation" if there are repeats'
        )
    if h.measure != PREFERRED:
        return
    if h.correlation is not None:
        raise ValueError(f"{key}.correlation: it follows from expect, as only one arm can win")
    if sum(h.expect) > 1 + 1e-9:
        raise ValueError(
            f"{key}.expect: these are the shares of pairs that each arm wins, so they cannot add "
            "up to more than 1"
        )


def _distinct(key: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{key}: two are named {name!r}; rename one")


def _vet_rubric(design: Design) -> None:
    config, cases, checks = design.config, design.cases, design.check_names
    if not (rubric := config.review):
        return
    check_known("review.reviewers", rubric.reviewers, config.all_providers)
    check_known("review.compare", rubric.compare, config.arms)
    if rubric.compare and not paired(design, design.grid.values()):
        raise ValueError(
            "review.compare: no provider takes the same case under both arms in one phase, so "
            "there is no pair to judge; give the two arms the same cases"
        )
    columns = sorted({column for case in cases.values() for column in case.cells} - {"id"})
    check_known("review.show", map(column_name, rubric.show or ()), columns)
    if rubric.facts:
        check_known("review.facts", [column_name(rubric.facts)], columns)
        for case in (case for case in cases.values() if not rubric.facts_of(case.cells)):
            raise ValueError(f"review.facts: case {case.id} has none; give it one to a line")
    if rubric.criteria:
        check_known("review.criteria", [column_name(rubric.criteria)], columns)
        _vet_criteria(design, rubric)
    if rubric.hops == "all" and not design.hops:
        raise ValueError("review.hops: only a [chain] has hops; remove the key")
    _vet_hidden(design, rubric.hide or ())
    for name in (name for name in review_names(config) if name in checks):
        raise ValueError(f"review: {name!r} is also the name of a check; rename one")
    for item in (item for item in rubric.items if item.check):
        check_known(f"review.items: {item.name}: check", [item.check or ""], checks)


def _vet_hidden(design: Design, hidden: tuple[Hidden, ...]) -> None:
    if hidden and not design.converses:
        raise ValueError("review.hide: only a [dialogue] has messages and tools; remove the key")
    if "reply" in hidden and not any(kind.confines for kind in design.kinds):
        raise ValueError('review.hide: only an [agent] has work to judge without its "reply"')


def _vet_criteria(design: Design, rubric: Rubric) -> None:
    counts = {name: len(rubric.criteria_of(case.cells)) for name, case in design.cases.items()}
    if not any(counts.values()):
        raise ValueError("review.criteria: no case has any; give a case one to a line")
    for name, count in counts.items():
        if count > MOST_CRITERIA:
            raise ValueError(f"review.criteria: case {name} has more than {MOST_CRITERIA}")


def _vet_sequential(key: str, hypothesis: Hypothesis, design: Design) -> None:
    config, phase = design.config, hypothesis.phase
    trials = [trial for trial in design.grid.values() if trial.phase == phase]
    if hypothesis.measure in reviewed_measures(design):
        raise ValueError(
            f"{key}: reviews come after a sweep, so they cannot stop it early; use a check"
        )
    if config.ladder and phase in config.ladder.phases:
        raise ValueError(f"{key}: {phase} is a level of the ladder, which needs all its trials")
    if spot_checked(design, trials):
        raise ValueError(f"{key}: an audit needs every case of the phase {phase}; remove one")
    arms = {t.arm for t in trials if in_scope(hypothesis, t.phase, t.block, t.provider, t.arm)}
    if len(arms) > 1 and not compares_arms(config, hypothesis):
        raise ValueError(
            f'{key}: two providers can stop early on only one test; choose one with arms = ["NAME"]'
        )


def _vet_clusters(design: Design) -> None:
    if column := design.config.cluster_column:
        cases = design.cases.values()
        check_known("cluster", [column_name(column)], sorted({c for e in cases for c in e.cells}))
        for case in cases:
            if not (cluster_of(case, column) or case.id in design.config.control_cases):
                raise ValueError(f"cluster: case {case.id} has no {column}; give every case one")


def _vet_spot_check(design: Design) -> None:
    rubric = design.config.review
    if rubric and rubric.audit and not spot_checked(design, design.grid.values()):
        noun = "clusters" if design.config.cluster else "cases"
        raise ValueError(f"review.audit: no phase has more than {rubric.audit} {noun}; lower it")


def vet_planned(design: Design, test: PlannedTest) -> None:
    """Raise ValueError, with the key, if a test has fewer cases than its method needs."""
    hypothesis = test.hypothesis
    key = f"hypotheses[{design.config.hypotheses.index(hypothesis) + 1}]"
    if hypothesis.sequential and test.n < LEAST_SEQUENTIAL:
        raise ValueError(
            f"{key}.sequential: it needs {LEAST_SEQUENTIAL} {test.unit}s on both sides, and has "
            f"{test.n}; add some, or leave it out"
        )
    if test.spot_checked is None:
        return
    if hypothesis.unit == "trial":
        raise ValueError(f"{key}.unit: an audit draws whole cases; leave unit out")
    if test.spot_checked < LEAST_SPOT_CHECKED:
        raise ValueError(
            f"{key}: the audit draws {test.spot_checked} of its {test.unit}s, and it needs "
            f"{LEAST_SPOT_CHECKED}; raise review.audit"
        )


def _doubts(design: Design, tests: list[PlannedTest]) -> Iterator[str]:
    stopping = {t.hypothesis.phase: t.hypothesis.name for t in tests if t.hypothesis.sequential}
    for test in tests:
        hypothesis, name = test.hypothesis, test.hypothesis.name
        if test.cases_differ and test.n:
            yield (
                f"the two sides of {name} share no case, so a difference may come from the cases "
                "themselves"
            )
        if hypothesis.label != "confirmatory":
            continue
        if why := hypothesis.objection(test.measure, test.related):
            yield f"{name} will be reported as exploratory: {OBJECTIONS[why]}"
        elif (other := stopping.get(hypothesis.phase, name)) != name:
            yield (
                f"if {other} stops early, {name} is exploratory wherever it needs trials that "
                "were skipped"
            )
