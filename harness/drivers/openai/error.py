"""What an endpoint's error means. Compatible servers each have a shape of their own for it."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from harness.canonical import Json
from harness.drivers.streams.allowlist import Cause
from harness.drivers.streams.lines import as_object, as_text

# Each is matched against the error's code, its type and its message.
_SPENT = re.compile(
    r"(?i)insufficient_(quota|balance)|billing_(hard_limit_reached|not_active|error)"
    r"|usage_(limit_reached|not_included)|(spend|usage)_limit_exceeded|exceeded_current_quota"
    r"|credit.balance.(exhausted|is too low)"
)
_REFUSED = re.compile(
    r"(?i)\b(cyber|bio)_policy|policy_?violation|content_filter\b|data_inspection_failed"
    r"|(was|been) flagged (as|for)|Invalid prompt: .*(flagged|safety reasons|usage polic)"
    r"|blocked by content filtering|Content Exists Risk"
)
_PASSING = frozenset({408, 429, 500, 502, 503, 504, *range(520, 525), 529})
_LONGEST_WAIT_SECONDS = 10**7


def error_in(body: object) -> Json:
    """The object with the error's message and code, wherever in the body it lies."""
    if isinstance(body, list):
        return error_in(body[0]) if body else {}
    if not isinstance(body, dict):
        return {"message": as_text(body)}
    inner = next(filter(None, map(body.get, ("error", "errors", "detail", "message"))), None)
    found = error_in(inner) if inner else {}
    # Beside a message, a bare `error` is the error's name.
    message = as_text(body.get("message")) or as_text(found.get("message") or body.get("msg"))
    return {"type": as_text(inner)} | body | found | {"message": message}


def cause_of(status: int, error: Json) -> Cause | None:
    said = " ".join(as_text(error.get(key)) for key in ("code", "type", "message"))
    said += " " + as_text(as_object(error.get("innererror")).get("code"))
    if status == 200 and type(error.get("code")) is int:  # a gateway passes on another's failure
        status = error["code"]
    if status == 402 or _SPENT.search(said):
        return "limit"
    if status == 401:
        return "login"
    if status in _PASSING:
        return "outage"
    return "no-answer" if _REFUSED.search(said) else None


def retry_at(headers: Mapping[str, str], now: float) -> int | None:
    """The Unix time that Retry-After names, as a delay or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (delay := float(headers[name]) * unit) < _LONGEST_WAIT_SECONDS:
                return math.ceil(now + delay)
    with suppress(KeyError, ValueError, OverflowError):
        return max(int(parsedate_to_datetime(headers["retry-after"]).timestamp()), 0)
    return None
