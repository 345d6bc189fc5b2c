"""The ChatGPT backend's Responses service, as Codex uses it."""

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

CLIENT = "codex"

_NAMESPACE = f"mcp__{TOOL_SERVER}"
_PREFIX = f"{_NAMESPACE}."
_TIMING = re.compile(r"\AWall time: [\d.]+ seconds\nOutput:\n?")
_CALLS = ("function_call", "custom_tool_call")
_USAGE = {
    "input_tokens": wire.INPUT_TOKENS,
    "output_tokens": wire.OUTPUT_TOKENS,
    "total_tokens": wire.INPUT_TOKENS + wire.OUTPUT_TOKENS,
}


def offered(body: Json) -> list[str]:
    return [name for holder in (body, *body["input"]) for name in _names(holder)]


def _names(holder: Json, prefix: str = "") -> Iterator[str]:
    for tool in holder.get("tools") or []:
        if tool["type"] != "namespace":
            yield prefix + tool.get("name", tool["type"])
        else:  # `functions` is the namespace of tools that older releases list without one
            yield from _names(tool, "" if tool["name"] == "functions" else f"{tool['name']}.")


def read(body: Json, provider: str) -> Seen:
    developer = (i["content"] for i in body["input"] if _is_message(i, "developer"))
    system = body.get("instructions") or wire.text_of(next(developer, None))
    tools = [name.removeprefix(_PREFIX) for name in offered(body) if name.startswith(_PREFIX)]
    schema = (body.get("text") or {}).get("format", {}).get("schema")
    return seen(provider, system, _messages(body["input"]), tools, schema)


def _is_message(item: Json, role: str) -> bool:
    return item.get("type") == "message" and item["role"] == role


def _messages(items: list[Json]) -> Iterator[Message]:
    calls = {item["call_id"]: item for item in items if item.get("type") in _CALLS}
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if _is_message(item, "assistant"):
            yield Message("assistant", wire.text_of(item["content"]))
        elif _is_message(item, "user") and not _is_context(item, following):
            yield Message("user", wire.text_of(item["content"]))
        elif "output" in item and item.get("call_id") in calls:
            yield Message("tool", _result(item["output"]), _call(calls[item["call_id"]]))


def _is_context(item: Json, following: Json) -> bool:
    """Whether Codex wrote this user message. Newer releases label it; older ones put it first."""
    labels = item.get("internal_chat_message_metadata_passthrough", {}).get("content_item_kinds")
    if labels:
        return "user.text" not in labels
    return _is_message(following, "user")


def _call(item: Json) -> ToolCall:
    if item["type"] == "custom_tool_call":
        return ToolCall(item["name"], {"input": item["input"]})
    try:
        return ToolCall(item["name"], json.loads(item["arguments"]))
    except ValueError:  # Codex sends back whatever the model wrote, even if it is no JSON
        return ToolCall(item["name"])


def _result(output: str | list[Json]) -> str:
    """Codex times an MCP call. Older releases then give its content blocks as JSON text."""
    if isinstance(output, list):
        return _TIMING.sub("", wire.text_of(output[:1])) + wire.text_of(output[1:])
    text = _TIMING.sub("", output)
    try:
        return "".join(block["text"] for block in json.loads(text))
    except (ValueError, TypeError, KeyError):
        return text


def value(value: Json, body: Json) -> Completion:
    return Completion([compact(value).decode()])


def answer(step: Completion, body: Json) -> wire.Response:
    response = {"id": f"resp_{uuid4().hex}"}
    events: list[Json] = [{"type": "response.created", "response": response}]
    for index, part in enumerate(step.parts):
        placed = {"output_index": index, "item": _item(part, offered(body))}
        events += [{"type": f"response.output_item.{s}", **placed} for s in ("added", "done")]
    if step.end == "whole":
        status = "incomplete" if step.stop else "completed"
        detail = {"incomplete_details": {"reason": step.stop}} if step.stop else {"usage": _USAGE}
        ended = {**response, "status": status, **detail}
        events.append({"type": f"response.{status}", "response": ended})
    rerouted = {"openai-model": step.model} if step.model else {}
    return wire.event_stream(events, {**rerouted, **step.headers}, step.end)


def _item(part: Part, tools: list[str]) -> Json:
    if isinstance(part, str):
        content = [{"type": "output_text", "text": part}]
        return {
            "type": "message",
            "id": f"msg_{uuid4().hex}",
            "role": "assistant",
            "content": content,
        }
    if isinstance(part, ToolCall):
        namespace = {"namespace": _NAMESPACE} if _PREFIX + part.name in tools else {}
        arguments = json.dumps(part.arguments)
        part = {"type": "function_call", "name": part.name, "arguments": arguments, **namespace}
    return {"call_id": f"call_{uuid4().hex}", **part} if part["type"] in _CALLS else part


def error(step: HttpError) -> wire.Response:
    body = {"error": {"type": step.kind, "code": step.kind, "message": step.message}}
    return wire.json_response(step.status, body, step.headers)


def limit(step: UsageLimit) -> wire.Response:
    error = {
        "type": "usage_limit_reached",
        "message": "The usage limit has been reached",
        "plan_type": "plus",
        "resets_at": int(time.time()) + step.resets_in_seconds,
    }
    return wire.json_response(429, {"error": error})
