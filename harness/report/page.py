"""`ledger/report.html`: one file that needs no network."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path

from harness.errors import InputError
from harness.report import axes, listing, wording
from harness.report.ablation import render_parts
from harness.report.amended import amended_hypotheses
from harness.report.brief import brief, has_brief
from harness.report.contrasts import contrast_name
from harness.report.descriptions import descriptions
from harness.report.flows import flows
from harness.report.grades import standing
from harness.report.report import Report
from harness.report.rules import rule_name
from harness.report.section import render
from harness.study.grid import Key
from harness.study.inputs import check_outside_record

_COMPARISON = ("view.js", "differences.js", "answers.js", "comparison.js")


def render_page(
    report: Report,
    *,
    public: bool = False,
    excerpts: Sequence[Key] = (),
    files: Collection[str] = (),
) -> bytes:
    """A public page holds no prompt or answer but `excerpts`, and an ablation's `files`."""
    listed = {"trials": []} if public else listing.list_all(report)
    chosen = listing.list_chosen(report, excerpts) if public else []
    script = "".join(map(_asset, ("report.js", *(_COMPARISON if listed["trials"] else ()))))
    summary = report.summary
    rendered = {each.name: each.render(public) for each in report.sections if each.figures}
    if summary.review:
        rendered["review"] = report.review.render(public, summary.measures)
    headlines = {
        name: html
        for each in report.sections
        if each.figures
        for name, html in each.headlines(public).items()
    }
    if summary.ablation:
        rendered["parts"] = render_parts(report, files if public else None)
    if has_brief(report):
        topics = brief(report, files if public else None)
        rendered["brief"] = render("harness.report", "brief.html", topics=topics)
    answers = "comparison" if listed["trials"] else "excerpts" if chosen else None
    page = render(
        "harness.report",
        "report.html",
        s=summary,
        noun=report.noun,
        public=public,
        chain=bool(report.analysis.frozen.design.hops),
        converses=report.analysis.frozen.design.converses,
        pairwise=any(rubric.compare for rubric in report.analysis.reviews.rubrics.values()),
        order=_order(report, headlines, answers),
        sections=rendered | headlines,
        standings=Counter(map(standing, listing.whole_rows(report))),
        flows=flows(summary),
        amended=amended_hypotheses(report.analysis.frozen),
        listed=len(listed["trials"]),
        listing=listing,
        excerpts=chosen,
        described=descriptions(report),
        # Without `<`, no text can end the element that holds it.
        data=json.dumps(listed, separators=(",", ":")).replace("<", "\\u003c"),
        style=_asset("report.css")
        + _asset("rules.css")
        + _asset("comparison.css")
        + _asset("parts.css")
        + _asset("brief.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        axes=axes,
        contrast_name=contrast_name,
        rule_name=rule_name,
        models=wording.models(summary),
    )
    return page.encode("utf-8", "backslashreplace")


def excerpt_warnings(report: Report, excerpts: Sequence[Key]) -> list[str]:
    """What a public page would show besides the answers that were chosen."""
    rows = (report.analysis.rows[key] for key in dict.fromkeys(excerpts))
    return [
        f"The prompt of {'/'.join(row.trial.key)} holds the answer of the hop before it, so the "
        "page shows that answer too."
        for row in rows
        if row.earlier and row.earlier[-1].trial.key not in excerpts
    ]


def _order(report: Report, headlines: Collection[str], answers: str | None) -> list[str]:
    """Order the sections: the headline figures, the answers behind them, and then the rest."""
    summary, figures = report.summary, []
    if summary.hypotheses:
        figures.append("hypotheses")
    if summary.ablation:
        figures.append("parts")
    if summary.rules:
        figures.append("rules")
    figures += headlines
    if wording.costs.reported(summary.costs) and figures:
        figures.append("costs")
    leading = len(figures) or 1
    if listing.has_outcomes(report):
        figures.append("outcomes")
    own = [each.name for each in report.sections if each.figures]
    measures = ["measures"] if summary.measures else []
    figures += [*own, *measures] if figures else [*measures, *own]
    if wording.costs.reported(summary.costs) and "costs" not in figures:
        figures.append("costs")
    review = "review" if summary.review else None
    opening = "brief" if has_brief(report) else None
    order = opening, *figures[:leading], answers, *figures[leading:], review, "trials"
    return [name for name in order if name]


def _asset(name: str) -> str:
    return (files("harness.report") / "templates" / name).read_text("utf-8")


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
