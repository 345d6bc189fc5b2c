"""Figures and verdicts as words, the same on the page, in the terminal and in a write-up.

The analysis is imported for its types alone: it loads scipy, which checking a record does without.
"""

from harness.report.wording.measures import (
    POST_HOC,
    applicable,
    audit,
    audited,
    basis,
    definition,
    gaps,
    headline,
    labels,
    leading,
)
from harness.report.wording.notices import correction, notices, uncorrected
from harness.report.wording.numbers import (
    FILTERS,
    NO_FIGURE,
    amount,
    as_lines,
    gap,
    grade_word,
    interval,
    number,
    p_value,
    percent,
    plural,
    tally,
)
from harness.report.wording.places import by_place, has_phases, models, place, unrun
from harness.report.wording.verdicts import (
    assumptions,
    caveats,
    claim,
    finding,
    method,
    verdict,
    who,
)

__all__ = [
    "FILTERS",
    "NO_FIGURE",
    "POST_HOC",
    "amount",
    "applicable",
    "as_lines",
    "assumptions",
    "audit",
    "audited",
    "basis",
    "by_place",
    "caveats",
    "claim",
    "correction",
    "definition",
    "finding",
    "gap",
    "gaps",
    "grade_word",
    "has_phases",
    "headline",
    "interval",
    "labels",
    "leading",
    "method",
    "models",
    "notices",
    "number",
    "p_value",
    "percent",
    "place",
    "plural",
    "tally",
    "uncorrected",
    "unrun",
    "verdict",
    "who",
]
