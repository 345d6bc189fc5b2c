"""Rehearse a launch against the loopback service, and look at what the CLI really sends.

It proves the executable and the profile, not the user's settings or the vendor's own switches.
"""

import functools
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
from msgspec import structs, to_builtins

from harness.canonical import Json, compact
from harness.conversation import TOOL_SERVER, Seen, ToolCall, ToolResult, ToolSpec
from harness.drivers.environment import private_folder
from harness.drivers.executable import Cache, variable
from harness.drivers.profile import Profile
from harness.drivers.protocol import Driver, Readiness, Request, Session
from harness.drivers.rehearsal import markers
from harness.drivers.rehearsal.account import EMAIL
from harness.drivers.rehearsal.instance import minimal
from harness.drivers.rehearsal.wire import ModelRequest
from harness.drivers.session import Account, Setup, formatter_schema, tool_names
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.scrub import scrub
from harness.drivers.subscription import CliDriver, cli_driver
from harness.errors import RefusedError
from harness.record.receipt import Preflight
from harness.record.status import Reason, Status
from harness.shipped import source_sha256
from harness.study.providers import Limits, Provider

_SYSTEM = "Probe: a system prompt.\r\n@notes.txt \u2028 \U0001f9ea ends here."
_RESULT = "Probe: a tool result."
_FOLLOW_UP = "/clear is the second prompt of a probe."
_FORMATTER = "StructuredOutput"
_LABELS = {
    "billing header": r"\Ax-anthropic-billing-header",
    "vendor preamble": r"\AYou are (a Claude agent|Claude Code)",
    "account e-mail": re.escape(EMAIL),
    "date": r"Today's date|<current_date>",
    "working folder and system": r"# Environment\n|<environment_context>",
    "formatter's reply": r"\AStructured output provided",
    "tokens left": r"\A<total_tokens>",
    "time that a tool took": r"\AWall time: ",
    "sandbox rules": r"\A<permissions instructions>",
    "list of bundled skills": r"\A<skills_instructions>",
    "collaboration rules": r"\A<collaboration_mode>",
    "list of deferred tools": r"\A<tools>",
}


@dataclass(frozen=True)
class Audit:
    problems: tuple[str, ...] = ()
    model: str | None = None
    """The model that was asked for. Claude's default depends on the plan; the probe's is Max."""
    offered: tuple[str, ...] = ()
    """Tools on offer besides the study's own and the formatter."""
    added: tuple[str, ...] = ()
    """A short label for each thing that the CLI adds to the authored text."""
    added_text: tuple[str, ...] = ()
    """Those additions in full, with a made-up account. For display, not for the record."""


@dataclass(frozen=True)
class _ProbeTools:
    """The study's tools in name only."""

    specs: Sequence[ToolSpec]

    def call(self, call: ToolCall) -> ToolResult:
        return ToolResult(_RESULT)


async def audit(
    provider: Provider,
    profile: Profile,
    allowlist: Allowlist,
    environ: Mapping[str, str],
    request: Request,
) -> Audit:
    """Offline, and away from the user's login. Raises RefusedError if the CLI cannot be run."""
    executable = cli_driver(provider, profile, allowlist, environ).executable()
    return await rehearse_launch(provider, profile, allowlist, environ, request, executable)


