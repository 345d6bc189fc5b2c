"""What Claude Code refuses: it compiles a schema with Ajv, then sends it as a tool's input."""

import json
import re
from collections.abc import Iterator

from harness.canonical import Json
from harness.drivers import strict_schema as strict
from harness.study.schema import Faults, formatter_faults, nodes, patterns, words

KEYWORDS = strict.KEYWORDS | words(
    "allOf oneOf not if then else contains uniqueItems patternProperties propertyNames "
    "dependencies minProperties maxProperties default deprecated readOnly writeOnly "
    "contentMediaType contentEncoding contentSchema"
)
_MAX_ARGUMENT = 120_000  # the schema is one argument, and Linux allows each 128 KiB
_TOOL_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_UNUSABLE_ID = re.compile(r"https?://json-schema\.org/|urn:[^:]*$")


def faults(schema: Json) -> Faults:
    yield from formatter_faults(schema, KEYWORDS)
    for path, node in nodes(schema):
        yield from ((path, fault) for fault in _node_faults(node))
    for name in schema.get("properties", ()):
        if not _TOOL_PROPERTY.fullmatch(name):
            rule = "a top-level name is 1 to 64 ASCII letters, digits, _, . or -. Rename it"
            yield ("properties", name), rule
    if _UNUSABLE_ID.match(schema.get("$id", "")):
        yield ("$id",), "this is a draft's own address, or an incomplete URN. Remove it"
    if len(json.dumps(schema)) > _MAX_ARGUMENT:
        yield (), f"it is longer than {_MAX_ARGUMENT:,} bytes. Shorten it"


def _node_faults(node: Json) -> Iterator[str]:
    import regress
    from jsonschema import Draft7Validator

    if ("if" in node) != ("then" in node or "else" in node):
        yield '"if" and "then" or "else" work only together. Add the missing one'
    distinct = Draft7Validator({"minItems": 1, "uniqueItems": True})
    if "enum" in node and not distinct.is_valid(node["enum"]):
        yield "an enum needs at least one value, and none twice. Correct it"
    for pattern in patterns(node):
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
