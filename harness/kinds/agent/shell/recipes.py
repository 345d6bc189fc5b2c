"""The shell that a command runs in its turn: `bash -c`, `./lint.sh`, `make lint`, `npm run lint`.

Only plain recipes are read. A pattern rule, an included makefile or a command for several packages
of a workspace is not followed, so it counts only under its own name.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.drivers.masking import MASKED_FOLDER
from harness.kinds.agent.shell import launchers
from harness.kinds.agent.shell.syntax import LONGEST_SCRIPT, Words

ReadFile = Callable[[str], str | None]
"""It gives the text of a file, by its path from the workspace's root."""

_ROOT = re.compile(rf"(?:{MASKED_FOLDER}/workspace|\$\(git rev-parse --show-toplevel\))(?:/+|\Z)")
_HERE = re.compile(r"\A\$(?:PWD|\{PWD\}|\(pwd\))(?:/+|\Z)")
_SHELL_FILE = re.compile(r"#!\s*\S*/(?:env\s+)?(?:ba|da|z|k)?sh\b(.*)")
_MAKE_VARIABLE = re.compile(r"(?:export\s+)?(\w+)\s*[:?]*=\s*([^#]*)")
_MAKE_RULE = re.compile(r"([^\s:#][^:#=]*)::?([^;#=]*)(?:;(.*)|#.*)?")
_MAKE_REFERENCE = re.compile(r"\$\$|\$[({](\w+)[)}]")
_MOST_EXPANSIONS = 5
_STARTS_PROGRAMS = re.compile(r"subprocess|os\.system|os\.exec|runpy|child_process|\.main\(")
_FOR_OTHER_PACKAGES = ("-r", "--recursive", "-F", "--filter", "--workspace", "--workspaces", "-ws")


class Recipe(NamedTuple):
    script: str
    folder: str
    """Where it runs."""
    arguments: Words = ()
    options: Words = ()
    """Those of its shell, such as `-e`."""


def recipe(words: Words, given: str | None, folder: str, read: ReadFile) -> Recipe | None:
    """Return the shell that a command runs, if that is known. `given` is its standard input."""
    name = launchers.program_name(words[0])
    if name == "eval":
        return Recipe(" ".join(words[1:]), folder)
    if name in (*launchers.SHELLS, "source", "."):
        return _shell(words, given, folder, read)
    if name == "make":
        return _make(words, folder, read)
    if name in launchers.PACKAGE_MANAGERS:
        return _package_script(words, folder, read)
    text = read(within(folder, words[0])) if "/" in words[0] else None
    if text and (first_line := _SHELL_FILE.match(text)):
        return Recipe(text, folder, words[1:], tuple(first_line[1].split()))
    if text and words[0].endswith(".sh"):
        return Recipe(text, folder, words[1:])
    return None


def hides_programs(words: Words, given: str | None) -> bool:
    """Say whether a command that has no recipe may start programs that its words do not name."""
    name = launchers.program_name(words[0])
    if re.search(r"[$`]|\{\}", name):
        return True
    if name in launchers.SHELLS:
        return not _has_option(_shell_options(words), "n")
    code = f"{' '.join(words)}\n{given}" if name in ("python", "node") else ""
    return name in ("trap", "parallel", "watch") or bool(_STARTS_PROGRAMS.search(code))


def within(folder: str, path: str) -> str:
    """Resolve a path from a folder of the workspace, to one from its root."""
    if root := _ROOT.match(path):
        folder, path = ".", path[root.end() :]
    return posixpath.normpath(posixpath.join(folder, _HERE.sub("", path)))


def _shell(words: Words, given: str | None, folder: str, read: ReadFile) -> Recipe | None:
    options = _shell_options(words)
    operands = words[1 + len(options) :]
    if _has_option(options, "n"):  # it only checks the syntax
        return None
    if _has_option(options, "c"):
        return Recipe(operands[0], folder, operands[2:], options) if operands else None
    if not operands or _has_option(options, "s") or operands[0] == "-":
        return Recipe(given, folder, options=options) if given else None
    script = read(within(folder, operands[0]))
    return None if script is None else Recipe(script, folder, operands[1:], options)


def _shell_options(words: Words) -> Words:
    valued = (word for word in words if re.fullmatch(r"[-+][a-z]*[oO]", word))
    return launchers.options_of(words[1:], " ".join(valued))


