"""Starting a study from one of the bundled examples."""

import shutil
from pathlib import Path

from harness.errors import InputError
from harness.files import is_litter
from harness.settings import nearest
from harness.shipped import PACKAGE

_EXAMPLES = PACKAGE / "examples"


def check_unused(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(not is_litter(p.name) for p in folder.glob("[!.]*"))
    ):
        raise InputError(f"{folder}: it exists and is not an empty folder; choose a new one")


def init(folder: Path, example: str) -> None:
    names = sorted(path.parent.name for path in _EXAMPLES.glob("*/study.toml"))
    if example not in names:
        raise InputError(f"--example: there is no {example!r}; {nearest(example, names)}")
    check_unused(folder)
    for path in (_EXAMPLES / example).rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            target = folder / path.relative_to(_EXAMPLES / example)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)  # not the mode: an installation may be read-only
