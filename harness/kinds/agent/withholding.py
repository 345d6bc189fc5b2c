"""Taking what is private out of a task or an overlay, before it is tested and frozen.

A file that exists to hold a secret is left out. A secret inside any other file gives way to a
stand-in of the same shape, in every file of the task alike, so that the code and its tests still
agree. A test's own dummy key stays, and so does any file that the study names.
"""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.drivers.workspace import scratch
from harness.kinds.agent import Agent, git
from harness.kinds.agent.tasks import PARTS, SHARED, TESTS, Task
from harness.kinds.agent.trees import LINK, Tree, matches, parents
from harness.study.credentials import (
    Secret,
    Sort,
    is_environment_file,
    is_named_as_secret,
    secrets_in,
)

_FOR_TESTS = re.compile(r"(^|[/._-])(tests?|testing|fixtures?|dummy|fake|mocks?)($|[/._-])", re.I)
_VENDOR_PREFIX = re.compile(rb"(?:[a-z]{2,6}\d{0,2}[_-]){1,3}|AKIA|AIza|eyJ")
_NOT_SECRET = re.compile(rb"-----[A-Z ]+-----|\\[nr]")
_AS_STAND_IN = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    b"a" * 26 + b"A" * 26 + b"0" * 10,
)
_LONGEST_NOTE = 100


class _Folder(NamedTuple):
    """A task's part or an arm's overlay, as it was read."""

    place: str
    """Its path in the study."""
    tree: Tree
    shared: str | None = None
    """The folder that lies under it."""
    holds_tests: bool = False


class _Withheld(NamedTuple):
    """What became of one private file, or of a folder that Git ignores."""

    place: str
    path: str
    what: str


class Withholder:
    """Clears the folders of one study, and remembers what it did so that the user can be told."""

    def __init__(self, root: Path, agent: Agent, named: Sequence[str]) -> None:
        """`named` is the study's `files`."""
        self._root, self._agent, self._named = root, agent, frozenset(named)
        self._withheld: dict[_Withheld, None] = {}
        self._dummy_files: set[str] = set()

    def task(self, task: Task) -> Task:
        folders = [
            _Folder(
                f"{self._agent.tasks}/{task.id}/{part}",
                getattr(task, part),
                shared=f"{self._agent.tasks}/{SHARED}/{part}",
                holds_tests=part == TESTS,
            )
            for part in PARTS
        ]
        workspace, tests, solution = self._clear(folders)
        return task._replace(workspace=workspace, tests=tests, solution=solution)

    def overlay(self, place: str, tree: Tree) -> Tree:
        return self._clear([_Folder(place, tree)])[0]

    def _clear(self, folders: Sequence[_Folder]) -> list[Tree]:
        trees = [self._without_ignored(folder) for folder in folders]
        stand_ins: dict[bytes, Secret] = {}
        dummies: set[bytes] = set()
        for folder, tree in zip(folders, trees, strict=True):
            for path, (mode, data) in list(tree.items()):
                if mode == LINK or self._is_named(folder, path):
                    continue
                secrets: Sequence[Secret] = secrets_in(path, data)
                if not secrets and not is_named_as_secret(path):
                    continue
                if self._is_for_tests(folder, path, secrets, trees):
                    dummies.update(self._dummies_in(path, secrets))
                    secrets = [secret for secret in secrets if secret.text not in dummies]
                    why = _why_no_stand_in(data, secrets)
                else:
                    why = _why_left_out(path, data, secrets) or _why_no_stand_in(data, secrets)
                if why:
                    del tree[path]
                    self._note(folder, path, f"left out, as {why}")
                stand_ins |= {_as_written(secret): secret for secret in secrets}
        # A test's dummy is often in the manual too.
        stand_ins = {text: each for text, each in stand_ins.items() if each.text not in dummies}
        for folder, tree in zip(folders, trees, strict=True):
            self._replace(folder, tree, stand_ins)
        return trees

    def paths_by_place(self) -> dict[str, tuple[str, ...]]:
        """Return where each folder's working copy differs from what is frozen."""
        found: dict[str, dict[str, None]] = {}
        for place, path, _ in self._withheld:
            found.setdefault(place, {})[path] = None
        return {place: tuple(paths) for place, paths in found.items()}

    def notes(self) -> Iterator[str]:
        """Tell of each file once, however many tasks have it."""
        lines = list(dict.fromkeys(f"{each.path}: {each.what}" for each in self._withheld))
        if lines:
            yield (
                f"kept out of the record, which is meant to be published:{_listed(lines)}\n"
                "To freeze a file as it is, list it under [agent] in keep = [...]"
            )
        if self._dummy_files:
            yield (
                f"taken for tests' dummy keys, and frozen:{_listed(sorted(self._dummy_files))}\n"
                "If one is real, list it under [agent] in remove = [...]"
            )

    def _note(self, folder: _Folder, path: str, what: str) -> None:
        self._withheld[_Withheld(folder.place, path, what)] = None

    def _is_named(self, folder: _Folder, path: str) -> bool:
        in_files = any(f"{place}/{path}" in self._named for place in (folder.place, folder.shared))
        return in_files or matches(path, self._agent.keep)

    def _without_ignored(self, folder: _Folder) -> Tree:
        ignored: set[str] = set()
        for place in filter(None, (folder.place, folder.shared)):
            ignored |= ignored_in_checkout(self._root / place)
        if not ignored:
            return dict(folder.tree)
        kept = {}
        for path, file in folder.tree.items():
            outermost = next((each for each in (path, *parents(path)) if each in ignored), None)
            if outermost is None or self._is_named(folder, path):
                kept[path] = file
            else:
                self._note(folder, outermost, "left out, as Git ignores it")
        return kept

    def _is_for_tests(
        self, folder: _Folder, path: str, secrets: Sequence[Secret], trees: Sequence[Tree]
    ) -> bool:
        """Return whether it lies among tests. A file of keys must also be mentioned by another."""
        is_test_file = folder.holds_tests or matches(path, self._agent.test_files)
        if not (is_test_file or _FOR_TESTS.search(path)):
            return False
        if not _why_left_out(path, folder.tree[path].data, secrets):
            return True
        file = PurePosixPath(path)
        names = [file.name, file.parent.name] if len(file.parts) > 2 else [file.name]
        mention = re.compile("|".join(rf"{re.escape(name)}(?!\w)" for name in names).encode())
        return any(
            mention.search(data)
            for tree in trees
            for other, (_, data) in tree.items()
            if other != path and not PurePosixPath(other).name.endswith("ignore")
        )

    def _dummies_in(self, path: str, secrets: Sequence[Secret]) -> Iterator[bytes]:
        """Yield the secrets of a test's file that stay. Its `.env` may open a real database."""
        made_up = [secret for secret in secrets if secret.could_be_made_up]
        if is_named_as_secret(path) or any(secret.is_certain for secret in made_up):
            self._dummy_files.add(path)
        for secret in made_up:
            if secret.is_certain or not is_environment_file(path):
                yield secret.text

    def _replace(self, folder: _Folder, tree: Tree, secrets: Mapping[bytes, Secret]) -> None:
        for text in sorted(secrets, key=len, reverse=True):
            sort = secrets[text].sort
            if (stand_in := _stand_in(text, sort)) == text:  # A replication's working copy has it.
                continue
            for path, file in tree.items():
                if text in file.data and not self._is_named(folder, path):
                    tree[path] = file._replace(data=file.data.replace(text, stand_in))
                    self._note(folder, path, f"a stand-in replaces {sort.value}")


