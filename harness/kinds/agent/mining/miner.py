"""Going back through a history, and making a task of each commit that can be a fair one."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from harness.files import temporary_name
from harness.kinds.agent import TEST_FILES, Agent
from harness.kinds.agent.arms import Arms
from harness.kinds.agent.fairness.change import Change
from harness.kinds.agent.fairness.interface import MOST_LINES, interface_lines, with_interface
from harness.kinds.agent.fairness.leaks import Answer
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.letter_case import clash_in
from harness.kinds.agent.mining.messages import is_housekeeping, request_from, with_points
from harness.kinds.agent.mining.notes import named_by_clients, notes_behind_others
from harness.kinds.agent.mining.repository import Changed, MissingObjectError, Repository
from harness.kinds.agent.refusals import refusals
from harness.kinds.agent.sides import Sides, changes_runner
from harness.kinds.agent.source.lines import suffix, wording
from harness.kinds.agent.tasks import ABOUT, INSTRUCTION, PARTS, Task, signature, task_ids
from harness.kinds.agent.trees import (
    LINK,
    Tree,
    is_in_lfs,
    is_portable,
    matches,
    points_out,
    write_tree,
)
from harness.kinds.agent.withholding import Withholder
from harness.study.providers import ClientFiles

_NOT_CODE = (".*", "doc", "docs", "*.md", "*.rst", "*.txt", "*.toml", "*.cfg", "*.ini", "*.lock")
_MAY_BE_TESTS = re.compile(r"(?i)test|spec|e2e|snap|golden|expected|fixture|approved|\.cy\.|\.bats")
_SHORT = 8


class Reason(Enum):
    """Why a commit makes no task. Each name is a key of `--json`."""

    not_code_and_tests = "did not change both code and tests"
    too_large = "changed more than {most_lines:,} lines outside the tests; see --max-lines"
    says_nothing = "said too little of what was wanted"
    private_name = "tested a private name, which a right fix need not have"
    snapshot = "changed a snapshot that no instruction could spell out"
    long_interface = "needed too many names and texts to be stated"
    answer_in_arm = "had part of the answer in an arm's notes"
    letter_case = "have two files whose names this disk cannot tell apart"
    stored_elsewhere = "changed a submodule, or a file in Git LFS"
    missing_object = "needed an object that the clone lacks, as it is partial or damaged"


class MinedTask(NamedTuple):
    id: str
    lines: int
    """Added and removed, outside the tests."""
    left_out: list[str]
    """Files that no task may hold, and that no arm puts back."""


class _Candidate(NamedTuple):
    task: Task
    instruction: str
    made: MinedTask


class Miner:
    def __init__(
        self,
        repository: Repository,
        root: Path,
        agent: Agent,
        arms: Arms,
        clients: ClientFiles,
        most_lines: int,
    ) -> None:
        self._repository, self._root, self._agent, self._arms = repository, root, agent, arms
        self._clients, self._most_lines = clients, most_lines
        self.passed_over: Counter[Reason] = Counter()

    def tasks(self, head: str) -> Iterator[MinedTask]:
        """Write a task for each commit in turn that has none yet. No existing task is touched."""
        taken = {name[:_SHORT] for name in task_ids(self._root, self._agent.tasks)}
        for commit in self._repository.history(head):
            if commit[:_SHORT] in taken:
                continue
            try:
                found = self._candidate(commit)
            except MissingObjectError:
                found = Reason.missing_object
            if isinstance(found, Reason):
                self.passed_over[found] += 1
            else:
                self._write(found.task, found.instruction)
                yield found.made

    def _candidate(self, commit: str) -> _Candidate | Reason:
        """The quick tests come first, since most commits fail one of them."""
        changes = self._repository.changes(commit)
        if not self._may_change_both([each.path for each in changes]):
            return Reason.not_code_and_tests
        if any(each.is_submodule for each in changes):
            return Reason.stored_elsewhere
        message = self._repository.message(commit)
        after, parent = (self._repository.tree(each) for each in (commit, f"{commit}^"))
        task = self._split(_task_id(commit, message), commit, changes, parent, after)
        if not task.tests or not any(map(_is_code, (*task.solution, *task.deletes))):
            return Reason.not_code_and_tests
        sizes = self._repository.lines_changed(commit)
        if (lines := sum(sizes.get(path, 0) for path in task.solution)) > self._most_lines:
            return Reason.too_large
        if any(map(is_in_lfs, (*task.solution.values(), *task.tests.values()))):
            return Reason.stored_elsewhere
        if clash_in(task, [task.workspace]):
            return Reason.letter_case
        instruction = Reason.says_nothing if is_housekeeping(message) else self._fair(task, message)
        if isinstance(instruction, Reason):
            return instruction
        refused = parent.keys() - admissible(parent, self._clients).keys()
        left_out = sorted(refused.difference(*self._arms.overlays.values()))
        return _Candidate(task, instruction, MinedTask(task.id, lines, left_out))

    def _may_change_both(self, paths: list[str]) -> bool:
        if self._agent.test_files != TEST_FILES:
            return any(matches(path, self._agent.test_files) for path in paths)
        return len(paths) > 1 and any(map(_MAY_BE_TESTS.search, paths))

    def _split(
        self, name: str, commit: str, changes: list[Changed], parent: Tree, after: Tree
    ) -> Task:
        """Put each changed file with the hidden tests, or else with the solution."""
        workspace = self._without_old_notes(admissible(parent, self._clients))
        after = admissible(after, self._clients)
        sides = Sides(self._agent, workspace | after)
        written: dict[bool, Tree] = {True: {}, False: {}}
        deleted: dict[bool, list[str]] = {True: [], False: []}
        for path, is_deleted, _ in changes:
            is_hidden = (
                sides.is_tests(path)
                or sides.is_test_data(path)
                or changes_runner(path, workspace.get(path), after.get(path))
            )
            if path in after:
                written[is_hidden][path] = after[path]
            elif is_deleted and path in workspace:
                deleted[is_hidden].append(path)
        deletes, deleted_tests = tuple(deleted[False]), tuple(deleted[True])
        return Task(name, workspace, written[True], written[False], deletes, deleted_tests, commit)

    def _without_old_notes(self, workspace: Tree) -> Tree:
        """Notes may once have been behind another link than today's, which no arm names."""
        named = named_by_clients(self._clients)
        if not any(set(named) <= set(arm.remove) for arm in self._arms.settings.values()):
            return workspace
        behind = tuple(f"{path}/" for path in notes_behind_others(workspace, self._clients))
        return {
            path: file
            for path, file in workspace.items()
            if not f"{path}/".startswith(behind) or self._arms.any_removes(path)
        }

    def _fair(self, task: Task, message: str) -> str | Reason:
        """Return the instruction, with what the tests need. It quotes nothing that is private."""
        cleared = Withholder(self._root, self._agent, ()).task(task)
        change = Change(cleared)
        said = request_from(message, change.solution)
        if not (request := said and with_points(said, change.new_tests)):
            return Reason.says_nothing
        needs = Needs(change, self._arms.in_every_arm(cleared.workspace))
        if needs.snapshot:
            return Reason.snapshot
        if any(wording(name) not in wording(request) for name in needs.private_names):
            return Reason.private_name
        lines = interface_lines(needs, request)
        instruction = with_interface(request, lines)
        if len(lines) > MOST_LINES or needs.unmet(instruction):
            return Reason.long_interface
        if Answer(change).found_in(self._arms.texts):
            return Reason.answer_in_arm
        return instruction

    def _write(self, task: Task, instruction: str) -> None:
        tasks = self._root / self._agent.tasks
        draft = tasks / temporary_name()  # so that an interruption leaves no half of a task
        for part in PARTS:
            write_tree(getattr(task, part), draft / part)
        (draft / INSTRUCTION).write_text(instruction, "utf-8")
        about = {
            "commit": task.commit,
            "instruction_sha256": signature(instruction),
            "deletes": task.deletes,
            "deleted_tests": task.deleted_tests,
        }
        lines = (f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in about.items() if v)
        (draft / ABOUT).write_text("".join(lines), "utf-8")
        draft.rename(tasks / task.id)


def admissible(tree: Tree, clients: ClientFiles) -> Tree:
    """Return a tree without what a freeze would refuse."""
    refused = {path for path, _ in refusals(tree, clients)}
    links = {path: os.fsdecode(data) for path, (mode, data) in tree.items() if mode == LINK}
    refused.update(path for path, target in links.items() if points_out(path, target))
    return {path: file for path, file in tree.items() if is_portable(path) and path not in refused}


def _is_code(path: str) -> bool:
    return bool(suffix(path)) and not matches(path, _NOT_CODE)


def _task_id(commit: str, message: str) -> str:
    words = re.findall(r"[a-z0-9]+", message.partition("\n")[0].lower())
    return "-".join([commit[:_SHORT], *words[:5]])[:60]
