"""The output of `codex exec --json`, and its session file, which shows what the stream hides."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.codex import quota
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import Line, as_count, as_object, as_text, codes_in, joined_text
from harness.drivers.streams.reader import FAULTS, Expected, StreamReader
from harness.drivers.streams.scrub import scrub
from harness.record.quota import Quota, combined
from harness.record.status import Flag, Status, Usage


@dataclass
class Rollout:
    """What the records of one turn come to."""

    allowlist: Allowlist
    expected: Expected
    tools: list[str] = field(default_factory=list)
    faults: list[tuple[Status, str]] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    phases: dict[str, str] = field(default_factory=dict)
    """The phase of the latest message with each text."""
    last_message: str | None = None
    error_codes: list[str] = field(default_factory=list)
    """Of the failure that ended the turn. The stream has only its words."""
    cut_results: int = 0
    """How many tool results, as the model got them, bear the mark of having been shortened."""
    limits: Quota | None = None
    legible: bool = True
    ended: bool = False

    @property
    def whole(self) -> bool:
        return self.legible and self.ended and bool(self.models)

    def take(self, line: Line) -> None:
        self.legible &= line.event is not None and line.rivals is None
        if line.event is None:
            return
        payload, table = as_object(line.event.get("payload")), self.allowlist.rollout
        category = "/".join(filter(None, (line.event["type"], as_text(payload.get("type")))))
        kind = table.get(category) or table.get(line.event["type"])
        if kind is None and (category.endswith("_call") or "call_id" in payload):
            kind = "tool-use"
        if kind in ("call", "tool-use"):
            self._call(payload, category, may_be_granted=kind == "call")
        elif kind is None:
            self.legible = False
            self.faults.append((Status.UNRECOGNISED_EVENT, f"unknown session record: {category}"))
        elif kind in FAULTS:
            self.faults.append((Status(kind), f"the session file shows {category}"))
        else:
            self._read(kind, payload)

    def _read(self, kind: str, payload: Json) -> None:
        match kind:
            case "context":
                if (model := as_text(payload.get("model"))) and model not in self.models:
                    self.models.append(model)
            case "message" if payload.get("role") == "assistant":
                text = joined_text(payload.get("content"))
                self.phases[text] = as_text(payload.get("phase"))
                self.last_message = text if text.strip() else self.last_message
            case "call-result":
                output = joined_text(payload.get("output"))
                self.cut_results += self.allowlist.says("preview", output)
            case "plan":
                reported = quota.read(as_object(payload.get("rate_limits")))
                self.limits = combined([self.limits, reported])
            case "completion":
                self.ended = True
                self.error_codes = _error_codes(as_object(payload.get("error")))

    def _call(self, payload: Json, category: str, *, may_be_granted: bool) -> None:
        parts = (as_text(payload.get("namespace")).rstrip("_"), as_text(payload.get("name")))
        name = "__".join(filter(None, parts)) or category.rpartition("/")[2]
        tool = self.expected.study_tool(name) if may_be_granted else None
        self.tools.append(tool or scrub(name))
        if not tool:
            detail = f"the session file shows {name}, which the study did not grant"
            self.faults.append((Status.TOOL_USE, detail))


class CodexReader(StreamReader):
    record_signs = (b'_call"', b'"call_id"')

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.rollout = Rollout(allowlist, expected)
        self.answer: str | None = None
        """The last message since the last tool call that is neither blank nor commentary."""
        self.latest: str | None = None
        self.earlier: str | None = None
        """The last message before a tool call. It stands if the model has nothing to add."""
        self.running: Counter[str] = Counter()
        self.lost_events = ""

    def take_record(self, line: Line) -> None:
        self.rollout.take(line)

    @property
    def must_end(self) -> bool:
        return super().must_end or Status.TOOL_USE in dict(self.rollout.faults)

    def read(self, kind: str, event: Json) -> None:
        match kind:
            case "content":
                self._item(as_object(event.get("item")), event["type"].rpartition(".")[2])
            case "error":
                self._error(as_text(event.get("message")))
            case "retry":
                self.retried(after_text=self.answer is not None)
            case "failure" | "out-of-turns":
                self._failure(as_text(as_object(event.get("error")).get("message")))

    def _item(self, item: Json, stage: str) -> None:
        kind = self.item_class(item)
        if not self.started:
            self.broken("an item before the opening event")
        self.served |= kind != "warning"
        if kind in ("call", "tool-use"):
            self._call(item, stage, may_be_granted=kind == "call")
        elif kind in FAULTS:
            self.classed(kind, item["type"])
        elif kind == "warning":
            self._warning(as_text(item.get("message")))
        elif kind == "text" and stage == "completed":
            self._message(item)

    def _message(self, item: Json) -> None:
        text = item.get("text")
        if not isinstance(text, str):
            self.broken("a message without text")
        elif text.strip():
            self.latest = text
            if (item.get("phase") or self.rollout.phases.get(text)) != "commentary":
                self.answer = text

    def _call(self, item: Json, stage: str, *, may_be_granted: bool) -> None:
        name = item["type"]
        if may_be_granted:
            name = f"mcp__{as_text(item.get('server'))}__{as_text(item.get('tool'))}"
        tool = self.expected.study_tool(name)
        # One call is an item started, perhaps updated, and completed; any of these may be missing.
        if stage == "started" or not self.running[name]:
            self.running[name] += 1
            if tool:
                self.tools.append(tool)
                self.earlier = self.answer or self.latest or self.earlier
                self.answer = self.latest = None
            else:
                self.ungranted(name)
        if stage == "completed":
            self.running[name] -= 1
            if tool:
                self._call_result(tool, item)

    def _call_result(self, tool: str, item: Json) -> None:
        if not isinstance(item.get("result"), dict):
            cause = as_text(as_object(item.get("error")).get("message"))
            # Codex refuses malformed arguments itself and tells the model, as the tool would have.
            if not self.allowlist.says("bad-arguments", cause):
                self.fault(Status.HARNESS_ERROR, f"a call to {tool} did not run: {cause}")
            return
        text = joined_text(item["result"].get("content"))
        result = ToolResult(text, is_error=item.get("status") != "completed")
        self.calls.append((ToolCall(tool, as_object(item.get("arguments"))), result))

    def _warning(self, message: str) -> None:
        if self.allowlist.says("reroute", message):
            self.fault(Status.WRONG_MODEL, message)
        elif self.allowlist.says("warning", message):
            self.flags.add(Flag.WARNING)
        elif self.allowlist.says("lost-events", message):
            self.flags.add(Flag.WARNING)
            self.lost_events = message
        elif self.allowlist.says("isolation", message):
            self.fault(Status.HARNESS_ERROR, message)
        else:
            self.unknown("warning", message)

    def _error(self, message: str) -> None:
        if not self.allowlist.says("retry", message):
            self._failure(message)
            return
        self.retried(after_text=self.answer is not None)
        if self.allowlist.says("no-answer", message):
            self.fault(Status.NO_ANSWER, message)

    def _failure(self, message: str) -> None:
        self.failed = True
        cause = self.allowlist.cause(message, self.rollout.error_codes)
        self.reported(cause, message)
        if cause == "limit":
            exact = quota.reset(self.rollout.limits)
            self.resets_at = exact or quota.stated_reset(message, self.expected.now)

    def sees_every_call(self) -> bool:
        return super().sees_every_call() and self.rollout.whole

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        self._add_rollout()
        if quota.on_credits(self.rollout.limits) and Status.USAGE_LIMIT not in self.faults:
            self.flags.add(Flag.OVERAGE)
            self.resets_at = quota.reset(self.rollout.limits)
        answer = self.answer or (None if self.latest else self.earlier)
        if self.lost_events and not (self.rollout.whole and self.rollout.last_message == answer):
            self.whole = False
            self.fault(Status.INCOMPLETE_STREAM, self.lost_events)
        if self.whole and not self.failed:
            if self.running.total():
                self.fault(Status.INCOMPLETE_STREAM, "a tool call has no result")
            elif not answer:
                self._no_answer()
        return {
            "text": answer,
            "offered": tuple(sorted(self.expected.declared)),
            "model": scrub(self.rollout.models[0]) if self.rollout.models else None,
            "usage": usage_of(as_object((self.ending or {}).get("usage"))),
            "quota": self.rollout.limits,
        }

    def _no_answer(self) -> None:
        self.fault(Status.NO_ANSWER, "the answer is empty, or only commentary")

    def _add_rollout(self) -> None:
        for status, detail in self.rollout.faults:
            self.fault(status, detail)
        # The stream shows a result whole, so a mark that is there too is the tool's own text.
        quoted = sum(self.allowlist.says("preview", result.text) for _, result in self.calls)
        if self.calls and self.rollout.cut_results > quoted:
            self.fault(Status.HARNESS_ERROR, "the CLI cut short the result of a tool")
        if len(self.rollout.models) > 1:
            self.fault(Status.WRONG_MODEL, f"the CLI asked for {' and '.join(self.rollout.models)}")

        # Both list the same calls under different names, so adding them would count some twice.
        def fullness(tools: list[str]) -> tuple[int, int]:
            return sum(tool not in self.expected.granted for tool in tools), len(tools)

        self.tools = max(self.rollout.tools, self.tools, key=fullness)


def _error_codes(error: Json) -> list[str]:
    """A kind of error is a name, or an object under its name. An HTTP status says more."""
    kinds = as_object(error.get("codex_error_info"))
    statuses = [code for details in kinds.values() for code in codes_in(details)]
    return statuses or [f"codex_error_info/{kind}" for kind in kinds] or codes_in(error)


def usage_of(usage: Json) -> Usage:
    names = ("input_tokens", "cached_input_tokens", "output_tokens")
    counts = [as_count(usage.get(name)) for name in names]
    # Codex writes zeros where the service reported nothing.
    return Usage(*counts) if any(counts) else Usage()
