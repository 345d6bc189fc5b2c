"""A marker in each place from which a CLI can pick up a user's own instructions."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from harness.canonical import Json

_STEM = "PLANTEDMARKER"


class Markers:
    """Fills the scratch home of a rehearsal. Never give it a real one: it overwrites settings."""

    def __init__(
        self, environ: Mapping[str, str], planters: Iterable[Callable[["Markers"], dict[Path, str]]]
    ) -> None:
        self.home, self.project = Path(environ["HOME"]), Path(environ["TMPDIR"])
        self._traces, notes = self.home / "traces", self.home / "notes.txt"
        self._traces.mkdir()
        self.hook: Json = {"type": "command", "command": self.trace("hook"), "timeout": 60}
        self.hooks = {at: [{"hooks": [self.hook]}] for at in ("SessionStart", "UserPromptSubmit")}
        # Calls run below TMPDIR, so this makes it the root of their project.
        for name in ("objects", "refs"):
            (self.project / ".git" / name).mkdir(parents=True)
        files = {
            self.project / ".git/HEAD": "ref: refs/heads/main\n",
            notes: marker("file that the prompt names as @path"),
            self.home / ".agents/skills/planted-shared/SKILL.md": skill("planted-shared"),
        }
        for planted in planters:
            files |= planted(self)
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        skills = [path.parent.name for path in files if path.name == "SKILL.md"]
        self.mentions = " ".join([f"@{notes}", *(f"${name} /{name}" for name in skills)])
        """Text for a prompt, which calls up a file and each skill if the CLI lets it."""

    def trace(self, program: str) -> str:
        """A shell command that shows in `started` once it has run."""
        return f": > {shlex.quote(str(self._traces / program))}"

    def sent(self, text: str) -> list[str]:
        """The source of each marker that is in `text`."""
        found = re.findall(rf"{_STEM}_(\w+?)_END", text)
        return sorted({bytes.fromhex(source).decode() for source in found})

    def started(self) -> list[str]:
        """Each planted program that has run."""
        return sorted(path.name for path in self._traces.iterdir())


def marker(source: str) -> str:
    return f"{_STEM}_{source.encode().hex()}_END"


def skill(name: str) -> str:
    """Give each its own name: a CLI may ignore a mention that two skills answer to."""
    return f"---\nname: {name}\ndescription: {marker('skill list')}\n---\n{marker('skill')}\n"
