"""Everything about a design that can be found wrong before it is frozen."""

from collections import Counter
from collections.abc import Iterator

from harness.errors import InputError
from harness.grading.answer import Answer, run_check
from harness.study.analysis import vet_analysis
from harness.study.code import StudyCodeError
from harness.study.config import FILE, Block, check_known, is_pilot
from harness.study.design import Design
from harness.study.grid import HELD_OUT
from harness.study.messages import distinct_trials, doubts, vet_messages
from harness.study.rubric import vet_rubric
from harness.study.schema import read_schema, vet_schema
from harness.study.time_limit import time_limit


def vet(design: Design) -> list[str]:
    """Raise InputError at the first fault, or give what deserves a warning."""
    try:
        _vet_selections(design)
        _vet_controls(design)
        _vet_dialogue(design)
        _vet_schema(design)
        vet_messages(design)
        warnings = [*doubts(design), *_vet_checks(design), *_try_code_checks(design)]
        _vet_registered_analysis(design)
        return warnings
    except ValueError as error:
        raise InputError(f"{FILE}: {error}") from None


def _tags(design: Design) -> list[str]:
    return sorted({tag for case in design.cases.values() for tag in case.tags})


def _vet_registered_analysis(design: Design) -> None:
    config, ladder = design.config, design.config.ladder
    if config.review:
        vet_rubric(config, design.cases, design.check_names)
    vet_analysis(config, design.check_names, _tags(design))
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


def _vet_dialogue(design: Design) -> None:
    dialogue, code = design.config.dialogue, design.code
    if not dialogue:
        for role in ("tool", "setup", "counterpart"):
            if code.all(role):
                raise ValueError(f"study.py has a @harness.{role}, so add a [dialogue] table")
        return
    from harness.study.scene import set_scene

    # Once a phase has begun its setup cannot be mended, so it is tried now for every trial.
    for trial in distinct_trials(design):
        try:
            set_scene(design, trial)
        except StudyCodeError as error:
            raise InputError(f"{error}, in the setup of {trial.id}") from None
    if dialogue.max_turns > 1 and not code.one("counterpart"):
        raise ValueError("dialogue: more than one turn needs a @harness.counterpart in study.py")
    if code.one("counterpart") is None and dialogue.judge:
        raise ValueError("dialogue: a judge is called by a @harness.counterpart in study.py")


def _vet_schema(design: Design) -> None:
    config = design.config
    if file := config.schema:
        schema = read_schema(design.inputs[file], file)
        answering = dict.fromkeys(map(design.called, design.grid.values()))
        for name in answering if config.answer_mode == "formatter" else ():
            vet_schema(schema, file, client=config.all_providers[name].client, provider=name)


def _vet_checks(design: Design) -> Iterator[str]:
    for name, count in Counter(design.check_names).items():
        if count > 1:
            raise ValueError(f"checks: the name {name!r} is taken; give each check its own")
    columns = sorted({column for case in design.cases.values() for column in case.cells})
    for check in design.config.checks:
        key = f"checks: {check.name}"
        if check.reads_json and not design.config.schema:
            raise ValueError(f"{key}: it reads a JSON answer, so the study needs a schema")
        if check.kind == "evidence":
            for case in (case for case in design.cases if design.package(case) is None):
                raise ValueError(f"{key}: case {case} has no package; name one, or a corpus")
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


def _try_code_checks(design: Design) -> Iterator[str]:
    """A check that raises costs a call, and a model can say anything."""
    if design.config.schema or design.config.dialogue:
        return
    trial = next(iter(design.grid.values()))
    answer = Answer("I cannot say.", design.cases[trial.case].cells, trial.arm, trial.hop)
    for name, check in design.code.all("check").items():
        try:
            with time_limit(design.config.limits.timeout_seconds, name):
                design.code.call(run_check, check, answer)
        except StudyCodeError as error:
            yield f"the check {name} would lose a call that answers {answer.text!r}: {error}"
