"""Opening several runs of one design, each verified, and comparing them."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from harness.api.registry import open_record
from harness.canonical import Json
from harness.errors import HarnessError, InputError, WorseError
from harness.report.compare.comparison import Comparison, compare
from harness.report.compare.page import render_comparison
from harness.report.compare.pairing import Run, refuse_copies
from harness.report.compare.words import answers, worse_in_latest
from harness.report.ledger import verified_report
from harness.report.page import write_page
from harness.study.frozen import is_frozen
from harness.study.inputs import check_outside_record

MOST_RUNS = 20


def compare_runs(folders: Sequence[Path], page: Path | None = None) -> Comparison:
    """Compare the runs in the order of their dates, and write `page` as a new file if given."""
    if not 2 <= len(folders) <= MOST_RUNS:
        raise InputError(f"give 2 to {MOST_RUNS} folders, each with one run")
    if page:
        for folder in folders:
            check_outside_record(folder, page)
    runs = [_open(folder, name) for folder, name in zip(folders, _names(folders), strict=True)]
    for pair in itertools.combinations(runs, 2):
        refuse_copies(*pair)
    comparison = compare(runs)
    if page:
        write_page(folders[0], page, render_comparison(comparison))
    return comparison


def insist_no_worse(comparison: Comparison) -> None:
    """Raise WorseError if the latest run did worse than the first, or than the one before."""
    if found := worse_in_latest(comparison):
        raise WorseError("\n".join(answer.headline for answer in found))


def as_json(comparison: Comparison) -> Json:
    whole = vars(comparison) | {"answers": answers(comparison)}
    plain: Json = json.loads(json.dumps(to_builtins(whole)))
    return plain


def _names(folders: Sequence[Path]) -> list[str]:
    """As little of each path as tells them apart, since the page may be published."""
    paths = [folder.resolve().parts for folder in folders]
    length = next(n for n in itertools.count(1) if len({p[-n:] for p in paths}) == len(set(paths)))
    return [str(Path(*parts[-length:])) for parts in paths]


def _open(folder: Path, name: str) -> Run:
    if not is_frozen(folder):
        raise InputError(f"{folder}: no study is frozen there; name the folder that holds frozen/")
    try:
        return Run(name, *verified_report(open_record(folder)))
    except HarnessError as error:
        raise type(error)(f"{folder}: {error}") from None
