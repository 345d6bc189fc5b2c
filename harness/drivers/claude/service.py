"""The Anthropic Messages service, as Claude Code uses it."""

import json
import re
import time
from collections.abc import Iterator
from uuid import uuid4

from harness.canonical import Json, compact
from harness.conversation import TOOL_SERVER, Message, Seen, ToolCall, UsageLimit
from harness.drivers.rehearsal import wire
from harness.drivers.rehearsal.steps import Completion, HttpError, Part
from harness.drivers.rehearsal.wire import seen

CLIENT = "claude"

_FORMATTER = "StructuredOutput"
_PREFIX = f"mcp__{TOOL_SERVER}__"
_PREAMBLE = ("x-anthropic-billing-header:", "You are a Claude agent, ", "You are Claude Code, ")
_REMINDER = re.compile(r"<system-reminder>\n.*</system-reminder>\n*", re.DOTALL)
_REMINDERS_AFTER = re.compile(r"\n\n<system-reminder>\n.*</system-reminder>\n*\Z", re.DOTALL)
_ADDED_TURNS = (
    "Output token limit hit",
    "[Your previous response had no visible output",
    "[structured-output-enforce]",
)


def offered(body: Json) -> list[str]:
    return [tool.get("name") or tool["type"] for tool in body.get("tools", [])]


def read(body: Json, provider: str) -> Seen:
    system = [block["text"] for block in wire.blocks(body.get("system"))]
    for _ in range(2):  # the billing line, then the vendor's one-line preamble
        if system and system[0].startswith(_PREAMBLE) and "\n" not in system[0]:
            del system[0]
    tools = [name.removeprefix(_PREFIX) for name in offered(body) if name.startswith(_PREFIX)]
    schemas = (t["input_schema"] for t in body.get("tools", []) if t.get("name") == _FORMATTER)
    return seen(provider, "".join(system), _messages(body), tools, next(schemas, None))


def _messages(body: Json) -> Iterator[Message]:
    calls: dict[str, ToolCall] = {}
    for message in body["messages"]:
        blocks = wire.blocks(message["content"])
        if message["role"] == "assistant":
            yield from _assistant(blocks, calls)
        elif message["role"] == "user":
            yield from _user(blocks, calls)


def _assistant(blocks: list[Json], calls: dict[str, ToolCall]) -> Iterator[Message]:
    if text := wire.text_of(blocks):
        yield Message("assistant", text)
    for block in blocks:
        if block["type"] == "tool_use" and block["name"] == _FORMATTER:
            yield Message("assistant", compact(block["input"]).decode())
        elif block["type"] == "tool_use":
            calls[block["id"]] = ToolCall(block["name"].removeprefix(_PREFIX), block["input"])


def _user(blocks: list[Json], calls: dict[str, ToolCall]) -> Iterator[Message]:
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        if call := calls.get(result["tool_use_id"]):
            yield Message("tool", _result(result, call), call)
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    authored = [text for text in texts if not _REMINDER.fullmatch(text)]
    # A prompt may itself look like a reminder. The CLI's own come before it.
    for text in authored or ([] if results else texts[-1:]):
        if not text.startswith(_ADDED_TURNS):
            yield Message("user", text)


def _result(result: Json, call: ToolCall) -> str:
    blocks = wire.blocks(result.get("content"))
    text = wire.text_of(blocks[:1] + [b for b in blocks[1:] if not _is_reminder(b)])
    text = _REMINDERS_AFTER.sub("", text)
    return "" if text == f"({_PREFIX}{call.name} completed with no output)" else text


def _is_reminder(block: Json) -> bool:
    return bool(_REMINDER.fullmatch(block.get("text", "")))


def value(value: Json, body: Json) -> Completion:
    formatter = _FORMATTER in offered(body)
    return Completion([ToolCall(_FORMATTER, value) if formatter else compact(value).decode()])


def answer(step: Completion, body: Json) -> wire.Response:
    blocks = [_block(part, offered(body)) for part in step.parts]
    calling = any(block["type"] == "tool_use" for block in blocks)
    message = {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": step.model or body["model"],
        "content": blocks,
        "stop_reason": step.stop or ("tool_use" if calling else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": wire.INPUT_TOKENS, "output_tokens": wire.OUTPUT_TOKENS},
    }
    headers = {**_plan("allowed", 0.1, 3600), **step.headers}
    if not body.get("stream"):
        return wire.json_response(200, message, headers, step.end)
    events = list(_events(message))
    return wire.event_stream(events if step.end == "whole" else events[:-2], headers, step.end)


def _block(part: Part, tools: list[str]) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, ToolCall):
        name = _PREFIX + part.name if _PREFIX + part.name in tools else part.name
        part = {"type": "tool_use", "name": name, "input": part.arguments}
    return {"id": f"toolu_{uuid4().hex}", **part} if part["type"] == "tool_use" else part


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": wire.OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """A block as it starts, and the deltas that fill it."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [delta]
    streamed = [key for key in ("text", "thinking", "signature") if key in block]
    if block["type"] not in streamed:
        return block, []
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in streamed]
    return {**block, **dict.fromkeys(streamed, "")}, deltas


def error(step: HttpError) -> wire.Response:
    body = {"type": "error", "error": {"type": step.kind, "message": step.message}}
    return wire.json_response(step.status, body, step.headers)


def limit(step: UsageLimit) -> wire.Response:
    headers = _plan("rejected", 1.0, step.resets_in_seconds)
    return error(HttpError(429, "The plan's limit is reached.", "rate_limit_error", headers))


def _plan(status: str, used: float, resets_in_seconds: int) -> dict[str, str]:
    reset = str(int(time.time()) + resets_in_seconds)
    values = {
        "status": status,
        "reset": reset,
        "representative-claim": "five_hour",
        "5h-status": status,
        "5h-utilization": str(used),
        "5h-reset": reset,
        "overage-status": "rejected",
    }
    return {f"anthropic-ratelimit-unified-{name}": text for name, text in values.items()}