def _has_option(options: Words, letter: str) -> bool:
    return any(letter in word for word in options if re.fullmatch(r"-[a-zA-Z]+", word))


def _package_script(words: Words, folder: str, read: ReadFile) -> Recipe | None:
    manager, called = launchers.program_name(words[0]), launchers.package_script(words)
    own_words = words[: words.index("--")] if "--" in words else words
    options = {word.partition("=")[0] for word in own_words}
    is_for_others = options & {*_FOR_OTHER_PACKAGES} or (manager == "npm" and "-w" in options)
    if not called or is_for_others:
        return None
    elsewhere = launchers.option_value(own_words, "--prefix", "-C", "--dir", "--cwd")
    folder, scripts = _nearest_scripts(within(folder, elsewhere or "."), read)
    name, arguments = called[0], shlex.join(word for word in called[1:] if word != "--")
    if name not in scripts:
        # All but npm then run the installed program of that name.
        is_program = manager != "npm" and name not in ("test", "install")
        return Recipe(shlex.join(called), folder) if is_program else None
    lines = scripts.get(f"pre{name}"), f"{scripts[name]} {arguments}", scripts.get(f"post{name}")
    return Recipe(" && ".join(f"( {line}\n)" for line in lines if line), folder)


def _nearest_scripts(folder: str, read: ReadFile) -> tuple[str, dict[str, str]]:
    while (text := read(within(folder, "package.json"))) is None and folder.strip("./"):
        folder = posixpath.dirname(folder) or "."
    try:
        scripts = json.loads(text or "")["scripts"]
        return folder, {name: line for name, line in scripts.items() if isinstance(line, str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return folder, {}


@dataclass
class _Rule:
    prerequisites: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def _make(words: Words, folder: str, read: ReadFile) -> Recipe | None:
    folder = within(folder, launchers.option_value(words, "-C", "--directory") or ".")
    file = launchers.option_value(words, "-f", "--file")
    names = [file] if file else ["GNUmakefile", "makefile", "Makefile"]
    text = next(filter(None, (read(within(folder, name)) for name in names)), "")
    variables, rules = _read_makefile(text)
    variables |= {"MAKE": "make"} | dict(word.split("=", 1) for word in words if "=" in word)
    if (targets := launchers.make_targets(words)) is None:
        return None
    targets = targets or [name for name in rules if not name.startswith(".")][:1]
    if not targets or any(target not in rules for target in targets):
        return None
    again = f"make -f {shlex.quote(file)}" if file else "make"
    parts = []
    for rule in (rules[target] for target in targets):
        needed = _expand(" ".join(rule.prerequisites), variables).split()
        parts += [f"{again} {shlex.quote(name)}" for name in needed if name in rules]
        for line in (_expand(line, variables) for line in rule.lines):
            command = line.lstrip("@-+ \t")
            may_fail = "-" in line.removesuffix(command)
            if command and not command.startswith("#"):
                parts.append(f"( {command}\n{'true' if may_fail else ''})")
    return Recipe(" && ".join(parts), folder)


def _read_makefile(text: str) -> tuple[dict[str, str], dict[str, _Rule]]:
    variables: dict[str, str] = {}
    rules: dict[str, _Rule] = {}
    current: list[_Rule] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        if line.startswith("\t"):
            for rule in current:
                rule.lines.append(line)
        elif variable := _MAKE_VARIABLE.match(line):
            variables[variable[1]], current = variable[2].strip(), []
        elif head := _MAKE_RULE.fullmatch(line):
            current = [rules.setdefault(name, _Rule()) for name in head[1].split()]
            for rule in current:
                rule.prerequisites += head[2].split()
                rule.lines += filter(None, [head[3]])
    return variables, rules


def _expand(text: str, variables: dict[str, str]) -> str:
    """Fill in make's variables, of which one that is not set is empty."""
    for _ in range(_MOST_EXPANSIONS):
        names = _MAKE_REFERENCE.findall(text)
        if sum(len(variables.get(name, "")) for name in names) > LONGEST_SCRIPT:
            break
        text = _MAKE_REFERENCE.sub(lambda f: variables.get(f[1], "") if f[1] else f[0], text)
    return text.replace("$$", "$")
