"""What is checked before a call to an endpoint, and a conversation with it."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

import anyio
import anyio.to_thread

from harness import clock
from harness.canonical import Json, strict_loads
from harness.conversation import MAX_REQUESTS_PER_TURN, Toolbox, ToolCall, ToolResult
from harness.drivers.failure import Failure
from harness.drivers.openai.reply import ApiReply, failed, read_reply, reported
from harness.drivers.openai.truncation import cut_prompt
from harness.drivers.protocol import Readiness, Request, Session, Turn, TurnVerdict
from harness.errors import RefusedError, how_to_install
from harness.record.receipt import ClientFacts
from harness.record.status import Reason, Status, Usage
from harness.study.providers import Provider

if TYPE_CHECKING:
    from harness.drivers.openai.http import Connection


class ApiDriver:
    def __init__(self, provider: Provider, environ: Mapping[str, str]) -> None:
        self._provider, self._environ = provider, environ

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        """The model is left unknown, since a service may answer an alias under another name."""
        try:
            import openai
        except ImportError:
            step = how_to_install("openai")
            raise RefusedError(f"an openai-api provider needs the openai package; {step}") from None
        await self._connect().close()
        facts = ClientFacts(
            name=self._provider.client,
            preflight=None,
            version=openai.__version__,
            endpoint=self._url()._replace(query="").geturl(),
            api_key_env=self._provider.api_key_env,
            requested_model=self._provider.model,
        )
        return Readiness(facts)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Session]:
        connection = self._connect()
        try:
            yield _Session(connection, _settings(self._provider, request), request)
        finally:
            with anyio.CancelScope(shield=True):
                await connection.close()

    def _connect(self) -> "Connection":
        from harness.drivers.openai.http import Connection

        url, key = self._url(), self._key()
        try:
            return Connection(url, key, self._environ)
        except (ImportError, OSError, ValueError) as error:  # its text may hold a proxy's password
            raise RefusedError(
                f"cannot set up a connection to {url.netloc} ({type(error).__name__}); "
                "check HTTPS_PROXY and SSL_CERT_FILE"
            ) from None

    def _url(self) -> SplitResult:
        """Without a user or password: the key is the only credential."""
        try:
            url = urlsplit(self._provider.base_url or "")
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                return url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
        except ValueError:
            pass
        raise RefusedError(
            "study.toml: base_url is not an http or https address; "
            'write it like "https://api.openai.com/v1"'
        )

    def _key(self) -> str:
        name = self._provider.api_key_env or ""
        key = self._environ.get(name, "").strip()
        if not key:
            raise RefusedError(f"the variable {name} is not set; set it to the endpoint's key")
        if not re.fullmatch(r"[!#-\[\]-~]+", key):
            raise RefusedError(
                f"the variable {name} holds a space, quote or other character that no key has; "
                "set it to the key alone"
            )
        return key


def _settings(provider: Provider, request: Request) -> Json:
    """All of a request's body but its messages."""
    body: Json = {"model": provider.model}
    if provider.effort:
        body["reasoning_effort"] = provider.effort
    if request.formatter_schema is not None:
        wanted = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    for spec in request.toolbox.specs if request.toolbox else ():
        tool = {"name": spec.name, "description": spec.description, "parameters": spec.input_schema}
        body.setdefault("tools", []).append({"type": "function", "function": tool})
    return body


