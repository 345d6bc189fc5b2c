"""What is recorded of an attempt: `started.json` before its call, and `receipt.json` after it.

These types are the format. The JSON Schemas in `docs/format/` are tested against them.
"""

from msgspec import Struct
from msgspec.structs import replace

from harness.canonical import Json
from harness.record.quota import Quota
from harness.record.status import Reason, Status, Usage
from harness.study.grade import Grades, grades_as_json, grades_from_json
from harness.study.manifest import Mode


class Preflight(Struct, frozen=True):
    """What the audit saw the client send."""

    model: str | None
    added: tuple[str, ...]
    offered: tuple[str, ...]


class ClientFacts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A client as it was just before the call. Each gives what it has, and no path or id."""

    name: str
    preflight: Preflight | None
    version: str | None = None
    executable_sha256: str | None = None
    catalogue_sha256: str | None = None
    profile: str | None = None
    login: str | None = None
    environment: tuple[str, ...] | None = None
    managed_settings: bool | None = None
    endpoint: str | None = None
    api_key_env: str | None = None
    requested_model: str | None = None


class JudgeClient(ClientFacts, frozen=True, kw_only=True):
    preflight: Preflight | None = None


class JudgeFacts(Struct, frozen=True, kw_only=True):
    """A judge's calls in one attempt. Where it failed, the receipt's `reasons` say how."""

    provider: str
    client: JudgeClient
    calls: int
    failed: bool
    model: str | None
    usage: Usage
    flags: tuple[str, ...]
    resets_at: int | None
    quota: Quota | None = None
    login_lost: bool


class Requested(Struct, frozen=True):
    model: str | None
    effort: str | None


class Timings(Struct, frozen=True):
    finished_at: str
    elapsed_ms: int | None
    """Of the call alone, without its grading."""


class Started(Struct, frozen=True, kw_only=True):
    format: int
    mode: Mode
    manifest_sha256: str
    provider: str
    trial: str
    attempt: str
    role: str
    about: Json
    answered_by: str
    billing: str
    client: ClientFacts
    requested: Requested
    inputs: dict[str, str]
    inputs_sha256: str
    started_at: str


class Receipt(Started, frozen=True, kw_only=True):
    status: Status
    reasons: tuple[Reason, ...]
    flags: tuple[str, ...]
    tools: tuple[str, ...] | None
    offered_tools: tuple[str, ...]
    model: str | None
    accounting_models: tuple[str, ...]
    events: dict[str, int]
    unknown_fields: tuple[str, ...]
    usage: Usage
    resets_at: int | None
    plan_used_percent: int | None
    quota: Quota | None = None
    login_lost: bool
    turns: int | None
    exit_code: int | None
    stdout_sha256: str | None
    timings: Timings
    outcome: str | None
    judge: JudgeFacts | None
    checks: dict[str, Json]
    """The grades as they are stored. `grades` reads them, and `with_grades` writes them."""
    words: int | None
    files: dict[str, str]
    """The digest of each other file in the attempt's folder."""

    @property
    def grades(self) -> Grades:
        return grades_from_json(self.checks)

    def with_grades(self, grades: Grades) -> "Receipt":
        return replace(self, checks=grades_as_json(grades))


class Ungraded(Struct, frozen=True):
    """`ungraded.json`: all that it takes to finish an attempt with no new call."""

    text: str
    receipt: Receipt
    """As it stood before the grading."""
