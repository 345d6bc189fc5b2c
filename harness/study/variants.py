"""An ablation as it is frozen: the parts of some files, and which of them each trial is given.

Leaving out one part at a time spends a whole arm on each. Here every call tells about every part.
For each case and repeat, the seed tosses a fair coin for each part. The arm `half` has the parts
that came up heads, and `mirror` has exactly the others. So each pair of trials has every part on
one side, and a part that does nothing cannot sway which side does better.

`ablating` finds the parts at the freeze. They are kept as ranges of bytes, so no later release of
a Markdown parser can move them. `analysis/ablation.py` tests them.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.errors import VerificationError
from harness.settings import check_known
from harness.study.ablate import HALF, MOST_PARTS, VARIANT_ARMS, Ablate
from harness.study.config import Arm, Config
from harness.study.grid import Trial, draw

ABLATION = "derived/ablation.json"


class Piece(Struct, frozen=True):
    """The bytes of a file from `start` up to `end`. The file is named by its path in the study."""

    file: str
    start: int
    end: int


class Part(Struct, frozen=True):
    """A section or a list item, with a piece in each file that has it; or a skill."""

    name: str
    size: int
    """In bytes, of its longest copy."""
    pieces: tuple[Piece, ...] = ()
    folders: tuple[str, ...] = ()
    """Of a skill, the folder of each copy."""


class Ablation(Struct, frozen=True):
    """The content of `derived/ablation.json`."""

    parts: tuple[Part, ...]
    always_kept: tuple[str, ...]
    """The sections or items that are no parts, since a case is filled in there."""
    tosses: dict[str, tuple[str, ...]]
    """By case, for each repeat, a digit for each part: 1 if `half` has it, and 0 if `mirror`."""

    @property
    def files(self) -> list[str]:
        """The files that are split. A skill's are not among them."""
        return list(dict.fromkeys(piece.file for part in self.parts for piece in part.pieces))


def toss(config: Config, phase: str, case: str, repeat: int, parts: int) -> str:
    """Toss a coin for each part. The providers share the tosses, and no two phases do."""
    return f"{int(draw(config, 'ablate', phase, case, repeat), 16):0256b}"[:parts]


def read_ablation(data: bytes, config: Config, phase: str) -> Ablation:
    """Raises VerificationError unless the stored tosses are those of the seed."""
    try:
        ablation = msgspec.json.decode(data, type=Ablation)
    except msgspec.DecodeError as error:
        raise VerificationError(f"the frozen {ABLATION}: {error}") from None
    count = len(ablation.parts)
    if count > MOST_PARTS:
        raise VerificationError(f"the frozen {ABLATION}: it has more than {MOST_PARTS} parts")
    for case, repeats in ablation.tosses.items():
        for repeat, stored in enumerate(repeats, 1):
            if stored != toss(config, phase, case, repeat, count):
                raise VerificationError(
                    f"the frozen {ABLATION}: the tosses for case {case} are not those of the seed"
                )
    return ablation


def is_variant(config: Config, trial: Trial) -> bool:
    """Say whether a trial's parts are drawn. A control must pass, so it is given them all."""
    is_ablated = config.ablate is not None and trial.arm in VARIANT_ARMS
    return is_ablated and trial.case not in config.control_cases


def absent_parts(ablation: Ablation, config: Config, trial: Trial) -> list[Part]:
    """Return the parts that a trial of `half` or `mirror` is not given."""
    coins = toss(config, trial.phase, trial.case, trial.repeat, len(ablation.parts))
    losing = "0" if trial.arm == HALF else "1"
    return [part for part, coin in zip(ablation.parts, coins, strict=True) if coin == losing]


def cut(data: bytes, file: str, parts: Iterable[Part]) -> bytes:
    """Return a file's content without these parts."""
    gaps = sorted((p.start, p.end) for part in parts for p in part.pieces if p.file == file)
    kept, position = [], 0
    for start, end in gaps:
        kept.append(data[position:start])
        position = max(position, end)
    return b"".join([*kept, data[position:]])


def with_variant_arms(config: Config) -> Config:
    """Add the arms `half` and `mirror`, if the study has `[ablate]`, and give its phase to them.

    Both are copies of the arm that is ablated, so whatever reads an arm's settings needs to know
    nothing of them. Raises ValueError, with the key.
    """
    if not (ablate := config.ablate):
        return config
    for name in config.arms:
        if name.lower() in VARIANT_ARMS:
            raise ValueError(f"arms.{name}: [ablate] makes an arm of that name; rename yours")
    if ablate.phase not in config.phases:
        raise ValueError(
            f"ablate.phase: the study has no phase {ablate.phase!r}; add [phases.{ablate.phase}], "
            f"or choose from: {', '.join(config.phases)}"
        )
    phase = config.phases[ablate.phase]
    if phase.arms is not None and sorted(phase.arms) != sorted(VARIANT_ARMS):
        raise ValueError(
            f"phases.{ablate.phase}.arms: [ablate] runs the arms half and mirror there; leave "
            "this out, or give [ablate] another phase"
        )
    files = tuple(name.removeprefix("./").rstrip("/") for name in ablate.files)
    owner = _owner(config, replace(ablate, files=files))
    base = config.arms[owner] if owner else Arm()
    if base.overlay:
        files = tuple(_in_study(name, config, owner) for name in files)
    variants = dict.fromkeys(VARIANT_ARMS, replace(base, phases=(ablate.phase,)))
    return replace(
        config,
        ablate=replace(ablate, arm=owner, files=files),
        arms=config.arms | variants,
        phases=config.phases | {ablate.phase: replace(phase, arms=VARIANT_ARMS)},
    )


def _has(config: Config, arm: str | None, file: str) -> bool:
    """Say whether a file is one of an arm's prompts, or lies in its overlay."""
    overlay = config.arms[arm].overlay if arm else None
    in_overlay = overlay is not None and f"{file}/".startswith(f"{overlay.rstrip('/')}/")
    return in_overlay or file in config.templates(arm)


def _in_study(file: str, config: Config, arm: str | None) -> str:
    """A file of an overlay may be named as the agent sees it, as in `AGENTS.md`."""
    if arm is None or _has(config, arm, file):
        return file
    return f"{str(config.arms[arm].overlay).rstrip('/')}/{file}"


def _owner(config: Config, ablate: Ablate) -> str | None:
    """Name the arm whose files they are, or return None if they are the study's own prompts.

    An arm that runs only in certain phases is not guessed at, so that adding one to confirm a
    result does not change the answer.
    """
    if ablate.arm is not None:
        check_known("ablate.arm", [ablate.arm], config.arms)
        return ablate.arm
    usual = [name for name, arm in config.arms.items() if arm.phases is None]
    if not usual and any(_has(config, None, file) for file in ablate.files):
        return None
    owners = [name for name in usual if any(_has(config, name, file) for file in ablate.files)]
    owners = owners or [name for name in usual if config.arms[name].overlay]
    if len(owners) == 1:
        return owners[0]
    if not config.arms:
        return None
    raise ValueError(
        'ablate: say whose files these are, with arm = "NAME"; choose from: '
        f"{', '.join(owners or config.arms)}"
    )
