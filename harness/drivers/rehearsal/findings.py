"""What an audit finds, and the steps that a plain call's audit shares with an agent's."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.drivers.client import Environ
from harness.drivers.executable import Cache, variable
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.markers import Markers
from harness.drivers.rehearsal.wire import EMAIL, ModelRequest, Service
from harness.drivers.session import CheckedCli
from harness.drivers.streams.scrub import scrub
from harness.drivers.subscription import CliDriver

SYSTEM = "Probe: a system prompt.\r\n@notes.txt \u2028 \U0001f9ea ends here."
VENDOR_PROMPT = "vendor's system prompt"


@dataclass(frozen=True)
class Audit:
    problems: tuple[str, ...] = ()
    model: str | None = None
    """The model that was asked for. A default may depend on the plan, which is made up here."""
    offered: tuple[str, ...] = ()
    """Tools on offer besides the study's own and the formatter."""
    added: tuple[str, ...] = ()
    """A short label for each thing that the CLI adds to the authored text."""
    added_text: tuple[str, ...] = ()
    """Those additions in full, with a made-up account. For display, not for the record."""
    arrived: tuple[str, ...] = ()
    """The instruction files, skills and MCP servers that an agent's model was given."""
    warning: str | None = None
    """What may spoil a call, but is no reason to refuse one."""
    next_step: str = (
        "`harness doctor` shows more. Install a release of the CLI that passes, or correct the "
        "profile (see docs/clients.md)"
    )


async def checked_offline(driver: CliDriver, scratch: Environ, probe: Request) -> CheckedCli:
    """The driver's executable, with the made-up login of a `scratch` environment."""
    named = {
        variable(driver.provider.client): str(driver.executable()),
        "XDG_CACHE_HOME": Cache.root(driver.environ),
    }
    rehearsed = replace(driver, environ={**scratch, **named})
    await rehearsed.prepare(probe, "Ready?")
    return await rehearsed.checked()


def unaltered(probe: Request, prompts: Sequence[str], sent: ModelRequest) -> Iterator[str]:
    texts = sent.texts
    # A CLI may join the study's text to its own.
    times = "\n".join(texts).count(SYSTEM) if probe.vendor_prompt else texts.count(SYSTEM)
    for name, count in (("system prompt", times), *(("prompt", texts.count(p)) for p in prompts)):
        if count != 1:
            yield f"the {name} does not arrive once and unaltered"


def leaks(planted: Markers, sent: Sequence[ModelRequest]) -> Iterator[str]:
    for source in planted.sent(json.dumps([request.body for request in sent])):
        yield f"it sends the planted {source}"
    for program in planted.started():
        yield f"it starts the planted {program}"


def request_problems(cli: CheckedCli, sent: Sequence[ModelRequest]) -> Iterator[str]:
    if any(request.credential != "subscription" for request in sent):
        yield "it does not use the subscription's login"
    wanted = cli.release.model or sent[0].model
    for model in sorted({request.model for request in sent} - {wanted}):
        yield f"it asks for {scrub(model)} instead of {scrub(wanted)}"


def known_labels(service: Service, text: str) -> list[str]:
    patterns = {"account e-mail": re.escape(EMAIL), **service.additions}
    return [label for label, pattern in patterns.items() if re.search(pattern, text)]
