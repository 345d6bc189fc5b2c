"""The clients in force in a folder, with or without a study, and whether each is fit for one."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

import anyio

from harness.api.registry import REGISTRY, open_frozen
from harness.conversation import TOOL_SERVER, ToolCall, ToolResult, ToolSpec
from harness.drivers.client import CliClient, Client, Findings
from harness.drivers.protocol import Request, TurnVerdict
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.recognise import recognise, turns
from harness.drivers.streams.synthetic import ControlResult
from harness.errors import InputError, RefusedError
from harness.plurals import plural
from harness.settings import nearest
from harness.study.config import FILE, Config
from harness.study.design import Design
from harness.study.draft import drafted
from harness.study.frozen import is_frozen
from harness.study.grid import Trial
from harness.study.inputs import Inputs
from harness.study.worker import Worker

_SYSTEM, _PROMPT = "Answer in one word.", "Say ok."


@runtime_checkable
class OffersTools(Protocol):
    """A kind of trial that gives the model tools."""

    def offered_tools(self, design: Design, trial: Trial, worker: Worker) -> list[ToolSpec]: ...


@dataclass(frozen=True)
class _IdleTools:
    """They are offered as in a trial, and run none of the study's code."""

    specs: Sequence[ToolSpec]

    def call(self, call: ToolCall) -> ToolResult:
        return ToolResult(f"No tool is needed. {_PROMPT}")


@dataclass(frozen=True)
class Clients:
    config: Config
    files: Mapping[str, bytes]

    def client(self, provider: str) -> Client:
        return cast(Client, REGISTRY.clients[self.config.all_providers[provider].client])

    def cli(self, provider: str) -> CliClient:
        every = {name: self.client(name) for name in self.config.all_providers}
        known = {name: each for name, each in every.items() if isinstance(each, CliClient)}
        if provider not in known:
            hint = nearest(provider, known)
            raise InputError(f"--provider: {provider!r} is no CLI provider; {hint}")
        return known[provider]

    def run_controls(self) -> list[ControlResult]:
        """Each CLI's made-up streams, through its allowlist."""
        results = []
        for client in REGISTRY.clients.values():
            if isinstance(client, CliClient):
                reader, allowlist = client.driver_type().reader, client.allowlist(self.files)
                results += [control.run(reader, allowlist) for control in client.controls()]
        return results

    def recognise(
        self,
        name: str,
        stream: bytes,
        exit_code: int,
        tools: list[str],
        turn: int | None,
        rollout: bytes | None,
    ) -> TurnVerdict:
        """Give the status of a saved stream."""
        client = self.cli(name)
        reader, allowlist = client.driver_type().reader, client.allowlist(self.files)
        if turn:
            if turn > len(pieces := turns(stream, allowlist)):
                raise InputError(f"--turn: the output has only {plural(len(pieces), 'turn')}")
            stream = pieces[turn - 1]
        parts = [tool.removeprefix("mcp__").rpartition("__") for tool in tools]
        expected = Expected(
            formatter=reader.had_formatter(stream),
            formatter_tries=self.config.formatter_tries,
            granted=frozenset(tool for _, _, tool in parts),
            now=datetime.now().astimezone(),
            server=next((server for server, _, _ in parts if server), TOOL_SERVER),
        )
        return recognise(reader, stream, allowlist, expected, exit_code=exit_code, rollout=rollout)


def in_force(root: Path) -> Clients:
    """A frozen study's own; or else the working copies, and the shipped files where it has none."""
    if is_frozen(root):
        design = open_frozen(root).design
        return Clients(design.config, design.inputs)
    inputs = Inputs(root, {})
    config = REGISTRY.read(inputs.text(FILE, FILE, None))[0] if inputs.has(FILE) else Config("")
    return Clients(config, inputs.read_client_data())


