"""An agent at the level of the driver: a workspace, and the audit's verdict on a launch."""

import json
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from drivers.rig import CLIENTS, Rig

from harness.drivers.protocol import Request
from harness.drivers.rehearsal.audit import audit
from harness.drivers.workspace import Workspace, scratch_folder

from releases import missing


@asynccontextmanager
async def agent_request(rig, max_turns=10, **settings):
    hidden = (Path(rig.home),)
    async with scratch_folder(hidden) as scratch:
        workspace = Workspace(scratch, max_turns, hidden, **settings)
        yield Request("", vendor_prompt=True, workspace=workspace)


def audited(rig, *edits, **settings):
    async def run():
        async with agent_request(rig, **settings) as request:
            return await audit(rig.driver(*edits), request, CLIENTS)

    return anyio.run(run)


def need_sandboxes():
    for name in ("bwrap", "socat", "curl") if sys.platform == "linux" else ():
        if not shutil.which(name):
            missing(f"{name}, which the tests of an agent's sandbox need,")


if __name__ == "__main__":  # how the tests run it as another user
    client, environ, edits = json.loads(sys.argv[1])
    print(json.dumps(audited(Rig(client, environ["HOME"], environ), *edits).problems))
