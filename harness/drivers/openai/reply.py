"""What one response of a chat completions service came to. No I/O."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.canonical import Json, strict_loads
from harness.drivers.failure import Failure, stated_retry
from harness.drivers.openai.error import cause_of, error_in, retry_at
from harness.drivers.protocol import TurnVerdict
from harness.drivers.streams.scrub import scrub
from harness.record.status import Reason, Status, Usage

# Finish reasons, in lower case.
_ENDED = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"}
_CALLING = {"tool_calls", "tool_call", "tool_use", "function_call"}
_BROKEN_OFF = {"error", "network_error", "insufficient_system_resource"}
_NO_ANSWER = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "cut at the model's output limit"),
    **dict.fromkeys(("content_filter", "safety", "sensitive", "recitation"), "filtered"),
    "refusal": "refused",
}

_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")
_REASONING_PARTS = {"thinking", "redacted_thinking", "reasoning", "reasoning_text"}
# Only markers of a model's own template. <thinking> and <reasoning> are what a prompt may ask for.
_MARKERS = {
    "<think>": "</think>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
# Where the template has opened the block, only its end is sent. An answer may also quote that.
_UNOPENED = re.compile(r"(?<![ `'\"])</think>|</think>(?=\n\n)")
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
    "message": {"role", "content", "refusal", "annotations", "tool_calls", "function_call"}
    | {*_REASONING_FIELDS},
}


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    at: float
    """When it came, in Unix seconds."""


@dataclass(frozen=True)
class ApiReply:
    verdict: TurnVerdict
    """Its text is without any reasoning, and may be blank."""
    tool_calls: tuple[Json, ...] = ()
    """To be run and answered, as the service gave them. Only in a reply with no fault."""
    message: Json = field(default_factory=dict)
    """To send back with the results of those calls. Some services need their reasoning in it."""


def failed(status: Status, detail: str, **known: Any) -> ApiReply:
    return ApiReply(TurnVerdict((Reason(status, scrub(detail)),), **known))


def reported(failure: Failure, detail: str, resets_at: int | None = None) -> ApiReply:
    known = {"flags": failure.flags, "login_lost": failure.login_lost, "resets_at": resets_at}
    return failed(failure.status, detail, **known)


def read_reply(response: Response, granted: Collection[str], *, served: bool) -> ApiReply:
    """`served` says whether the model has already written something in this turn."""
    try:
        value = strict_loads(response.body)
    except ValueError:
        text = response.body.decode(errors="replace")
        value = None if text.lstrip().startswith(("<", "{")) else text
    if response.status != 200 or (isinstance(value, dict) and _is_error(value)):
        return _failure(response, error_in(value), served)
    try:
        return _completion(value, granted)
    except (AttributeError, KeyError, TypeError, ValueError):
        return failed(Status.INCOMPLETE_STREAM, "the response is not one chat completion")


def _is_error(body: Json) -> bool:
    return bool(body.get("error")) or body.get("object") == "error"


def _failure(response: Response, error: Json, served: bool) -> ApiReply:
    status, message = response.status, error.get("message", "")
    cause, resets_at = cause_of(status, error), None
    if cause in ("limit", "outage"):
        resets_at = retry_at(response.headers, response.at) or stated_retry(message, response.at)
    if status == 401:  # its message tends to quote a part of the key
        message = "the key was refused"
    elif 300 <= status < 400:
        message = "redirects are not followed"
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    return reported(Failure(cause, served), detail, resets_at)


def _completion(completion: Any, granted: Collection[str]) -> ApiReply:
    (choice,) = completion["choices"]
    finish = str(choice.get("finish_reason")).lower()
    if finish in _BROKEN_OFF or choice.get("error"):
        error = error_in(choice.get("error"))
        failure = Failure(cause_of(200, error) or "outage", served=True)
        return reported(failure, f"the service broke off: {error['message'] or finish}")
    message = choice["message"]
    calls = tuple(message.get("tool_calls") or ())
    names = [_name(call) for call in calls]
    # These two are never asked for. An annotation cites a search that the service ran itself.
    unasked = [field for field in ("function_call", "annotations") if message.get(field)]
    ungranted = [name for name in names if name not in granted] + unasked
    content = _parts(message.get("content"))
    reasons = [
        *(
            Reason(Status.TOOL_USE, scrub(f"a call to {name}, which is not granted"))
            for name in ungranted
        ),
        *_faults(message, content, finish, calling=bool(calls)),
    ]
    parts = {"completion": completion, "choice": choice, "message": message}
    unknown = (f"{at}.{key}" for at, part in parts.items() for key in part.keys() - _FIELDS[at])
    verdict = TurnVerdict(
        text=_without_reasoning("".join(part["text"] for part in content if _is_text(part))),
        tools=tuple(name if name in granted else scrub(name) for name in names + unasked),
        model=_model(completion.get("model")),
        usage=_usage(completion.get("usage") or {}),
        events={"chat.completion": 1},
        unknown_fields=tuple(map(scrub, unknown)),
    )
    kept = {key: message[key] for key in _REASONING_FIELDS if message.get(key) is not None}
    kept |= {"role": "assistant", "content": message.get("content"), "tool_calls": calls}
    return ApiReply(verdict.rejected(*reasons), () if reasons else calls, kept)


def _parts(content: object) -> list[Json]:
    """Without those that are reasoning."""
    parts = [] if content is None else content if isinstance(content, list) else [content]
    typed = (p if isinstance(p, dict) else {"type": "text", "text": p} for p in parts)
    return [p for p in typed if p.get("type") not in _REASONING_PARTS and not p.get("thought")]


def _is_text(part: Json) -> bool:
    return part.get("type") in ("text", "output_text") and isinstance(part.get("text"), str)


def _without_reasoning(text: str) -> str:
    """A block that is never closed leaves no answer."""
    while start := next(filter(text.lstrip().startswith, _MARKERS), None):
        text = text.partition(_MARKERS[start])[2].lstrip()
    if (end := _UNOPENED.search(text)) and "<think>" not in text[: end.start()]:
        return text[end.end() :].lstrip()
    return text


def _name(call: Json) -> str:
    kind = call.get("type") or "function"
    if kind != "function":
        return f"{kind} tool"
    if not isinstance(call["id"], str):
        raise TypeError("a call that cannot be answered")
    return str(call["function"]["name"])


def _faults(message: Json, content: list[Json], finish: str, calling: bool) -> list[Reason]:
    found = []
    if finish in _NO_ANSWER:
        found.append(Reason(Status.NO_ANSWER, f"the answer was {_NO_ANSWER[finish]}"))
    elif finish not in _ENDED and not (calling and finish in _CALLING):
        # With no sound end, an empty answer is not known to be the model's doing.
        return [Reason(Status.INCOMPLETE_STREAM, scrub(f"the finish reason is {finish!r}"))]
    if message.get("refusal") or any(part.get("type") == "refusal" for part in content):
        found.append(Reason(Status.NO_ANSWER, "the model refused"))
    elif not all(map(_is_text, content)):
        found.append(Reason(Status.UNRECOGNISED_EVENT, "the content is not text"))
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
