"""Running a `.j2` template, in Jinja's sandbox. Only `rendering` calls this, and only in a worker.

Jinja is set to refuse whatever would put the wrong text in a prompt without a word: an unknown
name, a loop over the letters of a cell, `int` of what is no number, and anything random.
"""

import functools
import json
import re
import resource
import secrets
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness.errors import InputError
from harness.study.checks.values import list_items
from harness.study.cpu import within_cpu_time
from harness.study.tables import column_name, excerpt
from harness.study.template import SHOTS, Reads

T = TypeVar("T")

_MOST_SECONDS = 5
_MOST_CHARACTERS = 10_000_000
_MOST_MEMORY = 2 << 30
_TAG_THEN_SPACES = re.compile(r"^([ \t]*\{[%#](?:(?![%#]\}).)*+[%#]\})[ \t]+(?=\r?$)", re.MULTILINE)
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)


def names_read(_: object, file: str, source: str, late: Collection[str]) -> Reads:
    """Refuses a template that uses one of the `late` names for more than placing it."""
    return _limited(file, "", _names_read, file, source, late)


def render(
    _: object,
    file: str,
    source: str,
    shots: Sequence[Mapping[str, str]],
    late: Collection[str],
    batch: Sequence[tuple[str, Mapping[str, str]]],
) -> list[list[str]]:
    """For each trial and its values, text and `late` names in turn, as `Template.of` takes them."""
    template, names = _limited(file, "", _compiled, source)
    mark = secrets.token_hex()  # which no value can hold
    fixed: dict[str, object] = {name: f"{mark}{name}{mark}" for name in late}
    if shots:
        fixed[SHOTS] = [_Row({name: _value(cell) for name, cell in s.items()}) for s in shots]

    def text(cells: Mapping[str, str]) -> str:
        values = {name: _value(cell) for name, cell in cells.items()} | fixed
        given = {name: values[column_name(name)] for name in names if column_name(name) in values}
        return "".join(_capped(template.generate(_FUNCTIONS | given)))

    return [_limited(file, f", for {trial}", text, cells).split(mark) for trial, cells in batch]


@functools.cache
def _compiled(source: str) -> tuple[jinja2.Template, set[str]]:
    tree = _SANDBOX.parse(source)
    return _SANDBOX.from_string(source), meta.find_undeclared_variables(tree)


def _names_read(file: str, source: str, late: Collection[str]) -> Reads:
    tree, outer = _SANDBOX.parse(source), _compiled(source)[1]
    for tag in tree.find_all(_OTHER_FILES):
        raise InputError(f"{file}, line {tag.lineno}: a template cannot use another file")
    uses = [node for node in tree.find_all(nodes.Name) if node.name in outer]
    placed = set(map(id, _placed(tree)))
    for node in (n for n in uses if column_name(n.name) in late and id(n) not in placed):
        raise InputError(
            f"{file}, line {node.lineno}: {node.name} is filled in after the template has run, so "
            f"write it only as {{{{ {node.name} }}}}, with no filter and outside any macro"
        )
    lines = {column_name(node.name): node.lineno for node in reversed(uses)}
    own = {node.name for node in uses if node.ctx == "store"} | _FUNCTIONS.keys()
    return Reads(lines, frozenset(map(column_name, own)))


def _placed(node: nodes.Node) -> Iterator[nodes.Node]:
    """What goes straight into the output, where the template can no longer change it."""
    if isinstance(node, nodes.Output):
        yield from node.nodes
    elif isinstance(node, nodes.Template | nodes.If | nodes.With) or (
        isinstance(node, nodes.For) and not node.recursive
    ):
        for child in node.iter_child_nodes():
            yield from _placed(child)


def _capped(pieces: Iterator[str]) -> Iterator[str]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > _MOST_CHARACTERS:
            raise ValueError(f"it writes more than {_MOST_CHARACTERS:,} characters, the limit")
        piece.encode()  # refuses half a character, which an escape can make
        yield piece


