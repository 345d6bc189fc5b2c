"""`--require`: whether a hypothesis is supported, as one yes or no for a script to act on.

What came after the answers can fail a requirement, and can never meet one. Otherwise an amendment
could turn any result into a pass.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import InputError, NotSupportedError
from harness.report import wording
from harness.report.ledger import Reported
from harness.settings import nearest

if TYPE_CHECKING:
    from harness.analysis.hypotheses import TestedHypothesis


@dataclass(frozen=True)
class Requirement:
    name: str
    met: bool
    headline: str
    results: list[str]
    """Each verdict, with its labels."""


def requirements(
    reported: Reported, names: Sequence[str], allow_rehearsal: bool = False
) -> list[Requirement]:
    """Judge by today's analysis, since an earlier one could support what it should not."""
    if not names:
        return []
    summary, found = reported.corrected.summary, []
    known: dict[str, list[TestedHypothesis]] = {}
    for each in summary.hypotheses:
        name = re.sub(r" \((amended|regraded)\)$", "", each.name) if each.post_hoc else each.name
        known.setdefault(name, []).append(each)
    for name in dict.fromkeys(names):
        if name not in known:
            raise InputError(f"--require: there is no hypothesis {name!r}; {nearest(name, known)}")
        cause = _objection(known[name])
        standing = cause or "is supported"
        if summary.mode == "rehearsal" and not cause:
            standing = "is supported by a rehearsal's scripted answers"
            if not allow_rehearsal:
                cause = standing = (
                    "is supported only by a rehearsal's scripted answers. To accept that, as when "
                    "testing a job, add --allow-rehearsal"
                )
        headline = f"{name} is required, and {standing}."
        found.append(Requirement(name, not cause, headline, [*_results(known[name])]))
    return found


def _objection(versions: list["TestedHypothesis"]) -> str | None:
    results = [result for each in versions for result in each.results]
    if all(each.post_hoc in ("added", "regraded") for each in versions):
        return "was added only after its trials had begun"
    if not results:
        return "no trial falls under it"
    if any(result.pending or result.verdict == "pending" for result in results):
        return "has trials that are still to be run or reviewed"
    if failed := sum(result.verdict != "supported" for result in results):
        if len(results) == 1:
            return "is not supported"
        return f"is not supported in {failed} of its {len(results)} results"
    if any(result.turns_on_losses for result in results):
        return "has lost trials that could change its verdict"
    return None


def _results(versions: list["TestedHypothesis"]) -> Iterator[str]:
    for each in versions:
        if each.judged_by:
            yield f"{each.name} is tested as: {wording.claim(each)}"
        for result in each.results:
            labels = [
                "confirmatory" if result.confirmatory else "exploratory",
                *wording.labels(each),
            ]
            who = wording.who(result) or "between providers"
            yield f"{each.name}, {who}: {wording.verdict(each, result)} ({', '.join(labels)})"


def insist(required: Sequence[Requirement]) -> None:
    if unmet := [each.headline for each in required if not each.met]:
        raise NotSupportedError("\n".join(unmet))
