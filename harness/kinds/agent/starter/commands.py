"""The `[agent]` table of a new study: how the project's tests are run."""

from harness.kinds.agent.trees import Tree

_TABLE = """\
[agent]
# Any command that writes JUnit XML will do. It has no network, so it can install nothing.
test = "{path}python3 -m pytest --continue-on-collection-errors --junitxml=report.xml"
report = "report.xml"
# Set HARNESS_TOOLCHAIN_VENV to a folder with the project's dependencies, but not the project.
toolchains = ["venv"]
"""


def agent_table(files: Tree) -> str:
    in_src = any(path.startswith("src/") for path in files)
    return _TABLE.format(path="PYTHONPATH=src " if in_src else "")
