"""Each case's evidence package: the user's own file, or one built from the corpus."""

import codecs
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.canonical import Json, strict_loads
from harness.errors import InputError, VerificationError
from harness.files import same_but_for_line_endings
from harness.kinds.evidence import PACKAGE, Evidence, built_package, package_of, settings_of
from harness.kinds.evidence.compact import compress
from harness.settings import load
from harness.study.config import FILE, Config
from harness.study.design import INPUTS, Design
from harness.study.grid import Case
from harness.study.inputs import Inputs, working_copy
from harness.study.manifest import folder_of
from harness.study.text import Decoder, decode_frozen

UNKNOWN_TERM = "unknown-term"


class _Source(Struct):
    url: str
    locator: str


class _Record(Struct):
    id: str
    text: str
    kind: str | None = None
    provenance: tuple[_Source, ...] | None = None

    def __post_init__(self) -> None:
        if self.kind in (None, "evidence") and not self.provenance:
            raise ValueError("provenance is missing; a citation needs a url and a locator")


class _Selected(Struct):
    record: _Record


class _Budget(Struct):
    truncated: bool
    reached_depth: int | None = None


class _Package(Struct):
    """What the checks and the budget read. A package may hold anything else too."""

    context_id: str
    question: str
    evidence_status: Literal["sufficient", "insufficient", "conflicting"]
    budget: _Budget
    selected: tuple[_Selected, ...]
    relationships: tuple[object, ...] | None = None

    def __post_init__(self) -> None:
        for name, uses in Counter(item.record.id for item in self.selected).items():
            if uses > 1:
                raise ValueError(f"selected: {name!r} is used twice; give each record its own id")


def gather_packages(
    inputs: Inputs, config: Config, settings: Evidence, cases: Mapping[str, Case]
) -> tuple[dict[str, str], dict[str, bytes]]:
    """The frozen path of each case's package, and the derived files among them."""
    named = {
        case.id: name for case in cases.values() if (name := _own_package(case, config, settings))
    }
    if not settings.declared and not named:
        return {}, {}
    packages = {case: inputs.read(name, f"case {case}") for case, name in named.items()}
    has_control = any(UNKNOWN_TERM in case.tags for case in cases.values())
    for case, name in named.items():
        admitted = admit(packages[case], name, settings)
        if has_control:
            _check_role(cases[case], name, admitted)
    paths = {case: INPUTS + name for case, name in named.items()}
    derived: dict[str, bytes] = {}
    if settings.corpus:
        where = f"{FILE}: evidence.corpus"
        names = _corpus_files(inputs.below(settings.corpus, where))
        corpus = {name: inputs.read(name, where) for name in names}
        unnamed = [case for case in cases.values() if case.id not in named]
        built = _build(corpus, partial(inputs.decode, encoding=config.encoding), settings, unnamed)
        for case, package in built.items():
            if not inputs.rebuilding:
                _check_not_stale(inputs.root, built_package(case), package)
            paths[case] = f"derived/{built_package(case)}"
            packages[case] = derived[paths[case]] = package
    if settings.compact:
        derived |= {f"derived/compact/{built_package(c)}": compress(p) for c, p in packages.items()}
    return paths, derived


def built_packages(design: Design) -> dict[str, bytes]:
    """The packages that come from the corpus, by case."""
    paths = {case: f"derived/{built_package(case)}" for case in design.cases}
    return {case: design.files[path] for case, path in paths.items() if path in design.files}


def write_packages(design: Design, root: Path) -> None:
    """Put the built packages where the researcher can read them, over earlier builds only."""
    from harness.kinds.evidence.builder.build import SCHEMA

    packages = {built_package(case): data for case, data in built_packages(design).items()}
    for name in packages:
        there = working_copy(root, name)
        if name in design.inputs or (there and SCHEMA.encode() not in there):
            raise InputError(
                f"{name}: a built package would replace this file of yours. Move it, or name it "
                "in its case's `package` column to send it as it is."
            )
    for name, data in packages.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(data)


@dataclass(frozen=True)
class PackageRow:
    """What one case's package holds and lacks, and its size in both forms."""

    case: str
    file: str
    built: bool
    status: str
    records: int
    bytes: int
    compact_bytes: int
    truncated: bool
    omissions: list[str]
    missing_evidence: list[str]
    conflicts: list[str]


def describe(design: Design) -> list[PackageRow]:
    return [_row(design, case, data) for case, data in _packages([design])]


def _row(design: Design, case: str, data: bytes) -> PackageRow:
    package, path = json.loads(data), design.resolved["packages"][case]
    built = not path.startswith(INPUTS)
    return PackageRow(
        case=case,
        file=built_package(case) if built else path.removeprefix(INPUTS),
        built=built,
        status=package["evidence_status"],
        records=len(package["selected"]),
        bytes=len(data),
        compact_bytes=len(compress(data)),
        truncated=package["budget"]["truncated"],
        omissions=declarations(package["budget"].get("omissions")),
        missing_evidence=declarations(package.get("missing_evidence")),
        conflicts=declarations(package.get("conflicts")),
    )


def _packages(designs: Sequence[Design]) -> list[tuple[str, bytes]]:
    """Each case that has a package, with it."""
    every = ((case, package_of(design, case)) for design in designs for case in design.cases)
    if found := [(case, data) for case, data in every if data]:
        return found
    raise InputError(
        f'{FILE}: no case has a package; add [evidence] with corpus = "FOLDER", '
        "or a `package` column"
    )


