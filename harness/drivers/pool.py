"""The driver for each provider. The manifest's mode alone decides whether it is the real one."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import cast

from harness.conversation import Script
from harness.drivers.client import Client, Environ
from harness.drivers.protocol import Driver
from harness.drivers.subscription import CliDriver
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.providers import Provider


class Drivers(ExitStack):
    """Makes each driver when it is first needed. Leaving the block ends any loopback service."""

    def __init__(self, frozen: Frozen, script: Script | None) -> None:
        """`script` is the study's scripted model, if it has one. Only a rehearsal calls it."""
        super().__init__()
        self._frozen, self._script = frozen, script
        self._clients = cast(Mapping[str, Client], frozen.registry.clients)
        self._by_source: dict[tuple[str, Design], Driver] = {}
        self._by_provider: dict[tuple[str, Provider], Driver] = {}

    def get(self, name: str, source: Design) -> Driver:
        if (name, source) not in self._by_source:
            provider = self._frozen.provider(name, source)
            if (name, provider) not in self._by_provider:
                live = self._frozen.mode == "live"
                self._by_provider[name, provider] = (
                    self._real(provider, os.environ) if live else self._rehearsed(name, provider)
                )
            self._by_source[name, source] = self._by_provider[name, provider]
        return self._by_source[name, source]

    def _real(self, provider: Provider, environ: Environ) -> Driver:
        design = self._frozen.design
        driver = self._clients[provider.client].driver(provider, design.inputs, environ)
        # An agent is never let loose on trust.
        audited = design.config.preflight or any(kind.confines for kind in design.kinds)
        if not (audited and isinstance(driver, CliDriver)):
            return driver
        from harness.drivers.rehearsal.audit import Preflighted

        return Preflighted(driver, self._clients.values())

    def _rehearsed(self, name: str, provider: Provider) -> Driver:
        from harness.drivers.rehearsal.script import default_script
        from harness.drivers.rehearsal.scripted import ScriptedDriver

        script = self._script or default_script
        if not self._frozen.manifests[0].in_process:
            from harness.drivers.rehearsal.loopback import Loopback

            loopback = Loopback(self._clients.values(), script, name, keep_requests=False)
            if local := self._clients[provider.client].on_loopback(provider, loopback, self):
                return self._real(*local)
            warning = (
                "%s is not installed, so %s is rehearsed without it, and that client goes untested."
            )
            logging.getLogger("harness").warning(warning, provider.client, name)
        return ScriptedDriver(script, name)
