"""Tasks: read from the study's folder, kept by the freeze, and laid out for an attempt.

tasks/ID/instruction.md   the prompt, which is frozen like any other input
tasks/ID/workspace/       optional; what the agent starts with
tasks/ID/tests/           optional; hidden, and copied over the agent's result
tasks/ID/solution/        optional; copied over the workspace to prove that it can pass
tasks/ID/about.toml       optional; the commit that it is from, and the files that are deleted
tasks/_shared/            optional; a workspace/ and tests/ that lie under every task's own
"""

import functools
import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, convert, structs

from harness.canonical import sha256
from harness.errors import InputError
from harness.kinds.agent import git
from harness.kinds.agent.refusals import refusals
from harness.kinds.agent.required import Required
from harness.kinds.agent.trees import (
    CACHES,
    INSTALLED,
    Archive,
    Tree,
    matches,
    overlaid,
    read_file,
    walk,
    write_tree,
)
from harness.kinds.agent.variants import as_drawn, refuse_twins
from harness.settings import Settings, load, parse_toml
from harness.study.ablate import HALF
from harness.study.config import Arm
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.inputs import is_inside, working_copy
from harness.study.providers import ClientFiles
from harness.study.text import decode

ARCHIVE = "derived/tasks.tar.zst"
INSTRUCTION, WORKSPACE, TESTS, SOLUTION = "instruction.md", "workspace", "tests", "solution"
PARTS = WORKSPACE, TESTS, SOLUTION
ABOUT, SHARED = "about.toml", "_shared"
MOST_FILES, MOST_BYTES = 50_000, 256 << 20
"""In each of a task's folders."""


class About(Settings, frozen=True):
    """A task's `about.toml`."""

    commit: str | None = None
    """The commit that it was mined from."""
    instruction_sha256: str | None = None
    """Of the instruction as the harness last wrote it. Any other has been edited by its owner."""
    drafted_by: str | None = None
    """The model that last rewrote the instruction."""
    deletes: tuple[str, ...] = ()
    """The files and folders that the solution deletes."""
    deleted_tests: tuple[str, ...] = ()
    """Those that are deleted when the hidden tests are added."""
    obvious: tuple[str, ...] = ()
    """Names and texts that the hidden tests need, and that an agent should work out for itself."""


class Task(NamedTuple):
    id: str
    workspace: Tree
    tests: Tree
    solution: Tree
    """Empty if it has none."""
    deletes: tuple[str, ...] = ()
    deleted_tests: tuple[str, ...] = ()
    commit: str | None = None
    obvious: tuple[str, ...] = ()
    is_of_format_2: bool = False
    """It was frozen by an earlier release, and keeps the rules by which that graded it."""

    @property
    def has_solution(self) -> bool:
        return bool(self.solution or self.deletes)

    def solved(self, start: Tree) -> Tree:
        return overlaid(_without(start, self.deletes), self.solution)

    def with_hidden_tests(self, files: Tree) -> Tree:
        return overlaid(_without(files, self.deleted_tests), self.tests)


def _without(files: Tree, deleted: Sequence[str]) -> Tree:
    names = tuple(f"{name.rstrip('/')}/" for name in deleted)
    return {path: file for path, file in files.items() if not f"{path}/".startswith(names)}


class FrozenTask(Struct, frozen=True, omit_defaults=True):
    """In `derived/design.json`: the digests of a task's trees."""

    workspace: str
    tests: str
    solution: str
    required: str
    """The list of the tests that must pass, by their names in the JUnit report."""
    fault: str | None
    """Why the study leaves it out, if it does."""
    also_required: Required | None = None
    """All that it requires beside that list. A task of format 2 has None."""
    deletes: tuple[str, ...] = ()
    deleted_tests: tuple[str, ...] = ()
    commit: str | None = None
    obvious: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, task: Task, required: Required, fault: str | None, archive: Archive
    ) -> "FrozenTask":
        """Add a task's files to the archive, and describe it."""
        workspace, tests, solution = (archive.add(getattr(task, part)) for part in PARTS)
        listed = archive.add_list(required.tests)
        rest = None if task.is_of_format_2 else structs.replace(required, tests=())
        about = task.deletes, task.deleted_tests, task.commit, task.obvious
        return cls(workspace, tests, solution, listed, fault, rest, *about)


class FrozenTasks(Struct, frozen=True):
    tasks: dict[str, FrozenTask]
    overlays: dict[str, str]
    """By arm."""
    withheld: dict[str, tuple[str, ...]] = {}
    """By a folder's place in the study, the private files that were left out or altered."""


def task_ids(root: Path, tasks: str) -> list[str]:
    if not (root / tasks).is_dir():
        return []
    found = (entry for entry in os.scandir(root / tasks) if entry.is_dir())
    return sorted(entry.name for entry in found if not entry.name.startswith((".", "_")))


def has_workspace(root: Path, tasks: str, name: str) -> bool:
    """Say whether the study's folder holds a workspace for a task: its own, or the shared one."""
    places = (root / tasks / owner / WORKSPACE for owner in (name, SHARED))
    return (root / tasks / name).is_dir() and any(place.is_dir() for place in places)


