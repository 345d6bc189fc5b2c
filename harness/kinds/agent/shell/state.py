"""What is carried along while a line of shell is followed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from harness.kinds.agent.shell.flow import Places
from harness.kinds.agent.shell.syntax import Words

NOWHERE: Places = frozenset()


class Ends(NamedTuple):
    succeeded: Places = NOWHERE
    failed: Places = NOWHERE

    @property
    def either(self) -> Places:
        return self.succeeded | self.failed

    def joined(self, other: "Ends") -> "Ends":
        return Ends(self.succeeded | other.succeeded, self.failed | other.failed)


@dataclass
class Shell:
    """What one shell process remembers. It is the same on every way through the line."""

    folder: str
    variables: dict[str, Words] = field(default_factory=dict)
    functions: dict[str, Node] = field(default_factory=dict)
    options: set[str] = field(default_factory=set)
    """Any of `errexit` and `pipefail`."""
    jumps: dict[str, Ends] = field(default_factory=dict)
    """The places from which an `exit`, `return`, `break` or `continue` has yet to land."""

    def child(self) -> "Shell":
        return Shell(self.folder, dict(self.variables), dict(self.functions), set(self.options))

    def jump(self, kind: str, ends: Ends) -> Ends:
        self.jumps[kind] = self.jumps.get(kind, Ends()).joined(ends)
        return Ends()

    def catching(self, kind: str, follow: Callable[[], Ends]) -> Ends:
        """Follow a part of the line, at whose end its own jumps of one kind land."""
        outer = self.jumps.pop(kind, Ends())
        ends = follow().joined(self.jumps.get(kind, Ends()))
        self.jumps[kind] = outer
        return ends

    def take_arguments(self, words: Words) -> Words:
        """Set `$@`, `$1` and so on. Return the arguments that it had."""
        before = self.variables.get("@", ())
        self.variables |= {"@": words, **{str(n): words[n - 1 : n] for n in range(1, 10)}}
        return before

    def set_options(self, words: Words) -> None:
        for word, following in zip(words, (*words[1:], ""), strict=False):
            if re.fullmatch(r"[-+][a-z]+", word):
                named = {"errexit"} if "e" in word else set()
                named |= {following} if word.endswith("o") else set()
                self.options = self.options | named if word[0] == "-" else self.options - named


class Context(NamedTuple):
    """What the parts around a command decide about it."""

    shell: Shell
    depth: int = 0
    is_tested: bool = False
    """Its failure does not end the shell, even under `set -e`."""
    is_asked: bool = False
    """The line has a plan for its failure."""
    is_silenced: bool = False
    writes: Words = ()
    given: str | None = ""
    """Its standard input. None if that comes from a program."""
