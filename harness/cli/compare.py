"""`harness compare`: runs of one design, side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import REHEARSAL, JsonOption, print_json, print_table, say
from harness.plurals import first_few

if TYPE_CHECKING:
    from harness.report.compare.comparison import Comparison, MeasureChange

_MOST_NAMED = 8


def compare(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN", help="Two or more runs' folders. They are put in order of date."
        ),
    ],
    page: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as a new page.")
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help="Exit 5 if the latest run is worse than the first, or than the one before it.",
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare runs of one design, case by case: has the model got worse?"""
    from harness.api import compare

    comparison = compare.compare_runs(runs, page)
    if as_json:
        print_json(compare.as_json(comparison))
    else:
        _print_comparison(comparison, page)
    if fail_if_worse:
        compare.insist_no_worse(comparison)


def _print_comparison(comparison: "Comparison", page: Path | None) -> None:
    if comparison.mode == "rehearsal":
        say(REHEARSAL)
    _print_runs(comparison)
    _print_verdicts(comparison)
    _print_changes(comparison)
    _print_series(comparison)
    _print_answers(comparison)
    if page:
        say(f"\nWrote {page}")


def _print_runs(comparison: "Comparison") -> None:
    from harness.report.compare import words

    say(f"{comparison.name}: {len(comparison.runs)} runs of one design. Each record verifies.")
    for run in comparison.runs:
        say(f"\n{run.name} ({run.period}): {words.standing(run)}")
        for name, models, versions in words.callers(run):
            say(f"  {name}: model {models}; CLI version {versions}")
        for notice in run.notices:
            say(f"  {notice}")


def _print_verdicts(comparison: "Comparison") -> None:
    from harness.report import wording
    from harness.report.compare import words

    rows: dict[tuple[str, str], dict[str, str]] = {}
    for run in comparison.runs:
        for each in run.hypotheses:
            for result in each.results:
                labels = wording.labels(each)
                if not result.confirmatory:
                    labels = ["exploratory", *labels]
                verdict = wording.verdict(each, result) + "".join(f" [{name}]" for name in labels)
                place = each.name, wording.who(result) or "between providers"
                rows.setdefault(place, {})[run.name] = verdict
    if rows:
        names = [run.name for run in comparison.runs]
        say()
        print_table(
            ["hypothesis", "for", *names],
            ([*place, *(found.get(name, "") for name in names)] for place, found in rows.items()),
        )
        say(words.ON_VERDICTS)


def _print_changes(comparison: "Comparison") -> None:
    from harness.report import wording
    from harness.report.compare import words

    for changes in words.tables(comparison, main=True):
        first = changes[0]
        labels = "".join(f" [{label}]" for label in words.labels(first))
        say(f"\n{first.measure}{labels}, from {first.against} to {first.run}")
        for each in changes:
            ends = (wording.amount(side.estimate, each.kind) for side in (each.before, each.after))
            say(f"  {words.whose(comparison, each)}: {words.VERDICTS[each.verdict]}")
            if each.units:
                say(
                    f"    {' to '.join(ends)}, a change of {wording.gap(each.estimate, each.kind)} "
                    f"(95% interval {words.limits(each)}), {words.chance(each)}."
                )
                say(f"    Of {words.counts(each)}.{_named(each)}")
            if gaps := words.gaps(comparison, each):
                say(f"    {gaps}.")
    if others := dict.fromkeys(
        words.subject(comparison, c) for c in comparison.changes if not c.main
    ):
        say(f"\n--page and --json also give {wording.plural(len(others), 'other figure')}.")


def _named(change: "MeasureChange") -> str:
    """The cases that went the bad way, or fell."""
    from harness.report.compare import words

    rose = change.better == "lower"
    names = [unit.name for unit in words.moved(change) if (unit.change > 0) == rose]
    listed = ", ".join(first_few(names, _MOST_NAMED))
    return f" {'Rose' if rose else 'Fell'}: {listed}" if names else ""


def _print_series(comparison: "Comparison") -> None:
    from harness.report.compare import words
    from harness.report.compare.series import series

    for each in series(comparison):
        say(f"\n{each.change.measure}, from run to run, for {words.whose(comparison, each.change)}")
        say(f"  {words.course(each)}")


def _print_answers(comparison: "Comparison") -> None:
    from harness.report.compare import words

    for note in comparison.notes:
        say(f"\n{note}")
    for answer in words.answers(comparison):
        say(f"\n{answer.headline}")
        for detail in answer.details:
            say(f"  {detail}")
