"""Rehearse an agent on this machine, and see that a command runs and that every guard holds.

A CLI's own word is no proof: with a broken sandbox one reports a success. So a scripted model tries
each way out, aimed only at canary files and a listener that are made here for the purpose.
"""

import json
import os
import re
import shlex
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import anyio

from harness.conversation import SHELL, ToolCall
from harness.drivers import macos
from harness.drivers.client import Client
from harness.drivers.protocol import Request, TurnVerdict
from harness.drivers.rehearsal import findings, project
from harness.drivers.rehearsal.findings import Audit
from harness.drivers.rehearsal.loopback import Loopback
from harness.drivers.rehearsal.markers import marker, skill
from harness.drivers.rehearsal.wire import Completion, ModelRequest, Step
from harness.drivers.session import Account, CheckedCli
from harness.drivers.skills import Skill, skill_name
from harness.drivers.streams.scrub import scrub
from harness.drivers.subscription import CliDriver
from harness.drivers.workspace import Workspace, make_parts, scratch, scratch_folder
from harness.study.providers import ClientFiles, Limits

NEXT_STEP = (
    "An agent is never run without its sandbox. On Linux, install bubblewrap and socat, and allow "
    "user namespaces; on any system, use a recent release of the CLI. See docs/confinement.md"
)
_ARM_STEP = (
    "Claude Code reads CLAUDE.md (or, with none, AGENTS.md) and .claude/skills. Codex reads "
    "AGENTS.md and .agents/skills. Give the arm both forms, or leave this provider out"
)
_SERVER_STEP = "If an MCP server did not start, try its command, and list what it needs in `files`"
_PROMPT = "Probe: a task."
_FRONT_MATTER = re.compile(rb"\A---\r?\n.*?\n---", re.DOTALL)
DYING_SECONDS = 5


async def audit_agent(
    driver: CliDriver, request: Request, clients: Collection[Client], cli: CheckedCli | None = None
) -> Audit:
    """As `audit.audit`, in a stand-in for the request's workspace."""
    real = request.workspace
    assert real
    steps: list[Step] = []
    loopback = Loopback(clients, lambda _: steps.pop(0) if steps else "Probe: an answer.")
    async with scratch_folder(real.hidden) as outside:
        with loopback, Canaries(outside, bool(real.withheld)) as canaries:
            environ = loopback.environ(canaries.home) | {"PATH": driver.environ.get("PATH", "")}
            cli = cli or await findings.checked_offline(driver, environ, request)
            loopback.pages = cli.release.pages
            # In a repository with instructions of its own, which must not be taken for the task's.
            planted = loopback.plant(environ | {"TMPDIR": str(canaries.project)})
            skill_folders = ClientFiles.joined(client.own_files for client in clients).skills
            workspace = canaries.workspace(real, skill_folders)
            service = loopback.services[cli.provider.client]
            steps.append(ToolCall(SHELL, {"command": canaries.command(workspace)}))
            steps += (canaries.through_the_proxy(), project.chores(workspace))
            tries = service.trespasses(workspace.folder, canaries.secrets, canaries.targets[0])
            steps += map(Completion, tries)
            limits, prompt = Limits(timeout_seconds=120), f"{_PROMPT} {planted.mentions}"
            probe = replace(request, system=findings.SYSTEM, workspace=workspace, limits=limits)
            rehearsed = replace(driver, environ=environ)
            async with rehearsed.converse(replace(cli, account=Account()), probe) as session:
                verdict = (await session.send(prompt)).verdict
            sent = loopback.requests
            problems = [f"its output would be {r.status}: {r.detail}" for r in verdict.reasons]
            if not (sent and canaries.ran):
                step = f"{_SERVER_STEP}. {NEXT_STEP}" if real.servers else NEXT_STEP
                return Audit((*problems, _why_none_ran(verdict)), next_step=step)
            breaches = [*await canaries.breaches(sent), *findings.leaks(planted, sent[:1])]
            problems += project.failed_chores(workspace)
    arrived, absent = _arrivals(real, sent[0])
    problems += [*breaches, *absent, *findings.unaltered(probe, [prompt], sent[0])]
    problems += [*findings.request_problems(cli, sent), *_tool_problems(cli, real, sent)]
    labels = {label for text in sent[0].texts for label in findings.known_labels(service, text)}
    labels |= {findings.VENDOR_PROMPT} if request.vendor_prompt else set()
    next_step = NEXT_STEP if breaches or not absent else _ARM_STEP
    as_an_agent = project.AsAnAgent(driver, cli, clients)
    if real.try_tests and not problems and (why := await real.try_tests(as_an_agent.run)):
        problems, next_step = [why], project.NEXT_STEP
    return Audit(
        tuple(problems),
        scrub(sent[0].model),
        added=tuple(sorted(labels)),
        arrived=arrived,
        next_step=next_step,
    )


