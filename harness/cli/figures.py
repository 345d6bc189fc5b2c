"""A summary's main figures, and a plan's power, in the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator

from harness.analysis.figures import Figure
from harness.analysis.hypotheses import TestedHypothesis
from harness.analysis.power import Power
from harness.canonical import Json
from harness.cli.common import REHEARSAL, print_table, say
from harness.report import wording
from harness.report.section import Line
from harness.report.summary import CellFigure, Measured, Report, Summary

_MOST_MEASURES = 4
_POWER_COLUMNS = ("n", "least n", "power", "n for 80%", "smallest difference")
_CORRELATIONS = {
    "stated": "as stated",
    "pilot": "as in the pilot",
    "assumed": "for want of a pilot or a stated `correlation`",
}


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
    for hypothesis in summary.hypotheses:
        _print_hypothesis(hypothesis, summary, report.noun)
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
            "part": place,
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
    bounds = cell.n and cell.bounds and f"; bounds {wording.interval(cell.bounds, kind)}"
    return {
        "result": f"{wording.amount(cell.estimate, kind)} ({wording.basis(cell)})"
        if cell.n
        else wording.NO_FIGURE,
        "95% interval": wording.interval(cell, kind),
        "counted": f"{cell.counted:,} of {cell.planned:,}",
        "notes": wording.gaps(cell) + (bounds or ""),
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


def print_power(plan: list[Power]) -> None:
    """A hypothesis's tests share a line where their figures are the same."""
    if not plan:
        return
    lines: dict[tuple[str, ...], list[Power]] = {}
    for row in plan:
        figures = (
            wording.plural(row.n, row.unit),
            wording.number(row.least_n),
            wording.percent(row.power, 0),
            wording.number(row.n_for_80_percent),
            _smallest(row),
        )
        lines.setdefault((row.hypothesis, *figures), []).append(row)
    say()
    _print_filled(
        [
            {
                "hypothesis": name,
                "for each of": _names(row.provider for row in rows),
                "arms": _names(row.arm for row in rows),
            }
            | dict(zip(_POWER_COLUMNS, shown, strict=True))
            for (name, *shown), rows in lines.items()
        ]
    )
    say()
    say("Below the least n, no result could support a hypothesis. Power needs its `expect` rates.")
    if any(row.smallest_difference for row in plan):
        say("The smallest difference is the one that the test has 80% power to find.")
    notes: dict[str, list[Power]] = {}
    for row in plan:
        for note in _power_notes(row):
            notes.setdefault(note, []).append(row)
    tests = Counter(row.hypothesis for row in plan)
    for note, rows in notes.items():
        names = _names(row.hypothesis for row in rows)
        whole = sum(tests[name] for name in {row.hypothesis for row in rows}) == len(rows)
        say(f"{names}{'' if whole else ' for ' + _names(row.provider for row in rows)}: {note}")
    for name in dict.fromkeys(row.hypothesis for row in plan if row.too_few):
        say(f"{name} has too few trials ever to be supported.")


def _smallest(row: Power) -> str:
    if row.smallest_difference is None:
        return "" if row.from_rate is None else wording.NO_FIGURE
    return (
        f"{wording.gap(row.smallest_difference, 'rate')} from {wording.percent(row.from_rate, 0)}"
    )


def _power_notes(row: Power) -> Iterator[str]:
    if row.correlation_from and (row.power is not None or row.smallest_difference):
        repeats = row.repeat_correlation
        yield (
            f"the two sides correlate {row.correlation:g}, {_CORRELATIONS[row.correlation_from]}"
            + ("." if repeats is None else f"; repeats correlate {repeats:g}.")
        )
    if row.ties is not None:
        repeats = row.repeat_correlation
        yield (
            f"this supposes that {wording.percent(row.ties, 0)} of the pairs are ties"
            + ("" if repeats is None else f", and that repeats correlate {repeats:g}")
            + "."
        )
        if row.power is None:
            yield "to allow for ties, give `expect`: the share of the pairs that each arm wins."
    if calls := row.calls:
        effect = "the expected effect" if row.power is not None else "the smallest difference"
        expected = calls.expected_with_effect
        yield (
            f"each test stops early, so it makes at most {calls.most:,} calls; expect "
            f"{calls.expected_with_no_effect:,} with no effect"
            + ("." if expected is None else f", and {expected:,} with {effect}.")
        )


def _names(names: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names)))
