"""Each way to be logged in either works on the subscription or is refused before a call."""

import anyio
import pytest
from drivers.rig import (
    PLAIN,
    SUBSCRIPTION,
    assert_on_subscription,
    prepare,
    refusal,
    stand_in,
)

from harness.drivers import subscription as clients
from harness.errors import RefusedError

from releases import RELEASES

CLAUDES = [release for release in RELEASES if "claude" in release]
KEY = "sk-ant-api03-madeupmadeupmadeup"


@pytest.mark.parametrize("release", CLAUDES)
@pytest.mark.cli
def test_claude_with_only_keys_and_tokens_in_the_environment(release, installed, vendor):
    rig = installed(release)
    (rig.home / ".claude/.credentials.json").unlink()
    rig.environ |= {"CLAUDE_CODE_OAUTH_TOKEN": "madeup", "ANTHROPIC_API_KEY": KEY}
    assert "not logged in" in refusal(rig, vendor)


@pytest.mark.parametrize("release", CLAUDES)
@pytest.mark.cli
def test_claude_with_a_stored_key_beside_the_subscription(release, installed, vendor):
    rig = installed(release)
    rig.write(".claude/.claude.json", {"primaryApiKey": KEY})
    assert "apiKeySource is /login managed key" in refusal(rig, vendor)


@pytest.mark.parametrize("release", CLAUDES)
@pytest.mark.cli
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


@pytest.mark.slow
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
