"""The freeze: a draft becomes the first manifest, bound to a commit if one is named."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.errors import RefusedError
from harness.study import manifest, tries
from harness.study.commits import bind_sources, match_commit
from harness.study.design import Design, Registry
from harness.study.draft import drafted
from harness.study.frozen import check_no_record, is_frozen
from harness.study.seen import Past
from harness.study.settling import settle

_ALREADY = 'this study is frozen already; record a change with `harness amend --why "..."`'


@dataclass(frozen=True)
class Registration:
    """What a freeze or an amendment has to tell."""

    manifest_sha256: str
    notes: tuple[str, ...]


def freeze(
    root: Path,
    registry: Registry,
    commit: str | None = None,
    mode: manifest.Mode = "live",
    in_process: bool = False,
) -> Registration:
    if is_frozen(root):
        raise RefusedError(_ALREADY)
    check_no_record(root)
    with drafted(root, registry, rehearsing=mode == "rehearsal") as draft:
        commit = None if commit is None else match_commit(root, commit, draft)
        design, settled = settle_first(root, draft.design)
        described = manifest.describe(design, mode, in_process, commit, None)
        described = replace(
            described, tries=tries.disclose(root), sources=bind_sources(root, design, mode)
        )
        notes = (*draft.warnings, *tries.notes(described.tries, (), design), *settled)
        try:
            return Registration(manifest.write(root, design, described), notes)
        except OSError:
            if is_frozen(root):
                raise RefusedError(_ALREADY) from None
            raise


def settle_first(root: Path, draft: Design) -> tuple[Design, list[str]]:
    """Settle a study's first design, before which there can have been only tries."""
    tried = tries.tried_cases(tries.disclose(root))
    return settle(draft, Past({draft: tried} if tried else {}))
