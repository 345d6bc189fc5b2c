"""All that a record of an earlier format needs, so that the rest of the code knows only today's.

A stored record is never rewritten. Each function here brings one part of it up to date as it is
read. A key that a later format added to a manifest or a receipt needs nothing here, since its type
gives it a default. The arithmetic of the first analysis is in `analysis/first.py`.
"""

import codecs
import json
import re
from typing import TypeVar

from msgspec import Struct

from harness.canonical import Json, pretty

S = TypeVar("S", bound=Struct)

SUMMARY_KEYS_ADDED = {
    2: {
        "agent",
        "analysis_version",
        "controls_gate",
        "corrections",
        "design_sha256",
        "follows",
        "hypotheses.cluster",
        "hypotheses.correlation",
        "hypotheses.pool",
        "hypotheses.procedure",
        "hypotheses.repeat_correlation",
        "hypotheses.results.cases_differ",
        "hypotheses.results.corrected",
        "hypotheses.results.disputed_range",
        "hypotheses.results.objection",
        "hypotheses.results.path",
        "hypotheses.results.pooled",
        "hypotheses.sequential",
        "manifests.amendment.mended",
        "manifests.checks_version",
        "manifests.tries",
        "measures.cells.awaiting_audit",
        "measures.cells.corrected",
        "measures.cells.disputed_range",
        "measures.k",
        "mended",
        "replicates",
        "review.phases.agreement_by_arm",
        "review.phases.audit",
        "review.phases.cells.ruled",
        "review.phases.pairs",
        "review.phases.rubric.audit",
        "review.phases.rubric.compare",
        "sources",
        "tries",
    },
    3: {
        "ablation",
        "agent.triggers",
        "costs",
        "hypotheses.judged_by",
        "hypotheses.ratio",
        "hypotheses.results.seen",
        "hypotheses.results.totals",
        "hypotheses.seen_cases",
        "manifests.amendment.regraded",
        "manifests.amendment.sent_unfilled",
        "replicates.new_models",
        "review.phases.rubric.criteria",
        "rules",
    },
}
"""By format, the keys that it added to the summary. A path leaves out the places in lists."""

SECTIONS_IN_EVERY_SUMMARY = ("agent", "chains", "evidence")
"""These are null in a study of another kind. Any later kind has a key only where it has figures."""

FIRST_CHECKS_THAT_REGRADE = 3
"""Before this version of the checks, a phase that had begun went on under the version it had."""


def summary_may_lack(format: int, path: str) -> bool:
    """Say whether a later format than this added the key at a path such as `measures.0.k`."""
    key = re.sub(r"\.[0-9]+(?=\.)", "", path)
    return any(key in keys for added_by, keys in SUMMARY_KEYS_ADDED.items() if added_by > format)


def recorded(kind: type[S], settings: Struct, /, **others: object) -> S:
    """Build a type of the record from a table of the study file, and from `others`.

    It takes only the keys that the record's type names, so a new setting never enters the format
    by accident.
    """
    copied = (name for name in kind.__struct_fields__ if name not in others)
    return kind(**{name: getattr(settings, name) for name in copied}, **others)


def analysis_of(summary: Json) -> object:
    """Return the version of the analysis that wrote a summary, which format 1 does not state."""
    return 1 if summary.get("format") == 1 else summary.get("analysis_version")


def has_cases_apart(format: int) -> bool:
    """Format 1 kept the cases inside `derived/design.json`, and gave the design no digest."""
    return format > 1


def parted_from_cases(design: bytes) -> tuple[bytes, bytes]:
    """Split the `derived/design.json` of format 1 into today's, and `derived/cases.json`."""
    resolved = json.loads(design)
    cases = resolved.pop("cases")
    return pretty(resolved), pretty(cases)


def has_closed_ledger(format: int) -> bool:
    """A study that was frozen in format 1 verified with any other file in `ledger/`."""
    return format > 1


def fills_every_placeholder(format: int) -> bool:
    """Format 1 sent a placeholder as text if it held a line break or opened with an odd space."""
    return format > 1


def addition_before(number: int) -> str | None:
    """Name the addition that one of format 1 follows, since those went by their numbers alone."""
    return f"{number - 1:04}" if number > 1 else None


def ungraded_answer(saved: Json, receipt: Json | None) -> Json:
    """Format 1 kept only the text of an ungraded answer, always beside a receipt."""
    return {"receipt": receipt} | saved


def unnamed_encoding(data: bytes) -> str:
    """Return the encoding in which formats 1 and 2 read a file that is not plain Unicode."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    even, odd = data[0:4096:2].count(0), data[1:4096:2].count(0)
    if even or odd:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "cp1252"