async def rehearse_launch(
    provider: Provider,
    profile: Profile,
    allowlist: Allowlist,
    environ: Mapping[str, str],
    request: Request,
    subject: Path | Setup,
) -> Audit:
    """A setup brings the catalogue that the real service gave, so the same model is rehearsed."""
    from harness.drivers.rehearsal.loopback import Loopback

    tools = _ProbeTools(request.toolbox.specs) if request.toolbox else None
    probe = replace(request, system=_SYSTEM, toolbox=tools, limits=Limits(timeout_seconds=60))
    home = private_folder(environ)
    try:
        with Loopback(functools.partial(_reply, probe)) as service:
            scratch = service.environ(home) | {"PATH": environ.get("PATH", "")}
            if isinstance(subject, Path):
                scratch[variable(provider.client)] = str(subject)
                scratch["XDG_CACHE_HOME"] = Cache.root(environ)
            driver = cli_driver(provider, profile, allowlist, scratch)
            if isinstance(subject, Path):
                await driver.prepare(probe, _FOLLOW_UP)
                subject = await driver.setup()
            setup = replace(subject, account=Account())  # a rehearsal keeps away from the keyring
            driver.adopt(setup)
            if catalogue := setup.release.catalogue:
                service.catalogue = [catalogue.entry]
            planted = markers.plant(scratch)
            prompts = [_awkward_prompt(planted), *([_FOLLOW_UP] if probe.dialogue else [])]
            faults = await _converse(driver, probe, prompts)
        return _findings(setup, probe, prompts, service.requests, faults, planted)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def _awkward_prompt(planted: markers.Markers) -> str:
    return (
        f"/cost {planted.mentions} ultrathink\r\n"
        "!true \u2028 \u0085 \u200b e\u0301 \U0001f9ea <b> \\n {{x}}\t\n "
    )


def _reply(probe: Request, seen: Seen) -> str | Json | ToolCall:
    if probe.toolbox and seen.tools and not any(m.role == "tool" for m in seen.messages):
        spec = probe.toolbox.specs[0]
        return ToolCall(spec.name, minimal(spec.input_schema))
    schema = formatter_schema(probe)
    return "Probe: an answer." if schema is None else minimal(schema)


async def _converse(driver: CliDriver, probe: Request, prompts: Sequence[str]) -> list[Reason]:
    async with driver.open(probe) as session:
        for prompt in prompts:
            if reasons := (await session.send(prompt)).verdict.reasons:
                return list(reasons)
        return list(await session.finish())


def _findings(
    setup: Setup,
    probe: Request,
    prompts: Sequence[str],
    sent: Sequence[ModelRequest],
    faults: Sequence[Reason],
    planted: markers.Markers,
) -> Audit:
    # The script cannot meet every schema, and Claude's formatter then asks again and gives up.
    excused = Status.NO_ANSWER if formatter_schema(probe) is not None else None
    problems = [
        f"its output would be {f.status}: {f.detail}" for f in faults if f.status is not excused
    ]
    if not sent:
        return Audit((*problems, "it sent no request"))
    if not faults and len(sent) != (due := len(prompts) + bool(tool_names(probe))):
        problems.append(f"it made {len(sent)} model requests where {due} were due")
    delivered = prompts[:1] if faults else prompts
    problems += _text_problems(delivered, sent, planted)
    problems += _request_problems(setup, sent)
    offered, missing = _tools(setup, probe, sent)
    declared = setup.launch(probe).declared
    problems += [f"it offers the undeclared tool {t}" for t in offered if t not in declared]
    problems += [f"it does not offer the tool {tool}" for tool in missing]
    added = _added(prompts, sent)
    labels = sorted({label for text in added for label in _labels(text)})
    return Audit(tuple(problems), scrub(sent[0].model), offered, tuple(labels), added)


def _text_problems(
    prompts: Sequence[str], sent: Sequence[ModelRequest], planted: markers.Markers
) -> Iterator[str]:
    texts = sent[-1].texts
    for name, text in (("system prompt", _SYSTEM), *(("prompt", prompt) for prompt in prompts)):
        if texts.count(text) != 1:
            yield f"the {name} does not arrive once and unaltered"
    for source in planted.sent(json.dumps([request.body for request in sent])):
        yield f"it sends the planted {source}"
    for program in planted.started():
        yield f"it starts the planted {program}"


def _request_problems(setup: Setup, sent: Sequence[ModelRequest]) -> Iterator[str]:
    if any(request.credential != "subscription" for request in sent):
        yield "it does not use the subscription's login"
    catalogue = setup.release.catalogue
    wanted = catalogue.model if catalogue else sent[0].model
    for model in sorted({request.model for request in sent} - {wanted}):
        yield f"it asks for {scrub(model)} instead of {scrub(wanted)}"


