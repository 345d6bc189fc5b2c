"""The variables that a CLI may inherit. Any other, such as a key or an endpoint, stays behind."""

import os
import pwd
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import RefusedError

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")
_CERTIFICATES = (
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
)
_BASICS = ("HOME", "PATH", "USER", "LOGNAME", "TMPDIR", "LANG", "LANGUAGE")


def is_network_variable(name: str) -> bool:
    """A proxy or CA variable, in either letter case."""
    return name.upper() in (*_PROXIES, "NO_PROXY", *_CERTIFICATES)


def inherited(environ: Mapping[str, str], homes: Collection[str]) -> dict[str, str]:
    """The allowlisted part of `environ`. `homes` names the CLI's own folder variables."""
    env = {
        name: value
        for name, value in environ.items()
        if value
        and (name in (*_BASICS, *homes) or name.startswith("LC_") or is_network_variable(name))
    }
    for name, value in env.items():
        if name in (*homes, "HOME", "TMPDIR") or name.upper() in _CERTIFICATES:
            # The CLI starts in another folder.
            env[name] = value if os.path.isabs(value) else os.path.abspath(value)
    if not {"USER", "HOME"} <= env.keys():
        with suppress(KeyError):  # a container's user may have no entry
            account = pwd.getpwuid(os.getuid())
            env.setdefault("USER", account.pw_name)  # the macOS keychain needs it
            env.setdefault("HOME", account.pw_dir)
    if "HOME" not in env:
        raise RefusedError("HOME is not set, so no login can be found. Set it and try again.")
    return env


def reaching_loopback(env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with the tool server exempt from any proxy, which would otherwise get its token."""
    if not any(name.upper() in _PROXIES for name in env):
        return dict(env)
    listed = ",".join(env[name] for name in ("NO_PROXY", "no_proxy") if name in env)
    hosts = dict.fromkeys([*filter(None, listed.split(",")), "127.0.0.1"])
    exempt = "*" if "*" in hosts else ",".join(hosts)  # the wildcard works only alone
    return {**env, "NO_PROXY": exempt, "no_proxy": exempt}


@contextmanager
def private_folder(
    env: Mapping[str, str], keep: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """A new owner-only folder whose name says nothing of the study. It goes with the block."""
    parent = env.get("TMPDIR", "/tmp")
    try:
        folder = Path(tempfile.mkdtemp(prefix="", dir=parent))
    except OSError as error:
        raise RefusedError(
            f"{parent}: cannot make a temporary folder: {error.strerror}. "
            "Set TMPDIR to a folder that you can write to."
        ) from None
    try:
        working_folder(folder).mkdir()
        yield folder
    finally:
        if not keep(folder):
            shutil.rmtree(folder, ignore_errors=True)


def working_folder(folder: Path) -> Path:
    """The empty one in which a CLI starts, apart from the files of its call."""
    return folder / "w"
