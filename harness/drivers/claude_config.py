"""Claude Code's `.claude.json`, the one file of the user's that no flag turns off."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from harness.canonical import Json
from harness.drivers.environment import is_network_variable
from harness.drivers.executable import Stamp, stamp
from harness.errors import RefusedError

_BEARS_ON_LOGIN = re.compile("env|key|auth|token", re.IGNORECASE)


class Config:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: Stamp | None = None
        self._login: Stamp = ()

    def stamp(self) -> Stamp:
        """Changes with the login or the `env` block, not with the notes that each call adds."""
        if (file := stamp(self._path)) != self._file:
            self._file = file
            try:
                self._login = (hash(json.dumps(_login_part(self._read()), sort_keys=True)),)
            except RefusedError:
                self._login = file
        return self._login

    def check_env(self, permitted: Collection[str]) -> None:
        """The block can add a key, an endpoint, a system prompt, or tools that no event shows."""
        block = self._read().get("env") or {}
        if names := [n for n in block if n not in permitted and not is_network_variable(n)]:
            raise RefusedError(
                f"{self._path}: its `env` block sets {', '.join(map(repr, names))}, which could "
                "change what is sent or who pays, and no flag turns it off. "
                "Move that to settings.json, which trials do not read."
            )

    def _read(self) -> Json:
        try:
            config = json.loads(self._path.read_bytes() or "{}")
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, RecursionError):
            config = None
        if not (isinstance(config, dict) and isinstance(config.get("env") or {}, dict)):
            raise RefusedError(
                f"{self._path}: not the JSON that Claude Code writes, so its `env` block cannot "
                "be checked. Mend the file, or start `claude` once to have it restored."
            )
        return config


def _login_part(config: Json) -> Json:
    part = {key: value for key, value in config.items() if _BEARS_ON_LOGIN.search(key)}
    if isinstance(account := part.get("oauthAccount"), dict):
        part["oauthAccount"] = {k: v for k, v in account.items() if k != "profileFetchedAt"}
    return part
