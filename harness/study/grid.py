"""Cases, the trials that a design calls for, the order to run them in, and samples of them."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.canonical import sha256
from harness.errors import InputError
from harness.study.config import FILE, MAIN, Block, Config, Phase

_LONGEST_NAME = 80  # leaves room for the rest of a trial's name within a disk's 255 bytes
HELD_OUT = "held-out"
MOST_TRIALS = 1_000_000
_MOST_PARTS = 10_000


@dataclass(frozen=True, slots=True)
class Case:
    cells: Mapping[str, str]

    @property
    def id(self) -> str:
        return self.cells["id"]

    @property
    def tags(self) -> frozenset[str]:
        return frozenset(re.findall(r"[^\s,;]+", self.cells.get("tags", "")))


def folder_name(case_id: str) -> str:
    """The id in ASCII that every disk and archive keeps as it is, and short enough for a folder.

    Nothing else in the record starts with `_`, so that is left free for the harness's own use.
    """
    text = unicodedata.normalize("NFC", case_id)
    name = re.sub(r"^[._-]|[^A-Za-z0-9_.-]|\.\Z", _percent, text)
    return name if len(name) <= _LONGEST_NAME else f"{name[:60]}~{sha256(text)[:16]}"


def _percent(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass"))


def identify(rows: Iterable[tuple[str, Mapping[str, str]]]) -> dict[str, Case]:
    """Cases by id, from each row's place and cells. Without an `id` column they are numbered."""
    cases: dict[str, Case] = {}
    taken: dict[str, tuple[str, str]] = {}
    for number, (place, cells) in enumerate(rows, 1):
        case_id = cells.get("id", str(number)).strip()
        name = folder_name(case_id)
        if not case_id:
            raise InputError(f"{place}: the id is empty; give every case one")
        if other := taken.get(name.casefold()):
            clash = "is also" if other[0] == case_id else f"would share a folder with {other[0]!r},"
            raise InputError(f"{place}: the id {case_id!r} {clash} at {other[1]}; rename one")
        taken[name.casefold()] = case_id, place
        cases[case_id] = Case({**cells, "id": case_id})
    return cases


Key = tuple[str, str]
"""A provider and a trial's id: the two folders above an attempt."""


class Trial(NamedTuple):
    """One provider, case, arm and repeat, and in a chain one hop."""

    provider: str
    id: str
    case: str
    arm: str | None
    repeat: int
    hop: int | None
    phase: str
    block: str | None
    source: int = 0
    """The number of the manifest whose inputs it sends."""
    added: bool = False
    """Whether it joined a phase that already had attempts, which makes it exploratory."""

    @property
    def key(self) -> Key:
        return self.provider, self.id

    @property
    def chain(self) -> list[Key]:
        """The keys of its earlier hops, if it has any, and then its own."""
        return [*map(self.at_hop, range(1, self.hop or 1)), self.key]

    def at_hop(self, hop: int) -> Key:
        return self.provider, trial_id(
            folder_name(self.case), self.arm, self.repeat, hop, self.phase
        )


def trial_id(case: str, arm: str | None, repeat: int, hop: int | None, phase: str) -> str:
    """The first repeat and the main phase go unmarked, so that adding more renames nothing."""
    return (
        case
        + (f"+{arm}" if arm else "")
        + (f"+r{repeat}" if repeat > 1 else "")
        + (f"+h{hop}" if hop else "")
        + ("" if phase == MAIN else f"@{phase}")
    )


class _Part(NamedTuple):
    """One block in one phase."""

    phase: str
    block: str | None
    cases: list[Case]
    providers: tuple[str, ...]
    arms: list[str | None]
    repeats: int


def too_many_trials() -> InputError:
    return InputError(f"{FILE}: the study has more than {MOST_TRIALS:,} trials, which is the limit")


def grid_size(config: Config, cases: Mapping[str, Case], hops: int) -> int:
    """Raises InputError as soon as it is past the limit."""
    size = 0
    for part in _parts(config, cases):
        size += len(part.cases) * len(part.providers) * len(part.arms) * part.repeats * (hops or 1)
        if size > MOST_TRIALS:
            raise too_many_trials()
    return size


