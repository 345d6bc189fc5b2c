"""The user's own clone. It is only read, and nothing is fetched into it."""

import io
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.kinds.agent.trees import File, Tree

SUBMODULE = "160000"


class MissingObjectError(InputError):
    """The clone lacks part of a commit, being partial or damaged."""


class Changed(NamedTuple):
    path: str
    is_deleted: bool
    is_submodule: bool


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._contents: dict[bytes, bytes] = {}
        """Of the last tree that was read, since the next shares nearly all of them."""

    def commit_named(self, revision: str) -> str:
        asked = "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        if not (found := self._git(*asked, may_exit=1).decode().strip()):
            raise InputError(f"{self.folder}: it has no commit {revision!r}")
        return found

    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository") == b"true\n"

    def history(self, head: str) -> list[str]:
        """Return the commits that have one parent, newest first."""
        return self._git("rev-list", "--no-merges", "--min-parents=1", head).decode().split()

    def message(self, commit: str) -> str:
        asked = "rev-list", "-1", "--encoding=UTF-8", "--format=%B", commit
        return self._git(*asked).decode(errors="replace").partition("\n")[2]

    def changes(self, commit: str) -> list[Changed]:
        told = self._difference(commit, "--raw")
        return [
            Changed(os.fsdecode(path), facts.endswith(b" D"), SUBMODULE.encode() in facts[:15])
            for facts, path in zip(told[::2], told[1::2], strict=True)
        ]

    def lines_changed(self, commit: str) -> dict[str, int]:
        """Return, for each file that a commit keeps or adds, the lines added and removed."""
        rows = self._difference(commit, "--numstat", "--diff-filter=d")
        counts = (os.fsdecode(row).split("\t", 2) for row in rows)
        return {path: 0 if more == "-" else int(more) + int(less) for more, less, path in counts}

    def submodules(self, revision: str) -> list[str]:
        return [path for mode, _, path in self._listed(revision) if mode == SUBMODULE]

    def tree(self, revision: str) -> Tree:
        """Return the files of a commit, without its submodules."""
        listed = [entry for entry in self._listed(revision) if entry[0] != SUBMODULE]
        wanted = {name: path for _, name, path in listed if name not in self._contents}
        told = io.BytesIO(self._git("cat-file", "--batch", given=b"\n".join([*wanted, b""])))
        for name, path in wanted.items():
            if len(header := told.readline().split()) < 3:
                raise self._lacks(f"the content of {path}, as it is in {revision[:12]}")
            self._contents[name] = told.read(int(header[2]) + 1)[:-1]
        self._contents = {name: self._contents[name] for _, name, _ in listed}
        return {path: File(mode, self._contents[name]) for mode, name, path in listed}

    def _listed(self, revision: str) -> list[tuple[str, bytes, str]]:
        lines = self._git("ls-tree", "-r", "-z", "--full-tree", revision).split(b"\0")[:-1]
        entries = (line.replace(b"\t", b" ", 1).split(b" ", 3) for line in lines)
        return [(mode.decode(), name, os.fsdecode(path)) for mode, _, name, path in entries]

    def _difference(self, commit: str, *form: str) -> list[bytes]:
        asked = "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", *form
        return self._git(*asked, f"{commit}^", commit).split(b"\0")[:-1]

    def _lacks(self, what: str) -> MissingObjectError:
        return MissingObjectError(
            f"{self.folder}: Git lacks {what}. The clone is partial or damaged; clone it again, "
            "without --filter"
        )

    def _git(self, *arguments: str, given: bytes = b"", may_exit: int = 0) -> bytes:
        """Git has the user's own settings here, since only those can say whose clone to trust."""
        environ = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG", "GIT_EXEC_PATH"))
        }
        environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.defpath])
        environ |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
        command = ["git", "-C", str(self.folder), *arguments]
        try:
            done = subprocess.run(command, input=given, capture_output=True, env=environ)
        except FileNotFoundError:
            raise InputError("agent trials need git, which is not on PATH") from None
        if done.returncode in (0, may_exit):
            return done.stdout
        said = done.stderr.decode(errors="replace").strip()
        if "safe.directory" in said:
            raise InputError(
                f"{self.folder}: another user owns this clone, so Git does not trust it. If you "
                f"do, run: {said.splitlines()[-1].strip()}"
            )
        if "not a git repository" in said:
            raise InputError(f"{self.folder}: it is not a Git repository; name a local clone")
        raise self._lacks(f"an object, or cannot read it ({said.splitlines()[-1] if said else ''})")
