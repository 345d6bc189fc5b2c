"""Answer schemas: read one, and refuse before any call what a client or its service would."""

import json
import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from harness.canonical import Json, strict_loads
from harness.errors import InputError
from harness.study.text import decode

_Path = tuple[str | int, ...]
_Faults = Iterator[tuple[_Path, str]]

_MAX_BYTES = 1 << 20
_MAX_DEPTH = 100
_MAX_ARGUMENT = 120_000  # Claude Code takes the schema as one argument; Linux allows 128 KiB


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NAMED = _words("properties patternProperties $defs definitions dependentSchemas dependencies")
_NESTED = _words(
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties "
    "unevaluatedProperties propertyNames allOf anyOf oneOf not if then else"
)
_STRICT_KEYWORDS = _words(
    "$schema $id $comment $ref $defs definitions title description default examples type enum "
    "const anyOf properties required additionalProperties items minItems maxItems pattern format "
    "minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
)
_STRICT_FORMATS = _words("date-time time date duration email hostname ipv4 ipv6 uuid")
_CLAUDE_KEYWORDS = _STRICT_KEYWORDS | _words(
    "allOf oneOf not if then else contains uniqueItems patternProperties propertyNames "
    "minProperties maxProperties deprecated readOnly writeOnly contentMediaType contentEncoding "
    "contentSchema"
)


def read_schema(data: bytes, file: str) -> Json:
    """A valid JSON Schema that can check any answer without the network."""
    if len(data) > _MAX_BYTES:
        raise InputError(f"{file}: a schema is limited to 1 MiB. Shorten it.")
    text, warnings = decode(data, file)
    if warnings:  # the encoding was a guess, and a wrong one would change the allowed answers
        raise InputError(f"{file}: JSON must be UTF-8, and this is not. Save it as UTF-8.")
    try:
        schema = strict_loads(text)
    except ValueError as error:
        raise InputError(f"{file}: this is not valid JSON: {error}. Correct it.") from None
    if not isinstance(schema, dict):
        raise InputError(f'{file}: a schema is a JSON object. Start from {{"type": "object"}}.')
    for path, fault in _faults(schema):
        raise InputError(f"{file}, at {_spell(path)}: {fault}.")
    return schema


def vet_schema(schema: Json, file: str, *, client: str, provider: str) -> None:
    """Refuse a schema from `read_schema` that this client could not use in `formatter` mode."""
    for path, fault in _formatter_faults(schema, client):
        raise InputError(
            f"{file}, at {_spell(path)}: {provider} cannot use this schema: {fault}. "
            'Or set answer_mode = "direct", which takes any schema.'
        )


def _spell(path: _Path) -> str:
    steps = (f".{s}" if re.fullmatch(r"[$A-Za-z_]\w*", str(s)) else f"[{s!r}]" for s in path)
    return "$" + "".join(steps)


def _children(node: Json) -> Iterator[tuple[_Path, Any]]:
    for keyword, value in node.items():
        if keyword in _NAMED and isinstance(value, dict):
            yield from (((keyword, name), child) for name, child in value.items())
        elif keyword in _NESTED and isinstance(value, list):
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in _NESTED:
            yield (keyword,), value


def _nodes(node: Any, path: _Path = ()) -> Iterator[tuple[_Path, Json]]:
    """Each schema object, outermost first. A property called "type" is not taken for a keyword."""
    if isinstance(node, dict):
        yield path, node
        for step, child in _children(node):
            yield from _nodes(child, path + step)


def _patterns(node: Json) -> list[str]:
    return [*node.get("patternProperties", ()), *([node["pattern"]] if "pattern" in node else [])]


def _faults(schema: Json) -> _Faults:
    """Each step relies on those before it, so take the first fault only."""
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import best_match

    level: list[Any] = [schema]
    for _ in range(_MAX_DEPTH):
        groups = (v.values() if isinstance(v, dict) else v for v in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        yield (), f"it is past the limit of {_MAX_DEPTH} levels of nesting. Flatten it"
    if not isinstance(schema.get("$schema", ""), str):
        yield ("$schema",), "this must be the address of a draft. Correct or remove it"
    draft = validators.validator_for(schema, default=Draft202012Validator)
    if error := best_match(draft(draft.META_SCHEMA).iter_errors(schema)):
        yield tuple(error.path), f"this is not valid JSON Schema: {error.message[:200]}. Correct it"
    for path, node in _nodes(schema):
        for pattern in _patterns(node):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as reason:
                yield path, f"Python cannot compile the pattern {pattern!r}: {reason}. Correct it"
    yield from _reference_faults(schema)


def _reference_faults(schema: Json) -> _Faults:
    nodes = dict(_nodes(schema))
    places = {tuple(map(str, path)): path for path in nodes}
    # From each schema to those that apply to the same value, where a cycle would never end.
    leads: dict[_Path, set[_Path]] = {}
    for path, node in nodes.items():
        for keyword in ("$dynamicRef", "$recursiveRef", *(("$id", "$schema") if path else ())):
            if keyword in node:
                yield path, f"{keyword} is not supported here. Remove it, and use a plain $ref"
        same = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
        leads[path] = {path + step for step, _ in _children(node) if step[0] in same}
        if "$ref" in node:
            start, *steps = unquote(str(node["$ref"])).split("/")
            target = tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)
            if start != "#" or target not in places:
                fix = 'Put that schema under $defs, and write "#/$defs/NAME"'
                yield path, f"$ref {node['$ref']!r} points to no schema in this file. {fix}"
            leads[path].add(places[target])
    try:
        TopologicalSorter(leads).prepare()
    except CycleError as cycle:
        yield cycle.args[1][0], "$ref leads back here without end. Remove the loop"


