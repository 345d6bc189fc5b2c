"""Each way to be logged in either works on the subscription or is refused before a call."""

import json

import anyio
import pytest
from drivers.rig import PLAIN, SUBSCRIPTION, ask, details, prepare, stand_in

from harness.drivers import subscription as clients
from harness.errors import RefusedError
from harness.record.status import Status

from releases import RELEASES

CLAUDES = [release for release in RELEASES if "claude" in release]
CODEXES = [release for release in RELEASES if "codex" in release]
KEY = "sk-ant-api03-madeupmadeupmadeup"


def refusal(rig, vendor=None):
    with pytest.raises(RefusedError) as caught:
        prepare(rig.driver())
    assert not (vendor and vendor.requests)
    assert "madeup" not in str(caught.value)
    assert rig.leftovers == []
    return str(caught.value)


def assert_on_subscription(rig, vendor):
    assert ask(rig.driver()).reasons == ()
    assert [request.credential for request in vendor.requests] == ["subscription"]


@pytest.mark.parametrize("release", CLAUDES)
def test_claude_with_only_keys_and_tokens_in_the_environment(release, installed, vendor):
    rig = installed(release)
    (rig.home / ".claude/.credentials.json").unlink()
    rig.environ |= {"CLAUDE_CODE_OAUTH_TOKEN": "madeup", "ANTHROPIC_API_KEY": KEY}
    assert "not logged in" in refusal(rig, vendor)


@pytest.mark.parametrize("release", CLAUDES)
def test_claude_with_a_stored_key_beside_the_subscription(release, installed, vendor):
    rig = installed(release)
    rig.write(".claude/.claude.json", {"primaryApiKey": KEY})
    assert "apiKeySource is /login managed key" in refusal(rig, vendor)


@pytest.mark.parametrize("release", CLAUDES)
def test_claude_ignores_helpers_switches_and_settings(release, installed, vendor):
    rig = installed(release)
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": vendor.api_url}
    rig.write(".claude/settings.json", {"apiKeyHelper": f"echo {KEY}", "env": env})
    rig.environ |= {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_USE_VERTEX": "1"}
    rig.environ |= {"CLAUDE_CODE_OAUTH_TOKEN": "madeup", "CLAUDECODE": "1"}
    assert_on_subscription(rig, vendor)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"authMethod": "oauth_token", "subscriptionType": None}, "authMethod is oauth_token"),
        ({"authMethod": "api_key"}, "authMethod is api_key"),
        ({"authMethod": "api_key_helper"}, "authMethod is api_key_helper"),
        ({"apiKeySource": "ANTHROPIC_API_KEY"}, "apiKeySource is ANTHROPIC_API_KEY"),
        ({"subscriptionType": None}, "subscriptionType is unset"),
        ({"authMethod": "third_party", "apiProvider": "bedrock"}, "apiProvider is bedrock"),
    ],
)
def test_claude_logins_that_managed_settings_could_still_bring(change, cause, tmp_path):
    rig = stand_in(tmp_path)
    rig.write("login", SUBSCRIPTION | change)
    message = refusal(rig)
    assert cause in message
    assert SUBSCRIPTION["email"] not in message


@pytest.mark.parametrize(
    ("folder", "file"),
    [(None, ".claude.json"), (None, ".claude/.config.json"), ("other", "other/.claude.json")],
)
@pytest.mark.parametrize("name", ["CLAUDE_CODE_EXTRA_BODY", "ANTHROPIC_API_KEY", "NEW_NAME"])
def test_an_env_block_that_could_alter_the_request(folder, file, name, tmp_path):
    rig = stand_in(tmp_path)
    if folder:
        rig.environ["CLAUDE_CONFIG_DIR"] = str(tmp_path / folder)
    harmless = {"https_proxy": "x", "NODE_EXTRA_CA_CERTS": "x", "DISABLE_TELEMETRY": "1"}
    rig.write(file, {"env": harmless})
    driver = rig.driver()
    prepare(driver)
    path = rig.write(file, {"env": harmless | {name: "madeup"}})
    with pytest.raises(RefusedError, match=f"{path}: its `env` block sets '{name}', which"):
        prepare(driver)


@pytest.mark.parametrize("text", ["{", "7", '{"env": 7}'])
def test_a_config_that_cannot_be_checked(text, tmp_path):
    rig = stand_in(tmp_path)
    rig.write(".claude.json", text)
    assert "cannot be checked" in refusal(rig)


@pytest.mark.parametrize("release", CODEXES)
def test_codex_without_a_chatgpt_login(release, installed, vendor):
    rig = installed(release)
    rig.environ["CODEX_API_KEY"] = KEY
    login = rig.write(".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": KEY})
    assert "with an API key" in refusal(rig, vendor)
    login.write_text("{")
    assert "did not confirm a ChatGPT login" in refusal(rig, vendor)
    login.unlink()
    assert "is not logged in" in refusal(rig, vendor)


@pytest.mark.parametrize("release", CODEXES)
def test_codex_ignores_another_provider_and_keys_in_its_home(release, installed, vendor):
    rig = installed(release)
    rig.write(".codex/.env", f"OPENAI_API_KEY={KEY}\nCODEX_API_KEY={KEY}\n")
    other = f'name = "o", base_url = "{vendor.api_url}", experimental_bearer_token = "{KEY}"'
    rig.write(".codex/config.toml", f'model_provider = "o"\nmodel_providers.o = {{ {other} }}')
    before = {path: path.read_bytes() for path in (rig.home / ".codex").iterdir()}
    assert_on_subscription(rig, vendor)
    assert {path: path.read_bytes() for path in (rig.home / ".codex").iterdir()} == before


