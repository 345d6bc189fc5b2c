"""What an agent did, from Claude Code's stream.

Its result is its files, so its last message may be empty or come in parts. A call to a tool that
it lacks is no fault if the CLI refused it, so the verdict on such a call waits for its result.
"""

import re
from dataclasses import replace
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.activity import Activity, Execution
from harness.drivers.claude.agent import SHELL_TOOL
from harness.drivers.claude.stream import ClaudeReader, usage_of
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import (
    as_count,
    as_list,
    as_object,
    as_text,
    as_time,
    joined_text,
)
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.scrub import scrub
from harness.record.status import Flag, Status, Usage

_SKILL_TOOL = "Skill"
_EXIT_CODE = re.compile(r"Exit code (\d+)\n?")
_INTERRUPTED = ("aborted_tools", "aborted_streaming")


class ClaudeAgentReader(ClaudeReader):
    """Its allowlist passes `task_*` events, which a plain command may cause.

    A sub-agent still shows by its messages, and a background task by a second completion. The only
    sub-agent that is granted is the one in which a skill with `context: fork` runs. It has the
    agent's tools and sandbox, and its calls are logged in the turn that called the skill.
    """

    follows_every_line = True

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.activity = Activity(expected.skills)
        self.turn_id: object = None
        self.event: Json = {}
        """The message that is being read."""
        self.replies: dict[str, Usage] = {}
        """By message id, the tokens that each reply stated as it began."""

    def _check_offer(self, event: Json) -> None:
        offered = map(str, as_list(event.get("tools")))
        self.offered = sorted(scrub(name) for name in offered if not self.expected.grants(name))
        if self.offered:
            self.fault(Status.HARNESS_ERROR, f"on offer but not granted: {', '.join(self.offered)}")
        if event.get("sandbox_enabled") is not True:
            self.fault(Status.HARNESS_ERROR, "the CLI's sandbox is off")
        servers = map(as_object, as_list(event.get("mcp_servers")))
        connected = {
            server.get("name") for server in servers if server.get("status") == "connected"
        }
        for name in sorted(self.expected.servers - connected):
            self.fault(Status.HARNESS_ERROR, f"the MCP server {name} did not connect")

    @property
    def must_end(self) -> bool:
        enough = self.activity.has_loaded(self.expected.early_stop)
        return super().must_end or Status.HARNESS_ERROR in self.faults or enough

    def _message(self, event: Json) -> None:
        self.event, message = event, as_object(event.get("message"))
        if event["type"] == "assistant" and not event.get("error"):
            self.replies[as_text(message.get("id"))] = usage_of(message)
        parent = as_text(event.get("parent_tool_use_id"))
        if self.unanswered.get(parent, {}).get("name") == _SKILL_TOOL and not event.get("error"):
            self._forked(parent, event, message)
        else:
            super()._message(event)

    def _is_sub_agent(self, event: Json) -> bool:
        parent = self.unanswered.get(as_text(event.get("parent_tool_use_id")), {})
        return super()._is_sub_agent(event) and parent.get("name") != _SKILL_TOOL

    def _forked(self, skill_call: str, event: Json, message: Json) -> None:
        """Its model is the skill's choice, and its text goes to the agent as the skill's result."""
        self._loaded(skill_call)
        for block in map(as_object, as_list(message.get("content"))):
            if self.allowlist.items.get(as_text(block.get("type"))) != "text":
                self._block(event, message, block)

    def _loaded(self, skill_call: str) -> None:
        name = as_text(as_object(self.unanswered[skill_call].get("input")).get("skill"))
        self.activity.loaded(name.strip().lstrip("/"), skill_call)

    def _assistant(self, event: Json, message: Json) -> None:
        super()._assistant(event, message)
        if message.get("id") == self.turn_id or event.get("error"):
            return
        self.turn_id, self.blocks = message.get("id"), []
        self.activity.turns += 1
        if self.error:  # a reply broke off after a whole call, and the CLI went on from there
            self.failed, self.error, self.codes = False, "", []
            self.flags.add(Flag.RETRY_NOTICE)

    def _added_turn(self, event: Json, text: str) -> None:
        """A skill's text, a summary after compaction, or a nudge to go on."""
        if event.get("refusal_retry"):
            super()._added_turn(event, text)
        self.blocks = []

    def retried(self, *, after_text: bool) -> None:
        self.flags.add(Flag.RETRY_NOTICE)

    def _call(self, block: Json) -> None:
        name, id_ = as_text(block.get("name")), as_text(block.get("id"))
        call = ToolCall(name, as_object(block.get("input")))
        action = self.activity.called(id_, call)
        if name == SHELL_TOOL:
            action.commands.append(Execution(as_text(call.arguments.get("command"))))
        self.tools.append(scrub(name))
        self.unanswered[id_] = block

    def _call_result(self, block: Json) -> None:
        id_ = as_text(block.get("tool_use_id"))
        result = ToolResult(joined_text(block.get("content")), bool(block.get("is_error")))
        if result.is_error and self.allowlist.says("interrupted", result.text):
            return  # the harness ended the agent, so no model saw this
        if id_ in self.unanswered and id_ in self.activity.actions:
            self._answered(id_, result)
        super()._call_result(block)

    def _answered(self, id_: str, result: ToolResult) -> None:
        action = self.activity.actions[id_]
        name, now = action.call.name, as_time(self.event.get("timestamp"))
        self.activity.answered(id_, result, now)
        if not self.expected.grants(name):
            if result.is_error and self.allowlist.says("no-such-tool", result.text):
                self.flags.add(Flag.NO_SUCH_TOOL)
                action.refuse()
            else:
                self._ran_ungranted(name)
        elif result.is_error and self._was_refused(id_, result):
            action.refuse()
        elif name == _SKILL_TOOL and not result.is_error:
            self._loaded(id_)
        for command in action.commands:
            command.end(*self._exit_and_output(result), now)

    def _was_refused(self, id_: str, result: ToolResult) -> bool:
        notes = map(as_object, as_list(self.event.get("tool_result_meta")))
        marked = any(note.get("id") == id_ and "non_execution_kind" in note for note in notes)
        return marked or self.allowlist.says("refused", result.text)

    def _exit_and_output(self, result: ToolResult) -> tuple[int | None, str]:
        if result.is_error:
            stated = _EXIT_CODE.match(result.text)
            return (int(stated[1]), result.text[stated.end() :]) if stated else (None, result.text)
        details = as_object(self.event.get("tool_use_result"))
        # The CLI takes a 1 from such commands as grep and diff for an answer, and not an error.
        exit_code = 1 if details.get("returnCodeInterpretation") else 0
        is_silent = result.text == f"({SHELL_TOOL} completed with no output)"
        return exit_code, "" if is_silent else result.text

    def _ran_ungranted(self, name: str) -> None:
        self.fault_here(Status.TOOL_USE, f"{name or 'a tool'}, which the study did not grant")

    def _tool_notice(self, name: str, *, denied: bool) -> None:
        """A denial is the confinement at work. The model is told, and goes on."""
        if not self.expected.grants(name):
            self._ran_ungranted(name)

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        ending = self.ending or {}
        if exit_code is None and ending.get("terminal_reason") in _INTERRUPTED and not self.error:
            # The harness interrupts the CLI in order to get this event, for its tokens.
            self.whole = False
            self.fault(Status.INCOMPLETE_STREAM, "the agent was ended")
        elif self.ending:
            for call in self.unanswered.values():
                if call and not self.expected.grants(name := as_text(call.get("name"))):
                    self._ran_ungranted(name)
        own = super().conclude(exit_code)
        actions = self.activity.actions.values()
        results = [a.result for a in actions if a.call.name == SHELL_TOOL and a.result]
        broken = [each.text for each in results if self.allowlist.says("no-sandbox", each.text)]
        # With a broken sandbox every command fails, and the CLI still reports a success.
        if broken and all(each.is_error for each in results):
            self.fault(Status.HARNESS_ERROR, f"the sandbox ran no command: {broken[0]}")
        usage = _by_model(ending, own["usage"]) if self.ending else self._input_so_far()
        return own | {"activity": self.activity, "usage": usage}

    def _input_so_far(self) -> Usage:
        """A reply's own count of its output is from its first moment, so that stays unknown."""
        counted = [each for each in self.replies.values() if each.input_tokens is not None]
        if not counted:
            return Usage()
        return Usage(
            input_tokens=sum(each.input_tokens or 0 for each in counted),
            cached_input_tokens=sum(each.cached_input_tokens or 0 for each in counted),
        )

    def _failure(self, result: Json) -> None:
        if self.out_of_turns and not self.error:
            self.fault(Status.OUT_OF_TURNS, f"not done after {self.expected.max_turns} turns")
        elif self.whole or self.error or result.get("terminal_reason") not in _INTERRUPTED:
            super()._failure(result)

    def _answer(self, result: Json) -> str | None:
        if result.get("stop_reason") != "end_turn" or result.get("is_error") is not False:
            return super()._answer(result)
        return "".join(self.blocks)


def _by_model(result: Json, stated: Usage) -> Usage:
    """The stated counts leave out compaction and forked skills, which those by model include."""
    models = [as_object(each) for each in as_object(result.get("modelUsage")).values()]
    names = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
    if not models or any(as_count(model.get(name)) is None for model in models for name in names):
        return stated
    fresh, written, cached, output = (sum(model[name] for model in models) for name in names)
    total = fresh + written + cached
    return replace(stated, input_tokens=total, cached_input_tokens=cached, output_tokens=output)
