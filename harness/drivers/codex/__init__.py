"""Codex. Each turn is a process, in a private home that links to the user's login.

Its event stream hides some tool calls, so its session file is read too.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.canonical import Json
from harness.drivers.client import CliClient
from harness.drivers.strict_schema import faults
from harness.study.providers import ClientFiles
from harness.study.schema import Faults

if TYPE_CHECKING:
    from harness.drivers.rehearsal.wire import Service
    from harness.drivers.streams.synthetic import Control
    from harness.drivers.subscription import CliDriver


class CodexClient(CliClient):
    name = "codex"
    own_files = ClientFiles(
        instructions=("AGENTS.md", "AGENTS.override.md"),
        skills=(".agents/skills", ".codex/skills"),
        settings=(".codex/config.toml", ".codex/hooks.json", ".codex/rules/*"),
        logins=(".codex",),
        login_variables=("CODEX_HOME",),
        litter=(".agents", ".aws", ".codex"),
    )

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)

    def driver_type(self) -> "type[CliDriver]":
        from harness.drivers.codex.driver import CodexDriver

        return CodexDriver

    def service(self) -> "Service":
        from harness.drivers.codex.service import CodexService

        return CodexService()

    def controls(self) -> "Iterator[Control]":
        from harness.drivers.codex.synthetic import controls

        return controls()
