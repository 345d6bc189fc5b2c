"""`make bench`. Name some of the parts, such as sweep or grading, to run only those."""

import itertools
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
from grading import grading

from harness.api.clients import in_force
from harness.api.registry import REGISTRY
from harness.canonical import sha256
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.loopback import Loopback
from harness.files import seal, unseal

from agent import agent
from measuring import (
    CLAUDE,
    HARNESS,
    HERE,
    NEWEST,
    STAND_IN,
    cost,
    make_study,
    medians,
    new_folder,
    show,
)

TRIALS, CLI_CALLS = 2000, 200

TYPER = """
import typer
app = typer.Typer()
@app.command()
def one(): ...
@app.command()
def two(): ...
app()
"""


def sweep(scratch):
    """2,000 trials of the stand-in, 8 at a time"""

    def ours(python_check=False):
        folder, run = make_study(scratch, TRIALS, python_check=python_check)
        return cost([HARNESS, "sweep", *run, "--jobs", 8], folder)

    def inspect():
        folder = new_folder(scratch)
        shutil.copy(HERE / "inspect_task.py", folder)
        options = f"-T trials={TRIALS} --model none --max-samples 8 --max-subprocesses 8"
        command = [HERE.parent / ".bench/bin/inspect", "eval", "inspect_task.py", *options.split()]
        return cost([*command, "--display", "none", "-T", f"stand_in={STAND_IN}"], folder)

    def loop():
        return cost([sys.executable, HERE / "bare_loop.py", TRIALS, STAND_IN], new_folder(scratch))

    bare, product, checked, peer = medians(loop, ours, lambda: ours(True), inspect)
    show("bare loop", bare)
    show("Inspect AI", peer, ("bare loop", bare))
    show("harness sweep", product, ("bare loop", bare), ("Inspect AI", peer))
    show("the same with a check in Python", checked, ("without", product))


def clis(scratch):
    """200 calls through each real CLI to the loopback service, one at a time"""
    for client, release in NEWEST.items():
        with Loopback(
            REGISTRY.clients.values(), lambda seen: "PONG", keep_requests=False
        ) as service:
            env = service.environ(new_folder(scratch))
            env[f"HARNESS_{client.upper()}"] = str(HERE.parent / ".clis" / release / client)
            provider = f"{client}-subscription"
            folder, run = make_study(scratch, CLI_CALLS, provider, preflight=True)
            script = anyio.run(same_call, new_folder(scratch), provider, env)
            xargs = ["sh", "-c", f"seq {CLI_CALLS} | xargs -n1 sh {script}"]
            # The sweep finds nothing cached, and so pays for its audit and the CLI's digest.
            cold = env | {"XDG_CACHE_HOME": str(new_folder(scratch))}
            # Side by side, since the difference is smaller than the machine's drift between runs.
            with ThreadPoolExecutor(2) as pool:
                ours = pool.submit(cost, [HARNESS, "sweep", *run], folder, cold)
                base = pool.submit(cost, xargs, script.parent, env)
            show(f"{release} from xargs", base.result())
            show(f"{release} in a sweep", ours.result(), ("xargs", base.result()))


async def same_call(folder, name, env):
    """A script with the harness's own arguments and variables, and for Codex its fresh home."""
    clients, request = in_force(folder), Request("")
    driver = clients.cli(name).driver(clients.config.all_providers[name], clients.files, env)
    cli = await driver.checked()
    (folder / "system").write_text(cli.system(request))
    values = {**cli.values(request), "folder": str(folder), "system_file": f"{folder}/system"}
    prompt = '{"type":"user","client_composed":true,"message":{"role":"user","content":"ping"}}'
    lines = []
    if catalogue := cli.release.files.get("catalogue"):
        (folder / "catalogue").write_bytes(catalogue)
        values["catalogue_file"], prompt = f"{folder}/catalogue", "ping"
        lines = ["mkdir $1", "ln -s $CODEX_HOME/auth.json $1", "export CODEX_HOME=$PWD/$1"]
    launch = cli.launch(request).filled(values)
    lines += [f"export {key}={shlex.quote(value)}" for key, value in launch.env.items()]
    call = shlex.join([str(cli.release.executable), *launch.args])
    (folder / "call").write_text("\n".join([*lines, f"echo '{prompt}' | {call}"]))
    return folder / "call"


def one_run(folder, run, case):
    named = ["--provider", CLAUDE, "--case", f"c{case}", "--attempt", "attempt-01"]
    return cost([HARNESS, *run, *named], folder)


def fill(folder, cases):
    """Copy the first case's attempt to others, sealed anew: making them would take minutes."""
    model = folder / f"attempts/{CLAUDE}/c0/attempt-01"
    started, receipt = (
        unseal((model / name).read_bytes(), name) for name in ("started.json", "receipt.json")
    )
    answer = (model / "answer.json").read_bytes()
    for case in (f"c{number}" for number in cases):
        own = {"trial": case, "about": {**started["about"], "case": case}}
        files = {"started.json": seal(started | own), "answer.json": answer}
        digests = {name: sha256(data) for name, data in files.items()}
        files["receipt.json"] = seal(receipt | own | {"files": digests})
        attempt = folder / f"attempts/{CLAUDE}/{case}/attempt-01"
        attempt.mkdir(parents=True)
        for name, data in files.items():
            (attempt / name).write_bytes(data)


def record(scratch):
    """Reporting on 10,000 and 100,000 attempts, and one more --run"""
    smaller = record_of(scratch, 10_000, {})
    record_of(scratch, 100_000, smaller)


def record_of(scratch, size, smaller):
    (folder, run), (empty, run_empty) = make_study(scratch, size), make_study(scratch, size)
    one_run(folder, run, 0)
    fill(folder, range(10, size))
    cases, twins = itertools.count(1), itertools.count(1)
    beside_many, beside_few = medians(
        lambda: one_run(folder, run, next(cases)),
        lambda: one_run(empty, run_empty, next(twins)),
        rounds=9,
    )
    show(f"--run beside {size:,} attempts", beside_many, ("beside under 10", beside_few))

    def report():
        shutil.rmtree(folder / "ledger", ignore_errors=True)
        return cost([HARNESS, "--report"], folder)

    hashing = ["sh", "-c", "find frozen attempts ledger -type f -exec sha256sum {} +"]
    *ours, base = medians(
        report, lambda: cost([HARNESS, "--check-report"], folder), lambda: cost(hashing, folder)
    )
    show(f"sha256sum, {size:,}", base)
    costs = dict(zip(("--report", "--check-report"), ours, strict=True))
    for name, measured in costs.items():
        growth = [("10,000", smaller[name])] if smaller else []
        show(f"{name}, {size:,}", measured, ("sha256sum", base), *growth)
    return costs


def start(scratch):
    """Starting, and resuming a finished sweep of 3,000 trials"""
    folder, run = make_study(scratch, 3000)
    one_run(folder, run, 0)
    fill(folder, range(1, 3000))
    typer, usage, resume = medians(
        lambda: cost([sys.executable, "-c", TYPER, "--help"], folder),
        lambda: cost([HARNESS, "--help"], folder),
        lambda: cost([HARNESS, "sweep", *run], folder),
        rounds=9,
    )
    show("two-command Typer --help", typer)
    show("harness --help", usage, ("Typer", typer))
    show("resume", resume, ("--help", usage))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, clis, agent, grading, record, start)}
    for part in [parts[name] for name in sys.argv[1:] or parts]:
        print(part.__doc__, flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            part(Path(folder))
