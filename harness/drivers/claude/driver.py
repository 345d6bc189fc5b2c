"""Claude Code: its login, its own settings file, and a conversation in one process."""

import json
import re
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path

from harness.canonical import Json
from harness.drivers.claude import agent
from harness.drivers.claude.agent_stream import ClaudeAgentReader
from harness.drivers.claude.stream import ClaudeReader
from harness.drivers.environment import is_network_variable, private_folder, working_folder
from harness.drivers.executable import Inspector, Stamp, cause, stamp
from harness.drivers.process import Child, Output, Progress, follow
from harness.drivers.protocol import Request, Session, Turn
from harness.drivers.session import Account, CheckedCli, Launcher, failed, launching, since
from harness.drivers.streams.scrub import scrub
from harness.drivers.subscription import CliDriver
from harness.errors import RefusedError
from harness.record.status import Reason, Status

_BEARS_ON_LOGIN = re.compile("env|key|auth|token", re.IGNORECASE)


class ClaudeConfig:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: Stamp | None = None
        self._login: Stamp = ()

    def stamp(self) -> Stamp:
        """Changes with the login or the `env` block, not with the notes that each call adds."""
        if (file := stamp(self._path)) != self._file:
            self._file = file
            try:
                self._login = (hash(json.dumps(_login_part(self._read()), sort_keys=True)),)
            except RefusedError:
                self._login = file
        return self._login

    def check_env(self, permitted: Collection[str]) -> None:
        """The block can add a key, an endpoint, a system prompt, or tools that no event shows."""
        block = self._read().get("env") or {}
        if names := [n for n in block if n not in permitted and not is_network_variable(n)]:
            raise RefusedError(
                f"{self._path}: its `env` block sets {', '.join(map(repr, names))}, which could "
                "change what is sent or who pays, and no flag turns it off. "
                "Move that to settings.json, which trials do not read."
            )

    def _read(self) -> Json:
        try:
            config = json.loads(self._path.read_bytes() or "{}")
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, RecursionError):
            config = None
        if not (isinstance(config, dict) and isinstance(config.get("env") or {}, dict)):
            raise RefusedError(
                f"{self._path}: not the JSON that Claude Code writes, so its `env` block cannot "
                "be checked. Mend the file, or start `claude` once to have it restored."
            )
        return config


def _login_part(config: Json) -> Json:
    part = {key: value for key, value in config.items() if _BEARS_ON_LOGIN.search(key)}
    if isinstance(account := part.get("oauthAccount"), dict):
        part["oauthAccount"] = {k: v for k, v in account.items() if k != "profileFetchedAt"}
    return part


class ClaudeDriver(CliDriver):
    reader = ClaudeReader

    def __post_init__(self) -> None:
        super().__post_init__()
        chosen = self.env.get("CLAUDE_CONFIG_DIR")
        home = Path(chosen or Path(self.env["HOME"], ".claude"))
        paths = (Path(chosen or self.env["HOME"], ".claude.json"), home / ".config.json")
        self._configs = {path: ClaudeConfig(path) for path in paths}
        self._login_folder = home
        self.managed += (home / "remote-settings.json",)
        self.watched = (*self._configs, home / ".credentials.json", home / "settings.json")

    def stamp(self, path: Path) -> Stamp:
        return self._configs[path].stamp() if path in self._configs else stamp(path)

    @contextmanager
    def inspector(self, executable: Path) -> Iterator[Inspector]:
        # First, because the CLI applies that block to every command and replaces a broken file.
        for config in self._configs.values():
            config.check_env(self.profile.settings.permitted_config_env)
        with private_folder(self.env) as folder:
            env = {**self.env, **self.profile.settings.env, "TMPDIR": str(folder)}
            yield Inspector(self.provider.client, executable, env, working_folder(folder))

    async def account(self, inspector: Inspector) -> Account:
        login = self.profile.settings.login
        output = await inspector.run(*login.args)
        try:
            status = dict(json.loads(output.stdout))
        except (ValueError, TypeError):
            raise inspector.failure(login.args, f"gave no status: {cause(output.stderr)}") from None
        if status.get("loggedIn") is False:
            raise RefusedError(
                "Claude Code is not logged in. Run `claude auth login` and choose your "
                "subscription. Keys and tokens in the environment are never passed on."
            )
        wrong = [key for key, value in login.equal.items() if status.get(key) != value]
        wrong += [key for key in login.present if not status.get(key)]
        wrong += [key for key in login.absent if status.get(key)]
        if wrong or output.exit_code:
            found = "; ".join(f"{key} is {scrub(str(status.get(key) or 'unset'))}" for key in wrong)
            raise RefusedError(
                f"Claude Code's login is not a plain subscription: {found or 'its check failed'}. "
                "Remove the key or provider (`claude auth logout` removes a stored key), "
                "then run `claude auth login` and choose your subscription."
            )
        email = status.get("email")
        return Account(email if isinstance(email, str) else None)

    def knows_model(self, cli: CheckedCli, turn: Turn) -> bool:
        return b"[claude-code:unrecognized_model]" not in turn.stderr

    @asynccontextmanager
    async def converse(self, cli: CheckedCli, request: Request) -> AsyncIterator[Session]:
        async with AsyncExitStack() as scope:
            if workspace := request.workspace:
                cli, folder = cli.as_agent(ClaudeAgentReader), workspace.scratch
                env = agent.private_home(workspace, self.env, self._login_folder)
                values = agent.placeholders(workspace, self.private_folders())
            else:
                folder, env, values = scope.enter_context(private_folder(self.env)), self.env, {}
            launcher = await scope.enter_async_context(launching(cli, request, folder, env))
            launcher.values |= values
            yield _Session(launcher, scope)


