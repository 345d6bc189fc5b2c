"""What an agent changed, as `changes.diff`, and the same files again from that diff.

The workspace is compared with the frozen task, never with its own repository, which the agent could
rewrite. The diff is Git's, with binary files and run bits, so `git apply` takes it. Lines that
start with `#` come first, and say what it leaves out.
"""

import os
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.drivers.masking import NO_MASK, Mask
from harness.kinds.agent import git
from harness.kinds.agent.masking import masked
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import (
    FULL_BYTES,
    FULL_FILES,
    INSTALLED,
    LINK,
    File,
    Tree,
    is_full,
    parents,
    read_file,
    walk,
    write_tree,
)
from harness.study.design import Design
from harness.study.grid import Trial

DIFF_TOO_LARGE, WORKSPACE_FULL = "diff-too-large", "workspace-full"

MOST_DIFF_BYTES = 2 << 20
MOST_CHANGED_BYTES = 64 << 20
"""Of the changed files together. Beyond it they are not even read."""
NOT_KEPT = "# No change is kept: "

_MOST_NOTES = 20
_LONGEST_PATH = 700  # with the folder above it, within what macOS can open


class Changes(NamedTuple):
    diff: bytes
    outcome: str | None = None
    """Why the diff holds no change, if a limit was passed. The trial then fails."""


def changes(
    design: Design, trial: Trial, folder: Path, litter: Collection[str] = (), mask: Mask = NO_MASK
) -> Changes:
    """Call it once the agent's last process has ended.

    `litter` names the placeholders that a sandbox leaves, which are passed over if new and empty.
    """
    return changes_from(starting_files(design, trial), folder, litter, mask)


def changes_from(
    before: Tree, folder: Path, litter: Collection[str] = (), mask: Mask = NO_MASK
) -> Changes:
    if is_full(folder):
        limit = f"{FULL_FILES:,} files or {FULL_BYTES >> 30} GiB"
        return _not_kept(WORKSPACE_FULL, f"the workspace holds more than {limit}")
    found = dict(_files_in(folder))
    new = {
        path
        for path, info in found.items()
        if path not in before and (info.st_size or {path, *parents(path)}.isdisjoint(litter))
    }
    present = sorted(found.keys() & before.keys() | new - _ignored(new, before))
    growth = sum(found[path].st_size for path in present) - sum(
        len(f.data) for f in before.values()
    )
    if growth > MOST_CHANGED_BYTES:
        return _not_kept(DIFF_TOO_LARGE, f"the files grew by over {MOST_CHANGED_BYTES >> 20} MiB")
    after: Tree = {}
    notes = []
    for path in present:
        try:
            after[path] = read_file(folder, path, found[path])
        except (OSError, ValueError) as error:
            notes.append(f"# Left out: {path!r}: {getattr(error, 'strerror', error)}\n")
    if len(diff := between(before, masked(before, after, mask))) > MOST_DIFF_BYTES:
        return _not_kept(DIFF_TOO_LARGE, f"the diff is larger than {MOST_DIFF_BYTES >> 20} MiB")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"# Left out: {len(notes) - _MOST_NOTES:,} more\n"]
    return Changes(mask.log("".join(notes)).encode() + diff)


def _not_kept(outcome: str, why: str) -> Changes:
    return Changes(f"{NOT_KEPT}{why}\n".encode(), outcome)


def _files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """The agent may have taken away the right to read some, which is given back."""
    folder.chmod(0o700)
    for path, info in walk(folder, lambda path: len(os.fsencode(path)) > _LONGEST_PATH):
        needed = 0o700 if stat.S_ISDIR(info.st_mode) else 0o400
        if info.st_mode & needed != needed and not stat.S_ISLNK(info.st_mode):
            os.chmod(folder / path, info.st_mode | needed)
        if not stat.S_ISDIR(info.st_mode):
            yield path, info


@contextmanager
def _repository(files: Mapping[str, File]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        write_tree(files, folder := Path(scratch))
        git.init(folder, INSTALLED)
        yield folder


def _ignored(new: Collection[str], before: Tree) -> set[str]:
    """Build output and installed packages, by the task's own .gitignore files as frozen."""
    if not new:
        return set()
    rules = {
        path: file
        for path, file in before.items()
        if path.rpartition("/")[2] == ".gitignore" and file.mode != LINK
    }
    asked = b"".join(b"./%s\0" % os.fsencode(path) for path in new)
    with _repository(rules) as folder:
        told = git.git(
            folder, "check-ignore", "--no-index", "-z", "--stdin", given=asked, may_exit=1
        )
    return {os.fsdecode(path).removeprefix("./") for path in told.split(b"\0")}


def between(before: Tree, after: Tree) -> bytes:
    old = {path: file for path, file in before.items() if after.get(path) != file}
    new = {path: file for path, file in after.items() if before.get(path) != file}
    if not old and not new:
        return b""
    with _repository({}) as folder:
        git.commit(folder, old, new)
        return git.git(folder, "diff-tree", "--patch", "--binary", "--no-renames", "HEAD~", "HEAD")


def applied(before: Tree, diff: bytes) -> Tree:
    """The files as the agent left them, but for what the diff leaves out."""
    if not any(line.startswith(b"diff --git ") for line in diff.split(b"\n")):
        return before
    with _repository({}) as folder:
        listed = git.git(folder, "apply", "--numstat", "-z", given=diff).split(b"\0")[:-1]
        touched = {line.split(b"\t", 2)[2].decode() for line in listed}
        # In the index alone, where no path or link in a diff can lead anywhere.
        git.commit(folder, {path: before[path] for path in touched & before.keys()})
        git.git(folder, "read-tree", git.BRANCH)
        git.git(folder, "apply", "--cached", "--whitespace=nowarn", given=diff)
        after = git.read_tree(folder, git.git(folder, "write-tree").decode().strip())
    return {path: file for path, file in before.items() if path not in touched} | after
