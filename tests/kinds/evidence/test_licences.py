"""Retrieval from real documents: all of Debian's licence texts as one corpus."""

import json
from pathlib import Path

import pytest

from harness.kinds.evidence import Evidence
from harness.kinds.evidence.builder.build import build_package
from harness.kinds.evidence.builder.corpus import is_corpus_file, read_corpus

FOLDER = Path("/usr/share/common-licenses")
TIGHT = Evidence(corpus="licences", max_records=5, max_bytes=24_000)

# Each question, with the section that answers it and those that qualify it. Model-labelled.
QUESTIONS = [
    ("What patent licence does a contributor grant under MPL 2.0?", "MPL-2.0", "2.1 2.3"),
    ("Under GPL-3, may I convey verbatim copies of the source code?", "GPL-3", "4 5"),
    ("How may I redistribute a derivative work under the Apache License?", "Apache-2.0", "4"),
    ("When are my rights under GPL version 3 reinstated after a violation?", "GPL-3", "8"),
    ("Does GPL-3 let me forbid circumvention of technological measures?", "GPL-3", "3"),
    ("What does LGPL-3 require for conveying a Combined Work?", "LGPL-3", "4 1"),
    ("Who may publish new versions of the Mozilla Public License 2.0?", "MPL-2.0", "10.1 10.3"),
    ("Can I translate a manual that is under GFDL 1.3?", "GFDL-1.3", "8 4"),
    ("May I distribute only an executable under GPL-2, with a written offer?", "GPL-2", "3 1 2"),
    ("Does the CC0 waiver for a work cover trademark or patent rights?", "CC0-1.0", "4"),
]  # fmt: skip

pytestmark = pytest.mark.skipif(not (FOLDER / "MPL-2.0").exists(), reason="no licence texts here")


@pytest.fixture(scope="module")
def corpus():
    files = {f"licences/{path.name}": path.read_bytes() for path in FOLDER.iterdir()}
    assert all(map(is_corpus_file, files))
    return read_corpus(files, TIGHT)


@pytest.mark.parametrize(("question", "licence", "sections"), QUESTIONS)
def test_a_tight_budget_keeps_the_section_and_what_qualifies_it(
    corpus, question, licence, sections
):
    package = json.loads(build_package(corpus, question, TIGHT, control=False))
    records = {item["record"]["id"]: item["record"] for item in package["selected"]}
    assert package["budget"]["truncated"]
    for section in sections.split():
        assert f"{licence}#{section}" in records
        assert records[f"{licence}#{section}"]["text"] in (FOLDER / licence).read_text()


@pytest.mark.parametrize(
    ("licence", "first", "last"),
    [("Apache-2.0", 1, 9), ("Artistic", 1, 10), ("GFDL-1.3", 0, 11), ("GPL-2", 0, 12),
     ("GPL-3", 0, 17), ("LGPL-2.1", 0, 16), ("MPL-1.1", 1, 13), ("MPL-2.0", 1, 10)],
)  # fmt: skip
def test_each_numbered_section_is_found_once(corpus, licence, first, last):
    records = [r for r in corpus.records.values() if r.document.path == licence]
    numbers = [int(r.number) for r in records if r.number.isdigit() and "~" not in r.id]
    assert sorted(numbers) == list(range(first, last + 1))


def test_no_word_is_lost_or_repeated(corpus):
    for path in FOLDER.iterdir():
        held = " ".join(r.text for r in corpus.records.values() if r.document.path == path.name)
        words = [sorted(text.replace("*", " ").split()) for text in (held, path.read_text())]
        assert words[0] == words[1]
