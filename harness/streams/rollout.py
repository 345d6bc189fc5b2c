"""Codex's session file, which shows what its stream hides: tool calls, the model, phases."""

from dataclasses import dataclass, field

from harness.canonical import Json
from harness.streams.allowlist import Allowlist
from harness.streams.expected import Expected
from harness.streams.lines import Line, as_object, as_text, joined_text
from harness.streams.reader import FAULTS
from harness.streams.scrub import scrub
from harness.streams.verdict import Status

CALL_SIGNS = (b'_call"', b'"call_id"')
"""A record of a call holds one of these, even if its type is new."""


@dataclass
class Rollout:
    """What the records of one turn come to."""

    allowlist: Allowlist
    expected: Expected
    tools: list[str] = field(default_factory=list)
    faults: list[tuple[Status, str]] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    phases: dict[str, str] = field(default_factory=dict)
    """The phase of the latest message with each text."""
    cut_results: int = 0
    """How many tool results, as the model got them, bear the mark of having been shortened."""
    limits: Json = field(default_factory=dict)
    legible: bool = True
    ended: bool = False

    @property
    def whole(self) -> bool:
        return self.legible and self.ended and bool(self.models)

    def take(self, line: Line) -> None:
        self.legible &= line.event is not None and line.rivals is None
        if line.event is None:
            return
        payload, table = as_object(line.event.get("payload")), self.allowlist.rollout
        category = "/".join(filter(None, (line.event["type"], as_text(payload.get("type")))))
        kind = table.get(category) or table.get(line.event["type"])
        if kind is None and (category.endswith("_call") or "call_id" in payload):
            kind = "tool-use"
        if kind in ("call", "tool-use"):
            self._call(payload, category, may_be_granted=kind == "call")
        elif kind is None:
            self.legible = False
            self.faults.append((Status.UNRECOGNISED_EVENT, f"unknown session record: {category}"))
        elif kind in FAULTS:
            self.faults.append((Status(kind), f"the session file shows {category}"))
        else:
            self._read(kind, payload)

    def _read(self, kind: str, payload: Json) -> None:
        match kind:
            case "context":
                if (model := as_text(payload.get("model"))) and model not in self.models:
                    self.models.append(model)
            case "message" if payload.get("role") == "assistant":
                self.phases[joined_text(payload.get("content"))] = as_text(payload.get("phase"))
            case "call-result":
                output = joined_text(payload.get("output"))
                self.cut_results += self.allowlist.says("preview", output)
            case "plan":
                self.limits = as_object(payload.get("rate_limits")) or self.limits
            case "completion":
                self.ended = True

    def _call(self, payload: Json, category: str, *, may_be_granted: bool) -> None:
        parts = (as_text(payload.get("namespace")).rstrip("_"), as_text(payload.get("name")))
        name = "__".join(filter(None, parts)) or category.rpartition("/")[2]
        tool = self.expected.study_tool(name) if may_be_granted else None
        self.tools.append(tool or scrub(name))
        if not tool:
            detail = f"the session file shows {name}, which the study did not grant"
            self.faults.append((Status.TOOL_USE, detail))
