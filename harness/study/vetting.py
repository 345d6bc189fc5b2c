"""Everything about a design that can be found wrong before it is frozen."""

import itertools
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from harness.canonical import sha256
from harness.errors import InputError
from harness.plurals import plural
from harness.settings import check_known, nearest
from harness.study.ablating import vet_ablation
from harness.study.checks.check import Check, wanted_by_case
from harness.study.code import CODE_FILE, Hooks, StudyCodeError, run_check
from harness.study.config import (
    FILE,
    Block,
    Config,
    is_pilot,
)
from harness.study.design import Design
from harness.study.grid import HELD_OUT, Trial
from harness.study.hooks import Answer
from harness.study.schema import read_schema, vet_schema
from harness.study.tables import excerpt, header_hint
from harness.study.template import Template
from harness.study.variants import is_variant
from harness.study.vetting_analysis import case_tags, vet_analysis
from harness.study.work_checks import grader_of_work
from harness.study.worker import Worker

_CASES_AT_ONCE = 100  # so that the time limit on a job is none on the size of a table
_CHAT = re.compile(
    r"""\s*(?:\{\s*["']messages["']\s*:\s*)?\[\s*\{"""
    r"""(?=.*?["'](?:role|from)["']\s*:)(?=.*?["'](?:content|value|parts)["']\s*:)""",
    re.DOTALL,
)


def vet(design: Design, worker: Worker) -> list[str]:
    """Raise InputError at the first fault, or give what deserves a warning."""
    try:
        _vet_selections(design)
        _vet_controls(design)
        _vet_kinds(design, worker)
        _vet_schema(design)
        vet_messages(design)
        warnings = [*doubts(design), *_sent_as_text(design), *_unequal_prompts(design)]
        warnings += _vet_checks(design, worker)
        return [
            *warnings,
            *_unused_sample(design),
            *_try_code_checks(design, worker),
            *vet_ablation(design),
            *vet_analysis(design),
        ]
    except ValueError as error:
        raise InputError(f"{FILE}: {error}") from None


def _vet_selections(design: Design) -> None:
    config, cases, tags = design.config, design.cases, case_tags(design)
    parts: dict[str, Block] = {f"blocks.{name}": block for name, block in config.blocks.items()}
    parts |= {f"phases.{name}": phase for name, phase in config.phases.items()}
    for key, part in parts.items():
        check_known(f"{key}.cases", map(str, part.cases or ()), cases)
        check_known(f"{key}.tags", part.tags, tags)
        check_known(f"{key}.without_tags", part.without_tags, tags)
        if () in (part.providers, part.arms):
            raise ValueError(f"{key}: an empty list selects nothing; name some, or leave it out")
    _vet_arms_in_phases(config)
    used = {f"phases.{t.phase}" for t in design.grid.values()}
    used |= {f"blocks.{t.block}" for t in design.grid.values()}
    for key in sorted(parts.keys() - used):
        raise ValueError(f"{key}: it has no trials; check its providers, cases and tags")
    if not design.grid:
        raise ValueError("phases: the study has no trials")
    for name, phase in config.phases.items():
        for case in map(str, phase.cases or ()):
            if config.spares_held_out(name) and HELD_OUT in cases[case].tags:
                what = "a pilot" if is_pilot(name) else "an ablation"
                raise ValueError(
                    f"phases.{name}: the case {case} is tagged {HELD_OUT}, so {what} may not use "
                    "it; take it out of this phase"
                )


def _vet_arms_in_phases(config: Config) -> None:
    for name, phase in config.phases.items():
        blocks = config.blocks if phase.blocks is None else phase.blocks
        named = phase.arms or [arm for block in blocks for arm in config.blocks[block].arms or ()]
        for arm in named:
            if not config.arms[arm].runs_in(name):
                raise ValueError(
                    f"phases.{name}: it names the arm {arm}, which runs only in other phases; "
                    "name other arms here"
                )