def read_task(root: Path, tasks: str, name: str, remove: Sequence[str]) -> Task:
    """A task that is only an instruction starts from the shared workspace, or from an empty one."""
    place = f"{tasks}/{name}"
    has_folders = any(entry.is_dir() for entry in (root / place).glob("*"))
    if has_folders and not has_workspace(root, tasks, name):
        raise InputError(f"{place}: it has no {WORKSPACE}/ folder, with what the agent starts from")

    def read(part: str) -> Tree:
        own = read_tree(root, f"{place}/{part}", remove)
        shared = read_tree(root, f"{tasks}/{SHARED}/{part}", remove)
        return overlaid(shared, own) if shared else own

    about = read_about(root, place)
    workspace, tests, solution = map(read, PARTS)
    facts = about.deletes, about.deleted_tests, about.commit, about.obvious
    return Task(name, workspace, tests, solution, *facts)


def read_about(root: Path, place: str) -> About:
    data = working_copy(root, file := f"{place}/{ABOUT}")
    return load(About, parse_toml(decode(data or b"", file), file), file)


def signature(instruction: str) -> str:
    """Return a digest of an instruction, which an editor's line endings do not change."""
    return sha256(instruction.replace("\r\n", "\n").strip().encode())


def read_tree(root: Path, name: str, remove: Sequence[str] = ()) -> Tree:
    """A folder of the study, without what `remove` names. One that is absent is empty."""
    folder = root / name
    # A freeze copies it into a record that is meant to be published.
    if not is_inside(name) or not folder.resolve().is_relative_to(root.resolve()):
        raise InputError(f"{name}: it is outside the study's folder; copy it in")
    tree: Tree = {}
    path, size = "", 0
    try:
        for path, info in walk(folder, lambda at: matches(at, remove)) if folder.exists() else ():
            if stat.S_ISDIR(info.st_mode):
                continue
            size += info.st_size
            if size > MOST_BYTES or len(tree) == MOST_FILES:
                raise InputError(
                    f"{name}: it holds more than {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB; "
                    "name installed packages in agent.toolchains, and keep them out of the task"
                )
            tree[path] = read_file(folder, path, info)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"{name}/{path}: {cause}; delete it, or list it under [agent] in remove = [...]"
        ) from None
    return dict(sorted(tree.items()))


def in_arm(workspace: Tree, arm: Arm, overlay: Tree) -> Tree:
    kept = {path: file for path, file in workspace.items() if not matches(path, arm.remove)}
    return overlaid(kept, overlay) if overlay else kept


def refuse_escapes(place: str, start: Tree, arm: Arm, overlay: Tree, clients: ClientFiles) -> None:
    """Raise InputError, naming each file that would undo the agent's confinement."""
    found = [
        f"{arm.overlay if path in overlay else f'{place}/{WORKSPACE}'}/{path}: {why}"
        for path, why in refusals(start, clients)
    ]
    if found:
        advice = "Change or delete each, or list a task's file under [agent] in remove = [...]"
        raise InputError(
            "\n".join(["These files would let the agent out of its sandbox:", *found, advice])
        )


@functools.lru_cache(maxsize=8)
def frozen_tasks(design: Design) -> FrozenTasks:
    return convert(design.resolved["agent"], FrozenTasks)


@functools.lru_cache(maxsize=2)
def _archive(design: Design) -> Archive:
    return Archive.unpack(design.files[ARCHIVE])


@functools.lru_cache(maxsize=8)  # an attempt asks for its task several times
def frozen_task(design: Design, name: str) -> Task:
    task, archive = frozen_tasks(design).tasks[name], _archive(design)
    workspace, tests, solution = map(archive.tree, (task.workspace, task.tests, task.solution))
    about = task.deletes, task.deleted_tests, task.commit, task.obvious
    return Task(name, workspace, tests, solution, *about, is_of_format_2=task.also_required is None)


def frozen_tree(design: Design, digest: str) -> Tree:
    return _archive(design).tree(digest)


def required_tests(design: Design, name: str) -> Required:
    task = frozen_tasks(design).tasks[name]
    listed = _archive(design).names(task.required)
    return structs.replace(task.also_required or Required(), tests=listed)


def overlay_of(design: Design, arm: str | None) -> Tree:
    """The files that an arm adds."""
    return _archive(design).tree(frozen_tasks(design).overlays[arm]) if arm else {}


def starting_files(design: Design, trial: Trial) -> Tree:
    """The task's workspace, as the trial's arm has it, less the parts that the trial lacks."""
    workspace = frozen_task(design, trial.case).workspace
    if trial.arm is None:
        return workspace
    start = in_arm(workspace, design.config.arms[trial.arm], overlay_of(design, trial.arm))
    return as_drawn(start, design, trial)


def vet_variants(design: Design) -> None:
    """Raise ValueError if a task of an ablation would give the agent a part in every variant."""
    for name in design.ablation.tosses:
        start = in_arm(frozen_task(design, name).workspace, design.config.arms[HALF], {})
        refuse_twins(design, name, start)


def lay_out(design: Design, trial: Trial, folder: Path, unlisted: Iterable[str] = ()) -> None:
    """Fill a new or empty folder with the trial's files, as a Git repository of one commit.

    `unlisted` are patterns for what `git status` should pass over, such as a sandbox's own files.
    """
    files = starting_files(design, trial)
    # A freeze refuses these, but a stranger may have made this one.
    for path, why in refusals(files, design.registry.client_files):
        raise InputError(f"task {trial.case}: {path}: {why}")
    write_tree(files, folder)
    git.init(folder, [*sorted(CACHES), *INSTALLED, *unlisted])
    git.commit_working_files(folder, files)
