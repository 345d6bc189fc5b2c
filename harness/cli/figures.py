"""A summary's main figures in the terminal."""

from collections.abc import Iterable

from harness.analysis.figures import Figure
from harness.analysis.hypotheses import TestedHypothesis
from harness.canonical import Json
from harness.cli.common import REHEARSAL, print_table, say
from harness.cli.parts import print_effects
from harness.cli.rules import print_rules
from harness.report import wording
from harness.report.report import Report
from harness.report.section import Line
from harness.report.summary import CellFigure, Measured, Summary

_MOST_MEASURES = 4


def print_summary(report: Report) -> None:
    summary = report.summary
    if summary.mode == "rehearsal":
        say(REHEARSAL)
    trials = summary.trials
    lost = trials.lost_by_status and f" ({wording.tally(trials.lost_by_status)})"
    spared = trials.not_needed and f", {trials.not_needed:,} not needed"
    say(
        f"{summary.name}: {trials.counted:,} counted of {trials.planned:,} planned "
        f"trials, {trials.lost:,} lost{lost or ''}, {trials.pending:,} pending{spared or ''}"
    )
    for notice in (*wording.unrun(summary, report.noun), *wording.notices(summary)):
        say(notice)
    _print_measures(summary)
    for section in (each for each in report.sections if each.figures):
        for title, lines in section.tables().items():
            _print_lines(title, lines, summary)
    print_effects(summary.ablation)
    for hypothesis in summary.hypotheses:
        _print_hypothesis(hypothesis, summary, report.noun)
    print_rules(summary, report.noun)
    _print_costs(summary, report.noun)
    if summary.ladder:
        states = (f"{each.phase} {each.state.replace('-', ' ')}" for each in summary.ladder)
        say()
        say(f"Manipulation check: {', '.join(states)}.")


def _print_hypothesis(hypothesis: TestedHypothesis, summary: Summary, noun: str) -> None:
    phase = f", in phase {hypothesis.phase}" if wording.has_phases(summary) else ""
    say()
    say(f"{hypothesis.name}{_labels(hypothesis)}: {wording.claim(hypothesis)}{phase}")
    for sentence in wording.assumptions(hypothesis):
        say(f"  {sentence}")
    for result in hypothesis.results:
        label = "confirmatory" if result.confirmatory else "exploratory"
        verdict = f"{wording.verdict(hypothesis, result)} ({label})"
        say(f"  {wording.who(result) or 'Between providers'}: {verdict}")
        about = hypothesis, result, noun
        for sentence in (wording.finding(*about), *wording.caveats(*about)):
            say(f"    {sentence}")


def _print_costs(summary: Summary, noun: str) -> None:
    if not (quantities := wording.costs.reported(summary.costs)):
        return
    lines = []
    for cell in summary.costs:
        columns = {"solved": f"{cell.solved:,} of {cell.counted:,}"}
        for name in quantities:
            figure = wording.costs.per_solved(cell, name)
            ends = wording.costs.per_solved_interval(cell, name, noun)
            if ends != wording.NO_FIGURE:
                figure += f" ({ends})"
            columns[wording.costs.NOUNS[name]] = figure
        lines.append(Line(cell, columns))
    _print_lines("Cost per solved task (95% interval)", lines, summary)


def _labels(entry: Measured | TestedHypothesis) -> str:
    return "".join(f" [{label}]" for label in wording.labels(entry))


def _print_measures(summary: Summary) -> None:
    """Of those with a figure, the tested and declared come first. The page has the rest."""
    first, others = wording.leading(summary)
    measures = [each for each in first + others if any(cell.n for cell in each.cells)]
    for measure in measures[:_MOST_MEASURES]:
        cells = wording.applicable(measure.cells)
        lines = (Line(cell, _measured(cell, measure.kind)) for cell in cells)
        _print_lines(measure.name + _labels(measure), lines, summary)
    if rest := [measure.name for measure in measures[_MOST_MEASURES:]]:
        say()
        say(f"Also on the page: {', '.join(rest)}")
    if not measures:
        _print_outcomes(summary)


def _print_outcomes(summary: Summary) -> None:
    """A study with no measure still has how its trials ended."""
    for cells in wording.by_place(summary.cells, summary).values():
        lines = (
            Line(cell, {"outcome": name} | _figure(share, "rate"))
            for cell in cells
            for name, share in cell.outcomes.items()
        )
        _print_lines("", lines, summary)


def _print_lines(title: str, lines: Iterable[Line], summary: Summary) -> None:
    """Those of the places that have begun, each after its cell's factors."""
    lines, models = list(lines), wording.models(summary)
    rows = [
        {
            "where": place,
            "provider": cell.provider,
            "model": len(models[cell.provider]) > 1 and cell.model,
            "arm": cell.arm,
            **columns,
        }
        for place, members in wording.by_place((line.cell for line in lines), summary).items()
        for cell, columns in lines
        if cell in members
    ]
    if rows:
        say()
        if title:
            say(title)
        _print_filled(rows)


def _figure(cell: Figure, kind: str) -> Json:
    span = cell.n and cell.bounds and wording.interval(cell.bounds, kind)
    return {
        "result": f"{wording.amount(cell.estimate, kind)} ({wording.basis(cell)})"
        if cell.n
        else wording.NO_FIGURE,
        "95% interval": wording.interval(cell, kind),
        "counted": f"{cell.counted:,} of {cell.planned:,}",
        "notes": wording.gaps(cell) + (f"; depending on those, it could be {span}" if span else ""),
    }


def _measured(cell: CellFigure, kind: str) -> Json:
    row = _figure(cell, kind)
    if cell.n:
        row["result"] = f"{wording.headline(cell, kind)} ({wording.basis(cell)})"
    return row | {"notes": "; ".join(filter(None, (row["notes"], wording.audit(cell, kind))))}


def _print_filled(rows: list[Json]) -> None:
    """A table without its empty columns."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    print_table(columns, ([row[name] or "" for name in columns] for row in rows))
