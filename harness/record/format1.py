"""What sets a summary of format 1 apart. The manifest's and additions' defaults cover the rest."""

import re

ANALYSIS = 1
LATER_SUMMARY_KEYS = frozenset(
    {
        "agent",
        "analysis_version",
        "design_sha256",
        "manifests.checks_version",
        "manifests.tries",
        "manifests.amendment.mended",
        *("tries", "mended", "replicates", "follows", "sources", "controls_gate"),
        "corrections",
        "measures.k",
        *(f"measures.cells.{key}" for key in ("disputed_range", "corrected", "awaiting_audit")),
        *(f"hypotheses.{key}" for key in ("correlation", "repeat_correlation", "cluster")),
        *(f"hypotheses.{key}" for key in ("pool", "sequential", "procedure")),
        *(f"hypotheses.results.{key}" for key in ("objection", "cases_differ", "disputed_range")),
        *(f"hypotheses.results.{key}" for key in ("corrected", "pooled", "path")),
        *(f"review.phases.{key}" for key in ("agreement_by_arm", "audit", "rubric.audit")),
        *(f"review.phases.{key}" for key in ("rubric.compare", "pairs", "cells.ruled")),
    }
)
"""The only keys that it may lack, each by its path with the places in lists left out."""


def lacks(path: str) -> bool:
    """`path` is such as `manifests.0.checks_version`."""
    return re.sub(r"\.[0-9]+(?=\.)", "", path) in LATER_SUMMARY_KEYS