@dataclass
class _Progress:
    """What a turn has come to so far, so that one which is cut short still shows it."""

    verdicts: list[TurnVerdict] = field(default_factory=list)
    calls: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)

    @property
    def answer(self) -> str | None:
        """The last text that is not blank, even if it came beside a tool call."""
        said = [verdict.text for verdict in self.verdicts if (verdict.text or "").strip()]
        return said[-1] if said and not self.verdicts[-1].reasons else None

    def turn(self) -> Turn:
        verdicts, last = self.verdicts, self.verdicts[-1]
        names = tuple(name for verdict in verdicts for name in verdict.tools or ())
        models = list(dict.fromkeys(verdict.model for verdict in verdicts if verdict.model))
        counts = zip(*(astuple(verdict.usage) for verdict in verdicts), strict=True)
        completions = sum(verdict.events.get("chat.completion", 0) for verdict in verdicts)
        whole = replace(
            last,
            text=self.answer,
            tools=names or last.tools,
            calls=tuple(self.calls),
            model=models[-1] if models else None,
            usage=Usage(*(None if None in each else sum(each) for each in counts)),
            events={"chat.completion": completions} if completions else {},
            unknown_fields=tuple(sorted({name for v in verdicts for name in v.unknown_fields})),
        )
        if len(models) > 1:
            whole = whole.rejected(Reason(Status.WRONG_MODEL, "the model changed within the turn"))
        if not (last.reasons or self.answer):
            whole = whole.rejected(Reason(Status.NO_ANSWER, "the answer is empty"))
        return Turn(whole, stdout=b"\n".join(self.bodies))


class _Session:
    def __init__(self, connection: "Connection", settings: Json, request: Request) -> None:
        self._connection, self._settings = connection, settings
        self._limits, self._toolbox = request.limits, request.toolbox
        self._granted = request.tool_names
        self._messages: list[Json] = []
        if request.system:
            self._messages.append({"role": "system", "content": request.system})

    async def send(self, prompt: str) -> Turn:
        self._messages.append({"role": "user", "content": prompt})
        self._connection.bytes_left = self._limits.max_stdout_bytes
        progress = _Progress()
        with clock.move_on_after(self._limits.timeout_seconds) as deadline:
            await self._converse(progress)
        if deadline.cancelled_caught:
            detail = f"no answer within {self._limits.timeout_seconds:g} s"
            progress.verdicts.append(failed(Status.TIMEOUT, detail).verdict)
        return progress.turn()

    async def finish(self) -> tuple[Reason, ...]:
        return ()

    async def _converse(self, progress: _Progress) -> None:
        for _ in range(MAX_REQUESTS_PER_TURN):
            reply = await self._ask(progress)
            progress.verdicts.append(reply.verdict)
            if not (self._toolbox and reply.tool_calls):
                self._messages.append({"role": "assistant", "content": progress.answer})
                return
            self._messages.append(reply.message)
            for call in reply.tool_calls:
                text = await anyio.to_thread.run_sync(_run, self._toolbox, call, progress)
                self._messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        detail = f"no answer after {MAX_REQUESTS_PER_TURN} rounds of tool calls"
        progress.verdicts[-1] = progress.verdicts[-1].rejected(Reason(Status.OUTPUT_LIMIT, detail))

    async def _ask(self, progress: _Progress) -> ApiReply:
        from harness.drivers.openai.http import DisconnectedError, ServiceError

        served = bool(progress.verdicts)
        try:
            response = await self._connection.post({**self._settings, "messages": self._messages})
        except ServiceError as error:
            if self._connection.bytes_left < 0:
                return failed(Status.OUTPUT_LIMIT, "more than max_stdout_bytes")
            if isinstance(error, DisconnectedError):
                return reported(Failure("outage", served or self._connection.answering), str(error))
            return failed(Status.PROVIDER_ERROR, str(error))
        progress.bodies.append(response.body)
        reply = read_reply(response, self._granted, served=served)
        usage, model = reply.verdict.usage, reply.verdict.model
        if cut := cut_prompt(self._messages, usage):  # Whatever it answered is not its fault.
            return failed(Status.PROVIDER_ERROR, cut, usage=usage, model=model)
        return reply


def _run(toolbox: Toolbox, sent: Json, progress: _Progress) -> str:
    function = sent["function"]
    try:
        given = function.get("arguments") or {}
        arguments = given if isinstance(given, dict) else strict_loads(given)
    except (TypeError, ValueError):
        arguments = None
    if not isinstance(arguments, dict):
        return "The arguments are not a JSON object, so the tool did not run."
    call = ToolCall(function["name"], arguments)
    result = toolbox.call(call)
    progress.calls.append((call, result))
    return result.text
