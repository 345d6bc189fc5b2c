import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.canonical import compact, pretty
from harness.errors import InputError, VerificationError
from harness.kinds.evidence.compact import compress, expand

LONG = "a value that is long enough to be worth moving to the dictionary " * 3
TEXT = st.sampled_from(["$value", "$value_", "v0", LONG, "\ud800", "\r\n"]) | st.text(max_size=5)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)
WRITERS = [
    compact,
    pretty,
    lambda value: json.dumps(value).encode(),
    lambda value: json.dumps(value, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(VALUES, st.sampled_from(WRITERS), st.booleans())
def test_any_json_comes_back_byte_for_byte(value, write, repeated):
    data = write([value, {"z": value, "a": value}] if repeated else value)
    assert expand(compress(data)) == data


@pytest.mark.parametrize("write", WRITERS)
def test_repeats_are_written_once_in_any_usual_layout(write):
    data = write([{"z": LONG, "$value": "v0", "n": n} for n in range(9)])
    packet = compress(data)
    assert packet.count(LONG.encode()) == 1 and len(packet) < len(data)
    assert json.loads(packet)["key"] in json.loads(packet)["reading"]


@pytest.mark.parametrize("data", [b'{ "a" :1.50,"b":"\\/"}', b"1E3", b"[" * 300 + b"]" * 300])
def test_unusual_json_is_carried_as_it_is(data):
    assert expand(compress(data)) == data


@pytest.mark.parametrize("data", [b"{", b'{"a":1,"a":2}', "{}".encode("utf-16")])
def test_what_is_not_json_is_refused(data):
    with pytest.raises(InputError, match="only JSON in UTF-8"):
        compress(data)


BOMB = {f"v{n}": [{"$value": f"v{n + 1}"}] * 9 for n in range(40)} | {"v40": LONG}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"values": {}}, "'v0' is missing"),
        ({"values": {"v0": [{"$value": "v0"}]}}, "contains itself"),
        ({"values": {"v0": LONG, "v1": 1}}, "'v1' is never used"),
        ({"values": {"v0": LONG.upper()}}, "digest"),
        ({"values": BOMB}, "would expand"),
        ({"values": BOMB, "bytes": 10**50}, "would expand"),
        ({"layout": {"indent": 10**12}}, "indent"),
        ({"layout": None}, "malformed"),
        ({"schema": "other"}, "not a"),
    ],
)
def test_a_damaged_packet_is_refused(damage, message):
    packet = json.loads(compress(compact([LONG] * 3)))
    with pytest.raises(VerificationError, match=message):
        expand(json.dumps(packet | damage).encode())
