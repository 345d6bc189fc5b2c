"""The shell commands in an agent's log, each traced to the programs that it started."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.drivers.masking import MASKED_FOLDER
from harness.kinds.agent.shell.flow import Flow
from harness.kinds.agent.shell.recipes import ReadFile, within
from harness.kinds.agent.shell.tracing import trace
from harness.record.transcript import Moment, Transcript

_LABEL = re.compile(r"(?<!<)<([a-z][a-z0-9_-]*)>")


class TracedCommand(NamedTuple):
    moment: Moment
    line: str
    flow: Flow


def traced_commands(transcript: Transcript, read: ReadFile) -> Iterator[TracedCommand]:
    """`read` gives the files of the workspace, in which scripts and recipes are looked up.

    Where the log does not say in which folder a command began, the shell may have stayed where the
    last one left it, or may have begun at the root again. A file is looked for from both.
    """
    written: dict[str, str] = {}
    stayed_in = "."

    def read_any(path: str) -> str | None:
        paths = path, path.removeprefix(f"{stayed_in}/")
        return next(filter(None, (written.get(each) or read(each) for each in paths)), None)

    for call_number, call in enumerate(transcript.calls):
        for number, command in enumerate(call.commands):
            # The log keeps only the end of a command's output, but the model may have seen more.
            is_alone = len(call.commands) == 1 and command.output in call.result
            output = call.result if is_alone and command.output else command.output
            folder = within(".", _as_shell(command.folder or stayed_in))
            line, output = _as_shell(command.line), _as_shell(output)
            flow = trace(line, command.exit_code, output, folder, read_any)
            written |= flow.written
            stayed_in = "." if command.folder else flow.folder
            yield TracedCommand(Moment(call_number, number), command.line, flow)


def _as_shell(text: str) -> str:
    """Make a path of each label such as `<workspace>`, which a shell would read as redirections."""
    return _LABEL.sub(rf"{MASKED_FOLDER}/\1", text)
