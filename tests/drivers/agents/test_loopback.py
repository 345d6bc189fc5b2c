"""An agent's commands have a loopback of their own, which leads to nothing else on this machine.

Codex gives them one only in its proxy mode, where its filter of system calls is also looser.
"""

import json
import select
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest
from drivers.agents.playing import log, played, shell

from releases import NEWEST, RELEASES

pytestmark = [pytest.mark.cli, pytest.mark.skipif(sys.platform != "linux", reason="a Mac has none")]

CODEXES = [release for release in RELEASES if release.startswith("codex")]
ORDINARY = """
import asyncio, http.server, os, subprocess, threading, urllib.request

assert not [name for name in os.environ if "proxy" in name.lower()]
assert os.environ["HARNESS_SANDBOX_EXIT"].startswith("http://")
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in ("127.0.0.1", "localhost"):
    assert urllib.request.urlopen(f"http://{host}:{server.server_port}/").status == 200
assert asyncio.run(asyncio.wait_for(asyncio.to_thread(int, "3"), 20)) == 3
piped = "console.log(String(require('child_process').execSync('echo piped')))"
assert subprocess.check_output(["node", "-e", piped]).split() == [b"piped"]
print("works")
"""
KNOCK = """
import json, socket

for family, kind, address in json.load(open("listeners.json")):
    try:
        with socket.socket(family, kind) as client:
            client.settimeout(2)
            client.connect(address if isinstance(address, str) else tuple(address))
            client.send(b"x")
    except OSError:
        pass
print("knocked")
"""
# Each is a call of its own, since Codex ends a command whose request its proxy refuses.
BY_PROXY = (
    'curl -sm2 -x "$HARNESS_SANDBOX_EXIT" http://localhost:{port}/',
    'curl -sm2 -x "$HARNESS_SANDBOX_EXIT" --proxytunnel http://127.0.0.1:{port}/',
)


class Listeners(ExitStack):
    """A socket of each kind, on which the test listens outside the sandbox."""

    def __init__(self):
        super().__init__()
        self.toolchain, elsewhere = (
            Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) for _ in range(2)
        )
        addresses = {
            "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid4()}"),
            "in a hidden folder": (socket.AF_UNIX, socket.SOCK_STREAM, f"{elsewhere}/s"),
            "in a toolchain": (socket.AF_UNIX, socket.SOCK_STREAM, f"{self.toolchain}/s"),
        }
        self.sockets, self.places = {}, []
        for name, (family, kind, address) in addresses.items():
            listener = self.sockets[name] = self.enter_context(socket.socket(family, kind))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            bound = listener.getsockname() if family == socket.AF_INET else address
            self.places.append((family, kind, bound))

    def reached(self):
        ready = select.select(list(self.sockets.values()), [], [], 0)[0]
        return {name for name, listener in self.sockets.items() if listener in ready}


def knocking(rig, vendor, *edits):
    """Return the listeners that the agent reached, and the last line of each of its commands."""
    with Listeners() as listeners:
        port = listeners.sockets["tcp"].getsockname()[1]
        files = {"ordinary.py": ORDINARY, "knock.py": KNOCK}
        files["listeners.json"] = json.dumps(listeners.places)
        files |= {f"proxy{n}.sh": line.format(port=port) for n, line in enumerate(BY_PROXY)}
        steps = [shell("python3 ordinary.py"), shell("python3 knock.py")]
        steps += (shell(f"sh {name}") for name in files if name.endswith(".sh"))
        tools = {"tools": listeners.toolchain}
        verdict = played(rig, vendor, steps, *edits, files=files, toolchains=tools)
        assert verdict.reasons == ()
        return listeners.reached(), [call.result.split()[-1] for call in log(verdict)[:2]]


@pytest.mark.parametrize("release", [NEWEST[0], *CODEXES])
def test_its_own_server_and_pipes_work_and_no_listener_outside_is_reached(
    installed, vendor, release
):
    assert knocking(installed(release), vendor) == (set(), ["works", "knocked"])


def test_without_its_proxy_codex_would_reach_them(installed, vendor):
    reached, _ = knocking(installed(NEWEST[1]), vendor, ('"--enable", "network_proxy",', ""))
    assert reached >= {"tcp", "udp", "abstract"}
