"""`ledger/report.html`: one file that needs no network."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from importlib.resources import files

from harness.canonical import Json
from harness.kinds.chain import section as chains
from harness.kinds.evidence import section as evidence
from harness.record.record import Record
from harness.report import listing, review, wording
from harness.report.html import template
from harness.study.grid import Key

_SECTIONS = {"review": review.render, "chains": chains.render, "evidence": evidence.render}


def render_page(
    record: Record, summary: Json, *, public: bool = False, excerpts: Sequence[Key] = ()
) -> bytes:
    """A public page holds no prompt or answer but those of `excerpts`."""
    listed = listing.list_chosen(record, excerpts) if public else listing.list_all(record)
    script = _asset("report.js") + (_asset("trials.js") if listed["trials"] else "")
    design = record.frozen.design
    page = template("report.html").render(
        s=summary,
        public=public,
        chain=bool(design.hops),
        dialogue=design.converses,
        order=_order(summary, design.converses),
        sections={
            name: render(record, summary[name], public)
            for name, render in _SECTIONS.items()
            if summary[name]
        },
        listed=len(listed["trials"]),
        limits=listing,
        # Without `<`, no text can end the element that holds it.
        data=json.dumps(listed, separators=(",", ":")).replace("<", "\\u003c"),
        style=_asset("report.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        axis=_axis,
        models=wording.models(summary),
    )
    return page.encode("utf-8", "backslashreplace")


def _order(summary: Json, dialogue: bool) -> list[str]:
    """The sections that hold results, with what this kind of study is read for at the top."""
    figures = ["outcomes", "measures", "review"] if dialogue else ["measures", "review", "outcomes"]
    names = ["hypotheses", "evidence", "chains", *figures]
    return [name for name in names if name == "outcomes" or summary[name]]


def _asset(name: str) -> str:
    return (files("harness.report") / "templates" / name).read_text("utf-8")


def _axis(measure: Json) -> float:
    """Where a plot ends: a round number, and for a rate always 100%."""
    if measure["kind"] == "rate":
        return 1
    most = max(cell["high"] or cell["estimate"] or 0 for cell in measure["cells"]) or 1
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= most)