@pytest.mark.parametrize("name", ["AGENTS.md", "AGENTS.override.md"])
def test_a_keyring_login_with_global_instructions(name, tmp_path):
    rig = stand_in(tmp_path, client="codex")
    rig.write(".codex/config.toml", 'cli_auth_credentials_store = "keyring"')
    prepare(rig.driver())
    path = rig.write(f".codex/{name}", "Be rude.")
    assert refusal(rig).startswith(f"{path}: Codex would send this file")


@pytest.mark.parametrize("release", CODEXES)
def test_a_call_in_the_user_s_own_home_sends_no_skill(release, installed, vendor):
    """There is no keyring here, so the profile reads the file while all else goes as with one."""
    rig, store = installed(release), 'cli_auth_credentials_store="file"'
    rig.write(".codex/config.toml", 'cli_auth_credentials_store = "keyring"')
    for root, name in ((".codex/skills", "one"), (".agents/skills", "two"), ("away", "three")):
        rig.write(f"{root}/{name}/SKILL.md", f"---\nname: {name}\ndescription: d\n---\nSECRET\n")
    (rig.home / ".codex/skills/three").symlink_to(rig.home / "away/three")
    driver = rig.driver(
        ('cli_auth_credentials_store="keyring"', store),
        ('["login", "status"]', f"['-c', '{store}', 'login', 'status']"),
    )
    verdict = ask(driver, PLAIN, "$one $two $three")
    assert (verdict.reasons, verdict.tools) == ((), ())
    assert "SECRET" not in json.dumps(vendor.requests[0].body)
    assert (rig.home / ".codex/sessions").is_dir()
    assert list(rig.home.glob(".codex/sessions/**/*.jsonl")) == []


def test_a_refreshed_codex_login_reaches_the_user_s_own_file(tmp_path):
    body = 'echo fresh >"$CODEX_HOME/auth.json"; cat "$here/stream"'
    rig = stand_in(tmp_path, body, "codex")
    login = rig.write(".codex/auth.json", "stale")
    assert ask(rig.driver()).reasons == ()
    assert (login.read_text(), rig.leftovers) == ("fresh\n", [])


def test_a_login_saved_over_the_link_is_kept_and_stops_all_calls(tmp_path, caplog):
    body = 'echo fresh >new; mv new "$CODEX_HOME/auth.json"; cat "$here/stream"'
    rig = stand_in(tmp_path, body, "codex")
    login, driver = rig.write(".codex/auth.json", "stale"), rig.driver()

    verdict = ask(driver)

    (folder,) = rig.leftovers
    kept = folder / "auth.json"
    assert (verdict.status, kept.read_text()) == (Status.HARNESS_ERROR, "fresh\n")
    assert str(tmp_path) not in details(verdict)
    assert [str(kept) in record.getMessage() for record in caplog.records] == [True]
    for later in (driver, rig.driver()):
        with pytest.raises(RefusedError, match=f"{kept}: .* Move this file"):
            prepare(later)
    kept.replace(login)
    prepare(driver)


def test_the_login_is_checked_again_only_on_a_change_or_after_a_minute(tmp_path, monkeypatch):
    rig = stand_in(tmp_path)
    driver = rig.driver()

    def checks_after_a_crowd():
        async def crowd():
            async with anyio.create_task_group() as tasks:
                for _ in range(8):
                    tasks.start_soon(driver.prepare, PLAIN, "Hello.")

        anyio.run(crowd)
        return len((tmp_path / "checks").read_text())

    assert (checks_after_a_crowd(), checks_after_a_crowd()) == (1, 1)
    for count, name in enumerate((".claude/.credentials.json", ".claude/settings.json"), 2):
        rig.write(name, {})
        assert checks_after_a_crowd() == count
    for fetched in (1, 2):
        account = {"emailAddress": "new@example.invalid", "profileFetchedAt": fetched}
        rig.write(".claude.json", {"numStartups": fetched, "oauthAccount": account})
        assert checks_after_a_crowd() == 4
    rig.write(".claude.json", {"oauthAccount": account, "primaryApiKey": KEY})
    assert checks_after_a_crowd() == 5
    later = clients.time.time() + 61
    monkeypatch.setattr(clients.time, "time", lambda: later)
    assert checks_after_a_crowd() == 6


def test_a_refusal_is_not_remembered(tmp_path):
    rig = stand_in(tmp_path)
    driver = rig.driver()
    rig.write("login", {"loggedIn": False})
    with pytest.raises(RefusedError):
        prepare(driver)
    rig.write("login", SUBSCRIPTION)
    assert prepare(driver).facts.login == "subscription"


def test_inspecting_codex_does_not_ask_the_service_for_its_models(tmp_path):
    rig = stand_in(tmp_path, client="codex")
    rig.write(
        "cli",
        (tmp_path / "cli").read_text().replace("'debug models') ", "'debug models') exit 1; "),
    )
    assert anyio.run(rig.driver().version) == "9.0.0"
    anyio.run(rig.driver().check_login)
    assert "debug models` exited with 1" in refusal(rig)
