"""Tasks from a repository's history: each commit that changed both code and tests is one.

The parent's files are the workspace, with no history to find the answer in. The changed tests are
hidden, the other changes are the solution, and the message is a first draft of the instruction.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.errors import InputError
from harness.files import temporary_name
from harness.kinds.agent import Agent
from harness.kinds.agent.git import git, read_tree
from harness.kinds.agent.refusals import refusals
from harness.kinds.agent.tasks import INSTRUCTION, PARTS, task_ids
from harness.kinds.agent.trees import LINK, Tree, is_portable, matches, points_out, write_tree
from harness.study.providers import ClientFiles

_NOT_CODE = (".*", "doc", "docs", "*.md", "*.rst", "*.txt", "*.toml", "*.cfg", "*.ini", "*.lock")
_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id|Cc): .*\n?", re.IGNORECASE | re.MULTILINE)
_SHORT = 8


class MinedTask(NamedTuple):
    id: str
    lines: int
    """Added and removed, outside the tests."""
    left_out: list[str]
    """Files that no task may hold."""


class _Commit(NamedTuple):
    id: str
    tests: list[str]
    others: list[str]
    lines: int


def find_commit(repository: Path, revision: str) -> str:
    asked = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    if not (found := git(repository, *asked, may_exit=1).decode().strip()):
        raise InputError(f"{repository}: it has no commit {revision!r}")
    return found


def make_tasks(
    repository: Path,
    head: str,
    root: Path,
    agent: Agent,
    count: int,
    most_lines: int,
    clients: ClientFiles,
) -> Iterator[MinedTask]:
    """From the newest commits that have no task yet. No existing task is touched."""
    taken = {name[:_SHORT] for name in task_ids(root, agent.tasks)}
    commits = _commits(repository, head, agent.test_files)
    due = (each for each in commits if each.lines <= most_lines and each.id[:_SHORT] not in taken)
    for commit in islice(due, count):
        yield _write_task(repository, commit, root / agent.tasks, clients)


def _commits(repository: Path, head: str, test_files: Sequence[str]) -> Iterator[_Commit]:
    for name in (
        git(repository, "rev-list", "--no-merges", "--min-parents=1", head).decode().split()
    ):
        told = git(
            repository,
            "diff-tree",
            "-r",
            "-z",
            "--numstat",
            "--no-renames",
            "--diff-filter=d",
            f"{name}^",
            name,
        )
        rows = (os.fsdecode(row).split("\t", 2) for row in told.split(b"\0")[:-1])
        sizes = {path: 0 if more == "-" else int(more) + int(less) for more, less, path in rows}
        tests = [path for path in sizes if matches(path, test_files)]
        others = [path for path in sizes if path not in tests]
        code = [path for path in others if PurePosixPath(path).suffix]
        if tests and not all(matches(path, _NOT_CODE) for path in code):
            yield _Commit(name, tests, others, sum(sizes[path] for path in others))


def _write_task(repository: Path, commit: _Commit, tasks: Path, clients: ClientFiles) -> MinedTask:
    stored = git(repository, "cat-file", "commit", commit.id).decode(errors="replace")
    message = _TRAILER.sub("", stored.partition("\n\n")[2]).strip() or "Describe this task."
    words = re.findall(r"[a-z0-9]+", message.partition("\n")[0].lower())
    name = "-".join([commit.id[:_SHORT], *words[:5]])[:60]
    parent = read_tree(repository, f"{commit.id}^")
    workspace, after = (
        admissible(parent, clients),
        admissible(read_tree(repository, commit.id), clients),
    )
    tests, solution = (
        {path: after[path] for path in paths if path in after}
        for paths in (commit.tests, commit.others)
    )
    draft = tasks / temporary_name()  # so that an interruption leaves no half of a task
    for part, tree in zip(PARTS, (workspace, tests, solution), strict=True):
        write_tree(tree, draft / part)
    (draft / INSTRUCTION).write_text(f"{message}\n", "utf-8")
    draft.rename(tasks / name)
    return MinedTask(name, commit.lines, sorted(parent.keys() - workspace.keys()))


def admissible(tree: Tree, clients: ClientFiles) -> Tree:
    """Without what a freeze would refuse."""
    refused = {path for path, _ in refusals(tree, clients)}
    links = {path: os.fsdecode(data) for path, (mode, data) in tree.items() if mode == LINK}
    refused.update(path for path, target in links.items() if points_out(path, target))
    return {path: file for path, file in tree.items() if is_portable(path) and path not in refused}
