import json
import signal
import threading
import time

import anyio
import httpx2
import pytest

from harness.conversation import ToolResult, ToolSpec
from harness.drivers.tool_server import serve

CALL = {"name": "look", "arguments": {}}


class Tools:
    specs = (ToolSpec("look", "Look.", {"type": "object"}),)

    def __init__(self, seconds=0):
        self.log, self.started, self.seconds = [], threading.Event(), seconds

    def call(self, call):
        self.started.set()
        time.sleep(self.seconds)
        self.log.append(call.name)
        return ToolResult("found")


async def post(url, token, method, params):
    headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    async with httpx2.AsyncClient(trust_env=False) as client:
        return await client.post(url, headers=headers, json=body)


def test_each_attempt_has_its_own_token_and_port(capfd):
    mine, theirs = Tools(), Tools()

    async def run():
        handler = signal.getsignal(signal.SIGINT)
        async with serve(mine) as one, serve(theirs) as other:
            assert signal.getsignal(signal.SIGINT) is handler
            assert (await post(other.url, one.token, "tools/call", CALL)).status_code == 403
            assert (await post(one.url + "x", one.token, "tools/call", CALL)).status_code == 404
            assert "found" in (await post(one.url, one.token, "tools/call", CALL)).text
            listed = json.loads((await post(one.url, one.token, "tools/list", {})).text)
            assert "anthropic/maxResultSizeChars" in listed["result"]["tools"][0]["_meta"]

    anyio.run(run)
    assert (mine.log, theirs.log, capfd.readouterr().err) == (["look"], [], "")


def test_the_log_is_final_after_cancellation():
    tools = Tools(seconds=0.2)

    async def call(endpoint):
        with pytest.raises(httpx2.TransportError):
            await post(endpoint.url, endpoint.token, "tools/call", CALL)

    async def run():
        async with anyio.create_task_group() as group:
            with anyio.CancelScope() as scope:
                async with serve(tools) as endpoint:
                    group.start_soon(call, endpoint)
                    await anyio.to_thread.run_sync(tools.started.wait, 10)
                    scope.cancel()
                    await anyio.sleep_forever()
            assert tools.log == ["look"]

    anyio.run(run)


def test_the_callers_exception_is_not_wrapped():
    async def run():
        async with serve(Tools()):
            raise KeyError

    with pytest.raises(KeyError):
        anyio.run(run)


def test_nothing_listens_or_stays_connected_after_the_block():
    async def run():
        async with serve(Tools()) as endpoint:
            port = httpx2.URL(endpoint.url).port
            idle = await anyio.connect_tcp("127.0.0.1", port)
            await post(endpoint.url, endpoint.token, "tools/list", {})
        async with idle:
            with anyio.fail_after(10), pytest.raises(anyio.EndOfStream):
                await idle.receive()
        with pytest.raises(OSError):
            await anyio.connect_tcp("127.0.0.1", port)

    anyio.run(run)


def test_a_tool_that_is_running_at_the_end_is_told_to_stop():
    class Waiting(Tools):
        def call(self, call):
            self.started.set()
            for _ in range(3000):
                anyio.from_thread.check_cancelled()
                time.sleep(0.01)
            return super().call(call)

    tools = Waiting()

    async def call(endpoint):
        with pytest.raises(httpx2.TransportError):
            await post(endpoint.url, endpoint.token, "tools/call", CALL)

    async def run():
        async with anyio.create_task_group() as group, serve(tools) as endpoint:
            group.start_soon(call, endpoint)
            assert await anyio.to_thread.run_sync(tools.started.wait, 10)

    anyio.run(run)
    assert tools.log == []
