"""`.j2` templates are run once, for the freeze, which keeps what they wrote.

Calls, reports and verification read that text back through `template.Rendered`, and so never run
a template. What the harness supplies (`previous`, `package`, `schema`) stays in the text as a
plain placeholder: a hop's `previous` does not exist yet, and a package must be sent as it is.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from harness.canonical import Json
from harness.errors import InputError
from harness.settings import nearest
from harness.study.config import FILE
from harness.study.design import SCHEMA, Design
from harness.study.tables import header_hint
from harness.study.template import SHOTS, Reads, text_key
from harness.study.worker import Worker

_MOST_BYTES = 1 << 20
_MOST_CHARACTERS_IN_ALL = 200_000_000
_BATCH = 20
_SECONDS_FOR_A_BATCH = 240  # each text has a shorter limit of its own


def is_jinja(file: str) -> bool:
    return file.lower().endswith(".j2")


class Renderer(ExitStack):
    """It starts a worker, and loads Jinja, only if it is given a template."""

    def __init__(self) -> None:
        super().__init__()
        self._worker = self.enter_context(Worker(_SECONDS_FOR_A_BATCH))
        self._sources: dict[str, str] = {}
        self._written = 0
        self.optional: set[str] = set()
        """Of the names that its templates read, those that need no column."""

    def add(self, file: str, source: str) -> list[str]:
        """Gives the names that the template reads."""
        if len(source.encode()) > _MOST_BYTES:
            raise InputError(f"{file}: this is past the limit of 1 MiB for a template; shorten it")
        self._sources[file] = source
        reads = self._reads(file, late=[])
        self.optional |= reads.optional
        return list(reads.lines)

    def _reads(self, file: str, late: Sequence[str]) -> Reads:
        from harness.study.jinja import names_read

        return self._worker.run(file, None, names_read, file, self._sources[file], late)

    def render(self, design: Design, shots: Sequence[Mapping[str, str]]) -> Json:
        """The content of `derived/prompts.json`, which is empty if there is no template."""
        return {file: self._render(file, design, shots) for file in self._sources}

    def _render(self, file: str, design: Design, shots: Sequence[Mapping[str, str]]) -> Json:
        from harness.study.jinja import render

        trials = [t for t in design.distinct_trials if file in design.config.templates(t.arm)]
        given = {name for trial in trials for name in design.values(trial)}
        late = [name for kind in design.kinds for name in kind.supplies]
        late += [SCHEMA] if design.config.schema and SCHEMA not in given else []
        if shots and SHOTS in given:
            raise InputError(f"{FILE}: shots: a column or variable has that name too; rename it")
        reads = self._reads(file, late)
        if trials:
            _vet_names(file, reads, {*given, *late, *([SHOTS] if shots else [])}, design)
        wanted: dict[str, tuple[str, dict[str, str]]] = {}
        for trial in trials:
            values = design.values(trial)
            read = {name: values[name] for name in reads.lines if name in values}
            wanted.setdefault(text_key(reads.lines, values), (f"the trial {trial.id}", read))
        texts, waiting = [], list(wanted.values())
        for start in range(0, len(waiting), _BATCH):
            job = file, self._sources[file], shots, late, waiting[start : start + _BATCH]
            texts += (batch := self._worker.run(file, None, render, *job))
            self._written += sum(len(piece) for text in batch for piece in text)
            if self._written > _MOST_CHARACTERS_IN_ALL:
                raise InputError(
                    f"{file}: the study's templates write more than {_MOST_CHARACTERS_IN_ALL:,} "
                    "characters in all, which is the limit; use `sample`, or fewer shots"
                )
        return {"names": reads.lines, "texts": dict(zip(wanted, texts, strict=True))}


def _vet_names(file: str, reads: Reads, known: set[str], design: Design) -> None:
    """Even in a branch that no case takes, since a later case might."""
    for name in sorted(reads.lines.keys() - known - reads.optional):
        cells = next(iter(design.cases.values())).cells
        hint = nearest(name, sorted(known)) + header_hint(design.config.cases, cells, reads.lines)
        if name == SHOTS:
            hint = f"add a [shots] table to {FILE}"
        raise InputError(
            f"{file}, line {reads.lines[name]}: {name} is not a column or variable; {hint}"
        )
