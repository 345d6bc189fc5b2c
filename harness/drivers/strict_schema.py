"""What OpenAI's strict structured outputs refuse. Codex passes a schema on without a look."""

import re
from collections.abc import Iterator
from typing import Any

from harness.canonical import Json
from harness.study.schema import (
    Faults,
    Path,
    children,
    formatter_faults,
    nodes,
    spell,
    targets,
    words,
)

KEYWORDS = words(
    "$schema $id $comment $ref $defs definitions title description examples type enum const "
    "anyOf properties required additionalProperties items minItems maxItems pattern format "
    "minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
)
_FORMATS = words("date-time time date duration email hostname ipv4 ipv6 uuid")
_DEFINITIONS = ("$defs", "definitions")
_MAX_LEVELS = 10
_ESCAPE_OR_CLASS = re.compile(r"\\[^1-9]|\[(?:\\.|[^\]\\])*\]")
_LOOKS_AROUND = re.compile(r"\(\?(<?[=!]|P=)|\\[1-9]")


def faults(schema: Json) -> Faults:
    yield from formatter_faults(schema, KEYWORDS)
    for path, node in nodes(schema):
        for check in (_typing_faults, _object_faults, _string_faults, _literal_faults):
            yield from ((path, fault) for fault in check(node))
    yield from _size_faults(schema)
    yield from _nesting_faults(schema)


def _typing_faults(node: Json) -> Iterator[str]:
    if "$ref" in node and len(node) > 1:
        yield "$ref may have no other keyword beside it. Move the others to its target"
    if not re.fullmatch(r"#(/(\$defs|definitions)/[^/]+)?", node.get("$ref", "#")):
        yield '$ref may point only to "#" or "#/$defs/NAME". Move its target there'
    if not node.keys() & {"type", "anyOf", "$ref"}:
        yield 'every value needs a type. Add one, such as "type": "string"'
    if "array" in node.get("type", ()) and "items" not in node:
        yield 'every array needs a schema for its items. Add "items"'
    for step, child in children(node):
        if isinstance(child, bool) and step != ("additionalProperties",):
            yield f"every value needs a type. Give {spell(step)[2:]} one"


def _object_faults(node: Json) -> Iterator[str]:
    if "object" not in node.get("type", ()) and "properties" not in node:
        return
    if node.get("additionalProperties") is not False:
        yield 'every object must be closed. Add "additionalProperties": false'
    if "properties" not in node:
        yield 'every object must list its keys. Add "properties"'
    for name in sorted(node["properties"].keys() ^ set(node.get("required", ()))):
        yield (
            f'{name!r} must be in both "properties" and "required". Add it; for an optional '
            'value, allow null, as in "type": ["string", "null"]'
        )


def _string_faults(node: Json) -> Iterator[str]:
    if "format" in node and node["format"] not in _FORMATS:
        yield f"the format {node['format']!r} is not supported. Remove it"
    if _LOOKS_AROUND.search(_ESCAPE_OR_CLASS.sub("_", node.get("pattern", ""))):
        yield "a pattern may not look ahead, look behind or refer back. Simplify it"


def _literal_faults(node: Json) -> Iterator[str]:
    from jsonschema import Draft7Validator

    for value in [*_literals(node), *node.get("properties", ())]:
        if isinstance(value, dict | list) or re.search('["\n]', str(value)):
            yield (
                f"{value!r} cannot be a name, enum or const value, which may hold no double "
                "quote, line break, list or object. Replace it"
            )
    own = Draft7Validator({key: node[key] for key in ("type", "pattern") if key in node})
    for value in _literals(node):
        if not own.is_valid(value):
            yield f"the value {value!r} does not fit the type or pattern beside it. Correct one"


def _literals(node: Json) -> list[Any]:
    return [*node.get("enum", ()), *([node["const"]] if "const" in node else [])]


def _size_faults(schema: Json) -> Faults:
    properties = choices = characters = 0
    for path, node in nodes(schema):
        names = [name for key in ("properties", *_DEFINITIONS) for name in node.get(key, ())]
        length = sum(len(str(value)) for value in _literals(node))
        properties += len(node.get("properties", ()))
        choices += len(node.get("enum", ()))
        characters += length + sum(map(len, names))
        if len(node.get("enum", ())) > 250 and length > 15_000:
            yield path, "an enum of over 250 values is limited to 15,000 characters. Shorten it"
    for count, limit, what in (
        (properties, 5_000, "properties"),
        (choices, 1_000, "enum values"),
        (characters, 120_000, "characters in names, enum and const values"),
    ):
        if count > limit:
            yield (), f"it has {count:,} {what}, and the limit is {limit:,}. Use fewer"


def _nesting_faults(schema: Json) -> Faults:
    """Counts objects through `$ref` too. Recursion is allowed, and counts once."""
    found, references = dict(nodes(schema)), targets(schema)
    seen: set[tuple[Path, int]] = set()
    pending: list[tuple[Path, int, frozenset[Path]]] = [((), 0, frozenset())]
    while pending:
        path, level, above = pending.pop()
        if path not in found or path in above or (path, level) in seen:
            continue
        seen.add((path, level))
        level += "properties" in found[path]
        if level > _MAX_LEVELS:
            yield path, f"objects are nested more than {_MAX_LEVELS} deep. Flatten them"
        inner = [path + step for step, _ in children(found[path]) if step[0] not in _DEFINITIONS]
        if (target := references.get(path)) is not None:
            inner.append(target)
        pending += [(child, level, above | {path}) for child in inner]