def _formatter_faults(schema: Json, client: str) -> _Faults:
    if schema.get("type") != "object":
        yield (), 'the root must have "type": "object". Wrap the answer in a property'
    for keyword in ("anyOf", "oneOf", "allOf", "enum", "not"):
        if keyword in schema:
            yield (), f"the root may not use {keyword}. Move it into a property"
    node_faults = _claude_faults if client == "claude" else _strict_faults
    known = _CLAUDE_KEYWORDS if client == "claude" else _STRICT_KEYWORDS
    for path, node in _nodes(schema):
        for keyword in sorted(node.keys() - known):
            fix = "Use anyOf" if keyword == "oneOf" else "Remove it"
            yield (*path, keyword), f"the keyword {keyword!r} is not supported. {fix}"
        if isinstance(node.get("items"), list):
            yield (*path, "items"), "a list of item schemas is not supported. Use an object"
        yield from ((path, fault) for fault in node_faults(node))
    yield from _claude_limits(schema) if client == "claude" else _strict_limits(schema)


def _claude_faults(node: Json) -> Iterator[str]:
    """What Claude Code's validator, Ajv in strict mode, refuses to compile."""
    import regress

    if ("if" in node) != ("then" in node or "else" in node):
        yield '"if" and "then" or "else" work only together. Add the missing one'
    for pattern in _patterns(node):
        try:
            regress.Regex(pattern, "u")
        except (regress.RegressError, UnicodeError) as reason:
            yield (
                f"the pattern {pattern!r} is not valid in JavaScript's Unicode mode ({reason}). "
                "Use syntax that Python and JavaScript share"
            )
    for pattern in node.get("patternProperties", ()):
        for name in filter(re.compile(pattern).search, node.get("properties", ())):
            yield f"the property {name!r} also matches patternProperties. Keep them apart"


def _claude_limits(schema: Json) -> _Faults:
    from jsonschema import Draft7Validator

    for error in Draft7Validator(Draft7Validator.META_SCHEMA).iter_errors(schema):
        yield tuple(error.path), f"it must be valid in draft 7: {error.message[:200]}. Correct it"
    for name in schema.get("properties", ()):
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            rule = "a top-level name is 1 to 64 ASCII letters, digits, _, . or -. Rename it"
            yield ("properties", name), rule
    if len(json.dumps(schema)) > _MAX_ARGUMENT:
        yield (), f"it is longer than {_MAX_ARGUMENT:,} bytes. Shorten it"


def _strict_faults(node: Json) -> Iterator[str]:
    """What OpenAI's strict structured outputs refuse."""
    if "$ref" in node and len(node) > 1:
        yield "$ref may have no other keyword beside it. Move them to its target"
    if not node.keys() & {"type", "anyOf", "$ref"}:
        yield 'every value needs a type. Add one, such as "type": "string"'
    yield from _strict_container_faults(node)
    if "format" in node and node["format"] not in _STRICT_FORMATS:
        yield f"the format {node['format']!r} is not supported. Remove it"
    plain = re.sub(r"\\[^1-9]|\[(?:\\.|[^\]\\])*\]", "_", node.get("pattern", ""))
    if re.search(r"\(\?(<?[=!]|P=)|\\[1-9]", plain):
        yield "a pattern may not look ahead, look behind or refer back. Simplify it"
    for value in [*_literals(node), *node.get("properties", ())]:
        if isinstance(value, dict | list) or re.search('["\n]', str(value)):
            yield (
                f"{value!r} cannot be a name, enum or const value, which may hold no double "
                "quote, line break, list or object. Replace it"
            )


def _strict_container_faults(node: Json) -> Iterator[str]:
    types = node.get("type", ())
    if "object" in types or "properties" in node:
        if node.get("additionalProperties") is not False:
            yield 'every object must be closed. Add "additionalProperties": false'
        if "properties" not in node:
            yield 'every object must list its keys. Add "properties"'
        for name in sorted(node["properties"].keys() ^ set(node.get("required", ()))):
            yield (
                f'{name!r} must be in both "properties" and "required". Add it; for an optional '
                'value, allow null, as in "type": ["string", "null"]'
            )
    if "array" in types and "items" not in node:
        yield 'every array needs a schema for its items. Add "items"'
    for step, child in _children(node):
        if isinstance(child, bool) and step != ("additionalProperties",):
            yield f"every value needs a type. Give {_spell(step)[2:]} one"


def _literals(node: Json) -> list[Any]:
    return [*node.get("enum", ()), *([node["const"]] if "const" in node else [])]


def _strict_limits(schema: Json) -> _Faults:
    properties = choices = characters = 0
    for path, node in _nodes(schema):
        names = [
            name for key in ("properties", "$defs", "definitions") for name in node.get(key, ())
        ]
        length = sum(len(str(value)) for value in _literals(node))
        properties += len(node.get("properties", ()))
        choices += len(node.get("enum", ()))
        characters += length + sum(map(len, names))
        if len(node.get("enum", ())) > 250 and length > 15_000:
            yield path, "an enum of over 250 values is limited to 15,000 characters. Shorten it"
    for count, limit, what in (
        (_levels(schema), 10, "levels of nested objects"),
        (properties, 5_000, "properties"),
        (choices, 1_000, "enum values"),
        (characters, 120_000, "characters in names, enum and const values"),
    ):
        if count > limit:
            yield (), f"it has {count:,} {what}, and the limit is {limit:,}. Use fewer"


def _levels(node: Any) -> int:
    if not isinstance(node, dict):
        return 0
    return ("properties" in node) + max((_levels(child) for _, child in _children(node)), default=0)
