"""The tutorial's files and commands, in a shell, print what the page says that they do.

After a change to those messages, `PYTHONPATH=tests python tests/test_tutorial.py` prints the lot.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from releases import ROOT
from studies import Study

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE)
MISCOUNTED = {"strawberry", "mississippi", "divisibility", "referrer", "beekeeper", "onomatopoeia"}


def model(seen):
    word, letter = (re.search(each, seen.prompt)[1] for each in ('"(.+)"', r"the letter (\w)\b"))
    count, spells = word.count(letter), seen.prompt.startswith("Spell")
    if not spells and word in MISCOUNTED:
        count -= 1
    working = f"{'-'.join(word)}. " if spells else ""
    if "End your answer" in seen.prompt:
        return f"{working}The count is {count}."
    return f"{working}It is {count} of the {len(word)} letters."


def follow(folder):
    """What each command prints."""
    study = Study(folder / "study")
    for name, text in re.findall(r"(?s)\n`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE):
        study.write(name, text)
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf '\\0'\n" for command, _ in STEPS)
    with study.live(model) as service:
        path = f"{Path(sys.executable).parent}{os.pathsep}{study.env['PATH']}"
        env = study.env | {"PATH": path}
        printed = subprocess.check_output(["sh", "-c", script], cwd=study.root, env=env, text=True)
    assert f"in {len(service.requests)} short calls" in PAGE
    return [re.sub(r"(?m) +$", "", each) for each in printed.split("\0")[:-1]]


@pytest.mark.cli
def test_the_tutorial_goes_from_an_empty_folder_to_a_verified_result(tmp_path):
    matches = doctest.OutputChecker().check_output
    for (command, shown), printed in zip(STEPS, follow(tmp_path), strict=True):
        assert matches(shown, printed, doctest.ELLIPSIS), f"$ {command}\n{printed}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for (command, _), printed in zip(STEPS, follow(Path(scratch) / "it"), strict=True):
            print(f"$ {command}\n{printed}", end="")
