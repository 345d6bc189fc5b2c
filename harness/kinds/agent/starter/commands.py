"""The `[agent]` table of a new study: how the project's dependencies are installed, and tested."""

import json

from harness.kinds.agent import Agent
from harness.kinds.agent.starter import node_projects, python_projects
from harness.kinds.agent.starter.recipes import Recipe, shipped_recipes
from harness.kinds.agent.trees import Tree, matches

_KNOWN = """\
[agent]
# `harness tasks setup` runs this with the network. Only the dependencies are kept, not the project.
setup = {setup}
# This runs with no network, after the agent has gone.
test = {test}
report = "{report}"
toolchains = ["{toolchain}"]
"""
_UNKNOWN = """\
[agent]
# Write the command that runs the tests. It has no network. If it can write JUnit XML, name that
# file in `report`, so that each test counts. Otherwise its exit code decides.
test = "echo 'Write the test command in study.toml.' >&2; exit 127"
# report = "report.xml"

# If the tests need packages, write the command that installs them into $HARNESS_INSTALLED, and the
# variables that lead there. `harness tasks setup` runs it. For Ruby, these might be:
# setup = 'BUNDLE_PATH="$HARNESS_INSTALLED/gems" bundle install'
# env = { BUNDLE_PATH = "$HARNESS_INSTALLED/gems" }

# If the language is not installed under /usr, name it here, and set HARNESS_TOOLCHAIN_RUBY to its
# folder.
# toolchains = ["ruby"]
"""


def recipe_for(files: Tree) -> Recipe | None:
    """Recognise a project by its files. Return None if its main language has no recipe here."""

    def count(sources: tuple[str, ...]) -> int:
        return sum(matches(path, sources) for path in files)

    shipped = shipped_recipes()
    fitting = (each for each in shipped.recipes if any(matches(p, each.marks) for p in files))
    recipe = max(fitting, key=lambda each: count(each.sources), default=None)
    if not recipe or max(map(count, shipped.other_languages)) > count(recipe.sources):
        return None
    if recipe.toolchain == "node":
        return node_projects.completed(recipe, files)
    if recipe.toolchain == "venv":
        return python_projects.completed(recipe, files)
    return recipe


def agent_table(files: Tree) -> str:
    if not (recipe := recipe_for(files)):
        return _UNKNOWN
    table = _KNOWN.format(
        setup=_as_toml(recipe.setup),
        test=_as_toml(recipe.test),
        report=recipe.report,
        toolchain=recipe.toolchain,
    )
    if recipe.env:
        variables = (f"{name} = {_as_toml(value)}\n" for name, value in recipe.env.items())
        table += f"\n[agent.env]\n{''.join(variables)}"
    return table


def advice(written: Agent) -> str:
    """Say what the user should know of the table that was just written."""
    if not written.setup:
        return (
            "This is not a kind of project whose commands are known. Write `test` in study.toml, "
            "and `setup` if the tests need packages, as the comments there explain."
        )
    return "\n    ".join(["Its tests will be run with:", *written.test.strip().splitlines()])


def _as_toml(text: str) -> str:
    """Write a command without escapes where TOML allows that, so that it is easy to edit."""
    is_plain = "'''" not in text and text.replace("\n", "").isprintable()
    if is_plain and any(character in text for character in '\n"\\'):
        return f"'''\n{text}\n'''"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
