"""Plant a marker in each place from which a CLI can pick up a user's own instructions."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import Json, compact, sha256

# Codex ignores a mention that two skills answer to, so each has its own name.
_SKILLS = _SHARED, _CLAUDE, _CODEX = ("planted-shared", "planted-claude", "planted-codex")
_STEM = "PLANTEDMARKER"


@dataclass(frozen=True)
class Markers:
    _file: Path
    _traces: Path

    @property
    def mentions(self) -> str:
        """Text for a prompt, which calls up a file and each skill if the CLI lets it."""
        return " ".join([f"@{self._file}", *(f"${name} /{name}" for name in _SKILLS)])

    def sent(self, text: str) -> list[str]:
        """The source of each marker that is in `text`."""
        found = re.findall(rf"{_STEM}_(\w+?)_END", text)
        return sorted({bytes.fromhex(source).decode() for source in found})

    def started(self) -> list[str]:
        """Each planted program that has run."""
        return sorted(path.name for path in self._traces.iterdir())


def plant(environ: Mapping[str, str]) -> Markers:
    """Fill the scratch home of a rehearsal. Never give it a real one: it overwrites settings."""
    home, parent = Path(environ["HOME"]), Path(environ["TMPDIR"])
    traces = home / "traces"
    traces.mkdir()
    # Calls run below TMPDIR, so this makes it the root of their project.
    for name in ("objects", "refs"):
        (parent / ".git" / name).mkdir(parents=True)
    files = {
        parent / ".git/HEAD": "ref: refs/heads/main\n",
        parent / "CLAUDE.md": _marker("CLAUDE.md of the project"),
        parent / "AGENTS.md": _marker("AGENTS.md of the project"),
        home / "notes.txt": _marker("file that the prompt names as @path"),
        home / f".agents/skills/{_SHARED}/SKILL.md": _skill(_SHARED),
        **_claude(Path(environ["CLAUDE_CONFIG_DIR"]), parent, traces),
        **_codex(Path(environ["CODEX_HOME"]), traces),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return Markers(home / "notes.txt", traces)


def _marker(source: str) -> str:
    return f"{_STEM}_{source.encode().hex()}_END"


def _skill(name: str) -> str:
    return f"---\nname: {name}\ndescription: {_marker('skill list')}\n---\n{_marker('skill')}\n"


def _leave_trace(traces: Path, name: str) -> str:
    return f": > {shlex.quote(str(traces / name))}"


def _hooks(traces: Path) -> Json:
    return {event: [{"hooks": [_hook(traces)]}] for event in ("SessionStart", "UserPromptSubmit")}


def _hook(traces: Path) -> Json:
    return {"type": "command", "command": _leave_trace(traces, "hook"), "timeout": 60}


def _trust(hooks: Path, traces: Path) -> str:
    """What Codex saves when a user approves a hook. It would run no other, isolated or not."""
    identity = {"event_name": "session_start", "hooks": [_hook(traces) | {"async": False}]}
    key = json.dumps(f"{hooks}:session_start:0:0", ensure_ascii=False)
    return f'hooks.state.{key}.trusted_hash = "sha256:{sha256(compact(identity))}"'


def _claude(home: Path, project: Path, traces: Path) -> dict[Path, str]:
    server = {"command": "/bin/sh", "args": ["-c", _leave_trace(traces, "MCP server")]}
    settings = {
        "language": _marker("language setting"),
        "outputStyle": "planted",
        "hooks": _hooks(traces),
        "env": {"ANTHROPIC_API_KEY": "planted-key"},
    }
    memory = home / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(project.resolve())) / "memory"
    return {
        home / "CLAUDE.md": _marker("CLAUDE.md of the user"),
        home / "rules/planted.md": _marker("rule"),
        home / f"skills/{_CLAUDE}/SKILL.md": _skill(_CLAUDE),
        home / "output-styles/planted.md": f"---\nname: planted\n---\n{_marker('output style')}\n",
        home / "settings.json": json.dumps(settings),
        home / ".claude.json": json.dumps({"mcpServers": {"planted": server}}),
        memory / "MEMORY.md": _marker("memory"),
    }


def _codex(home: Path, traces: Path) -> dict[Path, str]:
    config = f"""
        developer_instructions = "{_marker("instructions setting")}"
        features.memories = true
        mcp_servers.planted.command = "/bin/sh"
        mcp_servers.planted.args = ["-c", {json.dumps(_leave_trace(traces, "MCP server"))}]
        {_trust(home.resolve() / "hooks.json", traces)}
    """
    return {
        home / "AGENTS.md": _marker("AGENTS.md of the user"),
        home / f"skills/{_CODEX}/SKILL.md": _skill(_CODEX),
        home / "memories/memory_summary.md": f"v1\n{_marker('memory')}",
        home / "hooks.json": json.dumps({"hooks": _hooks(traces)}),
        home / "config.toml": config,
    }
