"""A freeze refuses, by name, what would publish a login or a sheet that nobody sees."""

import gzip
import io
import random
import string

import openpyxl
import pytest

TOKEN = "ghp_" + "".join(random.Random(2).choices(string.ascii_letters + string.digits, k=36))
PROVIDER = (
    '[provider.api]\nclient = "openai-api"\nmodel = "m"\napi_key_env = "KEY"\nbase_url = "{}"'
)


@pytest.mark.parametrize(
    "url",
    [
        "https://ana:hunter2@models.invalid/v1",
        "https://hunter2@models.invalid/v1",
        "https://models.invalid/v1?api-key=hunter2",
    ],
)
def test_a_login_in_base_url_is_refused_and_not_repeated(study, url):
    said = study.configure(tables=PROVIDER.format(url))("freeze", expect=2).text
    assert "provider.api.base_url has a password or a key" in said and "hunter2" not in said
    assert not (study / "frozen").exists()


def test_an_address_with_an_ordinary_query_is_frozen(study):
    study.configure(tables=PROVIDER.format("https://models.invalid/v1?api-version=2")).freeze()


def with_workbook(study, state, rows):
    book = openpyxl.Workbook()
    for line in (study / "cases.csv").read_text().splitlines():
        book.active.append(line.split(","))
    hidden = book.create_sheet("Salaries")
    hidden.sheet_state = state
    for row in rows:
        hidden.append(row)
    book.save(saved := io.BytesIO())
    return study.write("cases.xlsx", saved.getvalue()).configure('cases = "cases.xlsx"')


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_refused_by_name(study, state):
    said = with_workbook(study, state, [["Ana", 1]])("freeze", expect=2).err
    assert "cases.xlsx: it has the hidden sheet 'Salaries'" in said
    study.configure('files = ["cases.xlsx"]').freeze()


def test_an_empty_hidden_sheet_is_harmless(study):
    with_workbook(study, "hidden", []).freeze()


@pytest.mark.parametrize("name", ["prompt.md", "study.py", "study.toml"])
def test_a_key_in_a_file_that_the_study_needs_is_refused_until_it_is_listed(study, name):
    text = (study / name).read_text()
    said = study.write(name, f"# {TOKEN}\n{text}")("freeze", expect=2).err
    assert f"{name}, line 1: it holds a service's key" in said and TOKEN not in said
    study.configure(f'files = ["{name}"]').freeze()


def test_a_key_in_a_packed_table_is_found(study):
    table = (study / "cases.csv").read_text().replace("Canada", f"Canada {TOKEN}")
    study.write("cases.csv.gz", gzip.compress(table.encode())).configure('cases = "cases.csv.gz"')
    assert "cases.csv.gz: a case or a variable" in study("freeze", expect=2).err
    study.configure('files = ["cases.csv.gz"]').freeze()


def test_a_key_in_a_listed_folder_is_left_out_unless_it_is_named(study):
    study.write("data/a.txt", "plain").write("data/b.txt", f"{TOKEN}\n").write("data/id_rsa", "k")
    said = study.configure('files = ["data", "data/id_rsa"]')("freeze").err
    assert "they hold keys or passwords: 'data/b.txt'." in said
    assert sorted(p.name for p in (study / "frozen/inputs/data").iterdir()) == ["a.txt", "id_rsa"]
