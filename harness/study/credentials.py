"""Finding keys, tokens and passwords in files that are about to be published.

The rules are Kingfisher's, which include those of Betterleaks. Its scanner runs in this process and
uses no network: nothing here asks a vendor whether a key works. A few rules of our own add what it
leaves out, above all the logins of the very CLIs that a study calls.
"""

import functools
import re
from collections.abc import Iterator
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from harness.canonical import sha256

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


class Sort(Enum):
    """Each value names the sort in a message."""

    PRIVATE_KEY = "a private key"
    SIGNED_TOKEN = "a signed token"
    VENDOR_KEY = "a service's key or token"
    LIKELY_KEY = "what may be a service's key"
    URL_PASSWORD = "a password in an address"
    PASSWORD = "a password"


class Secret(NamedTuple):
    sort: Sort
    text: bytes
    line: int

    @property
    def is_certain(self) -> bool:
        """Return whether its own shape shows what it is, rather than the words beside it."""
        return self.sort in (Sort.PRIVATE_KEY, Sort.SIGNED_TOKEN, Sort.VENDOR_KEY)

    @property
    def could_be_made_up(self) -> bool:
        """Return whether a test's author could have made it, with no service to issue it."""
        if self.sort is Sort.URL_PASSWORD:
            return not (_looks_random(self.text) and re.search(rb"[^%][^%]\d", self.text))
        return self.sort in (Sort.PRIVATE_KEY, Sort.SIGNED_TOKEN, Sort.PASSWORD)


_ENVIRONMENTS = (".env", ".env.*", ".env-*", "*.env", ".envrc", ".dev.vars", "env.local")
_KEY_STORES = (
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "master.key"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.ppk", "*.tfstate", "*.tfstate.backup"),
    *(".netrc", "_netrc", ".pgpass", ".htpasswd", ".pypirc", ".git-credentials", "credentials"),
    *(".vault-token", ".my.cnf", ".s3cfg", ".dockercfg", ".*_history", "cookies.txt"),
    *("secret_key", "secret_key.txt", ".secret_key"),
)
_SAVED_LOGINS = (".codex/auth.json", ".docker/config.json", ".kube/config")
_SETTINGS_SUFFIXES = (".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_SECRET_STEMS = ("secret", "secrets", "credentials", ".secrets", ".credentials")
_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|tmpl|dist)($|[._-])")

_OWN_RULES = (
    (
        Sort.PRIVATE_KEY,
        rb"-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----(?:\s|\\[nr])+"
        rb"[A-Za-z\d+/]{12}[A-Za-z\d+/=\s\\]{0,20000}-----END [A-Z ]{0,40}PRIVATE KEY-----",
    ),
    (Sort.VENDOR_KEY, rb"sk-(?:ant|proj|svcacct|admin)-[\w-]{32,}"),
    (Sort.VENDOR_KEY, rb"AKIA[A-Z\d]{16}\b"),
)
_LEAST_DISTINCT_CHARACTERS = 10
_NAME = (
    rb"(password|passwd|secret|(?:secret|api|access)[_-]?key|token"
    rb"|(?:db|smtp|mail|admin|root|user)_?(?:pass|pwd))"
)
_SETTINGS = (
    # As in `password: VALUE` and `TOKEN = "VALUE"`.
    _NAME + rb"""["']?[ \t]*(?::=|=>|[:=])[ \t]*(["']?)([^\s"'`]{8,200})\2(?=[\s,;)}]|$)""",
    # As in PHP's `define('DB_PASSWORD', 'VALUE')`.
    rb"""define\(\s*["']\w{0,40}?""" + _NAME + rb"""["']\s*,\s*(["'])([^\s"']{8,200})\2""",
    # As in XML, a connection string and a Dockerfile. The mark before the value counts as a quote.
    _NAME + rb"(>)([^\s<]{8,200})</",
    rb"""(?:server|source|host|uid|user id)=[^;\n]{1,200}; ?(password|pwd)(=)([^\s;"']{8,200})""",
    rb"(?m)^env \w{0,40}?" + _NAME + rb"""( )([^\s"']{8,200})\s*$""",
)
"""Each matches text in lower case, and gives a setting's name, any opening quote, and its value."""
_EXPRESSION = re.compile(rb"^[$<{%/.^~!*&\[(]|^v?\d+\.\d|://|\$[{(]|\{\{|\.\.\.|^[\w.]+[(\[]")
"""A variable, a path, a version or a call."""
_PLACEHOLDER = re.compile(rb"example|sample|your|change|demo|dummy|fake|test|xxxx|12345|abc123")
_STANDS_FOR_PASSWORD = re.compile(r"^(pass|password|pwd|secret)$|^[$<{%*]", re.IGNORECASE)
_SHORTEST_TOKEN = 16
_WORTH_SCANNING = re.compile(
    rb"(?<![\w+/=-])(?![a-z_/=-]+(?![\w+/=-]))[\w+/=-]{16}|:[^\s:/@]+@|\0|(?i:password|passwd)"
)
"""Every rule needs one of these. Most prompts and cases have none, and then no rule is loaded."""

