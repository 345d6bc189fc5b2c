"""From an ablation's findings to shorter files, and the lines that put them to the test."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from harness.analysis.ablation import Ablated, PartEffect, ablated_phases
from harness.api.confirming_trim import Confirmation, confirmation
from harness.api.registry import open_record
from harness.api.rehearse import check_unused
from harness.errors import InputError, RefusedError
from harness.plurals import plural
from harness.report.ablation import good_news
from harness.report.report import Report
from harness.settings import nearest
from harness.study.ablate import HALF
from harness.study.config import Arm
from harness.study.design import Design
from harness.study.inputs import check_outside_record, is_inside
from harness.study.manifest import Mode
from harness.study.overlay import Overlay
from harness.study.variants import Part, cut


@dataclass(frozen=True)
class Decision:
    part: str
    bytes: int
    kept: bool
    why: str


@dataclass(frozen=True)
class Trimmed:
    """What `harness trim --json` prints."""

    mode: Mode
    folder: str
    files: list[str]
    parts: list[Decision]
    lines: str
    """To add at the end of `study.toml`. It is empty if the files cannot be confirmed."""
    phase: str | None
    hypotheses: list[str]
    """The phase and the hypotheses that those lines add."""
    notes: list[str]


def trim(root: Path, out: Path, keep: Sequence[str] = ()) -> Trimmed:
    """Write the files of the study's latest ablation to `out`. The record is only read."""
    check_outside_record(root, out)
    check_unused(out)
    report = Report(open_record(root))
    ablated, effects = _finished(report)
    design, notes = ablated.design, list(_doubts(report, ablated, effects))
    _check_apart(root, out, report.analysis.frozen.design)
    decisions = _decide(report, ablated, effects, _named(design.ablation.parts, keep))
    dropped = [p for p, each in zip(design.ablation.parts, decisions, strict=True) if not each.kept]
    place = _place_in_study(root, out)
    files, arm = _shorter(design, dropped, place)
    if dropped:
        confirmed = confirmation(report, ablated, effects, arm, dropped)
    else:
        confirmed = Confirmation(notes=["Every part is kept, so there is nothing to confirm."])
    _write(files, out)
    if confirmed.lines and (root / place).resolve() != out.resolve():
        _write(files, root / place)
        notes.append(f"A study can use only its own files, so a copy of them is in {root / place}.")
    return Trimmed(
        mode=report.summary.mode,
        folder=str(out),
        files=sorted(files.inner(path) for path in (*files.files, *files.links)),
        parts=decisions,
        lines=confirmed.lines,
        phase=confirmed.phase,
        hypotheses=list(confirmed.hypotheses),
        notes=[*notes, *confirmed.notes],
    )


def _finished(report: Report) -> tuple[Ablated, list[PartEffect]]:
    """Return the latest ablation that some provider has finished, with those providers' effects."""
    if not (phases := ablated_phases(report.analysis)):
        raise InputError("the frozen study has no [ablate] table, so there is nothing to trim")
    for ablated in reversed(phases):
        effects = [each for each in report.summary.ablation if each.phase == ablated.phase]
        finished = {each.provider for each in effects if each.p is not None}
        if finished:
            return ablated, [each for each in effects if each.provider in finished]
    if any(each.pending for each in report.summary.ablation):
        raise RefusedError(
            "the ablation has trials still to run or review, and until then no part has a finding; "
            "run `harness` to see what is next"
        )
    raise RefusedError("no pair of the ablation's trials has a value, so it says nothing of a part")


def _doubts(report: Report, ablated: Ablated, effects: list[PartEffect]) -> Iterator[str]:
    every = (each.provider for each in report.summary.ablation if each.phase == ablated.phase)
    finished = {each.provider for each in effects}
    for provider in dict.fromkeys(name for name in every if name not in finished):
        yield f"{provider} has no findings yet, so this trims and confirms for the others alone."
    if all(each.verdict == "unclear" for each in effects):
        most = plural(max(each.n for each in effects), effects[0].unit)
        yield (
            f"No part had a clear effect. That may only mean that {most} were too few; `harness "
            "plan` says how large an effect they could show."
        )


