"""The table of rules in the terminal."""

import textwrap
from collections import defaultdict

from harness.analysis.rules import RuleRow
from harness.cli.common import print_table, say
from harness.report import wording
from harness.report.summary import Summary


def print_rules(summary: Summary, noun: str) -> None:
    """Print a table for each provider, and under it what qualifies each row."""
    for rows in filter(wording.rules.has_begun, wording.rules.tables(summary)):
        late = rows[0].post_hoc
        label = " [post hoc]" if late else ""
        phase = f", in phase {rows[0].phase}" if wording.has_phases(summary) else ""
        by_provider = defaultdict(list)
        for row in rows:
            by_provider[wording.rules.who(row, summary)].append(row)
        for provider, own in by_provider.items():
            say()
            say(f"Rules{label}: how often {provider} kept each{phase}")
            if late:
                say(wording.rules.POST_HOC[late])
            headings = ["rule", "finding", *wording.rules.arms(own[0]), "p", "a trial to read"]
            print_table(headings, map(_cells, own))
            for row in own:
                if remarks := " ".join(map("".join, wording.rules.remarks(row, noun))):
                    say(textwrap.fill(f"  {row.name}: {remarks}", 96, subsequent_indent="    "))
            if any(row.example for row in own):
                say(f"  To read one: harness show {own[0].provider}/TRIAL. The page has them all.")


def _cells(row: RuleRow) -> list[str]:
    shares = (
        f"{wording.rules.share(row, side)} of {side.n:,}" if side.n else wording.NO_FIGURE
        for side in row.sides
    )
    p = wording.rules.p(row).removeprefix("p ").removeprefix("= ")
    return [row.name, wording.rules.finding(row).lower(), *shares, p, row.example or ""]
