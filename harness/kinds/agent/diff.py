"""What an agent changed, as `changes.diff`, and the same files again from that diff.

The workspace is compared with the frozen task, never with its own repository, which the agent could
rewrite. The diff is Git's, with binary files and run bits, so `git apply` takes it. Lines that
start with `#` come first, and say what it leaves out.
"""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.drivers.masking import NO_MASK, Mask
from harness.files import read_plain
from harness.kinds.agent import Agent, git
from harness.kinds.agent.litter import LeftOut, bulkiest, ignored, is_ignore_file, named, of_tools
from harness.kinds.agent.masking import masked
from harness.kinds.agent.reports import fits
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import (
    FULL_BYTES,
    FULL_FILES,
    PLAIN,
    File,
    Size,
    Tree,
    is_full,
    is_portable,
    parents,
    read_file,
    walk,
)
from harness.study.design import Design
from harness.study.grid import Trial

DIFF_TOO_LARGE, WORKSPACE_FULL = "diff-too-large", "workspace-full"

MOST_DIFF_BYTES = 2 << 20
MOST_CHANGED_BYTES = 64 << 20
"""Of the changed files together. Beyond it they are not even read."""
NOT_KEPT = "# No change is kept: "

_BYTES_FOR_A_FILE = 200  # its header in a diff
_NEW_BYTES_AMID_LITTER = 512 << 10
_MOST_NOTES = 20
_LONGEST_PATH = 700  # with the folder above it, within what macOS can open


class Changes(NamedTuple):
    diff: bytes
    outcome: str | None = None
    """Why the diff holds no change, if a limit was passed. The trial then fails."""


def changes(
    design: Design,
    trial: Trial,
    folder: Path,
    litter: Collection[str] = (),
    mask: Mask = NO_MASK,
    given: Size | None = None,
) -> Changes:
    """Call it once the agent's last process has ended.

    `litter` names the placeholders that a sandbox leaves, which are passed over if new and empty.
    `given` is the size of the packages and caches that were put in the folder.
    """
    agent = design.kind(Agent)
    report = agent.report if agent else None
    return changes_from(starting_files(design, trial), folder, litter, mask, given, report)


def changes_from(
    before: Tree,
    folder: Path,
    litter: Collection[str] = (),
    mask: Mask = NO_MASK,
    given: Size | None = None,
    report: str | None = None,
) -> Changes:
    """A new file that fits `report` is passed over, since it only shows that the tests were run."""
    if is_full(folder, given):
        limit = f"{FULL_FILES:,} files or {FULL_BYTES >> 30} GiB"
        return _not_kept(WORKSPACE_FULL, f"the workspace holds more than {limit}")
    found = dict(_files_in(folder, before))
    new = {
        path: info.st_size + _BYTES_FOR_A_FILE
        for path, info in found.items()
        if path not in before and not (report and fits(path, report))
        if info.st_size or {path, *parents(path)}.isdisjoint(litter)
    }
    left_out = dict.fromkeys(_ignored(new, before, folder, found), "Git ignores it")
    left_out |= of_tools(new, before)
    new = {path: size for path, size in new.items() if path not in left_out}
    kept = {path: info for path, info in found.items() if path in before or path in new}
    if (weight := sum(new.values())) <= MOST_DIFF_BYTES:
        made = _changes(before, folder, kept, left_out, mask)
        if not made.outcome:
            return made
    for path in bulkiest(new, weight - _NEW_BYTES_AMID_LITTER):
        left_out[path] = f"the diff would be larger than {MOST_DIFF_BYTES >> 20} MiB"
        del kept[path]
    return _changes(before, folder, kept, left_out, mask)


