"""The driver for each provider. The manifest's mode alone decides whether it is the real one."""

import importlib.util
import logging
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from harness.conversation import Script
from harness.drivers.client import data_files
from harness.drivers.executable import find_executable
from harness.drivers.profile import load_profile
from harness.drivers.protocol import Driver
from harness.drivers.streams.allowlist import load_allowlist
from harness.drivers.subscription import cli_driver
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.providers import Provider

_log = logging.getLogger("harness")


class Drivers(ExitStack):
    """Makes each driver when it is first needed. Leaving the block ends any loopback service."""

    def __init__(self, frozen: Frozen, script: Script | None) -> None:
        """`script` is the study's scripted model, if it has one. Only a rehearsal calls it."""
        super().__init__()
        self._frozen, self._script = frozen, script
        self._by_source: dict[tuple[str, int], Driver] = {}
        self._by_provider: dict[tuple[str, Provider], Driver] = {}

    def get(self, name: str, source: Design) -> Driver:
        if (name, source.number) not in self._by_source:
            provider = self._frozen.provider(name, source)
            if (name, provider) not in self._by_provider:
                live = self._frozen.mode == "live"
                driver = self._real(provider, os.environ) if live else self._staged(name, provider)
                self._by_provider[name, provider] = driver
            self._by_source[name, source.number] = self._by_provider[name, provider]
        return self._by_source[name, source.number]

    def _real(self, provider: Provider, environ: Mapping[str, str]) -> Driver:
        if provider.client == "openai-api":
            from harness.drivers.openai.driver import ApiDriver

            return ApiDriver(provider, environ)
        design = self._frozen.design
        profiles, allowlists = data_files(provider)
        profile = load_profile(design.inputs[profiles], profiles, provider.profile)
        allowlist = load_allowlist(design.inputs[allowlists], allowlists)
        if not design.config.preflight:
            return cli_driver(provider, profile, allowlist, environ)
        from harness.drivers.rehearsal.audit import preflighted_driver

        return preflighted_driver(provider, profile, allowlist, environ)

    def _staged(self, name: str, provider: Provider) -> Driver:
        from harness.drivers.rehearsal.scripted import ScriptedDriver, default_script

        script = self._script or default_script
        if self._frozen.manifests[0].in_process:
            return ScriptedDriver(script, name)
        if provider.client == "openai-api":
            found: object = importlib.util.find_spec("openai")
        else:
            found = find_executable(provider.client, os.environ)
        if not found:
            _log.warning(
                "%s is not installed, so %s is rehearsed in process, which tests no client.",
                provider.client,
                name,
            )
            return ScriptedDriver(script, name)
        from harness.drivers.rehearsal.loopback import Loopback

        service = self.enter_context(Loopback(script, name, keep_requests=False))
        if provider.api_key_env:
            local = replace(provider, base_url=service.api_url)
            return self._real(local, {provider.api_key_env: "made-up-key"})
        home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="harness-")))
        environ = service.environ(home) | {f"HARNESS_{provider.client.upper()}": str(found)}
        return self._real(provider, environ)
