"""Which folders a compiler or an interpreter needs, wherever its user has installed it."""

import os
from collections.abc import Iterator
from pathlib import Path

_OF_A_SHARED_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "ssl", "Cellar", "opt")
_MOST_LINKS = 40


def folders_of(program: Path) -> list[Path]:
    """Return the folders that a sandbox must show for a program to run, but for the system's.

    uv and Homebrew reach a Python through a linked folder. A sandbox shows a folder only at the
    path that it is given, so both the link and the real folder are listed. Claude Code's shows a
    link only within a folder, so a folder of releases is listed whole.
    """
    prefixes = [step.parent.parent for step in _steps(program)]
    prefixes += [prefix.resolve() for prefix in prefixes]
    prefixes += [p.parent for p in prefixes if p.is_symlink() and _holds_only_releases(p.parent)]
    # A program from Homebrew loads libraries from other packages beside its own.
    prefixes += [each.parent for p in prefixes for each in p.parents if each.name == "Cellar"]
    folders = {folder for prefix in prefixes for folder in _needed_parts(prefix)}
    own = {folder for folder in folders if not folder.is_relative_to("/usr")}
    return sorted(folder for folder in own if own.isdisjoint(folder.parents))


def _steps(program: Path) -> Iterator[Path]:
    """Yield the path, and then each that its links lead to, as the links spell them."""
    for _ in range(_MOST_LINKS):
        yield program
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))


def _holds_only_releases(folder: Path) -> bool:
    """Say whether a folder is one like uv's, with a Python in each of its own."""
    return all(any(release.glob("bin/python*")) for release in folder.glob("[!.]*"))


def _needed_parts(prefix: Path) -> list[Path]:
    """A prefix such as ~/.local, or that of conda itself, also holds what is none of a test's."""
    if prefix == Path("/"):
        return []
    home = Path.home().resolve()
    is_shared = prefix.resolve() in (home, home / ".local") or any(
        (prefix / name).is_dir() for name in ("Cellar", "condabin")
    )
    if is_shared:
        return [prefix / name for name in _OF_A_SHARED_PREFIX if (prefix / name).is_dir()]
    return [prefix] if prefix.is_dir() else []
