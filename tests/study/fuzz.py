"""Any bytes give a whole table or a message. Run as a program, it seeks a breach with atheris."""

import gc
import io
import sys
import tempfile
import zipfile
from pathlib import Path
from types import FunctionType

from harness.errors import InputError
from harness.study.grid import identify
from harness.study.tables import read_table

TEXT_FILES = ("c.csv", "c.tsv", "c.json", "c.jsonl")
WORKBOOK = (Path(__file__).parents[2] / "harness/examples/compare/cases.xlsx").read_bytes()
SEEDS = (
    'Title\r\nid,question,expected\r\n007,"Café, ""or""\ntea?",NA\r\n'.encode(),
    "id\tquestion\texpected\na\t{{x}}\t1.50\n".encode("utf-16"),
    b'[{"id": 7, "question": "q", "expected": {"a": [1e400, null]}, "tags": ["x"]}]',
    b'{"id": "a", "question": "\\ud83d\\ude00"}\n{"id": "b", "expected": true}\n',
)


def check(data, file):
    try:
        table = read_table(data, file, expect={"question", "expected"})
        identify([(row.place, row.cells) for row in table.rows])
    except InputError as error:
        assert file in str(error)
    else:
        assert {tuple(row.cells) for row in table.rows} == {table.columns}


def parts_of(workbook):
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return out.getvalue()


def main():
    import atheris

    check(WORKBOOK, "c.xlsx")  # imports the workbook's reader, so that it is instrumented too
    for each in gc.get_objects():
        if type(each) is FunctionType and str(each.__module__).startswith("harness.study."):
            atheris.instrument_func(each)
    parts = parts_of(WORKBOOK)
    seeds = dict(zip(TEXT_FILES, SEEDS, strict=True)) | parts
    names, corpus = list(seeds), Path(tempfile.mkdtemp(prefix="corpus-"))
    for number, data in enumerate(seeds.values()):
        (corpus / str(number)).write_bytes(bytes([number]) + data)

    def check_input(data):
        """The first byte picks a file, or a part of a workbook: a damaged zip is refused whole."""
        name = names[data[0] % len(names)] if data else names[0]
        if name in parts:
            check(zipped(parts | {name: data[1:]}), "c.xlsx")
        else:
            check(data[1:], name)

    # Every part of the sound workbook covers the same code, so by default all but one are dropped.
    options = ["-keep_seed=1", "-len_control=0", f"-artifact_prefix={corpus}/"]
    atheris.Setup([*sys.argv, *options, str(corpus)], check_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
