"""Codex: its login and catalogue, and a conversation of one process for each turn."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
from msgspec import structs

from harness.canonical import Json, compact, sha256
from harness.clock import awake
from harness.drivers.activity import Activity
from harness.drivers.codex import agent
from harness.drivers.codex.agent_stream import CodexAgentReader
from harness.drivers.codex.home import CallHome, UserHome
from harness.drivers.codex.stream import CodexReader
from harness.drivers.environment import working_folder
from harness.drivers.executable import Inspector, cause, program_files
from harness.drivers.process import Output, Progress, follow
from harness.drivers.protocol import Request, Session, Turn, TurnVerdict
from harness.drivers.session import Account, CheckedCli, Launcher, Release, failed, launching, since
from harness.drivers.streams.recognise import Watch
from harness.drivers.subscription import CliDriver
from harness.errors import RefusedError
from harness.record.receipt import ClientFacts
from harness.record.status import Reason, Status, Usage
from harness.study.providers import Limits

MODELS_PAGE = "/backend-api/codex/models"
GO_ON = "A request failed for a passing cause. Go on with the task."
"""Codex resumes a thread only with a new message."""
RETRY_SECONDS = (1.0, 4.0, 15.0)
_PAUSE = 0.05  # each turn of a loop of hidden tool calls is a request that the user pays for
_THREAD = re.compile(rb'"thread_id": ?"([\w-]+)"')


class CodexDriver(CliDriver):
    reader = CodexReader

    def __post_init__(self) -> None:
        super().__post_init__()
        self._home = UserHome(self.env, self.environ)
        self.watched = self._home.watched

    def refuse_if_unsafe(self) -> None:
        self._home.refuse_stranded()

    @contextmanager
    def inspector(self, executable: Path) -> Iterator[Inspector]:
        if keyring := self._home.uses_keyring():
            self._home.refuse_instructions()
        with self._home.call_home(keyring=keyring) as home:
            env = {**home.env, **self.profile.settings.env}
            yield Inspector(self.provider.client, executable, env, working_folder(home.folder))

    async def account(self, inspector: Inspector) -> Account:
        login = self.profile.settings.login
        output = await inspector.run(*login.args)
        said = (output.stdout + b"\n" + output.stderr).decode(errors="replace")
        if "API key" in said:  # the line shows part of the key, so it is not repeated
            found = "is logged in with an API key"
        elif "Not logged in" in said:
            found = "is not logged in"
        elif output.exit_code or login.line not in said.splitlines():
            found = f"did not confirm a ChatGPT login: {cause(said.encode())}"
        else:
            return Account(conditions=("keyring",) if self._home.uses_keyring() else ())
        raise RefusedError(
            f"Codex {found}. Run `codex login` and sign in with ChatGPT. "
            "Keys in the environment are never passed on."
        )

    async def describe(self, inspector: Inspector, release: Release) -> Release:
        """Ask for its features and, from the service, its catalogue. Neither calls a model."""
        listed = await inspector.ask("features", "list")
        release = replace(release, features=frozenset(re.findall(r"^\S+", listed, re.MULTILINE)))
        # Under a keyring login it would read the user's config.toml, and ask their provider.
        args = ("-c", 'model_provider="openai"', "debug", "models")
        try:
            return self._with_model(release, json.loads(await inspector.ask(*args))["models"])
        except (ValueError, LookupError, TypeError):
            raise inspector.failure(args, "printed no catalogue of models") from None

    def _with_model(self, release: Release, models: list[Json]) -> Release:
        """A call gets a catalogue of its model alone, less the tools that its entry would add."""
        default = min(models, key=lambda each: (each.get("visibility") != "list", each["priority"]))
        slug, settings = self.provider.model or default["slug"], self.profile.settings
        named: Json = next((entry for entry in models if entry["slug"] == slug), {})
        entry = named or default  # for a model that is not listed, Codex makes one up
        plain, for_agent = (
            {"catalogue": compact({"models": [{**entry, **dict.fromkeys(e.null), **e.set}]})}
            for e in (settings.catalogue, settings.agent_catalogue)
        )
        return replace(
            release,
            model=slug,
            models=tuple(each["slug"] for each in models),
            efforts=tuple(level["effort"] for level in named.get("supported_reasoning_levels", ())),
            files=plain,
            agent_files=for_agent,
            pages={MODELS_PAGE: {"models": [entry]}},
        )

    def knows_model(self, cli: CheckedCli, turn: Turn) -> bool:
        return cli.release.model in cli.release.models

    def facts(self, cli: CheckedCli, request: Request) -> ClientFacts:
        facts = super().facts(cli, request)
        catalogue = sha256(cli.release.files_for(request)["catalogue"])
        keyring = self._home.keyring_env if "keyring" in cli.account.conditions else ()
        names = tuple(sorted({*(facts.environment or ()), *keyring}))
        return structs.replace(facts, catalogue_sha256=catalogue, environment=names)

    @asynccontextmanager
    async def converse(self, cli: CheckedCli, request: Request) -> AsyncIterator[Session]:
        keyring = "keyring" in cli.account.conditions
        if request.workspace:
            cli = cli.as_agent(CodexAgentReader)
        with self._home.call_home(keyring=keyring) as home:
            async with launching(cli, request, home.folder, home.env) as launcher:
                if request.vendor_prompt:
                    launcher.values["system_text"] = agent.toml_text(request.system)
                if workspace := request.workspace:
                    files = program_files(cli.release.executable, cli.profile.settings.binaries)
                    launcher.values |= agent.placeholders(workspace, files[-1].resolve())
                if schema := launcher.values["schema"]:
                    launcher.add_file("schema", schema.encode())
                if keyring:
                    launcher.values["skills"] = self._home.skills_off()
                session = _Session(launcher, self._home, home)
                try:
                    yield session
                finally:
                    session.rollout.remove()


class _SessionFile:
    """A thread's session file, read as it grows."""

    def __init__(self, codex_home: Path) -> None:
        self._sessions = codex_home / "sessions"
        self._path: Path | None = None
        self._position = 0
        self.thread: str | None = None

    def read(self) -> bytes:
        """What is new since the last read."""
        data = b""
        if path := self._find():
            with suppress(OSError), path.open("rb", buffering=0) as file:
                file.seek(self._position)
                data = file.readall()
        self._position += len(data)
        return data

    def remove(self) -> None:
        """Under a keyring login it lies in the user's own home."""
        if path := self._find():
            with suppress(OSError):
                path.unlink()

    def _find(self) -> Path | None:
        if self.thread and not self._path:
            self._path = next(self._sessions.glob(f"*/*/*/rollout-*-{self.thread}.jsonl"), None)
        return self._path


