"""Codex: its login and catalogue, and a conversation of one process for each turn."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.canonical import Json, compact
from harness.drivers.codex.home import CodexHome, UserHome
from harness.drivers.executable import Cache, Console, Stamp, cause, stamp
from harness.drivers.process import Progress, follow
from harness.drivers.profile import CatalogueEdits, Profile
from harness.drivers.protocol import Request, Session, Turn
from harness.drivers.session import (
    Account,
    Catalogue,
    Program,
    Setup,
    Stage,
    failed,
    since,
    staged,
    working_folder,
)
from harness.drivers.streams.recognise import Watch
from harness.errors import RefusedError
from harness.record.status import Reason, Status, Usage

_PAUSE = 0.05  # each turn of a loop of hidden tool calls is a request that the user pays for
_THREAD = re.compile(rb'"thread_id": ?"([\w-]+)"')


class Codex:
    def __init__(self, profile: Profile, env: Mapping[str, str], cache: Cache) -> None:
        self._profile, self._home = profile, UserHome(env, cache)
        self.managed = tuple(map(Path, profile.settings.managed_settings))
        self.watched = self._home.watched

    def stamp(self, path: Path) -> Stamp:
        return stamp(path)

    def refuse_if_unsafe(self) -> None:
        self._home.refuse_stranded()

    @asynccontextmanager
    async def console(self, executable: Path) -> AsyncIterator[Console]:
        if keyring := self._home.uses_keyring():
            self._home.refuse_instructions()
        with self._home.lodging(keyring=keyring) as lodging:
            env = {**lodging.env, **self._profile.settings.env}
            yield Console(executable, env, working_folder(lodging.folder))

    async def account(self, console: Console) -> Account:
        login = self._profile.settings.login
        output = await console.run(*login.args)
        said = (output.stdout + b"\n" + output.stderr).decode(errors="replace")
        if "API key" in said:  # the line shows part of the key, so it is not repeated
            found = "is logged in with an API key"
        elif "Not logged in" in said:
            found = "is not logged in"
        elif output.exit_code or login.line not in said.splitlines():
            found = f"did not confirm a ChatGPT login: {cause(said.encode())}"
        else:
            return Account(keyring=self._home.uses_keyring())
        raise RefusedError(
            f"Codex {found}. Run `codex login` and sign in with ChatGPT. "
            "Keys in the environment are never passed on."
        )

    async def describe(self, console: Console, release: Program, model: str | None) -> Program:
        """Ask for its features and, from the service, its catalogue. Neither calls a model."""
        listed = await console.ask("features", "list")
        features = frozenset(re.findall(r"^\S+", listed, re.MULTILINE))
        # Under a keyring login it would read the user's config.toml, and ask their provider.
        args = ("-c", 'model_provider="openai"', "debug", "models")
        try:
            catalogue = _catalogue(
                await console.ask(*args), model, self._profile.settings.catalogue
            )
        except (ValueError, LookupError, TypeError):
            raise console.failure(args, "printed no catalogue of models") from None
        return replace(release, features=features, catalogue=catalogue)

    @asynccontextmanager
    async def open(self, setup: Setup, request: Request) -> AsyncIterator[Session]:
        with self._home.lodging(keyring=setup.account.keyring) as lodging:
            async with staged(setup, request, lodging.folder, lodging.env) as stage:
                if setup.release.catalogue:
                    stage.add_file("catalogue_file", "catalogue", setup.release.catalogue.edited)
                if schema := stage.values["schema"]:
                    stage.add_file("schema_file", "schema", schema.encode())
                if setup.account.keyring:
                    stage.values["skills"] = self._home.skills_off()
                session = _Session(stage, self._home, lodging)
                try:
                    yield session
                finally:
                    session.rollout.remove()


def _catalogue(listing: str, model: str | None, edits: CatalogueEdits) -> Catalogue:
    """The entry of `model`, or of the default. For a model not listed, Codex makes one up."""
    models = json.loads(listing)["models"]
    default = min(models, key=lambda entry: (entry.get("visibility") != "list", entry["priority"]))
    slug = model or default["slug"]
    named: Json = next((entry for entry in models if entry["slug"] == slug), {})
    entry = named or default
    edited = {**entry, **dict.fromkeys(edits.null), **edits.set}
    efforts = tuple(level["effort"] for level in named.get("supported_reasoning_levels", ()))
    return Catalogue(slug, efforts, entry, compact({"models": [edited]}))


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

    def __init__(self, watch: Watch, rollout: _SessionFile) -> None:
        self._watch, self._rollout = watch, rollout
        self._head = b""
        self.thread: str | None = None
        self.records = bytearray()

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
    def __init__(self, stage: Stage, home: UserHome, lodging: CodexHome) -> None:
        self._stage, self._home, self._lodging = stage, home, lodging
        self.rollout = _SessionFile(lodging.codex_home)
        self._total = Usage(0, 0, 0)
        self._begun = False

    async def send(self, prompt: str) -> Turn:
        stage = self._stage
        if refusal := stage.refusal(prompt):
            return refusal
        if self._begun and not self.rollout.thread:
            return failed(Status.HARNESS_ERROR, "Codex named no thread that could be resumed")
        self._begun = True
        seen = _Turn(Watch(stage.setup.allowlist, stage.expected), self.rollout)
        async with AsyncExitStack() as scope:
            child = await stage.start(scope, self.rollout.thread)
            if isinstance(child, Turn):
                return child
            limits = stage.request.limits
            output = await follow(
                child, prompt.encode(), seen.observe, limits, last=True, pause=_PAUSE
            )
        turn = stage.judge(output, bytes(seen.records) or None)
        verdict = turn.verdict.rejected(*self._faults(seen), usage=self._share(turn.verdict.usage))
        return replace(turn, verdict=verdict)

    async def finish(self) -> tuple[Reason, ...]:
        return ()

    def _faults(self, seen: _Turn) -> list[Reason]:
        details = []
        if seen.strayed:
            details.append("Codex started a new thread instead of resuming the dialogue")
        if self._lodging.link_replaced:
            self._home.strand(self._lodging)
            details.append("Codex replaced the link to its login by a file, which has been kept")
        return [Reason(Status.HARNESS_ERROR, detail) for detail in details]

    def _share(self, total: Usage) -> Usage:
        before, self._total = self._total, total
        return Usage(
            since(total.input_tokens, before.input_tokens),
            since(total.cached_input_tokens, before.cached_input_tokens),
            since(total.output_tokens, before.output_tokens),
        )
