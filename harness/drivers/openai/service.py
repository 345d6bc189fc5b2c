"""An OpenAI-compatible chat completions service."""

import json
from collections.abc import Iterator
from uuid import uuid4

from harness.canonical import Json
from harness.conversation import Message, Seen, ToolCall, UsageLimit
from harness.drivers.rehearsal import wire
from harness.drivers.rehearsal.wire import (
    Completion,
    HttpError,
    seen,
)


class ChatService(wire.Service):
    client, path = "openai-api", "/v1/chat/completions"

    def offered(self, body: Json) -> list[str]:
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    def read(self, body: Json, provider: str) -> Seen:
        system = "".join(
            wire.text_of(m["content"]) for m in body["messages"] if m["role"] == "system"
        )
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return seen(provider, system, _messages(body["messages"]), self.offered(body), schema)

    def answer(self, step: Completion, body: Json) -> wire.Response:
        """A part in the service's own form adds fields to the message, such as `refusal`."""
        message: Json = {"role": "assistant", "content": None}
        for part in step.parts:
            if isinstance(part, str):
                message["content"] = (message["content"] or "") + part
            elif isinstance(part, ToolCall):
                function = {"name": part.name, "arguments": json.dumps(part.arguments)}
                call = {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
                message.setdefault("tool_calls", []).append(call)
            else:
                message.update(part)
        stop = step.stop or ("tool_calls" if message.get("tool_calls") else "stop")
        completion = {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "model": step.model or body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {"prompt_tokens": wire.INPUT_TOKENS, "completion_tokens": wire.OUTPUT_TOKENS},
        }
        return wire.json_response(200, completion, step.headers, step.end)

    def limit(self, step: UsageLimit) -> wire.Response:
        """Spent credit has no time at which it resets."""
        return self.error(HttpError(429, "You exceeded your current quota.", "insufficient_quota"))


def _messages(messages: list[Json]) -> Iterator[Message]:
    calls = {call["id"]: call["function"] for m in messages for call in m.get("tool_calls", [])}
    for message in messages:
        role, text = message["role"], wire.text_of(message.get("content"))
        if role == "tool":
            call = calls[message["tool_call_id"]]
            yield Message("tool", text, ToolCall(call["name"], json.loads(call["arguments"])))
        elif role == "user" or (role == "assistant" and text):
            yield Message(role, text)