class _Turn:
    """Watches the stream and the session file together."""

    def __init__(self, rollout: _SessionFile) -> None:
        self._rollout = rollout
        self.records = bytearray()

    def begin(self, watch: Watch) -> None:
        """Start on a new process, whose watch must know the turns that an earlier one used."""
        self._watch, self._head = watch, b""
        self.thread: str | None = None
        watch.feed_rollout(bytes(self.records))

    @property
    def strayed(self) -> bool:
        """Asked to resume a thread that it does not know, Codex can start a new one."""
        return self.thread not in (None, self._rollout.thread)

    def observe(self, chunk: bytes) -> Progress:
        if chunk and not self.thread:
            if found := _THREAD.search(self._head + chunk):
                self.thread = found[1].decode()
                self._rollout.thread = self._rollout.thread or self.thread
            self._head = (self._head + chunk)[-200:]
        self._watch.feed(chunk)
        if records := self._rollout.read():
            self.records += records
            self._watch.feed_rollout(records)
        if self._watch.must_end or self.strayed:
            return Progress.MUST_END
        return Progress.SHOULD_EXIT if self._watch.completed else Progress.WORKING


class _Session:
    def __init__(self, launcher: Launcher, user: UserHome, home: CallHome) -> None:
        self._launcher, self._user, self._folder = launcher, user, home.folder
        self.rollout = _SessionFile(home.codex_home)
        self._total = Usage(0, 0, 0)
        self._begun = False

    async def send(self, prompt: str) -> Turn:
        launcher = self._launcher
        if refusal := launcher.refusal(prompt):
            return refusal
        if self._begun and not self.rollout.thread:
            return failed(Status.HARNESS_ERROR, "Codex named no thread that could be resumed")
        self._begun = True
        seen, output = _Turn(self.rollout), Output()
        limits = launcher.request.limits
        deadline = awake() + limits.timeout_seconds
        failures = done = 0
        while True:
            if unsent := await self._run(prompt, seen, limits, output):
                return unsent
            turn = launcher.judge(output, bytes(seen.records) or None)
            activity = turn.verdict.activity or Activity()
            failures = failures + 1 if len(activity.actions) == done else 1
            done = len(activity.actions)
            if failures > len(RETRY_SECONDS) or not self._may_resume(turn.verdict):
                break
            await anyio.sleep(RETRY_SECONDS[failures - 1])
            prompt = GO_ON
            limits = structs.replace(limits, timeout_seconds=max(1, round(deadline - awake())))
        verdict = turn.verdict.rejected(*self._faults(seen), usage=self._share(turn.verdict.usage))
        return replace(turn, verdict=verdict)

    async def _run(self, prompt: str, seen: _Turn, limits: Limits, output: Output) -> Turn | None:
        """Run one process, and add to `output`. Return a turn only if it would not start."""
        seen.begin(self._launcher.watch())
        async with AsyncExitStack() as scope:
            child = await self._launcher.start(scope, self.rollout.thread)
            if isinstance(child, Turn):
                return child
            more = await follow(
                child, prompt.encode(), seen.observe, limits, last=True, pause=_PAUSE
            )
        output.extend(more)
        return None

    def _may_resume(self, verdict: TurnVerdict) -> bool:
        """Whether an agent was stopped only by a passing failure that Codex never retries."""
        says = self._launcher.cli.allowlist.says
        passing = [
            reason.status is Status.PROVIDER_ERROR and says("not-retried", reason.detail)
            for reason in verdict.reasons
        ]
        is_agent = self._launcher.request.workspace is not None
        return is_agent and bool(self.rollout.thread and passing) and all(passing)

    async def finish(self) -> tuple[Reason, ...]:
        return ()

    def _faults(self, seen: _Turn) -> list[Reason]:
        details = []
        if seen.strayed:
            details.append("Codex started a new thread instead of resuming the dialogue")
        if self._user.note_stranded(self._folder):
            details.append("Codex replaced the link to its login by a file, which has been kept")
        return [Reason(Status.HARNESS_ERROR, detail) for detail in details]

    def _share(self, total: Usage) -> Usage:
        before, self._total = self._total, total
        return Usage(
            since(total.input_tokens, before.input_tokens),
            since(total.cached_input_tokens, before.cached_input_tokens),
            since(total.output_tokens, before.output_tokens),
        )
