"""One agent's attempt: a private copy of the task, the call, and what is kept of it."""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import anyio.to_thread
from msgspec import structs

from harness.conversation import ToolResult
from harness.drivers import room
from harness.drivers.activity import Activity
from harness.drivers.masking import Mask
from harness.drivers.protocol import Request, Session
from harness.drivers.skills import nested_skills
from harness.drivers.workspace import Guidance, Workspace, scratch_folder
from harness.errors import InputError
from harness.kinds.agent import Agent, diff, tasks
from harness.kinds.agent.as_an_agent import TestsAsAnAgent
from harness.kinds.agent.conduct.edits import EditWatch
from harness.kinds.agent.conduct.triggers import ending_early
from harness.kinds.agent.letter_case import clash
from harness.kinds.agent.masking import in_trial
from harness.kinds.agent.sandbox import Sandbox
from harness.kinds.agent.testing import Tester
from harness.kinds.agent.toolchains import Toolchains
from harness.kinds.agent.toolchains.answers import exposed_answer
from harness.kinds.agent.toolchains.finding import find_toolchains
from harness.kinds.agent.toolchains.fingerprints import fingerprint
from harness.kinds.agent.trees import PLAIN, RUNNABLE, File, is_full, parents, write_tree
from harness.kinds.agent.variants import whole_guidance
from harness.record.attempt import CHANGES
from harness.record.status import Reason, Status
from harness.record.transcript import Exchange, Transcript
from harness.run.call import CallResult
from harness.run.local import Local, Play, Samples
from harness.settings import parse_toml
from harness.study.config import FILE, Arm
from harness.study.design import Design
from harness.study.grid import Trial
from harness.study.providers import Limits
from harness.study.worker import off_loop

DEFAULT_LIMITS = {"timeout_seconds": 1800, "max_stdout_bytes": 64 << 20}
"""In place of those for a single reply, where the study sets none."""
WATCH_SECONDS = 3
ROOM_SECONDS = (1, 5, 20, 0)
"""How long to wait after each try at a diff that found the disk full."""


@asynccontextmanager
async def attempt(
    settings: Agent, local: Local, design: Design, trial: Trial
) -> AsyncIterator[Play]:
    root = local.frozen.root
    tools = await anyio.to_thread.run_sync(_toolchains, settings, root, design, trial)
    async with workspace_for(settings, root, design, trial, tools) as workspace:
        edits = await anyio.to_thread.run_sync(EditWatch, workspace.folder)
        watched = edits.watching(ending_early(workspace, settings, design, trial))
        yield Attempt(watched, edits, design, trial, _limits(local.frozen.design), tools)


def samples(settings: Agent, root: Path, design: Design, provider: str) -> Samples:
    @asynccontextmanager
    async def request(trial: Trial, tries_tests: bool) -> AsyncIterator[Request]:
        tools = _toolchains(settings, root, design, trial)
        async with workspace_for(settings, root, design, trial, tools) as workspace:
            if tries_tests and settings.test:
                tester = Tester.here(settings, root, design.registry.client_files)
                probe = TestsAsAnAgent(tester, design, trial, workspace.hidden)
                workspace = replace(workspace, try_tests=probe.why_they_fail)
            system, keeps = design.message(trial).system, design.keeps_vendor_prompt(trial.arm)
            yield Request(system, vendor_prompt=keeps, workspace=workspace)

    by_arm = {trial.arm: trial for trial in design.grid.values() if trial.provider == provider}
    first = next(iter(by_arm), None)  # every arm has the same sandbox
    return ((arm or "", request(trial, arm == first)) for arm, trial in by_arm.items())


def _toolchains(settings: Agent, root: Path, design: Design, trial: Trial) -> Toolchains:
    """A freeze leaves out a task whose answer can be read, but this may be another machine."""
    task = tasks.frozen_task(design, trial.case)
    tools = find_toolchains(settings, task, root, design.registry.client_files)
    if exposed := exposed_answer(task, tools):
        raise InputError(f"in the task {task.id}, {exposed}")
    return tools


@asynccontextmanager
async def workspace_for(
    settings: Agent, root: Path, design: Design, trial: Trial, tools: Toolchains
) -> AsyncIterator[Workspace]:
    hidden = (root.resolve(), Path.home().resolve())
    if found := clash(tasks.starting_files(design, trial)):  # it was frozen on another machine
        raise InputError(f"in the task {trial.case}, {found}")
    async with scratch_folder(hidden) as scratch:
        bare = tools.workspace(scratch, settings.max_turns, hidden)
        unlisted = [f"/{name}" for name in _litter(design, trial)]
        try:
            await anyio.to_thread.run_sync(tasks.lay_out, design, trial, bare.folder, unlisted)
        except OSError as error:
            raise InputError(f"{scratch.parent}: {error.strerror}. {room.ADVICE}") from None
        await anyio.to_thread.run_sync(tools.furnish, bare.folder, bare.commands_home)
        guidance = dict(_guidance(design, trial, bare.folder))
        yield replace(
            bare,
            variables=tools.environment(bare.folder, bare.commands_home),
            servers=_servers(design, trial, scratch / "servers"),
            guidance=guidance,
            whole_guidance=whole_guidance(guidance, design, trial),
            is_public=in_trial(design, trial),
            run=partial(_run_confined, Sandbox(root, tools), bare.folder),
        )


def _litter(design: Design, trial: Trial) -> tuple[str, ...]:
    return design.client(trial.provider).own_files.litter


def _limits(design: Design) -> Limits:
    authored = parse_toml(design.text(FILE), FILE).get("limits", {})
    unset = {name: value for name, value in DEFAULT_LIMITS.items() if name not in authored}
    return structs.replace(design.config.limits, **unset)


