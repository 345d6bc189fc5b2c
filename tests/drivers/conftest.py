import pytest
from drivers.rig import Rig

from harness.drivers.rehearsal.loopback import Loopback

from releases import client_of, executable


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
