"""The launch profiles as data."""

import pytest
from drivers.rig import parts

from harness.drivers.profile import Launch, load_profile
from harness.errors import InputError

RULES = """
[[launch]]
since = "0.9"
before = "0.100.0"
args = ["ranged"]
disable = ["known", "unknown"]

[[launch]]
args = ["-"]"""


@pytest.mark.parametrize(
    ("version", "applies"),
    [("0.8.9", False), ("0.9.0", True), ("0.99.7-alpha.1", True), ("0.100.0", False)],
)
def test_a_rule_applies_to_its_releases_and_disables_only_known_features(version, applies):
    _, profile, _ = parts("codex", ('[[launch]]\nargs = ["-"]', RULES))
    args = profile.launch(version, (), {"known"}).args
    assert (args[-4:] == ("ranged", "--disable", "known", "-")) is applies
    assert "unknown" not in args


def test_a_value_is_never_scanned_for_placeholders():
    launch = Launch(("<schema>",), {"A": "<model>"}, ())
    filled = launch.filled({"schema": r"<model> \1", "model": "m"})
    assert (filled.args, filled.env) == ((r"<model> \1",), {"A": "m"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<system_file>", "<system>", r"launch\[3\]: unknown placeholder <system>; did you mean"),
        ("<system_file>", "<thread>", r'<thread> has a value only with when = \["resume"\]'),
        ('when = ["model"]', 'when = ["modle"]', "did you mean 'model'"),
        ('profile = "isolated"', 'profile = "isolate"', r"launch\[6\]: unknown profile"),
        ('profile = "isolated"', 'since = "new"', "'new' is not a version"),
        ('profile = "isolated"', 'since = "2"\nbefore = "1"', "must be a later version"),
        ('line = "Logged in using ChatGPT"', "", "any login would pass"),
        ('client = "codex"', 'client = "claude"', "says 'claude'; did you mean 'codex'"),
        ("efforts =", "effort =", "unknown key 'effort'"),
        ("[login]", "[login", "not valid TOML"),
    ],
)
def test_a_bad_profile_names_the_file_and_the_place(old, new, message):
    with pytest.raises(InputError, match=f"^clients/codex.toml: .*{message}"):
        parts("codex", (old, new))


def test_an_unknown_profile_and_bytes_that_are_not_text():
    with pytest.raises(InputError, match="unknown profile 'stok'; did you mean 'stock'"):
        parts("claude", profile="stok")
    with pytest.raises(InputError, match="byte 0 is not UTF-8"):
        load_profile(b"\xff", "clients/claude.toml", "claude", "stock")
