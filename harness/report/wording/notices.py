"""What a reader must be told about a whole study, before any figure."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from harness.formats import FIRST_CHECKS_THAT_REGRADE
from harness.record.status import Flag
from harness.study.amend import regraded_notice, unfilled_notice

if TYPE_CHECKING:
    from harness.report.summary import Correction, Summary


def notices(summary: Summary) -> list[str]:
    waived = {f"{c.provider}/{c.trial}": None for c in summary.controls if c.waived}
    billed = [name for name, each in summary.providers.items() if each.billing == "api"]
    unaudited = not all(manifest.preflight for manifest in summary.manifests)
    amendments = filter(None, (manifest.amendment for manifest in summary.manifests))
    checks = sorted({name for each in amendments for name in each.post_hoc_checks})
    paths = [result.path for each in summary.hypotheses for result in each.results if result.path]
    ends = [(path.looks[-1], path.planned) for path in paths if path.looks]
    stopped = any(last.decision != "go-on" and last.cases < planned for last, planned in ends)
    said = {
        "This study was registered under an earlier analysis, which has since been corrected. "
        + " ".join(map(correction, summary.corrections)): summary.corrections,
        "A test stopped early, so its estimate probably exaggerates the result that stopped it. "
        "The interval beside its verdict allows for that. The measures' intervals do not.": stopped,
        f"Checks changed post hoc: {', '.join(checks)}. They were edited after answers had come "
        "in. A phase that had begun keeps its first checks, except where a figure is marked as "
        "regraded.": checks,
        "Figures that come from the review are provisional: some answers still need a person to "
        "judge them or to settle a disagreement.": summary.provisional,
        f"Controls waived by amendment: {', '.join(waived)}. The study went on although they had "
        "not passed.": waived,
        f"Billed by API, not by subscription: {', '.join(billed)}.": billed,
        "The check of what each CLI really sends was turned off (preflight = false).": unaudited,
    }
    applying = [text for text, applies in said.items() if applies]
    return [*applying, *_two_choices(summary), *_upgrades(summary), *failed_ladder(summary)]


def _two_choices(summary: Summary) -> Iterator[str]:
    if count := sum(made.flags.get(Flag.TWO_CHOICES, 0) for made in summary.calls.values()):
        answers = "1 answer states" if count == 1 else f"{count:,} answers state"
        yield (
            f"{answers} more than one choice. The last one stands, and two that are given "
            f"together fail. These attempts are flagged {Flag.TWO_CHOICES}."
        )


def _upgrades(summary: Summary) -> Iterator[str]:
    """Say what came of going on with a study under a later release."""
    for before, manifest in pairwise(summary.manifests):
        amendment = manifest.amendment
        if not (amendment and amendment.started_phases):
            continue
        if before.checks_version < manifest.checks_version:
            if manifest.checks_version >= FIRST_CHECKS_THAT_REGRADE:
                yield regraded_notice(sum(map(len, amendment.regraded.values())))
            elif manifest.checks_version == summary.manifests[-1].checks_version:
                yield "The phases that had begun are graded by the first version of the checks."
        if amendment.sent_unfilled:
            yield unfilled_notice(amendment.sent_unfilled)


def failed_ladder(summary: Summary) -> list[str]:
    """One notice, if no level of the manipulation check passed and none is left to run."""
    levels = [level for level in summary.ladder if level.state != "replaced"]
    if {level.state for level in levels} != {"failed"}:
        return []
    return [
        f"The manipulation check failed at every level: at none did {levels[-1].measure} reach "
        "the required share for every provider. The cases may be too easy to tell the arms apart, "
        "so a small difference, or none, says little."
    ]


def correction(change: Correction) -> str:
    subject = change.subject
    return f"The verdict on {subject} was {change.before}, and is {change.after} when corrected."


def uncorrected(changes: list[Correction]) -> list[str]:
    """For whoever checks a ledger that an earlier analysis wrote."""
    if not changes:
        return []
    return [
        "An earlier analysis wrote this ledger, and has since been corrected.",
        *(f"  {correction(change)}" for change in changes),
        "To keep it in the history and write the corrected one, run: harness --report --supersede",
    ]
