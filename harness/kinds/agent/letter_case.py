"""Names that differ only in letter case, or in how an accent is encoded.

A Mac's disk usually takes two such names for one. Writing both would fail, or would put a file
under the other's folder, and the diff would then show a change that the agent never made.
"""

import functools
import tempfile
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.kinds.agent.tasks import Task
from harness.kinds.agent.trees import File, Tree, parents


@functools.cache
def disk_ignores_case() -> bool:
    """Try it in the temporary folder."""
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        Path(folder, "A").touch()
        return Path(folder, "a").exists()


def clash(paths: Iterable[str]) -> str | None:
    """Say which two of these files, or of their folders, this machine would take for one."""
    if not disk_ignores_case():
        return None
    seen: dict[str, str] = {}
    for name in sorted({name for path in paths for name in (path, *parents(path))}):
        if (other := seen.setdefault(_folded(name), name)) != name:
            return (
                f"this machine's disk cannot tell {other} from {name}. Set TMPDIR to a folder on a "
                "case-sensitive volume, or remove one of the two"
            )
    return None


def clash_in(task: Task, starts: Iterable[Tree]) -> str | None:
    """Look at each way in which a task is laid out: as it starts, solved, and with its tests."""
    if not disk_ignores_case():
        return None
    trees = (tree for start in starts for tree in (start, task.solved(start)))
    clashes = (clash(tree) or clash(task.with_hidden_tests(tree)) for tree in trees)
    return next(filter(None, clashes), None)


def giving_way(files: Mapping[str, File], top: Mapping[str, File]) -> Tree:
    """Return `files` without those that `top` would overwrite here under another name."""
    if not disk_ignores_case():
        return dict(files)
    taken = set(map(_folded, top))
    return {path: file for path, file in files.items() if path in top or _folded(path) not in taken}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
