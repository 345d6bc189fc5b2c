"""One version of a study's inputs, parsed, and the part that each kind of trial has in it."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import msgspec
from msgspec import to_builtins
from msgspec.structs import replace

from harness import shipped
from harness.canonical import Json, compact, sha256
from harness.conversation import SCHEMA_REQUEST
from harness.errors import InputError, VerificationError
from harness.settings import Settings, load, nearest, parse_toml
from harness.study.ablate import HALF
from harness.study.checks.form import SCHEMA_CHECK, SIZE_CHECK
from harness.study.checks.table import BUILT_IN
from harness.study.code import StudyCode
from harness.study.config import FILE, Config, Hop
from harness.study.grade import Grade
from harness.study.grid import Case, Key, Trial, build_grid
from harness.study.hooks import Answer
from harness.study.hypotheses import Hypothesis
from harness.study.inputs import Inputs
from harness.study.overlay import Overlay
from harness.study.providers import AnswerMode, ClientFiles, ClientRules, Provider
from harness.study.settled import SETTLED, SHARED_FAMILY, Settled
from harness.study.store import Files
from harness.study.tables import column_name
from harness.study.template import Rendered, Template
from harness.study.text import decode_frozen
from harness.study.variants import (
    ABLATION,
    Ablation,
    Part,
    absent_parts,
    cut,
    is_variant,
    read_ablation,
    with_variant_arms,
)

if TYPE_CHECKING:
    from harness.study.worker import Worker

INPUTS = "inputs/"
_MOST_CHARACTERS = 50_000_000
SCHEMA = "schema"
"""The placeholder. A column or variable of that name comes first."""
RESOLVED, CASES, PROMPTS = "derived/design.json", "derived/cases.json", "derived/prompts.json"


class Versions(NamedTuple):
    """The versions of the rules that a design was frozen under."""

    format: int
    checks: int
    analysis: int


LATEST = Versions(shipped.FORMAT, shipped.CHECKS, shipped.ANALYSIS)

Rows = list[tuple[str, Mapping[str, str]]]
"""Each case's cells, after the place that they were read from."""


class Opening(NamedTuple):
    """What a trial sends first."""

    system: str
    prompt: str


class Drafting(NamedTuple):
    """What a freeze or an amendment has to work from."""

    inputs: Inputs
    config: Config
    registry: "Registry"
    before: "Design | None"
    """The design that is being amended."""
    rehearsing: bool = False
    """Whether it is for a rehearsal, which may do without what only a real call needs."""


class Gathered(NamedTuple):
    """What a kind of trial adds to a freeze."""

    files: Mapping[str, bytes] = {}
    """By their paths in a manifest."""
    resolved: Json = {}
    """Further keys of `derived/design.json`."""
    executable: Collection[str] = ()
    """The paths of those files that have a run bit."""
    left_out: Collection[str] = ()
    """Cases that turn out to be unfit, and get no trials."""
    warnings: Sequence[str] = ()


