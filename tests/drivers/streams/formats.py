"""The recogniser, with the reader of whichever client an allowlist is for."""

from harness.api.registry import REGISTRY
from harness.drivers.streams import recognise as shared
from harness.drivers.streams.reader import Expected
from harness.shipped import client_data

turns = shared.turns


def shipped_allowlists():
    return {name: REGISTRY.clients[name].allowlist(client_data()) for name in ("claude", "codex")}


def _reader(allowlist):
    return REGISTRY.clients[allowlist.client].driver_type().reader


def recognise(stdout, allowlist, expected=None, **more):
    return shared.recognise(_reader(allowlist), stdout, allowlist, expected or Expected(), **more)


def watching(allowlist, expected, **more):
    return shared.Watch(_reader(allowlist), allowlist, expected, **more)


def run_controls(allowlist):
    controls = REGISTRY.clients[allowlist.client].controls()
    return [control.run(_reader(allowlist), allowlist) for control in controls]
