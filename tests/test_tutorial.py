"""The tutorial's files and commands, in a shell, print what the page says that they do.

After a change to those messages, `PYTHONPATH=tests python tests/test_tutorial.py` prints the lot.
"""

import re
import tempfile
from pathlib import Path

import pytest

from releases import ROOT
from studies import Study
from transcripts import followed

PAGE = (ROOT / "docs/tutorial.md").read_text()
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
    study = Study(folder / "study")
    for name, text in re.findall(r"(?s)\n`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE):
        study.write(name, text)
    with study.live(model) as service:
        steps = followed(PAGE, study)
    assert f"in {len(service.requests)} short calls" in PAGE
    return steps


@pytest.mark.cli
def test_the_tutorial_goes_from_an_empty_folder_to_a_verified_result(tmp_path):
    for step in follow(tmp_path):
        assert step.is_as_shown(), str(step)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*follow(Path(scratch) / "it"), sep="")
