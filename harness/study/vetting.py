"""Everything about a design that can be found wrong before it is frozen."""

from collections import Counter
from collections.abc import Iterator

from harness.errors import InputError
from harness.grading.answer import Answer
from harness.profiles import load_profile
from harness.settings import nearest
from harness.streams.allowlist import load_allowlist
from harness.study.analysis import vet_analysis
from harness.study.code import StudyCodeError
from harness.study.config import FILE, Block, check_known, is_pilot
from harness.study.design import PACKAGE, PREVIOUS, Design
from harness.study.grid import HELD_OUT, Trial
from harness.study.rubric import vet_rubric
from harness.study.schema import read_schema, vet_schema
from harness.study.tables import column_name


def vet(design: Design) -> list[str]:
    """Raise InputError at the first fault, or give what deserves a warning."""
    try:
        _vet_selections(design)
        _vet_controls(design)
        _vet_dialogue(design)
        _vet_providers(design)
        _vet_placeholders(design)
        _vet_balance(design)
        warnings = [*_vet_checks(design), *_try_code_checks(design)]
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
    from harness.study.tools import load_tools

    load_tools(design)
    if dialogue.max_turns > 1 and not code.one("counterpart"):
        raise ValueError("dialogue: more than one turn needs a @harness.counterpart in study.py")
    if code.one("counterpart") is None and dialogue.judge:
        raise ValueError("dialogue: a judge is called by a @harness.counterpart in study.py")


def _vet_providers(design: Design) -> None:
    config = design.config
    file = config.schema or ""
    schema = read_schema(design.inputs[file], file) if file else None
    for provider in config.all_providers.values():  # judges, reviewers and critics too
        if provider.client != "openai-api":
            profile, allowlist = provider.data_files
            load_profile(design.inputs[profile], profile, provider.profile)
            load_allowlist(design.inputs[allowlist], allowlist)
    if schema is not None and config.answer_mode == "formatter":
        for name in dict.fromkeys(map(design.called, design.grid.values())):
            vet_schema(schema, file, client=config.all_providers[name].client, provider=name)


def _distinct_trials(design: Design) -> list[Trial]:
    """One trial for each text that the study sends."""
    return list({(t.phase, t.case, t.arm, t.hop): t for t in design.grid.values()}.values())


def _vet_placeholders(design: Design) -> None:
    chain = design.config.chain
    for trial in _distinct_trials(design):
        cells, variables = design.cases[trial.case].cells, design.variables(trial)
        for name in cells.keys() & variables.keys():
            raise ValueError(f"{name!r} is both a variable and a column; rename one")
        known = {*cells, *variables, *([PACKAGE] if design.package(trial.case) else [])}
        if chain:
            check_known("chain.source", [column_name(chain.source)], cells)
            known = {*variables, PREVIOUS}
        for file in filter(None, design.config.templates(trial.arm)):
            _vet_template(design, file, known, trial)
        if chain and PREVIOUS not in design.templates(trial.arm)[1].names:
            raise ValueError("chain: the prompt needs {{ previous }}, the text that is handed on")
        if not design.message(trial).prompt.strip():
            raise InputError(f"case {trial.case}: its prompt is blank; fill it in or remove it")


def _vet_template(design: Design, file: str, known: set[str], trial: Trial) -> None:
    template = design.template(file)
    for name in template.names:
        if name in known:
            continue
        cause = f"is no column or variable of case {trial.case}; {nearest(name, sorted(known))}"
        if trial.hop and name in design.cases[trial.case].cells:
            cause = "would show the case to every hop, which may see only {{ previous }}"
        raise InputError(f"{file}, line {template.line_of(name)}: {{{{ {name} }}}} {cause}")


def _vet_balance(design: Design) -> None:
    if not (balance := design.config.balance):
        return
    lengths: dict[tuple[str, str, int | None], dict[str | None, int]] = {}
    for trial in _distinct_trials(design):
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


def _vet_checks(design: Design) -> Iterator[str]:
    for name, count in Counter(design.check_names).items():
        if count > 1:
            raise ValueError(f"checks: the name {name!r} is taken; give each check its own")
    columns = sorted({column for case in design.cases.values() for column in case.cells})
    for check in design.config.checks:
        key = f"checks: {check.name}"
        if (check.field or check.kind == "evidence") and not design.config.schema:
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
            design.code.call(check, answer)
        except StudyCodeError as error:
            yield f"the check {name} would lose a call that answers {answer.text!r}: {error}"
