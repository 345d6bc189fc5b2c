"""A file as lines of text, and the lines that a change adds to it."""

import difflib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.kinds.agent.trees import LINK, File, matches

CODE_SUFFIXES = frozenset(
    {".py", ".pyi", ".pyx", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue"}
    | {".svelte", ".go", ".rs", ".java", ".kt", ".scala", ".groovy", ".rb", ".php", ".cs", ".swift"}
    | {".c", ".h", ".cc", ".cpp", ".hpp", ".m", ".dart", ".ex", ".exs", ".lua", ".pl", ".r", ".jl"}
    | {".sh", ".bash", ".zig", ".hs", ".ml", ".clj", ".erl"}
)
CHANGELOGS = (
    *("CHANGELOG*", "CHANGES*", "NEWS*", "HISTORY*", "changelog.d", "changelog", ".changeset"),
    *("newsfragments", "news"),
)
PROSE_SUFFIXES = frozenset({".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt"})
_DATA_SUFFIXES = frozenset(
    {".yaml", ".yml", ".xml", ".csv", ".tsv", ".txt", ".out", ".po", ".properties", ".sql", ".html"}
    | {".j2", ".jinja", ".jinja2", ".hbs", ".ejs", ".erb", ".mustache", ".tmpl", ".tpl"}
)
_NOT_DATA = (".*", "doc", "docs", "*lock*", "*requirements*", "README*", "LICENSE*", *CHANGELOGS)
_MOST_BYTES = 1 << 20
_WORD = re.compile(r"\w+")


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def is_code(path: str) -> bool:
    return suffix(path) in CODE_SUFFIXES


def is_data(path: str) -> bool:
    """Say whether a file is a template or the like, whose texts stand in it without quotes."""
    return suffix(path) in _DATA_SUFFIXES and not matches(path, _NOT_DATA)


def is_script(path: str) -> bool:
    """Say whether a file is JavaScript or TypeScript."""
    return bool(re.fullmatch(r"\.[cm]?[jt]sx?", suffix(path)))


def is_coined(word: str) -> bool:
    """Say whether a word is spelt as only code would spell it."""
    return bool(re.search(r"_|[a-z][A-Z]|[A-Za-z]\d", word))


def text_of(file: File | None) -> str:
    """Return a file's text for searching. A link, a binary file or a huge one has none."""
    if file is None or file.mode == LINK or len(file.data) > _MOST_BYTES or b"\0" in file.data:
        return ""
    return file.data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def wording(text: str) -> str:
    """Return a text's words with one space around each, so that `in` finds only whole words."""
    return f" {' '.join(_WORD.findall(text))} "


_wording_of = functools.lru_cache(maxsize=4096)(lambda file: wording(text_of(file)))


def wording_of(files: Mapping[str, File]) -> str:
    """Return the words of some files and of their paths. No phrase runs from one into the next."""
    return "\n".join(f"{wording(path)}\n{_wording_of(file)}" for path, file in files.items())


class Edit(NamedTuple):
    """One file before and after a change."""

    path: str
    old: str
    new: str
    added: frozenset[int]
    """The lines of `new` that are not in `old`, counted from 0."""
    cuts: frozenset[int]
    """The lines of `new` after which some of `old` were only taken out."""

    @property
    def added_lines(self) -> list[str]:
        return [line for at, line in enumerate(self.new.split("\n")) if at in self.added]

    def touches(self, lines: range) -> bool:
        """Say whether anything was added among some lines of `new`, or taken out between them."""
        return not (self.added.isdisjoint(lines) and self.cuts.isdisjoint(lines[:-1]))


def edits(
    before: Mapping[str, File], written: Mapping[str, File], deleted: Iterable[str] = ()
) -> Iterator[Edit]:
    """Compare each written file with what it was. A new one may be a deleted one, renamed."""
    gone = [text_of(before.get(path)) for path in deleted]
    for path, file in written.items():
        new = text_of(file)
        old = text_of(before[path]) if path in before else _renamed_from(new, gone)
        if file != before.get(path):
            yield Edit(path, old, new, *_compared(old, new))


def _renamed_from(new: str, gone: Iterable[str]) -> str:
    lines = set(new.split("\n"))
    shared = {text: len(lines.intersection(text.split("\n"))) for text in gone}
    return max(
        (t for t in shared if 2 * shared[t] > len(lines)), key=shared.__getitem__, default=""
    )


@functools.lru_cache(maxsize=256)
def _compared(old: str, new: str) -> tuple[frozenset[int], frozenset[int]]:
    """A line whose indentation alone has changed is not new."""
    before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
    added: set[int] = set()
    cuts = set()
    for what, _, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if what == "delete":
            cuts.add(start - 1)
        elif what != "equal":
            added.update(at for at in range(start, end) if after[at])
    return frozenset(added), frozenset(cuts)
