"""What an agent did, from Codex's session file and its stream.

The stream leaves out many calls, so the log and the count of turns come from the session file. A
call to a tool that the agent lacks is no fault if Codex refused it, so the verdict on such a call
waits for its result.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.activity import Action, Activity
from harness.drivers.codex.commands import CommandLog, has_failed, is_wait
from harness.drivers.codex.stream import CodexReader, Rollout, usage_of
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import Line, as_count, as_object, as_text, as_time, joined_text
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.scrub import scrub
from harness.record.status import Flag, Status

_LOADED_SKILL = re.compile(r"\A<skill>\s*<name>.*?</name>\s*<path>.*?([^/]+)/SKILL\.md</path>")
_OF_A_FAILED_REQUEST = (Status.PROVIDER_ERROR, Status.USAGE_LIMIT, Status.NO_ANSWER)
_DROPPED = ToolResult("aborted", is_error=True)
FREE_WAITS = 360
"""Each wait is a request, so a model that polls without a pause must still run out of turns."""


@dataclass
class AgentRollout(Rollout):
    total: Json = field(default_factory=dict)
    """The tokens so far, which the stream gives only if the agent finishes."""
    by_response: Counter[str] = field(default_factory=Counter)
    """The same, summed from the records that newer releases write. These include compaction."""
    out_of_turns: bool = False
    slipped: bool = False
    """The model called a tool that it does not have, and Codex refused."""

    def __post_init__(self) -> None:
        self.activity = Activity(self.expected.skills)
        self.commands = CommandLog(self.activity, self.allowlist)
        self._reply: list[Action] = []
        """The calls of the latest reply, until all have their results."""
        self._replying = False
        self._waits = 0
        self._now: float | None = None

    def take(self, line: Line) -> None:
        self._now = as_time((line.event or {}).get("timestamp"))
        super().take(line)

    def _replied(self) -> None:
        """Codex records all of a reply before the first result of its calls."""
        if self._replying:
            return
        if self._reply:
            self._drop_unanswered()
        self.activity.turns += 1
        self._replying = True

    def _drop_unanswered(self) -> None:
        """Codex records no result for a call in the wrong form, such as a patch sent as JSON."""
        for action in self._reply:
            if not action.result and self.expected.grants(action.call.name):
                action.result = _DROPPED
                action.refuse()
        self._end_turn()

    def _call(self, payload: Json, category: str, *, may_be_granted: bool) -> None:
        space = as_text(payload.get("namespace")).rstrip("_").removeprefix("functions")
        name = "__".join(filter(None, (space, as_text(payload.get("name")))))
        name = name or category.rpartition("/")[2].removesuffix("_call")
        self._replied()
        call = ToolCall(name, _arguments(payload))
        self._reply.append(action := self.activity.called(as_text(payload.get("call_id")), call))
        self.commands.called(action, self._now)
        if may_be_granted:
            self.tools.append(scrub(name))
        else:
            super()._call(payload, category, may_be_granted=False)

    def _read(self, kind: str, payload: Json) -> None:
        super()._read(kind, payload)
        match kind:
            case "context":  # a resumed thread has not ended after all
                self.ended, self.error_codes = False, []
            case "message" if payload.get("role") == "assistant":
                self._replied()
            case "message":
                for name in _LOADED_SKILL.findall(joined_text(payload.get("content"))):
                    self.activity.loaded(name)
            case "call-result":
                self._answered(as_text(payload.get("call_id")), joined_text(payload.get("output")))
            case "metadata" if "response_id" in payload:
                counts = as_object(payload.get("usage")).items()
                self.by_response.update({k: v for k, v in counts if as_count(v) is not None})
            case "metadata" if payload.get("type") == "item_completed":
                if (item := as_object(payload.get("item"))).get("type") == "CommandExecution":
                    self.commands.recorded(payload, item, self._now)
            case "plan":
                self._counted(as_object(as_object(payload.get("info")).get("total_token_usage")))

    def _counted(self, total: Json) -> None:
        """A new total shows that a reply has ended, even if none of its calls gets a result."""
        if total and total != self.total:
            self.total = total
            if self._reply:
                self._replying = False

    def _answered(self, id_: str, text: str) -> None:
        self._replying = False
        action = self.activity.actions.get(id_)
        if not action or self.allowlist.says("interrupted", text):
            return
        self.activity.answered(id_, ToolResult(text, has_failed(text)), self._now)
        self.commands.answered(action, text)
        if self.allowlist.says("no-such-tool", text):
            self.slipped = True
            action.refuse()
        elif not self.expected.grants(action.call.name):
            self.ran_ungranted(action)
        if self._reply and all(each.result for each in self._reply):
            self._end_turn()

    def ran_ungranted(self, action: Action) -> None:
        detail = f"the session file shows {action.call.name}, which the study did not grant"
        self.faults.append((Status.TOOL_USE, detail))

    def _end_turn(self) -> None:
        """A reply that only waits belongs to the turn before it, as Claude Code waits by itself."""
        if all(map(is_wait, self._reply)) and self._waits < FREE_WAITS:
            self._waits += 1
            self.activity.turns -= 1
            for action in self._reply:
                action.turn = self.activity.turns
        self._reply = []
        self.out_of_turns |= self.activity.turns >= self.expected.max_turns


def _arguments(payload: Json) -> Json:
    given = payload.get("arguments", payload.get("input"))
    if "arguments" in payload and isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return {"input": given}
    return given if isinstance(given, dict) else {"input": given}


class CodexAgentReader(CodexReader):
    """Codex has no limit on turns, so the harness ends it after the last one that is allowed."""

    rollout: AgentRollout
    follows_every_line = True

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.rollout = AgentRollout(allowlist, expected)

    @property
    def must_end(self) -> bool:
        enough = self.rollout.activity.has_loaded(self.expected.early_stop)
        return super().must_end or self.rollout.out_of_turns or enough

    def take(self, number: int, event: Json | None) -> None:
        """A thread that the harness resumed after a failed request is read as one stream."""
        opens = event and self.allowlist.events.get(as_text(event.get("type"))) == "start"
        if opens and self.ending and self.failed:
            for status in _OF_A_FAILED_REQUEST:
                self.faults.pop(status, None)
            self.flags -= {Flag.OUTAGE, Flag.UNSERVED}
            self.flags.add(Flag.RETRY_NOTICE)
            self.ending, self.resets_at = None, None
            self.started = self.failed = self.login_lost = False
        super().take(number, event)

    def retried(self, *, after_text: bool) -> None:
        self.flags.add(Flag.RETRY_NOTICE)

    def _item(self, item: Json, stage: str) -> None:
        super()._item(item, stage)
        if item.get("type") == "command_execution":
            self.rollout.commands.streamed(item, stage)

    def _call(self, item: Json, stage: str, *, may_be_granted: bool) -> None:
        """Only a declared MCP server runs, and the session file has each call to it."""
        if not may_be_granted:
            super()._call(item, stage, may_be_granted=False)

    def _no_answer(self) -> None:
        """An agent's result is its files, so its last message may be empty."""

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        rollout, is_done = self.rollout, self.ending is not None and not self.failed
        rollout.commands.close()
        for action in rollout.activity.actions.values():
            if is_done and not action.result and not self.expected.grants(action.call.name):
                rollout.ran_ungranted(action)
        if rollout.slipped:
            self.flags.add(Flag.NO_SUCH_TOOL)
        own = super().conclude(exit_code)
        if rollout.out_of_turns:
            self.fault(Status.OUT_OF_TURNS, f"not done after {self.expected.max_turns} turns")
        elif is_done and not rollout.whole:
            self.fault(
                Status.INCOMPLETE_STREAM, "the session file, with the tool log, is not whole"
            )
        usage = usage_of(dict(rollout.by_response) or rollout.total)
        return own | {"activity": rollout.activity, "usage": usage}
