"""Answer schemas: read one, and refuse before any call what a client or its service would."""

from harness.canonical import Json, strict_loads
from harness.errors import InputError
from harness.study.schema import claude, strict, validity
from harness.study.schema.nodes import Faults, nodes, spell
from harness.study.text import decode

_MAX_BYTES = 1 << 20


def read_schema(data: bytes, file: str) -> Json:
    """A valid JSON Schema that can check any answer without the network."""
    if len(data) > _MAX_BYTES:
        raise InputError(f"{file}: this is past the limit of 1 MiB for a schema. Shorten it.")
    text, warnings = decode(data, file)
    if warnings:  # the encoding was a guess, and a wrong one would change the allowed answers
        raise InputError(f"{file}: JSON must be UTF-8, and this is not. Save it as UTF-8.")
    try:
        schema = strict_loads(text)
    except ValueError as error:
        raise InputError(f"{file}: this is not valid JSON: {error}. Correct it.") from None
    if not isinstance(schema, dict):
        raise InputError(f'{file}: a schema is a JSON object. Start from {{"type": "object"}}.')
    for path, fault in validity.faults(schema):
        raise InputError(f"{file}, at {spell(path)}: {fault}.")
    return schema


def vet_schema(schema: Json, file: str, *, client: str, provider: str) -> None:
    """Refuse a schema from `read_schema` that this client could not use in `formatter` mode."""
    for path, fault in _formatter_faults(schema, client):
        raise InputError(
            f"{file}, at {spell(path)}: {provider} cannot use this schema: {fault}. "
            'Or set answer_mode = "direct", which takes any schema.'
        )


def _formatter_faults(schema: Json, client: str) -> Faults:
    from jsonschema import Draft7Validator

    if schema.get("type") != "object":
        yield (), 'the root must have "type": "object". Wrap the answer in a property'
    for keyword in ("anyOf", "oneOf", "allOf", "enum", "not"):
        if keyword in schema:
            yield (), f"the root may not use {keyword}. Move it into a property"
    known = claude.KEYWORDS if client == "claude" else strict.KEYWORDS
    for path, node in nodes(schema):
        for keyword in sorted(node.keys() - known):
            fix = "Use anyOf" if keyword == "oneOf" else "Remove it"
            yield (*path, keyword), f"the keyword {keyword!r} is not supported. {fix}"
        if isinstance(node.get("items"), list):
            yield (*path, "items"), "a list of item schemas is not supported. Use an object"
        # No client reads `$schema`, so draft 4's own spellings are refused whatever it says.
        yield from validity.draft_faults(Draft7Validator, node, path)
    yield from claude.faults(schema) if client == "claude" else strict.faults(schema)
