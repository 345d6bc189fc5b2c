"""A digest of what a task's toolchains hold, by which a change is noticed and recorded.

It covers every installed file and each compiler or interpreter, but no cache, and not where they
are kept. So the same packages give the same digest after they are installed again elsewhere.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from harness.canonical import compact, sha256
from harness.drivers.executable import Cache, digest
from harness.errors import InputError
from harness.kinds.agent.toolchains import Toolchains
from harness.kinds.agent.trees import walk

# Package managers note times and local paths in these, and test runners their last results.
_NOTES = frozenset(
    {
        *("RECORD", "direct_url.json", "uv_cache.json", "pyvenv.cfg", ".lock"),
        *(".modules.yaml", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json"),
        *(".cache", ".vite", ".vite-temp", ".global-cache"),
    }
)
_DOWNLOADS = ("modules/cache", "cargo/registry/index", "cargo/git/db")
_LONGEST_SCRIPT = 1 << 20


def fingerprint(toolchains: Toolchains) -> str | None:
    """Return None if there is no toolchain. Files are read again only if one has been touched."""
    if not toolchains.packages:
        return None
    cache = Cache(os.environ)
    folders = list(toolchains.packages.values())
    inside = toolchains.copied.values()
    folders += [each for each in inside if not any(map(each.is_relative_to, folders))]
    try:
        contents = [_content(folder, toolchains.home, cache) for folder in folders]
    except OSError as error:
        raise InputError(toolchains.masked(f"{error.filename}: {error.strerror}")) from None
    programs = [digest([program], cache) for program in toolchains.programs if program.exists()]
    return sha256(compact([contents, programs]))


def files_in(folder: Path, caches: Path | None) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files and links that make up a toolchain. `caches` is a folder to pass over."""
    inner = caches.name if caches and caches.parent == folder else None

    def is_no_content(path: str) -> bool:
        return path.rpartition("/")[2] in _NOTES or path == inner or path in _DOWNLOADS

    for path, info in walk(folder, is_no_content):
        if stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
            yield path, info


def _content(folder: Path, caches: Path | None, cache: Cache) -> str:
    files = sorted(files_in(folder, caches))
    stamps = [(path, info.st_size, info.st_mtime_ns, info.st_ctime_ns) for path, info in files]
    touched, key = sha256(ascii(stamps)), ["toolchain", str(folder)]
    kept = cache.get(key)
    if not kept or kept["touched"] != touched:
        listed = [(path, _file_digest(folder, path, info)) for path, info in files]
        kept = {"touched": touched, "sha256": sha256(ascii(listed))}
        cache.put(key, kept)
    return str(kept["sha256"])


def _file_digest(folder: Path, path: str, info: os.stat_result) -> str:
    """Scripts and links may name the folder itself, which is taken out."""
    if stat.S_ISLNK(info.st_mode):
        return os.readlink(folder / path).replace(str(folder), "")
    with open(f"{folder}/{path}", "rb") as file:
        if info.st_size > _LONGEST_SCRIPT:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return sha256(file.read().replace(bytes(folder), b""))
