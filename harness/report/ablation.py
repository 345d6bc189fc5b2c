"""An ablation on the page: the files themselves, with each part's effects beside it.

A part's heading is a piece of a prompt. So a public page numbers the parts, and shows a file's
text and headings only if its author names that file.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.ablation import Ablated, Finding, PartEffect, ablated_phases, readings
from harness.analysis.versions import Analysis
from harness.report import axes
from harness.report.grades import Labels
from harness.report.report import Report
from harness.report.section import Member, Passage, render
from harness.report.wording import ablation as wording
from harness.study.ablating import SKILL_FILE
from harness.study.design import Design
from harness.study.text import decode_frozen
from harness.study.variants import Part


@dataclass(frozen=True)
class ShownPart:
    number: int
    name: str | None
    """None where the page may not show it."""
    effects: list[PartEffect]
    group: str | None
    """The title of the trials that were given it, if the page lists trials."""

    @property
    def label(self) -> str:
        return f"Part {self.number}" if self.name is None else self.name


class Stretch(NamedTuple):
    """A stretch of a file: one part, or text that every variant keeps."""

    part: ShownPart | None
    size: int
    text: str | None


class Sheet(NamedTuple):
    """A file, under each name that holds the same bytes; or all the skills."""

    names: tuple[str, ...]
    stretches: list[Stretch]

    @property
    def size(self) -> int:
        return sum(each.size for each in self.stretches)


def good_news(report: Report, ablated: Ablated) -> dict[str, Finding | None]:
    """Return, by measure, the finding that is a benefit, or None if the study does not say.

    Every value is a cost of some kind, so less of it is a benefit.
    """
    wanted = Labels(report, ()).wanted
    found: dict[str, Finding | None] = {}
    for reading in readings(report.analysis, ablated):
        version = reading.version
        is_wanted = wanted.get(version.name) if version.defined.bounded else False
        found[reading.name] = None if is_wanted is None else "raises" if is_wanted else "lowers"
    return found


def content(design: Design, file: str) -> bytes:
    """Return a whole file that an ablation splits: one of an overlay's, or else a prompt."""
    overlay = design.ablated_overlay
    if overlay and file in overlay.files:
        return overlay.files[file]
    return design.inputs.get(file, b"")


def showable(analysis: Analysis) -> list[str]:
    """Name what an author may choose to show: each file that is split, and each skill's folder."""
    parts = (part for each in ablated_phases(analysis) for part in each.design.ablation.parts)
    return list(dict.fromkeys(place for part in parts for place in _places(part)))


def _places(part: Part) -> list[str]:
    return [*(piece.file for piece in part.pieces), *part.folders]


def render_parts(report: Report, chosen: Collection[str] | None) -> str:
    """`chosen` names the files that a public page shows. It is None for the full page."""
    phases = []
    for ablated in ablated_phases(report.analysis):
        effects = [each for each in report.summary.ablation if each.phase == ablated.phase]
        parts = shown_parts(ablated, effects, chosen)
        phases.append(
            {
                "name": ablated.phase,
                "parts": list(parts.values()),
                "sheets": list(_sheets(ablated.design, parts, chosen)),
                "effects": effects,
                "good_news": good_news(report, ablated),
                "axes": _axes(effects),
                "versions": {r.name: r.version.name for r in readings(report.analysis, ablated)},
            }
        )
    return render("harness.report", "parts.html", phases=phases, said=wording, place=_position)


def shown_parts(
    ablated: Ablated, effects: list[PartEffect], chosen: Collection[str] | None
) -> dict[Part, ShownPart]:
    """`chosen` names the files whose headings may be shown, or is None if all may be."""
    shown = {}
    for number, part in enumerate(ablated.design.ablation.parts, 1):
        # A skill is known by its folder, which the page names in any case.
        is_named = chosen is None or part.folders or any(each in chosen for each in _places(part))
        shown[part] = ShownPart(
            number,
            part.name if is_named else None,
            [each for each in effects if each.part == part.name],
            _group(part.name) if chosen is None else None,
        )
    return shown


def _sheets(
    design: Design, parts: Mapping[Part, ShownPart], chosen: Collection[str] | None
) -> Iterator[Sheet]:
    def text(data: bytes, *names: str) -> str | None:
        if chosen is None or any(name in chosen for name in names):
            return decode_frozen(data, names[0], design.config.encoding).strip("\r\n")
        return None

    copies: dict[bytes, list[str]] = defaultdict(list)
    for file in design.ablation.files:
        copies[content(design, file)].append(file)
    for data, names in copies.items():
        stretches = [
            Stretch(parts.get(part) if part else None, end - start, text(data[start:end], *names))
            for part, start, end in _stretches(design, names[0], len(data))
        ]
        yield Sheet(tuple(names), stretches)
    skills = [
        Stretch(shown, part.size, text(_skill(design, part), *part.folders))
        for part, shown in parts.items()
        if part.folders
    ]
    if skills:
        yield Sheet((), skills)


def _skill(design: Design, part: Part) -> bytes:
    return content(design, f"{part.folders[0]}/{SKILL_FILE}")


def _stretches(design: Design, file: str, size: int) -> Iterator[tuple[Part | None, int, int]]:
    """Yield each part of a file in its order, and each gap between them, with its place."""
    pieces = [(p, part) for part in design.ablation.parts for p in part.pieces if p.file == file]
    position = 0
    for piece, part in sorted(pieces, key=lambda each: each[0].start):
        if piece.start > position:
            yield None, position, piece.start
        yield part, max(piece.start, position), piece.end
        position = max(position, piece.end)
    if size > position:
        yield None, position, size


def _position(effect: PartEffect, value: float) -> float:
    return math.log(value or 1e-9) if effect.kind == "ratio" else value


def _axes(effects: list[PartEffect]) -> dict[str, axes.Axis]:
    """One for each measure, so that its bars can be compared down the page."""
    reach: dict[str, float] = defaultdict(float)
    for each in effects:
        for end in (each.low, each.high, each.estimate):
            distance = 0 if end is None else abs(_position(each, end))
            reach[each.measure] = max(reach[each.measure], distance, 1e-9)
    return {measure: (-most, most) for measure, most in reach.items()}


def _group(part: str) -> str:
    return f"Given the part \u201c{part}\u201d"


def part_groups(analysis: Analysis) -> Iterator[Member]:
    """Yield each trial of an ablation once for every part that it was given."""
    for trial in analysis.frozen.trials.values():
        parts = analysis.frozen.source(trial).parts_of(trial)
        yield from ((_group(name), trial.key) for name, is_given in parts.items() if is_given)


def parts_given(parts: Mapping[str, bool], by_name: bool) -> list[Passage]:
    """List the parts that a trial was given, by their numbers and perhaps their names."""
    given = {number: name for number, name in enumerate(parts, 1) if parts[name]}
    listed = ", ".join(map(str, given))
    if by_name:
        listed = "\n".join(f"{number}. {name}" for number, name in given.items())
    return [(f"Given {len(given)} of the {len(parts)} parts", listed or "none")] if parts else []
