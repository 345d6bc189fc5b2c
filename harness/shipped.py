"""What this installation is: its version, its source, and the data that comes with it."""

import functools
import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

VERSION = "0.3.0"
FORMAT = 3
"""The version of the record format that this release writes. It reads every earlier one."""
CHECKS = 3
ANALYSIS = 2
"""The versions of the built-in checks and of the analysis. One goes up when a result changes."""

PACKAGE = Path(__file__).parent
# A wheel holds the data inside the package; a checkout keeps it at the top, where it is edited.
_ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
PATTERNS = ("clients/*.toml", "allowlists/*.json")


def is_client_data(name: str) -> bool:
    """Whether a study's input is a launch profile or an allowlist."""
    return any(fnmatchcase(name, pattern) for pattern in PATTERNS)


def client_data() -> dict[str, bytes]:
    """Each launch profile and allowlist by its path in a study, such as `clients/claude.toml`."""
    return {
        path.relative_to(_ROOT).as_posix(): path.read_bytes()
        for pattern in PATTERNS
        for path in sorted(_ROOT.glob(pattern))
    }


@functools.cache
def source_sha256() -> str:
    """A digest of the code, templates and client data; the same in a wheel and in a checkout."""
    files = client_data()
    for folder in (PACKAGE, *PACKAGE.iterdir()):
        if folder.is_dir() and folder.name not in ("data", "examples", "__pycache__"):
            for path in folder.glob("*.py" if folder == PACKAGE else "**/*.*"):
                if path.suffix != ".pyc" and not path.name.startswith("."):
                    files[path.relative_to(PACKAGE).as_posix()] = path.read_bytes()
    digest = hashlib.sha256()
    for name, data in sorted(files.items()):
        data = data.replace(b"\r\n", b"\n")
        digest.update(b"%b %d\n%b" % (name.encode(), len(data), data))
    return digest.hexdigest()