def _named(parts: Sequence[Part], keep: Sequence[str]) -> set[str]:
    """A part may be named in any letter case, or by its number."""
    known = {str(number): part.name for number, part in enumerate(parts, 1)}
    known |= {part.name.casefold(): part.name for part in parts}
    known |= {part.name: part.name for part in parts}
    found = set()
    for given in keep:
        words = " ".join(given.split())
        if not (name := known.get(words) or known.get(words.lstrip("# ").casefold())):
            hint = nearest(given, [part.name for part in parts])
            raise InputError(f"--keep: there is no part {given!r}; {hint}")
        found.add(name)
    return found


def _decide(
    report: Report, ablated: Ablated, effects: list[PartEffect], keep: set[str]
) -> list[Decision]:
    """A part stays if it helps any provider on any measure, or if the study cannot tell."""
    good, decisions = good_news(report, ablated), []
    for part in ablated.design.ablation.parts:
        clear = [each for each in effects if each.part == part.name and each.verdict != "unclear"]
        kept = part.name in keep or any(good[e.measure] in (None, e.verdict) for e in clear)
        reasons = dict.fromkeys(f"{each.verdict} {each.measure}" for each in clear)
        why = ", ".join(reasons) or "no clear effect"
        if part.name in keep:
            why += "; named by --keep"
        decisions.append(Decision(part.name, part.size, kept, why))
    return decisions


def _check_apart(root: Path, out: Path, design: Design) -> None:
    """Or the new files would become part of an arm or a task that is frozen already."""
    folders = (name for kind in design.kinds for name in kind.folders(design.config))
    for folder in (*folders, *design.config.files):
        if out.resolve().is_relative_to((root / folder).resolve()):
            raise InputError(f"{out}: it is inside {folder}, which the study uses; choose another")


def _place_in_study(root: Path, out: Path) -> str:
    """Return the path of `out` in the study or, if it has none, a free one for a copy."""
    if out.resolve().is_relative_to(root.resolve()):
        place = out.resolve().relative_to(root.resolve()).as_posix()
        if is_inside(place):
            return place
    names = (f"trimmed-{number}" if number > 1 else "trimmed" for number in count(1))
    return next(name for name in names if not os.path.lexists(root / name))


def _shorter(design: Design, dropped: Sequence[Part], place: str) -> tuple[Overlay, Arm]:
    """Return the files to write at `place`, and an arm that uses them."""
    arm, files = replace(design.config.arms[HALF], phases=None), {}
    system, prompt = design.config.templates(HALF)
    prompts = [file for file in dict.fromkeys((system, prompt)) if file in design.ablation.files]
    names = {file: PurePosixPath(str(file)).name for file in prompts}
    for file in filter(None, prompts):
        path = f"{place}/{names[file] if len({*names.values()}) == len(names) else file}"
        files[path] = cut(design.inputs[file], file, dropped)
        arm = replace(arm, system=path) if file == system else arm
        arm = replace(arm, prompt=path) if file == prompt else arm
    whole = design.ablated_overlay
    if not whole or whole.without(design.ablation.parts) == whole:
        return Overlay(place, files, {}), arm
    shorter = whole.without(dropped).moved(f"{place}/overlay" if files else place)
    skills = (whole.inner(folder) for part in dropped for folder in part.folders)
    arm = replace(
        arm,
        overlay=shorter.folder if shorter.files else None,
        remove=(*arm.remove, *(f"/{glob.escape(folder)}" for folder in skills)),
    )
    return Overlay(place, files | {**shorter.files}, shorter.links, shorter.runnable), arm


def _write(files: Overlay, folder: Path) -> None:
    """Links come last, so that nothing is written through one."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.files.items():
        target = folder / files.inner(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        if path in files.runnable:
            target.chmod(0o755)
    for path, leads_to in files.links.items():
        target = folder / files.inner(path)
        if not target.parent.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path}: it lies behind a link that leads out of {folder}")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(leads_to)
