"""An ablation in an agent's workspace: the arm's files without the parts that a trial lacks.

The parts are cut before the workspace is committed, so its history does not hold them either.

A CLI reads a variant from the same place as the whole file, of which the variant is a shorter copy.
So one audit serves for all: it rehearses the whole files, and passes only if a file that is split
arrives to its end, and every skill is listed. What is left to go wrong is that a part comes a
second way, from a file that is not split, and the freeze looks for that.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from harness.drivers.skills import skill_name
from harness.drivers.workspace import Guidance
from harness.kinds.agent.trees import LINK, RUNNABLE, Tree
from harness.study.ablating import SKILL_FILE, is_read_by, twins
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.overlay import Overlay, is_within
from harness.study.variants import is_variant

_BLANK = re.compile(rb"(?:\xef\xbb\xbf|\s|<!--.*?-->)*+", re.DOTALL)


def as_overlay(folder: str, tree: Tree) -> Overlay:
    files = {f"{folder}/{path}": file for path, file in tree.items()}
    return Overlay(
        folder,
        {path: file.data for path, file in files.items() if file.mode != LINK},
        {path: os.fsdecode(file.data) for path, file in files.items() if file.mode == LINK},
        {path for path, file in files.items() if file.mode == RUNNABLE},
    )


def as_drawn(start: Tree, design: Design, trial: Trial) -> Tree:
    """Take out the parts that a trial lacks. A skill goes with any older copy in the task."""
    if not (parts := design.absent_parts(trial)) or not (whole := design.ablated_overlay):
        return start
    variant = whole.without(parts)
    folders = [folder for part in parts for folder in part.folders]
    gone = [whole.inner(path) for path in (*folders, *whole.links.keys() - variant.links.keys())]
    kept = {p: file for p, file in start.items() if not any(is_within(p, each) for each in gone)}
    for path in map(whole.inner, variant.files.keys() & set(design.ablation.files)):
        kept[path] = kept[path]._replace(data=variant.files[f"{whole.folder}/{path}"])
    return _without_fallback(kept, {*map(whole.inner, design.ablation.files)}, design)


def _without_fallback(files: Tree, split: Collection[str], design: Design) -> Tree:
    """A CLI passes over notes that are blank, and reads other ones, which no other variant has.

    So if there are any others, blank notes get a heading with no words.
    """
    instructions = design.registry.client_files._replace(skills=())
    notes = {p: f for p, f in files.items() if p in split or is_read_by(instructions, p)}
    blank = [path for path, file in notes.items() if _BLANK.fullmatch(file.data)]
    if all(path in blank or file.mode == LINK for path, file in notes.items()):
        return files
    return files | {
        path: files[path]._replace(data=files[path].data + b"#\n")
        for path in blank
        if path in split
    }


def whole_guidance(
    given: Mapping[str, Guidance], design: Design, trial: Trial
) -> dict[str, Guidance] | None:
    """Return what the audit rehearses in place of a variant's guidance, or None for other trials.

    Where instruction files are split, it is one of those that must arrive.
    """
    if not is_variant(design.config, trial) or not (whole := design.ablated_overlay):
        return None
    sources = {path: whole.real(f"{whole.folder}/{path}") for path in given}
    split = {path: real for path, real in sources.items() if real in design.ablation.files}
    found = dict(given)
    if not all(map(skill_name, split)):
        found |= {p: each._replace(by_arm=False) for p, each in given.items() if not skill_name(p)}
    found |= {path: Guidance(whole.files[real], by_arm=True) for path, real in split.items()}
    for folder in design.registry.client_files.skills:
        for name in whole.names_in(f"{whole.folder}/{folder}"):
            path = f"{folder}/{name}/{SKILL_FILE}"
            if (real := whole.real(f"{whole.folder}/{path}")) in whole.files:
                found[path] = Guidance(whole.files[real], by_arm=True)
    return found


def refuse_twins(design: Design, task: str, start: Tree) -> None:
    """Raise ValueError if a task's own notes or skills hold a part, which no trial could lack."""
    if not (whole := design.ablated_overlay):
        return
    clients, ablate = design.registry.client_files, design.config.ablate
    own = as_overlay(whole.folder, {p: file for p, file in start.items() if is_read_by(clients, p)})
    together = replace(whole, files={**own.files, **whole.files})
    for twin, original in twins(design, together):
        if not any(is_within(path, twin) for path in (*whole.files, *whole.links)):
            raise ValueError(
                f"ablate: the task {task} has its own {whole.inner(twin)}, which holds what "
                f"{original} does, so no trial would lack that; list it under "
                f"[arms.{ablate and ablate.arm}] in remove = [...]"
            )
