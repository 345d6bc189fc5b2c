"""Masking the files that an agent wrote, before they become its diff.

The diff is made from the masked files, so it always applies, and grading needs nothing else. Only
the agent's own lines are touched, and a text that the frozen task holds is no secret.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from harness.drivers.masking import Label, Mask
from harness.kinds.agent.tasks import frozen_task, overlay_of
from harness.kinds.agent.trees import File, Tree
from harness.study.design import Design
from harness.study.grid import Trial


def in_trial(design: Design, trial: Trial) -> Callable[[str], bool]:
    """Return a test of whether a word is among what was frozen for a trial, and so is public."""
    task = frozen_task(design, trial.case)
    trees = task.workspace, task.tests, task.solution, overlay_of(design, trial.arm)
    return occurs_in(trees, *design.cases[trial.case].cells.values())


def occurs_in(trees: Iterable[Tree], *texts: str) -> Callable[[str], bool]:
    """Return a test of whether any of these files, their paths or `texts` has a word."""

    def has(word: str) -> bool:
        wanted = os.fsencode(word)
        whole = re.compile(rb"(?<![A-Za-z\d])%s(?![A-Za-z\d])" % re.escape(wanted))
        contents = [os.fsencode(text) for text in texts]
        for tree in trees:
            contents += (*map(os.fsencode, tree), *(file.data for file in tree.values()))
        return any(wanted in content and whole.search(content) for content in contents)

    return has


def masked(before: Tree, after: Tree, mask: Mask) -> Tree:
    """Return `after`, with nothing private in a new line or in a new file's name."""
    result = {}
    for path, file in after.items():
        old = before.get(path)
        if old is None:
            result[_new_name(path, after, mask)] = file._replace(data=mask.file(file.data))
        elif old.data == file.data:
            result[path] = file
        else:
            result[path] = file._replace(data=_masked_changes(old.data, file.data, mask))
    return result


def _new_name(path: str, taken: Tree, mask: Mask) -> str:
    """The dots keep a name that is only a short word from being taken for the user's."""
    name = os.fsdecode(mask.file(b"./%s." % os.fsencode(path)))[2:-1]
    name = re.sub("/+", "/", name).lstrip("/")
    return path if name in taken else name


def _masked_changes(old: bytes, new: bytes, mask: Mask) -> bytes:
    if b"\0" in new:
        return mask.file(new)
    known = set(old.splitlines(keepends=True))
    lines = new.splitlines(keepends=True)
    return b"".join(line if line in known else mask.file(line) for line in lines)


def with_toolchains(start: Tree, result: Tree, folders: Mapping[str, Path]) -> Tree:
    """Put this machine's toolchains back, where a script of the agent's names one by its path."""
    paths = {Label.of_path(name).in_file: folder for name, folder in folders.items()}
    if not paths:
        return result
    stand_in = re.compile(rb"(%s)(?![\w-])" % b"|".join(re.escape(os.fsencode(p)) for p in paths))

    def restored(file: File) -> File:
        data = stand_in.sub(lambda found: os.fsencode(paths[os.fsdecode(found[1])]), file.data)
        return file._replace(data=data)

    return {p: file if start.get(p) == file else restored(file) for p, file in result.items()}
