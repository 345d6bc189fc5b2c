"""A summary's main figures, and a plan's power, in the terminal."""

from harness.canonical import Json
from harness.cli.common import REHEARSAL, print_table, say
from harness.report import wording

_MOST_MEASURES = 4


def print_summary(summary: Json) -> None:
    if summary["mode"] == "rehearsal":
        say(REHEARSAL)
    trials = summary["trials"]
    lost = trials["lost_by_status"] and f" ({wording.tally(trials['lost_by_status'])})"
    spared = trials["not_needed"] and f", {trials['not_needed']:,} not needed"
    say(
        f"{summary['name']}: {trials['counted']:,} counted of {trials['planned']:,} planned "
        f"trials, {trials['lost']:,} lost{lost or ''}, {trials['pending']:,} pending{spared or ''}"
    )
    for notice in (*wording.unrun(summary), *wording.notices(summary)):
        say(notice)
    _print_measures(summary)
    if summary["evidence"]:
        _print_caught(summary)
    for hypothesis in summary["hypotheses"]:
        _print_hypothesis(hypothesis, summary)
    if summary["ladder"]:
        states = (
            f"{each['phase']} {each['state'].replace('-', ' ')}" for each in summary["ladder"]
        )
        say()
        say(f"Manipulation check: {', '.join(states)}.")


def _print_hypothesis(hypothesis: Json, summary: Json) -> None:
    phase = f", in phase {hypothesis['phase']}" if wording.has_phases(summary) else ""
    say()
    say(f"{hypothesis['name']}{_labels(hypothesis)}: {wording.claim(hypothesis)}{phase}")
    for result in hypothesis["results"]:
        label = "confirmatory" if result["confirmatory"] else "exploratory"
        verdict = f"{wording.verdict(hypothesis, result)} ({label})"
        say(f"  {wording.who(result) or 'Between providers'}: {verdict}")
        about = hypothesis, result, wording.noun(summary)
        for sentence in (wording.finding(*about), *wording.caveats(*about)):
            say(f"    {sentence}")


def _print_caught(summary: Json) -> None:
    """Each code of the evidence check, with the number of answers that got it."""
    rows = [
        _factors(place, cell, summary) | {"kind": kind, "code": code, "answers": count}
        for place, cells in wording.by_place(summary["evidence"]["cells"], summary).items()
        for cell in cells
        for kind in ("failure", "warning")
        for code, count in cell[f"{kind}s"].items()
    ]
    if rows:
        say()
        say("What the evidence check caught")
        _print_filled(rows)


def _labels(entry: Json) -> str:
    return "".join(f" [{label}]" for label in wording.labels(entry))


def _print_measures(summary: Json) -> None:
    """Of those with a figure, the tested and declared come first. The page has the rest."""
    first, others = wording.leading(summary)
    measures = [each for each in first + others if any(cell["n"] for cell in each["cells"])]
    for measure in measures[:_MOST_MEASURES]:
        _print_measure(measure, summary)
    if rest := [measure["name"] for measure in measures[_MOST_MEASURES:]]:
        say()
        say(f"Also on the page: {', '.join(rest)}")
    if not measures:
        _print_outcomes(summary)


def _print_outcomes(summary: Json) -> None:
    """A study with no measure still has how its trials ended."""
    for place, cells in wording.by_place(summary["cells"], summary).items():
        rows = [
            _factors(place, cell, summary) | {"outcome": name} | _figure(share, "rate")
            for cell in cells
            for name, share in cell["outcomes"].items()
        ]
        if rows:
            say()
            _print_filled(rows)


def _print_measure(measure: Json, summary: Json) -> None:
    kind, cells = measure["kind"], wording.applicable(measure["cells"])
    say()
    say(measure["name"] + _labels(measure))
    rows = [
        _factors(place, cell, summary) | _figure(cell, kind)
        for place, members in wording.by_place(cells, summary).items()
        for cell in members
    ]
    _print_filled(rows)


def _figure(cell: Json, kind: str) -> Json:
    return {
        "result": f"{wording.amount(cell['estimate'], kind)} ({wording.basis(cell)})"
        if cell["n"]
        else wording.NO_FIGURE,
        "95% interval": wording.interval(cell, kind),
        "counted": f"{cell['counted']:,} of {cell['planned']:,}",
        "notes": _rest(cell),
    }


def _factors(place: str, cell: Json, summary: Json) -> Json:
    model = len(wording.models(summary)[cell["provider"]]) > 1 and cell["model"]
    return {"part": place, "provider": cell["provider"], "model": model, "arm": cell["arm"]}


def _rest(cell: Json) -> str:
    bounds = cell["n"] and cell["bounds"] and f"; bounds {wording.interval(cell['bounds'])}"
    return wording.gaps(cell) + (bounds or "")


def _print_filled(rows: list[Json]) -> None:
    """A table without its empty columns."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    print_table(columns, ([row[name] or "" for name in columns] for row in rows))


def print_power(plan: list[Json]) -> None:
    """A hypothesis's tests share a line where their figures are the same."""
    if not plan:
        return
    lines: dict[tuple[str, ...], list[Json]] = {}
    for row in plan:
        figures = (
            wording.plural(row["n"], row["unit"]),
            wording.number(row["least_n"]),
            wording.percent(row["power"], 0),
            wording.number(row["n_for_80_percent"]),
        )
        lines.setdefault((row["hypothesis"], *figures), []).append(row)
    say()
    _print_filled(
        [
            {
                "hypothesis": name,
                "for each of": _names(rows, "provider"),
                "arms": _names(rows, "arm"),
            }
            | dict(zip(("n", "least n", "power", "n for 80%"), shown, strict=True))
            for (name, *shown), rows in lines.items()
        ]
    )
    say()
    say("Below the least n, no result could support a hypothesis. Power needs its `expect` rates.")
    for name in dict.fromkeys(row["hypothesis"] for row in plan if row["too_few"]):
        say(f"{name} has too few trials ever to be supported.")


def _names(rows: list[Json], factor: str) -> str:
    return ", ".join(dict.fromkeys(row[factor] for row in rows if row[factor]))