def _limited(file: str, trial: str, function: Callable[..., T], *arguments: object) -> T:
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    try:
        return within_cpu_time(_MOST_SECONDS, function, *arguments)
    except InputError:
        raise
    except Exception as error:
        steps = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == "<template>"]
        lines += [error.lineno] if isinstance(error, jinja2.TemplateSyntaxError) else []
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"{place}{trial}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    match error:
        case jinja2.TemplateSyntaxError():
            return f"this is not valid Jinja, which a name that ends in .j2 means: {error.message}"
        case TimeoutError():
            return f"the template ran for more than {_MOST_SECONDS} seconds, the limit"
        case MemoryError():
            return f"the template needs more than {_MOST_MEMORY >> 30} GiB of memory, the limit"
        case RecursionError():
            return "the template is nested too deeply, or a macro calls itself without end"
        case jinja2.exceptions.SecurityError():
            return "a template may not change its values, or reach into Python"
    words = {"_Text": "text", "_List": "list", "_Mapping": "mapping", "_Row": "shot"}
    said = re.sub(rf"(?:{__name__}\.)?({'|'.join(words)})\b", lambda m: words[m[1]], str(error))
    return excerpt(said, 200)[1:-1] if not said.isprintable() or len(said) > 200 else said


class _Text(str):
    def __iter__(self) -> NoReturn:
        raise TypeError(f"{excerpt(str(self))} is text, not a list")


class _Spelt:
    """Printed whole, it is the text that it was read from."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _List(_Spelt, list[Any]):
    pass


class _Mapping(_Spelt, dict[str, Any]):
    pass


class _Fraction(_Spelt, float):
    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


class _Row(dict[str, Any]):
    """A shot, whose columns may be named in any letter case."""

    def __missing__(self, name: str) -> Any:
        if not isinstance(name, str) or column_name(name) not in self:
            raise KeyError(name)
        return self[column_name(name)]


def _value(cell: str) -> object:
    """A list or mapping if the cell is one, and otherwise text: `007` is not 7."""
    if not (bare := cell.strip()).startswith(("[", "{")):
        return _Text(cell)
    try:
        parsed = json.loads(bare, parse_float=_Fraction)
    except (ValueError, RecursionError):
        if (parsed := list_items(bare)) is None:  # as pandas writes a list
            return _Text(cell)
    value = _List(parsed) if isinstance(parsed, list) else _Mapping(parsed)
    value.spelling = cell
    return value


def _printed(value: object) -> object:
    if isinstance(value, str | _Spelt | jinja2.Undefined):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=_unprintable)


def _unprintable(value: object) -> NoReturn:
    if isinstance(value, jinja2.StrictUndefined):
        value._fail_with_undefined_error()
    fix = "add () to call it" if callable(value) else "add |join or |list"
    raise TypeError(f"what this prints is not text; {fix}")


def _strictly(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's own `int` and `float` give 0 for what is no number, which would mean option A."""

    def strict(value: object, default: object = None, **more: object) -> object:
        if (number := convert(value, default, **more)) is None:
            raise ValueError(f"{excerpt(str(value))} is not a number")
        return number

    return strict


class _Sandbox(ImmutableSandboxedEnvironment):
    def preprocess(self, source: str, name: str | None = None, filename: str | None = None) -> str:
        """Spaces that nobody can see, after a tag on a line of its own, would keep that line."""
        return _TAG_THEN_SPACES.sub(r"\1", source)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A key named `items` or `values` comes before the method of that name."""
        if isinstance(obj, dict):
            with suppress(KeyError):
                return obj[attribute]
        return super().getattr(obj, attribute)


_SANDBOX = _Sandbox(
    undefined=jinja2.StrictUndefined,
    finalize=_printed,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Not as globals, so that a column with one of these names is seen to be read.
_FUNCTIONS = {name: _SANDBOX.globals[name] for name in ("range", "dict", "namespace")}
_FUNCTIONS["zip"] = functools.partial(zip, strict=True)
_SANDBOX.globals.clear()
del _SANDBOX.filters["random"]
for _name in ("int", "float"):
    _SANDBOX.filters[_name] = _strictly(_SANDBOX.filters[_name])
