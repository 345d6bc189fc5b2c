"""The providers, profiles and allowlists in force in a folder, which need not hold a study."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness.conversation import TOOL_SERVER
from harness.errors import InputError
from harness.profiles import Profile, load_profile
from harness.settings import nearest
from harness.streams.allowlist import Allowlist, load_allowlist
from harness.streams.recognise import Expected, recognise, turns
from harness.streams.verdict import Verdict
from harness.study.config import FILE, Config, read_config
from harness.study.frozen import Frozen, is_frozen
from harness.study.inputs import Inputs
from harness.study.providers import Provider

_OFFERS_FORMATTER = re.compile(rb'"tools": ?\[[^\]]*"StructuredOutput"')


@dataclass(frozen=True)
class Clients:
    config: Config
    files: dict[str, bytes]

    def provider(self, name: str) -> Provider:
        """One that goes through a CLI."""
        known = {n: p for n, p in self.config.all_providers.items() if p.client != "openai-api"}
        if name not in known:
            raise InputError(f"--provider: {name!r} is no CLI provider; {nearest(name, known)}")
        return known[name]

    def profile(self, provider: Provider) -> Profile:
        file = provider.data_files[0]
        return load_profile(self.files[file], file, provider.profile)

    def allowlist(self, provider: Provider) -> Allowlist:
        file = provider.data_files[1]
        return load_allowlist(self.files[file], file)

    def recognise(
        self,
        name: str,
        stream: bytes,
        exit_code: int,
        tools: list[str],
        turn: int | None,
        rollout: bytes | None,
    ) -> Verdict:
        """Judge a saved stream. Claude is taken to have had a schema if it offers its formatter."""
        allowlist = self.allowlist(self.provider(name))
        if turn:
            if turn > len(pieces := turns(stream, allowlist)):
                raise InputError(f"--turn: the stream has {len(pieces)} turn(s)")
            stream = pieces[turn - 1]
        parts = [tool.removeprefix("mcp__").rpartition("__") for tool in tools]
        expected = Expected(
            formatter=bool(_OFFERS_FORMATTER.search(stream)),
            formatter_tries=self.config.formatter_tries,
            granted=frozenset(tool for _, _, tool in parts),
            now=datetime.now().astimezone(),
            server=next((server for server, _, _ in parts if server), TOOL_SERVER),
        )
        return recognise(stream, allowlist, expected, exit_code=exit_code, rollout=rollout)


def in_force(root: Path) -> Clients:
    """A frozen study's own; or else the working copies, and the shipped files where it has none."""
    if is_frozen(root):
        design = Frozen(root).design
        return Clients(design.config, design.inputs)
    inputs = Inputs(root, {})
    config = read_config(inputs.read(FILE, FILE)) if inputs.has(FILE) else Config("")
    return Clients(config, inputs.read_client_data())
