"""From a working folder to a design: everything that a freeze would store."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import pretty
from harness.errors import InputError
from harness.study import code as study_code
from harness.study.cases import Case, identify
from harness.study.code import Code
from harness.study.config import FILE, Config, read_config
from harness.study.design import INPUTS, PACKAGE, RESOLVED, Design
from harness.study.inputs import Inputs
from harness.study.packages import gather_packages
from harness.study.tables import column_name, read_table
from harness.study.template import Template
from harness.study.text import decode
from harness.study.vetting import vet


@dataclass(frozen=True)
class Draft:
    design: Design
    authored: dict[str, bytes]
    """The inputs that come from the working folder, not from the harness."""
    warnings: tuple[str, ...]


@contextmanager
def drafted(
    root: Path, before: Design | None = None, *, rebuilding: bool = False
) -> Iterator[Draft]:
    """Read and vet the study in `root`, as the successor of `before` if that is given.

    Its code runs from a scratch copy that lasts as long as the block, so a file that the freeze
    would leave out is missed now rather than during a call.
    """
    inputs = Inputs(root, before.inputs if before else {})
    if not inputs.has(FILE):
        raise InputError(f"there is no {FILE} here; start with `harness init DIR`, or use --study")
    config = read_config(inputs.read(FILE, FILE))
    warnings = list(decode(inputs.files[FILE], FILE)[1])
    placeholders = _read_texts(inputs, config, warnings)
    inputs.read_code()
    for entry in config.files:
        for name in inputs.below(entry, f"{FILE}: files"):
            inputs.read(name, f"{FILE}: files")
    if config.cases:
        inputs.read(config.cases, f"{FILE}: cases")
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        folder = Path(scratch)
        if study_code.FILE in inputs.files:
            copy_files(inputs.files, folder / INPUTS)
        code = Code(dict(inputs.files), folder / INPUTS)
        cases = _read_cases(inputs, config, code, placeholders, warnings)
        packages, derived = gather_packages(inputs, config, cases, root, rebuilding)
        resolved = {
            "cases": [case.cells for case in cases.values()],
            "checks": list(code.all("check")),
            "packages": packages,
            "variables": _resolve_variables(config, code),
        }
        every_input = inputs.read_client_data() | inputs.files
        files = {INPUTS + name: data for name, data in every_input.items()}
        files |= {**derived, RESOLVED: pretty(resolved)}
        design = Design(files, folder, before.number + 1 if before else 0)
        design.code = code
        warnings += vet(design)
        yield Draft(design, inputs.files, tuple(dict.fromkeys(warnings)))


def copy_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _read_texts(inputs: Inputs, config: Config, warnings: list[str]) -> set[str]:
    """Read the prompts and the schema, and give the names of the placeholders in them."""
    names: set[str] = set()
    arms: list[str | None] = [*config.arms] or [None]
    for arm in arms:
        system, prompt = config.templates(arm)
        where = f"{FILE}: arms.{arm}" if arm else FILE
        if not prompt:
            raise InputError(f'{where}: no prompt is named; add prompt = "prompt.md"')
        for file in filter(None, (system, prompt)):
            text, notes = decode(inputs.read(file, where), file)
            warnings += notes
            names.update(Template(text).names)
    if config.schema:
        inputs.read(config.schema, f"{FILE}: schema")
    return names


def _read_cases(
    inputs: Inputs, config: Config, code: Code, placeholders: set[str], warnings: list[str]
) -> dict[str, Case]:
    rows: list[tuple[str, Mapping[str, str]]] = []
    if file := config.cases:
        expect = placeholders - {PACKAGE}  # which the corpus may supply instead
        expect |= {check.column for check in config.checks if check.column}
        table = read_table(inputs.files[file], file, sheet=config.sheet, expect=expect)
        warnings += table.warnings
        rows += [(row.place, row.cells) for row in table.rows]
    if generate := code.one("cases"):
        made = code.call(lambda: [_as_cells(case) for case in generate()])
        rows += [(f"{study_code.FILE}, case {n}", cells) for n, cells in enumerate(made, 1)]
    if not rows:
        raise InputError(f'{FILE}: there are no cases; name a file with rows in cases = "..."')
    return identify(rows)


def _as_cells(values: Mapping[str, object]) -> dict[str, str]:
    """Cells are text, wherever they come from: anything else becomes its JSON."""
    cells = {
        column_name(name): value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
    if isinstance(tags := values.get("tags"), list | tuple):
        cells["tags"] = " ".join(tags)
    return cells


def _resolve_variables(config: Config, code: Code) -> dict[str, dict[str, dict[str, str]]]:
    """By phase and arm. The study's own come first, then the phase's, the arm's and the code's."""
    derive = code.one("variables")

    def resolve(phase: str, arm: str | None) -> dict[str, str]:
        own = config.arms[arm].variables if arm else {}
        values = _as_cells(config.variables | config.phases[phase].variables | own)
        return values | (code.call(lambda: _as_cells(derive(arm, dict(values)))) if derive else {})

    arms: list[str | None] = [*config.arms] or [None]
    return {phase: {arm or "": resolve(phase, arm) for arm in arms} for phase in config.phases}
