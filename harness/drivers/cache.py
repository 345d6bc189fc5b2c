"""Small findings kept between commands. A cache that is lost or unwritable costs only time."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.canonical import Json, compact, sha256, strict_loads


class Cache:
    def __init__(self, environ: Mapping[str, str]) -> None:
        root = self.root(environ)
        self._folder = Path(root, "trial-harness") if os.path.isabs(root) else None

    @staticmethod
    def root(environ: Mapping[str, str]) -> str:
        return environ.get("XDG_CACHE_HOME") or os.path.join(environ.get("HOME", ""), ".cache")

    def get(self, key: object) -> Json | None:
        """What was stored under `key`, unless it has been damaged since."""
        if self._folder:
            with suppress(OSError, ValueError, LookupError, TypeError):
                entry = strict_loads((self._folder / sha256(compact(key))).read_bytes())
                if entry["sha256"] == sha256(compact(entry["value"])):
                    return dict(entry["value"])
        return None

    def put(self, key: object, value: Json) -> None:
        if self._folder:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                    file.write(compact({"value": value, "sha256": sha256(compact(value))}))
                os.replace(file.name, self._folder / sha256(compact(key)))
