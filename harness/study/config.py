"""`study.toml` as typed data."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, field

from harness.settings import Count, Settings, Share, check_known
from harness.study.ablate import VARIANT_ARMS, Ablate
from harness.study.checks.check import Check
from harness.study.hypotheses import (
    Hypothesis,
    Measure,
)
from harness.study.lineage import Follows, Source
from harness.study.providers import BUILT_IN, DEFAULT_PROVIDERS, AnswerMode, Limits, Provider
from harness.study.rubric import Rubric
from harness.study.rules import Rules
from harness.study.tables import column_name
from harness.study.text import UTF_8, check_encoding

FILE = "study.toml"
MAIN = "main"

Variables = dict[str, str | int]


class Arm(Settings, frozen=True):
    prompt: str | None = None
    system: str | None = None
    variables: Variables = {}
    overlay: str | None = None
    """A folder that is copied over an agent's workspace."""
    remove: tuple[str, ...] = ()
    """Patterns for files that are taken out of the workspace first."""
    servers: dict[str, str] = {}
    """For each MCP server that an agent is given, the command that starts it."""
    vendor_prompt: bool | None = None
    phases: tuple[str, ...] | None = None
    """The only phases that run it, so that adding it to a study changes no other phase."""

    def runs_in(self, phase: str) -> bool:
        return self.phases is None or phase in self.phases


class Block(Settings, frozen=True):
    """A part of the grid. What it leaves unsaid is the study's own."""

    cases: tuple[str | int, ...] | None = None
    without_cases: tuple[str | int, ...] = ()
    tags: tuple[str, ...] | None = None
    without_tags: tuple[str, ...] = ()
    providers: tuple[str, ...] | None = None
    arms: tuple[str, ...] | None = None
    repeats: Count | None = None


class Phase(Block, frozen=True):
    """A run of some blocks. It narrows their cases, and overrides what else it names."""

    blocks: tuple[str, ...] | None = None
    variables: Variables = {}


class Hop(Settings, frozen=True):
    """One of several calls that each read the answer of the one before."""

    words: Count | None = None
    provider: str | None = None
    variables: Variables = {}


class Ladder(Settings, frozen=True):
    """A manipulation check. Its phases are run in turn until `measure` is high enough in one."""

    phases: tuple[str, ...]
    measure: str
    at_least: Share | dict[str, Share]

    def __post_init__(self) -> None:
        if not self.phases:
            raise ValueError("a ladder needs at least one phase")


class Balance(Settings, frozen=True):
    within: Share
    arms: tuple[str, ...] | None = None


class Shots(Settings, frozen=True):
    """Worked examples for a template, drawn from a table."""

    cases: str
    count: Annotated[int, Meta(ge=1, le=1_000)]
    sheet: str | None = None
    columns: tuple[str, ...] | None = None
    """By default, the study's."""

    def __post_init__(self) -> None:
        _check_columns(self.columns or ())


