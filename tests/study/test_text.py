import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.study.text import decode, decode_frozen

TEXT = "Café “naïve”\r\nZürich €5\rend\n"
CODE_PAGES = [
    ("windows-1252", "cp1252", "£5 café"),
    ("windows-1250", "cp1250", "Może Łódź"),
    ("windows-1254", "cp1254", "Türkiye'nin başkenti"),
    ("windows-1251", "cp1251", "Да"),
    ("macintosh", "mac-roman", "un café"),
    ("shift_jis", "shift-jis", "東京はどこ"),
    ("UTF-16LE", "utf-16-le", "un café"),
]


@settings(max_examples=60)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_unicode_text_comes_back(text, encoding):
    assert decode(text.encode(encoding), "a.md") == text


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    ],
)
def test_a_byte_order_mark_comes_before_the_named_encoding(data):
    assert decode(data, "a.md", "windows-1250") == TEXT


@pytest.mark.parametrize(("name", "codec", "text"), CODE_PAGES)
def test_a_code_page_is_read_only_when_the_study_names_it(study, name, codec, text):
    (study / "study.py").unlink()
    files = {
        "prompt.md": f"{text} {{{{ country }}}}",
        "system.md": "Be short.",
        "cases.csv": f"id,country,expected\na,{text},x\n",
    }
    for file, content in files.items():
        study.write(file, content.encode(codec))
    said = study("plan", expect=2).err
    assert ".md, line 1: " in said and "Save it as UTF-8" in said and "encoding = " in said
    study.configure(f'encoding = "{name}"')
    assert f"{text} {text}" in study("plan", "--prompt", "a").out


def test_utf_8_beside_a_named_code_page_is_refused_and_not_garbled(study):
    study.configure('encoding = "windows-1252"').write("system.md", "Répondez.")
    assert "system.md: this is UTF-8" in study("plan", expect=2).err


def test_an_unknown_encoding_is_refused(study):
    assert (
        "encoding: 'ansi' is not known"
        in study.configure('encoding = "ansi"')("plan", expect=2).err
    )


def test_the_study_file_itself_must_be_unicode(study):
    study.write("study.toml", b"# caf\xe9\n" + (study / "study.toml").read_bytes())
    said = study("plan", expect=2).err
    assert "study.toml, line 1: " in said and "encoding = " not in said


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("é\nplain\n".encode() + b"caf\xe9", 3),
        (codecs.BOM_UTF8 + b"a\ncaf\xe9", 2),
        (b"plain text on the first line\n" + "b".encode("utf-16-le"), 2),
        (b"\x89PNG\r\n\x1a\n\x01", 1),
        (TEXT.encode("utf-32"), 1),
    ],
)
def test_binary_and_mixed_files_are_refused_at_their_line(data, line):
    with pytest.raises(InputError, match=f"^a.md, line {line}: "):
        decode(data, "a.md")


@pytest.mark.parametrize("codec", ["cp1252", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig"])
def test_a_frozen_file_keeps_the_reading_of_earlier_formats(codec):
    assert decode_frozen(TEXT.encode(codec), "a.md", "utf-8") == TEXT
