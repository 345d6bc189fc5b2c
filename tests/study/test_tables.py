import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.study.tables import column_name, read_table

EXPECT = {"question", "expected"}
GRID = [["id", "question", "expected"], ["007", 'Café, "or";\ntea?', "NA"], ["b", "{{x}}", "1.50"]]
CASES = [dict(zip(GRID[0], row, strict=True)) for row in GRID[1:]]
SHEET = "xl/worksheets/sheet1.xml"
quick = settings(derandomize=True, deadline=None, max_examples=60)


def delimited(grid=GRID, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(grid)
    return out.getvalue()


def workbook(grid=GRID, edit=lambda sheet: None, **others):
    book = openpyxl.Workbook()
    for sheet, rows in [
        (book.active, grid),
        *((book.create_sheet(n), r) for n, r in others.items()),
    ]:
        for row in rows:
            sheet.append(row)
    edit(book.active)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def patched(data, old, new, part=SHEET):
    out = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as a,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as b,
    ):
        assert old in a.read(part)
        for name in a.namelist():
            b.writestr(name, a.read(name).replace(old, new, 1) if name == part else a.read(name))
    return out.getvalue()


def read(data, file="c.csv", expect=EXPECT, **options):
    data = data.encode() if isinstance(data, str) else data
    return read_table(data, file, expect=expect, **options)


def cells(table):
    return [row.cells for row in table.rows]


def test_column_name():
    assert column_name(" Expected \xa0Answer\n") == "expected_answer"
    assert column_name("\ufeffCAFE\u0301") == "café"


CLEAN = {
    "plain.csv": delimited(),
    "bom.CSV": delimited().encode("utf-8-sig"),
    "crlf.csv": delimited().replace("\n", "\r\n"),
    "cr.csv": delimited().replace("\n", "\r"),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "commas.tsv": delimited(),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "declared.csv": "sep=^\r\n" + delimited(delimiter="^"),
    "header.csv": delimited([[" ID", "Question ", "EXPECTED"], *GRID[1:]]),
    "empty-rows.csv": delimited([[], GRID[0], ["", " ", ""], *GRID[1:], []]),
    "empty-columns.csv": delimited([["", *row[:2], "", row[2], ""] for row in GRID]),
    "list.json": json.dumps(CASES, indent=2),
    "list.jsonl": json.dumps(CASES),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, CASES)),
    "lines.json": "\n".join(map(json.dumps, CASES)).encode("utf-16"),
    "lines.jsonl.gz": gzip.compress("\n".join(map(json.dumps, CASES)).encode(), mtime=0),
    "parts.CSV.GZ": b"".join(
        gzip.compress(row.encode(), mtime=0) for row in delimited().partition("\n")
    ),
    "plain.xlsx": workbook(),
    "offset.xlsx": workbook([[], *([None, *row] for row in GRID)], Blank=[]),
    "wrong-size.xlsx": patched(workbook(), b'ref="A1:C3"', b'ref="A1"'),
}


@pytest.mark.parametrize("expect", [EXPECT, ()], ids=["hinted", "unhinted"])
@pytest.mark.parametrize("file", CLEAN)
def test_every_form_gives_the_same_table(file, expect):
    table = read(CLEAN[file], file, expect)
    assert (table.columns, cells(table), table.warnings) == (tuple(GRID[0]), CASES, ())


WARNED = {
    "title.csv": ("Cases, v2\n\n" + delimited(delimiter=";"), "row 1: skipped as a title"),
    "metadata.csv": ("By,me,\nOn,Monday,\n" + delimited(), "row 1 and 1 more: skipped"),
    "index.csv": (delimited([[n, *r] for n, r in zip(["", 0, 1], GRID, strict=True)]), "numbers"),
    "spaced.csv": (
        'id, question, expected\n007, "Café, ""or"";\ntea?", NA\nb,"{{x}}", 1.50',
        "spaces after each delimiter",
    ),
    "wrapped.json": (json.dumps({"version": 2, "cases": CASES}), "under 'cases'"),
    "title.xlsx": (workbook([["Cases"], [], *GRID]), "row 1: skipped as a title"),
    "notes.xlsx": (workbook([["Read me"]], Data=GRID), "sheet 'Data': the only sheet"),
    "hidden.xlsx": (patched(workbook(), b'<row r="3"', b'<row r="3" hidden="1"'), "row 3: hidden"),
}


