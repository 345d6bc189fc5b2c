"""Answer schemas: read one, and refuse before any call what could not check an answer."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from harness.canonical import Json, strict_loads
from harness.errors import InputError

_MAX_DEPTH = 50
_MAX_BYTES = 1 << 20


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


_IN_EVERY_DRAFT = words("properties items anyOf")
_SAME_VALUE = words("allOf anyOf oneOf not if then else dependentSchemas dependencies")


def faults(schema: Json) -> Faults:
    if _is_too_deep(schema):
        yield (), f"this is past the limit of {_MAX_DEPTH} levels of nesting. Flatten it"
    draft = _draft(schema)
    if draft is None:
        yield ("$schema",), "this names no draft from 4 to 2020-12. Correct or remove it"
    yield from draft_faults(draft, schema, ())
    for path, node in nodes(schema):
        # A draft passes over keywords that it lacks, as draft 7 does $defs, yet $ref reaches them.
        for step, child in children(node):
            if isinstance(child, dict) and step[0] not in _IN_EVERY_DRAFT:
                yield from draft_faults(draft, child, path + step)
        for pattern in patterns(node):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError, ValueError) as reason:
                yield path, f"Python cannot compile the pattern {pattern!r}: {reason}. Correct it"
    yield from _reference_faults(schema)


def draft_faults(draft: Any, node: Json, path: Path) -> Faults:
    from jsonschema.exceptions import best_match

    if error := best_match(draft(draft.META_SCHEMA).iter_errors(node)):
        cause = f"this is not valid JSON Schema: {error.message[:200]}"
        yield (*path, *error.absolute_path), f"{cause}. Correct it"


def _is_too_deep(schema: Json) -> bool:
    level: list[Any] = [schema]
    for _ in range(_MAX_DEPTH):
        groups = (value.values() if isinstance(value, dict) else value for value in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    return bool(level)


def _draft(schema: Json) -> Any:
    from jsonschema import Draft3Validator, Draft202012Validator, validators

    if not isinstance(schema.get("$schema", ""), str):
        return None
    try:
        draft = validators.validator_for(schema, default=Draft202012Validator)
    except ValueError:  # not an address
        return None
    return None if draft is Draft3Validator else draft


def _reference_faults(schema: Json) -> Faults:
    # From each schema to those that apply to the same value, among which a cycle never ends.
    leads: dict[Path, set[Path]] = {}
    for path, node in nodes(schema):
        for keyword in ("$dynamicRef", "$recursiveRef", *(("$id", "$schema") if path else ())):
            if keyword in node:
                yield path, f"{keyword} is not supported here. Remove it; a plain $ref works"
        leads[path] = {path + step for step, _ in children(node) if step[0] in _SAME_VALUE}
    for path, target in targets(schema).items():
        if target is None:
            fix = 'Put its schema under $defs, and write "#/$defs/NAME"'
            yield (*path, "$ref"), f"this points to no schema object in this file. {fix}"
        else:
            leads[path].add(target)
    try:
        TopologicalSorter(leads).prepare()
    except CycleError as cycle:
        yield cycle.args[1][0], "$ref leads back here without end. Remove the loop"


def read_schema(text: str, file: str) -> Json:
    """A valid JSON Schema that can check any answer without the network."""
    if len(text.encode()) > _MAX_BYTES:
        raise InputError(f"{file}: this is past the limit of 1 MiB for a schema. Shorten it.")
    try:
        schema = strict_loads(text)
    except ValueError as error:
        raise InputError(f"{file}: this is not valid JSON: {error}. Correct it.") from None
    if not isinstance(schema, dict):
        raise InputError(f'{file}: a schema is a JSON object. Start from {{"type": "object"}}.')
    for path, fault in faults(schema):
        raise InputError(f"{file}, at {spell(path)}: {fault}.")
    return schema


def vet_schema(file: str, faults: Faults, provider: str) -> None:
    """Refuse a schema in which a provider's client has found a fault."""
    for path, fault in faults:
        raise InputError(
            f"{file}, at {spell(path)}: {provider} cannot use this schema: {fault}. "
            'Or set answer_mode = "direct", which takes any schema.'
        )


def formatter_faults(schema: Json, known: frozenset[str]) -> Faults:
    """What no client takes in `formatter` mode, and each keyword that is not `known`."""
    from jsonschema import Draft7Validator

    if schema.get("type") != "object":
        yield (), 'the root must have "type": "object". Wrap the answer in a property'
    for keyword in ("anyOf", "oneOf", "allOf", "enum", "not"):
        if keyword in schema:
            yield (), f"the root may not use {keyword}. Move it into a property"
    for path, node in nodes(schema):
        for keyword in sorted(node.keys() - known):
            fix = "Use anyOf" if keyword == "oneOf" else "Remove it"
            yield (*path, keyword), f"the keyword {keyword!r} is not supported. {fix}"
        if isinstance(node.get("items"), list):
            yield (*path, "items"), "a list of item schemas is not supported. Use an object"
        # No client reads `$schema`, so draft 4's own spellings are refused whatever it says.
        yield from draft_faults(Draft7Validator, node, path)