class Kind(Settings, frozen=True):
    """A kind of trial, whose fields are its table in `study.toml`.

    Each answer here is that of a single call, so a kind overrides only where it differs. To play
    a trial in its own way it also fits `run.local.Played`, and `report.section.HasSection` to have
    a part of the page.
    """

    table: ClassVar[str]
    hooks: ClassVar[tuple[str, ...]] = ()
    """The roles of study code that only this kind calls."""
    check_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of `[[checks]]` that `grade` takes."""
    scores: ClassVar[tuple[str, ...]] = ()
    """Those of `check_kinds` and `own_checks` that give a score from 0 to 1, and not yes or no."""
    supplies: ClassVar[tuple[str, ...]] = ()
    """Placeholders that need no column."""
    arm_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of an arm that only this kind reads."""
    default_prompt: ClassVar[str] = ""
    """The template for a study that names no prompt."""
    confines: ClassVar[bool] = False
    """The client works with its own tools, so its audit cannot be turned off."""
    vendor_prompt: ClassVar[bool] = False
    """For a study that does not say."""
    converses: ClassVar[bool] = False
    """Study code takes part in the trial, and may read any cell. It leaves a transcript."""
    grades_slowly: ClassVar[bool] = False
    """Its own checks run in a thread, once the answer is saved. They may raise GraderError."""

    @classmethod
    def without_table(cls) -> "Kind | None":
        """What stands in for it in a study that lacks its table, if anything does."""
        return None

    def planned_hops(self) -> tuple[Hop, ...]:
        return ()

    def sent_columns(self) -> tuple[str, ...]:
        """Name the columns that it puts to the model by way of a placeholder of its own."""
        return ()

    def most_turns(self) -> int:
        return 1

    def judged_by(self) -> str | None:
        """A provider that is called in the course of each trial."""
        return None

    def check_settings(self, config: Config, kinds: Sequence["Kind"]) -> None:
        """Raise ValueError, with the key, unless its table fits the rest of the study file."""

    def case_rows(self, inputs: Inputs, config: Config, rows: Rows, warnings: list[str]) -> Rows:
        """The study's cases, given those of its table and its code."""
        return rows

    def gather(self, drafting: Drafting, cases: Mapping[str, Case]) -> Gathered:
        return Gathered()

    def vet(self, design: "Design", worker: "Worker") -> None:
        """Before a freeze: raise InputError, or ValueError for a fault in the study file."""

    def folders(self, config: Config) -> list[str]:
        """The working folders that it freezes whole, and not as inputs."""
        return []

    def drift(self, design: "Design", root: Path) -> list[str]:
        """The parts of its `folders` that have changed since."""
        return []

    def write_out(self, design: "Design", root: Path) -> None:
        """Write its `folders`, as frozen, into a new study's folder."""

    def overlay(self, design: "Design", arm: str) -> Overlay | None:
        """Return the files that an arm adds to a workspace, which an ablation may split."""
        return None

    def placeholders(self, design: "Design", trial: Trial, previous: str | None) -> dict[str, str]:
        return {}

    def digests(self, design: "Design", trial: Trial) -> dict[str, str]:
        """Further entries for a receipt's `inputs`."""
        return {}

    def flags(self, design: "Design", trial: Trial, previous: str | None) -> tuple[str, ...]:
        return ()

    def own_checks(self) -> tuple[str, ...]:
        """The names of checks that it makes unasked."""
        return ()

    def check_grader(self, design: "Design", trial: Trial) -> None:
        """If it `grades_slowly`, before an arm's first call: raise InputError unless it can."""

    def grade(self, name: str, design: "Design", trial: Trial, answer: Answer) -> Grade:
        """`name` is one of `own_checks` or `check_kinds`, and `design` is what the trial sent."""
        raise NotImplementedError


K = TypeVar("K", bound=Kind)


@dataclass(frozen=True)
class Registry:
    """The kinds of trial and the clients that there are. `api/registry.py` lists them."""

    kinds: tuple[type[Kind], ...]
    clients: Mapping[str, ClientRules]

    @property
    def client_files(self) -> ClientFiles:
        """The files of all the clients together."""
        return ClientFiles.joined(client.own_files for client in self.clients.values())

    def read(self, text: str) -> tuple[Config, tuple[Kind, ...]]:
        """The settings in `study.toml`, and the kinds that the study is of."""
        keys = parse_toml(text, FILE)
        found = (
            load(kind, keys.pop(kind.table), FILE, kind.table)
            if kind.table in keys
            else kind.without_table()
            for kind in self.kinds
        )
        kinds = tuple(kind for kind in found if kind is not None)
        config = load(Config, keys, FILE, more=(kind.table for kind in self.kinds))
        try:
            self._check(config, kinds)
            config = with_variant_arms(config)
        except ValueError as error:
            raise InputError(f"{FILE}: {error}") from None
        checks = (replace(c, column=c.column and column_name(c.column)) for c in config.checks)
        return replace(config, checks=tuple(checks)), kinds

    def _check(self, config: Config, kinds: Sequence[Kind]) -> None:
        check_kinds = [*BUILT_IN, *(name for kind in kinds for name in kind.check_kinds)]
        for number, check in enumerate(config.checks, 1):
            _check_part(f"checks[{number}]", "kind", check.kind, check_kinds, check.vet_keys)
        for name, provider in config.provider.items():
            vet = partial(self._check_provider, provider)
            _check_part(f"provider.{name}", "client", provider.client, self.clients, vet)
        for absent in (each for each in self.kinds if each not in map(type, kinds)):
            for name, arm in config.arms.items():
                for key in (key for key in absent.arm_keys if getattr(arm, key)):
                    raise ValueError(f"arms.{name}.{key}: it needs an [{absent.table}] table")
        for kind in kinds:
            kind.check_settings(config, kinds)

    def _check_provider(self, provider: Provider) -> None:
        self.clients[provider.client].check_provider(provider)


