"""The recipes of docs/datasets.md, run from the page's own text."""

import re
from pathlib import Path

import pytest

from studies import CLAUDE, Study

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
SECTIONS = {part.partition("\n")[0]: part for part in PAGE.split("\n## ")[1:-1]}
# A reply that the scripted model gives to every case, and the one case for which it is right.
REPLIES = {
    "Word problems with worked solutions": ("3 trays of 12 make 36.\n#### 36", "1"),
    "Multiple choice, with no header row": ("A is a gas. Answer: B", "1"),
    "Multiple choice, with a list of options and an index": ("Answer: A", "2"),
    "Multiple choice, with labelled options": ("Answer: C", "sun"),
    "Competition mathematics": (r"The side is $\boxed{\sqrt{12}}$.", "2"),
}


@pytest.mark.parametrize("title", SECTIONS)
def test_a_recipe_sends_what_the_page_shows_and_grades_rightly(title, tmp_path):
    study, section = Study(tmp_path / "study"), SECTIONS[title]
    for file, text in re.findall(r"^`([\w.]+)`\n\n```\w+\n(.*?)^```", section, re.M | re.S):
        study.write(file, text)
    trial, sent = re.search(r"--prompt (\w+)` prints:\n\n```text\n(.*?)```", section, re.S).groups()
    assert study("plan", "--prompt", trial).out == sent
    reply, right = REPLIES[title]
    study.script(f"return {reply!r}").stage().sweep("--provider", CLAUDE)
    grades = {each["trial"]: each["checks"]["correct"]["passed"] for each in study.receipts()}
    assert len(grades) == 2
    assert [trial for trial, passed in grades.items() if passed] == [right]
