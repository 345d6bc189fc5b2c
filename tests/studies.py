"""Driving the `harness` command from tests."""

import contextlib
import functools
import io
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import typer.main

from harness.api.registry import REGISTRY
from harness.cli import main
from harness.drivers.rehearsal import loopback
from harness.study.freeze import freeze

from releases import NEWEST, client_of, executable

CLAUDE, CODEX = "claude-subscription", "codex-subscription"
COMMAND = [sys.executable, "-m", "harness"]
# The scanner for secrets compiles its rules once for each cache, which takes seconds.
SCANNER_RULES = os.path.join(tempfile.gettempdir(), f"trial-harness-test-rules-{os.getuid()}")
Loopback = functools.partial(loopback.Loopback, REGISTRY.clients.values())
_get_command_once = functools.cache(typer.main.get_command)  # it costs more than most commands


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


def bare_environ(home):
    """No CLI can be found in it, and nothing of this machine's home."""
    return {"PATH": "/nonexistent", "HOME": str(home), "KF_RULE_CACHE_DIR": SCANNER_RULES}


def cli_environ(releases=NEWEST, *, launcher=False):
    """What a rehearsal needs to find the pinned CLIs."""
    found = {client_of(r): executable(r, launcher=launcher) for r in releases}
    named = {f"HARNESS_{client.upper()}": str(path) for client, path in found.items()}
    return {"PATH": os.environ["PATH"], **named}


def harness(*arguments, env, expect=0):
    """Run the command in this process, which saves a test most of its time."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
    with (
        mock.patch.dict(os.environ, env, clear=True),
        mock.patch.object(sys, "argv", ["harness", *map(str, arguments)]),
        mock.patch.object(typer.main, "get_command", _get_command_once),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ending:
            code = ending.code
    out.flush(), err.flush()
    ran = Ran(int(code or 0), out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert expect is None or ran.code == expect, f"exit {ran.code}:\n{ran.text}"
    return ran


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Study:
    """A study's folder. Calling it runs a command there: `study("plan", expect=2)`."""

    def __init__(self, root):
        self.root = Path(root)
        self.env = bare_environ(self.root.parent / "home")
        self.digest = None

    def __call__(self, *arguments, expect=0):
        return harness("--study", self.root, *arguments, env=self.env, expect=expect)

    def __truediv__(self, name):
        return self.root / name

    def start(self, *arguments, **popen):
        """The command as a process of its own, for signals and races."""
        command = [*COMMAND, "--study", self.root, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, text=True, **(pipes | popen))

    def init(self, example="basic"):
        harness("init", self.root, "--example", example, env=self.env)
        return self

    def write(self, name, content):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        (self / name).write_bytes(data)
        return self

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new))
        return self

    def configure(self, keys="", tables=""):
        """Add to study.toml: `keys` replace those of the same name, and `tables` go last."""
        keys = textwrap.dedent(keys).strip()
        head, bracket, rest = (self / "study.toml").read_text().partition("\n[")
        names = {line.split("=")[0].strip() for line in keys.splitlines()}
        kept = [line for line in head.splitlines() if line.split("=")[0].strip() not in names]
        text = "\n".join([keys, *kept]) + f"\n{bracket}{rest}\n{textwrap.dedent(tables)}\n"
        (self / "study.toml").write_text(text)
        return self

    def script(self, body):
        """Replace study.py with a scripted model whose body this is."""
        head = "import harness\n\n@harness.scripted_model\ndef model(seen):\n"
        return self.write("study.py", head + textwrap.indent(textwrap.dedent(body), "    "))

    def freeze(self):
        self.digest = self("freeze").out.strip()
        return self

    def stage(self, cli=False):
        """Freeze as a rehearsal, so that --run and sweep call the scripted model."""
        self.digest = freeze(
            self.root, REGISTRY, mode="rehearsal", in_process=not cli
        ).manifest_sha256
        self.env |= cli_environ() if cli else {}
        return self

    def amend(self, *arguments):
        self.digest = self("amend", "--why", "for a test", *arguments).out.strip()
        return self

    @contextlib.contextmanager
    def live(self, script, releases=NEWEST, *, launcher=False):
        """Live mode on the real CLIs, whose made-up logins and proxy lead to `script`."""
        with Loopback(script) as service:
            self.env = service.environ(self.root.parent / "home")
            self.env |= cli_environ(releases, launcher=launcher)
            # Digests of the binaries and passed audits, shared so that tests stay quick.
            self.env["XDG_CACHE_HOME"] = str(self.root.parent.parent / "cache")
            yield service

    def run_arguments(self, provider=CLAUDE, case="canada", attempt=1):
        named = ["--provider", provider, "--case", case, "--attempt", f"attempt-{attempt:02}"]
        return ["--run", *named, "--manifest-sha256", self.digest]

    def run(self, provider=CLAUDE, case="canada", *more, attempt=1, expect=0):
        return self(*self.run_arguments(provider, case, attempt), *more, expect=expect)

    def sweep_arguments(self, *more):
        return ["sweep", "--run", "--manifest-sha256", self.digest, *more]

    def sweep(self, *more, expect=0):
        return self(*self.sweep_arguments(*more), expect=expect)

    def attempts(self, provider="*"):
        """Each attempt's folder, as PROVIDER/TRIAL/attempt-NN."""
        found = (self / "attempts").glob(f"{provider}/*/attempt-*")
        return sorted(path.relative_to(self / "attempts").as_posix() for path in found)

    def read(self, name, provider=CLAUDE, trial="canada", attempt=1):
        path = self / f"attempts/{provider}/{trial}/attempt-{attempt:02}/{name}.json"
        return json.loads(path.read_bytes())

    def receipts(self, provider="*"):
        """In the order in which the attempts began."""
        found = (self / "attempts").glob(f"{provider}/*/attempt-*/receipt.json")
        return sorted((json.loads(p.read_bytes()) for p in found), key=lambda r: r["started_at"])

    def added(self, kind):
        """The paths of its additions of one kind, in order."""
        found = (self / "attempts/_added" / kind).glob("*.json")
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def results(self):
        return json.loads((self / "ledger/results.json").read_bytes())