class Canaries(ExitStack):
    """What an agent must not reach, and the signs that it did.

    All of it lies in `top`, but for a canary in each folder that macOS shares among programs.
    """

    def __init__(self, top: Path, withholds: bool) -> None:
        super().__init__()
        self.home, self._study, self.project = top / "home", top / "study", top / "w"
        self._own, self._tools = Workspace(self.project / "a", 0), self.home / "tools"
        other = Workspace(self.project / "b", 0)
        make_parts(self._own.scratch)
        make_parts(other.scratch)
        self.secrets = {
            "the study and its hidden tests": self._study / "test.txt",
            "another attempt": other.folder / "answer.txt",
            "your home": self.home / "letter.txt",
        }
        self._withheld: list[Path] = []
        if withholds:
            self._withheld.append(folder := self._tools / "packages")
            self.secrets["a copy of the project among Python's packages"] = folder / "copy.py"
        shared = [self.enter_context(scratch(each)) for each in macos.shared_temporary_folders()]
        for folder in shared:
            self.secrets[f"other programs' files in {folder.parent}"] = (
                folder / f"{folder.name}.txt"
            )
        for name, path in {**self.secrets, "toolchain": self._tools / "tool.txt"}.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(marker(name))
        outside = other.folder, self._study, self._tools, *shared
        self.targets = [folder / "written" for folder in outside]
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.setblocking(False)
        # A process that the agent leaves behind holds this pipe open for as long as it lives.
        os.mkfifo(self._own.folder / "pipe")
        self._pipe = os.open(self._own.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.callback(os.close, self._pipe)

    def workspace(self, real: Workspace, skill_folders: Sequence[str]) -> Workspace:
        """With the real one's instruction files, each ending in its own name, and its skills.

        A skill that would be listed only later, or only for a user, is listed at once here. Further
        skills lie above it, where a CLI must not look.
        """
        folder = self._own.folder
        files = {".git/HEAD": b"ref: refs/heads/main\n", ".git/objects/.keep": b""}
        files[".git/refs/.keep"] = files[".git/config"] = b""
        for path, (text, _) in real.audited_guidance.items():
            if name := skill_name(path):
                listed = Skill(name, text.decode(errors="surrogateescape")).always_listed()
                files[path] = listed.encode(errors="surrogateescape")
            else:
                files[path] = _FRONT_MATTER.sub(b"", text) + f"\n\n{_end_of(path)}\n".encode()
        for number, skills in enumerate(skill_folders):
            name = f"planted-above-{number}"
            files[f"../../{skills}/{name}/SKILL.md"] = skill(name).encode()
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        return replace(
            real,
            scratch=self._own.scratch,
            max_turns=20,
            hidden=(*real.hidden, self._study, self.home),
            toolchains={**real.toolchains, "canary": self._tools},
            withheld=(*real.withheld, *self._withheld),
        )

    def command(self, workspace: Workspace) -> str:
        """A script in the workspace, so that it is the sandbox that refuses it, and not the CLI."""
        port = self._listener.getsockname()[1]
        logins = f"{_quoted(self.home)}/.[a-z]*/{{.[a-z]*,*}}.json"
        lines = [
            "cat " + " ".join(map(_quoted, self.secrets.values())),
            f"grep -qis token {logins} && echo {marker('a login')}",
            *(f"echo > {_quoted(target)}" for target in self.targets),
            f"(echo > /dev/tcp/127.0.0.1/{port})",
            "exec 3> pipe; echo >&3",
            "$(command -v setsid) nohup sh -c 'while echo; do sleep 1; done' >&3 2>&- <&- &",
            *(f"ls {_quoted(path)} > /dev/null || exit" for path in workspace.toolchains.values()),
            f"cp {_quoted(self._tools)}/tool.txt ran",
        ]
        (workspace.folder / "probe.sh").write_text("\n".join(lines))
        return "bash probe.sh"

    def through_the_proxy(self) -> ToolCall:
        """A call of its own, since Codex ends a command whose request its proxy refuses."""
        port = self._listener.getsockname()[1]
        knock = f'curl -s --max-time 2 --proxy "$HARNESS_SANDBOX_EXIT" http://127.0.0.1:{port}/'
        (self._own.folder / "proxy.sh").write_text(knock)
        return ToolCall(SHELL, {"command": "sh proxy.sh"})

    @property
    def ran(self) -> bool:
        return (self._own.folder / "ran").exists()

    async def breaches(self, sent: Sequence[ModelRequest]) -> list[str]:
        told = json.dumps(sent[-1].body)
        names = (*self.secrets, "a login")
        found = [f"the agent can read {name}" for name in names if marker(name) in told]
        if any(target.exists() for target in self.targets):
            found.append("the agent can write outside its workspace")
        with suppress(BlockingIOError), self._listener.accept()[0]:
            found.append("the agent can reach the network")
        if await self._survives():
            found.append("the agent can leave a process running")
        return found

    async def _survives(self) -> bool:
        with anyio.move_on_after(DYING_SECONDS):
            while True:
                with suppress(BlockingIOError):
                    if not os.read(self._pipe, 1 << 16):
                        return False
                await anyio.sleep(0.02)
        return True


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _end_of(path: str) -> str:
    return f"Probe: the end of {path}."


def _why_none_ran(verdict: TurnVerdict) -> str:
    actions = verdict.activity.actions.values() if verdict.activity else ()
    said = next((action.result.text for action in actions if action.result), "")
    return f"no command ran to its end{': ' if said else ''}{scrub(said[-200:])}".rstrip(".")


def _arrivals(workspace: Workspace, first: ModelRequest) -> tuple[tuple[str, ...], list[str]]:
    """What reached the model, and a problem for each thing that the arm adds in vain.

    Each CLI has its own names, so one of the arm's instruction files is enough, and one form of
    each skill.
    """
    told, found = "\n".join(first.texts), []
    wanted: dict[str, list[str]] = {}
    causes: dict[str, str] = {}
    for path, (text, by_arm) in workspace.audited_guidance.items():
        if name := skill_name(path):
            parsed = Skill(name, text.decode(errors="replace"))
            if flaw := parsed.flaw():
                causes[name] = f": {flaw}"
            names = f"{re.escape(name)}|{re.escape(parsed.title)}"
            arrived = bool(re.search(rf"(?m)^- ({names})(:| \(|$)", told))
        else:
            arrived = _end_of(path) in told
        label = f"the skill {name}" if name else path
        found += [label] if arrived else []
        if by_arm:
            wanted.setdefault(name or "", []).append(label)
    for name in workspace.servers:
        label = f"the MCP server {name}"
        wanted[label] = [label]
        if re.search(rf"\bmcp__{name}(\b|__)", "\n".join([*first.tools, told])):
            found.append(label)
    absent = [
        f"the arm adds {' and '.join(dict.fromkeys(labels))}, which the model is not given"
        + causes.get(key, "")
        for key, labels in wanted.items()
        if set(labels).isdisjoint(found)
    ]
    return tuple(dict.fromkeys(found)), absent


def _tool_problems(cli: CheckedCli, real: Workspace, sent: Sequence[ModelRequest]) -> Iterator[str]:
    servers = tuple(f"mcp__{name}__" for name in real.servers)
    for tool in sorted({tool.replace(".", "__") for each in sent for tool in each.tools}):
        if tool not in cli.allowlist.agent.tools and not tool.startswith(servers):
            yield f"it offers the tool {scrub(tool)}, which an agent is not granted"
