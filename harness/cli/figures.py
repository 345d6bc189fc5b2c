"""A summary's main figures, and a plan's power, in the terminal."""

from harness.canonical import Json
from harness.cli.common import REHEARSAL, print_table, say
from harness.reporting import wording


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
    for measure in summary["measures"]:
        _print_measure(measure, wording.models(summary))
    for hypothesis in summary["hypotheses"]:
        say()
        say(f"{hypothesis['name']}{_labels(hypothesis)}: {wording.claim(hypothesis)}")
        for result in hypothesis["results"]:
            label = "confirmatory" if result["confirmatory"] else "exploratory"
            verdict = f"{wording.verdict(hypothesis, result)} ({label})"
            say(f"  {wording.who(result) or 'Between providers'}: {verdict}")
            for sentence in (wording.finding(hypothesis, result), *wording.caveats(result)):
                say(f"    {sentence}")
    for level in summary["ladder"]:
        say(f"Manipulation check, {level['phase']}: {level['state']}")


def _labels(entry: Json) -> str:
    return "".join(f" [{label}]" for label in wording.labels(entry))


def _print_measure(measure: Json, models: dict[str, list[str]]) -> None:
    kind, cells = measure["kind"], measure["cells"]
    say()
    if not any(cell["n"] for cell in cells):
        say(f"{measure['name']}{_labels(measure)}: no trial counts yet")
        return
    say(measure["name"] + _labels(measure))
    rows = [
        {
            "part": wording.place(cell),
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
        for cell in cells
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
    if not plan:
        return
    say()
    _print_filled(
        [
            {
                "hypothesis": row["hypothesis"],
                "provider": row["provider"],
                "arm": row["arm"],
                "n": wording.plural(row["n"], row["unit"]),
                "least n": wording.number(row["least_n"]),
                "power": wording.percent(row["power"], 0),
                "n for 80%": wording.number(row["n_for_80_percent"]),
            }
            for row in plan
        ]
    )
    say()
    say("Below the least n, no result could support a hypothesis. Power needs its `expect` rates.")
    for name in dict.fromkeys(row["hypothesis"] for row in plan if row["too_few"]):
        say(f"{name} has too few trials ever to be supported.")
