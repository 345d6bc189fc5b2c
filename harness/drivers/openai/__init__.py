"""Chat completions on any OpenAI-compatible endpoint, billed by API.

There is no CLI, so the driver sends the requests and runs the tool loop itself.
"""

from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness.canonical import Json
from harness.drivers.client import Client, Environ, Files
from harness.drivers.strict_schema import faults
from harness.study.providers import ClientFiles, MessageRule, Provider
from harness.study.schema import Faults

if TYPE_CHECKING:
    from harness.drivers.protocol import Driver
    from harness.drivers.rehearsal.loopback import Loopback
    from harness.drivers.rehearsal.wire import Service


class OpenAiClient(Client):
    name = "openai-api"
    billing = "api"
    own_files = ClientFiles(
        instructions=(), skills=(), settings=(), logins=(), login_variables=(), litter=()
    )

    def check_provider(self, provider: Provider) -> None:
        if not (provider.model and provider.base_url and provider.api_key_env):
            raise ValueError("an openai-api provider needs model, base_url and api_key_env")

    def message_rule(self, provider: Provider, files: Files) -> MessageRule:
        return lambda system, prompt: None

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)

    def driver(self, provider: Provider, files: Files, environ: Environ) -> "Driver":
        from harness.drivers.openai.driver import ApiDriver

        return ApiDriver(provider, environ)

    def service(self) -> "Service":
        from harness.drivers.openai.service import ChatService

        return ChatService()

    def on_loopback(
        self, provider: Provider, loopback: "Loopback", scope: ExitStack
    ) -> tuple[Provider, Environ] | None:
        if not find_spec("openai"):
            return None
        local = replace(provider, base_url=scope.enter_context(loopback).api_url)
        return local, {str(provider.api_key_env): "made-up-key"}
