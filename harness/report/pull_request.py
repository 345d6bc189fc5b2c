"""A study in brief, as Markdown to paste into a pull request."""

from collections.abc import Collection, Iterable, Iterator

from harness.plurals import plural
from harness.report import wording
from harness.report.amended import amended_hypotheses
from harness.report.brief import Point, brief
from harness.report.markdown import as_code, as_comment
from harness.report.report import Report

_REHEARSAL = (
    "> **Rehearsal.** A scripted model gave these answers. No figure here says anything about a "
    "real model."
)


def markdown_summary(report: Report, files: Collection[str] = ()) -> bytes:
    """It quotes no prompt or answer, and names an ablation's parts only if they are in `files`."""
    summary = report.summary
    blocks = [f"## {as_comment(summary.name)}"]
    if summary.mode == "rehearsal":
        blocks.append(_REHEARSAL)
    if summary.question:
        blocks.append(as_comment(summary.question))
    blocks += (f"> {as_comment(notice)}" for notice in wording.notices(summary))
    for topic in brief(report, files):
        blocks += f"### {topic.title}", "\n".join(_items(topic.points))
    blocks += "---", _provenance(report)
    if amended := amended_hypotheses(report.analysis.frozen):
        names = ", ".join(map(as_code, dict.fromkeys(each.name for each in amended)))
        blocks.append(f"Hypotheses that were added, changed or dropped after the freeze: {names}.")
    return ("\n\n".join(blocks) + "\n").encode("utf-8", "backslashreplace")


def _items(points: Iterable[Point], indent: str = "") -> Iterator[str]:
    for point in points:
        lead = f"**{as_comment(point.lead)}** " if point.lead else ""
        yield f"{indent}- {lead}{_words(point.words)}"
        yield from _items(point.below, f"{indent}  ")


def _words(pieces: Iterable[str]) -> str:
    return "".join(
        as_code(piece) if isinstance(piece, wording.Name) else as_comment(piece) for piece in pieces
    )


def _provenance(report: Report) -> str:
    summary = report.summary
    models = (
        f"{provider}: {', then '.join(seen) or 'model not reported'}"
        for provider, seen in wording.models(summary).items()
    )
    counted = f"{summary.trials.counted:,} of {plural(summary.trials.planned, 'trial')} counted"
    amendments = plural(len(summary.manifests) - 1, "amendment")
    facts = as_comment(f"{counted} ({'; '.join(models)}), with {amendments}.")
    return f"{facts} Manifest SHA-256: {as_code(summary.manifest_sha256)}"
