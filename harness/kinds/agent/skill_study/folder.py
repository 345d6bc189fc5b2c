"""A skill's folder: the files that an agent is given, and those that only its evals may use."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.drivers.skills import front_matter
from harness.errors import InputError
from harness.kinds.agent.source.lines import text_of
from harness.kinds.agent.trees import (
    INSTALLED,
    LINK,
    Tree,
    is_portable,
    matches,
    points_out,
    read_file,
    walk,
)
from harness.kinds.agent.withholding import ignored_in_checkout, without_withheld
from harness.plurals import first_few
from harness.study.text import decode

SKILL, EVALS = "SKILL.md", "evals"
MOST_FILES, MOST_BYTES = 5_000, 64 << 20
_MARKDOWN_LINK = re.compile(r"\]\((\.\./[^)#\s]+)")
_BY_NAME_ONLY = re.compile(r"""^disable-model-invocation[ \t]*:[ \t"']*true""", re.M | re.I)


class SkillFolder(NamedTuple):
    path: Path
    """As the user named it."""
    name: str
    files: Tree
    """All that it holds."""
    offered: Tree
    """What an agent gets. The evals would tell it what the reviewers look for."""


def read_skill(path: Path, gaps: list[str]) -> SkillFolder:
    """Read a skill, given its folder or its SKILL.md."""
    if path.name == SKILL and path.is_file():
        path = path.parent
    if not (path / SKILL).is_file():
        raise InputError(f"{path}: it has no {SKILL}; name the folder of one skill{_such_as(path)}")
    folder = path.resolve()
    if not is_portable(folder.name):
        raise InputError(f"{path}: this folder's name cannot name a skill; rename it")
    files = _read_files(path, gaps)
    if SKILL not in files:
        raise InputError(f"{path / SKILL}: it is a link out of its folder; name the real folder")
    text = decode(files[SKILL].data, str(path / SKILL))
    if not re.search(r"""^["']?description["']?[ \t]*:""", front_matter(text), re.MULTILINE):
        raise InputError(
            f"{path / SKILL}: it must open with a name and a description between two lines of "
            "---, since an agent chooses a skill by those"
        )
    if _BY_NAME_ONLY.search(front_matter(text)):
        gaps.append(f"{SKILL} has disable-model-invocation, so Claude Code will never choose it")
    offered = without_withheld([EVALS], files)
    if ignored := sorted(_ignored_by_git(folder) - {EVALS}):
        offered = without_withheld(ignored, offered)
        gaps.append(f"left out, as Git ignores them: {', '.join(first_few(ignored, 5))}")
    if outside := sorted(set(_linked_from_outside(offered))):
        gaps.append(
            f"the skill refers to files outside its folder, which the agent will not have: "
            f"{', '.join(first_few(outside, 5))}"
        )
    return SkillFolder(path, folder.name, files, offered)


def _such_as(path: Path) -> str:
    below = (f"{place}*/{SKILL}" for place in ("", "skills/", ".claude/skills/", ".agents/skills/"))
    found = [file.parent for pattern in below for file in sorted(path.glob(pattern))]
    return f", such as {found[0]}" if found else ""


def _read_files(folder: Path, gaps: list[str]) -> Tree:
    files: Tree = {}
    size = 0
    try:
        for path, info in walk(folder, lambda at: matches(at, INSTALLED)):
            if stat.S_ISDIR(info.st_mode):
                continue
            size += info.st_size
            if size > MOST_BYTES or len(files) == MOST_FILES:
                raise InputError(
                    f"{folder}: a skill and its evals may have at most {MOST_FILES:,} files and "
                    f"{MOST_BYTES >> 20} MiB; move the rest out of its folder"
                )
            try:
                file = read_file(folder, path, info)
            except ValueError as error:
                gaps.append(f"{path} is left out: {error}")
                continue
            if file.mode != LINK:
                files[path] = file
            elif (folder / path).is_file():
                files[path] = read_file(folder, *_followed(folder, path))
                size += len(files[path].data)
            else:
                gaps.append(f"{path} is left out: it is a link, and not to a file")
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from None
    return dict(sorted(files.items()))


def _followed(folder: Path, link: str) -> tuple[str, os.stat_result]:
    target = (folder / link).resolve()
    return target.relative_to(folder.resolve()).as_posix(), target.stat()


def _ignored_by_git(folder: Path) -> set[str]:
    """Return what Git ignores in a skill, such as a saved login. It may ignore the whole skill."""
    checkout = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    if checkout is None:
        return set()
    paths = (checkout / each for each in ignored_in_checkout(checkout))
    inside = {path.relative_to(folder).as_posix() for path in paths if folder in path.parents}
    return set() if SKILL in inside else inside


def _linked_from_outside(files: Tree) -> Iterator[str]:
    for path, file in files.items():
        if path.endswith(".md"):
            links = _MARKDOWN_LINK.findall(text_of(file))
            yield from (link for link in links if points_out(path, link))
