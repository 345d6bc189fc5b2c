"""A comparison as one file that needs no network and no script. It holds no prompt or answer."""

from importlib.resources import files

from harness.report.compare import words
from harness.report.compare.comparison import Comparison, MeasureChange
from harness.report.compare.series import series
from harness.report.section import render

MOST_LISTED = 200


def render_comparison(comparison: Comparison) -> bytes:
    style = (files("harness.report") / "templates/report.css").read_text("utf-8")
    values = {"c": comparison, "say": words, "most": MOST_LISTED, "reach": _reach, "style": style}
    page = render("harness.report.compare", "runs.html", courses=series(comparison), **values)
    return page.encode("utf-8", "backslashreplace")


def _reach(changes: list[MeasureChange]) -> float:
    """How far a plot goes to each side of no change."""
    ends = (end for each in changes for end in (each.low, each.high, each.estimate))
    return max((abs(end) for end in ends if end), default=1)
