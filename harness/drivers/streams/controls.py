"""Made-up streams with known statuses, to show that an allowlist still rejects what it must.

The categories are spelt out here, not read from the allowlist, so that weakening it shows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from harness.canonical import Json
from harness.drivers.streams import synthetic as s
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.recognise import recognise
from harness.record.status import Status

_CLAUDE_EVENTS = {
    Status.TOOL_USE: """tool_progress tool_use_summary active_goal control_request control_response
        control_cancel_request system/hook_started system/hook_progress system/hook_response
        system/task_started system/task_progress system/task_updated system/task_notification
        system/background_tasks_changed system/permission_denied system/local_command_output
        system/plugin_install system/elicitation_complete system/files_persisted
        system/control_request_progress""",
    Status.WRONG_MODEL: "system/model_fallback system/model_refusal_fallback",
    Status.NO_ANSWER: "system/model_refusal_no_fallback",
    Status.PROVIDER_ERROR: """auth_status system/mirror_error system/session_writes_lost
        system/worker_shutting_down""",
    Status.INCOMPLETE_STREAM: """conversation_reset system/compact_boundary system/informational
        system/memory_recall system/status""",
    Status.UNRECOGNISED_EVENT: "system/made_up",
}
_CLAUDE_BLOCKS = {
    Status.TOOL_USE: "tool_use server_tool_use mcp_tool_use tool_result web_search_tool_result",
    Status.UNRECOGNISED_EVENT: "made_up",
}
_CLAUDE_COUNTERS: tuple[Json, ...] = (
    {"usage": {"server_tool_use": {"web_search_requests": 1}}},
    {"modelUsage": {"model-1": {"webSearchRequests": 1}}},
    {"subagent_stats": {"spawned": 1}},
)
_CODEX_ITEMS = {
    Status.TOOL_USE: """command_execution file_change mcp_tool_call web_search todo_list
        collab_tool_call tool_call function_call""",
    Status.UNRECOGNISED_EVENT: "made_up",
}
_CODEX_RECORDS = {
    Status.TOOL_USE: """response_item/function_call response_item/custom_tool_call
        response_item/local_shell_call response_item/tool_search_call response_item/web_search_call
        response_item/image_generation_call response_item/made_up_call inter_agent_communication
        inter_agent_communication_metadata""",
    Status.WRONG_MODEL: "event_msg/model_reroute",
    Status.INCOMPLETE_STREAM: "compacted response_item/compaction event_msg/thread_rolled_back",
    Status.UNRECOGNISED_EVENT: "made_up response_item/made_up",
}


@dataclass(frozen=True)
class ControlResult:
    client: str
    name: str
    expected: Status
    found: Status
    passed: bool
    """The status is the expected one, and the answer was kept if and only if it is `accepted`."""


@dataclass(frozen=True)
class _Control:
    name: str
    status: Status
    events: list[Json]
    expected: Expected = field(default_factory=Expected)
    rollout: bytes | None = None
    answer: str = s.ANSWER


def run_controls(allowlists: Mapping[str, Allowlist]) -> list[ControlResult]:
    """Run each client's controls. The keys are `claude` and `codex`."""
    controls = {"claude": _claude, "codex": _codex}
    return [
        _run(client, allowlist, control)
        for client, allowlist in allowlists.items()
        for control in controls[client]()
    ]


def _run(client: str, allowlist: Allowlist, control: _Control) -> ControlResult:
    stdout = s.encode(*control.events)
    verdict = recognise(stdout, allowlist, control.expected, rollout=control.rollout)
    answer = control.answer if control.status is Status.ACCEPTED else None
    passed = verdict.status is control.status and verdict.text == answer
    return ControlResult(client, control.name, control.status, verdict.status, passed)


def _each(table: Mapping[Status, str]) -> Iterator[tuple[Status, str]]:
    return ((status, name) for status, names in table.items() for name in names.split())


def _shared(start: Json, answer: Json, end: Json, retry: Json) -> Iterator[_Control]:
    incomplete, unknown = Status.INCOMPLETE_STREAM, s.event("made_up")
    yield _Control("plain answer", Status.ACCEPTED, [start, answer, end])
    yield _Control("unknown field", Status.ACCEPTED, [start, answer | {"made_up": 1}, end])
    yield _Control("missing completion", incomplete, [start, answer])
    yield _Control("doubled completion", incomplete, [start, answer, end, end])
    yield _Control("misplaced completion", incomplete, [start, end, answer])
    yield _Control("line that is no event", incomplete, [start, {}, answer, end])
    yield _Control("unknown event", Status.UNRECOGNISED_EVENT, [start, unknown, answer, end])
    yield _Control("retry before the answer", Status.ACCEPTED, [start, retry, answer, end])
    yield _Control("retry after answer text", incomplete, [start, answer, retry, answer, end])


