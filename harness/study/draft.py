"""From a working folder to a draft of everything that a freeze would store."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.canonical import pretty
from harness.errors import InputError
from harness.study.ablating import derive_ablation
from harness.study.cases import draw_sample, draw_shots, leave_out, table_rows
from harness.study.code import CODE_FILE, Hooks, StudyCode
from harness.study.config import FILE, Config
from harness.study.design import (
    CASES,
    INPUTS,
    PROMPTS,
    RESOLVED,
    SCHEMA,
    Design,
    Drafting,
    Kind,
    Registry,
)
from harness.study.generating import ByPhaseAndArm, Cells, generated
from harness.study.grid import Case, identify
from harness.study.holding_out import hold_out
from harness.study.inputs import Inputs
from harness.study.publishable import refuse_private
from harness.study.rendering import Renderer, is_jinja
from harness.study.store import Files
from harness.study.tables import column_name
from harness.study.template import SHOTS, Template
from harness.study.tries import disclose, tried_cases
from harness.study.variants import ABLATION
from harness.study.vetting import vet
from harness.study.worker import Worker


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
    root: Path,
    registry: Registry,
    before: Design | None = None,
    *,
    used: Collection[str] = (),
    rebuilding: bool = False,
    rehearsing: bool = False,
) -> Iterator[Draft]:
    """Read and vet the study in `root`, as the successor of `before` if that is given.

    Its code runs from a scratch copy that lasts as long as the block, so a file that the freeze
    would leave out is missed now rather than during a call. `used` names the cases that it is too
    late to hold out, besides those in the log of tries.
    """
    inputs = Inputs(root, before.inputs if before else {}, rebuilding)
    if not inputs.has(FILE):
        raise InputError(f"there is no {FILE} here; start with `harness init DIR`, or use --study")
    config, kinds = registry.read(inputs.text(FILE, FILE, None))
    warnings: list[str] = []
    sources = _read_texts(inputs, config, kinds)
    inputs.read_code()
    for entry in config.files:
        for name in inputs.below(entry, f"{FILE}: files"):
            inputs.read(name, f"{FILE}: files")
    if config.cases:
        inputs.read(config.cases, f"{FILE}: cases")
    if config.shots:
        inputs.read(config.shots.cases, f"{FILE}: shots.cases")
    with (
        tempfile.TemporaryDirectory(prefix="harness-") as scratch,
        Worker(config.limits.timeout_seconds) as worker,
        Renderer() as renderer,
    ):
        folder = Path(scratch)
        names = {
            file: renderer.add(file, text) if is_jinja(file) else Template(text).names
            for file, text in sources.items()
        }
        if CODE_FILE in inputs.files:
            copy_files(inputs.files, folder / INPUTS)
        code = StudyCode.among(inputs.files, folder / INPUTS)
        roles = worker.run(CODE_FILE, code, Hooks.names)
        made, variables = generated(config, code, roles, worker)
        columns = set().union(*names.values()) - renderer.optional
        columns -= _not_columns(config, kinds, variables)
        columns |= {check.column for check in config.checks if check.column}
        cases, unwanted = _read_cases(inputs, config, kinds, made, columns, warnings)
        shots, cases = _read_shots(inputs, config, cases, unwanted, names, columns, warnings)
        cases = draw_sample(config, cases)
        drafting = Drafting(inputs, config, registry, before, rehearsing)
        gathered = [kind.gather(drafting, cases) for kind in kinds]
        warnings += _left_out(inputs)
        resolved = {
            "checks": roles.get("check", []),
            "variables": variables,
            **({SHOTS: shots} if shots else {}),
        }
        every_input = inputs.read_client_data() | inputs.files
        files = {INPUTS + name: data for name, data in every_input.items()}
        for each in gathered:
            files |= each.files
            resolved |= each.resolved
            cases = {name: case for name, case in cases.items() if name not in each.left_out}
            warnings += each.warnings
        if config.hold_out:
            used = {*used, *tried_cases(disclose(root))}
            cases = hold_out(config, cases, before.cases if before else {}, used, warnings)
        files[RESOLVED] = pretty(resolved)
        files[CASES] = pretty([case.cells for case in cases.values()])
        executable = {path for each in gathered for path in each.executable}
        number = before.number + 1 if before else 0
        design = Design(Files.in_memory(files, executable), folder, number, registry)
        if worked_out := _worked_out(design, renderer, shots):
            design = Design(
                Files.in_memory(files | worked_out, executable), folder, number, registry
            )
        refuse_private(design, inputs.files, before)
        warnings += vet(design, worker)
        yield Draft(design, "scripted_model" in roles, inputs.files, tuple(dict.fromkeys(warnings)))


def _worked_out(
    design: Design, renderer: Renderer, shots: Sequence[Mapping[str, str]]
) -> dict[str, bytes]:
    """Return the derived files that need the grid: what templates write, and an ablation."""
    files = {}
    if rendered := renderer.render(design, shots):
        files[PROMPTS] = pretty(rendered)
    if design.config.ablate:
        files[ABLATION] = derive_ablation(design, design.config.ablate)
    return files


def copy_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _read_texts(inputs: Inputs, config: Config, kinds: Sequence[Kind]) -> dict[str, str]:
    """Read the prompts and the schema, and give the text of each prompt by its file."""
    sources = {}
    for arm in config.every_arm:
        system, prompt = config.templates(arm)
        authored = config.authored_arm(arm)
        where = f"{FILE}: arms.{authored}" if authored else FILE
        if not prompt and not any(kind.default_prompt for kind in kinds):
            raise InputError(f'{where}: no prompt is named; add prompt = "prompt.md"')
        for file in filter(None, (system, prompt)):
            sources[file] = inputs.text(file, where, config.encoding)
    if config.schema:
        inputs.text(config.schema, f"{FILE}: schema", config.encoding)
    return sources


def _not_columns(config: Config, kinds: Sequence[Kind], variables: ByPhaseAndArm) -> set[str]:
    """The placeholders that are filled from elsewhere, so no table should be expected to have."""
    names = {name for by_arm in variables.values() for each in by_arm.values() for name in each}
    if config.shots:
        names.add(SHOTS)
    if config.schema:
        names.add(SCHEMA)
    for kind in kinds:
        names.update(kind.supplies)
        for hop in kind.planned_hops():
            names.update(["hop", *map(column_name, hop.variables)])
            if hop.words:
                names.add("words")
    return names


def _left_out(inputs: Inputs) -> Iterator[str]:
    by_reason = {
        "a name that starts with a dot may hold secrets": inputs.left_out(),
        "they hold keys or passwords": inputs.secret(),
    }
    for reason, names in by_reason.items():
        if names:
            more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
            yield (
                f"not frozen, because {reason}: {', '.join(map(repr, names[:20]))}{more}. "
                "To freeze one, add it to `files`"
            )


def _read_cases(
    inputs: Inputs,
    config: Config,
    kinds: Sequence[Kind],
    made: list[Cells],
    columns: set[str],
    warnings: list[str],
) -> tuple[dict[str, Case], set[str]]:
    """Return the cases, and the places of the rows that `without_cases` leaves out."""
    rows = table_rows(inputs, config, config.encoding, columns, warnings)
    rows += [(f"{CODE_FILE}, case {n}", cells) for n, cells in enumerate(made, 1)]
    for kind in kinds:
        rows = kind.case_rows(inputs, config, rows, warnings)
    if not rows:
        raise InputError(f'{FILE}: there are no cases; name a file with rows in cases = "..."')
    every_case = identify(rows)
    cases = leave_out(config, every_case)
    places = dict(zip(every_case, (place for place, _ in rows), strict=True))
    return cases, {place for name, place in places.items() if name not in cases}


def _read_shots(
    inputs: Inputs,
    config: Config,
    cases: dict[str, Case],
    unwanted: Collection[str],
    names: Mapping[str, list[str]],
    columns: set[str],
    warnings: list[str],
) -> tuple[list[Mapping[str, str]], dict[str, Case]]:
    """Return the shots, and the cases that remain.

    No row whose place is in `unwanted` becomes a shot. `names` has what each prompt file reads.
    """
    if not (table := config.shots):
        return [], cases
    shown = [
        {name for file in files for name in names[file]}
        for files in (list(filter(None, config.templates(arm))) for arm in config.every_arm)
        if any(is_jinja(file) and SHOTS in names[file] for file in files)
    ]
    if not shown:
        raise InputError(
            f"{FILE}: shots: no prompt shows them. Name a template that ends in .j2, and write "
            "{% for shot in shots %} ... {% endfor %} in it"
        )
    if table.columns is None:
        table = replace(table, columns=config.columns)
    if table.cases == config.cases:
        table = replace(table, sheet=table.sheet or config.sheet)
    pool = table_rows(inputs, table, config.encoding, columns, warnings)
    pool = [(place, cells) for place, cells in pool if place not in unwanted]
    return draw_shots(config, pool, cases, shown, warnings)