@pytest.mark.parametrize("file", WARNED)
def test_a_guess_comes_with_a_warning(file):
    data, message = WARNED[file]
    table = read(data, file)
    assert cells(table) == CASES
    assert [message in warning for warning in table.warnings] == [True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,c,d\n\n,Source:,me,", "row 4: read as a row"),
        (",,,kg\na,b,c,d", "row 2: 'question' is empty"),
        ("a,b,c", "row 2: fewer cells"),
        ("a,b ,c,d", "row 2: a cell starts or ends with a space"),
    ],
)
def test_a_doubtful_row_is_kept_with_a_warning(rows, message):
    assert message in "\n".join(read("id,question,expected,note\n" + rows).warnings)


def test_places_are_those_of_the_editor():
    def places(file):
        return [row.place.removeprefix(f"{file}, ") for row in read(CLEAN[file], file).rows]

    assert places("plain.csv") == ["row 2", "row 3 (line 4)"]
    assert places("declared.csv") == ["row 2 (line 3)", "row 3 (line 5)"]
    assert places("lines.jsonl") == ["line 1", "line 3"]
    assert places("list.json") == ["item 1", "item 2"]
    assert places("offset.xlsx") == ["sheet 'Sheet', row 3", "sheet 'Sheet', row 4"]


@pytest.mark.parametrize(
    ("file", "text", "values"),
    [
        ("c.csv", 'question\na;b\n"c, d"\ne|f', ["a;b", "c, d", "e|f"]),
        ("c.tsv", "question\na, b\nc, d", ["a, b", "c, d"]),
        ("c.csv", "My cases\nQuestion\na\nquestion", ["a", "question"]),
        ("c.csv", 'question\n5" nail\na\u2028b\x85c', ['5" nail', "a\u2028b\x85c"]),
        ("c.jsonl", '{"question": "a\u2028b"}', ["a\u2028b"]),
    ],
)
def test_one_column(file, text, values):
    assert cells(read(text, file)) == [{"question": value} for value in values]


def test_json_values_keep_their_spelling():
    text = '[{"a": 1.50, "b": 1E3, "c": null, "d": true, "E": {"Z": [1.0, "é\\r\\n", null]}}'
    first, second = cells(read(text + ', {"f": -0}]', "c.json"))
    assert list(first.values()) == ["1.50", "1E3", "", "true", '{"Z":[1.0,"é\\r\\n",null]}', ""]
    assert second == dict.fromkeys("abcde", "") | {"f": "-0"}


@pytest.mark.slow
def test_real_sizes():
    long = "word, word; " * 180_000
    assert cells(read(delimited([["id", "question"], ["a", long]], "\t")))[0]["question"] == long
    assert len(read("id,question\n" + "a,b\n" * 100_000).rows) == 100_000


@pytest.mark.slow
@pytest.mark.parametrize("file", ["c.csv", "c.tsv", "c.jsonl"])
def test_commas_inside_a_cell_do_not_count_as_cells(file):
    numbers = "1," * 125_000
    row = {
        "c.csv": f'a,"{numbers}"',
        "c.tsv": f"a\t{numbers}",
        "c.jsonl": f'{{"question": "{numbers}"}}',
    }
    header = {"c.csv": "id,question\n", "c.tsv": "id\tquestion\n", "c.jsonl": ""}
    table = read(header[file] + f"{row[file]}\n" * 170, file)
    assert [row["question"] == numbers for row in cells(table)] == [True] * 170