def _unused_sample(design: Design) -> Iterator[str]:
    if not (size := design.config.sample):
        return
    drawn = design.cases.keys() - {*design.config.control_cases}
    if design.config.ablate:  # the phase that confirms it is added later
        drawn -= {name for name, case in design.cases.items() if HELD_OUT in case.tags}
    if (taken := drawn & {trial.case for trial in design.grid.values()}) != drawn:
        yield (
            f"{FILE}: sample draws {size:,} cases from the whole table, and the phases and blocks "
            f"take only {len(taken):,} of them"
        )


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
        schema = read_schema(design.text(file), file)
        for name in dict.fromkeys(map(design.called, design.grid.values())):
            if config.answer_mode_of(name) == "formatter":
                vet_schema(file, design.client(name).schema_faults(schema), name)


def _unequal_prompts(design: Design) -> Iterator[str]:
    """Of providers in different answer modes, only those in `direct` mode get the schema added."""
    config = design.config
    if not (config.schema and any(each.answer_mode for each in config.provider.values())):
        return
    first: dict[str, Trial] = {}
    for trial in (t for t in design.grid.values() if t.repeat == 1):
        other = first.setdefault(trial.id, trial)
        if other is not trial and design.message(other) != design.message(trial):
            yield (
                f"{other.provider} and {trial.provider} are sent different prompts, because only "
                '"direct" mode adds the schema. To send both the same, write {{ schema }} in the '
                "prompt"
            )
            return


def _vet_checks(design: Design, worker: Worker) -> Iterator[str]:
    for name, count in Counter(design.check_names).items():
        if count > 1:
            raise ValueError(f"checks: the name {name!r} is taken; give each check its own")
    columns = sorted({column for case in design.cases.values() for column in case.cells})
    for check in design.config.checks:
        key = f"checks: {check.name}"
        if grader_of_work(design, check):
            continue
        if check.reads_json and not design.config.schema:
            raise ValueError(f"{key}: it reads a JSON answer, so the study needs a schema")
        if not check.is_built_in:
            continue
        check_known(key, [check.column] if check.column else None, columns)
        yield from (f"{FILE}: {key} {doubt}" for doubt in _vet_expected(design, check, worker))


def _vet_expected(design: Design, check: Check, worker: Worker) -> Iterator[str]:
    column, cases = check.column or "", design.cases.values()
    cells = {c.id: {column: check.expected(c.cells)} for c in cases if check.applies(c.cells)}
    check.require_library()
    wanted: dict[str, list[str]] = {}
    for start in range(0, len(rows := list(cells.items())), _CASES_AT_ONCE):
        some = dict(rows[start : start + _CASES_AT_ONCE])
        if check.expected_pattern or check.needs_worker:
            found = worker.run(f"the check {check.name}", None, wanted_by_case, check, some)
        else:
            found = wanted_by_case(None, check, some)
        if isinstance(found, str):
            raise ValueError(f"checks: {check.name}: {found}")
        wanted |= found
    if blank := [case.id for case in cases if case.id not in cells]:
        yield (f"does not apply to {plural(len(blank), 'blank case')}, such as {blank[0]}")
    if lists := [case for case in cells if check.listed(cells[case][column])]:
        rule = "none" if check.kind == "excludes" else "any one"
        yield (
            f"reads a list in {plural(len(lists), 'case')}, such as {lists[0]}, and passes an "
            f"answer that has {rule} of its items"
        )
    letters = [case for case, values in wanted.items() if any(map(_is_letter, values))]
    if letters and check.kind in ("contains", "excludes"):
        yield (
            f"looks for a single letter in {plural(len(letters), 'case')}, such as {letters[0]}, "
            'and would find it in "a" or "I", or in an option that the answer rejects. For '
            'multiple choice, use kind = "choice"'
        )


def _is_letter(text: str) -> bool:
    """Of an alphabet: one Chinese character is a word."""
    letter = text.strip("()[].")
    return len(letter) == 1 and letter.lower() != letter.upper()


def _try_code_checks(design: Design, worker: Worker) -> Iterator[str]:
    """A check that raises costs a call, and a model can say anything."""
    if design.config.schema or design.converses:
        return
    trial = next(iter(design.grid.values()))
    answer = Answer("I cannot say.", design.cases[trial.case].cells, trial.arm, trial.hop)
    for name in design.code_checks:
        try:
            worker.run(f"the check {name}", design.code, run_check, name, pickle.dumps(answer))
        except StudyCodeError as error:
            yield (
                f"the check {name} cannot grade the answer {answer.text!r}, so a trial with that "
                f"answer would be lost: {error}"
            )


