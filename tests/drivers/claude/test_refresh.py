"""Parallel calls whose login has expired refresh it once between them.

A refresh token works only once, and a CLI whose refresh fails may log the user out.
"""

import json
import time
from types import SimpleNamespace

import anyio
import pytest
from drivers.agents.audits import agent_request, need_sandboxes
from drivers.rig import CLIENTS, PLAIN, Rig

from harness.drivers import macos
from harness.drivers.claude import agent
from harness.drivers.rehearsal.loopback import Loopback
from harness.drivers.rehearsal.wire import json_response

from releases import NEWEST, executable

pytestmark = pytest.mark.cli


class Refreshing(Loopback):
    """The loopback service, with the vendor's endpoint for tokens."""

    def __init__(self):
        super().__init__(CLIENTS, lambda seen: "Paris.")
        self.services["tokens"] = SimpleNamespace(host="platform.claude.com", log_in=lambda *_: {})
        self.refreshes = []

    def _respond(self, incoming):
        if incoming.host != "platform.claude.com":
            return super()._respond(incoming)
        self.refreshes.append(json.loads(incoming.body)["refresh_token"])
        if len(self.refreshes) > 1:
            return json_response(400, {"error": "invalid_grant"})
        time.sleep(2)  # for the others to find the login still expired
        fresh = {"access_token": self.services["claude"].token, "refresh_token": "second"}
        return json_response(200, {**fresh, "expires_in": 28_800, "scope": "user:inference"})


@pytest.mark.parametrize("system", ["linux", "macos"])
def test_agents_and_plain_calls_share_one_refresh(tmp_path, monkeypatch, system):
    """With a Mac's variables, Linux finds the login file where a Mac would take its lock."""
    need_sandboxes()
    if system == "macos":
        monkeypatch.setattr(agent, "macos", SimpleNamespace(**vars(macos) | {"IS_HOST": True}))
    home, verdicts = tmp_path / "home", []
    login = home / ".claude/.credentials.json"

    async def call(driver, request):
        async with driver.open(request) as session:
            verdicts.append((await session.send("Hello.")).verdict)

    async def run(rig):
        await (driver := rig.driver()).checked()
        saved = json.loads(login.read_text())
        saved["claudeAiOauth"] |= {"accessToken": "old", "refreshToken": "first", "expiresAt": 1}
        login.write_text(json.dumps(saved))
        async with (
            agent_request(rig) as one,
            agent_request(rig) as another,
            anyio.create_task_group() as calls,
        ):
            for request in (one, another, PLAIN):
                calls.start_soon(call, driver, request)

    with Refreshing() as service:
        environ = service.environ(home) | {"HARNESS_CLAUDE": str(executable(NEWEST[0]))}
        del environ["CLAUDE_CONFIG_DIR"]
        anyio.run(run, Rig("claude", home, environ))
    assert [(verdict.reasons, verdict.text) for verdict in verdicts] == [((), "Paris.")] * 3
    assert service.refreshes == ["first"]
    assert {request.credential for request in service.requests} == {"subscription"}
    assert json.loads(login.read_text())["claudeAiOauth"]["refreshToken"] == "second"