def build_grid(
    config: Config, cases: Mapping[str, Case], hops: int, source: int
) -> dict[Key, Trial]:
    grid_size(config, cases, hops)
    trials: dict[Key, Trial] = {}
    for part in _parts(config, cases):
        for trial in _trials(part, hops, source) if part.cases and part.providers else ():
            if (other := trials.setdefault((trial.provider, trial.id), trial)) is not trial:
                raise InputError(
                    f"{FILE}: blocks {other.block} and {trial.block} both hold the trial "
                    f"{trial.id} for {trial.provider}; give them different cases or arms"
                )
    return trials


def _parts(config: Config, cases: Mapping[str, Case]) -> Iterator[_Part]:
    count = len(config.phases) * (len(config.blocks) or 1)
    if count > _MOST_PARTS or count * len(cases) > 50 * MOST_TRIALS:
        raise InputError(
            f"{FILE}: the study is too large. The number of phases times blocks may be at most "
            f"{_MOST_PARTS:,}, and phases times blocks times cases at most {50 * MOST_TRIALS:,}; "
            "use fewer"
        )
    for phase_name, phase in config.phases.items():
        in_phase = chosen_by(list(cases.values()), phase)
        if config.spares_held_out(phase_name):
            in_phase = [case for case in in_phase if HELD_OUT not in case.tags]
        names: Iterable[str | None] = config.blocks if phase.blocks is None else phase.blocks
        for block_name in names if config.blocks else [None]:
            block = config.blocks[block_name] if block_name else Block()
            yield _Part(
                phase_name,
                block_name,
                chosen_by(in_phase, block),
                phase.providers or block.providers or config.providers,
                config.arms_in(phase_name, block),
                phase.repeats or block.repeats or config.repeats,
            )


def _trials(part: _Part, most_hops: int, source: int) -> Iterator[Trial]:
    phase, block = part.phase, part.block
    hops: list[int | None] = [*range(1, most_hops + 1)] or [None]
    variants = [
        (trial_id("", arm, repeat, hop, phase), arm, repeat, hop)
        for arm, repeat, hop in itertools.product(part.arms, range(1, part.repeats + 1), hops)
    ]
    for case in part.cases:
        case_id = case.id
        name = folder_name(case_id)
        for (suffix, arm, repeat, hop), provider in itertools.product(variants, part.providers):
            yield Trial(provider, name + suffix, case_id, arm, repeat, hop, phase, block, source)


def chosen_by(cases: list[Case], part: Block | Phase) -> list[Case]:
    """Return those of the cases that a block or a phase takes."""
    if part.cases is not None:
        named = set(map(str, part.cases))
        cases = [case for case in cases if case.id in named]
    if part.without_cases:
        left_out = set(map(str, part.without_cases))
        cases = [case for case in cases if case.id not in left_out]
    if part.tags is not None:
        cases = [case for case in cases if not case.tags.isdisjoint(part.tags)]
    if part.without_tags:
        cases = [case for case in cases if case.tags.isdisjoint(part.without_tags)]
    return cases


def interleave(trials: Iterable[Trial], config: Config) -> list[Trial]:
    """The running order, in which a stop at any point leaves a balanced sample.

    Controls come first, then phase after phase. Within a phase the blocks advance in proportion
    to their sizes; a block covers all its cases before it repeats one; and a case's arms run
    back to back, in shuffled order. Every provider gets the same order.
    """
    trials = list(trials)
    phases = {name: n for n, name in enumerate(dict.fromkeys(t.phase for t in trials))}
    units: dict[tuple[str, str | None], set[tuple[int, str, str]]] = defaultdict(set)
    for t in trials:
        units[t.phase, t.block].add((t.repeat, draw(config, t.repeat, t.case), t.case))
    progress = {
        (phase, block, repeat, case): (n + 0.5) / len(members)
        for (phase, block), members in units.items()
        for n, (repeat, _, case) in enumerate(sorted(members))
    }
    controls = config.control_cases

    def place(t: Trial) -> tuple[int, bool, float, str, str, int]:
        is_control = t.repeat == 1 and t.case in controls
        share = progress[t.phase, t.block, t.repeat, t.case]
        arm = draw(config, t.repeat, t.case, t.arm) if t.arm else ""
        return phases[t.phase], not is_control, share, t.block or "", arm, t.hop or 0

    return sorted(trials, key=place)


def draw(config: Config, *what: object) -> str:
    """A digest rather than `random`, whose sequences may change between Python releases."""
    return sha256("\n".join(map(str, (config.seed, *what))))
