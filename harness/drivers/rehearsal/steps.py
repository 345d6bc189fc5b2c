"""What a loopback service can send: a script's reply, or a fault that a test stages."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.canonical import Json, compact
from harness.conversation import Reply, Seen, ToolCall, UsageLimit

Ending = Literal["whole", "cut", "hang"]
Part = str | ToolCall | Json
"""Text, a tool call, or a block or item in the service's own form, which is sent as it is."""

OVERAGE = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-5h-status": "rejected",
    "anthropic-ratelimit-unified-5h-utilization": "1.0",
    "anthropic-ratelimit-unified-overage-status": "allowed",
}
"""The headers of a Claude answer that is paid for because the plan has run out."""


@dataclass(frozen=True)
class Completion:
    parts: Sequence[Part]
    model: str | None = None
    stop: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    end: Ending = "whole"


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "A scripted error."
    kind: str = "api_error"
    headers: Mapping[str, str] = field(default_factory=dict)


Step = Reply | Completion | HttpError


def answer(
    *parts: Part,
    model: str | None = None,
    stop: str | None = None,
    headers: Mapping[str, str] | None = None,
    end: Ending = "whole",
) -> Completion:
    """`stop` is in the service's own words. `cut` and `hang` withhold the completion."""
    return Completion(parts, model, stop, headers or {}, end)


def hang(*parts: Part) -> Completion:
    """Send the parts, then nothing until the client hangs up."""
    return Completion(parts, end="hang")


def cut(*parts: Part) -> Completion:
    """Send the parts, then drop the connection."""
    return Completion(parts, end="cut")


def custom_tool_call(name: str, source: str) -> Json:
    """A free-form Codex call, such as the `exec` that its event stream does not show."""
    return {"type": "custom_tool_call", "name": name, "input": source}


def in_order(*steps: Step) -> Callable[[Seen], Step]:
    """A script that gives one step for each request, and repeats the last."""
    remaining = itertools.chain(steps, itertools.repeat(steps[-1]))
    return lambda _: next(remaining)


def checked(reply: object) -> Reply:
    """Raise for what no model could send, in the same words on every route."""
    if not isinstance(reply, str | dict | ToolCall | UsageLimit):
        raise TypeError(
            f"the script returned {type(reply).__name__}; "
            "return text, a dict, a ToolCall or a UsageLimit"
        )
    if isinstance(reply, dict | ToolCall):
        compact(reply.arguments if isinstance(reply, ToolCall) else reply)
    return reply