def vet_messages(design: Design) -> None:
    """Raise InputError, or ValueError for a fault in the study file."""
    # Of every provider, since any of them may judge, review or critique.
    providers = design.config.all_providers.items()
    rules = {name: design.client(name).message_rule(p, design.inputs) for name, p in providers}
    for trial in design.distinct_trials:
        _vet_placeholders(design, trial)
    for trial in (t for t in design.grid.values() if t.repeat == 1 or is_variant(design.config, t)):
        message, called = design.message(trial), design.called(trial)
        if not design.client(called).is_agent:
            for kind in (kind for kind in design.kinds if kind.confines):
                raise ValueError(
                    f"{kind.table}: {called} is not a CLI, so it has no tools or sandbox"
                )
            if design.keeps_vendor_prompt(trial.arm):
                raise ValueError(
                    f"vendor_prompt: {called} is not a CLI, so it has no system prompt of its own "
                    "to keep"
                )
        fault = rules[called](*message)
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
        alike = design.keeps_vendor_prompt(one) == design.keeps_vendor_prompt(other)
        if alike and shared and all(sent[one][key] == sent[other][key] for key in shared):
            yield f"the arms {one} and {other} send exactly the same text"
    for arm, digests in sent.items():
        file = config.templates(arm)[1]
        if len(design.cases) > 1 and len(digests) > 1 and len(set(digests.values())) == 1:
            yield f"{file}: every case sends the same text; write a column as {{{{ name }}}}"
        shown = design.template(file).names
        for check in config.checks:
            if check.is_built_in and check.entry.seeks_answer and check.column in shown:
                yield f"{file}: it shows the model {check.column}, which {check.name} looks for"


def _sent_as_text(design: Design) -> Iterator[str]:
    """What other tools would act on, and a model here would be shown as it stands."""
    arms = dict.fromkeys(trial.arm for trial in design.distinct_trials)
    files = (file for arm in arms for file in design.config.templates(arm) if file)
    plain = {file: t for file in files if isinstance(t := design.template(file), Template)}
    for file, template in plain.items():
        if logic := template.logic():
            yield (
                f"{file}, line {logic.line}: {excerpt(logic.text)} is sent as text; for conditions "
                "and loops, end the file's name in .j2"
            )
    for name in dict.fromkeys(name for template in plain.values() for name in template.names):
        chats = [c.id for c in design.cases.values() if _CHAT.match(c.cells.get(name, ""))]
        if chats:
            yield (
                f"the column {name} holds a list of chat messages in "
                f"{plural(len(chats), 'case')}, such as {chats[0]}. It is sent as text in one "
                "message, not as turns; to send only what was said, give that a column of its own"
            )


def _vet_placeholders(design: Design, trial: Trial) -> None:
    cells, variables = design.cases[trial.case].cells, design.variables(trial)
    for name in sorted(cells.keys() & variables.keys()):
        raise ValueError(f"{name!r} is both a variable and a column; rename one")
    values = design.values(trial)
    known = {*values, *design.supplied(trial)}
    for file in filter(None, design.config.templates(trial.arm)):
        template = design.template(file)
        for name in (name for name in template.given(values).names if name not in known):
            hint = header_hint(design.config.cases, cells, template.names)
            raise InputError(
                f"{file}, line {template.line_of(name)}: {{{{ {name} }}}} is not a column or "
                f"variable of case {trial.case}; {nearest(name, sorted(known))}{hint}"
            )


def _vet_balance(design: Design) -> None:
    if not (balance := design.config.balance):
        return
    lengths: dict[tuple[str, str, int | None], dict[str | None, int]] = {}
    for trial in design.distinct_trials:
        if is_variant(design.config, trial):
            continue
        if balance.arms is None or trial.arm in balance.arms:
            length = sum(map(len, design.message(trial)))
            lengths.setdefault((trial.phase, trial.case, trial.hop), {})[trial.arm] = length
    for (_, case, _), by_arm in lengths.items():
        short, long = min(by_arm, key=by_arm.__getitem__), max(by_arm, key=by_arm.__getitem__)
        if by_arm[long] > by_arm[short] * (1 + balance.within):
            raise ValueError(
                f"balance: in case {case}, arm {long} sends {by_arm[long]:,} characters and arm "
                f"{short} {by_arm[short]:,}, which is not within {balance.within:.0%}; even them "
                "out, or raise balance.within"
            )