def _check_part(
    key: str, field: str, value: str, known: Collection[str], vet: Callable[[], None]
) -> None:
    if value not in known:
        raise ValueError(f"{key}.{field}: unknown value {value!r}; {nearest(value, known)}")
    try:
        vet()
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def with_schema(prompt: str, schema: Json) -> str:
    """The prompt of `direct` mode, which has no other way to show the schema."""
    return f"{prompt}\n\n{_asking_for(schema)}"


def _asking_for(schema: Json) -> str:
    return f"{SCHEMA_REQUEST}\n{json.dumps(schema, ensure_ascii=False)}"


class Design:
    """`files` are keyed as in a manifest: `inputs/...` as authored, `derived/...` by the freeze."""

    def __init__(
        self,
        files: Files,
        folder: Path,
        number: int,
        registry: Registry,
        versions: Versions = LATEST,
    ) -> None:
        self.files, self.folder, self.number = files, folder, number
        self.registry, self.versions = registry, versions
        self.inputs = files.under(INPUTS)
        self.config, self.kinds = registry.read(decode_frozen(self.inputs[FILE], FILE))
        self.hops = tuple(hop for kind in self.kinds for hop in kind.planned_hops())
        self.judge = next(filter(None, (kind.judged_by() for kind in self.kinds)), None)
        self.converses = any(kind.converses for kind in self.kinds)
        self._templates: dict[str | None, Template | Rendered] = {None: Template("")}

    @property
    def root(self) -> Path:
        """The folder of the study that this design is frozen in."""
        frozen = self.folder.parent.parent if self.number else self.folder  # past amendments/NN
        return frozen.parent

    def kind(self, wanted: type[K]) -> K | None:
        """For a kind's own code, its settings in this design."""
        return next((kind for kind in self.kinds if isinstance(kind, wanted)), None)

    def client(self, provider: str) -> ClientRules:
        return self.registry.clients[self.config.all_providers[provider].client]

    @cached_property
    def resolved(self) -> Json:
        resolved: Json = self.files.parsed(RESOLVED, _parse_json)
        return resolved

    @cached_property
    def settled(self) -> Settled:
        try:
            return load(Settled, self.resolved.get(SETTLED, {}), RESOLVED, SETTLED)
        except InputError as error:
            raise VerificationError(str(error)) from None

    def family_of(self, hypothesis: Hypothesis) -> str | None:
        """Return the family that a hypothesis names, or else the one that it was given."""
        if hypothesis.needs_a_family and hypothesis.phase in self.settled.shared_family:
            return SHARED_FAMILY
        return hypothesis.family

    def seen(self, hypothesis: str) -> frozenset[str]:
        """Return the cases that are left out of a hypothesis's confirmatory verdict."""
        return frozenset(self.settled.seen.get(hypothesis, ()))

    @cached_property
    def cases(self) -> dict[str, Case]:
        return self.files.parsed(CASES, _parse_cases)

    @cached_property
    def grid(self) -> dict[Key, Trial]:
        return self.build_grid()

    def build_grid(self) -> dict[Key, Trial]:
        return build_grid(self.config, self.cases, len(self.hops), self.number)

    @cached_property
    def distinct_trials(self) -> list[Trial]:
        """One trial for each way in which the study's templates are filled in."""
        return list({(t.phase, t.case, t.arm, t.hop): t for t in self.grid.values()}.values())

    @cached_property
    def code(self) -> StudyCode:
        return StudyCode.among(self.inputs, self.folder / INPUTS, self.inputs.places())

    @cached_property
    def schema(self) -> Json | None:
        file = self.config.schema
        return json.loads(self.text(file)) if file else None

    @property
    def code_checks(self) -> list[str]:
        return list(self.resolved["checks"])

    @property
    def check_names(self) -> list[str]:
        config = self.config
        return [
            *([SIZE_CHECK] if config.max_answer_bytes else []),
            *([SCHEMA_CHECK] if config.schema else []),
            *(name for kind in self.kinds for name in kind.own_checks()),
            *(check.name for check in config.checks),
            *self.code_checks,
        ]

    @cached_property
    def declared_scores(self) -> set[str]:
        """The names of the checks that are declared to give a score."""
        scores = {name for kind in self.kinds for name in kind.scores}
        own = {name for kind in self.kinds for name in kind.own_checks() if name in scores}
        return own | {check.name for check in self.config.checks if check.kind in scores}

    def text(self, file: str) -> str:
        return decode_frozen(self.inputs[file], file, self.config.encoding)

    def template(self, file: str | None) -> Template | Rendered:
        if file and file not in self._templates:
            rendered = self.files.parsed(PROMPTS, _parse_json) if PROMPTS in self.files else {}
            self._templates[file] = (
                Rendered(file, rendered[file]) if file in rendered else Template(self.text(file))
            )
        return self._templates[file]

    def templates(self, arm: str | None) -> tuple[Template | Rendered, Template | Rendered]:
        system, prompt = self.config.templates(arm)
        default = "".join(kind.default_prompt for kind in self.kinds)
        return self.template(system), self.template(prompt) if prompt else Template(default)

    def columns_asked_in(self, arm: str | None) -> list[str]:
        """Name the columns of the cases that an arm's prompts read."""
        names = [name for template in self.templates(arm) for name in template.names]
        names += (name for kind in self.kinds for name in kind.sent_columns())
        return [name for name in dict.fromkeys(names) if name in self._columns]

    @cached_property
    def asked_columns(self) -> list[str]:
        """The columns of the cases that any arm's prompts read."""
        arms: list[str | None] = [*self.config.arms] or [None]
        return list(dict.fromkeys(name for arm in arms for name in self.columns_asked_in(arm)))

    @cached_property
    def _columns(self) -> set[str]:
        return {name for case in self.cases.values() for name in case.cells}

    def wording(self, trial: Trial) -> list[Template]:
        """A trial's system prompt and prompt, with their placeholders still open."""
        values = self.values(trial)
        wording = [template.given(values) for template in self.templates(trial.arm)]
        if parts := self.absent_parts(trial):
            for index, file in enumerate(self.config.templates(trial.arm)):
                if file and file in self.ablation.files:
                    data = cut(self.inputs[file], file, parts)
                    wording[index] = Template(decode_frozen(data, file, self.config.encoding))
        return wording

    @cached_property
    def ablation(self) -> Ablation:
        """The parts that the freeze found. Only a study with `[ablate]` has them."""
        if not (self.config.ablate and ABLATION in self.files):
            raise VerificationError(f"the frozen study lacks {ABLATION}")
        return read_ablation(self.files[ABLATION], self.config, self.config.ablate.phase)

    @cached_property
    def ablated_overlay(self) -> Overlay | None:
        """The whole files of the arm that is ablated, if it adds any to a workspace."""
        return next(filter(None, (kind.overlay(self, HALF) for kind in self.kinds)), None)

    def absent_parts(self, trial: Trial) -> list[Part]:
        """Return the parts that a trial is not given, which are none outside an ablation."""
        if not is_variant(self.config, trial):
            return []
        return absent_parts(self.ablation, self.config, trial)

    def parts_of(self, trial: Trial) -> dict[str, bool]:
        """Say, by name, whether a trial is given each part. It is empty outside an ablation."""
        if not is_variant(self.config, trial):
            return {}
        absent = {part.name for part in self.absent_parts(trial)}
        return {part.name: part.name not in absent for part in self.ablation.parts}

    def keeps_vendor_prompt(self, arm: str | None) -> bool:
        own = self.config.arms[arm].vendor_prompt if arm else None
        usual = any(kind.vendor_prompt for kind in self.kinds)
        return next(each for each in (own, self.config.vendor_prompt, usual) if each is not None)

    def hop(self, trial: Trial) -> Hop:
        return self.hops[trial.hop - 1] if trial.hop else Hop()

    def called(self, trial: Trial) -> str:
        """The provider that answers: the trial's own, unless its hop names another."""
        return self.hop(trial).provider or trial.provider

    def variables(self, trial: Trial) -> dict[str, str]:
        values: dict[str, str] = dict(self.resolved["variables"][trial.phase][trial.arm or ""])
        if trial.hop:
            hop = self.hop(trial)
            own = {"hop": trial.hop, **({"words": hop.words} if hop.words else {}), **hop.variables}
            values |= {column_name(name): str(value) for name, value in own.items()}
        return values

    def values(self, trial: Trial) -> dict[str, str]:
        """The case's cells and the trial's variables."""
        return {**self.cases[trial.case].cells, **self.variables(trial)}

    def supplied(self, trial: Trial, previous: str | None = None) -> dict[str, str]:
        """The placeholders that the harness fills in."""
        found = {}
        if self.schema is not None and SCHEMA not in self.values(trial):
            found[SCHEMA] = self._schema_request
        for kind in self.kinds:
            found |= kind.placeholders(self, trial, previous)
        return found

    @cached_property
    def _schema_request(self) -> str:
        return _asking_for(self.schema or {})

    def answer_mode(self, trial: Trial) -> AnswerMode:
        return self.config.answer_mode_of(self.called(trial))

    def message(self, trial: Trial, previous: str | None = None) -> Opening:
        """The exact text. `previous` is the answer of the hop before, for hops after the first."""
        supplied = self.supplied(trial, previous)
        values, templates = self.values(trial) | supplied, self.wording(trial)
        filled = (values.get(name, "") for each in templates for name in each.names)
        if sum(map(len, filled)) > _MOST_CHARACTERS:
            raise InputError(
                f"case {trial.case}: its prompt is over {_MOST_CHARACTERS:,} characters"
            )
        system, prompt = (template.fill(values) for template in templates)
        placed = SCHEMA in supplied and any(SCHEMA in each.names for each in templates)
        if self.schema is not None and not placed and self.answer_mode(trial) == "direct":
            prompt = with_schema(prompt, self.schema)
        return Opening(system, prompt)

    def sends(self, trial: Trial, pinned: Collection[str] = ()) -> str:
        """A digest of all that the study's data decides about a trial's requests."""
        config = self.config
        names = [self.called(trial), *([self.judge] if self.judge else [])]
        providers = {name: config.all_providers[name] for name in names}
        facts: list[object] = [
            self.message(trial),
            [(p.client, p.effort, p.base_url) for p in providers.values()],
            [p.model for name, p in providers.items() if name not in pinned],
            self.schema and (self.schema, self.answer_mode(trial), config.formatter_tries),
            (config.allow_fence, config.max_answer_bytes),
        ]
        if self.keeps_vendor_prompt(trial.arm):
            facts.append("vendor_prompt")
        if self.converses:
            facts += (
                self.cases[trial.case].cells,
                self.variables(trial),
                to_builtins([kind for kind in self.kinds if kind.converses]),
                [kind.digests(self, trial) for kind in self.kinds if kind.converses],
            )
        return sha256(compact(facts))


def _parse_json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)  # in half the memory
    except msgspec.DecodeError:  # a lone surrogate
        return json.loads(data)


def _parse_cases(data: bytes) -> dict[str, Case]:
    return {cells["id"]: Case(cells) for cells in _parse_json(data)}