def declarations(listed: object) -> list[str]:
    """Each as a line of text. A package from elsewhere may give them in any shape."""
    lines = []
    for item in listed if isinstance(listed, list) else ():
        fields = item if isinstance(item, dict) else {}
        line = str(fields.get("message") or fields.get("code") or item)
        if (ids := fields.get("ids")) and isinstance(ids, list):
            line = f"{line.rstrip('.')}: {', '.join(map(str, ids))}"
        lines.append(line)
    return lines


def check(designs: Sequence[Design]) -> dict[str, int]:
    """Replay the packages of every manifest and expand their compact forms. Gives the counts."""
    packages = len(_packages(designs))
    replayed = expanded = 0
    for design in designs:
        try:
            replayed += replay(design)
            if (settings := settings_of(design)).compact:
                expanded += sum(
                    settings.sent_package(design, case) is not None for case in design.cases
                )
        except (InputError, VerificationError) as error:
            raise VerificationError(f"{folder_of(design.number)}: {error}") from None
    return {"replayed": replayed, "own": packages - replayed, "compact_forms": expanded}


def replay(design: Design) -> int:
    """Build every package again from the archived corpus, and give how many there are."""
    settings, frozen = settings_of(design), built_packages(design)
    if not settings.corpus:
        return 0
    top = settings.corpus.rstrip("/")
    names = _corpus_files([n for n in design.inputs if n == top or n.startswith(f"{top}/")])
    corpus = {name: design.inputs[name] for name in names}
    as_text = partial(decode_frozen, encoding=design.config.encoding)
    for case, package in _build(
        corpus, as_text, settings, [design.cases[c] for c in frozen]
    ).items():
        if package != frozen[case]:
            raise VerificationError(
                f"derived/{built_package(case)}: the archived corpus gives a different package"
            )
    return len(frozen)


def _own_package(case: Case, config: Config, settings: Evidence) -> str | None:
    """Outside an evidence study, a `package` column may well hold names of software."""
    name = case.cells.get(PACKAGE, "").strip()
    is_evidence = settings.declared or any(check.kind == "evidence" for check in config.checks)
    return name if name and (is_evidence or name.endswith(".json")) else None


def _check_role(case: Case, file: str, package: Json) -> None:
    """Once a study marks its control, a package of the user's own must fit its case too."""
    kinds = [item["record"].get("kind") or "evidence" for item in package["selected"]]
    if UNKNOWN_TERM in case.tags and kinds:
        raise InputError(
            f"{file}: case {case.id} is an {UNKNOWN_TERM} control, so its package must hold no "
            f"record, and this has {len(kinds)}; name an empty package, or take the tag off"
        )
    if UNKNOWN_TERM not in case.tags and "evidence" not in kinds:
        raise InputError(
            f"{file}: it holds no evidence record; name a package that does, or tag case "
            f"{case.id} {UNKNOWN_TERM} if it is a control"
        )


def _corpus_files(names: list[str]) -> list[str]:
    from harness.kinds.evidence.builder.corpus import is_corpus_file

    if chosen := [name for name in names if is_corpus_file(name)]:
        return chosen
    raise InputError(f"{FILE}: evidence.corpus: no Markdown, text or JSON Lines file is there")


def _build(
    files: dict[str, bytes], as_text: Decoder, settings: Evidence, cases: list[Case]
) -> dict[str, bytes]:
    from harness.kinds.evidence.builder.build import build_package
    from harness.kinds.evidence.builder.corpus import read_corpus

    corpus = read_corpus(files, settings, as_text)
    packages = {}
    for case in cases:
        if not (question := case.cells.get("question", "").strip()):
            raise InputError(f"case {case.id}: it needs a `question` or a `package` column")
        try:
            control = UNKNOWN_TERM in case.tags
            packages[case.id] = build_package(corpus, question, settings, control=control)
        except InputError as error:
            raise InputError(f"case {case.id}: {error}") from None
    return packages


def _check_not_stale(root: Path, name: str, package: bytes) -> None:
    """What the researcher has looked at must be what is sent."""
    seen = working_copy(root, name)
    if seen is not None and not same_but_for_line_endings(seen, package):
        raise InputError(
            f"{name}: the corpus now gives a different package. Run `harness evidence build`, or "
            "name the file in a `package` column to send it as it is."
        )


def admit(data: bytes, file: str, settings: Evidence) -> Json:
    """The package, if it has what the checks read and keeps to the study's budget.

    Its id and its own counts are labels: a package cut down from a larger one keeps the larger's.
    """
    try:
        package = _parsed(data)
        _check_budget(load(_Package, package, file), len(data), settings)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    return package


def _parsed(data: bytes) -> Json:
    try:
        package = strict_loads(data.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError:
        raise ValueError("its bytes go into the prompt, so save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"not valid JSON in UTF-8: {error}") from None
    if not isinstance(package, dict):
        raise ValueError("a package is one JSON object, with context_id, selected and budget")
    return package


def _check_budget(package: _Package, size: int, settings: Evidence) -> None:
    for what, used, limit in (
        ("bytes", size, settings.max_bytes),
        ("records", len(package.selected), settings.max_records),
        ("relationships", len(package.relationships or ()), settings.max_relationships),
        ("steps", package.budget.reached_depth or 0, settings.max_steps),
    ):
        if used > limit:
            raise ValueError(
                f"it has {used:,} {what} and the budget is {limit:,}; "
                f"make it smaller, or raise evidence.max_{what}"
            )
