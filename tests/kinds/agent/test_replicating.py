"""`harness replicate` on a stranger's study, whose few bytes may stand for any amount of data."""

import io
import json
import os
import resource
import shutil
import subprocess
import tarfile

import pytest
import zstandard
from forging import forge

from harness.canonical import compact, pretty, sha256
from harness.kinds.agent.tasks import ARCHIVE
from harness.kinds.agent.trees import LINK, PLAIN, Archive, File

from studies import COMMAND, Study, harness
from tasks import agent_study

pytestmark = pytest.mark.slow

MEGABYTE = bytes(1 << 20)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return agent_study(tmp_path_factory.mktemp("honest") / "study").stage()


@pytest.fixture
def source(honest, tmp_path):
    return Study(shutil.copytree(honest.root, tmp_path / "source"))


def with_workspace(source, listing, *contents, files=(), tasks=("add",)):
    """Give tasks a workspace, which `listing` describes as `path: (mode, content's digest)`."""
    archive = Archive.unpack((source / "frozen" / ARCHIVE).read_bytes())
    listed = compact(listing)
    archive.add({str(n): File(PLAIN, data) for n, data in enumerate((listed, *contents))})
    resolved = json.loads((source / "frozen/derived/design.json").read_bytes())
    frozen = resolved["agent"]["tasks"]
    frozen |= {name: frozen["add"] | {"workspace": sha256(listed)} for name in tasks}
    return forge(
        source, {"derived/design.json": pretty(resolved), ARCHIVE: archive.pack(), **dict(files)}
    )


def with_links(source, links, files=()):
    listing = {path: (LINK, sha256(target.encode())) for path, target in links.items()}
    return with_workspace(source, listing, *map(str.encode, links.values()), files=files)


def replicate(source, expect):
    copy = source.root.parent / "copy"
    ran = harness("replicate", source.root, copy, env=source.env, expect=expect)
    assert copy.exists() is (expect == 0)
    return ran.err


def replicate_in_a_gigabyte(source):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    copy = source.root.parent / "copy"
    command = [*COMMAND, "replicate", source.root, copy]
    ran = subprocess.run(command, env=source.env, capture_output=True, text=True, preexec_fn=cap)
    assert ran.returncode and not copy.exists() and "Traceback" not in ran.stderr
    return ran.stderr


def test_one_content_that_a_task_lists_50_000_times_is_refused(source):
    entry = PLAIN, sha256(MEGABYTE)
    with_workspace(source, {str(number): entry for number in range(50_000)}, MEGABYTE)
    assert "tasks/add/workspace: it holds more than" in replicate_in_a_gigabyte(source)


def test_an_archive_that_unpacks_to_more_than_the_memory_is_refused(source):
    packed, member = io.BytesIO(), tarfile.TarInfo("zeros")
    member.size = 200 << 20
    compressor = zstandard.ZstdCompressor(level=1)
    with compressor.stream_writer(packed, closefd=False) as stream:
        for piece in (member.tobuf(), *[MEGABYTE] * 200):
            stream.write(piece)
    forge(source, {ARCHIVE: packed.getvalue() * 50})
    assert "more than 250,000 files or 1 GiB" in replicate_in_a_gigabyte(source)


def test_one_content_that_the_manifest_lists_many_times_is_refused(source):
    copies = {"inputs/a": [f"inputs/copy-{number}" for number in range(300)]}
    forge(source, {"inputs/a": MEGABYTE}, copies)
    assert "copies of its own files" in replicate(source, expect=3)


def test_tasks_that_are_too_large_only_together_stay_packed(source, caplog):
    entry = PLAIN, sha256(MEGABYTE)
    listing = {str(number): entry for number in range(200)}
    with_workspace(source, listing, MEGABYTE, tasks=["add", *map(str, range(6))])
    replicate(source, expect=0)
    assert "too large to write out" in caplog.text
    assert not (source.root.parent / "copy/tasks/add/workspace").exists()


@pytest.mark.parametrize(
    "links",
    [{"a": "/canary"}, {"a": "../x"}, {"d/up": "..", "a": "d/up/.."}, {"a": "b", "b": "a"}],
    ids=["absolute", "relative", "through another link", "a loop"],
)
def test_a_link_that_leads_out_is_refused(source, links):
    error = replicate(with_links(source, links), expect=3)
    assert "tasks/add/workspace/a: it is a link that leads out" in error


def test_a_link_that_stays_inside_is_written(source):
    replicate(with_links(source, {"d/a": "../b"}), expect=0)
    assert os.readlink(source.root.parent / "copy/tasks/add/workspace/d/a") == "../b"


def test_no_folder_is_written_through_a_link(source):
    settings = (source / "study.toml").read_bytes().replace(b"arms/with", b"tasks/add/workspace/a")
    with_links(source, {"a": "."}, {"inputs/study.toml": settings})
    assert "outside the study's folder" in replicate(source, expect=3)


@pytest.mark.parametrize(
    ("paths", "cause"),
    [(["../a"], "no file may lie at"), (["a", "a/b"], "as a file and as a folder")],
)
def test_a_tree_that_no_folder_could_have_given_is_refused(source, paths, cause):
    with_workspace(source, dict.fromkeys(paths, (PLAIN, sha256(b"x"))), b"x")
    assert cause in replicate(source, expect=3)


def test_folders_that_lie_on_one_another_are_refused(source):
    settings = (source / "study.toml").read_bytes().replace(b"arms/with", b"study.toml")
    forge(source, {"inputs/study.toml": settings})
    assert "already there" in replicate(source, expect=2)
