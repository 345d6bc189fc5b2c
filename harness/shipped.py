"""The launch profiles and allowlists that come with the package."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel holds the data inside the package; a checkout keeps it at the top, where it is edited.
_ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
PATTERNS = ("clients/*.toml", "allowlists/*.json")


def client_data() -> dict[str, bytes]:
    """Each file by its path in a study, such as `clients/claude.toml`."""
    return {
        path.relative_to(_ROOT).as_posix(): path.read_bytes()
        for pattern in PATTERNS
        for path in sorted(_ROOT.glob(pattern))
    }
