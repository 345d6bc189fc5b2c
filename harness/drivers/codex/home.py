"""Where Codex runs: a private home that holds only a link to the user's login.

No flag stops it from sending a global AGENTS.md, or a skill that a prompt names as `$name`.
"""

import json
import logging
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.drivers.environment import private_folder
from harness.drivers.executable import Cache
from harness.errors import RefusedError

_INSTRUCTIONS = ("AGENTS.md", "AGENTS.override.md")
_KEYRING_VARIABLES = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")


@dataclass(frozen=True)
class CallHome:
    """One conversation's folder, and the Codex home that it runs in: that folder or the user's."""

    folder: Path
    codex_home: Path
    env: Mapping[str, str]


class UserHome:
    """The user's own folder, which is read for its layout and never for a token."""

    def __init__(self, env: Mapping[str, str], environ: Mapping[str, str]) -> None:
        """`env` is the part of `environ` that any call inherits."""
        self._env = {name: value for name, value in env.items() if name not in _KEYRING_VARIABLES}
        self.keyring_env = {name: environ[name] for name in _KEYRING_VARIABLES if name in environ}
        self._cache = Cache(environ)
        self._path = Path(env.get("CODEX_HOME") or Path(env["HOME"], ".codex"))
        self._login = self._path / "auth.json"
        self._key = ["stranded logins", str(self._login)]
        self._stranded: list[str] = (self._cache.get(self._key) or {}).get("paths", [])
        self.watched = (self._login, *(self._path / n for n in ("config.toml", *_INSTRUCTIONS)))

    def uses_keyring(self) -> bool:
        try:
            config = tomllib.loads((self._path / "config.toml").read_text(encoding="utf-8"))
        except (OSError, ValueError):  # no call reads this file, so it need not be sound
            return False
        store = config.get("cli_auth_credentials_store")
        return store == "keyring" or (store == "auto" and not self._login.exists())

    def refuse_instructions(self) -> None:
        for path in (self._path / name for name in _INSTRUCTIONS):
            if path.exists():
                raise RefusedError(
                    f"{path}: Codex would send this file with every trial, because a keyring "
                    "login works only in your own Codex home. Move the file away, or set "
                    'cli_auth_credentials_store = "file" in config.toml and run `codex login`.'
                )

    def refuse_stranded(self) -> None:
        for path in filter(os.path.exists, self._stranded):
            raise RefusedError(self._instructions(path))

    def skills_off(self) -> str:
        """A value for `skills.config` that turns off each of the user's skills."""
        roots = (self._path / "skills", Path(self._env["HOME"], ".agents/skills"))
        paths = sorted(path for root in roots for path in _skill_files(root))
        entries = (f"{{path={json.dumps(p, ensure_ascii=False)},enabled=false}}" for p in paths)
        return f"[{','.join(entries)}]"

    @contextmanager
    def call_home(self, *, keyring: bool) -> Iterator[CallHome]:
        """It is removed unless it has come to hold a login."""
        with private_folder(self._env, keep=self.note_stranded) as folder:
            # Codex reads skills from each folder up to the nearest Git root, which without this
            # one could be a repository of the user's that lies above TMPDIR.
            (folder / ".git").mkdir()
            (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
            if keyring:
                yield CallHome(folder, self._path, {**self._env, **self.keyring_env})
            else:
                (folder / "auth.json").symlink_to(self._login)
                env = {**self._env, "HOME": str(folder), "CODEX_HOME": str(folder)}
                yield CallHome(folder, folder, env)

    def note_stranded(self, folder: Path) -> bool:
        """Whether Codex saved a login in place of the link. It may be the only one that works.

        That stops further calls, in later commands too, until the user has dealt with the file.
        """
        login = folder / "auth.json"
        if login.is_symlink() or not login.exists():
            return False
        if (path := str(login)) not in self._stranded:
            self._stranded = [*filter(os.path.exists, self._stranded), path]
            self._cache.put(self._key, {"paths": self._stranded})
            logging.getLogger("harness").error("%s", self._instructions(path))
        return True

    def _instructions(self, path: str) -> str:
        return (
            f"{path}: Codex saved its login here instead of in {self._login}, which may no longer "
            "work. Move this file over that one (or run `codex login`), then delete its folder."
        )


def _skill_files(root: Path) -> Iterator[str]:
    """Skills are often linked in, and Codex follows the links."""
    visited: set[str] = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
        elif "SKILL.md" in files:
            yield os.path.join(folder, "SKILL.md")
        visited.add(real)
