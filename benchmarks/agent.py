"""What an agent's attempt costs, beside the same CLI call and test command run bare."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import anyio

from harness import ToolCall
from harness.api.registry import REGISTRY, open_frozen
from harness.drivers.rehearsal.loopback import Loopback
from harness.run.local import samples_of

from measuring import HARNESS, HERE, NEWEST, cost, new_folder, show

FILES, ATTEMPTS = 2000, 100
TEST = "python3 -m unittest -q hidden"
HIDDEN = """
import unittest, calc
class Sum(unittest.TestCase):
    def test(self): self.assertEqual(calc.add(1, 2), 3)
"""


def model(seen):
    """The least that an agent does. The more it does, the less the harness's share."""
    steps = ["cat calc.py", "sed -i s/-/+/ calc.py", "git diff"]
    done = sum(message.role == "tool" for message in seen.messages)
    return ToolCall("shell", {"command": steps[done]}) if done < len(steps) else "Done."


def make_study(folder, provider):
    files = {
        "study.toml": f'name = "bench"\nproviders = ["{provider}"]\nrepeats = {ATTEMPTS}\n'
        f'[agent]\ntest = "{TEST}"\n',
        "tasks/add/instruction.md": "Mend add.",
        "tasks/add/workspace/calc.py": "def add(a, b):\n    return a - b\n",
        "tasks/add/solution/calc.py": "def add(a, b):\n    return a + b\n",
        "tasks/add/tests/hidden.py": HIDDEN,
    }
    for n in range(1, FILES):
        files[f"tasks/add/workspace/part{n % 100}/file{n}.py"] = f"VALUE_{n} = {n}\n" * 200
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    said = subprocess.check_output([HARNESS, "freeze", "--json"], cwd=folder)
    return ["--run", "--manifest-sha256", json.loads(said)["manifest_sha256"]]


async def side_by_side(study, provider, run, env):
    """The bare script has the harness's own arguments and variables, and a fresh home."""
    design = open_frozen(study).design
    settings = design.config.all_providers[provider]
    driver = design.client(provider).driver(settings, design.inputs, env)
    ((_, sample),) = samples_of(study, design, provider)
    async with sample as request, driver.open(request) as session:
        launcher, workspace = session._launcher, request.workspace
        launch = launcher.cli.launch(request).filled(launcher.values)
        call = shlex.join([str(launcher.cli.release.executable), *launch.args])
        prompt = '{"type":"user","client_composed":true,"message":{"role":"user","content":"Go."}}'
        fresh = workspace.scratch / "fresh"
        script = new_folder(study.parent) / "call"
        script.write_text(f"""set -e
            cp -a {workspace.scratch}/start {workspace.folder}; cd {workspace.folder}
            mkdir {fresh}; ln -s {env["CODEX_HOME"]}/auth.json {fresh}
            echo '{prompt}' | HOME={fresh} CODEX_HOME={fresh} {call}
            cp {study}/tasks/add/tests/hidden.py .; {TEST}
            rm -rf {workspace.folder} {fresh}
        """)
        workspace.folder.rename(workspace.scratch / "start")
        xargs = ["sh", "-c", f"seq {ATTEMPTS} | xargs -n1 sh {script}"]
        with ThreadPoolExecutor(2) as pool:
            ours = pool.submit(cost, [HARNESS, "sweep", *run], study, env)
            bare = pool.submit(cost, xargs, script.parent, launcher.env | launch.env)
        return bare.result(), ours.result()


def agent(scratch):
    """100 attempts of an agent through each real CLI, in a workspace of 2,000 files"""
    for client, release in NEWEST.items():
        with Loopback(REGISTRY.clients.values(), model, keep_requests=False) as service:
            env = service.environ(new_folder(scratch))
            env[f"HARNESS_{client.upper()}"] = str(HERE.parent / ".clis" / release / client)
            study, provider = new_folder(scratch), f"{client}-subscription"
            bare, ours = anyio.run(side_by_side, study, provider, make_study(study, provider), env)
        show(f"{release}, bare", bare)
        show(f"{release} in a sweep", ours, ("bare", bare))
