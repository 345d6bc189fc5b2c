"""The shell commands that a Codex agent ran, each with the call that started it.

A model may call the shell directly, and the call and its result then tell all. Most models instead
write JavaScript for the tool `exec`, whose result is only what that script prints. Newer releases
record each command that it ran in the session file, and all releases in the stream. Neither has a
command that failed at once with words like a denial, so that is taken from the script itself.
"""

import re
import shlex
from collections import Counter
from contextlib import suppress

from harness.canonical import Json
from harness.drivers.activity import Action, Activity, Execution
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import as_count, as_list, as_text

_SCRIPT_TOOL = "exec"
_SHELL_ARGUMENTS = {"exec_command": "cmd", "shell_command": "command"}
_HEADING = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*"
    r"(?:(?:Process exited with code|Exit code:) (-?\d+)|Process running with session ID \d+)\n"
    r"(?:.*\n)*?Output:\n?"
)
_WRITTEN_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_NESTED_TOOL = re.compile(r"\btools\.(\w+)")
_TYPED_KEYS = re.compile(r"""\bchars["']?\s*[:,}](?!\s*(""|''|``))""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def is_wait(action: Action) -> bool:
    """Whether the call did nothing but wait for a command or a script that was still running."""
    name, arguments = action.call.name, action.call.arguments
    text = action.result.text if action.result else ""
    if name == "write_stdin":
        return not arguments.get("chars") and bool(_HEADING.match(text))
    if not text.startswith(("Script running", "Script completed")):
        return False
    script = _script(action)
    only_polls = set(_NESTED_TOOL.findall(script)) == {"write_stdin"}
    return name == "wait" or (only_polls and not _TYPED_KEYS.search(script))


def has_failed(result: str) -> bool:
    """Whether a result's own heading says so."""
    heading = _HEADING.match(result)
    return result.startswith("Script failed") or bool(heading and heading[1] not in (None, "0"))


class CommandLog:
    """Fills in the `commands` of an activity's actions."""

    def __init__(self, activity: Activity, allowlist: Allowlist) -> None:
        self._actions, self._allowlist = activity.actions, allowlist
        self._scripts: list[tuple[float, Action]] = []
        """Each call to `exec`, after the time at which it was made."""
        self._streamed: list[Json] = []
        self._running: dict[str, int] = {}
        """By an item's id, its place in `_streamed`."""

    def called(self, action: Action, now: float | None) -> None:
        name, arguments = action.call.name, action.call.arguments
        if name == _SCRIPT_TOOL:
            self._scripts.append((now or 0, action))
        elif name in _SHELL_ARGUMENTS:
            line, folder = arguments.get(_SHELL_ARGUMENTS[name]), arguments.get("workdir")
            action.commands.append(Execution(as_text(line), folder=as_text(folder) or None))

    def answered(self, action: Action, result: str) -> None:
        if action.call.name not in _SHELL_ARGUMENTS or not action.commands:
            return
        command, heading = action.commands[0], _HEADING.match(result)
        if not heading:
            action.refuse()
        elif heading[1] and command.ended_at is None:
            command.end(as_count(int(heading[1])), result[heading.end() :], action.ended_at)

    def recorded(self, record: Json, item: Json, now: float | None) -> None:
        """Take the session file's record of a command that has ended."""
        direct = self._actions.get(as_text(item.get("id")))
        if direct and direct.commands:
            command = direct.commands[0]
        else:
            line = as_text(next(reversed(as_list(item.get("command"))), ""))
            folder = as_text(item.get("cwd")).removeprefix("file://")
            command = Execution(line, folder=folder or None)
            began = (as_count(record.get("started_at_ms")) or 0) / 1000
            if script := self._running_at(began, line):
                script.commands.append(command)
        command.end(as_count(item.get("exit_code")), as_text(item.get("aggregated_output")), now)

    def streamed(self, item: Json, stage: str) -> None:
        id_ = as_text(item.get("id"))
        if stage == "started" or id_ not in self._running:
            self._running[id_] = len(self._streamed)
            self._streamed.append(item)
        else:
            self._streamed[self._running[id_]] = item

    def close(self) -> None:
        """Add what the session file lacks, and mark each call in which a command failed."""
        self._add_streamed()
        for _, script in self._scripts:
            self._add_denied(script)
        for action in self._actions.values():
            if any(command.exit_code for command in action.commands):
                action.fail()

    def _running_at(self, moment: float, line: str) -> Action | None:
        """Of the scripts that may have started a command, prefer one that spells it out."""
        begun = [script for called, script in self._scripts if called <= moment]
        begun = begun or [script for _, script in self._scripts]
        running = [script for script in begun if _may_run_at(script, moment)] or begun
        spelling = [script for script in running if line in _unaccounted(script)]
        return (spelling or running)[-1] if running else None

    def _add_streamed(self) -> None:
        """The stream has no times and no ids of calls, so its commands are placed by order."""
        known = [command for action in self._actions.values() for command in action.commands]
        scripts = [script for _, script in self._scripts if "exec_command" in _script(script)]
        for item in self._streamed:
            line = _inner_line(as_text(item.get("command")))
            if command := next((each for each in known if each.line == line), None):
                known.remove(command)
            elif scripts:
                spelling = (n for n, each in enumerate(scripts) if line in _unaccounted(each))
                computing = (n for n, each in enumerate(scripts) if _computes_commands(each))
                scripts = scripts[next(spelling, next(computing, 0)) :]
                scripts[0].commands.append(command := Execution(line))
            if command and command.exit_code is None:
                output = as_text(item.get("aggregated_output")) or command.output
                command.end(as_count(item.get("exit_code")), output, command.ended_at)

    def _add_denied(self, script: Action) -> None:
        printed = script.result.text if script.result else ""
        outputs = [command.output for command in script.commands]
        is_explained = any(self._allowlist.says("denial", output) for output in outputs)
        if is_explained or not printed.startswith("Script completed"):
            return
        if self._allowlist.says("denial", printed) and (lines := _unaccounted(script)):
            script.commands += [Execution(line, ended_at=script.ended_at) for line in lines]
            script.fail()


def _script(action: Action) -> str:
    return as_text(action.call.arguments.get("input")) if action.call.name == _SCRIPT_TOOL else ""


def _may_run_at(script: Action, moment: float) -> bool:
    has_yielded = bool(script.result and script.result.text.startswith("Script running"))
    return has_yielded or script.ended_at is None or moment <= script.ended_at


def _computes_commands(script: Action) -> bool:
    code = _script(script)
    plain = [found for found in _WRITTEN_COMMAND.finditer(code) if "${" not in found[2]]
    return code.count("exec_command") > len(plain)


def _unaccounted(script: Action) -> list[str]:
    """Return the commands that a script spells out, but which it is not yet known to have run."""
    written = (found[2] for found in _WRITTEN_COMMAND.finditer(_script(script)))
    lines = (re.sub(r"\\(.)", lambda c: _ESCAPES.get(c[1], c[1]), text) for text in written)
    return list((Counter(lines) - Counter(each.line for each in script.commands)).elements())


def _inner_line(command: str) -> str:
    """The stream gives the whole `bash -c 'LINE'`."""
    with suppress(ValueError, IndexError):
        return shlex.split(command)[-1]
    return command