def _tools(
    setup: Setup, probe: Request, sent: Sequence[ModelRequest]
) -> tuple[tuple[str, ...], list[str]]:
    """Those on offer that nobody asked for, and those asked for that are not."""
    claude = setup.profile.client == "claude"
    wanted = {f"mcp__{TOOL_SERVER}{'__' if claude else '.'}{name}" for name in tool_names(probe)}
    if claude and formatter_schema(probe) is not None:
        wanted.add(_FORMATTER)
    extra = {tool for request in sent for tool in request.tools} - wanted
    return tuple(sorted(map(scrub, extra))), sorted(wanted - set(sent[0].tools))


def _added(prompts: Sequence[str], sent: Sequence[ModelRequest]) -> tuple[str, ...]:
    """Text in the requests that neither the probe nor its script wrote, tool listings apart."""
    authored, found = {_SYSTEM, _RESULT, *prompts}, dict[str, None]()
    for request in sent:
        body = {key: value for key, value in request.body.items() if key != "tools"}
        for key in ("messages", "input"):
            items = body.get(key, [])
            body[key] = [i for i in items if i.get("role") != "assistant" and "tools" not in i]
        found |= dict.fromkeys(t for t in replace(request, body=body).texts if t not in authored)
    return tuple(found)


def _labels(text: str) -> list[str]:
    known = [label for label, pattern in _LABELS.items() if re.search(pattern, text)]
    return known or [f"other: {scrub(text)[:60]}"]


class _Preflighted:
    def __init__(self, driver: CliDriver, environ: Mapping[str, str]) -> None:
        self._driver, self._environ = driver, environ
        self._audits: dict[bytes, Audit] = {}
        self._lock = anyio.Lock(fast_acquire=True)

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        readiness = await self._driver.prepare(request, prompt)
        key = compact([to_builtins(readiness.facts), _shape(request)])
        if key not in self._audits:
            async with self._lock:
                if key not in self._audits:
                    self._audits[key] = await self._audit(await self._driver.setup(), request)
        found, facts = self._audits[key], readiness.facts
        if found.problems:
            raise RefusedError(
                f"{facts.name} {facts.version} failed its rehearsal with the "
                f"{facts.profile} profile: {'; '.join(found.problems)}. No call was made. "
                "`harness doctor` shows more; use a release that passes, or mend the profile."
            )
        preflight = Preflight(found.model, found.added, found.offered)
        return replace(readiness, facts=structs.replace(facts, preflight=preflight))

    def open(self, request: Request) -> AbstractAsyncContextManager[Session]:
        return self._driver.open(request)

    async def _audit(self, setup: Setup, request: Request) -> Audit:
        """Only a pass is kept on disk: a failure may be the machine's, and is worth a new try."""
        release, cache = setup.release, Cache(self._environ)
        key = [
            ["audit", source_sha256(), release.version, release.digest],
            [release.catalogue.entry if release.catalogue else None],
            [setup.profile.digest, setup.profile.name, to_builtins(setup.allowlist)],
            [to_builtins(setup.provider), _shape(request)],
        ]
        if kept := cache.get(key):
            return Audit((), kept["model"], tuple(kept["offered"]), tuple(kept["added"]))
        found = await rehearse_launch(
            setup.provider, setup.profile, setup.allowlist, self._environ, request, setup
        )
        if not found.problems:
            cache.put(key, {"model": found.model, "offered": found.offered, "added": found.added})
        return found


def _shape(request: Request) -> list[object]:
    specs = [vars(spec) for spec in request.toolbox.specs] if request.toolbox else []
    return [formatter_schema(request), request.formatter_tries, request.dialogue, specs]


def preflighted_driver(
    provider: Provider, profile: Profile, allowlist: Allowlist, environ: Mapping[str, str]
) -> Driver:
    """A driver whose `prepare` also refuses a launch that has not passed the audit."""
    return _Preflighted(cli_driver(provider, profile, allowlist, environ), environ)
