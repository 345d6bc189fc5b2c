"""A conversation with a CLI that has passed its checks: its launch, files, tools and turns."""

import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import anyio.to_thread

from harness.canonical import Json
from harness.conversation import Toolbox, ToolCall, ToolResult, ToolSpec
from harness.drivers import leftovers, room
from harness.drivers.activity import Activity
from harness.drivers.environment import reaching_loopback, working_folder
from harness.drivers.executable import cause
from harness.drivers.masking import EMAIL, SANDBOX_TOKENS, Label, Mask, conversation_ids
from harness.drivers.process import Child, Output, spawn
from harness.drivers.profile import Condition, Launch, Profile
from harness.drivers.protocol import Request, Turn, TurnVerdict
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import Expected, StreamReader
from harness.drivers.streams.recognise import Watch, recognise
from harness.drivers.workspace import Workspace
from harness.record.status import AGENT_LIMITS, Flag, Reason, Status
from harness.study.providers import Provider


@dataclass(frozen=True)
class Release:
    """What an executable turned out to be. Two are equal if they are the same program."""

    executable: Path
    version: str
    digest: str
    features: frozenset[str] = field(default=frozenset(), compare=False)
    model: str | None = field(default=None, compare=False)
    """The one that it will ask for, where it tells. `efforts` are then that model's."""
    efforts: tuple[str, ...] = field(default=(), compare=False)
    models: tuple[str, ...] = field(default=(), compare=False)
    """All that it lists, if it has a list."""
    files: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """Written for each call. The placeholder `<NAME_file>` gives the path."""
    agent_files: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """In place of those, for an agent."""
    pages: Json = field(default_factory=dict, compare=False, repr=False)
    """What the vendor's service told it, by path, for an audit's service to repeat."""

    def files_for(self, request: Request) -> Mapping[str, bytes]:
        return self.agent_files if request.workspace else self.files


@dataclass(frozen=True)
class Account:
    """A login that was found to be a plain subscription."""

    email: str | None = field(default=None, repr=False)
    conditions: tuple[Condition, ...] = ()
    """Those of a launch that hold because of how this login is kept."""


@dataclass(frozen=True)
class CheckedCli:
    """A CLI whose executable and login have passed their checks."""

    provider: Provider
    profile: Profile
    allowlist: Allowlist
    reader: type[StreamReader]
    release: Release
    account: Account
    _launches: dict[tuple[str, ...], Launch] = field(default_factory=dict, init=False, repr=False)

    def launch(self, request: Request, *, resume: bool = False) -> Launch:
        conditions = {
            "model": self.provider.model,
            "effort": self.provider.effort,
            "formatter": request.formatter_schema is not None,
            "tools": request.tool_names,
            "dialogue": request.dialogue,
            "resume": resume,
            "agent": request.workspace,
            "vendor_prompt": request.vendor_prompt,
            "added_system": request.vendor_prompt and request.system.strip(),
        }
        held = (*(name for name, value in conditions.items() if value), *self.account.conditions)
        if held not in self._launches:
            release = self.release
            self._launches[held] = self.profile.launch(release.version, held, release.features)
        return self._launches[held]

    def system(self, request: Request) -> str:
        """Given a blank system prompt, a CLI would fail or send the vendor's own."""
        return request.system if request.system.strip() else self.profile.settings.neutral_system

    def values(self, request: Request) -> Mapping[str, str]:
        """The placeholders that are known before a session opens."""
        schema = formatter_schema(request)
        return {
            "version": self.release.version,
            "model": self.provider.model or "",
            "effort": self.provider.effort or "",
            # In the author's order, which is the order in which a model fills in the properties.
            "schema": "" if schema is None else json.dumps(schema, separators=(",", ":")),
            "formatter_tries": str(request.formatter_tries),
            "max_turns": str(request.workspace.max_turns) if request.workspace else "",
        }

    def as_agent(self, reader: type[StreamReader]) -> "CheckedCli":
        return replace(self, reader=reader, allowlist=self.allowlist.for_agent)


def formatter_schema(request: Request) -> Json | None:
    """The schema that a CLI is given. One that names draft 2020-12 could be refused."""
    if (schema := request.formatter_schema) is None:
        return None
    return {key: value for key, value in schema.items() if key != "$schema"}


