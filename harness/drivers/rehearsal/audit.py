"""Rehearse a launch against the loopback service, and look at what the CLI really sends.

It proves the executable and the profile, not the user's settings or the vendor's own switches.
"""

import functools
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

import anyio
from msgspec import structs, to_builtins

from harness.canonical import Json, compact, sha256
from harness.conversation import Seen, ToolCall, ToolResult, ToolSpec
from harness.drivers.client import Client
from harness.drivers.environment import private_folder
from harness.drivers.protocol import Readiness, Request, Session
from harness.drivers.rehearsal.findings import (
    SYSTEM,
    VENDOR_PROMPT,
    Audit,
    checked_offline,
    known_labels,
    leaks,
    request_problems,
    unaltered,
)
from harness.drivers.rehearsal.instance import minimal
from harness.drivers.rehearsal.markers import Markers
from harness.drivers.rehearsal.wire import ModelRequest, Service
from harness.drivers.session import Account, CheckedCli, formatter_schema
from harness.drivers.streams.scrub import scrub
from harness.drivers.subscription import CliDriver
from harness.drivers.workspace import Workspace
from harness.errors import RefusedError
from harness.plurals import plural
from harness.record.receipt import Preflight
from harness.record.status import Reason, Status
from harness.settings import nearest
from harness.shipped import source_sha256
from harness.study.providers import Limits

_AWKWARD = "ultrathink\r\n!true \u2028 \u0085 \u200b e\u0301 \U0001f9ea <b> \\n {{x}}\t\n "
_RESULT = "Probe: a tool result."
_FOLLOW_UP = "/clear is the second prompt of a probe."


@dataclass(frozen=True)
class _ProbeTools:
    """The study's tools in name only."""

    specs: Sequence[ToolSpec]

    def call(self, call: ToolCall) -> ToolResult:
        return ToolResult(_RESULT)


async def audit(
    driver: CliDriver, request: Request, clients: Collection[Client], cli: CheckedCli | None = None
) -> Audit:
    """Offline, and away from the user's login. Raises RefusedError if the CLI cannot be run.

    A checked `cli` brings what the real service told it, so that the same model is rehearsed.
    """
    # Both load a web server, which a sweep whose audit is cached can do without.
    from harness.drivers.rehearsal.confinement import audit_agent
    from harness.drivers.rehearsal.loopback import Loopback

    if request.workspace:
        return await audit_agent(driver, request, clients, cli)
    tools = _ProbeTools(request.toolbox.specs) if request.toolbox else None
    probe = replace(request, system=SYSTEM, toolbox=tools, limits=Limits(timeout_seconds=60))
    environ, name = driver.environ, driver.provider.client
    loopback = Loopback(clients, functools.partial(_reply, probe))
    with private_folder(environ) as home, loopback:
        scratch = loopback.environ(home) | {"PATH": environ.get("PATH", "")}
        rehearsed = replace(driver, environ=scratch)
        cli = cli or await checked_offline(driver, scratch, probe)
        cli = replace(cli, account=Account())  # or the CLI would look where the real login is kept
        loopback.pages = cli.release.pages
        planted = loopback.plant(scratch)
        prompts = [
            f"/cost {planted.mentions} {_AWKWARD}",
            *([_FOLLOW_UP] if probe.dialogue else []),
        ]
        async with rehearsed.converse(cli, probe) as session:
            first = await session.send(prompts[0])
            faults = first.verdict.reasons or await _faults(session, prompts[1:])
        service, sent = loopback.services[name], loopback.requests
        found = _findings(cli, service, probe, prompts, sent, faults, planted)
        return found if driver.knows_model(cli, first) else replace(found, warning=_unknown(cli))


def _unknown(cli: CheckedCli) -> str:
    """No refusal, since a service may offer a model that is newer than the CLI."""
    model, listed = cli.provider.model or "", cli.release.models
    hint = f" ({nearest(model, listed)})" if listed else ""
    return (
        f"{cli.provider.client} {cli.release.version} does not know the model {model!r}{hint}. "
        "Check the spelling. If it is right, `harness doctor --live` shows whether your plan has it"
    )


def _reply(probe: Request, seen: Seen) -> str | Json | ToolCall:
    if probe.toolbox and seen.tools and not any(m.role == "tool" for m in seen.messages):
        spec = probe.toolbox.specs[0]
        return ToolCall(spec.name, minimal(spec.input_schema))
    schema = formatter_schema(probe)
    return "Probe: an answer." if schema is None else minimal(schema)


async def _faults(session: Session, prompts: Sequence[str]) -> tuple[Reason, ...]:
    for prompt in prompts:
        if reasons := (await session.send(prompt)).verdict.reasons:
            return reasons
    return await session.finish()


