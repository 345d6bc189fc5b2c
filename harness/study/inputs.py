"""Gathering the files that a study names, from its working folder."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from harness import shipped
from harness.errors import InputError
from harness.files import is_litter, read_plain, same_but_for_line_endings
from harness.study import code
from harness.study.config import FILE
from harness.study.credentials import is_named_as_secret, secrets_in
from harness.study.text import UTF_8, decode, decode_frozen

_RECORD = ("frozen", "attempts", "ledger")


class Inputs:
    """Reads files by their names in the study, and keeps each one read.

    In an amendment, `frozen` stands in for a working copy that is absent, or that git has only
    given other line endings.
    """

    def __init__(self, root: Path, frozen: Mapping[str, bytes], rebuilding: bool = False) -> None:
        self.root, self._frozen = root, frozen
        self.rebuilding = rebuilding
        """Files that were built for the user to read are about to be replaced."""
        self.files: dict[str, bytes] = {}
        self._hidden: set[str] = set()
        self._secret: set[str] = set()
        self._named: set[str] = set()

    def read(self, name: str, named_by: str) -> bytes:
        if name not in self.files:
            _check_name(name, named_by)
            data = working_copy(self.root, name)
            frozen = self._frozen.get(name)
            if frozen is not None and (data is None or same_but_for_line_endings(data, frozen)):
                data = frozen
            if data is None:
                raise InputError(f"{named_by}: there is no file {name} in the study's folder")
            self.files[name] = data
        return self.files[name]

    def is_as_frozen(self, name: str) -> bool:
        """Return whether an earlier manifest holds a file that has been read, just as it is."""
        return self.files[name] == self._frozen.get(name)

    def has(self, name: str) -> bool:
        return name in self._frozen or os.path.lexists(self.root / name)

    def below(self, name: str, named_by: str) -> list[str]:
        """The visible files in and below a folder; of a file, its own name.

        Names that start with a dot often hold secrets, as `.env` and `.git` do, and a record is
        meant to be published. So each is read only where the study names it, and so is a file in
        which a key is found.
        """
        name = name.rstrip("/")
        _check_name(name, named_by)
        self._named.add(name)
        if not (self.root / name).is_dir():
            return sorted(path for path in self._frozen if path.startswith(f"{name}/")) or [name]
        found, waiting = [], [name]
        while waiting:
            for path in _entries(self.root, waiting.pop()):
                inner = path.relative_to(self.root).as_posix()
                if is_litter(path.name) or path.name.startswith(("~$", "__pycache__")):
                    continue
                if path.name.startswith("."):
                    self._hidden.add(inner)
                elif path.is_dir() and not path.is_symlink():
                    waiting.append(inner)
                elif inner not in self._named and self._holds_secret(inner):
                    self._secret.add(inner)
                else:
                    found.append(inner)
        return sorted(found)

    def _holds_secret(self, name: str) -> bool:
        """What an earlier manifest holds stays, so that an amendment does not drop it."""
        data = working_copy(self.root, name) or b""
        if name in self._frozen and same_but_for_line_endings(data, self._frozen[name]):
            return False
        return is_named_as_secret(name) or any(each.is_certain for each in secrets_in(name, data))

    def secret(self) -> list[str]:
        """Return the files that `below` passed over for their keys, and the study does not name."""
        return sorted(self._secret - self.files.keys())

    def left_out(self) -> list[str]:
        """The hidden files and folders that `below` passed over, and the study does not name."""
        return sorted(self._hidden - self._named - self.files.keys())

    def decode(self, data: bytes, name: str, encoding: str | None) -> str:
        """Return the text of a file that has been read. `data` is its content, unpacked.

        If an earlier manifest holds the same file and nothing names another encoding, it is read as
        it was then.
        """
        if self.is_as_frozen(name) and encoding in (None, UTF_8):
            return decode_frozen(data, name, encoding)
        return decode(data, name, encoding)

    def text(self, name: str, named_by: str, encoding: str | None) -> str:
        return self.decode(self.read(name, named_by), name, encoding)

    def read_code(self) -> None:
        """`study.py`, and each module beside it that it imports, directly or not."""
        waiting = [code.CODE_FILE] if self.has(code.CODE_FILE) else []
        seen = set(waiting)
        while waiting:
            file = waiting.pop()
            for module in sorted(code.imported_names(self.read(file, code.CODE_FILE), file)):
                top = module.partition(".")[0]
                if top != "harness" and any((self.root / top).glob("*.py")):
                    raise InputError(
                        f"{file}: the package {module} would not be frozen; "
                        f"keep modules beside {code.CODE_FILE}"
                    )
                if (name := f"{module}.py") not in seen and self.has(name):
                    seen.add(name)
                    waiting.append(name)

    def read_client_data(self) -> dict[str, bytes]:
        """The study's own profiles and allowlists, and this release's where it has none."""
        data = shipped.client_data()
        for name in data:
            if os.path.lexists(self.root / name):
                data[name] = self.read(name, FILE)
        return data


def _entries(root: Path, folder: str) -> list[Path]:
    try:
        return list((root / folder).iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None


def working_copy(root: Path, name: str) -> bytes | None:
    path = root / name
    # A freeze copies inputs into a record that is meant to be published.
    if not Path(os.path.realpath(path)).is_relative_to(root.resolve()):
        raise InputError(f"{name}: a link leads out of the study's folder; copy the file in")
    try:
        return read_plain(os.path.realpath(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None


def check_outside_record(root: Path, out: Path) -> None:
    for folder in _RECORD:
        if out.resolve().is_relative_to((root / folder).resolve()):
            raise InputError(f"{out}: {folder}/ is part of the record; choose a place outside it")


def is_inside(name: str) -> bool:
    """Whether a name is a plain relative path, spelt in the one way that it can be."""
    path = PurePosixPath(name)
    plain = path.as_posix() == name and name.isprintable() and "\\" not in name
    return plain and bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _check_name(name: str, named_by: str) -> None:
    if not is_inside(name):
        raise InputError(
            f"{named_by}: {name!r} is not a path inside the study's folder, such as data/cases.csv"
        )
    if name.partition("/")[0] in _RECORD:
        raise InputError(f"{named_by}: {name} is part of the record; keep inputs elsewhere")