def without_withheld(withheld: Sequence[str], tree: Tree) -> Tree:
    """Return what a tree holds outside the files and folders that a freeze withheld."""
    skipped = frozenset(withheld)
    return {path: file for path, file in tree.items() if skipped.isdisjoint((path, *parents(path)))}


def _why_left_out(path: str, data: bytes, secrets: Sequence[Secret]) -> str | None:
    """Return why the file exists only to hold a secret, or None if it is ordinary source."""
    for secret in secrets:
        is_key_file = secret.sort is Sort.PRIVATE_KEY and path.endswith((".pem", ".key"))
        if is_key_file or data.strip() == secret.text:
            return f"it is {secret.sort.value}"
    if is_named_as_secret(path):
        return "a file of that name holds secrets"
    return None


def _why_no_stand_in(data: bytes, secrets: Sequence[Secret]) -> str | None:
    """The scanner also sees through Base64 and UTF-16, where nothing can simply be replaced."""
    for secret in secrets:
        if _as_written(secret) not in data:
            return f"it holds {secret.sort.value}, encoded"
    return None


def _as_written(secret: Secret) -> bytes:
    """Return the text to replace. A short password could also be a word of the source."""
    return b":%s@" % secret.text if secret.sort is Sort.URL_PASSWORD else secret.text


def _stand_in(text: bytes, sort: Sort) -> bytes:
    """Keep a key's prefix, length and punctuation, by which code may know it, and nothing else."""
    replaced = bytearray(text.translate(_AS_STAND_IN))
    kept = list(_NOT_SECRET.finditer(text))
    prefix = _VENDOR_PREFIX.match(text, endpos=len(text) // 3)
    if prefix and sort not in (Sort.PASSWORD, Sort.URL_PASSWORD):
        kept.append(prefix)
    for found in kept:
        replaced[found.start() : found.end()] = found[0]
    return bytes(replaced)


def ignored_in_checkout(folder: Path) -> set[str]:
    """Return the files and folders that Git ignores, if this is a copy of someone's checkout.

    The checkout's own settings can name commands, so only its index and its patterns are used.
    """
    if not (folder / ".git").exists():
        return set()
    with scratch() as apart:
        git.init(apart)
        for name in ("index", "info/exclude"):
            with suppress(FileNotFoundError, NotADirectoryError):
                shutil.copyfile(folder / ".git" / name, apart / ".git" / name)
        asked = "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        listed = git.git(apart, f"--work-tree={folder.absolute()}", *asked)
    return {path.rstrip("/") for path in listed.decode(errors="replace").split("\0")[:-1]}


def _listed(lines: Sequence[str]) -> str:
    shown = list(lines[:_LONGEST_NOTE])
    if more := len(lines) - len(shown):
        shown.append(f"and {more:,} more")
    return "".join(f"\n  {line}" for line in shown)
