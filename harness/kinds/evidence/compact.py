"""The compact form of a package: repeated values move to a dictionary, and nothing is lost."""

import json
import re
from collections import Counter
from typing import Any

from harness.canonical import Json, sha256, strict_loads
from harness.errors import InputError, VerificationError

SCHEMA = "trial-harness-compact.v1"
LARGEST = 32 << 20
"""No packet expands to more bytes than this."""
_DEEPEST = 96
_SPACE = " \t\r\n"
_POOLED = (
    'The package is in "package". Read each object {{"{key}": ID}} as the entry ID of "values", '
    "which may hold such objects too. Quote and cite the values, never the IDs."
)
_VERBATIM = 'The package is the JSON document in the string "text".'


def compress(package: bytes) -> bytes:
    """A packet that tells its reader how to decode it, and that `expand` turns back exactly."""
    if len(package) > LARGEST:
        raise InputError(f"a package of over {LARGEST:,} bytes has no compact form; cut it down")
    try:
        text = package.decode()
        value = strict_loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InputError(f"only JSON in UTF-8 has a compact form: {error}") from None
    packet: Json = {"schema": SCHEMA, "bytes": len(package), "sha256": sha256(package)}
    layout = _layout(text, value) if _depth(value) <= _DEEPEST else None
    if layout is None:  # spaced by hand, or spelt in a way that parsing forgets
        return _encoded(_dumps(packet | {"reading": _VERBATIM, "text": text}))
    key, tight = "$value", _dumps(value)
    while f'"{key}":' in tight:
        key += "_"
    pool = _Pool(value, key)
    body = pool.replaced(value)
    packet |= {"reading": _POOLED.format(key=key), "key": key, "layout": layout}
    return _encoded(_dumps(packet | {"values": pool.values, "package": body}))


def expand(packet: bytes) -> bytes:
    """The original bytes. Raises VerificationError for a packet that is damaged in any way."""
    try:
        fields = strict_loads(packet)
        if not isinstance(fields, dict) or fields.get("schema") != SCHEMA:
            raise ValueError(f"it is not a {SCHEMA} packet")
        if not 0 <= fields["bytes"] <= LARGEST:
            raise ValueError(f"it would expand to more than {LARGEST:,} bytes")
        data = _encoded(fields["text"] if "text" in fields else _unpooled(fields))
        if (len(data), sha256(data)) != (fields["bytes"], fields["sha256"]):
            raise ValueError("it does not expand to the size and digest that it records")
    except ValueError as error:
        raise VerificationError(f"the compact package is damaged: {error}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise VerificationError("the compact package is damaged: a field is malformed") from None
    return data


def _dumps(value: object) -> str:
    """As `canonical.compact`, but keys keep their order, which is part of the original bytes."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _children(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [child for item in level for child in _children(item)]:
        depth += 1
    return depth


def _layout(text: str, value: object) -> Json | None:
    """How the text departs from the tightest form, if a JSON writer's options can say it."""
    body = text.removeprefix("\ufeff").strip(_SPACE)
    before, _, after = text.partition(body)
    indented = re.match(r"[\[{](\r?\n)([ \t]*)", body)
    frame: Json = {"before": before, "after": after}
    if indented:
        frame |= {"crlf": indented[1] == "\r\n", "indent": indented[2]}
    for escaped in (False, True):
        for separators in (None, [",", ": "], [", ", ": "], [",", " : "]):
            options = frame | {"ascii": escaped, "separators": separators}
            layout = {name: x for name, x in options.items() if x or name == "indent"}
            if _encoded(_written(value, layout, len(text))) == text.encode():
                return layout
    return None


def _written(value: object, layout: Json, most: int) -> str:
    """The value in that layout, abandoned once it passes `most` characters."""
    if not isinstance(layout.get("indent", ""), str):
        raise ValueError("its indent is not text")
    comma, colon = layout.get("separators", (",", ":"))
    encoder = json.JSONEncoder(
        ensure_ascii=layout.get("ascii", False),
        indent=layout.get("indent"),
        separators=(comma, colon),
    )
    pieces = []
    for piece in encoder.iterencode(value):
        pieces.append(piece.replace("\n", "\r\n") if layout.get("crlf") else piece)
        if (most := most - len(piece)) < 0:
            break
    return "".join([layout.get("before", ""), *pieces, layout.get("after", "")])


class _Pool:
    """Moves a value to the dictionary where its repeats cost more than the references would."""

    def __init__(self, root: object, key: str) -> None:
        self.values: Json = {}
        self._key = key
        self._ids: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._count(root)

    def _count(self, value: object) -> None:
        text = _dumps(value)
        self._counts[text] += 1
        # Once a value is pooled, what it holds is written only once.
        if not self._pays(text):
            for child in _children(value):
                self._count(child)

    def _pays(self, text: str) -> bool:
        uses, reference = self._counts[text], len(self._key) + 12
        return (uses - 1) * len(text) > (uses + 1) * reference and len(text) >= 64

    def replaced(self, value: object) -> object:
        text = _dumps(value)
        if not self._pays(text):
            return self._within(value)
        if text not in self._ids:
            self._ids[text] = f"v{len(self._ids)}"
            self.values[self._ids[text]] = self._within(value)
        return {self._key: self._ids[text]}

    def _within(self, value: object) -> object:
        if isinstance(value, dict):
            return {name: self.replaced(item) for name, item in value.items()}
        return [self.replaced(item) for item in value] if isinstance(value, list) else value


def _unpooled(fields: Json) -> str:
    resolver = _Resolver(fields["values"], fields["key"])
    value, size = resolver.resolved(fields["package"])
    if unused := sorted(fields["values"].keys() - resolver.done.keys()):
        raise ValueError(f"the entry {unused[0]!r} is never used")
    if size > fields["bytes"]:
        raise ValueError("it would expand to more than the size that it records")
    return _written(value, fields["layout"], fields["bytes"])


class _Resolver:
    """Resolves each entry once and shares it, so a bomb is measured without being built."""

    def __init__(self, values: Json, key: str) -> None:
        self.done: dict[str, tuple[object, int]] = {}
        self._values, self._key = values, key
        self._open: set[str] = set()

    def resolved(self, value: object) -> tuple[object, int]:
        """The value without references, and the fewest bytes that it could be written in."""
        if isinstance(value, dict) and value.keys() == {self._key}:
            return self._entry(value[self._key])
        parts = [self.resolved(child) for child in _children(value)]
        items, size = [item for item, _ in parts], 1 + sum(size for _, size in parts)
        if isinstance(value, dict):
            return dict(zip(value, items, strict=True)), size + sum(map(len, value))
        if isinstance(value, list):
            return items, size
        return value, len(value) if isinstance(value, str) else 1

    def _entry(self, name: str) -> tuple[object, int]:
        if name not in self.done:
            if name not in self._values:
                raise ValueError(f"the entry {name!r} is missing")
            if name in self._open:
                raise ValueError(f"the entry {name!r} contains itself")
            self._open.add(name)
            self.done[name] = self.resolved(self._values[name])
        return self.done[name]
