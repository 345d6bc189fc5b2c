"""The one renderer of a diff: every file is named, and every cut is marked."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.kinds.agent.diff import between
from harness.kinds.agent.trees import PLAIN, File
from harness.record.changes import ChangedFile, Changes, Line, read_changes
from harness.reviewing.diffs import ON_THE_REPORT, Room, diff_html


def test_a_long_lock_file_hides_no_later_file_and_a_long_line_is_marked():
    written = {"a.lock": "pin\n" * 450, "<b>.py": "x" * 900 + "\n", "z.py": "<script>\n"}
    diff = between({}, {name: File(PLAIN, text.encode()) for name, text in written.items()})
    html = diff_html(read_changes(diff.decode()), ON_THE_REPORT, "changes.diff")
    assert re.findall(r"<b>(\S+) <small>(\S+)", html) == [
        ("&lt;b&gt;.py", "+1"),
        ("a.lock", "+450"),
        ("z.py", "+1"),
    ]
    assert "401 more characters not shown" in html and "+&lt;script&gt;" in html
    assert f"{450 - html.count('+pin')} more lines not shown" in html
    assert "The whole diff is in <code>changes.diff</code>" in html


@settings(max_examples=80)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=12), st.integers(0, 100))
def test_each_line_is_shown_or_counted_and_nothing_is_cut_needlessly(lengths, room):
    files = [ChangedFile(f"f{n}", [Line("added", "+x")] * size) for n, size in enumerate(lengths)]
    html = diff_html(Changes([], files), Room(room, 10), "changes.diff")
    shown, counted = html.count("+x"), sum(map(int, re.findall(r"(\d+) more line", html)))
    assert (html.count("<b>"), shown + counted) == (len(lengths), sum(lengths))
    assert shown <= room and (counted > 0) == (sum(lengths) > room) == ("whole diff" in html)
