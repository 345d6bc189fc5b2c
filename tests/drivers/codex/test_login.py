"""Each way to be logged in either works on the subscription or is refused before a call."""

import json

import anyio
import pytest
from drivers.rig import (
    PLAIN,
    ask,
    assert_on_subscription,
    details,
    prepare,
    refusal,
    stand_in,
)

from harness.errors import RefusedError
from harness.record.status import Status

from releases import RELEASES

CODEXES = [release for release in RELEASES if "codex" in release]
KEY = "sk-ant-api03-madeupmadeupmadeup"


@pytest.mark.parametrize("release", CODEXES)
@pytest.mark.cli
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
@pytest.mark.cli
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
@pytest.mark.cli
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


def test_inspecting_codex_does_not_ask_the_service_for_its_models(tmp_path):
    rig = stand_in(tmp_path, client="codex")
    rig.write(
        "cli",
        (tmp_path / "cli").read_text().replace("'debug models') ", "'debug models') exit 1; "),
    )
    assert anyio.run(rig.driver().version) == "9.0.0"
    anyio.run(rig.driver().check_login)
    assert "debug models` exited with 1" in refusal(rig)
