"""Whether a working folder is still the frozen one, after a journey through Git or a zip file.

Neither brings a folder back exactly. Git leaves out what it ignores, and may change line endings.
A zip file loses run bits, and either may lose links. None of that is a change to the study.
"""

from collections.abc import Iterator
from pathlib import Path

from harness.files import read_plain, same_but_for_line_endings
from harness.kinds.agent import git
from harness.kinds.agent.litter import ignored
from harness.kinds.agent.trees import LINK, PLAIN, RUNNABLE, File, Tree, parents, resolved


def is_copy(folder: Path, working: Tree, frozen: Tree) -> bool:
    """Say whether `working`, which was read from `folder`, differs from `frozen` only so."""
    if working == frozen:
        return True
    links = {path for path, file in frozen.items() if file.mode == LINK}
    all_run = len(working) > 1 and all(file.mode != PLAIN for file in working.values())
    for path, file in working.items():
        if file == frozen.get(path):
            continue
        originals = list(_originals(path, frozen, links))
        if file.mode == RUNNABLE and not all_run:  # nothing gives only some files a run bit
            originals = [each for each in originals if each.mode == RUNNABLE]
        if not any(same_but_for_line_endings(file.data, each.data) for each in originals):
            return False
    absent = frozen.keys() - working.keys() - links
    return not absent or absent <= _never_sent(folder, absent, frozen)


def _originals(path: str, frozen: Tree, links: set[str]) -> Iterator[File]:
    """Yield what a file may be a copy of. A link comes back as its own text, or as its target."""
    for _ in range(len(links) + 1):
        if path in frozen:
            yield frozen[path]
        if not (link := next((each for each in (path, *parents(path)) if each in links), None)):
            return
        path = resolved(link, frozen[link].data.decode(errors="replace")) + path.removeprefix(link)


def _never_sent(folder: Path, paths: set[str], frozen: Tree) -> set[str]:
    """Return the paths that Git would ignore or not export, by rules in the folder or above it."""
    folder = folder.resolve()
    above = list(folder.parents)
    top = next((each for each in above if (each / ".git").exists()), above[-1])
    place = folder.relative_to(top).as_posix()
    rules = {f"{place}/{path}": file for path, file in frozen.items()}
    for each in above[: above.index(top) + 1]:
        if (file := each / ".gitignore").is_file():
            rules[file.relative_to(top).as_posix()] = File(PLAIN, read_plain(file.resolve()))
    found = ignored([f"{place}/{path}" for path in paths], rules)
    return {path.removeprefix(f"{place}/") for path in found} | _not_exported(paths, frozen)


def _not_exported(paths: set[str], frozen: Tree) -> set[str]:
    rules = {
        path: file
        for path, file in frozen.items()
        if path.endswith(".gitattributes") and b"export-ignore" in file.data and file.mode != LINK
    }
    if not rules:
        return set()
    asked = {each for path in paths for each in (path, *(f"{f}/" for f in parents(path)))}
    with git.scratch_repository(rules) as scratch:
        given = "".join(f"{path}\0" for path in asked).encode()
        told = git.git(scratch, "check-attr", "-z", "--stdin", "export-ignore", given=given)
    fields = told.decode().split("\0")
    marked = {
        path.rstrip("/")
        for path, value in zip(fields[::3], fields[2::3], strict=False)
        if value == "set"
    }
    return {path for path in paths if not marked.isdisjoint((path, *parents(path)))}
