"""What is known of each language's tools, as typed data: `known.toml`."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from harness.settings import Settings, load, parse_toml

_FILE = Path(__file__).with_name("known.toml")


class Known(Settings, frozen=True):
    """How to install and use the toolchain of one language."""

    locks: tuple[str, ...] = ()
    """Patterns for the files that fix the release of each dependency."""
    manifests: tuple[str, ...] = ()
    """Patterns for the files that list the dependencies."""
    needs: tuple[str, ...] = ()
    """The programs that the user must have installed."""
    locate: str = ""
    """A script that prints where the compiler or interpreter really is, after the setup."""
    keep: tuple[str, ...] = ()
    """The names of what a setup makes inside the project, and each workspace gets a copy of."""
    warm: str = ""
    """A script that fills the caches in `$HOME`, in the sandbox, with nothing of the project."""
    path: tuple[str, ...] = ()
    env: dict[str, str] = {}
    online: dict[str, str] = {}
    """Further variables, for the setup."""
    offline: dict[str, str] = {}
    """Further variables, for the agent and the tests."""


class _KnownFile(Settings, frozen=True):
    other: Known
    toolchains: dict[str, Known]
    helpers: dict[str, str]


@functools.cache
def _read() -> _KnownFile:
    return load(_KnownFile, parse_toml(_FILE.read_text("utf-8"), _FILE.name), _FILE.name)


def known_names() -> list[str]:
    return list(_read().toolchains)


def known_toolchains(names: Iterable[str]) -> dict[str, Known]:
    """Return those of the named toolchains that are known, or else one that stands for any."""
    every = _read().toolchains
    return {name: every[name] for name in names if name in every} or {"other": _read().other}


def helpers_named_in(command: str) -> list[str]:
    """Return the script that installs each helping program which a command names."""
    words = set(re.findall(r"[\w.-]+", command))
    return [script for name, script in _read().helpers.items() if name in words]
