"""What one turn came to, and the one table that turns its faults into a status."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from harness.conversation import ToolCall, ToolResult


class Status(StrEnum):
    """In order of precedence: of all that apply, the first decides."""

    WRONG_BILLING = "wrong-billing"
    TOOL_USE = "tool-use"
    INTERRUPTED = "interrupted"
    TIMEOUT = "timeout"
    OUTPUT_LIMIT = "output-limit"
    HARNESS_ERROR = "harness-error"
    USAGE_LIMIT = "usage-limit"
    WRONG_MODEL = "wrong-model"
    NO_ANSWER = "no-answer"
    PROVIDER_ERROR = "provider-error"
    INCOMPLETE_STREAM = "incomplete-stream"
    UNRECOGNISED_EVENT = "unrecognised-event"
    ACCEPTED = "accepted"


FAILS = frozenset({Status.TOOL_USE, Status.NO_ANSWER})
"""The model's own doing: the trial counts, as a failure of every check."""

COUNTS = FAILS | {Status.ACCEPTED}

STOPS = frozenset({Status.WRONG_BILLING, Status.HARNESS_ERROR, Status.UNRECOGNISED_EVENT})
"""As any reason of an attempt, these stop its provider in a sweep."""

_PRECEDENCE = list(Status)


def deciding(statuses: Iterable[Status]) -> Status:
    """The status of a turn whose faults these are."""
    return min(statuses, key=_PRECEDENCE.index, default=Status.ACCEPTED)


class Flag(StrEnum):
    """Worth knowing about an attempt, but no ground to reject it."""

    WARNING = "cli-warning"
    RETRY_NOTICE = "retry-notice"
    FORMATTER_RETRY = "formatter-retry"
    OVERAGE = "overage"
    FORCED_END = "forced-end"
    ACCOUNT_EMAIL = "account-email"
    AMENDED_CHECK = "amended-check"
    IMITATES_DELIMITER = "imitates-delimiter"


@dataclass(frozen=True)
class Reason:
    """One thing that was wrong. `detail` is stored, so it is short and scrubbed."""

    status: Status
    detail: str


@dataclass(frozen=True)
class Usage:
    """Of one turn, never a running total. None is "not reported".

    `input_tokens` is the whole prompt, of which `cached_input_tokens` were read from a cache.
    """

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    output_tokens: int | None = None
    cost_microusd: int | None = None


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[Reason, ...] = ()
    text: str | None = None
    """The whole answer. With the formatter, the JSON that it was given."""
    tools: tuple[str, ...] | None = None
    """The name in each tool call, granted or not, the formatter apart; None if unknown."""
    calls: tuple[tuple[ToolCall, ToolResult], ...] = ()
    """The calls to granted tools as the client showed them, to compare with the harness's log."""
    offered: tuple[str, ...] = ()
    """Tools that the client offered although the study granted none of them."""
    model: str | None = None
    """The model that answered; for Codex, which does not say, the one that was asked for."""
    accounting_models: tuple[str, ...] = ()
    usage: Usage = Usage()
    events: Mapping[str, int] = field(default_factory=dict)
    unknown_fields: tuple[str, ...] = ()
    flags: frozenset[Flag] = frozenset()
    resets_at: int | None = None
    """When a spent plan resets, in Unix seconds."""
    plan_used_percent: int | None = None
    login_lost: bool = False

    @property
    def status(self) -> Status:
        return deciding(reason.status for reason in self.reasons)

    def flagged(self, flags: Set[Flag]) -> "Verdict":
        return replace(self, flags=self.flags | flags) if flags else self

    def rejected(self, *reasons: Reason, **changes: Any) -> "Verdict":
        """With further faults, if any. No answer is kept from a turn that has one."""
        every = self.reasons + reasons
        if not (every or changes):
            return self
        return replace(self, reasons=every, text=None if every else self.text, **changes)
