"""Where a workspace may lie, and what is kept out of an agent's environment and its log."""

import tempfile
from pathlib import Path

import anyio
import pytest

from harness.drivers.masking import EMAIL, Label, Mask
from harness.drivers.workspace import Workspace, scratch_folder
from harness.errors import RefusedError

WORKSPACE = Workspace(
    Path("/tmp/ab12"), 1, (Path("/ada"), Path("/srv/my study")), {"venv": Path("/ada/.venv")}
)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("/tmp/ab12/work/a.py -I/tmp/ab12/tmp", "<workspace>/a.py -I<scratch>/tmp"),
        ("/ada/.venv/bin:/ada/bin:/srv/my study", "<venv>/bin:<hidden>/bin:<hidden>"),
        (r'{"output": "a\n/ada"}', r'{"output": "a\n<hidden>"}'),
        ("by ada@example.invalid.", "by <e-mail>."),
        ("src/ada/a /adafs /usr/bin/env", "src/ada/a /adafs /usr/bin/env"),
    ],
)
def test_local_paths_give_way_to_names(said, kept):
    more = {"ada@example.invalid": EMAIL} | dict.fromkeys(
        ("/usr/bin", "/", ""), Label.of_path("path")
    )
    assert Mask(WORKSPACE.private_texts(more)).log(said) == kept


def test_no_program_is_looked_for_in_the_workspace():
    path = WORKSPACE.environment({"PATH": ".:node_modules/.bin::/opt/node"})["PATH"]
    assert path.endswith(":/opt/node") and all(entry.startswith("/") for entry in path.split(":"))


def test_a_login_in_a_readable_folder_is_refused():
    WORKSPACE.refuse_exposure(Path("/var/login"))
    with pytest.raises(RefusedError, match="may read /usr, and so could read /usr/home/ada"):
        WORKSPACE.refuse_exposure(Path("/usr/home/ada"))


def test_a_workspace_is_never_made_in_a_hidden_folder(monkeypatch):
    async def parent(*hidden):
        async with scratch_folder(hidden) as folder:
            return folder.parent

    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        monkeypatch.setenv("TMPDIR", name)
        chosen = Path(name).resolve()
        assert [anyio.run(parent), anyio.run(parent, chosen)] == [chosen, chosen.parent]
        assert not list(chosen.iterdir())
    with pytest.raises(RefusedError, match="Set TMPDIR"):
        anyio.run(parent, Path("/"))
