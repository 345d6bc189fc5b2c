"""What any schema must be, so that checking an answer against it can neither fail nor fetch."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Any

from harness.canonical import Json
from harness.study.schema.nodes import Faults, Path, children, nodes, patterns, targets, words

_MAX_DEPTH = 50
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
