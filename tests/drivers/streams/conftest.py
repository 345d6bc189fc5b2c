from pathlib import Path

import pytest

from harness.drivers.streams.allowlist import load_allowlist
from harness.shipped import client_data


@pytest.fixture(scope="session")
def allowlists():
    files = {client: f"allowlists/{client}.json" for client in ("claude", "codex")}
    return {client: load_allowlist(client_data()[file], file) for client, file in files.items()}


@pytest.fixture(scope="session")
def claude(allowlists):
    return allowlists["claude"]


@pytest.fixture(scope="session")
def codex(allowlists):
    return allowlists["codex"]


@pytest.fixture(scope="session")
def recorded():
    """Each recorded stream, by its file's name without `.jsonl`."""
    files = (Path(__file__).parent / "recorded").glob("*.jsonl")
    return {file.stem: file.read_bytes() for file in sorted(files)}
