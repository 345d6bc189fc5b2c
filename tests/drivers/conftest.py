from pathlib import Path

import pytest
from drivers.rig import Rig
from drivers.streams.formats import shipped_allowlists

from releases import client_of, executable
from studies import Loopback


@pytest.fixture
def vendor():
    """The loopback service, which answers "Paris." until it is given another script."""
    with Loopback(lambda seen: "Paris.") as service:
        yield service
    assert not service.errors


@pytest.fixture
def installed(vendor, tmp_path):
    """Gives the rig for a pinned release, with a made-up login."""

    def rig(release, *, launcher=False):
        client, home = client_of(release), tmp_path / "home"
        chosen = {f"HARNESS_{client.upper()}": str(executable(release, launcher=launcher))}
        return Rig(client, home, vendor.environ(home) | chosen)

    return rig


@pytest.fixture(scope="session")
def allowlists():
    return shipped_allowlists()


@pytest.fixture(scope="session")
def claude(allowlists):
    return allowlists["claude"]


@pytest.fixture(scope="session")
def codex(allowlists):
    return allowlists["codex"]


@pytest.fixture(scope="session")
def recorded():
    """Each recorded stream, by its file's name without `.jsonl`."""
    files = (Path(__file__).parent / "streams/recorded").glob("*.jsonl")
    return {file.stem: file.read_bytes() for file in sorted(files)}
