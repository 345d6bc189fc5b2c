import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.study import text as reading
from harness.study.text import decode, decode_frozen

from studies import CLAUDE

TEXT = "Café “naïve”\r\nZürich €5\rend\n"
WESTERN = ["été, élève, à, créée", "Hyvää päivää, ääliö", "Hún þýðir æðið", "Type åäö or æøå"]
WESTERN += ["São João, informações", "¿Qué año? 1º 2ª", "così, più", "Übermäßig", "på Ærø", "Škoda"]
WESTERN += ["œuvre, Noël, août", "5 m² ±3 µg 20°C", "col·lecció", "Sigurður", "geëxporteerd"]
RUSSIAN = "Какая столица Франции?"


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        *(TEXT.encode(name) for name in ("utf-16-le", "utf-16-be")),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        codecs.BOM_UTF32_BE + TEXT.encode("utf-32-be"),
    ],
)
def test_unicode_is_read_with_its_line_endings(data):
    assert decode(data, "a.md") == (TEXT, ())


@pytest.mark.parametrize(
    "text", [TEXT, "„Gruß“", "«\xa0café\xa0»", "“CAFÉ”", "£5", "½ ÷ ¾", *WESTERN]
)
def test_windows_1252_is_read_with_a_warning(text):
    read, (warning,) = decode(text.encode("cp1252"), "a.md")
    assert read == text
    assert "a.md is not UTF-8" in warning


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("é\nplain\n".encode() + b"caf\xe9", "line 3: .*line 1 holds UTF-8"),
        (b"caf\xe9\r\n" + "中".encode(), "line 1: .*line 2 holds UTF-8"),
        (codecs.BOM_UTF8 + b"a\ncaf\xe9", "line 2: this is not UTF-8"),
        (b"plain text on the first line\n" + "b".encode("utf-16-le"), "line 2: a zero byte"),
        (b"\x89PNG\r\n\x1a\n\x01", "line 3: the file is binary"),
        (b"a\n\x81", "line 2: this is not Windows-1252"),
        ("a\nb".encode("utf-16")[:-1], "line 2: this is not UTF-16"),
    ],
)
def test_binary_and_mixed_files_are_refused_at_their_line(data, message):
    with pytest.raises(InputError, match=f"^a.md, {message}"):
        decode(data, "a.md")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_marked_text_comes_back(text, encoding):
    assert decode(text.encode(encoding), "a.md") == (text, ())


@pytest.mark.parametrize("english_rows", [0, 5000])
def test_windows_1251_is_refused_however_little_of_the_file_it_is(english_rows):
    padding = "a,What is the capital of France?\n" * english_rows
    with pytest.raises(InputError, match=f"^a.csv, line {english_rows + 1}: .*Windows-1251"):
        decode(f"{padding}b,{RUSSIAN}\n{padding * 2}".encode("cp1251"), "a.csv")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, RUSSIAN) for name in ("koi8-r", "cp866", "mac-cyrillic", "iso8859-5")),
        ("cp1251", "Київ"),
        ("cp1253", "Αθήνα"),
        ("cp1255", "ירושלים"),
        ("cp1256", "القاهرة"),
        ("cp874", "กรุงเทพ"),
        ("gbk", "北京"),
        ("big5", "首都在哪裡"),
        ("euc-kr", "서울"),
    ],
)
def test_another_code_page_is_refused(encoding, text):
    with pytest.raises(InputError, match=r"^a.csv, line 2: .*as UTF-8"):
        decode(f"id,question\na,{text}\n".encode(encoding), "a.csv")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Да"),
        ("shift-jis", "東京はどこ"),
        ("cp1250", "Może Łódź"),
        ("cp1250", "Které město?"),
        ("cp1250", "Bucureşti"),
        ("cp1254", "Türkiye'nin başkenti"),
        ("mac-roman", "un café"),
        ("cp850", "été à Genève"),
    ],
)
def test_a_code_page_that_passes_for_windows_1252_is_shown_as_it_was_read(encoding, text):
    read, (warning,) = decode(data := f"id\n{text}".encode(encoding), "a.csv")
    assert read == data.decode("cp1252")
    assert "If that looks wrong" in warning


@pytest.mark.slow
def test_a_study_frozen_with_windows_1251_still_runs_and_verifies(study, monkeypatch):
    question = RUSSIAN.encode("cp1251")
    study.write("prompt.md", (study / "prompt.md").read_bytes() + question)
    study.write("study.toml", (study / "study.toml").read_bytes() + b"\n# " + question)
    assert "Windows-1251" in study("freeze", expect=2).err
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(reading, "_refuse_other_scripts", lambda text, file: None)
        study.stage()
    study.edit("system.md", "short", "brief").amend().sweep()
    study("--report")
    study("--check-report")
    assert question.decode("cp1252") in study("show", f"{CLAUDE}/canada").out


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf_8_text_comes_back(text):
    assert decode(text.encode(), "a.md") == (text, ())
    assert decode_frozen(text.encode(), "a.md") == text
