"""`study.toml` as typed data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from harness.evidence.settings import Evidence
from harness.grading.checks import Check
from harness.settings import Between, Count, Share, load, nearest, parse_toml
from harness.study.analysis import Hypothesis, Measure
from harness.study.providers import BUILT_IN, AnswerMode, Limits, Provider
from harness.study.rubric import Rubric
from harness.study.tables import column_name
from harness.study.text import decode

FILE = "study.toml"
MAIN = "main"

Variables = dict[str, str | int]


@dataclass(frozen=True)
class Arm:
    prompt: str | None = None
    system: str | None = None
    variables: Variables = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    """A part of the grid. What it leaves unsaid is the study's own."""

    cases: tuple[str | int, ...] | None = None
    tags: tuple[str, ...] | None = None
    without_tags: tuple[str, ...] = ()
    providers: tuple[str, ...] | None = None
    arms: tuple[str, ...] | None = None
    repeats: Count | None = None


@dataclass(frozen=True)
class Phase(Block):
    """A run of some blocks. It narrows their cases, and overrides what else it names."""

    blocks: tuple[str, ...] | None = None
    variables: Variables = field(default_factory=dict)


@dataclass(frozen=True)
class Hop:
    words: Count | None = None
    provider: str | None = None
    variables: Variables = field(default_factory=dict)


@dataclass(frozen=True)
class Chain:
    source: str
    hops: tuple[Hop, ...]

    def __post_init__(self) -> None:
        if not self.hops:
            raise ValueError("a chain needs at least one hop")


@dataclass(frozen=True)
class Dialogue:
    max_turns: Count = 1
    judge: str | None = None
    workspace: Literal["none", "read", "write"] = "none"


@dataclass(frozen=True)
class Ladder:
    """A manipulation check. Its phases are run in turn until `measure` is high enough in one."""

    phases: tuple[str, ...]
    measure: str
    at_least: Share | dict[str, Share]

    def __post_init__(self) -> None:
        if not self.phases:
            raise ValueError("a ladder needs at least one phase")


@dataclass(frozen=True)
class Balance:
    within: Share
    arms: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Config:
    name: str
    question: str = ""
    limitations: tuple[str, ...] = ()
    cases: str | None = None
    sheet: str | None = None
    prompt: str | None = None
    system: str | None = None
    schema: str | None = None
    answer_mode: AnswerMode = "formatter"
    formatter_tries: Annotated[int, Between(1, 5)] = 2
    providers: tuple[str, ...] = tuple(BUILT_IN)
    repeats: Count = 1
    seed: int = 0
    preflight: bool = True
    controls: tuple[str | int, ...] = ()
    files: tuple[str, ...] = ()
    variables: Variables = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    provider: dict[str, Provider] = field(default_factory=dict)
    arms: dict[str, Arm] = field(default_factory=dict)
    blocks: dict[str, Block] = field(default_factory=dict)
    phases: dict[str, Phase] = field(default_factory=lambda: {MAIN: Phase()})
    checks: tuple[Check, ...] = ()
    measures: tuple[Measure, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    evidence: Evidence | None = None
    chain: Chain | None = None
    dialogue: Dialogue | None = None
    review: Rubric | None = None
    ladder: Ladder | None = None
    balance: Balance | None = None

    def __post_init__(self) -> None:
        for table in ("provider", "arms", "blocks", "phases"):
            _check_names(table, getattr(self, table))
        for arm in self.arms:
            if re.fullmatch(r"[rh]\d+", arm, re.IGNORECASE):
                raise ValueError(f"arms.{arm}: that would read as a repeat or a hop; rename it")
        if self.chain and self.dialogue:
            raise ValueError("a study is a chain or a dialogue, not both")
        if self.dialogue and self.schema:
            raise ValueError("a dialogue takes no schema; give it a tool that takes the answer")
        self._check_references()

    def _check_references(self) -> None:
        providers = self.all_providers
        check_known("providers", self.providers, providers)
        parts = [(f"blocks.{name}", block) for name, block in self.blocks.items()]
        for name, phase in self.phases.items():
            check_known(f"phases.{name}.blocks", phase.blocks, self.blocks)
            parts.append((f"phases.{name}", phase))
        for key, part in parts:
            check_known(f"{key}.providers", part.providers, providers)
            check_known(f"{key}.arms", part.arms, self.arms)
        if self.chain:
            hops = {hop.provider for hop in self.chain.hops if hop.provider}
            check_known("chain.hops", sorted(hops), providers)
        if self.dialogue and self.dialogue.judge:
            check_known("dialogue.judge", [self.dialogue.judge], providers)
        if self.ladder:
            check_known("ladder.phases", self.ladder.phases, self.phases)
            if isinstance(self.ladder.at_least, dict):
                check_known("ladder.at_least", self.ladder.at_least, providers)
        if self.balance:
            check_known("balance.arms", self.balance.arms, self.arms)

    @property
    def all_providers(self) -> dict[str, Provider]:
        return BUILT_IN | self.provider

    @property
    def judge(self) -> str | None:
        return self.dialogue.judge if self.dialogue else None

    @property
    def control_cases(self) -> tuple[str, ...]:
        return tuple(map(str, self.controls))

    def templates(self, arm: str | None) -> tuple[str | None, str | None]:
        """The files that hold an arm's system prompt and prompt."""
        own = self.arms[arm] if arm else Arm()
        system = self.system if own.system is None else own.system  # "" is none
        return system or None, own.prompt or self.prompt


def read_config(data: bytes) -> Config:
    config = load(Config, parse_toml(decode(data, FILE)[0], FILE), FILE)
    checks = (replace(c, column=c.column and column_name(c.column)) for c in config.checks)
    return replace(config, checks=tuple(checks))


def is_pilot(phase: str) -> bool:
    return phase == "pilot" or phase.startswith("pilot-")


def check_known(key: str, names: Iterable[str] | None, known: Iterable[str]) -> None:
    """Raise ValueError unless a list, if given, names known things, each once."""
    if names is None:
        return
    seen: set[str] = set()
    known = dict.fromkeys(known)
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: unknown name {name!r}; {nearest(name, known)}")
        if name in seen:
            raise ValueError(f"{key}: {name!r} is listed twice")
        seen.add(name)


def _check_names(table: str, names: Iterable[str]) -> None:
    """These names become parts of folder names, on any disk."""
    seen: dict[str, str] = {name: name for name in BUILT_IN} if table == "provider" else {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", name):
            raise ValueError(
                f"{table}: {name!r} cannot name a folder; use up to 40 letters, digits, . _ and -"
            )
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise ValueError(f"{table}: {name!r} and {other!r} differ only in case; rename one")
