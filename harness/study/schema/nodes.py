"""Walking a schema, without taking a property called "type" or an enum value for a keyword."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from harness.canonical import Json

Path = tuple[str | int, ...]
# Each is a place, then a cause and its fix. A later check may rely on an earlier one having
# passed, so take only the first.
Faults = Iterator[tuple[Path, str]]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NAMED = words("properties patternProperties $defs definitions dependentSchemas dependencies")
_NESTED = words(
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties "
    "unevaluatedProperties propertyNames allOf anyOf oneOf not if then else"
)


def children(node: Json) -> Iterator[tuple[Path, Any]]:
    """The schemas directly inside this one, `true` and `false` among them."""
    for keyword, value in node.items():
        if keyword in _NAMED and isinstance(value, dict):
            yield from (((keyword, name), child) for name, child in value.items())
        elif keyword in _NESTED and isinstance(value, list):
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in _NESTED:
            yield (keyword,), value


def nodes(node: Any, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Every schema object, outermost first."""
    if isinstance(node, dict):
        yield path, node
        for step, child in children(node):
            yield from nodes(child, path + step)


def targets(schema: Json) -> dict[Path, Path | None]:
    """For each schema with a `$ref`, where in this file it points; None if nowhere."""
    places = {("#", *map(str, path)): path for path, _ in nodes(schema)}

    def follow(reference: str) -> Path | None:
        steps = unquote(reference).split("/")
        return places.get(tuple(step.replace("~1", "/").replace("~0", "~") for step in steps))

    return {path: follow(str(node["$ref"])) for path, node in nodes(schema) if "$ref" in node}


def patterns(node: Json) -> list[str]:
    return [*node.get("patternProperties", ()), *([node["pattern"]] if "pattern" in node else [])]


def spell(path: Path) -> str:
    """As a JSON path: $.properties.claims.anyOf[0]"""
    steps = (f".{s}" if re.fullmatch(r"[$A-Za-z_]\w*", str(s)) else f"[{s!r}]" for s in path)
    return "$" + "".join(steps)
