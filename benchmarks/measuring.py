"""What the benchmarks share: a study of any size, and the cost of a command."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
HARNESS = Path(sys.executable).with_name("harness")
STAND_IN = HERE / "stand_in.sh"
CLAUDE = "claude-subscription"
NEWEST = {"claude": "claude-2.1.358", "codex": "codex-0.177.3"}

# A child's peak memory starts at its parent's, so a small parent does the measuring.
# bubblewrap does not wait for its first process, whose CPU is counted only by adopting it.
_METER = """
import contextlib, ctypes, json, os, resource, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
"""
_CHECK = """
import harness

@harness.check
def brief(answer):
    return len(answer.text) < 99
"""


class Cost(NamedTuple):
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.cpu:7.2f} s CPU {self.megabytes:5.0f} MB"


def environ(folder):
    home = {"HOME": str(folder), "TMPDIR": str(folder)}
    return {"PATH": os.environ["PATH"], "HARNESS_CLAUDE": str(STAND_IN), **home}


def cost(command, cwd, env=None):
    """User and system CPU with all children, and the peak memory of the largest process."""
    with tempfile.TemporaryFile() as output:
        meter = [sys.executable, "-S", "-c", _METER, *map(str, command)]
        env = env or environ(cwd.parent)
        said = subprocess.check_output(
            meter, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stderr=output
        )
        status, cpu, megabytes = json.loads(said)
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-2000:].decode()}")
    return Cost(cpu, megabytes)


def medians(*measures, rounds=3):
    """They take turns, so that a slow minute on the machine falls on all of them."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [sorted(costs)[rounds // 2] for costs in zip(*taken, strict=True)]


def new_folder(parent):
    return Path(tempfile.mkdtemp(dir=parent))


def make_study(parent, trials, provider=CLAUDE, preflight=False, python_check=False):
    """A frozen live study, and the arguments that authorise a call in it."""
    folder = new_folder(parent)
    (folder / "cases.csv").write_text("id,n\n" + "".join(f"c{n},{n}\n" for n in range(trials)))
    (folder / "prompt.md").write_text("ping {{ n }}\n")
    (folder / "study.toml").write_text(f"""
        name = "bench"
        cases = "cases.csv"
        prompt = "prompt.md"
        providers = ["{provider}"]
        preflight = {str(preflight).lower()}
        checks = [{{ name = "pong", kind = "contains", value = "PONG" }}]
    """)
    if python_check:
        (folder / "study.py").write_text(_CHECK)
    said = subprocess.check_output([HARNESS, "freeze", "--json"], cwd=folder)
    return folder, ["--run", "--manifest-sha256", json.loads(said)["manifest_sha256"]]


def show(label, measured, *ratios):
    """Each ratio is a name and the cost to divide by."""
    shares = "".join(f"   {measured.cpu / base.cpu:.2f} x {name}" for name, base in ratios)
    print(f"  {label:<34}{measured}{shares}", flush=True)
