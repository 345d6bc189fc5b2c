"""The commands for tests, linters and formatters that a project's notes name.

Each is cut down to the words that say what is run, so `uv run --frozen ruff check . --fix` gives
`ruff check`. A tool is known by its name. So is a script or a target, as `lint` in `make lint`.
"""

import posixpath
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.kinds.agent.shell import launchers, syntax
from harness.kinds.agent.shell.syntax import Words
from harness.kinds.agent.shell.tools import bare, tool_of

_SHELL_BLOCKS = ("", "text", "txt", "shell", "console", "shell-session", *launchers.SHELLS)
_TASK_RUNNERS = (
    *("just", "task", "poe", "rake", "mage", "invoke", "inv", "cargo xtask", "cargo make"),
    *("mise run", "deno task", "composer run", "composer", "turbo run", "turbo", "nx"),
    *("hatch run", "pdm run", "pipenv run", "pixi run", "rye run", "gradle", "gradlew"),
)
_CHECKING = re.compile(
    r"(?:unit)?tests?|specs?|e2e|(?:es|style)?lint|(?:type)?checks?|types|mypy|pyright|tsc|clippy"
    r"|vet|format|fmt|prettier|verify|validate|precommit|pre-commit|ci|qa"
)
_NOT_A_CHECK = re.compile(r"watch|ui|debug|serve|dev|install|setup|clean|update|gen\w*|build|data")
_FORBIDS = re.compile(
    r"\b(?:never|not|don['\u2019]t|avoid|no|instead of|rather than)"
    r"(?:\s+(?:ever|run|running|use|using|call|invoke|plain|bare|raw|just))*\W*"
    r"(?:`[^`]*`(?:\W|\b(?:or|nor)\b)*)*\Z",
    re.IGNORECASE,
)
_FORBIDS_A_BLOCK = re.compile(r"\b(?:never|do not|don['\u2019]t) (?:run|use)\b[^.;]*:\W*\Z", re.I)
_IN_PROSE = re.compile(
    r"(?:\b(?:run|running|use|with|then)|:)\s+(?=([\w./](?:[\w./:&= -](?!\s*[.:](?:\s|$)))*\w?))",
    re.IGNORECASE,
)
_LONGEST_LINE, _LOOK_BACK = 500, 200


def named_commands(note: str) -> list[str]:
    """Return the commands that a note in Markdown names, other than to forbid them."""
    found = (
        " ".join(command)
        for line in _lines_of_shell(note)
        for words in _commands_in(line)
        for command in _essence(words)
    )
    return list(dict.fromkeys(found))


def _lines_of_shell(note: str) -> Iterator[str]:
    """Yield each piece of a note that may be a command."""
    lead_in = ""
    for token in MarkdownIt().parse(note):
        if token.type == "inline":
            lead_in = token.content[-_LOOK_BACK:]
            yield from _in_paragraph(token)
        elif _is_block_of_shell(token) and not _FORBIDS_A_BLOCK.search(lead_in):
            lines = token.content.replace("\\\n", " ").splitlines()
            yield from (line.strip().removeprefix("$ ") for line in lines)


def _is_block_of_shell(token: Token) -> bool:
    language = token.info.strip().partition(" ")[0].lower()
    return token.type in ("fence", "code_block") and language in _SHELL_BLOCKS


def _in_paragraph(paragraph: Token) -> Iterator[str]:
    before = ""
    for part in paragraph.children or ():
        if part.type == "code_inline":
            if not _FORBIDS.search(before):
                yield part.content.removeprefix("$ ")
            before += f"`{part.content}`"
        elif part.type == "text":
            for found in _IN_PROSE.finditer(part.content[: 10 * _LONGEST_LINE]):
                if not _FORBIDS.search((before + part.content[: found.end()])[-_LOOK_BACK:]):
                    yield _as_far_as_known(found[1])
            before += part.content
        elif part.type == "softbreak":
            before += " "
        before = before[-_LOOK_BACK:]


def _as_far_as_known(prose: str) -> str:
    """In "run make lint to check it", only `lint` is a target."""
    return " ".join(prose.split()[:2]) if prose.startswith("make ") else prose


def _commands_in(line: str) -> list[Words]:
    filled = re.sub(r"<[\w ./|-]+>", "x", line)  # a place for the reader to fill in
    root = syntax.parse(filled) if len(line) <= _LONGEST_LINE else None
    return list(syntax.commands(root)) if root else []


def _essence(words: Words) -> list[Words]:
    """Return the words that say what a command runs, if that is a check of the code."""
    if tool := tool_of(words):
        return [] if {"--help", "--version"} & {*words} else [tool.words]
    inner = launchers.innermost(words)
    name = launchers.program_name(inner[0])
    if name == "make":
        targets = (part for t in launchers.make_targets(inner) or () for part in t.split("/"))
        return [(name, target) for target in targets if _is_a_check(target)]
    if script := launchers.package_script(inner):
        if tool := tool_of(script):
            return [tool.words]
        needs_run = "run" in inner and name in ("npm", "bun")
        command = (name, "run", script[0]) if needs_run else (name, script[0])
        return [command] if _is_a_check(script[0]) else []
    for runner in map(str.split, _TASK_RUNNERS):
        for form in (bare(words), launchers.plain(words)):
            if list(form[: len(runner)]) == runner and _is_a_check(task := _after(form, runner)):
                return [(*runner, task)]
    return _script(words, inner)


def _after(words: Words, start: list[str]) -> str:
    return "".join(words[len(start) :][:1])


def _script(words: Words, inner: Words) -> list[Words]:
    """A path alone in a note is more often a file to read, so it must look like a program."""
    path, *arguments = launchers.shell_script(inner) or inner
    if path.endswith("manage.py") and arguments[:1] == ["test"]:
        return [("manage.py", "test")]
    is_program = re.fullmatch(r"[\w./-]+\.sh|(?:\./)?(?:scripts?|bin)/[\w-]+|\./[\w-]+", path)
    is_given_to_python = inner != words and re.fullmatch(r"(?:[\w.-]+/)*(?!test_)[\w-]+\.py", path)
    stem = re.sub(r"\.(sh|py)\Z", "", path.rpartition("/")[2])
    if not (is_program or is_given_to_python) or not _is_a_check(stem):
        return []
    return [(f"./{posixpath.normpath(path)}",)]


def _is_a_check(name: str) -> bool:
    """Say whether a script or a target is named as one that tests, lints or formats."""
    if not re.fullmatch(r"\w[\w:.-]*", name, re.ASCII):
        return False
    parts = [name, *re.findall(r"[a-z0-9]+|[A-Z][a-z0-9]*", name)]
    parts = [part.lower() for part in parts]
    return any(map(_CHECKING.fullmatch, parts)) and not any(map(_NOT_A_CHECK.fullmatch, parts))
