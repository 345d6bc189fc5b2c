"""How a kind of trial has a part in the report, and the templates that every part is made with."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, runtime_checkable
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape

from harness.analysis.rows import Cell, TrialRow, model_name
from harness.analysis.versions import Analysis
from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report import wording
from harness.study.frozen import Frozen
from harness.study.grid import Key

if TYPE_CHECKING:
    from jinja2 import Environment

Passage = tuple[str, str | None]
"""A title and its text. The text is quoted as it is, unless it came from `render`."""
Filters = Mapping[str, Collection[str]]
"""By the name of a filter, the values under which it finds a trial."""
Member = tuple[str, Key]
"""The title of a group, and a trial in it. Any hop of a chain stands for the chain."""


class Aside(str):
    """A passage's text that is folded away if it is long, such as a prompt."""


class TrialView(NamedTuple):
    """What a kind has to show of one trial, in the comparison or as an excerpt."""

    asked: Sequence[Passage] = ()
    """Above the prompt."""
    answer: Sequence[Passage] = ()
    """In place of the answer's text."""
    gist: str | None = None
    """In place of the start of the answer, while its row is closed."""
    flaw: str = ""
    """A few words that mark it in its row, and are counted over repeats."""
    ending: str | None = None
    """In place of "passed" or "failed", where the checks describe a trial and do not decide it."""
    filters: Filters = {}
    """The page offers the first beside its own main ones."""
    explains: Collection[str] = ()
    """The checks whose failures `answer` itself explains."""


class Line(NamedTuple):
    """A row of a table in the terminal."""

    cell: Cell
    columns: Json


class Section:
    """A kind overrides only what it has. Each is asked of every study, of its kind or not."""

    name: ClassVar[str] = ""
    """Its key in the summary and its place on the page, if it has figures."""
    additions: ClassVar[tuple[str, ...]] = ()
    """The kinds of addition that `verify` answers for."""
    descriptions: ClassVar[Mapping[str, str]] = {}
    """What each of its checks asks, by the check's name or kind."""
    figures: Any = None
    """A dataclass, which goes into the summary. None in a study that has nothing of its kind."""

    def __init__(self, analysis: Analysis) -> None:
        self.record = analysis.record

    @staticmethod
    def verify(record: Record) -> None:
        """Raise VerificationError unless what the kind has added to a record fits the rest."""

    def render(self, public: bool) -> str:
        """Its HTML, if it has figures. A public page holds no prompt or answer."""
        raise NotImplementedError

    def headlines(self, public: bool) -> dict[str, str]:
        """Return any further HTML that belongs among the page's first figures, by its name."""
        return {}

    def tables(self) -> dict[str, list[Line]]:
        """For the terminal, by title, if it has figures."""
        return {}

    def show(self, row: TrialRow) -> TrialView | None:
        """None for a trial that is not of its kind."""
        return None

    def groups(self) -> Iterable[Member]:
        """If it has figures: the trials behind each count that is `linked` with `among`."""
        return ()


@runtime_checkable
class HasSection(Protocol):
    @staticmethod
    def section() -> type[Section]:
        """It imports the section only now, as every command imports every kind."""


def last_attempt(record: Record, row: TrialRow) -> Attempt | None:
    """The one that the page shows: the trial's result, or else the latest that was lost."""
    key = row.trial.key
    return record.result(key) or next(reversed(record.attempts(key)), None)


def sections(frozen: Frozen) -> list[type[Section]]:
    return [kind.section() for kind in frozen.registry.kinds if issubclass(kind, HasSection)]


def render(package: str, name: str, /, **values: object) -> Markup:
    """Fill a file of the package's `templates/`. Every value is escaped.

    It may import the report's own templates, and use the classes in `report.css`.
    """
    return Markup(_environment(package).get_template(name).render(values))


def linked(text: object, cell: Cell | None = None, /, **filters: str | None) -> Markup:
    """A count that leads to its trials: those of the cell, if any, that the filters find.

    The page's script gives the link its address. So it stays plain text where there is no script,
    and on a published page, which lists no trials. `view.js` says what the filters are.
    """
    shown = wording.number(text) if isinstance(text, int) else text
    if text == 0 or getattr(text, "filters", None) == {}:
        return escape(shown)
    wanted = (place_of(cell) if cell else {}) | filters | getattr(text, "filters", {})
    given = {name: value for name, value in wanted.items() if value}
    query = urlencode(given, safe=" /[]", errors="backslashreplace", quote_via=quote)
    return Markup('<a data-view="{}">{}</a>').format(query, shown)


def place_of(cell: Cell) -> dict[str, str | None]:
    """The filters that find a cell's trials."""
    place = {name: getattr(cell, name) for name in ("phase", "block", "provider", "arm", "model")}
    return place | {"role": "added" if cell.added else "planned"}


@functools.cache
def _environment(package: str) -> "Environment":
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("harness.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(wording.FILTERS)
    made.globals.update(words=wording, model_name=model_name, linked=linked)
    return made
