"""Claude Code's `stream-json` output."""

import json
import re
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.claude import quota
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import (
    as_amount,
    as_count,
    as_list,
    as_object,
    as_text,
    codes_in,
    joined_text,
    values_at,
)
from harness.drivers.streams.reader import FAULTS, Expected, StreamReader
from harness.drivers.streams.scrub import scrub
from harness.record.quota import Quota, combined
from harness.record.status import Flag, Status, Usage

FORMATTER = "StructuredOutput"
_SYNTHETIC = "<synthetic>"
"""The model named in a message that the CLI wrote itself."""


class ClaudeReader(StreamReader):
    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.asked_model = ""
        self.model = ""
        self.offered: list[str] = []
        self.blocks: list[str] = []
        """The text of the latest message since the last tool result."""
        self.earlier = ""
        """The last text before a tool's result. It stands if the model has nothing to add."""
        self.had_no_more = False
        self.message_id: object = None
        self.unanswered: dict[str, Json] = {}
        self.formatter_tries = 0
        self.formatted: list[object] = []
        self.out_of_turns = False
        self.error = ""
        self.codes: list[str] = []
        self.limit: Json = {}
        self.quota: Quota | None = None

    @staticmethod
    def had_formatter(stdout: bytes) -> bool:
        return bool(re.search(rb'"tools": ?\[[^\]]*"%b"' % FORMATTER.encode(), stdout))

    def read(self, kind: str, event: Json) -> None:
        match kind:
            case "start":
                self._init(event)
            case "content":
                self._message(event)
            case "plan":
                self.limit = as_object(event.get("rate_limit_info"))
                self.quota = combined([self.quota, quota.read(self.limit)])
                if quota.on_overage(self.limit):
                    self.flags.add(Flag.OVERAGE)
            case "notice":
                self._notice(event)
            case "retry":
                self.retried(after_text=bool(self.blocks))
            case "progress" | "denial":
                self._tool_notice(as_text(event.get("tool_name")), denied=kind == "denial")
            case _:
                self.failed |= kind != "completion"
                self.out_of_turns |= kind == "out-of-turns"

    def _init(self, event: Json) -> None:
        if (source := event.get("apiKeySource")) != "none":
            self.fault(Status.WRONG_BILLING, f"apiKeySource is {source}, not none")
        if event.get("served_by_anthropic") is False:
            self.fault(Status.WRONG_BILLING, "the call went to another endpoint")
        self.asked_model = as_text(event.get("model"))
        if not self.asked_model or not isinstance(event.get("tools"), list):
            self.broken("init does not name its model and tools")
        self._check_offer(event)

    def _check_offer(self, event: Json) -> None:
        offered = set(map(str, as_list(event.get("tools"))))
        wanted = set(map(self.expected.wire_name, self.expected.granted))
        wanted |= {FORMATTER} if self.expected.formatter else set()
        self.offered = sorted(map(scrub, offered - wanted))
        if missing := sorted(wanted - offered):
            self.fault(Status.HARNESS_ERROR, f"not on offer: {', '.join(missing)}")
        if extra := sorted(offered - wanted - self.expected.declared):
            self.fault(Status.HARNESS_ERROR, f"on offer but not declared: {', '.join(extra)}")
        for server in map(as_object, as_list(event.get("mcp_servers"))):
            if server.get("name") == self.expected.server and server.get("status") != "connected":
                self.fault(Status.HARNESS_ERROR, "the server of the study's tools did not connect")

    def _notice(self, event: Json) -> None:
        for code in codes_in(event):
            if (kind := self.allowlist.codes.get(code, "")) in FAULTS:
                self.classed(kind, code)
        if self.allowlist.says("overage", as_text(event.get("content") or event.get("text"))):
            self.flags.add(Flag.OVERAGE)

    def _message(self, event: Json) -> None:
        message = as_object(event.get("message"))
        content = message.get("content")
        if not self.started:
            self.broken("a message before the opening event")
        if self._is_sub_agent(event) and "sub-agent" not in self.tools:
            self.ungranted("sub-agent")
        if event["type"] == "assistant":
            self._assistant(event, message)
        elif event.get("isSynthetic") or not self._is_tool_results(content):
            self._added_turn(event, joined_text(content))
        for block in map(as_object, as_list(content)):
            self._block(event, message, block)

    def _is_sub_agent(self, event: Json) -> bool:
        return event.get("parent_tool_use_id") is not None

    def _is_tool_results(self, content: object) -> bool:
        types = [as_text(as_object(block).get("type")) for block in as_list(content)]
        return bool(types) and "text" not in map(self.allowlist.items.get, types)

    def _assistant(self, event: Json, message: Json) -> None:
        model = as_text(message.get("model"))
        if not model or not isinstance(message.get("content"), list):
            self.broken("a message without its model or content")
        elif model != _SYNTHETIC:
            self.model, self.served = model, True
            if self.asked_model and _family(model) != _family(self.asked_model):
                self.fault(Status.WRONG_MODEL, f"{model} answered, not {self.asked_model}")
        if event.get("error"):
            self.failed, self.error = True, as_text(event["error"])
            self.codes += codes_in(event)
        elif model == _SYNTHETIC or event.get("aborted"):
            self.fault_here(Status.INCOMPLETE_STREAM, "a message that the CLI wrote or cut off")

    def _added_turn(self, event: Json, text: str) -> None:
        if event.get("refusal_retry"):
            self.fault(Status.NO_ANSWER, "the model refused, and the CLI asked again")
        elif self.expected.formatter and self.allowlist.says("formatter-reminder", text):
            self.formatter_tries += 1  # the answer in prose was a try
        elif self._has_answered() and self.allowlist.says("empty-reminder", text):
            self.had_no_more = True
        elif self.allowlist.says("no-answer", text) or self.allowlist.says("empty-reminder", text):
            self.fault(Status.NO_ANSWER, f"the CLI asked again: {text.partition('.')[0]}")
        else:
            self.fault_here(Status.INCOMPLETE_STREAM, "the CLI added a turn of its own")
        self.blocks = []

    def _has_answered(self) -> bool:
        return bool(self.formatted if self.expected.formatter else self.earlier)

    def _block(self, event: Json, message: Json, block: Json) -> None:
        kind = self.item_class(block)
        if kind == "call":
            self._call(block)
        elif kind == "tool-use":
            self.ungranted(as_text(block.get("name")) or block["type"])
            self.unanswered[as_text(block.get("id"))] = {}
        elif kind in FAULTS:
            self.classed(kind, block["type"])
        elif kind == "call-result":
            self._call_result(block)
        elif kind == "text" and event["type"] == "assistant" and message.get("model") != _SYNTHETIC:
            self._text_block(block.get("text"), message.get("id"))

    def _text_block(self, text: object, message_id: object) -> None:
        if not isinstance(text, str):
            self.broken("a text block without text")
        elif not self.blocks or message_id == self.message_id:
            self.message_id = message_id
            self.blocks.append(text)
        elif not text.strip():  # a blank message takes nothing from the answer before it
            self.blocks.append("")
        elif "".join(self.blocks).strip():
            self.fault_here(Status.INCOMPLETE_STREAM, "a second answer")
        else:
            self.message_id, self.blocks = message_id, [text]

    def _call(self, block: Json) -> None:
        name, id_ = as_text(block.get("name")), as_text(block.get("id"))
        if self._is_formatter(name):
            self.formatter_tries += 1
        elif tool := self.expected.study_tool(name):
            self.tools.append(tool)
        else:
            self.ungranted(name or "a tool with no name")
        if id_ in self.unanswered:
            self.broken("two tool calls share an id")
        self.unanswered[id_] = block

    def _call_result(self, block: Json) -> None:
        if (text := "".join(self.blocks)).strip() and not self.had_no_more:
            self.earlier = text
        self.blocks = []
        call = self.unanswered.pop(as_text(block.get("tool_use_id")), None)
        if call is None:
            self.ungranted("the result of an unseen call")
            return
        name = as_text(call.get("name"))
        result = ToolResult(joined_text(block.get("content")), bool(block.get("is_error")))
        if self._is_formatter(name) and not result.is_error:
            self.formatted.append(call.get("input"))
        elif tool := self.expected.study_tool(name):
            self.calls.append((ToolCall(tool, as_object(call.get("input"))), result))
            if self.allowlist.says("preview", result.text):
                self.fault(Status.HARNESS_ERROR, f"the CLI cut short the result of {tool}")

    def _tool_notice(self, name: str, *, denied: bool) -> None:
        if self._is_formatter(name) or self.expected.study_tool(name):
            if denied:
                self.fault(Status.HARNESS_ERROR, f"the CLI denied a call to {name}")
        elif scrub(name) not in self.tools:
            self.ungranted(name or "a tool with no name")

    def _is_formatter(self, name: str) -> bool:
        return self.expected.formatter and name == FORMATTER

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        result = self.ending or {}
        self.failed |= result.get("is_error") is True
        for denial in as_list(result.get("permission_denials")):
            self._tool_notice(as_text(as_object(denial).get("tool_name")), denied=True)
        for provider in values_at(result, "modelUsage.*.provider"):
            if provider not in ("firstParty", None):
                self.fault(Status.WRONG_BILLING, f"the call was billed through {provider}")
        if self.formatter_tries > 1:
            self.flags.add(Flag.FORMATTER_RETRY)
        if self.formatter_tries > self.expected.formatter_tries:
            self.fault(Status.NO_ANSWER, f"the formatter was tried {self.formatter_tries} times")
        text, self.resets_at = None, quota.reset(self.limit)
        if self.failed or (exit_code and self.ending is None):
            self._failure(result)
        elif self.whole:
            text = self._answer(result)
        return {
            "text": text,
            "offered": tuple(self.offered),
            "model": scrub(self.model) or None,
            "accounting_models": tuple(sorted(map(scrub, as_object(result.get("modelUsage"))))),
            "usage": usage_of(result),
            "quota": self.quota,
        }

    def _failure(self, result: Json) -> None:
        errors = "; ".join(map(as_text, as_list(result.get("errors"))))
        # With no error message of the CLI's own, `result` may hold the model's words.
        message = errors or (self.error and as_text(result.get("result"))) or self.error
        # On overage the plan is spent throughout, so it explains only a 429.
        spent = Flag.OVERAGE not in self.flags or result.get("api_error_status") == 429
        plan = self.limit if spent and self.limit.get("status") == "rejected" else {}
        codes = [*self.codes, *codes_in(result), *codes_in(plan)]
        cause = self.allowlist.cause(message, codes)
        self.served |= self.counts["system/thinking_tokens"] > 0
        if cause == "limit" or quota.reset(plan) is not None:
            self.reported("limit", message or "the plan's limit was reached")
        elif cause == "no-answer" or result.get("stop_reason") == "refusal":
            self.reported("no-answer", message or "the model refused")
        elif self.out_of_turns and self.expected.formatter and not self.formatted:
            self.reported("no-answer", "the formatter was never met")
        elif self.failed:
            self.reported(cause, message)

    def _answer(self, result: Json) -> str | None:
        """The answer of a whole stream that reports no failure."""
        stop = result.get("stop_reason")
        if stop in ("refusal", "max_tokens"):
            self.fault(Status.NO_ANSWER, f"the model stopped with {stop}")
        elif result.get("is_error") is not False:
            self.fault(Status.INCOMPLETE_STREAM, "the result does not say whether it is an error")
        elif stop != "end_turn" and not (stop == "tool_use" and self.expected.formatter):
            self.fault(Status.INCOMPLETE_STREAM, f"the stop reason is {json.dumps(stop)}")
        elif self.unanswered:
            self.fault(Status.INCOMPLETE_STREAM, "a tool call has no result")
        else:
            return self._formatted(result) if self.expected.formatter else self._text(result)
        return None

    def _formatted(self, result: Json) -> str:
        value = result.get("structured_output")
        if not self.formatted and value is None:
            self.fault(Status.NO_ANSWER, "the formatter was never met")
        elif [value] != self.formatted[-1:]:
            self.fault(Status.INCOMPLETE_STREAM, "the result is not what the formatter was given")
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def _text(self, result: Json) -> str:
        text, stated = "".join(self.blocks), _squeezed(as_text(result.get("result")))
        # No other client asks again after an empty message, so what that brings is not used.
        answer = text if text.strip() and not self.had_no_more else self.earlier
        # Some releases repeat the whole answer in `result`, and some only one of its blocks.
        if stated not in map(_squeezed, (answer, text, *self.blocks)):
            self.fault(Status.INCOMPLETE_STREAM, "the result differs from the model's message")
        elif not answer:
            self.fault(Status.NO_ANSWER, "the answer is empty")
        return answer


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _family(model: str) -> str:
    return re.sub(r"-\d{8}$", "", model.removesuffix("[1m]"))


def usage_of(result: Json) -> Usage:
    """Return the tokens that a result or a message states."""
    usage = as_object(result.get("usage"))
    fresh, written, cached = (
        as_count(usage.get(f"{prefix}input_tokens"))
        for prefix in ("", "cache_creation_", "cache_read_")
    )
    cost = as_amount(result.get("total_cost_usd"))
    return Usage(
        input_tokens=None if fresh is None else fresh + (written or 0) + (cached or 0),
        cached_input_tokens=cached,
        output_tokens=as_count(usage.get("output_tokens")),
        cost_microusd=None if cost is None else as_count(round(cost * 1_000_000)),
    )