class _Session:
    def __init__(self, launcher: Launcher, scope: AsyncExitStack) -> None:
        self._launcher, self._scope = launcher, scope
        self._child: Child | None = None
        self._waiting: Turn | None = None
        """The last turn, for as long as the process awaits another."""
        self._cost: int | None = 0

    async def send(self, prompt: str) -> Turn:
        if refusal := self._launcher.refusal(prompt):
            return refusal
        between = b""
        if self._child is None:
            started = await self._launcher.start(self._scope)
            if isinstance(started, Turn):
                return started
            self._child = started
        elif (trailing := self._trailing(self._child)) is not None:
            between = trailing
        else:
            # What it wrote between turns could be taken for the next answer.
            late = await self.finish()
            ended = failed(Status.INCOMPLETE_STREAM, "the CLI did not wait for the next prompt")
            return Turn(ended.verdict.rejected(*late))
        output = await self._follow(self._child, _line(prompt))
        output.stdout[:0] = between
        turn = self._launcher.judge(output)
        self._waiting = turn if output.stays else None
        usage, before = turn.verdict.usage, self._cost
        self._cost = usage.cost_microusd
        if before == 0:
            return turn
        usage = replace(usage, cost_microusd=since(self._cost, before))
        return replace(turn, verdict=replace(turn.verdict, usage=usage))

    def _trailing(self, child: Child) -> bytes | None:
        """What it has written since the last turn, if that is harmless and it still waits."""
        if not (last := self._waiting):
            return None
        if written := child.read_stdout(self._launcher.request.limits.max_stdout_bytes):
            self._waiting = replace(last, stdout=last.stdout + written)
            again = self._launcher.judge(Output(bytearray(self._waiting.stdout)))
            if set(again.verdict.reasons) - set(last.verdict.reasons):
                return None
        return written if child.exit_code is None else None

    async def _follow(self, child: Child, line: bytes) -> Output:
        request = self._launcher.request
        watch = self._launcher.watch()
        done = Progress.AWAITS_PROMPT if request.dialogue else Progress.SHOULD_EXIT

        def observe(chunk: bytes) -> Progress:
            if child.gone:  # nothing is left to decide, so the output is read only once
                return Progress.MUST_END
            watch.feed(chunk)
            if watch.must_end:
                return Progress.MUST_END
            return done if watch.completed else Progress.WORKING

        if request.dialogue:  # no exit will tell of the turn's end, so look often
            return await follow(child, line, observe, request.limits, last=False, pause=0.01)
        # Only when it is interrupted does it tell the tokens of the replies so far.
        is_agent = request.workspace is not None
        return await follow(child, line, observe, request.limits, last=True, interrupt=is_agent)

    async def finish(self) -> tuple[Reason, ...]:
        """Judge the last turn again, with what followed it and the exit code."""
        last, self._waiting = self._waiting, None
        if not (self._child and last):
            return ()
        limits = self._launcher.request.limits
        rest = await follow(self._child, b"", lambda _: Progress.SHOULD_EXIT, limits, last=True)
        rest.stdout[:0] = last.stdout
        if last.verdict.reasons:  # a failed turn is also what sets the exit code
            rest.exit_code = None
        reasons = self._launcher.judge(rest).verdict.reasons
        return tuple(reason for reason in reasons if reason not in last.verdict.reasons)


def _line(prompt: str) -> bytes:
    """Without `client_composed`, `/cost` is a command and `@path` sends a local file."""
    message: Json = {"role": "user", "content": prompt}
    event = {"type": "user", "client_composed": True, "message": message}
    return json.dumps(event).encode() + b"\n"
