"""Where files are split, and that no byte is lost."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.markdown import passages
from harness.study.variants import Part, Piece, cut


def split(text, how="headings", encoding="utf-8"):
    data = text if isinstance(text, bytes) else text.encode()
    return {p.title: data[p.start : p.end] for p in passages(data, "f.md", how, encoding)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# T\nx\n## A\na\n### B\nb\n## C\nc", {"A": "## A\na\n### B\nb\n", "C": "## C\nc"}),
        ("# A\n## a\n## b\n# B\n", {"A": "# A\n## a\n## b\n", "B": "# B\n"}),
        ("## A\n# Lone\nkept\n## B\n", {"A": "## A\n", "B": "## B\n"}),
        ("A\n===\na\n\nB  two\nlines\n===\n", {"A": "A\n===\na\n\n", "B two lines": ...}),
        ("## A\n```\n## no\n```\n~~~\n## no\n~~~\n    ## no\n## B ##\n", {"A": ..., "B": ...}),
        ("## A\n<!--\n## no\n-->\n> ## no\n\n- x\n\n  ## no\n## B\n", {"A": ..., "B": ...}),
        ("---\n# no\nname: x\n---\n## A\n## B\n", {"A": "## A\n", "B": "## B\n"}),
        ("+++\n# no\n# no\n+++\n## A\n## B\n", {"A": "## A\n", "B": "## B\n"}),
        ("## A\rx\r## B\r", {"A": "## A\rx\r", "B": "## B\r"}),
        ("## A\nx\u2028\x0c\x85## no\n## B\n", {"A": ..., "B": "## B\n"}),
        ("# Only\n## One\n", {}),
        ("", {}),
    ],
    ids=range(12),
)
def test_a_section_lies_under_the_highest_heading_that_occurs_twice(text, expected):
    found = split(text)
    assert list(found) == list(expected)
    for title, content in expected.items():
        assert content is ... or found[title] == content.encode()


def test_an_item_has_what_is_nested_in_it_and_not_the_gap_that_follows():
    text = (
        "Rules:\n- one\n  more\n  - inner\n\n- two\n\nAnd:\n\n1. three\n```\n- no\n```\n> - no\n-"
    )
    assert split(text, "items") == {
        "one more": b"- one\n  more\n  - inner\n",
        "two": b"- two\n",
        "three": b"1. three\n",
    }


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "codec", "named"),
    [
        (b"", "utf-8", "utf-8"),
        (codecs.BOM_UTF8, "utf-8", "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "utf-8"),
        (b"", "cp1252", "windows-1252"),
    ],
)
def test_a_cut_keeps_the_mark_the_encoding_and_the_line_endings(ending, mark, codec, named):
    first, second = f"## Café{ending}£1{ending}", f"## Thé{ending}€2"
    data = mark + (first + second).encode(codec)
    found = passages(data, "f.md", "headings", named)
    assert [each.title for each in found] == ["Café", "Thé"]
    parts = [Part(each.title, 0, (Piece("f.md", each.start, each.end),)) for each in found]
    assert cut(data, "f.md", parts[:1]) == mark + second.encode(codec)
    assert cut(data, "f.md", parts[1:]) == mark + first.encode(codec)


LINES = [
    "# a",
    "## b",
    "## é",
    "c",
    "===",
    "---",
    "```",
    "- d",
    "  - e",
    "1. f",
    "",
    " ",
    "-",
    "\tg",
]


@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n", "\r", ""]))),
    st.sampled_from(["headings", "items"]),
)
def test_passages_are_in_order_and_hold_the_files_own_bytes(lines, how):
    data = "".join(line + ending for line, ending in lines).encode()
    position = 0
    for passage in passages(data, "f.md", how, "utf-8"):
        assert position <= passage.start < passage.end
        assert data[passage.start : passage.end].decode() == passage.text
        position = passage.end
