"""A shell script in place of Claude Code, for tests that need many calls or exact timing."""

import json
import shlex
from pathlib import Path

from harness.drivers.claude import synthetic as s
from harness.drivers.streams.synthetic import encode

from processes import alive
from studies import CLAUDE

LOGIN = {
    "loggedIn": True,
    "authMethod": "claude.ai",
    "apiProvider": "firstParty",
    "subscriptionType": "max",
}


def prints(*events):
    return f"printf %s {shlex.quote(encode(*events).decode())}"


def answers(text="Ottawa", model="model-1", *between):
    return prints(s.init(model=model), s.says(text, model), *between, s.result(result=text))


def fails(*events):
    return prints(s.init(), *events, s.result(is_error=True, result="It failed.")) + "; exit 1"


class StandIn:
    """It notes each call's process id and prompt. `$n` in a body is the number of the call."""

    def __init__(self, folder, body=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path, self._log = self.folder / "claude", self.folder / "calls"
        self._log.touch()
        self.install(body or answers())

    def install(self, body, version="2.1.358"):
        script = self.path.with_suffix(".new")
        script.write_text(f"""#!/bin/sh
case "$*" in
  --version) echo "{version} (Claude Code)"; exit;;
  *"auth status"*) echo '{json.dumps(LOGIN)}'; exit;;
esac
cd "$HOME"
IFS= read -r prompt
printf '%s %s\\n' $$ "$prompt" >> calls
n=$(wc -l < calls)
{body}
""")
        script.chmod(0o755)
        script.replace(self.path)

    @property
    def environ(self):
        return {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "TMPDIR": str(self.folder)} | {
            "HARNESS_CLAUDE": str(self.path)
        }

    def _calls(self):
        return [line.split(" ", 1) for line in self._log.read_text().splitlines()]

    @property
    def prompts(self):
        return [json.loads(line)["message"]["content"] for _, line in self._calls() if line]

    @property
    def running(self):
        return alive([pid for pid, _ in self._calls()])

    def release(self):
        (self.folder / "go").touch()


HELD = "while [ ! -e go ]; do sleep 0.02; done"
"""A body's first line: the call lasts until `release`."""


def stand_in(study, body=None, cases=None):
    """Make `study` a live one with a single provider, which the stand-in serves."""
    study.configure(f'providers = ["{CLAUDE}"]\npreflight = false')
    if cases:
        rows = "".join(f"c{n},Country {n},Ottawa\n" for n in range(1, cases + 1))
        study.write("cases.csv", "id,country,expected\n" + rows)
    cli = StandIn(study.root.parent / "cli", body)
    study.env = cli.environ
    return cli
