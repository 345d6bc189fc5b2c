"""An agent study's part in a freeze: its tasks become cases, and their folders one archive.

A task that is not sound is left out of the grid, but stays in the record, with the reason.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path

from msgspec import to_builtins

from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.agent.arms import Arms
from harness.kinds.agent.copies import is_copy
from harness.kinds.agent.inert import vet_arms
from harness.kinds.agent.mining.notes import named_by_clients
from harness.kinds.agent.soundness.checker import Checker
from harness.kinds.agent.soundness.judging import Finding
from harness.kinds.agent.soundness.together import side_by_side, usual_jobs
from harness.kinds.agent.tasks import (
    ABOUT,
    ARCHIVE,
    INSTRUCTION,
    PARTS,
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
from harness.kinds.agent.trees import Archive, Tree, digest, matches
from harness.kinds.agent.withholding import Withholder, without_withheld
from harness.plurals import first_few
from harness.settings import nearest
from harness.study.config import FILE, Arm, Config
from harness.study.design import Design, Drafting, Gathered, Rows
from harness.study.grid import Case
from harness.study.inputs import Inputs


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
        if inputs.has(about := f"{agent.tasks}/{name}/{ABOUT}"):
            inputs.read(about, f"task {name}")
        made.append((place, {**cells, "instruction": text}))
    return made


class Gatherer:
    """In an amendment, the design `before` stands in for any folder that is absent."""

    def __init__(self, agent: Agent, drafting: Drafting) -> None:
        self._agent, self._root, self._config = agent, drafting.inputs.root, drafting.config
        self._clients, before = drafting.registry.client_files, drafting.before
        self._before = before if before and before.kind(Agent) else None
        self._earlier = frozen_tasks(self._before) if self._before else FrozenTasks({}, {})
        self._inputs, self._rehearsing = drafting.inputs, drafting.rehearsing
        self._warnings: list[str] = []
        self._withholder = Withholder(self._root, agent, self._config.files)

    def gather(self, cases: Mapping[str, Case]) -> Gathered:
        archive, tasks = Archive(), {}
        overlays = {name: self._overlay(name, arm) for name, arm in self._config.arms.items()}
        arms = Arms.of(self._config, overlays, self._inputs)
        if not (self._before and arms.are_those_of(self._before)):  # a begun study must go on
            self._warnings += vet_arms(arms.settings, arms.overlays)
        starts: dict[str, list[str]] = {name: [] for name in arms.settings}
        pins = Pins(self._agent, self._root, self._clients, self._before)
        checker = Checker(Tester.here(self._agent, self._root, self._clients), arms)

        def find(task: Task) -> Finding:
            instruction = cases[task.id].cells["instruction"]
            return self._kept_finding(task, instruction, arms) or checker.check(task, instruction)

        admitted = (self._admitted(self._task(name), arms) for name in cases)
        with closing(side_by_side(find, admitted, usual_jobs())) as found:
            for task, finding in found:
                pins.renew(task)
                for name, arm in arms.settings.items():
                    starts[name].append(digest(in_arm(task.workspace, arm, arms.overlays[name])))
                self._warn_of_finding(task, finding)
                tasks[task.id] = FrozenTask.of(task, finding.required, finding.fault, archive)
        left_out = {name: task.fault for name, task in tasks.items() if task.fault}
        notes = [f"the task {name} is left out: {why}" for name, why in left_out.items()]
        if len(left_out) == len(tasks):
            said = [*self._withholder.notes(), *notes[:10]]
            raise InputError("\n".join([*said, "No task is left; run `harness tasks check`"]))
        self._warn_of_equal_arms(starts)
        frozen = FrozenTasks(
            tasks,
            {arm: archive.add(tree) for arm, tree in arms.overlays.items()},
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
        if was and not self._is_tested_alike:
            was = was._replace(is_of_format_2=False)
        if was and not has_workspace(self._root, agent.tasks, name):
            return was
        task = read_task(self._root, agent.tasks, name, agent.remove)
        if was and all(
            self._stays(f"{agent.tasks}/{name}/{part}", getattr(task, part), getattr(was, part))
            and not any(matches(path, agent.remove) for path in getattr(was, part))
            for part in PARTS
        ):
            stayed = task._replace(workspace=was.workspace, tests=was.tests, solution=was.solution)
            is_same = stayed._replace(is_of_format_2=was.is_of_format_2) == was
            return was if is_same else stayed
        return self._withholder.task(task)

    def _stays(self, place: str, working: Tree, frozen: Tree) -> bool:
        earlier = self._before and self._before.kind(Agent)
        if earlier and earlier.keep != self._agent.keep:
            return working == frozen
        withheld = self._earlier.withheld.get(place, ())
        working, frozen = (without_withheld(withheld, tree) for tree in (working, frozen))
        if not is_copy(self._root / place, working, frozen):
            return False
        if absent := sorted(frozen.keys() - working.keys()):
            self._warnings.append(
                f"the working copy lacks {', '.join(first_few(absent, 3))}, as a clone or a zip "
                "file would, so what was frozen stays"
            )
        return True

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
            empty = f"{FILE}: arms.{name}.overlay: there are no files in {place}/"
            if not self._rehearsing:
                raise InputError(f"{empty}; put the notes or skills to try there")
            self._warnings.append(f"{empty}, so this study can be rehearsed, but not yet frozen")
        return tree

    def _admitted(self, task: Task, arms: Arms) -> Task:
        """Raise InputError for what no task may have, before any of its tests are run."""
        if task.tests and not self._agent.test:
            raise InputError(
                f"{FILE}: agent.test: the task {task.id} has hidden tests, so give the command "
                "that runs them"
            )
        place = f"{self._agent.tasks}/{task.id}"
        for name, arm in arms.settings.items():
            start = in_arm(task.workspace, arm, arms.overlays[name])
            refuse_escapes(place, start, arm, arms.overlays[name], self._clients)
            self._warn_of_notes(name, arm, task.workspace)
        return task

    @cached_property
    def _is_tested_alike(self) -> bool:
        was = self._before and self._before.kind(Agent)
        return bool(was and was.how_tested == self._agent.how_tested)

    def _kept_finding(self, task: Task, instruction: str, arms: Arms) -> Finding | None:
        """An amendment keeps what was found of a task, if it changes nothing that bears on that."""
        before = self._before
        if not self._agent.test:
            return Finding()
        if not (before and self._is_tested_alike and task.id in self._earlier.tasks):
            return None
        if task != frozen_task(before, task.id):
            return None
        was_told = before.text(f"{self._agent.tasks}/{task.id}/{INSTRUCTION}")
        if not task.is_of_format_2 and not (was_told == instruction and arms.are_those_of(before)):
            return None
        return Finding(self._earlier.tasks[task.id].fault, required_tests(before, task.id))

    def _warn_of_finding(self, task: Task, finding: Finding) -> None:
        if self._agent.test and not task.has_solution and not finding.fault:
            self._warnings.append(
                "a task has no solution/ folder, so nothing shows that its tests can be passed"
            )
        self._warnings += (f"in the task {task.id}, {note}" for note in finding.notes())

    def _warn_of_notes(self, name: str, arm: Arm, workspace: Tree) -> None:
        """An arm that only removes some notes is likely meant to have none."""
        named = named_by_clients(self._clients)
        if arm.overlay or not any(matches(each, arm.remove) for each in named):
            return
        kept = [p for p in workspace if matches(p, named) and not matches(p, arm.remove)]
        if kept:
            self._warnings.append(
                f"the arm {name} keeps {', '.join(first_few(kept, 5))}, which a CLI may read. "
                f"To have no notes, it needs remove = {json.dumps(named)}"
            )

    def _warn_of_equal_arms(self, starts: Mapping[str, list[str]]) -> None:
        seen: dict[str, str] = {}
        for name, arm in self._config.arms.items():
            if self._config.authored_arm(name) != name:  # an ablation draws what these are given
                continue
            rest = to_builtins(arm) | {"overlay": None, "remove": None}
            if (other := seen.setdefault(repr((rest, starts[name])), name)) != name:
                self._warnings.append(f"the arms {other} and {name} are exactly the same")


def changed_folders(agent: Agent, design: Design, root: Path) -> Iterator[str]:
    """The working folders that differ from the frozen ones. A working copy may be absent."""
    frozen = frozen_tasks(design)

    def differs(place: str, tree: Tree, frozen_digest: str) -> bool:
        if digest(tree) == frozen_digest:
            return False
        withheld, was = frozen.withheld.get(place, ()), frozen_tree(design, frozen_digest)
        return not is_copy(root / place, *(without_withheld(withheld, t) for t in (tree, was)))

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