@dataclass
class _Measured:
    """A toolbox that notes each result too long to pass whole: a CLI may cut it with no sign."""

    toolbox: Toolbox
    most: int
    faults: list[Reason] = field(default_factory=list)

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return self.toolbox.specs

    def call(self, call: ToolCall) -> ToolResult:
        result = self.toolbox.call(call)
        if (size := len(result.text.encode(errors="replace"))) > self.most:
            detail = f"{call.name} returned {size:,} bytes; the CLI may cut more than {self.most:,}"
            self.faults.append(Reason(Status.HARNESS_ERROR, detail))
        return result


class Launcher:
    """Starts the processes of one conversation, and judges their output. Use `launching`."""

    def __init__(
        self, cli: CheckedCli, request: Request, folder: Path, env: Mapping[str, str]
    ) -> None:
        self.cli, self.request, self.folder = cli, request, folder
        self.env = request.workspace.environment(env) if request.workspace else env
        self.values = {**cli.values(request), "folder": str(folder)}
        self.tool_faults: list[Reason] = []
        self.expected = Expected(
            formatter=bool(self.values["schema"]),
            formatter_tries=request.formatter_tries,
            granted=frozenset(request.tool_names),
            declared=frozenset(cli.launch(request).declared),
        )
        if workspace := request.workspace:
            self.expected = replace(
                self.expected,
                own_tools=frozenset(cli.allowlist.agent.tools),
                servers=frozenset(workspace.servers),
                max_turns=workspace.max_turns,
                skills=workspace.skills,
                early_stop=workspace.early_stop,
            )

    def add_file(self, name: str, data: bytes) -> None:
        path = self.values[f"{name}_file"] = f"{self.folder}/{name}"
        with open(path, "wb") as file:
            file.write(data)

    def refusal(self, prompt: str) -> Turn | None:
        """The later prompts of a dialogue are not known in time for `prepare`."""
        fault = self.cli.profile.message_fault("", prompt)
        return failed(Status.HARNESS_ERROR, f"the {fault}") if fault else None

    async def start(self, scope: AsyncExitStack, thread: str | None = None) -> Child | Turn:
        """A process that ends with `scope`, or the turn that says why none would start."""
        launch = self.cli.launch(self.request, resume=thread is not None)
        launch = launch.filled({**self.values, "thread": thread or ""})
        argv = [str(self.cli.release.executable), *launch.args]
        workspace = self.request.workspace
        if workspace:
            scope.push_async_callback(_end_leftovers, workspace)
        try:
            folder = workspace.folder if workspace else working_folder(self.folder)
            process = spawn(argv, {**self.env, **launch.env}, folder)
            child = await scope.enter_async_context(process)
        except OSError as error:
            return failed(Status.HARNESS_ERROR, f"the CLI did not start: {error.strerror}")
        if workspace:
            leftovers.mark(child.pid, workspace.scratch)
        return child

    def watch(self) -> Watch:
        workspace = self.request.workspace

        def halted() -> bool:
            return bool(workspace and (workspace.is_full() or workspace.is_out_of_room()))

        return Watch(self.cli.reader, self.cli.allowlist, self.expected, halted)

    def judge(self, output: Output, rollout: bytes | None = None) -> Turn:
        stdout, stderr = bytes(output.stdout), bytes(output.stderr)
        expected = replace(self.expected, now=datetime.now().astimezone())
        verdict = recognise(
            self.cli.reader,
            stdout,
            self.cli.allowlist,
            expected,
            exit_code=output.exit_code,
            rollout=rollout,
        )
        faults = [*filter(None, [output.fault]), *self.tool_faults]
        self.tool_faults.clear()
        if _unexplained(verdict, output) and (said := cause(stderr)):
            faults.append(Reason(Status.PROVIDER_ERROR, f"the CLI said: {said}"))
        flags = {Flag.FORCED_END} if output.forced else set()
        email = self.cli.account.email
        if email and email.casefold() in (verdict.text or "").casefold():
            flags.add(Flag.ACCOUNT_EMAIL)
        verdict = verdict.rejected(*faults).flagged(flags)
        private = {email: EMAIL} if email else {}
        if workspace := self.request.workspace:
            private |= self._local_paths() | conversation_ids(stdout) | SANDBOX_TOKENS
            verdict = of_agent(verdict, workspace, private)
        elif private:
            verdict = replace(verdict, private=private)
        return Turn(verdict, output.exit_code, stdout, stderr, rollout)

    def _local_paths(self) -> dict[str, Label]:
        program = self.cli.release.executable.resolve()
        installed = [p.parent for p in program.parents if p.name == "node_modules"] or [program]
        paths = [*self.env["PATH"].split(":"), *filter(os.path.isabs, self.env.values())]
        return {
            **dict.fromkeys((path for path in paths if ":" not in path), Label.of_path("path")),
            **dict.fromkeys((str(installed[-1]), str(self.folder)), Label.of_path("cli")),
        }


