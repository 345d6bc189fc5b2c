"""How a kind of trial has a part in the report, and the templates that every part is made with."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from harness.analysis.rows import Cell, model_name
from harness.analysis.versions import Analysis
from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.record import Record
from harness.report import wording
from harness.study.frozen import Frozen

if TYPE_CHECKING:
    from jinja2 import Environment

Passage = tuple[str, str | None]
"""A title and its text, in the page's list of trials."""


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

    def tables(self) -> dict[str, list[Line]]:
        """For the terminal, by title, if it has figures."""
        return {}

    def passages(self, attempt: Attempt) -> Iterable[Passage]:
        """What the list of trials shows in place of an attempt's answer."""
        return ()


@runtime_checkable
class HasSection(Protocol):
    @staticmethod
    def section() -> type[Section]:
        """It imports the section only now, as every command imports every kind."""


def sections(frozen: Frozen) -> list[type[Section]]:
    return [kind.section() for kind in frozen.registry.kinds if issubclass(kind, HasSection)]


def render(package: str, name: str, /, **values: object) -> str:
    """Fill a file of the package's `templates/`. Every value is escaped.

    It may import the report's own templates, and use the classes in `report.css`.
    """
    return _environment(package).get_template(name).render(values)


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
    made.globals.update(words=wording, model_name=model_name)
    return made
