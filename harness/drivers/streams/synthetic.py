"""The smallest sound events of each format, from which the controls are built."""

from harness.canonical import Json, compact

ANSWER = "Paris"


def encode(*events: Json | bytes) -> bytes:
    return b"".join((e if isinstance(e, bytes) else compact(e)) + b"\n" for e in events)


def event(category: str, **fields: object) -> Json:
    return dict(zip(("type", "subtype"), category.split("/"), strict=False)) | fields


def init(**fields: object) -> Json:
    return event("system/init", apiKeySource="none", model="model-1", tools=[]) | fields


def assistant(block: Json, model: str = "model-1") -> Json:
    return event("assistant", message={"id": "1", "model": model, "content": [block]})


def says(text: str = ANSWER, model: str = "model-1") -> Json:
    return assistant({"type": "text", "text": text}, model)


def user(block: Json, **fields: object) -> Json:
    return event("user", message={"role": "user", "content": [block]}, **fields)


def tool_call(name: str, arguments: Json, output: str = "done", **result: object) -> list[Json]:
    """A call by Claude, and its result."""
    return [
        assistant({"type": "tool_use", "id": "1", "name": name, "input": arguments}),
        user({"type": "tool_result", "tool_use_id": "1", "content": output, **result}),
    ]


def result(**fields: object) -> Json:
    return event("result/success", is_error=False, stop_reason="end_turn", result=ANSWER) | fields


def rate_limit(**info: object) -> Json:
    return event("rate_limit_event", rate_limit_info=info)


def item(category: str, **fields: object) -> Json:
    return event("item.completed", item=event(category, **fields))


def turn_failed(message: str) -> Json:
    return event("turn.failed", error={"message": message})


def record(category: str, **payload: object) -> Json:
    """A line of Codex's session file."""
    outer, _, inner = category.partition("/")
    return event(outer, payload=({"type": inner} if inner else {}) | payload)


def session(*records: Json) -> bytes:
    """A whole turn of a session file around these records."""
    context = record("turn_context", model="model-1")
    return encode(context, *records, record("event_msg/task_complete"))


THREAD = event("thread.started")
MESSAGE = item("agent_message", text=ANSWER)
COMPLETED = event("turn.completed")
