"""A summary's main figures, and a plan's power, in the terminal."""

from harness.canonical import Json
from harness.cli.common import REHEARSAL, print_table, say
from harness.reporting import findings, wording

_MOST_MEASURES = 4


def print_summary(summary: Json) -> None:
    if summary["mode"] == "rehearsal":
        say(REHEARSAL)
    trials = summary["trials"]
    lost = trials["lost_by_status"] and f" ({wording.tally(trials['lost_by_status'])})"
    say(
        f"{summary['name']}: {trials['counted']:,} counted of {trials['planned']:,} planned "
        f"trials, {trials['lost']:,} lost{lost or ''}, {trials['pending']:,} pending"
    )
    for notice in wording.notices(summary):
        say(notice)
    _print_measures(summary)
    for hypothesis in summary["hypotheses"]:
        say()
        say(f"{hypothesis['name']}{_labels(hypothesis)}: {findings.claim(hypothesis)}")
        for result in hypothesis["results"]:
            label = "confirmatory" if result["confirmatory"] else "exploratory"
            verdict = f"{findings.verdict(hypothesis, result)} ({label})"
            say(f"  {wording.who(result) or 'Between providers'}: {verdict}")
            for sentence in (findings.finding(hypothesis, result), *findings.caveats(result)):
                say(f"    {sentence}")
    for level in summary["ladder"]:
        say(f"Manipulation check, {level['phase']}: {level['state']}")


def _labels(entry: Json) -> str:
    return "".join(f" [{label}]" for label in wording.labels(entry))


def _print_measures(summary: Json) -> None:
    """Of many, those that hypotheses are about come first, and the rest are left to the page."""
    measures, tested = summary["measures"], {each["measure"] for each in summary["hypotheses"]}
    if len(measures) > _MOST_MEASURES:
        measures = sorted(measures, key=lambda measure: measure["name"] not in tested)
    for measure in measures[:_MOST_MEASURES]:
        _print_measure(measure, summary)
    if rest := [measure["name"] for measure in measures[_MOST_MEASURES:]]:
        say()
        say(f"Also on the page: {', '.join(rest)}")


def _print_measure(measure: Json, summary: Json) -> None:
    kind, cells, models = measure["kind"], measure["cells"], wording.models(summary)
    say()
    if not any(cell["n"] for cell in cells):
        say(f"{measure['name']}{_labels(measure)}: no trial counts yet")
        return
    say(measure["name"] + _labels(measure))
    rows = [
        {
            "part": place,
            "provider": cell["provider"],
            "model": len(models[cell["provider"]]) > 1 and cell["model"],
            "arm": cell["arm"],
            "result": f"{wording.amount(cell['estimate'], kind)} ({wording.basis(cell)})"
            if cell["n"]
            else wording.NO_FIGURE,
            "95% interval": wording.interval(cell, kind),
            "counted": f"{cell['counted']:,} of {cell['planned']:,}",
            "notes": _rest(cell),
        }
        for place, members in wording.by_place(cells, summary).items()
        for cell in members
    ]
    _print_filled(rows)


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
