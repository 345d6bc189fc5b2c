"""The new files in a workspace that are no part of an agent's work, and stay out of its diff."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from harness.kinds.agent import git
from harness.kinds.agent.trees import INSTALLED, LINK, File, parents

_MARKS = {
    "pyvenv.cfg": "it is a virtual environment",
    "CACHEDIR.TAG": "it is a cache",
    ".rustc_info.json": "it is Cargo's output",
}
"""The files by which tools mark a folder as their own."""

LeftOut = dict[str, str]
"""Why each file is left out, by its path."""


def of_tools(new: Collection[str], before: Collection[str]) -> LeftOut:
    """Return the files of each new folder that a tool has marked as its own."""
    had = {folder for path in before for folder in parents(path)}
    marked = {
        folder: _MARKS[name]
        for folder, _, name in (path.rpartition("/") for path in new)
        if name in _MARKS and folder and folder not in had
    }
    return {path: marked[each] for path in new for each in parents(path) if each in marked}


def ignored(paths: Collection[str], files: Mapping[str, File]) -> set[str]:
    """Return the paths that the `.gitignore` files of a tree name, and installed packages."""
    if not paths:
        return set()
    rules = {
        path: file for path, file in files.items() if is_ignore_file(path) and file.mode != LINK
    }
    asked = b"".join(b"./%s\0" % os.fsencode(path) for path in paths)
    with git.scratch_repository(rules, INSTALLED) as folder:
        told = git.git(
            folder, "check-ignore", "--no-index", "-z", "--stdin", given=asked, may_exit=1
        )
    return {os.fsdecode(path).removeprefix("./") for path in told.split(b"\0")[:-1]}


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def bulkiest(sizes: Mapping[str, int], excess: int, depth: int = 0) -> Iterator[str]:
    """Yield files that weigh `excess` bytes together, from where most of the weight lies.

    Build output is heavy as a whole, even where each of its files is smaller than the fix. So this
    goes by folders and by kinds of file, and comes to a light one last.
    """
    groups: dict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
    for path, size in sizes.items():
        name, *below = path.split("/")[depth:]
        groups[name if below else PurePosixPath(name).suffix, bool(below)][path] = size
    for (_, is_folder), group in sorted(groups.items(), key=lambda each: -sum(each[1].values())):
        if excess <= 0:
            return
        if is_folder and sum(group.values()) > excess:
            yield from bulkiest(group, excess, depth + 1)
            return
        for path in sorted(group, key=lambda path: -group[path]):
            if excess > 0:
                excess -= group[path]
                yield path


def named(left_out: LeftOut, kept: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each with its reason, but a whole folder where nothing in it is kept."""
    used = {folder for path in kept for folder in parents(path)}
    found: dict[str, str] = {}
    for path, why in sorted(left_out.items()):
        folders = [folder for folder in parents(path) if folder not in used]
        found.setdefault(f"{folders[-1]}/" if folders else path, why)
    yield from found.items()
