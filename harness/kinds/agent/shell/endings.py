"""Whether a command succeeded or failed, as far as the output of its line shows.

A program that fails says so, unless it only answers a question, as `grep` does, or its errors are
sent elsewhere. So where the output has no sign of trouble, the others are taken to have succeeded.
"""

import re
from enum import Flag, auto

from harness.kinds.agent.shell.launchers import innermost, program_name
from harness.kinds.agent.shell.syntax import Words

_NEVER_FAIL = {"true", ":", "echo", "printf", "pwd", "set", "export", "unset", "trap", "read"}
_NAME_THEIR_FAULTS = {
    *("cd", "pushd", "popd", "source", ".", "ls", "cat", "mkdir", "rmdir", "cp", "mv", "rm", "ln"),
    *("touch", "chmod", "sed", "tee", "head", "tail", "wc", "sort", "nl", "find", "stat"),
}
_ANSWER_QUESTIONS = {
    *("test", "[", "grep", "egrep", "rg", "diff", "cmp"),
    *("which", "command", "type", "hash", "pgrep"),
}
_QUIET = {"--quiet", "--exit-code"}
_TROUBLE = re.compile(
    r"(?<!\b0 )(?<!\bno )\b(?:errors?|fail(?:s|ed|ures?)?|fatal|traceback|not found|no such|cannot"
    r"|denied|would (?:be )?reformat\w*|warn)\b|^\w+(?:Error|Exception)\b",
    re.IGNORECASE | re.MULTILINE,
)
_NOT_STARTED = "(?:command not found|not found|No such file or directory|Permission denied)"


class Ending(Flag):
    SUCCESS = auto()
    FAILURE = auto()
    EITHER = SUCCESS | FAILURE


class Output:
    """What a line printed. With no text, nothing is inferred from it."""

    def __init__(self, text: str | None, exit_code: int | None) -> None:
        self._text = text
        self._has_trouble = text is None or bool(
            _TROUBLE.search(text) or (exit_code != 0 and text.strip())
        )

    def has_complaint(self, words: Words) -> bool:
        """Say whether the command could not be started, or is a utility that named a fault."""
        if not self._text:
            return False
        for word in {words[0], innermost(words)[0]}:
            if word in self._text and _cannot_start(word).search(self._text):
                return True
        if (name := program_name(words[0])) not in _NAME_THEIR_FAULTS:
            return False
        speaker = r"\S*sh: (?:line )?\d+" if name in ("source", ".") else re.escape(name)
        faults = re.findall(rf"(?:^|: |/){speaker}: (.*)", self._text, re.MULTILINE)
        named = {part for fault in faults for part in _parts(fault)}
        return not named.isdisjoint(words[1:]) or (name == "sed" and bool(faults))

    def ending(self, words: Words, *, is_asked: bool, is_silenced: bool) -> Ending:
        """`is_asked` means that the line has a plan for its failure, as with `||` or `if`."""
        name = program_name(words[0])
        if name in _NEVER_FAIL:
            return Ending.SUCCESS
        if name == "false" or self.has_complaint(words):
            return Ending.FAILURE
        if is_silenced or self._text is None:
            return Ending.EITHER
        if name in _NAME_THEIR_FAULTS:
            has_spoken = f"{name}: " in self._text and any(map(_is_computed, words[1:]))
            return Ending.EITHER if has_spoken else Ending.SUCCESS
        answers = name in _ANSWER_QUESTIONS or not _QUIET.isdisjoint(words)
        return Ending.EITHER if answers or is_asked or self._has_trouble else Ending.SUCCESS


def is_quick(words: Words) -> bool:
    """Say whether a command is one at which no line would be waiting when its agent was ended."""
    return not words or program_name(words[0]) in {*_NEVER_FAIL, *_NAME_THEIR_FAULTS, "false"}


def _cannot_start(program: str) -> re.Pattern[str]:
    """As a shell, `env`, `timeout` or `xargs` says it."""
    speaker = r"(?:sh|eval|env|timeout|xargs|make\S*):(?: [\w ]+:){0,3}"
    quoted = rf"(?:failed to run command )?\W?{re.escape(program)}\W?"
    return re.compile(rf"{speaker} {quoted}: {_NOT_STARTED}")


def _parts(fault: str) -> list[str]:
    """Split a utility's message so that the file which it names is one of the parts."""
    return [*re.split(r": |['\u2018\u2019]|can't cd to |cannot open ", fault), *fault.split()]


def _is_computed(word: str) -> bool:
    return bool(re.search(r"[$`~]", word))
