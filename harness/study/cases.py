"""Which cases a study has: the rows of its table, less `without_cases` and shots, then its sample.

Both draws are made at the freeze, by the study's seed. The shots come first, so that a larger
sample keeps the shots and the cases of a smaller one.
"""

import json
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from harness.errors import InputError
from harness.plurals import plural
from harness.settings import check_known, nearest
from harness.study.config import FILE, Config, Shots
from harness.study.design import Rows
from harness.study.grid import HELD_OUT, Case, draw
from harness.study.inputs import Inputs
from harness.study.tables import Row, read_table
from harness.study.tables.totals import total_rows

Cells = Mapping[str, str]
_NOT_THE_QUESTION = {"id", "tags"}


def table_rows(
    inputs: Inputs,
    table: Config | Shots,
    encoding: str,
    expect: Collection[str],
    warnings: list[str],
) -> Rows:
    if not (file := table.cases):
        return []
    found = read_table(
        inputs.files[file],
        file,
        sheet=table.sheet,
        header=table.columns or (),
        expect=expect,
        as_text=partial(inputs.decode, encoding=encoding),
    )
    warnings += found.warnings
    for index in total_rows(found.rows):
        row = found.rows[index]
        if isinstance(table, Config) and not inputs.is_as_frozen(file):
            _refuse_total(table, row, row.cells.get("id", str(index + 1)).strip())
        elif isinstance(table, Shots):
            warnings.append(f"{row.place}: this looks like a total, and may be drawn as a shot.")
    return [(row.place, row.cells) for row in found.rows]


def _refuse_total(config: Config, row: Row, name: str) -> None:
    """A total would be paid for, and counted, as if it were one more case."""
    if name in map(str, config.without_cases):
        return
    listing = f", or leave it out with without_cases = [{json.dumps(name)}]" if name else ""
    raise InputError(
        f"{row.place}: this looks like a total, and not a case. Remove it{listing}. If it is a "
        "case, give it an id that says so, in a column named id"
    )


def leave_out(config: Config, cases: Mapping[str, Case]) -> dict[str, Case]:
    """Return the cases without those that the study's own `without_cases` names.

    The ids that blocks and phases leave out are checked here too, against the whole table, since
    it does no harm if a sample has left one out already.
    """
    lists = {"without_cases": config.without_cases}
    for table, parts in (("blocks", config.blocks), ("phases", config.phases)):
        lists |= {f"{table}.{name}.without_cases": p.without_cases for name, p in parts.items()}
    try:
        for key, ids in lists.items():
            if ids:
                check_known(key, map(str, ids), cases)
    except ValueError as error:
        raise InputError(f"{FILE}: {error}") from None
    left_out = set(map(str, config.without_cases))
    for name in (*config.control_cases, *_named(config)):
        if name in left_out:
            raise InputError(
                f"{FILE}: without_cases leaves out {name}, which is a control or is named by a "
                "block or phase; take it out of one list"
            )
    kept = {name: case for name, case in cases.items() if name not in left_out}
    if not kept:
        raise InputError(f"{FILE}: without_cases leaves out every case")
    return kept


def draw_shots(
    config: Config,
    pool: Rows,
    cases: Mapping[str, Case],
    shown: Iterable[Collection[str]],
    warnings: list[str],
) -> tuple[list[Cells], dict[str, Case]]:
    """The shots, and the cases that ask something else.

    `shown` has, for each arm with shots, the names that its templates read. A row and a case ask
    the same if they agree in all of those columns. Such a row is drawn only when the others run
    out, as they do when one file holds both, and its case is then left out.
    """
    assert config.shots
    count, file = config.shots.count, config.shots.cases
    shared = pool[0][1].keys() & {name for case in cases.values() for name in case.cells}
    if not (shared := shared - _NOT_THE_QUESTION):
        raise InputError(
            f"{file}: it has none of the columns of the cases, so the harness cannot tell whether "
            "a worked example gives away a case. Give its columns the same names as the cases have"
        )
    groups = {tuple(sorted(shared.intersection(names) or shared)) for names in shown}

    def asks(cells: Cells) -> set[object]:
        return {(group, *(_bare(cells.get(name, "")) for name in group)) for group in groups}

    asked = {name: asks(case.cells) for name, case in cases.items()}
    by_any = set().union(*asked.values())
    needed = {*config.control_cases, *_named(config)}
    needed.update(name for name, case in cases.items() if HELD_OUT in case.tags)
    barred = set().union(*(asked[name] for name in needed if name in asked))
    rows = [(cells, asks(cells), draw(config, "shot", n)) for n, (_, cells) in enumerate(pool, 1)]
    shots: list[Cells] = []
    given_away: set[object] = set()
    for cells, question, _ in sorted(rows, key=lambda row: (bool(row[1] & by_any), row[2])):
        if len(shots) < count and not (question & barred or question & given_away):
            shots.append(cells)
            given_away |= question
    if len(shots) < count:
        raise InputError(
            f"{FILE}: shots.count is {count:,}, but only {plural(len(shots), 'row')} of {file} "
            "can be used; lower it, or add rows. A row cannot be used if it repeats another, or "
            f"matches a case that is a control, is named in {FILE} or is tagged {HELD_OUT}"
        )
    kept = {name: case for name, case in cases.items() if not asked[name] & given_away}
    if not kept:
        raise InputError(f"{FILE}: shots: every case is also a shot; take the shots from elsewhere")
    if gone := [name for name in cases if name not in kept]:
        warnings.append(
            f"left out {plural(len(gone), 'case')} that a worked example in [shots] would give "
            f"away: {', '.join(gone[:10])}{', ...' if len(gone) > 10 else ''}"
        )
    return shots, kept


def _bare(cell: str) -> str:
    return "".join(unicodedata.normalize("NFKC", cell).casefold().split())


def draw_sample(config: Config, cases: dict[str, Case]) -> dict[str, Case]:
    """The controls and `sample` other cases, in the order of the table."""
    if config.sample is None:
        return cases
    controls = set(config.control_cases)
    others = [name for name in cases if name not in controls]
    if config.sample > len(others):
        raise InputError(
            f"{FILE}: sample is {config.sample:,}, but the table has only "
            f"{plural(len(others), 'case')} to draw from; lower it, or remove it"
        )
    others.sort(key=lambda name: draw(config, "sample", name))
    drawn = controls.union(others[: config.sample])
    sample = {name: case for name, case in cases.items() if name in drawn}
    for name in (name for name in _named(config) if name in cases and name not in sample):
        raise InputError(
            f"{FILE}: a block or phase names the case {name}, which is not in the sample; "
            f"{nearest('', sample)}"
        )
    parts = (*config.blocks.values(), *config.phases.values())
    used = {tag for part in parts for tag in (*(part.tags or ()), *part.without_tags)}
    used.update(tag for measure in config.measures for tag in measure.tags)
    for tag in sorted(used & _tags(cases) - _tags(sample)):
        raise InputError(
            f"{FILE}: the sample has no case tagged {tag}, which a block, phase or measure names; "
            "raise sample"
        )
    return sample


def _tags(cases: Mapping[str, Case]) -> set[str]:
    return {tag for case in cases.values() for tag in case.tags}


def _named(config: Config) -> Sequence[str]:
    parts = (*config.blocks.values(), *config.phases.values())
    return [str(case) for part in parts for case in part.cases or ()]
