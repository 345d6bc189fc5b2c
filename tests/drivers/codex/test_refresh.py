"""Parallel calls whose login has expired leave the user logged in.

A refresh token works only once, and Codex takes no lock before it spends one. So a call whose
refresh comes second answers only if the first has saved its token by then. If not, it must say that
the login was lost, which is what makes a sweep redo it.
"""

import json
import time
from types import SimpleNamespace

import anyio
import pytest
from drivers.rig import CLIENTS, PLAIN, Rig

from harness.drivers.codex.service import _PLAN, _unsigned_token
from harness.drivers.rehearsal.loopback import Loopback
from harness.drivers.rehearsal.wire import json_response

from releases import NEWEST, executable

pytestmark = pytest.mark.cli

EXPIRED = _unsigned_token({"exp": 1, "https://api.openai.com/auth": _PLAN})


class Refreshing(Loopback):
    """The loopback service, with the vendor's endpoint for tokens."""

    def __init__(self):
        super().__init__(CLIENTS, lambda seen: "Paris.")
        self.services["tokens"] = SimpleNamespace(host="auth.openai.com", log_in=lambda *_: {})
        self.refreshes = []

    def _respond(self, incoming):
        if incoming.host == "auth.openai.com":
            self.refreshes.append(json.loads(incoming.body)["refresh_token"])
            if len(self.refreshes) > 1:
                return json_response(401, {"error": {"code": "refresh_token_reused"}})
            time.sleep(2)  # for the others to find the login still expired
            token = self.services["codex"].token
            return json_response(200, {"access_token": token, "refresh_token": "second"})
        if EXPIRED in incoming.headers.get("authorization", ""):
            return json_response(401, {"error": {"code": "token_expired"}})
        return super()._respond(incoming)


def test_parallel_calls_survive_a_refresh(tmp_path):
    home, verdicts = tmp_path / "home", []
    login = home / ".codex/auth.json"

    async def call(driver):
        async with driver.open(PLAIN) as session:
            verdicts.append((await session.send("Hello.")).verdict)

    async def run(rig):
        await (driver := rig.driver()).checked()
        saved = json.loads(login.read_text())
        saved["tokens"] |= {"access_token": EXPIRED, "refresh_token": "first"}
        login.write_text(json.dumps(saved))
        async with anyio.create_task_group() as calls:
            for _ in range(3):
                calls.start_soon(call, driver)
        await call(driver)

    with Refreshing() as service:
        environ = service.environ(home) | {"HARNESS_CODEX": str(executable(NEWEST[1]))}
        anyio.run(run, Rig("codex", home, environ))
    assert set(service.refreshes) == {"first"}
    assert json.loads(login.read_text())["tokens"]["refresh_token"] == "second"
    *parallel, afterwards = verdicts
    answered = [verdict for verdict in parallel if not verdict.login_lost]
    assert answered
    assert {(verdict.reasons, verdict.text) for verdict in [*answered, afterwards]} == {
        ((), "Paris.")
    }
