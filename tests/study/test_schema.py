import json
import re
import socket

import pytest

from harness.api.registry import REGISTRY
from harness.errors import InputError
from harness.study.schema import read_schema, vet_schema
from harness.study.text import decode

from releases import SHARED

TEXT = {"type": "string"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def closed(properties, extra=()):
    fixed = {"type": "object", "additionalProperties": False}
    return fixed | {"properties": properties, "required": list(properties)} | dict(extra)


def one(value, extra=()):
    return closed({"a": value}, extra)


def nested(levels):
    return one(nested(levels - 1)) if levels else TEXT


def chain(levels):
    steps = {f"d{n}": one({"$ref": f"#/$defs/d{n + 1}"}) for n in range(1, levels)}
    return one({"$ref": "#/$defs/d1"}, {"$defs": steps | {f"d{levels}": TEXT}})


def read(schema):
    return read_schema(
        decode(schema, "s.json") if isinstance(schema, bytes) else json.dumps(schema), "s.json"
    )


def refusal(schema, client):
    schema = read(schema)
    try:
        vet_schema("s.json", REGISTRY.clients[client].schema_faults(schema), "mine")
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (b'{"type": "object",}', "not valid JSON: .*line 1"),
        (b'{"type": "object", "type": "array"}', "'type' appears twice"),
        (b'{"const": "caf\xe9"}', "UTF-8"),
        (b"true", "a JSON object"),
        (nested(26), "50 levels"),
        ({"$schema": 7}, "names no draft"),
        ({"$schema": "http://["}, "names no draft"),
        (one({"type": "text"}), r"\$\.properties\.a\.type: .*not valid JSON Schema"),
        ({"$schema": DRAFT_7, "$defs": {"d": {"pattern": 1}}}, r"\$defs\.d\.pattern"),
        (one({"pattern": "("}), r"properties\.a: Python cannot compile"),
        ({"patternProperties": {"[": {}}}, "Python cannot compile"),
        (one({"$ref": "#/$defs/gone"}), r"a\.\$ref: this points to no schema"),
        (one({"$ref": "https://example.invalid/s.json"}), "points to no schema"),
        (one({"$ref": "other.json#/properties/a"}), "points to no schema"),
        (one({"$id": "https://example.invalid/s"}), r"\$id is not supported"),
        ({"anyOf": [{"$ref": "#"}]}, "without end"),
    ],
)
def test_a_schema_that_could_not_check_an_answer_is_refused(schema, message, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    with pytest.raises(InputError, match=f"^s.json.*{message}"):
        read(schema)


def test_the_deepest_schema_and_escaped_references_are_read():
    deep = {}
    for _ in range(49):
        deep = {"items": deep}
    escaped = one({"$ref": "#/$defs/a~1b%20c"}, {"$defs": {"a/b c": TEXT}})
    assert [read(deep), read(escaped)] == [deep, escaped]


A = "$.properties.a"
# Each schema, then where Claude refuses it and where strict structured outputs do.
RULES = {
    "plain": (one(TEXT), None, None),
    "2020-12": (one(TEXT, {"$schema": "https://json-schema.org/draft/2020-12/schema"}), None, None),
    "keywords as names": (closed({"oneOf": TEXT, "pattern": TEXT, "type": TEXT}), None, None),
    "recursive": (one({"anyOf": [{"$ref": "#"}, {"type": "null"}]}), None, None),
    "ten levels": (nested(10), None, None),
    "ten by reference": (chain(10), None, None),
    "shared regex": (one(TEXT | {"pattern": r"^\(?=[(?!]\d{2}\\1$"}), None, None),
    "array root": ({"type": "array", "items": TEXT}, "$", "$"),
    "root choice": (one(TEXT, {"anyOf": [one(TEXT)]}), "$", "$"),
    "unknown keyword": (one(TEXT | {"x-note": 1}), A + "['x-note']", A + "['x-note']"),
    "prefixItems": (one({"prefixItems": [TEXT]}), A + ".prefixItems", A + ".prefixItems"),
    "tuple": (one({"items": [TEXT]}, {"$schema": DRAFT_7}), A + ".items", A + ".items"),
    "lone if": (one({"if": TEXT}), A, A + ".if"),
    "python group": (one(TEXT | {"pattern": "(?P<x>a)"}), A, None),
    "python flag": (one(TEXT | {"pattern": "(?i)a"}), A, None),
    "python end": (one(TEXT | {"pattern": r"a\Z"}), A, None),
    "needless escape": (one(TEXT | {"pattern": r"a\-b"}), A, None),
    "lone brace": (one(TEXT | {"pattern": "a{"}), A, None),
    "repeated enum": (one(TEXT | {"enum": ["a", "a"]}), A, None),
    "draft as id": (one(TEXT, {"$id": DRAFT_7}), "$.$id", None),
    "short urn": (one(TEXT, {"$id": "urn:x"}), "$.$id", None),
    "spaced name": (closed({"a b": TEXT}), "$.properties['a b']", None),
    "long": (one(TEXT | {"description": "x" * 120_000}), "$", None),
    "overlap": (one(TEXT, {"patternProperties": {"^a": TEXT}}), "$", "$.patternProperties"),
    "open object": (one({"type": ["object", "null"], "properties": {}}), None, A),
    "optional": (one(TEXT, {"required": []}), None, "$"),
    "untyped": (one({"enum": ["a"]}), None, A),
    "anything": (one(True), None, "$"),
    "bare array": (one({"type": "array"}), None, A),
    "oneOf": (one({"oneOf": [TEXT]}), None, A + ".oneOf"),
    "format": (one(TEXT | {"format": "uri"}), None, A),
    "lookahead": (one(TEXT | {"pattern": "^(?!a)"}), None, A),
    "described ref": (one({"$ref": "#", "description": "x"}), None, A),
    "sideways ref": (closed({"a": {"$ref": "#/properties/b"}, "b": TEXT}), None, A),
    "quoted enum": (one(TEXT | {"enum": ['5"']}), None, A),
    "mistyped enum": (one(TEXT | {"enum": [1]}), None, A),
    "many values": (one({"type": "integer", "enum": list(range(1001))}), None, "$"),
    "long values": (one(TEXT | {"enum": [f"{n:060}" for n in range(251)]}), None, A),
    "eleven levels": (nested(11), None, "$" + ".properties.a" * 10),
    "eleven by reference": (chain(11), None, "$.$defs.d10"),
}


@pytest.mark.parametrize("name", RULES)
def test_each_client_refuses_at_the_path(name):
    schema, claude, strict = RULES[name]
    for client, path in {"claude": claude, "codex": strict, "openai-api": strict}.items():
        message = refusal(schema, client)
        if path is None:
            assert message is None
        else:
            assert re.match(f's.json, at {re.escape(path)}: mine .*answer_mode = "direct"', message)


def test_a_schema_that_worked_live_passes():
    path = SHARED / "evidence-samples/answer.schema.json"
    if not path.exists():
        pytest.skip("the evidence samples are absent")
    assert [refusal(path.read_bytes(), client) for client in ("claude", "codex")] == [None, None]
