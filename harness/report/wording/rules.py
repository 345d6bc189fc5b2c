"""A row of the table of rules: its finding, the evidence, and all that qualifies it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.plurals import plural
from harness.report.wording.numbers import NO_FIGURE, Count, amount, number, p_value, percent
from harness.study.rules import ALPHA, DONE_ANYWAY_ABOVE, IGNORED_BELOW, LEAST_CASES

if TYPE_CHECKING:
    from harness.analysis.rules import Finding, RuleRow, RuleSide
    from harness.report.summary import Summary
    from harness.report.wording.verdicts import Sentence

FINDINGS: dict[Finding, str] = {
    "works": "Works",
    "backfires": "Backfires",
    "ignored": "Ignored",
    "done-anyway": "Done anyway",
    "unsettled": "Unsettled",
    "never-came-up": "Never came up",
}
"""In the order in which a reader would act on them."""
MEANINGS: dict[Finding, str] = {
    "works": "The rule is kept more often in the first arm, beyond chance.",
    "backfires": "The rule is kept less often in the first arm, beyond chance.",
    "ignored": "No difference was found, and the first arm keeps the rule less than "
    f"{percent(IGNORED_BELOW, 0)} of the time. Stating it does not get it done.",
    "done-anyway": "No difference was found, and the second arm keeps the rule more than "
    f"{percent(DONE_ANYWAY_ABOVE, 0)} of the time. It is done without being asked for.",
    "unsettled": "These cases are too few to tell.",
    "never-came-up": f"The check applied in both arms in fewer than {LEAST_CASES} cases, so they "
    "say nothing about the rule.",
}
METHOD = (
    "a two-sided paired permutation test on the cases in which the check applies in both arms, at "
    f"an alpha of {ALPHA:g}, with Holm's correction over each provider's checks"
)
LIMITS = (
    f"A rule that applies in fewer than {LEAST_CASES} such cases never came up. One that shows no "
    "difference is done anyway if the second arm's 95% interval lies above "
    f"{percent(DONE_ANYWAY_ABOVE, 0)}, ignored if the first arm's lies below "
    f"{percent(IGNORED_BELOW, 0)}, and otherwise unsettled."
)
POST_HOC = {
    "added": "These rows were added after the phase had begun.",
    "changed": "The table, or the trials that it covers, changed after the phase had begun.",
    "check-changed": "A check crashed, so some answers were graded by the mended check.",
    "regraded": "These rows use grades that were given later, by amended checks.",
}


def tables(summary: Summary) -> list[list[RuleRow]]:
    """Group the rows that share their phase, their arms and how far they were registered."""
    found: dict[object, list[RuleRow]] = {}
    for row in summary.rules:
        found.setdefault((row.phase, arms(row), row.post_hoc), []).append(row)
    return list(found.values())


def by_name(rows: list[RuleRow]) -> dict[str, list[RuleRow]]:
    """Put each check's rows together, one for each provider."""
    found: dict[str, list[RuleRow]] = {}
    for row in rows:
        found.setdefault(row.name, []).append(row)
    return found


def arms(row: RuleRow) -> tuple[str, ...]:
    return tuple(side.arm for side in row.sides)


def has_begun(rows: list[RuleRow]) -> bool:
    return any(row.lost or not row.pending or any(s.applied_in for s in row.sides) for row in rows)


def who(row: RuleRow, summary: Summary) -> str:
    """Name a row's provider, and its model too if that changed within the phase."""
    models = {c.model for c in summary.cells if (c.phase, c.provider) == (row.phase, row.provider)}
    return f"{row.provider}, {row.model}" if len(models) > 1 else row.provider


def finding(row: RuleRow) -> str:
    """Give the finding, with whatever a reader must know who reads no further."""
    text = FINDINGS[row.finding]
    if row.robust_to_losses is False and row.finding != "unsettled" and not row.pending:
        text += ", but lost trials could change that"
    return f"Interim: {text.lower()}" if row.pending else text


def share(row: RuleRow, side: RuleSide) -> str:
    if side.estimate is None:
        return NO_FIGURE
    return percent(side.estimate, 0) if row.kind == "rate" else amount(side.estimate, row.kind)


def basis(row: RuleRow, side: RuleSide) -> str:
    """Say what a share is made of, such as "4/5 cases"."""
    units = plural(side.n, row.unit)
    return f"{number(side.events)}/{units}" if isinstance(side.events, int) else units


def p(row: RuleRow) -> str:
    """Give the corrected p-value, unless there are too few cases for it to say anything."""
    return p_value(row.p_adjusted) if row.cases >= LEAST_CASES else ""


def remarks(row: RuleRow, noun: str) -> list[Sentence]:
    """Return what stands beside a finding. `noun` is what the study counts."""
    return [*([sentence] for sentence in _evidence(row)), *_gaps(row, noun)]


def _evidence(row: RuleRow) -> Iterator[str]:
    if any(side.applied_in != row.cases for side in row.sides):
        first, second = row.sides
        yield (
            f"It applied in {plural(first.applied_in, 'case')} in \u201c{first.arm}\u201d, "
            f"{second.applied_in:,} in \u201c{second.arm}\u201d, and {row.cases:,} in both."
        )
    elif row.finding == "never-came-up":
        yield f"It applied in {plural(row.cases, 'case') if row.cases else 'no case'}."
    if row.needed:
        yield f"About {plural(row.needed, row.unit)} in all would settle it, at these shares."
    elif row.finding == "unsettled" and row.cases >= LEAST_CASES:
        yield "At these shares, even thousands of cases would not settle it."


def _gaps(row: RuleRow, noun: str) -> Iterator[Sentence]:
    if row.unanswered:
        yield [f"Of the {noun}s that failed it, {row.unanswered:,} ended with no answer."]
    if row.lost:
        could = "could not change" if row.robust_to_losses else "could change"
        yield [Count(plural(row.lost, f"lost {noun}"), value="lost"), f" {could} this."]
    if row.unknown:
        count = Count(plural(row.unknown, noun), value="unknown")
        advice = " Run `harness regrade` to grade those that came before the check."
        yield [count, " could not be judged.", advice if row.post_hoc else ""]
    if row.pending:
        yield [Count(plural(row.pending, noun), value="to come"), " still to come."]
