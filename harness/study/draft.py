"""From a working folder to a draft of everything that a freeze would store."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.canonical import pretty
from harness.errors import InputError
from harness.study.code import CODE_FILE, Hooks, StudyCode
from harness.study.config import FILE, Config
from harness.study.design import CASES, INPUTS, RESOLVED, Design, Kind, Registry, Rows
from harness.study.grid import Case, identify
from harness.study.inputs import Inputs
from harness.study.store import Files
from harness.study.tables import column_name, read_table
from harness.study.template import Template
from harness.study.text import decode
from harness.study.vetting import vet
from harness.study.worker import Worker

T = TypeVar("T")
Cells = dict[str, str]
ByPhaseAndArm = dict[str, dict[str, Cells]]


@dataclass(frozen=True)
class Draft:
    design: Design
    scripted: bool
    """Whether it has a scripted model."""
    authored: dict[str, bytes]
    """The inputs that come from the working folder, not from the harness."""
    warnings: tuple[str, ...]


@contextmanager
def drafted(
    root: Path, registry: Registry, before: Design | None = None, *, rebuilding: bool = False
) -> Iterator[Draft]:
    """Read and vet the study in `root`, as the successor of `before` if that is given.

    Its code runs from a scratch copy that lasts as long as the block, so a file that the freeze
    would leave out is missed now rather than during a call.
    """
    inputs = Inputs(root, before.inputs if before else {}, rebuilding)
    if not inputs.has(FILE):
        raise InputError(f"there is no {FILE} here; start with `harness init DIR`, or use --study")
    config, kinds = registry.read(inputs.read(FILE, FILE))
    warnings = list(decode(inputs.files[FILE], FILE, frozen=inputs.is_frozen(FILE))[1])
    placeholders = _read_texts(inputs, config, kinds, warnings)
    inputs.read_code()
    for entry in config.files:
        for name in inputs.below(entry, f"{FILE}: files"):
            inputs.read(name, f"{FILE}: files")
    if config.cases:
        inputs.read(config.cases, f"{FILE}: cases")
    seconds = config.limits.timeout_seconds
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch, Worker(seconds) as worker:
        folder = Path(scratch)
        if CODE_FILE in inputs.files:
            copy_files(inputs.files, folder / INPUTS)
        code = StudyCode.among(inputs.files, folder / INPUTS)
        roles = worker.run(CODE_FILE, code, Hooks.names)
        made, variables = _run_hooks(config, code, roles, worker)
        columns = placeholders - _not_columns(kinds, variables)
        cases = _read_cases(inputs, config, kinds, made, columns, warnings)
        gathered = [kind.gather(inputs, config, cases, before) for kind in kinds]
        warnings += _left_out(inputs)
        resolved = {
            "checks": roles.get("check", []),
            "variables": variables,
        }
        every_input = inputs.read_client_data() | inputs.files
        files = {INPUTS + name: data for name, data in every_input.items()}
        for each in gathered:
            files |= each.files
            resolved |= each.resolved
            cases = {name: case for name, case in cases.items() if name not in each.left_out}
            warnings += each.warnings
        files[RESOLVED] = pretty(resolved)
        files[CASES] = pretty([case.cells for case in cases.values()])
        held = Files.in_memory(files, {path for each in gathered for path in each.executable})
        design = Design(held, folder, before.number + 1 if before else 0, registry)
        warnings += vet(design, worker)
        yield Draft(design, "scripted_model" in roles, inputs.files, tuple(dict.fromkeys(warnings)))


def copy_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _read_texts(
    inputs: Inputs, config: Config, kinds: Sequence[Kind], warnings: list[str]
) -> set[str]:
    """Read the prompts and the schema, and give the names of the placeholders in them."""
    names: set[str] = set()
    arms: list[str | None] = [*config.arms] or [None]
    for arm in arms:
        system, prompt = config.templates(arm)
        where = f"{FILE}: arms.{arm}" if arm else FILE
        if not prompt and not any(kind.default_prompt for kind in kinds):
            raise InputError(f'{where}: no prompt is named; add prompt = "prompt.md"')
        for file in filter(None, (system, prompt)):
            text, notes = decode(inputs.read(file, where), file, frozen=inputs.is_frozen(file))
            warnings += notes
            names.update(Template(text).names)
    if config.schema:
        inputs.read(config.schema, f"{FILE}: schema")
    return names


def _not_columns(kinds: Sequence[Kind], variables: ByPhaseAndArm) -> set[str]:
    """The placeholders that are filled from elsewhere, so no table should be expected to have."""
    names = {name for by_arm in variables.values() for each in by_arm.values() for name in each}
    for kind in kinds:
        names.update(kind.supplies)
        for hop in kind.planned_hops():
            names.update(["hop", *["words"] * bool(hop.words), *map(column_name, hop.variables)])
    return names


def _left_out(inputs: Inputs) -> Iterator[str]:
    if names := inputs.left_out():
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        yield (
            f"not frozen, because a name that starts with a dot may hold secrets: "
            f"{', '.join(map(repr, names[:20]))}{more}. To freeze one, add it to `files`"
        )


def _read_cases(
    inputs: Inputs,
    config: Config,
    kinds: Sequence[Kind],
    made: list[Cells],
    columns: set[str],
    warnings: list[str],
) -> dict[str, Case]:
    rows: Rows = []
    if file := config.cases:
        expect = columns | {check.column for check in config.checks if check.column}
        data, frozen = inputs.files[file], inputs.is_frozen(file)
        table = read_table(data, file, sheet=config.sheet, expect=expect, frozen=frozen)
        warnings += table.warnings
        rows += [(row.place, row.cells) for row in table.rows]
    rows += [(f"{CODE_FILE}, case {n}", cells) for n, cells in enumerate(made, 1)]
    for kind in kinds:
        rows = kind.case_rows(inputs, config, rows, warnings)
    if not rows:
        raise InputError(f'{FILE}: there are no cases; name a file with rows in cases = "..."')
    return identify(rows)


def _as_cells(values: Mapping[str, object]) -> dict[str, str]:
    """Cells are text, wherever they come from: anything else becomes its JSON."""
    cells = {
        column_name(name): str.__str__(value)  # a subclass would not exist outside the worker
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
    if isinstance(tags := values.get("tags"), list | tuple):
        cells["tags"] = " ".join(tags)
    return cells


def _run_hooks(
    config: Config, code: StudyCode, roles: Mapping[str, list[str]], worker: Worker
) -> tuple[list[Cells], ByPhaseAndArm]:
    """The cases that study code makes, and the variables with any that it adds."""
    arms = [(name, arm.variables) for name, arm in config.arms.items()] or [("", {})]
    declared = {
        name: {arm: _as_cells({**config.variables, **phase.variables, **own}) for arm, own in arms}
        for name, phase in config.phases.items()
    }
    with Worker(config.limits.timeout_seconds) as witness:

        def repeatably(role: str, job: Callable[..., T], given: T) -> T:
            """Or `plan` would show one prompt and the freeze send another, past any amendment."""
            if role not in roles:
                return given
            what = f"{CODE_FILE}: the @harness.{role} function {roles[role][0]}"
            first, second = (each.run(what, code, job, given) for each in (worker, witness))
            if first != second:
                raise InputError(
                    f"{what} gave different results in two runs. Seed any randomness, as in "
                    "random.Random(1), sort any set, and read no clock"
                )
            return first

        none: list[Cells] = []
        return repeatably("cases", _cases, none), repeatably("variables", _variables, declared)


def _cases(hooks: Hooks, before: list[Cells]) -> list[Cells]:
    (generate,) = hooks.all("cases").values()
    made: list[Cells] = hooks.call(lambda: [_as_cells(case) for case in generate()])
    return before + made


def _variables(hooks: Hooks, declared: ByPhaseAndArm) -> ByPhaseAndArm:
    (derive,) = hooks.all("variables").values()

    def added(arm: str, values: Cells) -> Cells:
        return values | _as_cells(derive(arm or None, dict(values)))

    return {
        phase: {arm: hooks.call(added, arm, values) for arm, values in by_arm.items()}
        for phase, by_arm in declared.items()
    }
