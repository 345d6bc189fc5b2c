"""How a CLI is launched, as typed data: `clients/NAME.toml`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from harness.canonical import sha256
from harness.drivers.streams.allowlist import check_client
from harness.errors import InputError
from harness.settings import Count, Settings, load, nearest, parse_toml

Condition = Literal[
    "model",
    "effort",
    "formatter",
    "tools",
    "dialogue",
    "resume",
    "keyring",
    "agent",
    "vendor_prompt",
    "added_system",
]
Placeholder = Literal[
    "version",
    "folder",
    "system_file",
    "model",
    "effort",
    "schema",
    "schema_file",
    "formatter_tries",
    "tool_names",
    "tool_url",
    "tool_token",
    "catalogue_file",
    "skills",
    "thread",
    "system_text",
    "max_turns",
    "access",
    "denied",
    "allowed",
    "parent_instructions",
    "servers",
    "unreadable",
    "writable",
    "startup",
]

_PLACEHOLDER = re.compile(r"<([a-z_]+)>")
_NEEDS = {
    **dict.fromkeys(("schema", "schema_file"), "formatter"),
    **dict.fromkeys(("tool_names", "tool_url", "tool_token"), "tools"),
    **dict.fromkeys(("max_turns", "access", "unreadable", "denied", "allowed"), "agent"),
    **dict.fromkeys(("parent_instructions", "servers", "writable", "startup"), "agent"),
    "system_text": "added_system",
    "model": "model",
    "effort": "effort",
    "thread": "resume",
    "skills": "keyring",
}


def release_order(version: str) -> tuple[int, ...]:
    """A key that sorts releases. A pre-release counts as the release that it leads to."""
    if not (numbers := re.match(r"\d+(\.\d+)*", version)):
        raise ValueError(f"{version!r} is not a version such as 2.1.0")
    return tuple(map(int, numbers[0].split(".")))


class Rule(Settings, frozen=True):
    """A `[[launch]]` table: what to add to a launch, and to which launches."""

    profile: str | None = None
    since: str = "0"
    before: str | None = None
    when: tuple[Condition, ...] = ()
    unless: tuple[Condition, ...] = ()
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    disable: tuple[str, ...] = ()
    """Features to turn off with `--disable`, each only where the release lists it."""
    declared: tuple[str, ...] = ()
    """Tools that the CLI offers regardless. A model may not call them."""

    def __post_init__(self) -> None:
        if self.before is not None and release_order(self.before) <= release_order(self.since):
            raise ValueError("`before` must be a later version than `since`")
        release_order(self.since)
        for name in _PLACEHOLDER.findall(" ".join((*self.args, *self.env.values()))):
            if name not in (known := get_args(Placeholder)):
                raise ValueError(f"unknown placeholder <{name}>; {nearest(name, known)}")
            if name in _NEEDS and _NEEDS[name] not in self.when:
                raise ValueError(f'<{name}> has a value only with when = ["{_NEEDS[name]}"]')

    def applies(self, release: tuple[int, ...], conditions: Collection[str]) -> bool:
        return (
            all(condition in conditions for condition in self.when)
            and not any(condition in conditions for condition in self.unless)
            and release_order(self.since) <= release
            and (self.before is None or release < release_order(self.before))
        )


class Login(Settings, frozen=True):
    """The command that describes the login, and what it says of a plain subscription."""

    args: tuple[str, ...]
    line: str | None = None
    """For a command that prints text: a whole line that it must print."""
    equal: dict[str, Any] = {}
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    """These three are for a command that prints JSON."""

    def __post_init__(self) -> None:
        if not (self.line or self.equal):
            raise ValueError("give `line` or `equal`, or any login would pass")


class CatalogueEdits(Settings, frozen=True):
    """Changes to the model's entry in a CLI's catalogue, which decides several of its tools."""

    null: tuple[str, ...] = ()
    set: dict[str, Any] = {}


class ClientFile(Settings, frozen=True):
    client: str
    profiles: tuple[str, ...]
    neutral_system: str
    max_prompt_characters: Count
    max_tool_result_bytes: Count
    efforts: tuple[str, ...]
    login: Login
    launch: tuple[Rule, ...]
    env: dict[str, str] = {}
    """Set for every command, the login check included."""
    pass_env: tuple[str, ...] = ()
    permitted_config_env: tuple[str, ...] = ()
    managed_settings: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()
    """Where a launcher script keeps the real program: globs, from the script's folder."""
    catalogue: CatalogueEdits = CatalogueEdits()
    agent_catalogue: CatalogueEdits = CatalogueEdits()

    def __post_init__(self) -> None:
        for number, rule in enumerate(self.launch, 1):
            if rule.profile is not None and rule.profile not in self.profiles:
                hint = nearest(rule.profile, self.profiles)
                raise ValueError(f"launch[{number}]: unknown profile {rule.profile!r}; {hint}")


@dataclass(frozen=True)
class Launch:
    """The rules that apply to one launch, added up in the order of the file."""

    args: tuple[str, ...]
    env: dict[str, str]
    declared: tuple[str, ...]

    def filled(self, values: Mapping[str, str]) -> "Launch":
        """With each placeholder replaced once: a value is never scanned for more."""

        def fill(text: str) -> str:
            if "<" not in text:
                return text
            return _PLACEHOLDER.sub(lambda found: values.get(found[1], ""), text)

        env = {name: fill(value) for name, value in self.env.items()}
        return Launch(tuple(map(fill, self.args)), env, self.declared)


@dataclass(frozen=True)
class Profile:
    """One of the profiles in a client's file."""

    name: str
    digest: str
    settings: ClientFile

    def message_fault(self, system: str, prompt: str) -> str | None:
        """Why the CLI would refuse or alter these texts, if it would: "prompt is blank"."""
        client, most = self.settings.client, self.settings.max_prompt_characters
        if not prompt.strip():
            return "prompt is blank"
        if len(prompt) > most:
            return f"prompt has {len(prompt):,} characters; {client} takes at most {most:,}"
        if prompt.startswith("\ufeff"):
            return "prompt starts with a byte order mark (U+FEFF), which a CLI may drop"
        for name, text in (("prompt", prompt), ("system prompt", system)):
            try:
                text.encode()
            except UnicodeEncodeError as error:
                return (
                    f"{name} holds half of a character (a lone surrogate) at character "
                    f"{error.start + 1}"
                )
        return None

    def knows(self, condition: Condition) -> bool:
        """False for a study's copy from before the condition existed, which would ignore it."""
        return any(condition in (*rule.when, *rule.unless) for rule in self.settings.launch)

    def launch(
        self, version: str, conditions: Collection[str], features: Collection[str] = ()
    ) -> Launch:
        args: list[str] = []
        env, declared = dict(self.settings.env), set[str]()
        release = release_order(version)
        for rule in self.settings.launch:
            if rule.profile in (None, self.name) and rule.applies(release, conditions):
                args += rule.args
                for feature in rule.disable:
                    if feature in features:  # an unknown name is fatal
                        args += ("--disable", feature)
                env |= rule.env
                declared.update(rule.declared)
        return Launch(tuple(args), env, tuple(sorted(declared)))


def load_profile(data: bytes, file: str, client: str, name: str) -> Profile:
    """The profile `name` of a client's file. Raises InputError."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    settings = load(ClientFile, parse_toml(text, file), file)
    check_client(file, settings.client, client)
    if name not in settings.profiles:
        raise InputError(f"{file}: unknown profile {name!r}; {nearest(name, settings.profiles)}")
    return Profile(name, sha256(data), settings)
