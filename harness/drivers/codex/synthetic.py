"""The smallest sound events of Codex's stream, and the controls that are built from them."""

from collections.abc import Iterator

from harness.canonical import Json
from harness.drivers.streams.synthetic import (
    ANSWER,
    Control,
    common_controls,
    each_named,
    encode,
    event,
)
from harness.record.status import Status

_ITEMS = {
    Status.TOOL_USE: """command_execution file_change mcp_tool_call web_search todo_list
        collab_tool_call tool_call function_call""",
    Status.UNRECOGNISED_EVENT: "made_up",
}
_RECORDS = {
    Status.TOOL_USE: """response_item/function_call response_item/custom_tool_call
        response_item/local_shell_call response_item/tool_search_call response_item/web_search_call
        response_item/image_generation_call response_item/made_up_call inter_agent_communication
        inter_agent_communication_metadata""",
    Status.WRONG_MODEL: "event_msg/model_reroute",
    Status.INCOMPLETE_STREAM: "compacted response_item/compaction event_msg/thread_rolled_back",
    Status.UNRECOGNISED_EVENT: "made_up response_item/made_up",
}
_RECENT_RECORDS = {
    Status.TOOL_USE: "response_item/agent_message",
    Status.INCOMPLETE_STREAM: """dynamic_tools_updated realtime_item
        response_item/compaction_trigger response_item/context_compaction""",
}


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


def controls() -> Iterator[Control]:
    start, answer, end = plain = [THREAD, MESSAGE, COMPLETED]
    yield from common_controls(start, answer, end, event("error", message="Reconnecting... 1/5"))
    for status, name in each_named(_ITEMS):
        yield Control(f"item {name}", status, [start, item(name), answer, end])
    for stage in ("item.started", "item.updated"):
        begun = item("command_execution") | {"type": stage}
        yield Control(f"tool in {stage}", Status.TOOL_USE, [start, begun, answer, end])
    for status, name in each_named(_RECORDS):
        yield Control(f"session record {name}", status, plain, rollout=session(record(name)))
    for status, name in each_named(_RECENT_RECORDS):
        rollout = session(record(name))
        yield Control(f"session record {name}", status, plain, rollout=rollout)
    for name, status, message in (
        ("lost events", Status.INCOMPLETE_STREAM, "in-process app-server event stream lagged"),
        ("setting overruled", Status.HARNESS_ERROR, "Configured value for `web_search_mode` is x"),
    ):
        warning = item("error", message=message)
        yield Control(name, status, [start, warning, answer, end])
    for name, status, message in (
        ("listed warning", Status.ACCEPTED, "Skill descriptions were shortened to fit."),
        ("unlisted warning", Status.UNRECOGNISED_EVENT, "Made up."),
        ("reroute", Status.WRONG_MODEL, "model rerouted: model-1 -> model-2"),
    ):
        yield Control(name, status, [start, item("error", message=message), answer, end])
    for name, status, message in (
        ("usage limit", Status.USAGE_LIMIT, "You've hit your usage limit."),
        ("cut short", Status.NO_ANSWER, "Incomplete response returned, reason: max_output_tokens"),
        ("failed turn", Status.PROVIDER_ERROR, "Made up."),
    ):
        yield Control(name, status, [start, answer, turn_failed(message)])
    error = event("error", message="Made up.")
    yield Control("error in a completed turn", Status.PROVIDER_ERROR, [start, error, answer, end])
    content = [{"text": ANSWER}]
    aside = record("response_item/message", role="assistant", phase="commentary", content=content)
    yield Control("only commentary", Status.NO_ANSWER, plain, rollout=session(aside))