def _guidance(design: Design, trial: Trial, folder: Path) -> Iterator[tuple[str, Guidance]]:
    """Read from the disk, since one CLI's files are often links to the other's."""
    added, clients = tasks.overlay_of(design, trial.arm), design.registry.client_files
    usual = {file for pattern in clients.guidance for file in folder.glob(pattern)}
    # A CLI may find these later, or never. So their use is noted, but they need not be listed.
    deeper = nested_skills(tasks.starting_files(design, trial), clients.skills)
    for file in sorted(usual | {folder / path for path in deeper}):
        if file.is_file() and file.resolve().is_relative_to(folder):
            path, real = (each.relative_to(folder).as_posix() for each in (file, file.resolve()))
            by_arm = file in usual and not added.keys().isdisjoint((path, real, *parents(path)))
            yield path, Guidance(file.read_bytes(), by_arm)


def _servers(design: Design, trial: Trial, folder: Path) -> dict[str, Path]:
    """A server is not confined, so it runs among the study's `files`, out of the agent's reach."""
    if not (servers := design.config.arms.get(trial.arm or "", Arm()).servers):
        return {}
    paths = Agent.server_files(design)
    tree = {f"files/{path}": File(RUNNABLE, design.inputs[path]) for path in paths}
    own = " ".join(f"{name}={shlex.quote(os.environ.get(name, ''))}" for name in ("HOME", "PATH"))
    for name, command in servers.items():
        script = f'export HARNESS_WORKSPACE="$PWD" {own}\ncd "${{0%/*}}/files" || exit\n{command}\n'
        tree[f"{name}.sh"] = File(PLAIN, script.encode())
    write_tree(tree, folder)
    (folder / "files").mkdir(exist_ok=True)
    return {name: folder / f"{name}.sh" for name in servers}


async def _run_confined(sandbox: Sandbox, folder: Path, command: str, seconds: float) -> ToolResult:
    ran = await off_loop(sandbox.run, command, folder, seconds)
    if ran.exit_code == 0:
        return ToolResult(ran.output.strip())
    return ToolResult(f"Exit code {ran.exit_code}\n{ran.output}".strip(), is_error=True)


class Attempt(Play):
    def __init__(
        self,
        workspace: Workspace,
        edits: EditWatch,
        design: Design,
        trial: Trial,
        limits: Limits,
        tools: Toolchains,
    ) -> None:
        self._full, self._tools, self._edits = False, tools, edits
        self._reserve, self._run = room.Reserve(workspace.scratch), workspace.run
        self._workspace = replace(
            workspace,
            is_full=lambda: self._full,
            is_out_of_room=self._reserve.look,
            run=self._run_without_a_cli,
        )
        self._design, self._trial, self._limits = design, trial, limits
        self._system = self._prompt = ""

    async def prepare(self, request: Request) -> tuple[Request, dict[str, str | None]]:
        self._system = request.system
        if found := await anyio.to_thread.run_sync(fingerprint, self._tools):
            self.inputs = {"toolchains": found}
        return replace(request, workspace=self._workspace, limits=self._limits), {}

    async def converse(self, session: Session, prompt: str) -> CallResult:
        self._prompt = prompt
        watchers = [
            asyncio.create_task(w) for w in (self._watch_size(), self._edits.keep_looking())
        ]
        try:
            return CallResult([await session.send(prompt)])
        finally:
            for watcher in watchers:
                watcher.cancel()

    async def _run_without_a_cli(self, command: str, seconds: float) -> ToolResult:
        assert self._run
        try:
            return await self._run(command, seconds)
        except room.OutOfRoomError:
            self._reserve.use()
            return ToolResult("No space left on device", is_error=True)

    async def _watch_size(self) -> None:
        while not self._full:
            await anyio.sleep(WATCH_SECONDS)
            self._full = await anyio.to_thread.run_sync(self._has_filled)

    def _has_filled(self) -> bool:
        return is_full(self._workspace.scratch, self._tools.furnished_size)

    async def _changes(self, mask: Mask) -> diff.Changes | None:
        """Make the diff, if need be after other attempts have given their room back."""
        design, trial, workspace = self._design, self._trial, self._workspace
        make = partial(diff.changes, design, trial, workspace.folder, _litter(design, trial), mask)
        self._reserve.release()
        for seconds in ROOM_SECONDS:
            try:
                return await anyio.to_thread.run_sync(make)
            except (OSError, InputError) as error:
                if not room.is_the_cause_of(error):
                    raise
            await anyio.to_thread.run_sync(shutil.rmtree, workspace.temporary, True)
            await anyio.sleep(seconds)
        return None

    async def conclude(self, returned: CallResult) -> CallResult:
        verdict = returned.turns[0].verdict
        mask = Mask(self._workspace.private_texts(verdict.private), self._workspace.is_public)
        changes = await self._changes(mask)
        if changes is None:
            unkept = Reason(Status.HARNESS_ERROR, f"no diff could be made: {room.RAN_OUT}")
            returned = replace(returned, reasons=[*returned.reasons, unkept])
        outcome = changes.outcome if changes else None
        activity = verdict.activity or Activity()
        last_changed = None
        if changes:
            find = self._edits.last_changed
            last_changed = await anyio.to_thread.run_sync(find, changes.diff, activity)
        calls = (action.logged() for action in activity.actions.values())
        offered = sorted(skill.name for skill in self._workspace.skills)
        transcript = Transcript(
            system=self._system,
            turns=(Exchange(self._prompt, verdict.text, verdict.usage, tuple(calls)),),
            outcome=outcome,
            skills={name: name in activity.skills for name in offered},
            last_changed=last_changed,
        )
        return replace(
            returned,
            outcome=outcome,
            transcript=transcript,
            files={CHANGES: changes.diff} if changes else {},
            turn_count=activity.turns,
        )
