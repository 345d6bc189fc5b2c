"""`harness --run` in live mode, on the real CLIs, judged by what reached the service."""

import json
import threading
from pathlib import Path

import pytest

from harness.drivers.rehearsal.wire import EMAIL

import steps
from processes import alive, descendants
from releases import NEWEST, RELEASES, client_of
from studies import CLAUDE, CODEX, wait_for

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 20}},
    "required": ["city"],
    "additionalProperties": False,
}
KEYS = dict.fromkeys(
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY"), "sk-made-up"
)
STRAYS = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_MODEL": "stray", "CLAUDECODE": "1"}


def provider_of(release):
    return f"{client_of(release)}-subscription"


def recorded_text(study):
    return "".join(path.read_text() for path in (study / "attempts").rglob("*.json"))


@pytest.mark.cli
@pytest.mark.parametrize("release", RELEASES)
def test_one_request_on_the_subscription_with_the_prompt_and_nothing_else(study, release):
    provider = provider_of(release)
    with study.live(lambda seen: "Ottawa.", [release], launcher=True) as service:
        planted = service.plant(study.env)
        study.env |= KEYS | STRAYS
        line = f"/cost {planted.mentions}\r\n\u2028 \U0001f9ea é "
        prompt = line * (256 * 1024 // len(line) + 1)
        study.write("prompt.md", prompt.encode()).freeze().run(provider)
    (request,) = service.requests
    assert (request.credential, request.tools) == ("subscription", ())
    assert request.texts.count(prompt) == 1
    assert request.model != "stray"
    assert (planted.sent(json.dumps(request.body)), planted.started()) == ([], [])
    receipt = study.read("receipt", provider)
    assert (receipt["status"], receipt["mode"], receipt["tools"]) == ("accepted", "live", [])
    assert receipt["client"]["version"] == release.split("-")[1]
    assert receipt["client"]["preflight"]["offered"] == []
    assert "HTTPS_PROXY" in receipt["client"]["environment"]
    assert receipt["checks"]["correct"]["passed"]
    for private in (str(study.root.parent), EMAIL, "sk-made-up", "127.0.0.1", "session_id"):
        assert private not in recorded_text(study)
    study("--report")
    study("--check-report")


@pytest.mark.cli
@pytest.mark.parametrize("release", NEWEST)
@pytest.mark.parametrize(("mode", "profile"), [("formatter", "isolated"), ("direct", "stock")])
def test_schema_answers_in_both_modes_and_profiles(study, release, mode, profile):
    study.write("schema.json", json.dumps(SCHEMA)).configure(
        f'schema = "schema.json"\nanswer_mode = "{mode}"\nproviders = ["mine"]',
        f'[provider.mine]\nclient = "{client_of(release)}"\nprofile = "{profile}"',
    )
    with study.live(lambda seen: {"city": "Ottawa"}) as service:
        study.freeze().run("mine")
    (request,) = service.requests
    assert any("maxLength" in text for text in request.texts) is (mode == "direct")
    assert study.read("answer", "mine")["value"] == {"city": "Ottawa"}
    receipt = study.read("receipt", "mine")
    assert (receipt["client"]["profile"], receipt["tools"]) == (profile, [])
    assert receipt["checks"]["schema"]["passed"]
    assert bool(receipt["offered_tools"]) is (profile == "stock" and "codex" in release)


@pytest.mark.cli
def test_a_call_that_codexs_stream_hides_is_tool_use(study, tmp_path):
    study.configure(tables=f'[provider.{CODEX}]\nclient = "codex"\nprofile = "stock"')
    hidden = steps.answer(steps.custom_tool_call("exec", "text(6 * 7)"))
    with study.live(steps.in_order(hidden, "Ottawa.")):
        study.freeze().run(CODEX, "canada", "--keep-raw", tmp_path / "raw", expect=1)
    receipt = study.read("receipt", CODEX)
    assert (receipt["status"], receipt["tools"]) == ("tool-use", ["exec"])
    assert list(receipt["files"]) == ["started.json"]
    raw = tmp_path / f"raw/{CODEX}/canada/attempt-01"
    recognise = ("recognise", "--provider", CODEX, raw / "stdout.jsonl", "--json")
    assert study(*recognise, expect=None).json["tools"] is None
    assert study(*recognise, "--rollout", raw / "rollout.jsonl", expect=1).json["tools"] == ["exec"]


def log_out(home):
    (home / ".claude/.credentials.json").unlink()
    (home / ".codex/auth.json").unlink()


def store_keys(home):
    (home / ".claude/.claude.json").write_text('{"primaryApiKey": "sk-ant-made-up"}')
    (home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "sk-made-up-0123456789"}')


def add_env_block(home):
    (home / ".claude/.claude.json").write_text('{"env": {"CLAUDE_CODE_EXTRA_BODY": "{}"}}')


@pytest.mark.cli
@pytest.mark.parametrize(
    ("provider", "spoil", "cause"),
    [
        (CLAUDE, log_out, "not logged in"),
        (CODEX, log_out, "not logged in"),
        (CLAUDE, store_keys, "apiKeySource"),
        (CODEX, store_keys, "API key"),
        (CLAUDE, add_env_block, "CLAUDE_CODE_EXTRA_BODY"),
    ],
)
def test_a_login_that_is_no_plain_subscription_uses_no_attempt(study, provider, spoil, cause):
    with study.live(lambda seen: "Ottawa.") as service:
        spoil(Path(study.env["HOME"]))
        assert cause in study.freeze().run(provider, expect=3).err
        assert cause in study.sweep("--provider", provider, expect=3).out
    assert not service.requests
    assert not (study / "attempts").exists()


@pytest.mark.cli
def test_a_profile_that_leaks_is_refused_by_the_preflight(study):
    shipped = (Path(__file__).parents[2] / "clients/claude.toml").read_text()
    study.write("clients/claude.toml", shipped.replace('"--tools", "",', "").encode())
    with study.live(lambda seen: "Ottawa.") as service:
        assert "failed its audit" in study.freeze().run(expect=3).err
    assert not service.requests
    assert not study.attempts()


@pytest.mark.cli
@pytest.mark.parametrize("release", NEWEST)
def test_a_killed_harness_leaves_no_part_of_a_real_cli_running(study, release):
    killed = threading.Event()
    with study.live(lambda seen: killed.wait(60) and "Late.", [release], launcher=True) as service:
        study.configure("preflight = false").freeze()
        runner = study.start(*study.run_arguments(provider_of(release)))
        wait_for(lambda: service.requests)
        started = descendants(runner.pid)
        assert alive(started)
        runner.kill()
        runner.communicate()
        wait_for(lambda: not alive(started))
        killed.set()
    assert len(started) >= (3 if "codex" in release else 2)  # the guard, a launcher and the CLI
    assert study("--json").json["attempts"] == {"interrupted": 1}


@pytest.mark.cli
def test_doctor_shows_what_is_added_and_calls_only_if_asked(study):
    with study.live(lambda seen: "ok") as service:
        shown = study("doctor").out
        assert not service.requests
        (found,) = study("doctor", "--live", "--provider", CODEX, "--json").json
    assert f"{CLAUDE}: ready" in shown
    assert EMAIL in shown
    assert (found["live"]["status"], len(service.requests)) == ("accepted", 1)


@pytest.mark.slow
def test_doctor_and_run_say_that_a_cli_is_missing(study):
    assert "`codex` is not on PATH" in study("doctor", expect=1).out
    assert "`claude` is not on PATH" in study.freeze().run(expect=3).err