REFUSED = {
    "header.csv": ("id,Question,question \n1,2,3", "row 1: the column 'question' appears twice"),
    "wide.csv": ("id,question\n1,a\n2,b,c", "row 3: this row has more cells .* cell 3 holds 'c'"),
    "all-wide.csv": ("question\nWhy, then?\nHow, now?", "row 2: this row has more cells"),
    "unnamed.csv": ("id,,question\n1,x,a", "row 2: this row has more cells .* cell 2 holds 'x'"),
    "short.csv": ("id,question,expected\n1,two\nlines,a", "row 2: .* before the column 'expected'"),
    "open.csv": ('id,question\n1,"a\n2,b\n', "row 2: .*not closed"),
    "reopened.csv": ('id,question\n1,"a\n2,"b"\n', "row 2: .*not closed"),
    "joined.csv": ("id,question\n1,a\n\ufeffid,question\n2,b", "row 3: the header is repeated"),
    "header-only.csv": ("id,question\n", "no rows"),
    "invisible.csv": ("\u200b\n0\n1", "no rows"),
    "empty.csv": ("", "no rows"),
    "empty.json": ("[]", "no rows"),
    "empty.xlsx": (workbook([]), "no rows"),
    "twice.json": ('[{"a": 1}, {"a": 1, "a": 2}]', "item 2: the column 'a' appears twice"),
    "inner.jsonl": ('{"a": 1}\n{"a": {"b": 1, "b": 2}}', "line 2: the key 'b' appears twice"),
    "cut.jsonl": ('{"a": 1\n{"a": 2}', "line 2, column 1: .* starts on line 1"),
    "nan.json": ('[{"a": NaN}]', "item 1: NaN"),
    "half.json": ('[{"a": "\\ud800"}]', "item 1: 'a' holds half"),
    "strings.json": ('["a"]', "item 1: a row must be an object"),
    "columns.json": ('{"question": {"0": "a"}, "id": {"0": "b"}}', "not rows"),
    "splits.json": ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "more than one list"),
    "deep.json": ('[{"a":' + "[" * 101 + "]" * 101 + "}]", "item 1: .*100 levels"),
    "deeper.json": ("[" * 500_000, "line 1: .*100 levels"),
    "rows.json": ("[" + "0," * 1_048_576 + "0]", "1,048,576 rows"),
    "columns.csv": ("a," * 1001 + "\n1", "1,000 columns"),
    "cells.csv": ("," * 20_000_001, "10,000,000 cells"),
    "values.json": ('[{"a": [' + "0," * 20_000_001 + "0]}]", "20,000,000 JSON values"),
    "plain.csv.gz": (delimited(), "not packed with gzip"),
    "packed.csv": (gzip.compress(b"a"), "Add .gz"),
    "cut.csv.gz": (gzip.compress(delimited().encode())[:-9], "cut short"),
    "bomb.csv.gz": (gzip.compress(b"a" * (1 << 20)) * 257, "256 MiB when unpacked"),
    "nameless.gz": (gzip.compress(b"a"), "as in data.jsonl.gz"),
    "cases.zip": ("", "Unpack it"),
    "old.xls": ("", "Save As"),
    "open.ods": ("", "Save As"),
    "apple.numbers": ("", "Export To"),
    "locked.xlsx": (b"\xd0\xcf\x11\xe0", "password"),
    "text.xlsx": (delimited(), "name it .csv"),
    "book.csv": (workbook(), "name it .xlsx"),
    "cut.xlsx": (workbook()[:-99], "damaged"),
    "order.xlsx": (patched(workbook(), b'<row r="3"', b'<row r="1"'), "out of order"),
    "far.xlsx": (patched(workbook(), b'<row r="3"', b'<row r="999999999"'), "1,048,576 rows"),
    "bomb.xlsx": (patched(workbook(), b"<row", b" " * (17 << 20) + b"<row"), "200 times"),
    "formula.xlsx": (workbook([["question"], ["=1+1"]]), "cell A2: a formula has no saved result"),
    "sheets.xlsx": (workbook(Copy=GRID), r"several sheets \('Sheet', 'Copy'\)"),
}


@pytest.mark.slow
@pytest.mark.parametrize("file", REFUSED)
def test_refusals_name_the_place_and_cause(file):
    data, message = REFUSED[file]
    with pytest.raises(InputError, match=f"^{file}.*{message}"):
        read(data, file)


def test_a_sheet_by_name():
    data = workbook([["question"], ["other"]], Main=GRID)
    assert cells(read(data, "c.xlsx", sheet="main")) == CASES
    with pytest.raises(InputError, match=r"no sheet 'x'\. Name one of 'Sheet', 'Main'"):
        read(data, "c.xlsx", sheet="x")
    with pytest.raises(InputError, match="only a workbook has sheets"):
        read(delimited(), sheet="x")


MOMENT = datetime(2031, 3, 2, 21, 5, 9)


