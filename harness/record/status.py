"""What can come of an attempt, and the one table that turns its faults into a status."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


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
    OUT_OF_TURNS = "out-of-turns"
    OUT_OF_TIME = "out-of-time"
    WORKSPACE_FULL = "workspace-full"
    ACCEPTED = "accepted"


AGENT_LIMITS = frozenset({Status.OUT_OF_TURNS, Status.OUT_OF_TIME, Status.WORKSPACE_FULL})

FAILS = AGENT_LIMITS | {Status.TOOL_USE, Status.NO_ANSWER}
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
    OUTAGE = "outage"
    """The call failed for a cause that passes: no connection, an overloaded service, a throttle."""
    UNSERVED = "unserved"
    """An outage or the login failed the call before the model had written anything."""
    FORCED_END = "forced-end"
    ACCOUNT_EMAIL = "account-email"
    AMENDED_CHECK = "amended-check"
    GRADED_LATER = "graded-later"
    """It made no call: it grades the answer that the attempt before it was given."""
    IMITATES_DELIMITER = "imitates-delimiter"
    PAUSED = "paused"
    """The harness was stopped or asleep during the call. That time is left out of the call's."""
    TWO_CHOICES = "two-choices"
    """The answer to a multiple-choice question states more than one letter."""
    NO_SUCH_TOOL = "no-such-tool"
    """An agent called a tool that it does not have. The CLI refused, and the agent went on."""
    ENDED_EARLY = "ended-early"
    """The harness ended an agent that had shown all that its trial asks."""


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
