"""Agent trials: the CLI works on a copy of a task, and hidden tests grade what it changed.

The freeze keeps each task's folders (`tasks`). An attempt lays one out, lets the confined CLI work
in it, and saves a `diff`. Grading needs only the frozen task and that diff, so it can be done on
another machine, or later, with no call.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from harness.canonical import compact, sha256
from harness.settings import Count
from harness.study.checks.check import Check
from harness.study.config import Arm, Config
from harness.study.design import Design, Drafting, Gathered, Kind, Rows
from harness.study.grade import Grade
from harness.study.grid import Case, Trial
from harness.study.hooks import Answer
from harness.study.inputs import Inputs, is_inside
from harness.study.overlay import Overlay

if TYPE_CHECKING:
    from harness.report.section import Section
    from harness.reviewing.showing import Giveaways
    from harness.run.local import Local, Play, Samples
    from harness.study.work_checks import RunJob
    from harness.study.worker import Worker

TESTS_CHECK = "tests"
TEST_FILES = (
    *("test", "tests", "__tests__", "testdata", "conftest.py"),
    *("test_*.py", "*_test.*", "*_spec.rb", "*.test.*", "*.spec.*"),
)
_OWN_VARIABLES = ("HOME", "TMPDIR", "HARNESS_WORKSPACE", "HARNESS_INSTALLED")


class Agent(Kind, frozen=True):
    table: ClassVar = "agent"
    arm_keys: ClassVar = ("overlay", "remove", "servers")
    check_kinds: ClassVar = ("ran", "changed", "added", "command", "skill")
    default_prompt: ClassVar = "{{ instruction }}"
    confines: ClassVar = True
    vendor_prompt: ClassVar = True
    converses: ClassVar = True
    grades_slowly: ClassVar = True

    test: str = ""
    """Run by sh, in the sandbox, after the agent has gone. A study may have no tests."""
    tasks: str = "tasks"
    report: str | None = None
    """The JUnit XML file that `test` writes. Without one, its exit code decides."""
    test_timeout_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 300
    test_files: tuple[str, ...] = TEST_FILES
    """Patterns for files whose changes are undone before the tests run."""
    max_turns: Count = 50
    trigger_turns: Count = 5
    """The most turns in a trial that asks only whether a skill is loaded."""
    remove: tuple[str, ...] = ()
    """Patterns for files of every task that are neither frozen nor laid out."""
    keep: tuple[str, ...] = ()
    """Patterns for files that are frozen as they are, although they seem private."""
    toolchains: tuple[str, ...] = ()
    """Names for folders that the agent and the tests may read. Each machine says where they are."""
    setup: str = ""
    """Installs the dependencies. Only `harness tasks setup` runs it, unconfined."""
    env: dict[str, str] = {}
    """Variables for the agent's commands and for the tests. The CLI itself never gets them."""

    def __post_init__(self) -> None:
        if self.test.isspace() or (self.report and not self.test):
            raise ValueError("test is blank; give the command that runs a task's tests")
        if not is_inside(self.tasks):
            raise ValueError(f"tasks must be a folder inside the study, not {self.tasks!r}")
        if self.report is not None and not is_inside(self.report):
            raise ValueError(f"report must be a file inside the workspace, not {self.report!r}")
        for name in self.toolchains:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ValueError(
                    f'toolchains: {name!r} is not a plain name, such as "venv". The folder itself '
                    "goes in a variable such as HARNESS_TOOLCHAIN_VENV, which keeps it out of the "
                    "record"
                )
        for name, value in self.env.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
                raise ValueError(f"env: {name!r} cannot be a variable of a shell")
            if name in _OWN_VARIABLES:
                raise ValueError(f"env: {name} cannot be set, since each run has its own")

    @staticmethod
    def section() -> "type[Section]":
        from harness.kinds.agent.section import AgentSection

        return AgentSection

    @property
    def how_tested(self) -> tuple[object, ...]:
        """The settings that bear on what a task's tests give."""
        tools = self.toolchains, self.setup, self.env
        return self.test, self.report, self.test_timeout_seconds, self.test_files, *tools

    def check_settings(self, config: Config, kinds: Sequence[Kind]) -> None:
        for kind in kinds:
            if kind is not self and (kind.converses or kind.planned_hops()):
                raise ValueError(f"a study has an [agent] table or a [{kind.table}], not both")
        if config.schema:
            raise ValueError("an agent takes no schema; its answer is the files that it changes")
        for arm, name in ((arm, name) for arm, a in config.arms.items() for name in a.servers):
            if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
                raise ValueError(
                    f'arms.{arm}.servers: {name!r} is not a plain name, such as "code_index"'
                )
        if any(check.kind in self.check_kinds for check in config.checks):
            from harness.kinds.agent.conduct.vetting import vet_keys

            vet_keys(config.checks)

    def vet(self, design: Design, worker: "Worker") -> None:
        from harness.kinds.agent.conduct.vetting import vet_against_design
        from harness.kinds.agent.tasks import vet_variants

        vet_against_design(design)
        if design.config.ablate:
            vet_variants(design)

    def case_rows(self, inputs: Inputs, config: Config, rows: Rows, warnings: list[str]) -> Rows:
        from harness.kinds.agent.freezing import task_rows

        return task_rows(self, inputs, config, rows)

    def gather(self, drafting: Drafting, cases: Mapping[str, Case]) -> Gathered:
        from harness.kinds.agent.freezing import Gatherer

        return Gatherer(self, drafting).gather(cases)

    def folders(self, config: Config) -> list[str]:
        return [self.tasks, *(arm.overlay for arm in config.arms.values() if arm.overlay)]

    def drift(self, design: Design, root: Path) -> list[str]:
        from harness.kinds.agent.freezing import changed_folders
        from harness.kinds.agent.toolchains.pinning import any_has_changed

        changed = list(changed_folders(self, design, root))
        if any_has_changed(self, design):
            changed.append("the toolchains")
        return changed

    def check_tools(self, source: Design, latest: Design, trial: Trial) -> None:
        from harness.kinds.agent.toolchains.pinning import check_unchanged

        check_unchanged(self, source, latest, trial.case)

    def write_out(self, design: Design, root: Path) -> None:
        from harness.kinds.agent.replicating import write_folders

        write_folders(self, design, root)

    def overlay(self, design: Design, arm: str) -> Overlay | None:
        from harness.kinds.agent.tasks import overlay_of
        from harness.kinds.agent.variants import as_overlay

        folder = design.config.arms[arm].overlay
        return as_overlay(folder.rstrip("/"), overlay_of(design, arm)) if folder else None

    def play(
        self, local: "Local", design: Design, trial: Trial
    ) -> AbstractAsyncContextManager["Play"]:
        from harness.kinds.agent.play import attempt

        return attempt(self, local, design, trial)

    def samples(self, root: Path, design: Design, provider: str) -> "Samples":
        from harness.kinds.agent.play import samples

        return samples(self, root, design, provider)

    def giveaways(self, designs: Collection[Design]) -> "Giveaways":
        from harness.kinds.agent.giveaways import giveaways

        return giveaways(designs)

    def rehearsed_command(self) -> str:
        return self.test

    def digests(self, design: Design, trial: Trial) -> dict[str, str]:
        from harness.kinds.agent.tasks import frozen_tasks

        frozen = frozen_tasks(design)
        task, arm = frozen.tasks[trial.case], design.config.arms.get(trial.arm or "", Arm())
        absent = (part.name for part in design.absent_parts(trial) if design.ablated_overlay)
        files = task.workspace, arm.remove, frozen.overlays.get(trial.arm or ""), *absent
        digests = {"workspace": sha256(compact(files)), "tests": task.tests}
        if arm.servers:
            code = {path: sha256(design.inputs[path]) for path in self.server_files(design)}
            digests["servers"] = sha256(compact([arm.servers, code]))
        return digests

    @staticmethod
    def server_files(design: Design) -> list[str]:
        """The inputs that the study lists in `files`, among which an MCP server runs."""
        named = tuple(f"{name.rstrip('/')}/" for name in design.config.files)
        return [path for path in design.inputs if f"{path}/".startswith(named)]

    def own_checks(self) -> tuple[str, ...]:
        return (TESTS_CHECK,) if self.test else ()

    def check_grader(self, design: Design, trial: Trial) -> None:
        from harness.kinds.agent.conduct.command import check_runnable
        from harness.kinds.agent.grading import check_grader

        if self.test:
            check_grader(self, design, trial)
        for check in design.config.checks:
            if check.kind == "command":
                check_runnable(check, self, design, trial)

    def grade_work(
        self, check: Check, design: Design, trial: Trial, answer: Answer, run: "RunJob"
    ) -> Grade:
        from harness.kinds.agent.conduct.grading import grade_conduct
        from harness.kinds.agent.conduct.work import Work

        return grade_conduct(check, Work(self, design, trial, answer, run))

    def describe(self, check: Check) -> str:
        from harness.kinds.agent.conduct.grading import describe

        return describe(check)

    def grade(self, name: str, design: Design, trial: Trial, answer: Answer) -> Grade:
        from harness.kinds.agent.grading import grade_tests

        return grade_tests(self, design, trial, answer)
