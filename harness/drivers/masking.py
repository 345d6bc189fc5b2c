"""Masking what would tell a reader of the record whose machine and account ran an agent.

A local path, an e-mail address or a conversation's id is unmistakable. The name of a user or a host
is not: it may be `root`, which names nobody, or `max`, which is also a word. So a common name is
never masked, and a short one, or one that the task itself uses, only where it plainly names the
user or the host, as in the output of `ls -l`.

A log gets labels such as `<user>`. A file that the agent wrote gets stand-ins that keep its syntax,
such as `masked_user`, since its tests are still to run.
"""

import os
import pwd
import re
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

MASKED_EMAIL = "masked@example.invalid"
MASKED_FOLDER = "/masked"

_COMMON_NAMES = frozenset(
    """admin administrator agent app arch archlinux build builder ci client codespace computer
    debian default desktop dev developer docker ec2-user fedora guest home host jenkins jovyan
    laptop linux local localhost localhost.localdomain mac macbook main master me nobody node
    owner pc python raspberrypi root runner sandbox server service student test tester testing
    ubuntu user username vagrant vscode worker workspace workstation""".split()  # noqa: SIM905
)
_LONGEST_WORD = 4
_START = r"(?:(?<![^\W_])|(?<=\\[nt])|(?<=\dm))"
"""A word may also follow an escaped line end, or a colour code."""
_BEFORE_A_NAME = re.compile(
    r"""(?:\b(?:user|user_?name|logname|host|host_?name|author|owner)["']?\s?[:=]\s?["']?"""
    r"|\b(?:built|created|generated|made|run|written) (?:by|on) |/home/|/Users/|~|\w@|\d\(|Linux "
    r"|[r-][w-][xsS-][r-][w-][xsS-][r-][w-][xtT-][.+@]?\s+\d+\s+(?:\S+\s+)?)$",
    re.IGNORECASE,
)
_LINE_START, _LINE_END = re.compile(r"(?:^|\n|\\n)\Z"), re.compile(r"\r?\n|\\n|\Z|:[x*]:\d")
_CONTEXT = 100


class Label(NamedTuple):
    """What takes the place of one private text."""

    in_log: str
    in_file: str
    is_name: bool = False
    is_pattern: bool = False
    """The private text is not known, and a regular expression stands for it."""

    @classmethod
    def of_path(cls, name: str) -> "Label":
        return cls(f"<{name}>", f"{MASKED_FOLDER}/{name}")

    @classmethod
    def of_name(cls, what: str) -> "Label":
        return cls(f"<{what}>", f"masked_{what}", is_name=True)


EMAIL = Label("<e-mail>", MASKED_EMAIL)
CONVERSATION = Label("<conversation>", "00000000-0000-0000-0000-000000000000")
SANDBOX_TOKENS = {
    r"(?:(?<=_TOKEN=)|(?<=_PASSWORD=))[\da-f]{32}\b|\bsrt\.\w{40,}(?::[\da-f]{32})?": Label(
        "<token>", "masked_token", is_pattern=True
    )
}
"""What a sandbox puts in the variables of each command. These die with the session."""


def own_identity() -> dict[str, Label]:
    """Return the names of this machine and its user, and the user's home."""
    host = socket.gethostname()
    hosts, users = [host, host.partition(".")[0]], [os.environ.get(v) for v in ("USER", "LOGNAME")]
    homes, labels = [os.environ.get("HOME")], {}
    with suppress(KeyError):  # A container may run under an id that has no account.
        account = pwd.getpwuid(os.getuid())
        users.append(account.pw_name)
        homes.append(account.pw_dir)
        if " " in (full_name := account.pw_gecos.partition(",")[0].strip()):
            labels[full_name] = Label.of_name("name")
    for names, label in ((hosts, Label.of_name("host")), (users, Label.of_name("user"))):
        labels |= {name: label for name in names if name and name.lower() not in _COMMON_NAMES}
    return labels | {home.rstrip("/"): Label.of_path("hidden") for home in homes if home}


def conversation_ids(stream: bytes) -> dict[str, Label]:
    """Return the ids that a CLI's stream gives. The agent's commands find them in variables."""
    found = re.findall(rb'"(?:session|thread)_id": ?"([\w-]{16,})"', stream)
    return {each.decode(): CONVERSATION for each in set(found)}


class Mask:
    """Replaces each of some private texts with its label."""

    def __init__(
        self, labels: Mapping[str, Label], is_public: Callable[[str], bool] = lambda _: False
    ) -> None:
        """`is_public` says whether the frozen task has a text, which is then no secret."""
        self._labels = {text: label for text, label in labels.items() if len(text) > 1}
        self._is_public = cache(is_public)
        self._texts = sorted(self._labels, key=len, reverse=True)
        self._pattern = re.compile("|".join(self._groups()) or "(?!)")

    def _groups(self) -> Iterable[str]:
        for text in self._texts:
            if self._labels[text].is_pattern:
                yield f"({text})"
            elif self._labels[text].is_name:
                yield rf"({_START}{re.escape(text)}(?![^\W_]))"
            elif self._labels[text] == EMAIL:
                yield rf"((?i:{re.escape(text)}))"
            elif text.count("/") == 1:  # A short path, such as /root, is a part of others too.
                yield rf"((?:(?<![\w.-])|(?<=\\[nt])){re.escape(text)}(?![\w-]))"
            else:
                yield rf"({re.escape(text)}(?![\w-]))"

    def log(self, text: str) -> str:
        """Mask a tool's call or its result, a reply, or the output of tests."""

        def replacement(found: re.Match[str]) -> str:
            private = self._text_of(found)
            return found[0] if self._is_a_word(private, found) else self._labels[private].in_log

        return self._pattern.sub(replacement, text)

    def file(self, data: bytes) -> bytes:
        """Mask what an agent wrote. A binary file keeps its length, as it may hold offsets."""
        is_binary = b"\0" in data

        def replacement(found: re.Match[str]) -> str:
            private = self._text_of(found)
            if self._is_a_word(private, found) or self._may_stay_in_file(private, found):
                return found[0]
            return "x" * len(os.fsencode(found[0])) if is_binary else self._labels[private].in_file

        return os.fsencode(self._pattern.sub(replacement, os.fsdecode(data)))

    def _text_of(self, found: re.Match[str]) -> str:
        assert found.lastindex
        return self._texts[found.lastindex - 1]

    def _may_stay_in_file(self, private: str, found: re.Match[str]) -> bool:
        """A folder such as /root or /tmp tells nothing, and code has its own uses for that text."""
        if self._labels[private].is_name:
            return False
        if self._labels[private].is_pattern:
            return self._is_public(found[0])
        return private.count("/") == 1 or self._is_public(private)

    def _is_a_word(self, private: str, found: re.Match[str]) -> bool:
        """Return whether the name of the user or the host has some other meaning here."""
        if not self._labels[private].is_name:
            return False
        if (len(private) > _LONGEST_WORD or not private.isalpha()) and not self._is_public(private):
            return False
        before = found.string[max(found.start() - _CONTEXT, 0) : found.start()]
        after = found.string[found.end() : found.end() + _CONTEXT]
        if after[:1] in ("(", "[", "_") or re.match(r"\.\w", after):
            return True
        is_alone = _LINE_START.search(before) and _LINE_END.match(after)
        return not (is_alone or _BEFORE_A_NAME.search(before) or re.match(r"@[A-Za-z<]", after))


NO_MASK = Mask({})


def without_identity(text: str) -> str:
    """Mask what a grader's command printed, for the names and the home of this machine's user."""
    return Mask(own_identity()).log(text)