class Config(Settings, frozen=True):
    """The keys that every study may have. Each kind of trial has a table of its own besides."""

    name: str
    question: str = ""
    limitations: tuple[str, ...] = ()
    follows: Follows | None = None
    sources: dict[str, Source] = {}
    encoding: str = UTF_8
    """That of the study's text files which have no byte-order mark."""
    cases: str | None = None
    sheet: str | None = None
    columns: tuple[str, ...] = ()
    """Their names, for a CSV file that has no header row."""
    without_cases: tuple[str | int, ...] = ()
    sample: Count | None = None
    hold_out: Annotated[float, Meta(ge=0.01, le=0.99)] | None = None
    """The share of the cases that the freeze tags as held out."""
    shots: Shots | None = None
    prompt: str | None = None
    system: str | None = None
    vendor_prompt: bool | None = None
    """Whether a CLI keeps its own system prompt, to which `system` is then added."""
    schema: str | None = None
    answer_mode: AnswerMode = "formatter"
    formatter_tries: Annotated[int, Meta(ge=1, le=5)] = 2
    allow_fence: bool = True
    """Whether a JSON answer may be wrapped in a Markdown code fence."""
    max_answer_bytes: Count | None = None
    providers: tuple[str, ...] = DEFAULT_PROVIDERS
    repeats: Count = 1
    seed: int = 0
    cluster: str | bool | None = None
    """A column, or false to state that the cases are independent."""
    preflight: bool = True
    controls: tuple[str | int, ...] = ()
    controls_gate: Literal["provider", "all"] = "provider"
    """Whose controls must pass before a provider goes on: its own, or those of all providers."""
    files: tuple[str, ...] = ()
    variables: Variables = {}
    limits: Limits = Limits()
    provider: dict[str, Provider] = {}
    arms: dict[str, Arm] = {}
    blocks: dict[str, Block] = {}
    phases: dict[str, Phase] = field(default_factory=lambda: {MAIN: Phase()})
    checks: tuple[Check, ...] = ()
    measures: tuple[Measure, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    rules: Rules | None = None
    ablate: Ablate | None = None
    review: Rubric | None = None
    ladder: Ladder | None = None
    balance: Balance | None = None

    def __post_init__(self) -> None:
        for table in ("provider", "arms", "blocks", "phases"):
            _check_names(table, getattr(self, table))
        for arm in self.arms:
            if re.fullmatch(r"[rh]\d+", arm, re.IGNORECASE):
                raise ValueError(
                    f"arms.{arm}: in a trial's id, names like r1 and h1 mean a repeat and a hop; "
                    "rename it"
                )
        if self.cluster is True:
            raise ValueError('cluster: name a column, as in cluster = "document", or write false')
        check_encoding(self.encoding)
        self._check_references()
        self._check_answer_form()
        _check_columns(self.columns)
        for phase, count in Counter(h.phase for h in self.hypotheses if h.sequential).items():
            if count > 1:
                raise ValueError(f"hypotheses: only one in the phase {phase} can be sequential")

    def _check_references(self) -> None:
        providers = self.all_providers
        arms = [*self.arms, *(VARIANT_ARMS if self.ablate else ())]
        check_known("providers", self.providers, providers)
        parts = [(f"blocks.{name}", block) for name, block in self.blocks.items()]
        for name, phase in self.phases.items():
            check_known(f"phases.{name}.blocks", phase.blocks, self.blocks)
            parts.append((f"phases.{name}", phase))
        for key, part in parts:
            check_known(f"{key}.providers", part.providers, providers)
            check_known(f"{key}.arms", part.arms, arms)
        for name, arm in self.arms.items():
            check_known(f"arms.{name}.phases", arm.phases, self.phases)
        if self.ladder:
            check_known("ladder.phases", self.ladder.phases, self.phases)
            if isinstance(self.ladder.at_least, dict):
                check_known("ladder.at_least", self.ladder.at_least, providers)
        if self.rules:
            check_known("rules.compare", self.rules.compare, self.arms)
            check_known("rules.phase", [self.rules.phase], self.phases)
        if self.balance:
            check_known("balance.arms", self.balance.arms, self.arms)

    def _check_answer_form(self) -> None:
        if not (self.allow_fence or self.schema):
            raise ValueError("allow_fence: it is a rule for JSON answers; add a schema")
        # A CLI prints an answer up to four times, and a call that prints too much is lost.
        if self.max_answer_bytes and 4 * self.max_answer_bytes > self.limits.max_stdout_bytes:
            raise ValueError(
                "max_answer_bytes: it may be at most a quarter of limits.max_stdout_bytes, which "
                f"is {self.limits.max_stdout_bytes:,}; lower the first or raise the second"
            )

    @property
    def all_providers(self) -> dict[str, Provider]:
        return BUILT_IN | self.provider

    def answer_mode_of(self, provider: str) -> AnswerMode:
        return self.all_providers[provider].answer_mode or self.answer_mode

    def sequential(self, phase: str) -> Hypothesis | None:
        return next((h for h in self.hypotheses if h.sequential and h.phase == phase), None)

    @property
    def cluster_column(self) -> str | None:
        """Cases that share a value in this column are one unit in every interval and test."""
        return self.cluster if isinstance(self.cluster, str) else None

    @property
    def control_cases(self) -> tuple[str, ...]:
        return tuple(map(str, self.controls))

    def arms_in(self, phase: str, block: Block) -> list[str | None]:
        """Name the arms that a block runs in a phase. With none, it runs the study's own."""
        named = self.phases[phase].arms or block.arms or self.arms
        return [name for name in named if self.arms[name].runs_in(phase)] or [None]

    @property
    def every_arm(self) -> list[str | None]:
        """The declared arms, and None if some phase runs the study's own prompts."""
        blocks = self.blocks.values() or [Block()]
        run = (arm for name in self.phases for each in blocks for arm in self.arms_in(name, each))
        if any(arm.phases is not None for arm in self.arms.values()) and None in run:
            return [None, *self.arms]
        return [*self.arms] or [None]

    def authored_arm(self, arm: str | None) -> str | None:
        """Name an arm as the study's code knows it: `half` and `mirror` are the ablated arm."""
        return self.ablate.arm if self.ablate and arm in VARIANT_ARMS else arm

    def spares_held_out(self, phase: str) -> bool:
        """A pilot and an ablation are for choosing, so they leave the cases that will confirm."""
        ablates = self.ablate is not None and self.ablate.phase == phase
        return ablates or is_pilot(phase)

    def templates(self, arm: str | None) -> tuple[str | None, str | None]:
        """The files that hold an arm's system prompt and prompt."""
        own = self.arms[arm] if arm else Arm()
        system = self.system if own.system is None else own.system  # "" is none
        return system or None, own.prompt or self.prompt


def is_pilot(phase: str) -> bool:
    return phase == "pilot" or phase.startswith("pilot-")


def _check_columns(columns: Iterable[str]) -> None:
    names = list(map(column_name, columns))
    if "" in names:
        raise ValueError("columns: a name is blank; name every column, even one that is not used")
    check_known("columns", names, names)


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


def review_names(config: Config) -> tuple[str, ...]:
    return (*config.review.measure_names, *config.review.scores) if config.review else ()


def all_measures(config: Config, check_names: Iterable[str]) -> dict[str, Measure]:
    """The declared measures, then one for each check and review measure."""
    measures = {measure.name: measure for measure in config.measures}
    rubric = config.review
    for name in (*(rubric.measure_names if rubric else ()), *check_names, *review_names(config)):
        measures.setdefault(name, Measure(name))
    return measures


def compares_arms(config: Config, hypothesis: Hypothesis) -> bool:
    return bool(hypothesis.compare) and hypothesis.compared[0] in config.arms
