"""What the common programs are for, and whether a step may have changed a file."""

import re
from enum import Enum, auto
from typing import NamedTuple

from harness.kinds.agent.shell.flow import Step
from harness.kinds.agent.shell.launchers import innermost, plain, without_general_options
from harness.kinds.agent.shell.syntax import Words


class Purpose(Enum):
    TEST = auto()
    LINT = auto()
    FORMAT = auto()


class Tool(NamedTuple):
    words: Words
    purpose: Purpose


_TOOLS = {
    Purpose.TEST: (
        "pytest, unittest, tox, nox, vitest, jest, mocha, ava, playwright test, node --test, "
        "bun test, deno test, go test, gotestsum, cargo test, cargo nextest, mvn test, mvn verify, "
        "mvnw test, mvnw verify, gradle test, gradlew test, dotnet test, swift test, ctest, "
        "rspec, rake test, rails test, phpunit, mix test, dart test, flutter test, hatch test"
    ),
    Purpose.LINT: (
        "ruff check, flake8, pylint, mypy, pyright, basedpyright, ty check, pyrefly check, bandit, "
        "eslint, oxlint, biome check, biome lint, tsc, vue-tsc, stylelint, markdownlint, "
        "deno lint, deno check, go vet, staticcheck, golangci-lint run, cargo clippy, cargo check, "
        "gradle check, gradlew check, rubocop, phpstan, swiftlint, clang-tidy, shellcheck, "
        "mix credo, dart analyze, codespell"
    ),
    Purpose.FORMAT: (
        "ruff format, black, isort, yapf, autopep8, prettier, oxfmt, biome format, dprint, "
        "deno fmt, gofmt, gofumpt, goimports, go fmt, cargo fmt, rustfmt, dotnet format, "
        "clang-format, shfmt, mix format, dart format, hatch fmt, pre-commit run, prek run"
    ),
}
TOOLS = [
    Tool(tuple(name.split()), purpose)
    for purpose, names in _TOOLS.items()
    for name in names.split(", ")
]
_ONLY_READ = {
    *("cat", "ls", "echo", "printf", "pwd", "cd", "pushd", "popd", "true", "false", ":", "set"),
    *("test", "[", "grep", "egrep", "rg", "find", "head", "tail", "wc", "sort", "uniq", "cut"),
    *("tr", "nl", "diff", "cmp", "which", "command", "type", "env", "date", "sleep", "stat"),
    *("file", "tree", "du", "jq", "mkdir", "source", ".", "read", "sed", "awk"),
}
_GIT_ONLY_READS = {"status", "diff", "log", "show", "add", "commit", "grep", "ls-files", "blame"}
_EDIT = {
    *("tee", "cp", "mv", "rm", "ln", "touch", "chmod", "truncate", "install", "patch", "ed"),
    *("apply_patch", "git"),
}
_EDITING_OPTION = re.compile(r"--(fix|write|apply|in-place|update|snapshot-update).*|-delete")
_IN_PLACE = re.compile(r"-[a-zA-Z0-9]*i.*")
_ONLY_CHECKS = {"--check", "--diff", "--check-only", "--dry-run", "--verify-no-changes"}
_WRITING_CODE = re.compile(r"""write|unlink|remove|rename|open\([^)]*['"][wa]b?['"]""")


class Effect(Enum):
    """What a step does to the files of the workspace."""

    READS = auto()
    EDITS = auto()
    UNKNOWN = auto()


def bare(words: Words) -> Words:
    """Return a command without its launchers, its folder and its general options."""
    return plain(without_general_options(innermost(words)))


def tool_of(words: Words) -> Tool | None:
    own = bare(words)
    return next((tool for tool in TOOLS if own[: len(tool.words)] == tool.words), None)


def effect_of(step: Step) -> Effect:
    """Say what the program itself does, apart from any file that its output is sent to."""
    if not step.words or step.is_followed:
        return Effect.READS
    name, *arguments = bare(step.words)
    if any(map(_EDITING_OPTION.fullmatch, arguments)):
        return Effect.EDITS
    if name in ("sed", "perl", "awk") and any(map(_IN_PLACE.fullmatch, arguments)):
        return Effect.EDITS
    if tool := tool_of(step.words):
        formats = tool.purpose is Purpose.FORMAT and _ONLY_CHECKS.isdisjoint(arguments)
        return Effect.EDITS if formats else Effect.READS
    if name in _ONLY_READ or (name == "git" and "".join(arguments[:1]) in _GIT_ONLY_READS):
        return Effect.READS
    code = " ".join([*arguments, step.given]) if name in ("python", "node", "ruby") else ""
    return Effect.EDITS if name in _EDIT or _WRITING_CODE.search(code) else Effect.UNKNOWN
