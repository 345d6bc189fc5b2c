"""An agent study's part in a freeze: its tasks become cases, and their folders one archive.

A task that is not sound is left out of the grid, but stays in the record, with the reason.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import to_builtins

from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.soundness import Checker, Finding
from harness.kinds.agent.tasks import (
    ARCHIVE,
    INSTRUCTION,
    PARTS,
    WORKSPACE,
    FrozenTask,
    FrozenTasks,
    Task,
    frozen_task,
    frozen_tasks,
    frozen_tree,
    has_workspace,
    in_arm,
    overlay_of,
    read_task,
    read_tree,
    refuse_escapes,
    required_tests,
    task_ids,
)
from harness.kinds.agent.testing import Tester
from harness.kinds.agent.toolchains.pinning import Pins
from harness.kinds.agent.trees import Archive, Tree, digest, matches, write_tree
from harness.kinds.agent.withholding import Withholder, same_but_for
from harness.settings import nearest
from harness.study.config import FILE, Arm, Config
from harness.study.design import Design, Drafting, Gathered, Rows
from harness.study.grid import Case
from harness.study.inputs import Inputs, is_inside


def task_rows(agent: Agent, inputs: Inputs, config: Config, rows: Rows) -> Rows:
    """A case for each task. A table of cases, if there is one, chooses tasks and adds columns."""
    names = task_ids(inputs.root, agent.tasks)
    if not (inputs.root / agent.tasks).exists():  # an amendment needs no working copy
        frozen = (Path(file) for file in inputs.below(agent.tasks, FILE))
        names = [path.parent.name for path in frozen if path.name == INSTRUCTION]
    if not names:
        raise InputError(
            f"{FILE}: agent.tasks: there are no tasks in {agent.tasks}/; "
            "make some with `harness tasks from-git REPO`"
        )
    made: Rows = []
    for place, cells in rows or [(f"{agent.tasks}/{name}", {"id": name}) for name in names]:
        if (name := cells.get("id", "").strip()) not in names:
            raise InputError(
                f"{place}: there is no task with the id {name!r}; {nearest(name, names)}"
            )
        file = f"{agent.tasks}/{name}/{INSTRUCTION}"
        text = inputs.text(file, f"task {name}", config.encoding)
        made.append((place, {**cells, "instruction": text}))
    return made


class Gatherer:
    """In an amendment, the design `before` stands in for any folder that is absent."""

    def __init__(self, agent: Agent, drafting: Drafting) -> None:
        self._agent, self._root, self._config = agent, drafting.inputs.root, drafting.config
        self._clients, before = drafting.registry.client_files, drafting.before
        self._before = before if before and before.kind(Agent) else None
        self._earlier = frozen_tasks(self._before) if self._before else FrozenTasks({}, {})
        self._warnings: list[str] = []
        self._withholder = Withholder(self._root, agent, self._config.files)

    def gather(self, cases: Mapping[str, Case]) -> Gathered:
        archive, tasks = Archive(), {}
        arms = self._config.arms or {"": Arm()}
        overlays = {name: self._overlay(name, arm) for name, arm in arms.items()}
        starts: dict[str, list[str]] = {name: [] for name in arms}
        pins = Pins(self._agent, self._root, self._clients, self._before)
        for name in cases:
            pins.renew(task := self._task(name))
            for arm, settings in arms.items():
                start = in_arm(task.workspace, settings, overlays[arm])
                refuse_escapes(
                    f"{self._agent.tasks}/{name}", start, settings, overlays[arm], self._clients
                )
                starts[arm].append(digest(start))
                self._warn_of_notes(arm, settings, task.workspace)
            finding = self._finding(task)
            workspace, tests, solution = (archive.add(getattr(task, part)) for part in PARTS)
            required = archive.add_list(finding.required)
            tasks[name] = FrozenTask(workspace, tests, solution, required, finding.fault)
        left_out = {name: task.fault for name, task in tasks.items() if task.fault}
        notes = [f"the task {name} is left out: {why}" for name, why in left_out.items()]
        if len(left_out) == len(tasks):
            said = [*self._withholder.notes(), *notes[:10]]
            raise InputError("\n".join([*said, "No task is left; run `harness tasks check`"]))
        self._warn_of_equal_arms(starts)
        frozen = FrozenTasks(
            tasks,
            {arm: archive.add(tree) for arm, tree in overlays.items()},
            self._earlier.withheld | self._withholder.paths_by_place(),
        )
        return Gathered(
            {ARCHIVE: archive.pack(), **pins.as_files()},
            {"agent": to_builtins(frozen)},
            left_out=left_out.keys(),
            warnings=[*self._withholder.notes(), *notes, *self._warnings],
        )

    def _task(self, name: str) -> Task:
        """A task that is frozen stays as it is, unless its working copy or `keep` has changed."""
        agent, before = self._agent, self._before
        was = frozen_task(before, name) if before and name in self._earlier.tasks else None
        if was and not has_workspace(self._root, agent.tasks, name):
            return was
        task = read_task(self._root, agent.tasks, name, agent.remove)
        place = f"{agent.tasks}/{name}"
        if was and all(
            self._stays(f"{place}/{p}", getattr(task, p), getattr(was, p)) for p in PARTS
        ):
            return was
        return self._withholder.task(task)

    def _stays(self, place: str, working: Tree, frozen: Tree) -> bool:
        earlier = self._before and self._before.kind(Agent)
        if earlier and earlier.keep != self._agent.keep:
            return working == frozen
        return same_but_for(self._earlier.withheld.get(place, ()), working, frozen)

    def _overlay(self, name: str, arm: Arm) -> Tree:
        if arm.overlay is None:
            return {}
        tree = read_tree(self._root, place := arm.overlay.rstrip("/"))
        was = self._before and self._before.config.arms.get(name)
        if self._before and was and was.overlay == arm.overlay:
            frozen = overlay_of(self._before, name)
            if not tree or self._stays(place, tree, frozen):
                return frozen
        if not (tree := self._withholder.overlay(place, tree)):
            raise InputError(f"{FILE}: arms.{name}.overlay: there are no files in {arm.overlay}/")
        return tree

    @cached_property
    def _checker(self) -> Checker:
        return Checker(Tester.here(self._agent, self._root, self._clients))

    def _finding(self, task: Task) -> Finding:
        """An amendment keeps what was found of a task that it leaves as it was."""
        if not self._agent.test:
            if task.tests:
                raise InputError(
                    f"{FILE}: agent.test: the task {task.id} has hidden tests, so give the command "
                    "that runs them"
                )
            return Finding()
        was = self._before and self._before.kind(Agent)
        same = was and was.how_tested == self._agent.how_tested and task.id in self._earlier.tasks
        if same and self._before and task == frozen_task(self._before, task.id):
            return Finding(
                self._earlier.tasks[task.id].fault, required_tests(self._before, task.id)
            )
        finding = self._checker.recall(task)
        if not task.solution and not finding.fault:
            self._warnings.append(
                "a task has no solution/ folder, so nothing shows that its tests can be passed"
            )
        return finding

    def _warn_of_notes(self, name: str, arm: Arm, workspace: Tree) -> None:
        keeps = "AGENTS.md" in workspace and not matches("AGENTS.md", arm.remove)
        if keeps and matches("CLAUDE.md", arm.remove) and not arm.overlay:
            self._warnings.append(
                f"the arm {name} keeps AGENTS.md, which Claude Code reads if there is no CLAUDE.md"
            )

    def _warn_of_equal_arms(self, starts: Mapping[str, list[str]]) -> None:
        seen: dict[str, str] = {}
        for name, arm in self._config.arms.items():
            rest = to_builtins(arm) | {"overlay": None, "remove": None}
            if (other := seen.setdefault(repr((rest, starts[name])), name)) != name:
                self._warnings.append(f"the arms {other} and {name} are exactly the same")


def frozen_folders(agent: Agent, design: Design) -> Iterator[tuple[str, Tree]]:
    """Each folder that was frozen, by its place in the study."""
    for name in frozen_tasks(design).tasks:
        task = frozen_task(design, name)
        yield from ((f"{agent.tasks}/{name}/{part}", getattr(task, part)) for part in PARTS)
    arms = {arm.overlay: name for name, arm in design.config.arms.items() if arm.overlay}
    yield from ((place.rstrip("/"), overlay_of(design, name)) for place, name in arms.items())


def write_folders(agent: Agent, design: Design, root: Path) -> None:
    for place, tree in dict(frozen_folders(agent, design)).items():
        # A stranger's archive could put a link in one tree, and the next tree below that link.
        if not is_inside(place) or (root / place).resolve() != root.resolve() / place:
            raise InputError(f"{place}: it is outside the study's folder")
        if tree or place.endswith(f"/{WORKSPACE}"):
            write_tree(tree, root / place)


def changed_folders(agent: Agent, design: Design, root: Path) -> Iterator[str]:
    """The working folders that differ from the frozen ones. A working copy may be absent."""
    frozen = frozen_tasks(design)

    def differs(place: str, tree: Tree, frozen_digest: str) -> bool:
        if withheld := frozen.withheld.get(place):
            return not same_but_for(withheld, tree, frozen_tree(design, frozen_digest))
        return digest(tree) != frozen_digest

    for name, was in frozen.tasks.items():
        if has_workspace(root, agent.tasks, name):
            task = read_task(root, agent.tasks, name, agent.remove)
            for part in PARTS:
                place = f"{agent.tasks}/{name}/{part}"
                if differs(place, getattr(task, part), getattr(was, part)):
                    yield f"{place}/"
    for name, arm in design.config.arms.items():
        tree = read_tree(root, place := arm.overlay.rstrip("/")) if arm.overlay else {}
        if tree and differs(place, tree, frozen.overlays[name]):
            yield f"{place}/"
