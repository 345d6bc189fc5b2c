"""The page's templates. Every value put into one is escaped."""

import functools

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from harness.analysis.rows import model_name
from harness.report import wording


@functools.cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(wording.FILTERS)
    made.globals.update(words=wording, model_name=model_name)
    return made


def template(name: str) -> Template:
    """A file of `templates/`. `report.css` there lists the classes that a section may use."""
    return environment().get_template(name)
