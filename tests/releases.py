"""The pinned CLI releases that `make test` installs."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

_rows = [
    line.split()
    for line in (ROOT / "clients/releases.txt").read_text().splitlines()
    if not line.startswith("#")
]
RELEASES = [f"{client}-{version}" for client, _, version in _rows]
NEWEST = list({client: f"{client}-{version}" for client, _, version in _rows}.values())


def client_of(release):
    return release.split("-")[0]


def missing(what):
    """Skip on a developer's machine, but fail in CI, where nothing may go untested."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def executable(release, *, launcher=False):
    """The native program. npm starts Codex's from a `launcher`, which takes ten times as long."""
    path = ROOT / ".clis" / release / client_of(release)
    if not path.exists():
        missing(f"{release} (run `make clis`)")
    if launcher or client_of(release) == "claude":
        return path
    (native,) = path.parent.glob("node_modules/@openai/codex-*/vendor/*/*/codex")
    return native
