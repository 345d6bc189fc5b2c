"""`harness compare`: runs of one design, side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import REHEARSAL, JsonOption, print_json, print_table, say

if TYPE_CHECKING:
    from harness.report.compare.comparison import Comparison, MeasureChange

_MOST_NAMED = 8


def compare(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN", help="Two or more runs' folders. Each is compared with the first."
        ),
    ],
    page: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as a new page.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare runs of one design, case by case: has the model got worse?"""
    from harness.api import compare

    comparison = compare.compare_runs(runs, page)
    if as_json:
        print_json(compare.as_json(comparison))
        return
    if comparison.mode == "rehearsal":
        say(REHEARSAL)
    _print_runs(comparison)
    _print_verdicts(comparison)
    _print_changes(comparison)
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
                labels = ["exploratory"] * (not result.confirmatory) + wording.labels(each)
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

    for (run, measure), changes in words.tables(comparison, main=True).items():
        labels = "".join(f" [{label}]" for label in words.labels(changes[0]))
        say(f"\n{measure}{labels}, from {comparison.runs[0].name} to {run}")
        for each in changes:
            who = ", ".join(filter(None, (each.provider, words.place(comparison, each))))
            ends = (wording.amount(side.estimate, each.kind) for side in (each.before, each.after))
            say(f"  {who}: {words.VERDICTS[each.verdict]}")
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
    listed = ", ".join(names[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED))
    return f" {'Rose' if rose else 'Fell'}: {listed}" if names else ""


def _print_answers(comparison: "Comparison") -> None:
    from harness.report.compare import words

    for note in comparison.notes:
        say(f"\n{note}")
    for answer in words.answers(comparison):
        say(f"\n{answer.headline}")
        for detail in answer.details:
            say(f"  {detail}")
