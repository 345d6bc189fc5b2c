"""What sets a summary of format 1 apart. The manifest's and additions' defaults cover the rest."""

import re

ANALYSIS = 1
LATER_SUMMARY_KEYS = frozenset(
    {
        "agent",
        "analysis_version",
        "design_sha256",
        "manifests.checks_version",
    }
)
"""The only keys that it may lack, each by its path with the places in lists left out."""


def lacks(path: str) -> bool:
    """`path` is such as `manifests.0.checks_version`."""
    return re.sub(r"\.[0-9]+(?=\.)", "", path) in LATER_SUMMARY_KEYS