def _changes(
    before: Tree, folder: Path, kept: Mapping[str, os.stat_result], left_out: LeftOut, mask: Mask
) -> Changes:
    size = sum(info.st_size for info in kept.values())
    if size - sum(len(file.data) for file in before.values()) > MOST_CHANGED_BYTES:
        return _not_kept(DIFF_TOO_LARGE, f"the files grew by over {MOST_CHANGED_BYTES >> 20} MiB")
    after: Tree = {}
    notes = []
    for path in sorted(kept):
        try:
            after[path] = read_file(folder, path, kept[path])
        except (OSError, ValueError) as error:
            notes.append(f"# Left out: {path!r}: {getattr(error, 'strerror', error)}\n")
    if len(diff := between(before, masked(before, after, mask))) > MOST_DIFF_BYTES:
        return _not_kept(DIFF_TOO_LARGE, f"the diff is larger than {MOST_DIFF_BYTES >> 20} MiB")
    notes += (f"# Left out: {path!r}: {why}\n" for path, why in named(left_out, kept))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"# Left out: {len(notes) - _MOST_NOTES:,} more\n"]
    return Changes(mask.log("".join(notes)).encode() + diff)


def _not_kept(outcome: str, why: str) -> Changes:
    return Changes(f"{NOT_KEPT}{why}\n".encode(), outcome)


def _files_in(folder: Path, before: Tree) -> Iterator[tuple[str, os.stat_result]]:
    """The agent may have taken away the right to read some, which is given back."""
    had = {*before, *(each for path in before for each in parents(path))}

    def is_passed_over(path: str) -> bool:
        holds_packages = path.rpartition("/")[2] == "node_modules" and path not in had
        return holds_packages or len(os.fsencode(path)) > _LONGEST_PATH

    folder.chmod(0o700)
    for path, info in walk(folder, is_passed_over):
        needed = 0o700 if stat.S_ISDIR(info.st_mode) else 0o400
        if info.st_mode & needed != needed and not stat.S_ISLNK(info.st_mode):
            os.chmod(folder / path, info.st_mode | needed)
        if not stat.S_ISDIR(info.st_mode):
            yield path, info


def _ignored(
    new: Collection[str], before: Tree, folder: Path, found: Mapping[str, os.stat_result]
) -> set[str]:
    """Return what the task's `.gitignore` files name, unless the agent has lifted that rule."""
    rules = {
        path: File(PLAIN, read_plain(folder / path))
        for path, info in found.items()
        if is_ignore_file(path) and stat.S_ISREG(info.st_mode) and info.st_size < MOST_DIFF_BYTES
    }
    by_the_task = ignored(new, before)
    if rules == {path: file for path, file in before.items() if is_ignore_file(path)}:
        return by_the_task
    return ignored(by_the_task, {path: file for path, file in rules.items() if is_portable(path)})


def between(before: Tree, after: Tree) -> bytes:
    old = {path: file for path, file in before.items() if after.get(path) != file}
    new = {path: file for path, file in after.items() if before.get(path) != file}
    if not old and not new:
        return b""
    with git.scratch_repository({}) as folder:
        git.commit(folder, old, new)
        return git.git(folder, "diff-tree", "--patch", "--binary", "--no-renames", "HEAD~", "HEAD")


def applied(before: Tree, diff: bytes) -> Tree:
    """The files as the agent left them, but for what the diff leaves out."""
    if not any(line.startswith(b"diff --git ") for line in diff.split(b"\n")):
        return before
    with git.scratch_repository({}) as folder:
        listed = git.git(folder, "apply", "--numstat", "-z", given=diff).split(b"\0")[:-1]
        touched = {line.split(b"\t", 2)[2].decode() for line in listed}
        # In the index alone, where no path or link in a diff can lead anywhere.
        git.commit(folder, {path: before[path] for path in touched & before.keys()})
        git.git(folder, "read-tree", git.BRANCH)
        git.git(folder, "apply", "--cached", "--whitespace=nowarn", given=diff)
        after = git.read_tree(folder, git.git(folder, "write-tree").decode().strip())
    return {path: file for path, file in before.items() if path not in touched} | after