def _claude() -> Iterator[_Control]:
    start, answer, end = s.init(), s.says(), s.result()
    yield from _shared(start, answer, end, s.event("system/api_retry"))
    for status, name in _each(_CLAUDE_EVENTS):
        yield _Control(f"event {name}", status, [start, s.event(name), answer, end])
    for status, name in _each(_CLAUDE_BLOCKS):
        yield _Control(f"block {name}", status, [start, s.assistant({"type": name}), answer, end])
    for counter in _CLAUDE_COUNTERS:
        yield _Control(f"count in {min(counter)}", Status.TOOL_USE, [start, answer, end | counter])
    for name in ("during_execution", "max_budget_usd", "max_turns"):
        failure = end | {"subtype": f"error_{name}"}
        yield _Control(f"result error_{name}", Status.PROVIDER_ERROR, [start, answer, failure])
    error = s.result(is_error=True)
    spent = s.rate_limit(status="rejected", resetsAt=1_900_000_000)
    cut = s.user({"type": "text", "text": "Output token limit hit."}, isSynthetic=True)
    added = s.user({"type": "text", "text": "Go on."}, isSynthetic=True)
    yield _Control("API key", Status.WRONG_BILLING, [s.init(apiKeySource="key"), answer, end])
    yield _Control("tool on offer", Status.HARNESS_ERROR, [s.init(tools=["Bash"]), answer, end])
    yield _Control("usage limit", Status.USAGE_LIMIT, [start, spent, error])
    yield _Control("another model", Status.WRONG_MODEL, [start, s.says(model="model-2"), end])
    yield _Control("cut at the output limit", Status.NO_ANSWER, [start, answer, cut, answer, end])
    yield _Control("added turn", Status.INCOMPLETE_STREAM, [start, answer, added, answer, end])
    yield _Control("error called a success", Status.PROVIDER_ERROR, [start, answer, error])
    yield from _formatter()


def _formatter() -> Iterator[_Control]:
    schema, start = Expected(formatter=True), s.init(tools=["StructuredOutput"])
    met = s.tool_call("StructuredOutput", {"n": 1})
    missed = s.tool_call("StructuredOutput", {}, is_error=True)
    end = s.result(stop_reason="tool_use", structured_output={"n": 1})
    gave_up = s.result(subtype="error_max_structured_output_retries", is_error=True)
    for name, status, events in (
        ("permitted formatter", Status.ACCEPTED, [start, *met, end]),
        ("second formatter try", Status.ACCEPTED, [start, *missed, *met, end]),
        ("third formatter try", Status.NO_ANSWER, [start, *missed, *missed, *met, end]),
        ("formatter never met", Status.NO_ANSWER, [start, *missed, gave_up]),
        ("tool beside the formatter", Status.TOOL_USE, [start, *s.tool_call("Bash", {}), end]),
    ):
        yield _Control(name, status, events, schema, answer='{"n":1}')
    yield _Control("formatter without a schema", Status.TOOL_USE, [s.init(), *met, end])


def _codex() -> Iterator[_Control]:
    start, answer, end = plain = [s.THREAD, s.MESSAGE, s.COMPLETED]
    yield from _shared(start, answer, end, s.event("error", message="Reconnecting... 1/5"))
    for status, name in _each(_CODEX_ITEMS):
        yield _Control(f"item {name}", status, [start, s.item(name), answer, end])
    for stage in ("item.started", "item.updated"):
        begun = s.item("command_execution") | {"type": stage}
        yield _Control(f"tool in {stage}", Status.TOOL_USE, [start, begun, answer, end])
    for status, name in _each(_CODEX_RECORDS):
        yield _Control(f"session record {name}", status, plain, rollout=s.session(s.record(name)))
    for name, status, message in (
        ("listed warning", Status.ACCEPTED, "Skill descriptions were shortened to fit."),
        ("unlisted warning", Status.UNRECOGNISED_EVENT, "Made up."),
        ("reroute", Status.WRONG_MODEL, "model rerouted: model-1 -> model-2"),
    ):
        yield _Control(name, status, [start, s.item("error", message=message), answer, end])
    for name, status, message in (
        ("usage limit", Status.USAGE_LIMIT, "You've hit your usage limit."),
        ("cut short", Status.NO_ANSWER, "Incomplete response returned, reason: max_output_tokens"),
        ("failed turn", Status.PROVIDER_ERROR, "Made up."),
    ):
        yield _Control(name, status, [start, answer, s.turn_failed(message)])
    error = s.event("error", message="Made up.")
    yield _Control("error in a completed turn", Status.PROVIDER_ERROR, [start, error, answer, end])
    content = [{"text": s.ANSWER}]
    aside = s.record("response_item/message", role="assistant", phase="commentary", content=content)
    yield _Control("only commentary", Status.NO_ANSWER, plain, rollout=s.session(aside))