async def _end_leftovers(workspace: Workspace) -> None:
    with anyio.CancelScope(shield=True):
        await anyio.to_thread.run_sync(leftovers.end_leftovers, workspace.scratch)


def of_agent(
    verdict: TurnVerdict, workspace: Workspace, private: Mapping[str, Label]
) -> TurnVerdict:
    """With nothing private in it, and with the limits that an agent passed held against it.

    Time is not, if the service may have used it up: by giving no reply, or by causing a retry.
    """
    activity, reasons = verdict.activity or Activity(), list(verdict.reasons)
    if activity.turns and Flag.RETRY_NOTICE not in verdict.flags:
        late = Status.OUT_OF_TIME
        reasons = [replace(r, status=late) if r.status is Status.TIMEOUT else r for r in reasons]
    if workspace.is_full():
        reasons.append(Reason(Status.WORKSPACE_FULL, "the workspace grew past its limit"))
    elif workspace.is_out_of_room():
        reasons.insert(0, Reason(Status.HARNESS_ERROR, room.RAN_OUT))
    if any(reason.status in AGENT_LIMITS for reason in reasons):  # it broke off because of that
        reasons = [reason for reason in reasons if reason.status is not Status.INCOMPLETE_STREAM]
    if _has_shown_enough(workspace, activity, reasons):
        cut_short = (Status.OUT_OF_TURNS, Status.INCOMPLETE_STREAM)
        reasons = [reason for reason in reasons if reason.status not in cut_short]
        verdict = verdict.flagged({Flag.ENDED_EARLY})
    private = workspace.private_texts(private)
    mask = Mask(private, workspace.is_public).log
    text = None if reasons else mask(verdict.text or "")
    activity = activity.masked(mask)
    return replace(verdict, reasons=tuple(reasons), text=text, activity=activity, private=private)


def _has_shown_enough(workspace: Workspace, activity: Activity, reasons: list[Reason]) -> bool:
    if workspace.early_stop is None:
        return False
    is_out_of_turns = any(reason.status is Status.OUT_OF_TURNS for reason in reasons)
    return is_out_of_turns or activity.has_loaded(workspace.early_stop)


def _unexplained(verdict: TurnVerdict, output: Output) -> bool:
    """The CLI failed, and its stream breaks off without saying why."""
    broken = any(reason.status is Status.INCOMPLETE_STREAM for reason in verdict.reasons)
    return bool(output.exit_code) and (broken or not output.stdout.strip())


def failed(status: Status, detail: str) -> Turn:
    """A turn that was not sent."""
    return Turn(TurnVerdict(reasons=(Reason(status, detail),)))


def since(total: int | None, before: int | None) -> int | None:
    """One turn's share of a running total."""
    if total is None or before is None or total < before:
        return None
    return total - before


@asynccontextmanager
async def launching(
    cli: CheckedCli, request: Request, folder: Path, env: Mapping[str, str]
) -> AsyncIterator[Launcher]:
    """Write a call's files into `folder`, and serve the study's tools until the block ends."""
    launcher = Launcher(cli, request, folder, env)
    files = {"system": cli.system(request).encode(), **cli.release.files_for(request)}
    for name, data in files.items():
        launcher.add_file(name, data)
    if request.workspace:
        request.workspace.write_startup()
        launcher.values["startup"] = str(request.workspace.startup)
    if not (request.toolbox and (names := request.tool_names)):
        yield launcher
        return

    from harness.drivers.tool_server import serve

    toolbox = _Measured(
        request.toolbox, cli.profile.settings.max_tool_result_bytes, launcher.tool_faults
    )
    async with serve(toolbox) as endpoint:
        launcher.env = reaching_loopback(env)
        launcher.values |= {
            "tool_url": endpoint.url,
            "tool_token": endpoint.token,
            "tool_names": ",".join(map(launcher.expected.wire_name, names)),
        }
        yield launcher
