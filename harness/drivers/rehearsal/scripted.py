"""A scripted model in the harness's own process: no CLI and no socket."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio.from_thread
import anyio.to_thread

from harness.canonical import compact
from harness.clock import awake
from harness.conversation import (
    MAX_REQUESTS_PER_TURN,
    SHELL,
    Message,
    Reply,
    Script,
    ToolCall,
    ToolResult,
    UsageLimit,
)
from harness.drivers.activity import Activity, Execution
from harness.drivers.protocol import Readiness, Request, Session, Turn, TurnVerdict
from harness.drivers.rehearsal.script import checked
from harness.drivers.rehearsal.wire import cause_of, seen
from harness.drivers.session import of_agent
from harness.drivers.streams.scrub import scrub
from harness.drivers.workspace import Workspace
from harness.record.receipt import ClientFacts
from harness.record.status import Flag, Reason, Status

MODEL = "scripted"


class ScriptedDriver:
    """No tokens are used, so none are reported."""

    def __init__(self, script: Script, provider: str) -> None:
        self._script, self._provider = script, provider

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        return Readiness(ClientFacts(name=MODEL, preflight=None), MODEL)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Session]:
        yield (_AgentSession if request.workspace else _Session)(
            self._script, self._provider, request
        )


class _Session:
    def __init__(self, script: Script, provider: str, request: Request) -> None:
        self._script, self._provider, self._request = script, provider, request
        self._granted = request.tool_names
        self._messages: list[Message] = []

    async def send(self, prompt: str) -> Turn:
        self._messages.append(Message("user", prompt))
        # The script and the tools are the study's code, which may block for long.
        return await anyio.to_thread.run_sync(self._turn)

    def _turn(self) -> Turn:
        calls: list[tuple[ToolCall, ToolResult]] = []
        for _ in range(MAX_REQUESTS_PER_TURN):
            reply, toolbox = self._reply(), self._request.toolbox
            if not (toolbox and isinstance(reply, ToolCall) and reply.name in self._granted):
                break
            anyio.from_thread.check_cancelled()
            result = toolbox.call(reply)
            anyio.from_thread.check_cancelled()
            calls.append((reply, result))
            self._messages.append(Message("tool", result.text, reply))
        else:
            detail = f"no answer after {MAX_REQUESTS_PER_TURN} rounds of tool calls"
            reply = Reason(Status.OUTPUT_LIMIT, detail)
        names = tuple(call.name for call, _ in calls)
        return Turn(self._ended(reply, TurnVerdict(tools=names, calls=tuple(calls), model=MODEL)))

    async def finish(self) -> tuple[Reason, ...]:
        return ()

    def _reply(self) -> Reply | Reason:
        system, schema = self._request.system, self._request.formatter_schema
        shown = seen(self._provider, system, self._messages, self._granted, schema)
        try:
            return checked(self._script(shown))
        except (Exception, SystemExit) as error:
            detail = f"the scripted model raised {cause_of(error)}"
            return Reason(Status.HARNESS_ERROR, scrub(detail))

    def _ended(self, reply: Reply | Reason, verdict: TurnVerdict) -> TurnVerdict:
        if isinstance(reply, Reason):
            return verdict.rejected(reply)
        if isinstance(reply, ToolCall):
            reason = Reason(Status.TOOL_USE, scrub(f"a call to {reply.name}, which is not granted"))
            return verdict.rejected(reason, tools=(*(verdict.tools or ()), reply.name))
        if isinstance(reply, UsageLimit):
            reason = Reason(Status.USAGE_LIMIT, "the scripted plan has run out")
            return verdict.rejected(reason, resets_at=int(time.time()) + reply.resets_in_seconds)
        text = reply if isinstance(reply, str) else compact(reply).decode()
        if not text.strip():
            return verdict.rejected(Reason(Status.NO_ANSWER, "the answer is empty"))
        if len(text.encode(errors="replace")) > self._request.limits.max_stdout_bytes:
            return verdict.rejected(Reason(Status.OUTPUT_LIMIT, "more than max_stdout_bytes"))
        self._messages.append(Message("assistant", text))
        return replace(verdict, text=text)


class _AgentSession(_Session):
    """Its one tool is the shell. As a CLI would, it refuses a call to any other, and goes on."""

    async def send(self, prompt: str) -> Turn:
        workspace = self._request.workspace
        assert workspace
        self._granted = [SHELL]
        self._messages.append(Message("user", prompt))
        activity = Activity(workspace.skills)
        reply = await self._work(workspace, activity)
        names = tuple(action.call.name for action in activity.actions.values())
        verdict = TurnVerdict(tools=names, model=MODEL, activity=activity)
        if any(action.refused for action in activity.actions.values()):
            verdict = verdict.flagged({Flag.NO_SUCH_TOOL})
        if not isinstance(reply, str) or reply.strip():
            verdict = self._ended(reply, verdict)
        return Turn(of_agent(verdict, workspace, {}))

    async def _work(self, workspace: Workspace, activity: Activity) -> Reply | Reason:
        assert workspace.run
        seconds = self._request.limits.timeout_seconds
        deadline = awake() + seconds
        for activity.turns in range(1, workspace.max_turns + 1):
            reply = await anyio.to_thread.run_sync(self._reply)
            if not isinstance(reply, ToolCall):
                return reply
            action = activity.called(id_ := str(activity.turns), reply)
            if reply.name == SHELL:
                action.commands.append(command := Execution(str(reply.arguments.get("command"))))
                result = await workspace.run(command.line, deadline - awake())
                if awake() >= deadline:
                    return Reason(Status.TIMEOUT, f"no completion within {seconds:g} seconds")
                command.end(*_exit_and_output(result), time.time())
            else:
                result = ToolResult(f"No such tool available: {reply.name}", is_error=True)
                action.refuse()
            activity.answered(id_, result, time.time())
            if activity.has_loaded(workspace.early_stop):
                return ""
            self._messages.append(Message("tool", result.text, reply))
        return Reason(Status.OUT_OF_TURNS, f"not done after {workspace.max_turns} turns")


def _exit_and_output(result: ToolResult) -> tuple[int | None, str]:
    if not result.is_error:
        return 0, result.text
    stated = re.match(r"Exit code (\d+)\n?", result.text)
    return (int(stated[1]), result.text[stated.end() :]) if stated else (None, result.text)
