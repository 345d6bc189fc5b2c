"""`ledger/report.html`: one file that needs no network."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from harness.errors import InputError
from harness.report import listing, wording
from harness.report.section import render
from harness.report.summary import Measured, Report
from harness.study.grid import Key
from harness.study.inputs import check_outside_record


def render_page(report: Report, *, public: bool = False, excerpts: Sequence[Key] = ()) -> bytes:
    """A public page holds no prompt or answer but those of `excerpts`."""
    listed = listing.list_chosen(report, excerpts) if public else listing.list_all(report)
    script = _asset("report.js") + (_asset("trials.js") if listed["trials"] else "")
    sections = [each for each in (*report.sections, report.review) if each.figures]
    page = render(
        "harness.report",
        "report.html",
        s=report.summary,
        noun=report.noun,
        public=public,
        chain=bool(report.analysis.frozen.design.hops),
        order=_order(report),
        sections={each.name: each.render(public) for each in sections},
        listed=len(listed["trials"]),
        limits=listing,
        # Without `<`, no text can end the element that holds it.
        data=json.dumps(listed, separators=(",", ":")).replace("<", "\\u003c"),
        style=_asset("report.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        axis=_axis,
        models=wording.models(report.summary),
    )
    return page.encode("utf-8", "backslashreplace")


def _order(report: Report) -> list[str]:
    """The sections that hold results, with what this kind of study is read for at the top."""
    own = [each.name for each in report.sections if each.figures]
    figures = [name for name in ("measures", "review") if getattr(report.summary, name)]
    figures.insert(0 if report.analysis.frozen.design.converses else len(figures), "outcomes")
    return ["hypotheses"] * bool(report.summary.hypotheses) + own + figures


def _asset(name: str) -> str:
    return (files("harness.report") / "templates" / name).read_text("utf-8")


def _axis(measure: Measured) -> float:
    """Where a plot ends: a round number, and for a rate or a score its top."""
    if not measure.value:
        return 1
    most = max(cell.high or cell.estimate or 0 for cell in measure.cells) or 1
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= most)


def write_page(root: Path, out: Path, page: bytes) -> None:
    """To a new file, outside the record of the study in `root`."""
    check_outside_record(root, out)
    try:
        with out.open("xb") as file:
            file.write(page)
    except OSError as error:
        raise InputError(
            f"{out}: {error.strerror}; name a new file in a folder that exists"
        ) from None
