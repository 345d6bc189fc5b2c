"""Refusing to freeze an input that would publish more than its author can mean to.

A file that the study needs cannot be left out, so the author must mend it, or list it in `files` to
say that it may be published as it is. What an earlier manifest holds is not looked at again.
"""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from harness.errors import InputError
from harness.study.config import FILE, Config, Shots
from harness.study.credentials import Secret, secrets_in
from harness.study.design import CASES, INPUTS, RESOLVED, Design
from harness.study.tables import excerpt, hidden_sheets

_KEY_IN_QUERY = re.compile(r"(^|&)[\w-]*(key|token|secret|password|sig|code)=", re.IGNORECASE)
_MOST_NAMED = 10


def refuse_private(design: Design, authored: Mapping[str, bytes], before: Design | None) -> None:
    """Raise InputError, naming each place. `authored` has the inputs from the working folder."""
    _refuse_logins(design.config, before.config if before else None)
    unchecked = {
        name: data
        for name, data in authored.items()
        if name not in design.config.files and not _is_unchanged(INPUTS + name, design, before)
    }
    faults = list(_sheets(design.config, unchecked))
    for name, data in unchecked.items():
        faults += (f"{name}, line {s.line}: it holds {s.sort.value}" for s in _certain(name, data))
    if not faults:
        faults += _in_derived(design, authored, before)
    if faults:
        advice = (
            "A frozen study is meant to be published, so take that out. If it may be published, "
            f"list the file in {FILE}, as files = [...]"
        )
        raise InputError("\n".join([*faults[:_MOST_NAMED], advice]))


def _is_unchanged(path: str, design: Design, before: Design | None) -> bool:
    return before is not None and before.files.digest(path) == design.files.digest(path)


def _certain(name: str, data: bytes) -> list[Secret]:
    """A data set may well show code that sets a password, so only an unmistakable key counts."""
    return [secret for secret in secrets_in(name, data) if secret.is_certain]


def _refuse_logins(config: Config, before: Config | None) -> None:
    earlier = {provider.base_url for provider in before.provider.values()} if before else set()
    for name, provider in config.provider.items():
        if provider.base_url is None or provider.base_url in earlier:
            continue
        try:
            url = urlsplit(provider.base_url)
        except ValueError as error:
            raise InputError(f"{FILE}: provider.{name}.base_url: {error}") from None
        if "@" in url.netloc or _KEY_IN_QUERY.search(url.query):
            raise InputError(
                f"{FILE}: provider.{name}.base_url has a password or a key in it, which would be "
                "published. Take it out, and give the key in the variable that api_key_env names"
            )


def _sheets(config: Config, files: Mapping[str, bytes]) -> Iterator[str]:
    """A workbook is frozen whole. A sheet that the study asks for by name is no surprise."""
    tables: list[Config | Shots] = [config, config.shots] if config.shots else [config]
    for name, data in files.items():
        asked = {t.sheet.strip().lower() for t in tables if t.cases == name and t.sheet}
        for title in hidden_sheets(data, name):
            if title.strip().lower() not in asked:
                yield f"{name}: it has the hidden sheet {excerpt(title)}"


def _in_derived(
    design: Design, authored: Mapping[str, bytes], before: Design | None
) -> Iterator[str]:
    """Find what shows only once a table is unpacked, or the study's code has run."""
    config = design.config
    sources = {CASES: config.cases or "study.py", RESOLVED: "study.py"}
    for path, source in sources.items():
        is_accepted = source in config.files or (
            source == config.cases and _is_unchanged(INPUTS + source, design, before)
        )
        if is_accepted or _is_unchanged(path, design, before):
            continue
        for secret in _certain(path, design.files[path]):
            as_typed = secret.text.replace(rb"\n", b"\n")  # It was found in JSON.
            if not any(as_typed in data or secret.text in data for data in authored.values()):
                yield f"{source}: a case or a variable that it gives holds {secret.sort.value}"
