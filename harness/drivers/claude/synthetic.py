"""The smallest sound events of Claude Code's stream, and the controls that are built from them."""

from collections.abc import Iterator

from harness.canonical import Json
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.synthetic import (
    ANSWER,
    Control,
    common_controls,
    each_named,
    event,
)
from harness.record.status import Flag, Status

_EVENTS = {
    Status.TOOL_USE: """tool_progress tool_use_summary active_goal control_request control_response
        control_cancel_request system/hook_started system/hook_progress system/hook_response
        system/task_started system/task_progress system/task_updated system/task_notification
        system/background_tasks_changed system/permission_denied system/local_command_output
        system/plugin_install system/elicitation_complete system/files_persisted
        system/control_request_progress""",
    Status.WRONG_MODEL: "system/model_fallback system/model_refusal_fallback",
    Status.NO_ANSWER: "system/model_refusal_no_fallback",
    Status.PROVIDER_ERROR: "auth_status system/mirror_error system/worker_shutting_down",
    Status.INCOMPLETE_STREAM: "conversation_reset system/compact_boundary system/memory_recall",
    Status.UNRECOGNISED_EVENT: "system/made_up",
}
_BLOCKS = {
    Status.TOOL_USE: "tool_use server_tool_use mcp_tool_use tool_result web_search_tool_result",
    Status.UNRECOGNISED_EVENT: "made_up",
}
_COUNTERS: tuple[Json, ...] = (
    {"usage": {"server_tool_use": {"web_search_requests": 1}}},
    {"modelUsage": {"model-1": {"webSearchRequests": 1}}},
    {"subagent_stats": {"spawned": 1}},
)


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


def controls() -> Iterator[Control]:
    start, answer, end = init(), says(), result()
    yield from common_controls(start, answer, end, event("system/api_retry"))
    for status, name in each_named(_EVENTS):
        yield Control(f"event {name}", status, [start, event(name), answer, end])
    for status, name in each_named(_BLOCKS):
        yield Control(f"block {name}", status, [start, assistant({"type": name}), answer, end])
    for name, notice in (
        ("compaction", event("system/status", status="compacting")),
        ("order to stop", event("system/informational", prevent_continuation=True)),
    ):
        yield Control(name, Status.INCOMPLETE_STREAM, [start, notice, answer, end])
    paid = frozenset({Flag.OVERAGE})
    notice = event("system/notification", text="Now using usage credits")
    yield Control("overage", Status.ACCEPTED, [start, notice, answer, end], flags=paid)
    for counter in _COUNTERS:
        yield Control(f"count in {min(counter)}", Status.TOOL_USE, [start, answer, end | counter])
    for name in ("during_execution", "max_budget_usd", "max_turns"):
        failure = end | {"subtype": f"error_{name}"}
        yield Control(f"result error_{name}", Status.PROVIDER_ERROR, [start, answer, failure])
    error = result(is_error=True)
    spent = rate_limit(status="rejected", resetsAt=1_900_000_000)
    cut = user({"type": "text", "text": "Output token limit hit."}, isSynthetic=True)
    added = user({"type": "text", "text": "Go on."}, isSynthetic=True)
    yield Control("API key", Status.WRONG_BILLING, [init(apiKeySource="key"), answer, end])
    yield Control("tool on offer", Status.HARNESS_ERROR, [init(tools=["Bash"]), answer, end])
    yield Control("usage limit", Status.USAGE_LIMIT, [start, spent, error])
    yield Control("another model", Status.WRONG_MODEL, [start, says(model="model-2"), end])
    yield Control("cut at the output limit", Status.NO_ANSWER, [start, answer, cut, answer, end])
    yield Control("added turn", Status.INCOMPLETE_STREAM, [start, answer, added, answer, end])
    yield Control("error called a success", Status.PROVIDER_ERROR, [start, answer, error])
    yield from _formatter()


def _formatter() -> Iterator[Control]:
    schema, start = Expected(formatter=True), init(tools=["StructuredOutput"])
    met = tool_call("StructuredOutput", {"n": 1})
    missed = tool_call("StructuredOutput", {}, is_error=True)
    end = result(stop_reason="tool_use", structured_output={"n": 1})
    gave_up = result(subtype="error_max_structured_output_retries", is_error=True)
    for name, status, events in (
        ("permitted formatter", Status.ACCEPTED, [start, *met, end]),
        ("second formatter try", Status.ACCEPTED, [start, *missed, *met, end]),
        ("third formatter try", Status.NO_ANSWER, [start, *missed, *missed, *met, end]),
        ("formatter never met", Status.NO_ANSWER, [start, *missed, gave_up]),
        ("tool beside the formatter", Status.TOOL_USE, [start, *tool_call("Bash", {}), end]),
    ):
        yield Control(name, status, events, schema, answer='{"n":1}')
    yield Control("formatter without a schema", Status.TOOL_USE, [init(), *met, end])