@pytest.mark.parametrize(
    ("value", "code", "text", "doubt"),
    [
        (0.1 + 0.2, "General", "0.3", None),
        (-4.0, "@", "-4", None),
        (7, "[Red]@", "7", None),
        (True, "General", "TRUE", None),
        (7, "000", "007", None),
        (0.125, "0.0%", "12.5%", None),
        (0.125, "0.00", "0.13", "rounds"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50", None),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)", None),
        (5, "0.0#\\ [$€-407]", "5.0 €", None),
        (12300, "0.00E+00", "1.23E+04", None),
        (0.5, "# ?/?", "0.5", "not supported"),
        (5551234, "000-0000", "5551234", "not supported"),
        (1234567890123456, "General", "1234567890123456", "15 digits"),
        (date(2031, 3, 2), "dd/mm/yyyy", "02/03/2031", None),
        (date(2031, 3, 2), "mm-dd-yy", "2031-03-02", "depends on the computer"),
        (date(2031, 3, 2), "[$-407]mmmm", "2031-03-02", "not supported"),
        (MOMENT, "[$-409]ddd d mmm yy h:mm AM/PM;@", "Sun 2 Mar 31 9:05 PM", None),
        (time(0, 5, 9), "mm:ss", "05:09", None),
        (timedelta(hours=26), "[h]:mm:ss", "26:00:00", None),
        ("#N/A", "General", "#N/A", "spreadsheet error"),
        ("a_x000D_\nb", "General", "a\nb", None),
    ],
)
def test_a_workbook_cell_arrives_as_displayed_or_with_a_warning(value, code, text, doubt):
    data = workbook([["question"], [value]], lambda s: setattr(s["A2"], "number_format", code))
    table = read(data, "c.xlsx")
    assert cells(table) == [{"question": text}]
    assert [doubt in w and "cell A2" in w for w in table.warnings] == ([True] if doubt else [])


def test_a_formula_gives_its_saved_result():
    data = patched(workbook([["question"], ["=1+1"]]), b"</f><v", b"</f><v>2</v><x")
    table = read(data, "c.xlsx")
    assert cells(table) == [{"question": "2"}]
    assert "cell A2: a formula" in table.warnings[0]


def test_merged_cells_reach_each_of_their_rows():
    data = workbook([["id", "question"], ["a", "same"], ["b"]], lambda s: s.merge_cells("B2:B3"))
    table = read(patched(data, b"B2:B3", b"B2:XFD1048576"), "c.xlsx")
    assert [row["question"] for row in cells(table)] == ["same", "same"]
    assert "cell B2: merged" in table.warnings[0]


@pytest.mark.slow
@quick
@given(
    st.lists(st.lists(st.text(',;\t|"\n aé=0'), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_spreadsheet_writes_is_read_back(rows, delimiter, newline):
    grid = [GRID[0], *([f"c{n}", *row] for n, row in enumerate(rows))]
    table = read(delimited(grid, delimiter).replace("\n", newline))
    assert [list(row.values()) for row in cells(table)] == grid[1:]


@quick
@given(st.sampled_from(sorted(CLEAN)), st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_file_gives_a_whole_table_or_a_message(file, at, noise):
    data = CLEAN[file].encode() if isinstance(CLEAN[file], str) else CLEAN[file]
    try:
        table = read(data[:at] + noise + data[at + 2 :], file)
    except InputError as error:
        assert str(error).startswith(file)
    else:
        assert {tuple(row) for row in cells(table)} == {table.columns}


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_file_with_no_header_row(delimiter):
    data = delimited(GRID[1:], delimiter)
    assert cells(read(data, header=["ID", "Question", "expected"])) == CASES


@pytest.mark.parametrize(
    ("data", "file", "message"),
    [
        ("1,a,b\n2,c", "c.csv", r"row 2: the row has 2 cells, and `columns` names 3"),
        ("1,a,b\n2,c,d,e", "c.csv", r"row 2: the row has 4 cells"),
        ("My cases,,\n1,a,b", "c.csv", "row 1: this looks like a title"),
        (delimited(), "c.csv", "row 1: this looks like a header row"),
        (json.dumps(CASES), "c.json", "`columns` is for a CSV or TSV file"),
    ],
)
def test_columns_that_do_not_fit_the_file_are_refused(data, file, message):
    with pytest.raises(InputError, match=message):
        read(data, file, header=GRID[0])