_found: dict[tuple[str, str], tuple[Secret, ...]] = {}


def is_environment_file(path: str) -> bool:
    """Return whether this is a `.env` or the like, and not the template for one."""
    name = PurePosixPath(path).name.lower()
    return any(fnmatchcase(name, each) for each in _ENVIRONMENTS) and not _TEMPLATE.search(name)


def is_named_as_secret(path: str) -> bool:
    """Return whether files of this name exist to hold secrets, whatever this one seems to hold."""
    file = PurePosixPath(path.lower())
    if is_environment_file(path) or any(fnmatchcase(file.name, each) for each in _KEY_STORES):
        return True
    if any(map(file.match, _SAVED_LOGINS)):
        return True
    return file.stem in _SECRET_STEMS and file.suffix in _SETTINGS_SUFFIXES


def secrets_in(path: str, data: bytes) -> tuple[Secret, ...]:
    """Return each secret in a file once. A content that was seen before is not scanned again."""
    key = path, sha256(data)
    if key not in _found:
        first: dict[bytes, Secret] = {}
        if _WORTH_SCANNING.search(data):
            for secret in (*_by_scanner(path, data), *_by_own_rules(data)):
                first.setdefault(secret.text, secret)
        for secret in _passwords(path, data):
            first.setdefault(secret.text, secret)
        _found[key] = tuple(first.values())
    return _found[key]


@functools.cache
def _scanner() -> "Scanner":
    """Load the rules. They take seconds to compile, so Kingfisher caches them for the user."""
    from kingfisher_sdk import Scanner

    return Scanner()


def _by_scanner(path: str, data: bytes) -> Iterator[Secret]:
    from kingfisher_sdk import ScanInput

    # Some rules need the file's name. But given one, the scanner passes over lock files and others.
    for finding in (*_scanner().scan_input(ScanInput(path, data)), *_scanner().scan(data)):
        rule = finding.rule_id.removeprefix("betterleaks.")
        # An AWS key is hidden as a mere part of its id's finding, though it is the secret half.
        if finding.confidence == "low" or not (finding.visible or "secret" in rule):
            continue
        if rule == "private-key":
            sort = Sort.PRIVATE_KEY
        elif rule.startswith("jwt"):
            sort = Sort.SIGNED_TOKEN
        elif rule == "generic-credential-uri":
            if _STANDS_FOR_PASSWORD.search(finding.secret):
                continue
            sort = Sort.URL_PASSWORD
        else:
            sort = Sort.VENDOR_KEY if finding.confidence == "high" else Sort.LIKELY_KEY
        yield Secret(sort, finding.secret.encode(), finding.location["line"])


def _by_own_rules(data: bytes) -> Iterator[Secret]:
    for sort, pattern in _OWN_RULES:
        for found in re.finditer(pattern, data):
            if sort is Sort.PRIVATE_KEY or _looks_random(found[0][-32:]):
                yield Secret(sort, found[0], _line_at(data, found.start()))


def _looks_random(text: bytes) -> bool:
    return len(set(text)) >= _LEAST_DISTINCT_CHARACTERS and not _PLACEHOLDER.search(text.lower())


def _passwords(path: str, data: bytes) -> Iterator[Secret]:
    """Yield each value that is set under a name such as `password`, and looks like a real one."""
    file = PurePosixPath(path.lower())
    # In a program, a value with no quotes is the name of a variable.
    needs_quotes = file.suffix not in (*_SETTINGS_SUFFIXES, ".sh", ".tfvars", "")
    if ".env" in file.name:
        needs_quotes = False
    lowered = data.lower()
    for found in (found for pattern in _SETTINGS for found in re.finditer(pattern, lowered)):
        name, quote, value = found[1], found[2], data[found.start(3) : found.end(3)]
        if (needs_quotes and not quote) or _EXPRESSION.search(value):
            continue
        if _PLACEHOLDER.search(found[3]):
            continue
        if name == b"token" and len(value) < _SHORTEST_TOKEN:  # A parser has tokens too.
            continue
        if re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value):
            yield Secret(Sort.PASSWORD, value, _line_at(data, found.start()))


def _line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1
