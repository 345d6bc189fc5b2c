"""From a workspace to `changes.diff`, and back to the same files."""

import os
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.kinds.agent import diff, git
from harness.kinds.agent.diff import applied, changes_from
from harness.kinds.agent.trees import LINK, PLAIN, RUNNABLE, File, overlaid, write_tree

BEFORE = {"a.py": File(PLAIN, b"one\n"), ".gitignore": File(PLAIN, b"build/\n*.py\n")}

_names = st.sampled_from(["a", "b c", 'é"', "-x", ":(top)y", "git~1", ".gitattributes"])
_files = st.builds(
    File,
    st.sampled_from([PLAIN, RUNNABLE]),
    st.sampled_from([b"", b"* text eol=crlf\n", b"x\r\ny \n\n", b"\xff\n", b"diff --git a b"])
    | st.binary(max_size=20),
) | st.just(File(LINK, b"elsewhere"))


@st.composite
def trees(draw):
    tree = {}
    paths = st.lists(_names, min_size=1, max_size=2).map("/".join)
    for path, file in draw(st.lists(st.tuples(paths, _files), max_size=5)):
        tree = overlaid(tree, {path: file})
    return tree


@pytest.mark.slow
@settings(max_examples=30)
@given(trees(), trees())
def test_any_change_comes_back_from_its_diff(before, after):
    with tempfile.TemporaryDirectory() as folder:
        write_tree(after, Path(folder))
        made = changes_from(before, Path(folder))
    assert made.outcome is None
    assert applied(before, made.diff) == after


@pytest.mark.slow
@settings(max_examples=25)
@given(trees())
def test_a_starting_repository_holds_the_files_and_is_clean(files):
    with tempfile.TemporaryDirectory() as folder:
        write_tree(files, Path(folder))
        git.init(Path(folder))
        git.commit_working_files(Path(folder), files)
        assert git.read_tree(folder, "HEAD") == files
        # diff-files lists each file that Git would have to read again.
        assert git.git(folder, "diff-files") == git.git(folder, "status", "--short") == b""


@pytest.fixture
def folder(tmp_path):
    write_tree(BEFORE, tmp_path / "work")
    return tmp_path / "work"


def test_build_output_caches_and_placeholders_are_passed_over(folder):
    names = ["build/x", "__pycache__/a.pyc", ".git/HEAD", "node_modules/x/y.js"]
    write_tree({name: File(PLAIN, b"x") for name in names} | {".bashrc": File(PLAIN, b"")}, folder)
    assert changes_from(BEFORE, folder, litter=[".bashrc"]) == (
        b"# Left out: 'build/': Git ignores it\n",
        None,
    )
    (folder / "a.py").write_text("two\n")  # the task has it, so no ignore rule hides it
    assert b"-one\n+two\n" in changes_from(BEFORE, folder).diff


def test_a_link_out_and_a_pipe_are_named_and_left_out(folder):
    (canary := folder.parent / "canary").write_text("SECRET")
    (folder / "out").symlink_to(canary)
    (folder / "here").symlink_to(".")
    (folder / "round").symlink_to("here/../canary")
    os.mkfifo(folder / "pipe")
    made = changes_from(BEFORE, folder)
    assert made.diff.decode().splitlines()[:3] == [
        "# Left out: 'out': it is a link out of the workspace",
        "# Left out: 'pipe': it is no regular file",
        "# Left out: 'round': it is a link out of the workspace",
    ]
    assert b"SECRET" not in made.diff and b"canary" not in made.diff
    assert applied(BEFORE, made.diff) == BEFORE | {"here": File(LINK, b".")}


def test_a_huge_diff_is_not_kept(folder):
    (folder / "a.py").write_bytes(random.Random(1).randbytes(diff.MOST_DIFF_BYTES))
    assert changes_from(BEFORE, folder) == (
        b"# No change is kept: the diff is larger than 2 MiB\n",
        "diff-too-large",
    )


@pytest.mark.parametrize(
    ("size", "outcome"),
    [(diff.MOST_CHANGED_BYTES + 1, "diff-too-large"), (diff.FULL_BYTES, "workspace-full")],
)
def test_a_huge_file_is_not_even_read(folder, size, outcome):
    os.truncate(folder / "a.py", size + 100)
    made = changes_from(BEFORE, folder)
    assert made.outcome == outcome
    assert applied(BEFORE, made.diff) == BEFORE


def test_files_that_the_agent_locked_are_still_read(folder):
    write_tree({"sub/new": File(PLAIN, b"x")}, folder)
    for path in (folder / "sub/new", folder / "sub", folder):
        path.chmod(0)
    assert "sub/new" in applied(BEFORE, changes_from(BEFORE, folder).diff)
