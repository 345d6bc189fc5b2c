"""A conversation with a CLI that has passed its checks: its launch, files, tools and turns."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from harness.canonical import Json
from harness.conversation import TOOL_SERVER, Toolbox, ToolCall, ToolResult, ToolSpec
from harness.drivers.environment import reaching_loopback
from harness.drivers.executable import cause
from harness.drivers.process import Child, Output, spawn
from harness.drivers.profile import Launch, Profile
from harness.drivers.protocol import Request, Turn, TurnVerdict
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.recognise import recognise
from harness.record.status import Flag, Reason, Status
from harness.study.providers import Provider


@dataclass(frozen=True)
class Catalogue:
    """What Codex knows of the model that it will ask for."""

    model: str
    efforts: tuple[str, ...]
    entry: Json = field(repr=False)
    """As the service gave it."""
    edited: bytes = field(repr=False)
    """A catalogue of that model alone, without the tools that its entry would add."""


@dataclass(frozen=True)
class Program:
    """What an executable turned out to be."""

    executable: Path
    version: str
    digest: str
    features: frozenset[str] = frozenset()
    catalogue: Catalogue | None = None


@dataclass(frozen=True)
class Account:
    """A login that was found to be a plain subscription."""

    email: str | None = field(default=None, repr=False)
    keyring: bool = False


@dataclass(frozen=True)
class Setup:
    provider: Provider
    profile: Profile
    allowlist: Allowlist
    release: Program
    account: Account
    _launches: dict[tuple[str, ...], Launch] = field(default_factory=dict, init=False, repr=False)

    def launch(self, request: Request, *, resume: bool = False) -> Launch:
        conditions = {
            "model": self.provider.model,
            "effort": self.provider.effort,
            "formatter": formatter_schema(request) is not None,
            "tools": tool_names(request),
            "dialogue": request.dialogue,
            "keyring": self.account.keyring,
            "resume": resume,
        }
        held = tuple(name for name, value in conditions.items() if value)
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
            "schema": "" if schema is None else schema_text(schema),
            "formatter_tries": str(request.formatter_tries),
        }


def formatter_schema(request: Request) -> Json | None:
    """The schema that the CLI is given. Claude refuses one that names draft 2020-12."""
    if request.schema is None or request.answer_mode != "formatter":
        return None
    return {key: value for key, value in request.schema.items() if key != "$schema"}


def schema_text(schema: Json) -> str:
    """In the author's order, which is the order in which a model fills in the properties."""
    return json.dumps(schema, separators=(",", ":"))


def tool_names(request: Request) -> list[str]:
    return [spec.name for spec in request.toolbox.specs] if request.toolbox else []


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


def _unexplained(verdict: TurnVerdict, output: Output) -> bool:
    """The CLI failed, and its stream breaks off without saying why."""
    broken = any(reason.status is Status.INCOMPLETE_STREAM for reason in verdict.reasons)
    return bool(output.exit_code) and (broken or not output.stdout.strip())


def working_folder(folder: Path) -> Path:
    return folder / "w"


def failed(status: Status, detail: str) -> Turn:
    """A turn that was not sent."""
    return Turn(TurnVerdict(reasons=(Reason(status, detail),)))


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
