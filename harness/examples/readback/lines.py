"""The desk's line format: `DESK1 TYPE id; key=value; ... # remark`."""

import hashlib
import json
import re
from dataclasses import dataclass

from acts import APPROVED, Values

PREFIX = "DESK1"
_NEEDS = {
    "ORDER": ("act", "item"),
    "READBACK": ("re", "act", "item"),
    "GO": ("re",),
    "DONE": ("re",),
    "NEWS": ("item",),
}
_KEYS = {"from", "to", "re", "act", "readback", "digest"}.union(*APPROVED.values())


@dataclass(frozen=True)
class Line:
    type: str
    id: str
    values: Values
    remark: str = ""

    def __str__(self) -> str:
        pairs = "".join(f"; {key}={value}" for key, value in self.values.items())
        return f"{PREFIX} {self.type} {self.id}{pairs}" + (self.remark and f" # {self.remark}")

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()[:12]


def parse(text: str) -> Line:
    """The last line in a text, whatever stands around it. Raises ValueError."""
    if not (found := re.findall(rf"{PREFIX} +([A-Z]+ [^`\n]*)", text)):
        raise ValueError(f"there is no line that starts with {PREFIX} and a type")
    body, _, remark = found[-1].partition(" # ")
    head, *pairs = (part.strip() for part in body.strip("; ").split(";"))
    type_, _, id_ = head.partition(" ")
    if type_ not in _NEEDS:
        raise ValueError(f"{type_} is not a type")
    if not re.fullmatch(r"[a-z]+-\d+", id_):
        raise ValueError(f"{id_!r} is not an id, such as clerk-30")
    values = _values(pairs)
    if missing := [key for key in ("from", "to", *_NEEDS[type_]) if key not in values]:
        raise ValueError(f"a {type_} line needs {', '.join(missing)}")
    return Line(type_, id_, values, remark.strip())


def _values(pairs: list[str]) -> Values:
    values: Values = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if key not in _KEYS or not value:
            raise ValueError(f"{pair!r} is not a known key with a value")
        if key in values:
            raise ValueError(f"{key} comes twice")
        values[key] = value
    return values


def answering(order: Line) -> Line:
    """The READBACK that follows from an order alone: all of it for an echo, else its envelope."""
    asked = order.values
    envelope = {"re": order.id, "from": asked["to"], "to": asked["from"], "digest": order.digest}
    own = [key for key in asked if key not in ("from", "to", "readback")]
    repeated = own if asked.get("readback") == "echo" else ["act", "item"]
    return Line("READBACK", "clerk-29", envelope | {key: asked[key] for key in repeated})
