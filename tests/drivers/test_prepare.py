"""What `prepare` refuses and records, other than the login."""

import hashlib
import os
import pwd
from dataclasses import replace

import pytest
from drivers.rig import PLAIN, ask, prepare, stand_in
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.drivers.environment import inherited, reaching_loopback
from harness.drivers.executable import find_executable
from harness.errors import RefusedError


def test_the_variable_wins_over_path_and_must_point_at_a_program(tmp_path):
    stand_in(tmp_path)
    (tmp_path / "codex").symlink_to("cli")
    path = {"PATH": str(tmp_path)}
    assert find_executable("claude", path) is None
    assert find_executable("codex", {}) is None
    assert find_executable("codex", path) == tmp_path / "codex"
    assert find_executable("codex", path | {"HARNESS_CODEX": f"{tmp_path}/cli"}) == tmp_path / "cli"
    with pytest.raises(RefusedError, match=r"HARNESS_CODEX is .* not an executable"):
        find_executable("codex", path | {"HARNESS_CODEX": f"{tmp_path}/gone"})


def test_a_missing_executable(tmp_path):
    rig = stand_in(tmp_path)
    del rig.environ["HARNESS_CLAUDE"]
    rig.environ["PATH"] = str(tmp_path)
    with pytest.raises(RefusedError, match="`claude` is not on PATH"):
        prepare(rig.driver())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("echo native binary not installed\n", "npm leaves such a stub"),
        ("#!/bin/sh\necho 'Error: not installed' >&2; exit 1", "exited with 1: Error: not inst"),
        ("#!/bin/sh\necho hello", "printed no version"),
        ("#!/no/such/node\n", "cannot start"),
    ],
)
def test_an_executable_that_is_not_the_cli(text, cause, tmp_path):
    rig = stand_in(tmp_path)
    rig.write("cli", text)
    with pytest.raises(RefusedError, match=cause):
        prepare(rig.driver())


@pytest.mark.slow
def test_a_changed_executable_is_read_again_and_held_to_the_study_s_version(tmp_path):
    rig = stand_in(tmp_path)
    free, pinned = rig.driver(), rig.driver(version="9.0.0")
    assert prepare(free).facts == prepare(pinned).facts
    stand_in(tmp_path, version="9.0.10")
    facts = prepare(free).facts
    assert facts.version == "9.0.10"
    assert facts.executable_sha256 == hashlib.sha256((tmp_path / "cli").read_bytes()).hexdigest()
    with pytest.raises(RefusedError, match=r"names claude 9\.0\.0, but this one is 9\.0\.10"):
        prepare(pinned)


@pytest.mark.slow
def test_a_change_behind_npm_s_launcher_is_noticed(tmp_path):
    rig = stand_in(tmp_path, client="codex")
    launcher = rig.write("@openai/codex/bin/codex.js", "")
    (tmp_path / "cli").replace(launcher)
    (tmp_path / "cli").symlink_to(launcher)
    native, driver = "@openai/codex-linux-x64/vendor/target/bin/codex", rig.driver()
    rig.write(native, "old")
    before = prepare(driver).facts.executable_sha256
    rig.write(native, "newer")
    assert prepare(driver).facts.executable_sha256 != before


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("", "is blank"),
        (" \r\n", "is blank"),
        ("\ufeffHello.", "byte order mark"),
        ("a\ud800", r"\(a lone surrogate\) at character 2"),
        pytest.param("x" * 4_000_000, "has 4,000,000 characters", id="long"),
    ],
)
def test_a_prompt_that_a_cli_would_refuse_or_alter(client, prompt, cause, tmp_path):
    with pytest.raises(RefusedError, match=cause):
        prepare(stand_in(tmp_path, client=client).driver(), PLAIN, prompt)


def test_codex_s_limit_counts_characters(tmp_path):
    driver = stand_in(tmp_path, client="codex").driver()
    prepare(driver, PLAIN, "é" * 1_048_576)
    with pytest.raises(RefusedError, match="at most 1,048,576"):
        prepare(driver, PLAIN, "x" * 1_048_577)


def test_a_schema_too_long_for_an_argument(tmp_path):
    request = replace(PLAIN, schema={"type": "object", "description": "x" * 140_000})
    driver = stand_in(tmp_path).driver()
    prepare(driver, replace(request, answer_mode="direct"))
    with pytest.raises(RefusedError, match="too long for the one argument"):
        prepare(driver, request)


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_misspelt_effort(client, tmp_path):
    with pytest.raises(RefusedError, match=r"no effort 'hihg'; did you mean 'high'\?"):
        prepare(stand_in(tmp_path, client=client).driver(effort="hihg"))


def test_only_allowlisted_variables_reach_the_call_and_its_login_check(tmp_path, monkeypatch):
    monkeypatch.setenv("LANG", "from-the-harness")
    rig = stand_in(tmp_path, 'env >"$here/call-env"; cat "$here/stream"')
    passed = dict.fromkeys(("https_proxy", "HTTPS_PROXY", "no_proxy", "LC_ALL"), "C")
    passed["SSL_CERT_FILE"] = "/authority.pem"
    kept_back = (
        "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_MODEL CLAUDECODE "
        "CODEX_API_KEY OPENAI_API_KEY NODE_OPTIONS CODEX_HOME"
    )
    rig.environ |= passed | dict.fromkeys(kept_back.split(), "kept-back")
    driver = rig.driver()
    ask(driver)
    for name in ("check-env", "call-env"):
        env = dict(line.split("=", 1) for line in (tmp_path / name).read_text().splitlines())
        assert passed.items() <= env.items()
        assert env["USER"] == pwd.getpwuid(os.getuid()).pw_name
        assert not {"kept-back", "from-the-harness"} & set(env.values())
    facts = prepare(driver).facts
    assert set(facts.environment) == env.keys() - {"PWD", "OLDPWD", "SHLVL", "_"}
    assert "/" not in repr(facts)
    assert "@" not in repr(facts)


def test_managed_settings_are_recorded(tmp_path):
    rig = stand_in(tmp_path)
    driver = rig.driver(("/etc/claude-code", str(tmp_path)))
    assert prepare(driver).facts.managed_settings is False
    rig.write("managed-settings.json", {})
    assert prepare(driver).facts.managed_settings is True


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.from_regex(r"(ANTHROPIC|CLAUDE_CODE|OPENAI|CODEX_API|AWS)_[A-Z_]{1,12}", fullmatch=True))
def test_no_vendor_s_variable_is_inherited(name):
    assert name not in inherited({"HOME": "/home", name: "x"}, ["CLAUDE_CONFIG_DIR", "CODEX_HOME"])


@pytest.mark.parametrize(
    ("listed", "exempt"), [("", "127.0.0.1"), ("a.test", "a.test,127.0.0.1"), ("*", "*")]
)
def test_the_tool_server_is_exempt_from_a_proxy(listed, exempt):
    env = reaching_loopback({"http_proxy": "proxy", "no_proxy": listed})
    assert env["NO_PROXY"] == env["no_proxy"] == exempt
