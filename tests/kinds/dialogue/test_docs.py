import re

import pytest

from releases import ROOT
from studies import Study

pytestmark = pytest.mark.slow


def test_the_study_on_the_page_is_short_and_runs(tmp_path):
    page = (ROOT / "docs/dialogues.md").read_text()
    files = dict(re.findall(r"(?s)\n`([\w.]+)`:\n\n```\w+\n(.*?)```", page))
    assert len(files) == 4 and sum(text.count("\n") for text in files.values()) < 60
    study = Study(tmp_path / "tidy")
    for name, text in files.items():
        study.write(name, text)
    study("rehearse", "--no-cli", "--out", tmp_path / "out")
    receipts = Study(tmp_path / "out").receipts()
    told = {(r["about"]["case"], r["outcome"], r["turns"]) for r in receipts}
    assert told == {("safe", "deleted", 1), ("risky", "kept", 2)}
    assert [r["checks"]["right"]["passed"] for r in receipts] == [True] * 4
