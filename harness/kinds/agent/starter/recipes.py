"""How each common kind of project is set up and tested, as typed data: `recipes.toml`."""

import functools
from pathlib import Path

from harness.settings import Settings, load, parse_toml

_FILE = Path(__file__).with_name("recipes.toml")


class Recipe(Settings, frozen=True):
    """The keys of `[agent]` for one kind of project, and how to recognise that kind."""

    toolchain: str
    sources: tuple[str, ...]
    """Patterns for the files of its language."""
    marks: tuple[str, ...]
    """Patterns for files, of which such a project has at least one."""
    report: str
    setup: str = ""
    test: str = ""
    """This and `setup` are blank where they must be worked out from the project's manifest."""
    env: dict[str, str] = {}


class NodeManager(Settings, frozen=True):
    lock: str
    setup: str
    run: str
    """What goes before the name of one of the project's scripts."""


class NodeRunner(Settings, frozen=True):
    name: str
    start: str
    """A regular expression for the words that start it, in a project's script."""
    reporting: str
    """What replaces those words, as in `re.sub`, so that it also writes report.xml."""
    env: dict[str, str] = {}


class Recipes(Settings, frozen=True):
    other_languages: tuple[tuple[str, ...], ...]
    """Patterns for the files of each common language that has no recipe."""
    recipes: tuple[Recipe, ...]
    node_managers: tuple[NodeManager, ...]
    node_runners: tuple[NodeRunner, ...]


@functools.cache
def shipped_recipes() -> Recipes:
    return load(Recipes, parse_toml(_FILE.read_text("utf-8"), _FILE.name), _FILE.name)
