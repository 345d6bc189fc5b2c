"""Git, with none of the user's settings, so that it behaves alike on every machine."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.errors import InputError
from harness.kinds.agent.trees import File, Tree, write_tree

BRANCH = "main"
DATE = 946_684_800  # the start of the year 2000
AUTHOR = b"trial <trial@invalid> %d +0000" % DATE

# Git must see each file's own bytes, whatever a workspace's .gitattributes says.
_AS_THEY_ARE = "* -text -ident -filter !eol !diff !working-tree-encoding\n"
_SETTINGS = ("quotePath=false", "protectNTFS=false", "looseCompression=0", "compression=0")


def git(folder: Path, *arguments: str, given: bytes = b"", may_exit: int = 0) -> bytes:
    """Never run it in a repository that an agent has had: its settings can name commands."""
    environ = {
        "PATH": os.pathsep.join([*os.get_exec_path(), os.defpath]),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        # Or glibc gives zlib's buffers back after every file, which doubles the cost of a commit.
        "MALLOC_TOP_PAD_": str(4 << 20),
    }
    settings = [word for each in _SETTINGS for word in ("-c", f"core.{each}")]
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *settings, *arguments],
            input=given,
            capture_output=True,
            env=environ,
        )
    except FileNotFoundError:
        raise InputError("agent trials need git, which is not on PATH") from None
    if done.returncode not in (0, may_exit):
        raise InputError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def init(folder: Path, unlisted: Iterable[str] = ()) -> None:
    """`unlisted` are patterns, as in a .gitignore."""
    git(folder, "init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
    (info := folder / ".git/info").mkdir()
    (info / "attributes").write_text(_AS_THEY_ARE)
    (info / "exclude").write_text("".join(f"{pattern}\n" for pattern in unlisted))


@contextmanager
def scratch_repository(files: Mapping[str, File], unlisted: Iterable[str] = ()) -> Iterator[Path]:
    """Give a folder with these files and an empty repository, which lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        write_tree(files, folder := Path(scratch))
        init(folder, unlisted)
        yield folder


def commit(folder: Path, *trees: Mapping[str, File]) -> None:
    """One commit for each tree, with a fixed author and date. It touches no working file."""
    stream = []
    for tree in trees:
        stream.append(
            b"commit refs/heads/%s\ncommitter %s\ndata 6\nStart\ndeleteall\n"
            % (BRANCH.encode(), AUTHOR)
        )
        for path, (mode, data) in tree.items():
            quoted = path.replace('"', '\\"')
            stream += f'M {mode} inline "{quoted}"\ndata {len(data)}\n'.encode(), data, b"\n"
    git(
        folder,
        "-c",
        "fastimport.unpackLimit=0",
        "fast-import",
        "--quiet",
        "--depth=0",
        given=b"".join(stream),
    )


def commit_working_files(folder: Path, tree: Mapping[str, File]) -> None:
    """Commit the files that `folder` already holds, and leave its index up to date.

    On each `git status`, Git reads again every file that is no older than the index. So the files
    get the commit's date.
    """
    for path in tree:
        os.utime(f"{folder}/{path}", (DATE, DATE), follow_symlinks=False)
    commit(folder, tree)
    git(folder, "read-tree", BRANCH)
    git(folder, "update-index", "-q", "--refresh")


def read_tree(folder: Path, revision: str) -> Tree:
    """The files of a commit or a tree, without its submodules."""
    listed = git(folder, "ls-tree", "-r", "-z", "--full-tree", revision).split(b"\0")[:-1]
    entries = [line.replace(b"\t", b" ", 1).split(b" ", 3) for line in listed]
    blobs = [entry for entry in entries if entry[1] == b"blob"]
    asked = b"".join(name + b"\n" for _, _, name, _ in blobs)
    told = io.BytesIO(git(folder, "cat-file", "--batch", given=asked))
    tree = {}
    for mode, _, _, path in blobs:
        size = int(told.readline().split()[2])
        tree[os.fsdecode(path)] = File(mode.decode(), told.read(size + 1)[:-1])
    return tree
