"""What a conversation is with either CLI: files, study tools, and the verdict on each turn."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from harness.conversation import TOOL_SERVER, Toolbox, ToolCall, ToolResult, ToolSpec
from harness.drivers.contract import Request, Turn
from harness.drivers.environment import reaching_loopback
from harness.drivers.executable import cause
from harness.drivers.process import Child, spawn
from harness.drivers.setup import Setup, tool_names
from harness.drivers.watching import Output
from harness.streams.recognise import Expected, recognise
from harness.streams.verdict import Flag, Reason, Status, Verdict


@dataclass
class _Measured:
    """A toolbox that notes each result too long to pass whole: Codex cuts it with no sign."""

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


class Stage:
    """Use `staged`."""

    def __init__(
        self, setup: Setup, request: Request, folder: Path, env: Mapping[str, str]
    ) -> None:
        self.setup, self.request, self.folder = setup, request, folder
        self.env = env
        self.values = {**setup.values(request), "folder": str(folder)}
        self.tool_faults: list[Reason] = []
        self.expected = Expected(
            formatter=setup.profile.client == "claude" and bool(self.values["schema"]),
            formatter_tries=request.formatter_tries,
            granted=frozenset(tool_names(request)),
            declared=frozenset(setup.launch(request).declared),
            server=TOOL_SERVER,
        )

    def add_file(self, placeholder: str, name: str, data: bytes) -> None:
        path = self.values[placeholder] = f"{self.folder}/{name}"
        with open(path, "wb") as file:
            file.write(data)

    def refusal(self, prompt: str) -> Turn | None:
        """The later prompts of a dialogue are not known in time for `prepare`."""
        fault = self.setup.profile.message_fault("", prompt)
        return failed(Status.HARNESS_ERROR, f"the {fault}") if fault else None

    async def start(self, scope: AsyncExitStack, thread: str | None = None) -> Child | Turn:
        """A process that ends with `scope`, or the turn that says why none would start."""
        launch = self.setup.launch(self.request, resume=thread is not None)
        launch = launch.filled({**self.values, "thread": thread or ""})
        argv = [str(self.setup.release.executable), *launch.args]
        try:
            process = spawn(argv, {**self.env, **launch.env}, working_folder(self.folder))
            return await scope.enter_async_context(process)
        except OSError as error:
            return failed(Status.HARNESS_ERROR, f"the CLI did not start: {error.strerror}")

    def judge(self, output: Output, rollout: bytes | None = None) -> Turn:
        stdout, stderr = bytes(output.stdout), bytes(output.stderr)
        expected = replace(self.expected, now=datetime.now().astimezone())
        verdict = recognise(
            stdout, self.setup.allowlist, expected, exit_code=output.exit_code, rollout=rollout
        )
        faults = [*filter(None, [output.fault]), *self.tool_faults]
        self.tool_faults.clear()
        if _unexplained(verdict, output) and (said := cause(stderr)):
            faults.append(Reason(Status.PROVIDER_ERROR, f"the CLI said: {said}"))
        flags = {Flag.FORCED_END} if output.forced else set()
        email = self.setup.account.email
        if email and email.casefold() in (verdict.text or "").casefold():
            flags.add(Flag.ACCOUNT_EMAIL)
        verdict = verdict.rejected(*faults).flagged(flags)
        return Turn(verdict, output.exit_code, stdout, stderr, rollout)


def _unexplained(verdict: Verdict, output: Output) -> bool:
    """The CLI failed, and its stream breaks off without saying why."""
    broken = any(reason.status is Status.INCOMPLETE_STREAM for reason in verdict.reasons)
    return bool(output.exit_code) and (broken or not output.stdout.strip())


def working_folder(folder: Path) -> Path:
    return folder / "w"


def failed(status: Status, detail: str) -> Turn:
    """A turn that was not sent."""
    return Turn(Verdict(reasons=(Reason(status, detail),)))


def since(total: int | None, before: int | None) -> int | None:
    """One turn's share of a running total."""
    if total is None or before is None or total < before:
        return None
    return total - before


@asynccontextmanager
async def staged(
    setup: Setup, request: Request, folder: Path, env: Mapping[str, str]
) -> AsyncIterator[Stage]:
    """Write the system prompt into `folder`, and serve the study's tools until the block ends."""
    stage = Stage(setup, request, folder, env)
    stage.add_file("system_file", "system", setup.system(request).encode())
    if not (request.toolbox and (names := tool_names(request))):
        yield stage
        return

    from harness.drivers.tool_server import serve

    toolbox = _Measured(
        request.toolbox, setup.profile.settings.max_tool_result_bytes, stage.tool_faults
    )
    async with serve(toolbox) as endpoint:
        stage.env = reaching_loopback(env)
        stage.values |= {
            "tool_url": endpoint.url,
            "tool_token": endpoint.token,
            "tool_names": ",".join(map(stage.expected.wire_name, names)),
        }
        yield stage
