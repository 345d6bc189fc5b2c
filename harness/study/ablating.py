"""An ablation's part in a freeze: finding the parts, and refusing what would waste the calls."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import to_builtins

from harness.canonical import pretty
from harness.errors import InputError
from harness.settings import check_known, nearest
from harness.study.ablate import HALF, LEAST_PARTS, MOST_PARTS, VARIANT_ARMS, Ablate
from harness.study.config import FILE, all_measures
from harness.study.design import Design
from harness.study.grid import HELD_OUT
from harness.study.markdown import Passage, passages
from harness.study.overlay import Overlay
from harness.study.providers import ClientFiles
from harness.study.rendering import is_jinja
from harness.study.template import Template
from harness.study.variants import Ablation, Part, Piece, is_variant, toss

SKILL_FILE = "SKILL.md"
_LONGEST_NAME = 100


class _Copy(NamedTuple):
    """A part as one file or folder has it. Copies with equal keys are one part."""

    key: tuple[object, ...]
    title: str
    size: int
    piece: Piece | None = None
    folder: str | None = None
    reads_case: bool = False


def derive_ablation(design: Design, ablate: Ablate) -> bytes:
    """Return the content of `derived/ablation.json`."""
    found: dict[tuple[object, ...], list[_Copy]] = defaultdict(list)
    for name in ablate.files:
        for copy in _copies(design, ablate, name):
            if copy not in found[copy.key]:  # a link leads to a file that is listed too
                found[copy.key].append(copy)
    parts, always_kept = [], []
    for name, copies in zip(_names(list(found.values())), found.values(), strict=True):
        if any(copy.reads_case for copy in copies):
            always_kept.append(name)
            continue
        pieces = tuple(copy.piece for copy in copies if copy.piece)
        folders = tuple(copy.folder for copy in copies if copy.folder)
        parts.append(Part(name, max(copy.size for copy in copies), pieces, folders))
    _check_count(len(parts), ablate, always_kept)
    config, repeats = design.config, Counter[str]()
    for trial in design.grid.values():
        if is_variant(config, trial):
            repeats[trial.case] = max(repeats[trial.case], trial.repeat)
    tosses = {
        case: tuple(toss(config, ablate.phase, case, n, len(parts)) for n in range(1, most + 1))
        for case, most in repeats.items()
    }
    return pretty(to_builtins(Ablation(tuple(parts), tuple(always_kept), tosses)))


def _copies(design: Design, ablate: Ablate, name: str) -> Iterator[_Copy]:
    prompts, overlay = design.config.templates(HALF), design.ablated_overlay
    if name in prompts:
        if is_jinja(name):
            raise InputError(
                f"{FILE}: ablate.files: {name} is a template with logic, which a cut could break; "
                "put the text to split in a plain file"
            )
        yield from _split(design, ablate, name, design.inputs[name], is_prompt=True)
    elif overlay and (real := overlay.real(name)) in overlay.files:
        yield from _split(design, ablate, real, overlay.files[real], is_prompt=False)
    elif overlay and overlay.names_in(name):
        yield from _skills(overlay, name)
    else:
        known = [*filter(None, prompts), *(overlay.files if overlay else ())]
        whose = f"the arm {ablate.arm}" if ablate.arm else "the study"
        raise InputError(
            f"{FILE}: ablate.files: {name} is not a prompt of {whose}, nor in an overlay of it; "
            f"{nearest(name, known)}"
        )


def _split(
    design: Design, ablate: Ablate, file: str, data: bytes, is_prompt: bool
) -> Iterator[_Copy]:
    found = passages(data, file, ablate.split, design.config.encoding)
    if not found and not _only_imports(data):
        raise InputError(f"{FILE}: ablate.files: {file} has no parts. {_advice(ablate)}")
    variables = design.resolved["variables"][ablate.phase][HALF]
    occurrences = Counter[str]()
    for passage in found:
        title = _comparable(passage)
        occurrences[title] += 1
        yield _Copy(
            key=("text", title, occurrences[title]),
            title=passage.title or "(untitled)",
            size=passage.end - passage.start,
            piece=Piece(file, passage.start, passage.end),
            reads_case=is_prompt and not {*Template(passage.text).names} <= variables.keys(),
        )


def _comparable(passage: Passage) -> str:
    return unicodedata.normalize("NFC", passage.title).casefold()


def _only_imports(data: bytes) -> bool:
    """Say whether a file only brings in another, as a CLAUDE.md that reads `@AGENTS.md` does."""
    words = data.decode("utf-8-sig", "replace").split()
    return bool(words) and all(word.startswith("@") for word in words)


def _advice(ablate: Ablate) -> str:
    if ablate.split == "items":
        return 'A part is a top-level list item. For sections, write split = "headings"'
    return (
        "A part is a section under a level of heading that occurs at least twice. For the items "
        'of a list, write split = "items"'
    )


def _skills(overlay: Overlay, folder: str) -> Iterator[_Copy]:
    """The folder holds skills, or is one."""
    candidates = [folder, *(f"{folder}/{name}" for name in overlay.names_in(folder))]
    skills = [each for each in candidates if overlay.real(f"{each}/{SKILL_FILE}") in overlay.files]
    if not skills:
        raise InputError(
            f"{FILE}: ablate.files: {folder} is a folder with no skills in it; name each file to "
            "split, or a folder such as .claude/skills"
        )
    for skill in [folder] if folder in skills else skills:
        name, real = skill.rpartition("/")[2], overlay.real(skill)
        size = sum(len(data) for path, data in overlay.files.items() if path.startswith(f"{real}/"))
        yield _Copy(("skill", name), name, size, folder=real)


def _names(parts: Sequence[Sequence[_Copy]]) -> list[str]:
    """Give each part a name of its own, which is its title unless an earlier part has that."""
    names: dict[str, None] = {}
    numbers = Counter[str]()
    for copies in parts:
        name = title = copies[0].title
        if len(title) > _LONGEST_NAME:
            name = title = f"{title[: _LONGEST_NAME - 1].rstrip()}\u2026"
        while name in names:
            numbers[title] += 1
            name = f"{title} ({numbers[title] + 1})"
        names[name] = None
    return list(names)


def _check_count(count: int, ablate: Ablate, always_kept: Sequence[str]) -> None:
    if count > MOST_PARTS:
        raise InputError(
            f"{FILE}: ablate.files: they have {count:,} parts, and the limit is {MOST_PARTS}; "
            "gather them under fewer headings and split by those, or list fewer files"
        )
    if count < LEAST_PARTS:
        kept = f", apart from {', '.join(always_kept)}, where a case is filled in"
        raise InputError(
            f"{FILE}: ablate.files: they have fewer than {LEAST_PARTS} parts"
            f"{kept if always_kept else ''}. {_advice(ablate)}"
        )


def vet_ablation(design: Design) -> list[str]:
    """Raise ValueError, with the key, at the first fault, or give what deserves a warning."""
    config = design.config
    if not (ablate := config.ablate):
        return []
    measures = all_measures(config, design.check_names)
    check_known("ablate.measures", ablate.measures, measures)
    for name in ablate.measures:
        if measures[name].rule != "mean":
            raise ValueError(
                f"ablate.measures: {name} has a rule for joining a case's repeats, but each repeat "
                "is given other parts; use a measure with no rule"
            )
    _vet_phase(design, ablate)
    warnings = list(_vet_twins(design, ablate))
    if not any(HELD_OUT in case.tags for case in design.cases.values()):
        warnings.append(
            f"{FILE}: no case is held out, so none will be left on which to confirm a shorter "
            "file. To keep some back, add hold_out = 0.5 at the top"
        )
    return warnings


def _vet_phase(design: Design, ablate: Ablate) -> None:
    config, phase = design.config, ablate.phase
    advice = 'give [ablate] a phase of its own, as in phase = "parts"'
    for number, hypothesis in enumerate(config.hypotheses, 1):
        if hypothesis.phase != phase:
            continue
        others = {*config.arms} - {*VARIANT_ARMS}
        if hypothesis.sequential or others & {*hypothesis.arms, *hypothesis.compared}:
            raise ValueError(
                f"hypotheses[{number}]: [ablate] takes the whole of the phase {phase} for the arms "
                f"half and mirror; remove {hypothesis.name}, or {advice}"
            )
    if config.rules and config.rules.phase == phase:
        raise ValueError(
            f"rules: [ablate] takes the whole of the phase {phase} for the arms half and mirror; "
            f"remove [rules], or {advice}"
        )
    if config.ladder and phase in config.ladder.phases:
        raise ValueError(f"ablate.phase: {phase} is a level of the ladder; {advice}")
    if not design.ablation.tosses:
        raise ValueError(f"ablate.phase: {phase} has no cases but controls and held-out ones")


def _vet_twins(design: Design, ablate: Ablate) -> Iterator[str]:
    """Each CLI has its own names for notes and skills, so an arm often holds both forms.

    If only one form is split, the CLI that reads the other is given everything in every trial.
    """
    if not (overlay := design.ablated_overlay):
        return
    providers = dict.fromkeys(t.provider for t in design.grid.values() if t.phase == ablate.phase)
    for twin, original in twins(design, overlay):
        advice = f"{twin} holds what {original} does, but is not split; add it to ablate.files"
        for provider in providers:
            own = design.client(provider).own_files
            if is_read_by(own, overlay.inner(twin)) and not is_read_by(
                own, overlay.inner(original)
            ):
                raise ValueError(f"ablate.files: {advice}, or {provider} is always given all of it")
        yield f"{FILE}: {advice}, or an agent may read there what it was not given"


def twins(design: Design, overlay: Overlay) -> Iterator[tuple[str, str]]:
    """Yield each file or skill that a variant keeps whole, with the one that it is a copy of."""
    ablation, clients = design.ablation, design.registry.client_files
    bare = overlay.without(ablation.parts)
    for path, data in bare.files.items():
        if path in ablation.files or not is_read_by(clients, overlay.inner(path)):
            continue
        pieces = (p for part in ablation.parts for p in part.pieces if p.file in overlay.files)
        words = b" ".join(data.split())
        for piece in pieces:
            if b" ".join(overlay.files[piece.file][piece.start : piece.end].split()) in words:
                yield path, piece.file
                break
    skills = {part.folders[0].rpartition("/")[2]: part for part in ablation.parts if part.folders}
    for folder in (f"{overlay.folder}/{each}" for each in clients.skills):
        for name in sorted(skills.keys() & bare.names_in(folder)):
            yield f"{folder}/{name}", skills[name].folders[0]


def is_read_by(client: ClientFiles, path: str) -> bool:
    """Say whether a path of the workspace is one of a client's instruction files or skills."""
    patterns = [*client.instructions, *(f"{folder}/*" for folder in client.skills)]
    return any(fnmatchcase(path, pattern.replace("**/", "")) for pattern in patterns)
