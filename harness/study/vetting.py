"""Everything about a design that can be found wrong before it is frozen."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from harness.canonical import sha256
from harness.errors import InputError
from harness.settings import check_known, nearest
from harness.study.checks import Answer
from harness.study.code import CODE_FILE, Hooks, StudyCodeError, run_check
from harness.study.config import (
    FILE,
    Block,
    Config,
    all_measures,
    compares_arms,
    is_pilot,
    review_names,
)
from harness.study.design import Design
from harness.study.grid import HELD_OUT, Trial
from harness.study.hypotheses import (
    Hypothesis,
    Measure,
)
from harness.study.schema import read_schema, vet_schema
from harness.study.tables import column_name
from harness.study.worker import Worker


def vet(design: Design, worker: Worker) -> list[str]:
    """Raise InputError at the first fault, or give what deserves a warning."""
    try:
        _vet_selections(design)
        _vet_controls(design)
        _vet_kinds(design, worker)
        _vet_schema(design)
        vet_messages(design)
        warnings = [*doubts(design), *_vet_checks(design), *_try_code_checks(design, worker)]
        _vet_registered_analysis(design)
        return warnings
    except ValueError as error:
        raise InputError(f"{FILE}: {error}") from None


def _tags(design: Design) -> list[str]:
    return sorted({tag for case in design.cases.values() for tag in case.tags})


def _vet_registered_analysis(design: Design) -> None:
    config, ladder = design.config, design.config.ladder
    if config.review:
        _vet_rubric(design)
    _vet_analysis(design)
    if ladder and isinstance(ladder.at_least, dict):
        for trial in design.grid.values():
            if trial.phase in ladder.phases and trial.provider not in ladder.at_least:
                raise ValueError(f"ladder.at_least: give a share for {trial.provider}")


def _vet_selections(design: Design) -> None:
    config, cases, tags = design.config, design.cases, _tags(design)
    parts: dict[str, Block] = {f"blocks.{name}": block for name, block in config.blocks.items()}
    parts |= {f"phases.{name}": phase for name, phase in config.phases.items()}
    for key, part in parts.items():
        check_known(f"{key}.cases", map(str, part.cases or ()), cases)
        check_known(f"{key}.tags", part.tags, tags)
        check_known(f"{key}.without_tags", part.without_tags, tags)
        if () in (part.providers, part.arms):
            raise ValueError(f"{key}: an empty list selects nothing; name some, or leave it out")
    used = {f"phases.{t.phase}" for t in design.grid.values()}
    used |= {f"blocks.{t.block}" for t in design.grid.values()}
    for key in sorted(parts.keys() - used):
        raise ValueError(f"{key}: it has no trials; check its providers, cases and tags")
    if not design.grid:
        raise ValueError("phases: the study has no trials")
    for name, phase in config.phases.items():
        for case in map(str, phase.cases or ()):
            if is_pilot(name) and HELD_OUT in cases[case].tags:
                raise ValueError(f"phases.{name}: the case {case} is {HELD_OUT} from pilots")


def _vet_controls(design: Design) -> None:
    controls = design.config.control_cases
    check_known("controls", controls, design.cases)
    first_phase: dict[str, str] = {}
    present = set()
    for trial in design.grid.values():
        if first_phase.setdefault(trial.provider, trial.phase) == trial.phase:
            present.add((trial.provider, trial.case))
    for provider, phase in first_phase.items():
        for case in controls:
            if (provider, case) not in present:
                raise ValueError(
                    f"controls: {case} must run before any other call to {provider}, "
                    f"so it belongs in the phase {phase}"
                )


def _vet_kinds(design: Design, worker: Worker) -> None:
    roles = worker.run(CODE_FILE, design.code, Hooks.names)
    for kind in design.registry.kinds:
        for role in kind.hooks:
            if role in roles and design.kind(kind) is None:
                raise ValueError(f"study.py has a @harness.{role}, so add a [{kind.table}] table")
    for each in design.kinds:
        each.vet(design, worker)


def _vet_schema(design: Design) -> None:
    config = design.config
    if file := config.schema:
        schema = read_schema(design.inputs[file], file)
        answering = dict.fromkeys(map(design.called, design.grid.values()))
        for name in answering if config.answer_mode == "formatter" else ():
            vet_schema(file, design.client(name).schema_faults(schema), name)


def _vet_checks(design: Design) -> Iterator[str]:
    for name, count in Counter(design.check_names).items():
        if count > 1:
            raise ValueError(f"checks: the name {name!r} is taken; give each check its own")
    columns = sorted({column for case in design.cases.values() for column in case.cells})
    for check in design.config.checks:
        key = f"checks: {check.name}"
        if check.reads_json and not design.config.schema:
            raise ValueError(f"{key}: it reads a JSON answer, so the study needs a schema")
        if not check.is_built_in:
            continue
        check_known(key, [check.column] if check.column else None, columns)
        blank = [case.id for case in design.cases.values() if not check.expected(case.cells)]
        for each in (each for each in design.cases.values() if check.expected(each.cells)):
            try:
                check.vet(check.expected(each.cells))
            except ValueError as error:
                raise ValueError(f"{key}: case {each.id}: {error}") from None
        if blank:
            yield f"{FILE}: {key} does not apply to {len(blank)} blank case(s), such as {blank[0]}"


def _try_code_checks(design: Design, worker: Worker) -> Iterator[str]:
    """A check that raises costs a call, and a model can say anything."""
    if design.config.schema or design.converses:
        return
    trial = next(iter(design.grid.values()))
    answer = Answer("I cannot say.", design.cases[trial.case].cells, trial.arm, trial.hop)
    for name in design.code_checks:
        try:
            worker.run(f"the check {name}", design.code, run_check, name, answer)
        except StudyCodeError as error:
            yield f"the check {name} would lose a call that answers {answer.text!r}: {error}"


def vet_messages(design: Design) -> None:
    """Raise InputError, or ValueError for a fault in the study file."""
    # Of every provider, since any of them may judge, review or critique.
    providers = design.config.all_providers.items()
    rules = {name: design.client(name).message_rule(p, design.inputs) for name, p in providers}
    for trial in design.distinct_trials:
        _vet_placeholders(design, trial)
    for trial in (t for t in design.grid.values() if t.repeat == 1):
        message = design.message(trial)
        fault = rules[design.called(trial)](*message)
        if fault or not message.prompt.strip():
            raise InputError(f"case {trial.case}: its {fault or 'prompt is blank'}; change it")
    _vet_balance(design)


def doubts(design: Design) -> Iterator[str]:
    """What is allowed, but would waste the whole study if it is a slip."""
    config = design.config
    if design.converses:  # its setup and counterpart may tell cases and arms apart
        return
    sent: dict[str | None, dict[object, str]] = defaultdict(dict)
    for t in design.distinct_trials:
        sent[t.arm][t.phase, t.case, t.hop] = sha256("\0".join(design.message(t)))
    for one, other in itertools.combinations(sent, 2):
        shared = sent[one].keys() & sent[other].keys()
        if shared and all(sent[one][key] == sent[other][key] for key in shared):
            yield f"the arms {one} and {other} send exactly the same text"
    for arm, digests in sent.items():
        file = config.templates(arm)[1]
        if len(design.cases) > 1 and len(digests) > 1 and len(set(digests.values())) == 1:
            yield f"{file}: every case sends the same text; write a column as {{{{ name }}}}"
        shown = design.template(file).names
        for check in config.checks:
            if check.kind in ("contains", "equals", "number") and check.column in shown:
                yield f"{file}: it shows the model {check.column}, which {check.name} looks for"


def _vet_placeholders(design: Design, trial: Trial) -> None:
    cells, variables = design.cases[trial.case].cells, design.variables(trial)
    for name in sorted(cells.keys() & variables.keys()):
        raise ValueError(f"{name!r} is both a variable and a column; rename one")
    known = {*cells, *variables}
    known.update(*(kind.placeholders(design, trial, None) for kind in design.kinds))
    for file in filter(None, design.config.templates(trial.arm)):
        template = design.template(file)
        for name in (name for name in template.names if name not in known):
            raise InputError(
                f"{file}, line {template.line_of(name)}: {{{{ {name} }}}} is no column or variable "
                f"of case {trial.case}; {nearest(name, sorted(known))}"
            )


def _vet_balance(design: Design) -> None:
    if not (balance := design.config.balance):
        return
    lengths: dict[tuple[str, str, int | None], dict[str | None, int]] = {}
    for trial in design.distinct_trials:
        if balance.arms is None or trial.arm in balance.arms:
            length = sum(map(len, design.message(trial)))
            lengths.setdefault((trial.phase, trial.case, trial.hop), {})[trial.arm] = length
    for (_, case, _), by_arm in lengths.items():
        short, long = min(by_arm, key=by_arm.__getitem__), max(by_arm, key=by_arm.__getitem__)
        if by_arm[long] > by_arm[short] * (1 + balance.within):
            raise ValueError(
                f"balance: in case {case}, arm {long} sends {by_arm[long]:,} characters and arm "
                f"{short} {by_arm[short]:,}, which is not within {balance.within:.0%}"
            )


def _vet_analysis(design: Design) -> None:
    """Raise ValueError, with the key, unless the analysis names real things and can be run."""
    config, check_names, tags = design.config, design.check_names, _tags(design)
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
        _vet_parts(f"{key}.all_of", measure, measures, config.measures[number - 1 :])
    for number, hypothesis in enumerate(config.hypotheses, 1):
        key = f"hypotheses[{number}]"
        check_known(f"{key}.measure", [hypothesis.measure], measures)
        _vet_scope(key, hypothesis, config)
        _vet_test(key, hypothesis, measures[hypothesis.measure], config)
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
            raise ValueError(f"{key}: declare {part.name!r} above the measure that joins it")
        if part.value or part.tags:
            raise ValueError(f"{key}: {part.name!r} has a value or tags, so it cannot be joined")


def _vet_scope(key: str, hypothesis: Hypothesis, config: Config) -> None:
    check_known(f"{key}.phase", [hypothesis.phase], config.phases)
    check_known(f"{key}.blocks", hypothesis.blocks, config.blocks)
    check_known(f"{key}.arms", hypothesis.arms, config.arms)
    check_known(f"{key}.providers", hypothesis.providers, config.all_providers)
    check_known(f"{key}.compare", hypothesis.compare, [*config.arms, *config.all_providers])
    if not hypothesis.compare:
        return
    factor = "arms" if compares_arms(config, hypothesis) else "providers"
    if getattr(hypothesis, factor):
        raise ValueError(f"{key}.{factor}: compare has chosen the {factor}; leave this out")
    phase = config.phases[hypothesis.phase]
    blocks = [config.blocks[name] for name in _blocks(hypothesis, config)]
    run = [
        name
        for part in blocks or [phase]
        for name in getattr(phase, factor) or getattr(part, factor) or getattr(config, factor)
    ]
    check_known(f"{key}.compare, of the {factor} in its phase and blocks", hypothesis.compare, run)


def _blocks(hypothesis: Hypothesis, config: Config) -> Iterable[str]:
    return hypothesis.blocks or config.phases[hypothesis.phase].blocks or config.blocks


def _vet_test(key: str, hypothesis: Hypothesis, measure: Measure, config: Config) -> None:
    for limit in (hypothesis.at_most, hypothesis.at_least):
        if limit is not None and not measure.value and abs(limit) > 1:
            raise ValueError(f"{key}: write a rate as a share, such as 0.05 for 5%")
    if measure.value and hypothesis.expect:
        raise ValueError(f"{key}.expect: power is computed for rates only")
    if hypothesis.test not in ("fisher", "mcnemar"):
        return
    if measure.value:
        raise ValueError(f'{key}.test: {measure.name} is no rate; use test = "permutation"')
    blocks = [config.blocks[name].repeats or config.repeats for name in _blocks(hypothesis, config)]
    repeats = config.phases[hypothesis.phase].repeats or max(blocks, default=config.repeats)
    if repeats > 1 and hypothesis.unit == "case" and measure.rule == "mean":
        raise ValueError(
            f"{key}.test: {hypothesis.test} needs a yes or no for each case, and there are "
            f'repeats; give the measure {measure.name} rule = "any", "majority" or "all", or use '
            'test = "permutation"'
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
    columns = sorted({column for case in cases.values() for column in case.cells} - {"id"})
    check_known("review.show", map(column_name, rubric.show), columns)
    if rubric.facts:
        check_known("review.facts", [column_name(rubric.facts)], columns)
        for case in (case for case in cases.values() if not rubric.facts_of(case.cells)):
            raise ValueError(f"review.facts: case {case.id} has none; give it one to a line")
    if rubric.hops == "all" and not design.hops:
        raise ValueError("review.hops: only a [chain] has hops; remove the key")
    if rubric.hide and not design.converses:
        raise ValueError("review.hide: only a [dialogue] has messages and tools; remove the key")
    for name in (name for name in rubric.measure_names if name in checks):
        raise ValueError(f"review: {name!r} is also the name of a check; rename one")
    for item in (item for item in rubric.items if item.check):
        check_known(f"review.items: {item.name}: check", [item.check or ""], checks)
