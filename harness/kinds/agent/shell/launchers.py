"""The programs that start another, and the other ways to spell one command.

`uv run --frozen python -m ruff check .` is at once a run of `uv run ruff check`, of
`python -m ruff check` and of `ruff check`. Each of those is one of its *forms*.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from harness.kinds.agent.shell.syntax import Words

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_MOST_LAYERS = 6


class Launcher(NamedTuple):
    valued: str = ""
    """Its options that take the next word as their value, with a space between each two."""
    operands: int = 0
    """How many words it takes itself, after its options."""
    idle: str = ""
    """The options with which it starts nothing."""


_UV = (
    "--with -w --with-editable --with-requirements --from --python -p --project --directory "
    "--package --extra --no-extra --group --no-group --only-group --env-file --index --index-url "
    "--cache-dir --config-file --color --resolution"
)
_NPM = "--package -p --workspace -w --prefix --loglevel"
_CONDA = Launcher("-n --name -p --prefix --cwd")
LAUNCHERS = {
    "builtin": Launcher(),
    "caffeinate": Launcher("-t -w"),
    "chronic": Launcher(),
    "command": Launcher(idle="-v -V"),
    "env": Launcher("-u --unset -C --chdir"),
    "exec": Launcher("-a"),
    "flock": Launcher("-w --timeout -E", operands=1),
    "ionice": Launcher("-c -n"),
    "nice": Launcher("-n --adjustment"),
    "nohup": Launcher(),
    "setsid": Launcher(),
    "stdbuf": Launcher("-i -o -e"),
    "sudo": Launcher("-u -g", idle="-l -v"),
    "time": Launcher("-f --format -o --output"),
    "timeout": Launcher("-s --signal -k --kill-after", operands=1),
    "gtimeout": Launcher("-s --signal -k --kill-after", operands=1),
    "unbuffer": Launcher(),
    "xargs": Launcher("-a -d -E -I -L -n -P -s --max-args --max-procs"),
    "xvfb-run": Launcher("-n -s"),
    "uv run": Launcher(_UV),
    "uv tool run": Launcher(_UV),
    "uvx": Launcher(_UV),
    "pipx run": Launcher("--spec --python"),
    "poetry run": Launcher(),
    "pipenv run": Launcher(),
    "pdm run": Launcher("-p --project --venv"),
    "hatch run": Launcher(),
    "rye run": Launcher(),
    "pixi run": Launcher("-e --environment"),
    "conda run": _CONDA,
    "mamba run": _CONDA,
    "micromamba run": _CONDA,
    "coverage run": Launcher("--source --rcfile --include --omit --data-file"),
    "npx": Launcher(_NPM),
    "npm exec": Launcher(_NPM),
    "npm x": Launcher(_NPM),
    "pnpm exec": Launcher(),
    "pnpm dlx": Launcher("--package"),
    "pnpx": Launcher(),
    "yarn exec": Launcher(),
    "yarn dlx": Launcher("-p --package"),
    "bunx": Launcher("-p --package"),
    "bun x": Launcher("-p --package"),
    "corepack": Launcher(),
    "cross-env": Launcher(),
    "bundle exec": Launcher(),
    "go tool": Launcher(),
    "direnv exec": Launcher(operands=1),
    "dotenv": Launcher("-e -f -v"),
    "mise exec": Launcher(),
    "mise x": Launcher(),
    "nix develop": Launcher(),
    "rustup run": Launcher(operands=1),
}
_OPTIONS_BEFORE_SUBCOMMAND = {
    "git": "-C -c --git-dir --work-tree",
    "cargo": "-C -Z --config --color",
    "go": "-C",
    "uv": _UV,
    "poetry": "-C --directory -P --project",
    "pip": "--python --cache-dir",
    "ruff": "--config",
    "npm": _NPM,
    "pnpm": "-C --dir -F --filter --loglevel --reporter",
    "yarn": "--cwd",
    "bun": "--cwd --filter",
    "mvn": "-f -pl -s -P",
    "mvnw": "-f -pl -s -P",
    "gradle": "-p",
    "gradlew": "-p",
}
"""For each program that takes some, those that have a value."""
MAKE_OPTIONS = "-C --directory -f --file -I -o -W"
_ASSIGNMENT = re.compile(r"\w+=")


def program_name(word: str) -> str:
    """Name a program without its folder or its version, as `ruff` for `.venv/bin/ruff`."""
    name = re.sub(r"(?<=.)(@|==).*", "", word.rpartition("/")[2])
    if name == "test" and "/" in word and not word.startswith("/"):
        return "./test"  # a project's script, which the shell's own `test` must not pass for
    name = re.sub(r"\A(python|pip)[\d.]+\Z", r"\1", name)
    return "pytest" if name == "py.test" else name


def plain(words: Words) -> Words:
    """Spell a command so that `./tests/` and `tests` are one word."""
    paths = (word.removeprefix("./").rstrip("/") or word.rstrip("/") or word for word in words[1:])
    return (program_name(words[0]), *paths) if words else ()


def after_options(words: Words, valued: str = "") -> Words:
    """Drop the options at the start of some words."""
    takes_value, place = valued.split(), 0
    while place < len(words) and words[place].startswith(("-", "+")) and words[place] != "-":
        if words[place] == "--":
            return words[place + 1 :]
        place += 2 if words[place] in takes_value else 1
    return words[place:]


def options_of(words: Words, valued: str = "") -> Words:
    """Return the options at the start of some words, with their values."""
    return words[: len(words) - len(after_options(words, valued))]


def option_value(words: Words, *names: str) -> str | None:
    for word, following in zip(words, (*words[1:], None), strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None


def without_general_options(words: Words) -> Words:
    """Make `git -C src commit` into `git commit`."""
    name = program_name(words[0])
    if name not in _OPTIONS_BEFORE_SUBCOMMAND:
        return words
    return (words[0], *after_options(words[1:], _OPTIONS_BEFORE_SUBCOMMAND[name]))


class Launch(NamedTuple):
    launcher: Words
    """Its own words, without its options."""
    command: Words


def launch(words: Words) -> Launch | None:
    """Split off the launcher with which a command begins, if it has one."""
    name, *rest = without_general_options(words)
    name = program_name(name)
    for length in (2, 1, 0):
        own = (name, *rest[:length])
        if len(rest) > length and (launcher := LAUNCHERS.get(" ".join(own))):
            return _launch_by(launcher, own, tuple(rest[length:]))
    if name == "python":
        return _launch_by_python(words[1:])
    if name == "node" and rest and "node_modules/.bin/" in rest[0]:
        return Launch((name,), tuple(rest))
    if name == "find" and (starts := [n for n, w in enumerate(rest) if w.startswith("-exec")]):
        return Launch((name,), tuple(rest[starts[0] + 1 :])) if rest[starts[0] + 1 :] else None
    return None


def _launch_by(launcher: Launcher, own: Words, rest: Words) -> Launch | None:
    if _any_of(options_of(rest, launcher.valued), [*launcher.idle.split(), "--help", "--version"]):
        return None
    command = after_options(after_options(rest, launcher.valued)[launcher.operands :])
    while command and _ASSIGNMENT.match(command[0]):
        command = command[1:]
    return Launch(own, command) if command else None


def _launch_by_python(arguments: Words) -> Launch | None:
    """Python launches a module or a script. Code of its own is no command."""
    for place, word in enumerate(options := options_of(arguments, "-W -X")):
        if re.fullmatch(r"-[A-Za-z]*c", word):
            return None
        if module := re.fullmatch(r"-[BEIOSbqsu]*m(.*)", word):
            command = (*filter(None, [module[1]]), *arguments[place + 1 :])
            return Launch(("python", "-m"), command) if command else None
    script = arguments[len(options) :]
    return Launch(("python",), script) if script and script[0] != "-" else None


def innermost(words: Words) -> Words:
    """Return the command that is left when every launcher is taken off."""
    for _ in range(_MOST_LAYERS):
        if not (launched := launch(words)):
            break
        words = launched.command
    return words


def forms(words: Words, layers: int = _MOST_LAYERS) -> set[Words]:
    """Return every spelling under which a command counts as run."""
    found = {plain(words), plain(without_general_options(words))}
    name = program_name(words[0])
    if layers and (launched := launch(words)):
        inner = forms(launched.command, layers - 1)
        return found | inner | {(*launched.launcher, *form) for form in inner}
    if script := shell_script(words):
        return found | {plain(script), *((shell, *plain(words)[1:]) for shell in SHELLS)}
    if name == "make":
        targets = make_targets(words)
        return set() if targets is None else found | {(name, target) for target in targets}
    if script := package_script(words):
        return found | {plain((name, *script)), plain((name, "run", *script))}
    return found


def shell_script(words: Words) -> Words:
    """Return the file that a command gives a shell to run, if it does, with its arguments."""
    if program_name(words[0]) not in SHELLS:
        return ()
    options = options_of(words[1:], "-o -O")
    has_no_file = any(re.fullmatch(r"-[a-z]*[cns][a-z]*", option) for option in options)
    return () if has_no_file else words[1 + len(options) :]


def make_targets(words: Words) -> list[str] | None:
    """Return the targets that `make` is given, or None if it is only to say what it would do."""
    if _any_of(words, ("-n", "--dry-run", "--just-print", "-q", "--question")):
        return None
    targets, rest = [], words[1:]
    while rest := after_options(rest, MAKE_OPTIONS):
        if "=" not in rest[0] and not rest[0].isdecimal():  # a number belongs to -j
            targets.append(rest[0])
        rest = rest[1:]
    return targets


def package_script(words: Words) -> Words:
    """Return the name and the arguments of the script of `package.json` that a command may run."""
    name, *rest = without_general_options(words)
    if program_name(name) not in PACKAGE_MANAGERS or not rest:
        return ()
    if rest[0] in ("run", "run-script"):
        return after_options(tuple(rest[1:]), _NPM)
    if rest[0] in ("t", "tst"):
        return ("test", *rest[1:])
    needs_run = program_name(name) == "npm" and rest[0] not in ("test", "start")
    is_own_command = program_name(name) == "bun" and rest[0] in ("test", "build")
    return () if needs_run or is_own_command else tuple(rest)


def _any_of(words: Words, wanted: Collection[str]) -> bool:
    return any(word in wanted for word in words)
