"""What a Mac's sandboxes would be told, on a made-up Mac. Seatbelt itself is not run."""

import json
import tempfile
import tomllib
from pathlib import Path

import anyio
import pytest
from drivers.agents.audits import audited

from harness.drivers import macos
from harness.drivers.claude import agent as claude
from harness.drivers.codex import agent as codex
from harness.drivers.workspace import Workspace, scratch_folder

from releases import NEWEST

XCODE = "Applications/Xcode_26.app"
FOLDERS = (
    *("usr/bin", "dev", "private/etc", "private/tmp", "private/var/tmp", "private/var/db"),
    *("System/Library", "System/Volumes/Data/Users", "Users/Shared", "Users/ada"),
    *("opt/homebrew/bin", "Library/Developer/CommandLineTools/usr/bin", "Library/Keychains"),
    f"{XCODE}/Contents/Developer/usr/bin",
    "private/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T",
)


@pytest.fixture
def mac(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        root = Path(name).resolve()
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True)
        (root / "tmp").symlink_to("private/tmp")
        chosen = root / XCODE / "Contents/Developer"
        (root / "private/var/db/xcode_select_link").symlink_to(chosen)
        monkeypatch.setattr(macos, "ROOT", root)
        monkeypatch.setattr(macos, "IS_HOST", True)
        yield root


@pytest.mark.parametrize("tmpdir", [FOLDERS[-1], "tmp", "private/var/tmp", None])
def test_no_workspace_lies_where_codex_lets_every_command_in(mac, monkeypatch, tmpdir):
    async def parent():
        async with scratch_folder([mac / "Users/ada"]) as folder:
            return folder.parent

    monkeypatch.setenv("TMPDIR", str(mac / tmpdir) if tmpdir else "")
    assert anyio.run(parent) == mac / "Users/Shared"


def test_both_sandboxes_may_read_the_developer_tools_and_no_user_s_files(mac):
    workspace = Workspace(mac / "Users/Shared/a1", 1, (mac / "Users/ada",))
    told = claude.placeholders(workspace, [])
    rights = tomllib.loads(f"a = {codex.placeholders(workspace, mac / 'codex')['access']}")["a"]
    needed = [mac / name for name in (XCODE, "Library/Developer", "opt/homebrew", "private/etc")]
    needed += [workspace.temporary, workspace.scratch / ".mark"]
    hidden = ("Users/ada", "System/Volumes/Data/Users", "Library/Keychains", "private/tmp")
    for_codex = [path for path, right in rights.items() if right != "deny"]
    for readable in (json.loads(told["access"]), for_codex):
        assert set(map(str, needed)) <= set(readable)
        for path in (*(mac / name for name in hidden), workspace.scratch):
            assert not any(map(path.is_relative_to, readable))
    assert str(mac / "dev") in json.loads(told["access"])
    assert rights[str(mac / "private/tmp")] == rights[str(mac / "private/var/tmp")] == "deny"


def test_the_real_git_comes_before_the_shim(mac):
    tools = f"{XCODE}/Contents/Developer/usr/bin"
    assert macos.system_path() == [str(mac / "opt/homebrew/bin"), str(mac / tools)]
    (mac / "private/var/db/xcode_select_link").unlink()
    assert macos.system_path()[-1] == str(mac / "Library/Developer/CommandLineTools/usr/bin")


@pytest.mark.cli
@pytest.mark.skipif(macos.IS_HOST, reason="on a Mac, every audit does this")
def test_the_audit_refuses_a_codex_that_leaves_the_shared_folder_open(installed, monkeypatch):
    placeholders = codex.placeholders
    with tempfile.TemporaryDirectory(dir="/var/tmp") as shared:

        def as_on_a_mac(*arguments):
            values = placeholders(*arguments)
            return values | {"access": f'{values["access"][:-1]},"{shared}"="write"}}'}

        monkeypatch.setattr(macos, "shared_temporary_folders", lambda: [Path(shared)])
        monkeypatch.setattr(codex, "placeholders", as_on_a_mac)
        assert set(audited(installed(NEWEST[1])).problems) == {
            f"the agent can read other programs' files in {shared}",
            "the agent can write outside its workspace",
        }
        assert not list(Path(shared).glob("[!.]*"))  # Codex itself may leave such as `.git`