def _findings(
    cli: CheckedCli,
    service: Service,
    probe: Request,
    prompts: Sequence[str],
    sent: Sequence[ModelRequest],
    faults: Sequence[Reason],
    planted: Markers,
) -> Audit:
    # The script cannot meet every schema, and a formatter then asks again and gives up.
    excused = Status.NO_ANSWER if probe.formatter_schema is not None else None
    problems = [
        f"its output would be {f.status}: {f.detail}" for f in faults if f.status is not excused
    ]
    if not sent:
        return Audit((*problems, "it sent no request"))
    if not faults and len(sent) != (due := len(prompts) + bool(probe.tool_names)):
        problems.append(f"it made {plural(len(sent), 'model request')} instead of {due}")
    delivered = prompts[:1] if faults else prompts
    problems += unaltered(probe, delivered, sent[-1])
    problems += leaks(planted, sent)
    problems += request_problems(cli, sent)
    offered, missing = _tools(service, probe, sent)
    declared = cli.launch(probe).declared
    problems += [f"it offers the undeclared tool {t}" for t in offered if t not in declared]
    problems += [f"it does not offer the tool {tool}" for tool in missing]
    if probe.toolbox and not missing:
        problems += _description_problems(probe.toolbox.specs, sent[0])
    added = _added(prompts, sent)
    labels = {label for text in added for label in _labels(service, text, probe)}
    return Audit(tuple(problems), scrub(sent[0].model), offered, tuple(sorted(labels)), added)


def _description_problems(specs: Sequence[ToolSpec], sent: ModelRequest) -> Iterator[str]:
    arrived = [_normalised(text) for text in sent.texts]
    for spec in specs:
        if not any(_normalised(spec.description) in text for text in arrived):
            yield f"it shortens or alters the description of the tool {spec.name}"


def _normalised(text: str) -> str:
    """Claude Code does this to every description, and no switch turns it off."""
    return "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text))).strip()


def _tools(
    service: Service, probe: Request, sent: Sequence[ModelRequest]
) -> tuple[tuple[str, ...], list[str]]:
    """Those on offer that nobody asked for, and those asked for that are not."""
    wanted = {service.tool_prefix + name for name in probe.tool_names}
    if service.formatter and probe.formatter_schema is not None:
        wanted.add(service.formatter)
    extra = {tool for request in sent for tool in request.tools} - wanted
    return tuple(sorted(map(scrub, extra))), sorted(wanted - set(sent[0].tools))


def _added(prompts: Sequence[str], sent: Sequence[ModelRequest]) -> tuple[str, ...]:
    """Text in the requests that neither the probe nor its script wrote, tool listings apart."""
    authored, found = {SYSTEM, _RESULT, *prompts}, dict[str, None]()
    for request in sent:
        body = {key: value for key, value in request.body.items() if key != "tools"}
        for key in ("messages", "input"):
            items = body.get(key, [])
            body[key] = [i for i in items if i.get("role") != "assistant" and "tools" not in i]
        found |= dict.fromkeys(t for t in replace(request, body=body).texts if t not in authored)
    return tuple(found)


def _labels(service: Service, text: str, probe: Request) -> list[str]:
    other = VENDOR_PROMPT if probe.vendor_prompt else f"other: {scrub(text)[:60]}"
    return known_labels(service, text) or [other]


class Preflighted:
    """A driver whose `prepare` also refuses a launch that has not passed the audit."""

    def __init__(self, driver: CliDriver, clients: Collection[Client]) -> None:
        self._driver, self._clients = driver, clients
        self._audits: dict[bytes, Audit] = {}
        self._lock = anyio.Lock(fast_acquire=True)

    async def prepare(self, request: Request, prompt: str) -> Readiness:
        readiness = await self._driver.prepare(request, prompt)
        key = compact([to_builtins(readiness.facts), _shape(request)])
        if key not in self._audits:
            async with self._lock:
                if key not in self._audits:
                    self._audits[key] = await self._audit(request)
        found, facts = self._audits[key], readiness.facts
        if found.problems:
            raise RefusedError(
                f"{facts.name} {facts.version} failed its audit (a test run on this machine) with "
                f"the {facts.profile} profile: {'; '.join(found.problems)}. No call was made. "
                f"{found.next_step}."
            )
        preflight = Preflight(found.model, found.added, found.offered)
        return replace(readiness, facts=structs.replace(facts, preflight=preflight))

    def open(self, request: Request) -> AbstractAsyncContextManager[Session]:
        return self._driver.open(request)

    async def _audit(self, request: Request) -> Audit:
        """Only a pass is kept on disk: a failure may be the machine's, and is worth a new try."""
        cli, cache = await self._driver.checked(), self._driver.cache
        if request.workspace:  # a sandbox depends on the machine, which no key describes
            return await audit(self._driver, request, self._clients, cli)
        key = [
            ["audit", source_sha256(), cli.release.version, cli.release.digest, cli.release.pages],
            [cli.profile.digest, cli.profile.name, to_builtins(cli.allowlist)],
            [to_builtins(cli.provider), _shape(request)],
        ]
        if kept := cache.get(key):
            return Audit((), kept["model"], tuple(kept["offered"]), tuple(kept["added"]))
        found = await audit(self._driver, request, self._clients, cli)
        if not found.problems:
            cache.put(key, {"model": found.model, "offered": found.offered, "added": found.added})
        return found


def _shape(request: Request) -> list[object]:
    specs = [vars(spec) for spec in request.toolbox.specs] if request.toolbox else []
    shape = [formatter_schema(request), request.formatter_tries, request.dialogue, specs]
    return [*shape, request.vendor_prompt, request.workspace and _agent_shape(request.workspace)]


def _agent_shape(workspace: Workspace) -> list[object]:
    """Of a task's own instruction files, only the names can decide whether an arm's are read."""
    guidance = workspace.audited_guidance
    return [
        {path: by_arm and sha256(text) for path, (text, by_arm) in guidance.items()},
        {name: sha256(script.read_bytes()) for name, script in workspace.servers.items()},
        list(workspace.toolchains),  # tasks' installations differ only in their packages
        bool(workspace.withheld),
    ]