def examine(root: Path, providers: list[str], live: bool) -> list[Findings]:
    """`live` adds one tiny real call for each that is otherwise sound. It is not recorded."""
    clients = in_force(root)
    config = clients.config
    names = dict.fromkeys(providers or [*config.providers, *config.provider])
    for name in names:
        if name not in config.all_providers:
            hint = nearest(name, config.all_providers)
            raise InputError(f"--provider: there is no provider {name!r}; {hint}")
    plain = Request(_SYSTEM, limits=config.limits)
    frozen = open_frozen(root).design if live and is_frozen(root) else None
    requests = {name: _like_a_trial(plain, frozen, name) if frozen else plain for name in names}
    findings = [anyio.run(_examine, clients, n, requests[n], live, bool(frozen)) for n in names]
    with _design_of_agents(root) as design:
        if design:
            for found in findings:
                anyio.run(_audit_agents, clients, root, design, found)
    return findings


@contextmanager
def _design_of_agents(root: Path) -> Iterator[Design | None]:
    """The frozen design or the working one, if it confines an agent."""
    inputs = Inputs(root, {})
    if is_frozen(root):
        design = open_frozen(root).design
        yield design if any(kind.confines for kind in design.kinds) else None
    elif inputs.has(FILE) and any(
        k.confines for k in REGISTRY.read(inputs.text(FILE, FILE, None))[1]
    ):
        with drafted(root, REGISTRY) as draft:
            yield draft.design
    else:
        yield None


async def _audit_agents(clients: Clients, root: Path, design: Design, found: Findings) -> None:
    from harness.drivers.rehearsal.audit import audit
    from harness.run.local import samples_of

    name, every = found.provider, cast(list[Client], REGISTRY.clients.values())
    for arm, sample in samples_of(root, design, name) if found.audit else ():
        driver = clients.cli(name).driver(
            design.config.all_providers[name], clients.files, os.environ
        )
        try:
            async with sample as request:
                driver.refuse_exposure(request)
                found.agents[arm] = result = await audit(driver, request, every)
        except (InputError, RefusedError) as error:
            found.problems.append(str(error))
            return
        if result.problems:
            where = f"arm {arm}" if arm else "as an agent"
            found.problems.append(f"{where}: {'; '.join(result.problems)}. {result.next_step}.")


def _like_a_trial(request: Request, design: Design, name: str) -> Request:
    """With the study's schema and every tool that it offers, unless this provider only judges.

    A service may refuse these, alone or together with the provider's effort.
    """
    config, specs = design.config, dict[str, ToolSpec]()
    if not any(design.called(trial) == name for trial in design.grid.values()):
        return request
    with Worker(config.limits.timeout_seconds) as worker:
        for kind in (kind for kind in design.kinds if isinstance(kind, OffersTools)):
            for trial in design.distinct_trials:
                specs |= {spec.name: spec for spec in kind.offered_tools(design, trial, worker)}
    return replace(
        request,
        schema=design.schema,
        answer_mode=config.answer_mode_of(name),
        formatter_tries=config.formatter_tries,
        toolbox=_IdleTools(list(specs.values())) if specs else None,
    )


async def _examine(
    clients: Clients, name: str, request: Request, live: bool, frozen: bool
) -> Findings:
    client, found = clients.client(name), Findings(name)
    try:
        driver = client.driver(clients.config.all_providers[name], clients.files, os.environ)
        await client.examine(driver, request, found, cast(list[Client], REGISTRY.clients.values()))
        found.login = client.billing
        if live and client.billing == "api" and not frozen:
            raise RefusedError(
                "an API provider is called only when the frozen study names it. Freeze first; "
                "until a trial is attempted, an amendment can still change it"
            )
        if live:
            await driver.prepare(request, _PROMPT)
    except RefusedError as error:
        found.problems.append(str(error))
    if live and not found.problems:
        async with driver.open(request) as session:
            turn = await session.send(_PROMPT)
            found.live = turn.verdict.rejected(*await session.finish())
        found.problems += [f"{reason.status}: {reason.detail}" for reason in found.live.reasons]
    return found
