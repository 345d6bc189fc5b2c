"""What one response of a chat completions service came to. No I/O."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from harness.canonical import Json, strict_loads
from harness.drivers.protocol import TurnVerdict
from harness.drivers.streams.scrub import scrub
from harness.record.status import Reason, Status, Usage

_SPENT = {"insufficient_quota", "billing_hard_limit_reached"}
_NO_ANSWER = {"length": "cut at the model's output limit", "content_filter": "filtered"}
_FIELDS = {
    "completion": {
        "id",
        "object",
        "created",
        "model",
        "choices",
        "usage",
        "service_tier",
        "system_fingerprint",
    },
    "choice": {"index", "message", "finish_reason", "logprobs"},
    "message": {"role", "content", "refusal", "annotations", "tool_calls", "function_call"},
}


@dataclass(frozen=True)
class ApiReply:
    verdict: TurnVerdict
    tool_calls: tuple[Json, ...] = ()
    """To be run and answered, as the service gave them. Only in a reply with no fault."""


def failed(status: Status, detail: str, **known: Any) -> ApiReply:
    return ApiReply(TurnVerdict((Reason(status, scrub(detail)),), **known))


def read_reply(status: int, body: bytes, granted: Collection[str]) -> ApiReply:
    try:
        value = strict_loads(body)
    except ValueError:
        value = None
    error = value.get("error") if isinstance(value, dict) else None
    if status != 200 or error:
        return _failure(status, error)
    try:
        return _completion(value, granted)
    except (AttributeError, KeyError, TypeError, ValueError):
        return failed(Status.INCOMPLETE_STREAM, "the response is not one chat completion")


def _failure(status: int, error: object) -> ApiReply:
    if status == 401:  # its message tends to quote a part of the key
        return failed(Status.PROVIDER_ERROR, "HTTP 401: the key was refused", login_lost=True)
    fields = error if isinstance(error, dict) else {"message": error}
    spent = status == 402 or _SPENT & {str(fields.get("code")), str(fields.get("type"))}
    cause = "redirects are not followed" if 300 <= status < 400 else fields.get("message")
    detail = f"HTTP {status}: {cause}" if cause else f"HTTP {status}"
    return failed(Status.USAGE_LIMIT if spent else Status.PROVIDER_ERROR, detail)


def _completion(completion: Json, granted: Collection[str]) -> ApiReply:
    (choice,) = completion["choices"]
    message = choice["message"]
    calls = tuple(message.get("tool_calls") or ())
    names = [_name(call) for call in calls]
    # These two are never asked for. An annotation cites a search that the service ran itself.
    unasked = [field for field in ("function_call", "annotations") if message.get(field)]
    ungranted = [name for name in names if name not in granted] + unasked
    reasons = [
        *(
            Reason(Status.TOOL_USE, scrub(f"a call to {name}, which is not granted"))
            for name in ungranted
        ),
        *_faults(message, choice.get("finish_reason"), calling=bool(calls)),
    ]
    parts = {"completion": completion, "choice": choice, "message": message}
    unknown = (f"{at}.{key}" for at, part in parts.items() for key in part.keys() - _FIELDS[at])
    verdict = TurnVerdict(
        text=message.get("content"),
        tools=tuple(name if name in granted else scrub(name) for name in names + unasked),
        model=_model(completion.get("model")),
        usage=_usage(completion.get("usage") or {}),
        events={"chat.completion": 1},
        unknown_fields=tuple(map(scrub, unknown)),
    )
    return ApiReply(verdict.rejected(*reasons), () if reasons else calls)


def _name(call: Json) -> str:
    kind = call.get("type") or "function"
    if kind != "function":
        return f"{kind} tool"
    if not isinstance(call["id"], str):
        raise TypeError("a call that cannot be answered")
    return str(call["function"]["name"])


def _faults(message: Json, finish: object, calling: bool) -> list[Reason]:
    content, found = message.get("content"), []
    if finish in _NO_ANSWER:
        found.append(Reason(Status.NO_ANSWER, f"the answer was {_NO_ANSWER[str(finish)]}"))
    elif finish != "stop" and not (calling and finish == "tool_calls"):
        # With no sound end, an empty answer is not known to be the model's doing.
        return [Reason(Status.INCOMPLETE_STREAM, scrub(f"the finish reason is {finish!r}"))]
    if message.get("refusal"):
        found.append(Reason(Status.NO_ANSWER, "the model refused"))
    elif not isinstance(content, str | None):
        found.append(Reason(Status.UNRECOGNISED_EVENT, "the content is not text"))
    elif not (calling or (content or "").strip()):
        found.append(Reason(Status.NO_ANSWER, "the answer is empty"))
    return found


def _model(name: object) -> str | None:
    if not (isinstance(name, str) and name):
        return None
    # A local server may name its model by a path, which must not enter the record.
    return name.rstrip("/").rpartition("/")[2] if name.startswith("/") else name


def _usage(usage: Json) -> Usage:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    counts = (usage.get("prompt_tokens"), cached, usage.get("completion_tokens"))
    return Usage(*(n if type(n) is int and n >= 0 else None for n in counts))
