"""Find a CLI, tell whether it has changed, and ask it questions that call no model."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.canonical import Json, compact, sha256, strict_loads
from harness.drivers.process import Output, Progress, follow, spawn
from harness.drivers.streams.scrub import scrub
from harness.errors import RefusedError
from harness.study.providers import Limits


class Cache:
    def __init__(self, environ: Mapping[str, str]) -> None:
        root = self.root(environ)
        self._folder = Path(root, "trial-harness") if os.path.isabs(root) else None

    @staticmethod
    def root(environ: Mapping[str, str]) -> str:
        return environ.get("XDG_CACHE_HOME") or os.path.join(environ.get("HOME", ""), ".cache")

    def get(self, key: object) -> Json | None:
        """What was stored under `key`, unless it has been damaged since."""
        if self._folder:
            with suppress(OSError, ValueError, LookupError, TypeError):
                entry = strict_loads((self._folder / sha256(compact(key))).read_bytes())
                if entry["sha256"] == sha256(compact(entry["value"])):
                    return dict(entry["value"])
        return None

    def put(self, key: object, value: Json) -> None:
        if self._folder:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                    file.write(compact({"value": value, "sha256": sha256(compact(value))}))
                os.replace(file.name, self._folder / sha256(compact(key)))


Stamp = tuple[int, ...]

_QUESTION = Limits(timeout_seconds=30, max_stdout_bytes=32 << 20)
_digests: dict[Stamp, str] = {}


def variable(client: str) -> str:
    return f"HARNESS_{client.upper()}"


def find_executable(client: str, environ: Mapping[str, str]) -> Path | None:
    """The CLI that its variable names, or else the one on PATH."""
    chosen = environ.get(variable(client))
    if found := shutil.which(chosen or client, path=environ.get("PATH", "")):
        return Path(found).absolute()
    if chosen:
        raise RefusedError(
            f"{variable(client)} is {chosen!r}, which is not an executable file. "
            f"Point it at the {client} CLI, or unset it to use PATH."
        )
    return None


def program_files(executable: Path, binaries: Iterable[str]) -> tuple[Path, ...]:
    """The executable and, if it is npm's launcher script, the native program that it starts."""
    script = executable.resolve()
    if script.suffix != ".js":
        return (executable,)
    return (executable, *sorted(path for glob in binaries for path in script.parent.glob(glob)))


def stamp(path: Path) -> Stamp:
    """A value that changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(files: Sequence[Path], cache: Cache) -> str:
    """The SHA-256 of a lone file; of several, that of their digests, joined by newlines."""
    digests = [_file_digest(path, cache) for path in files]
    return digests[0] if len(digests) == 1 else sha256("\n".join(digests))


def _file_digest(path: Path, cache: Cache) -> str:
    key = stamp(path)
    if key not in _digests:
        if not (known := cache.get(["executable", key])):
            try:
                with path.open("rb") as file:
                    known = {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
            except OSError as error:
                raise RefusedError(f"{path}: {error.strerror}. Reinstall the CLI.") from None
            cache.put(["executable", key], known)
        _digests[key] = known["sha256"]
    return _digests[key]


def cause(stderr: bytes | bytearray) -> str:
    """What a CLI said as it failed, fit to be stored."""
    lines = [line.strip() for line in stderr[-8192:].decode(errors="replace").split("\n")]
    said = [line for line in lines if line and not line.startswith("WARNING:")]
    errors = [line for line in said if line.lower().startswith("error")]
    return scrub(" ".join(errors[-1:] or said[-2:]))


@dataclass(frozen=True)
class Inspector:
    """A CLI with the environment and folder of a call, for commands that call no model."""

    client: str
    executable: Path
    env: Mapping[str, str]
    cwd: Path

    async def run(self, *args: str) -> Output:
        """Whatever its exit code. Raises RefusedError if it cannot start or does not finish."""
        try:
            async with spawn([str(self.executable), *args], self.env, self.cwd) as child:
                output = await follow(child, b"", lambda _: Progress.WORKING, _QUESTION, last=True)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                raise RefusedError(
                    f"{self.executable} is not a program. npm leaves such a stub when it skips "
                    "the install script: install it again without --ignore-scripts."
                ) from None
            raise self.failure(args, f"cannot start: {error.strerror}") from None
        if output.fault:
            raise self.failure(args, f"was ended: {output.fault.detail}")
        return output

    async def ask(self, *args: str) -> str:
        """The standard output of a command that must succeed."""
        output = await self.run(*args)
        if output.exit_code:
            raise self.failure(args, f"exited with {output.exit_code}: {cause(output.stderr)}")
        return output.stdout.decode(errors="replace")

    async def version(self) -> str:
        if found := re.search(r"\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?", await self.ask("--version")):
            return found[0]
        raise self.failure(["--version"], "printed no version")

    def failure(self, args: Sequence[str], what: str) -> RefusedError:
        command = " ".join([str(self.executable), *(arg or '""' for arg in args)])
        return RefusedError(
            f"`{command}` {what.rstrip('.')}. Reinstall the CLI, or name another copy in "
            f"{variable(self.client)}."
        )
