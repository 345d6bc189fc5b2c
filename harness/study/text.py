"""Text from the bytes of a file, in whichever encoding an editor or spreadsheet saved it."""

import codecs
import re

from harness.errors import InputError

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
# A UTF-8 character, less the few that are ordinary Windows-1252 too, such as ß or É then a quote.
_UTF8_CHARACTER = re.compile(
    rb"[\xc2-\xf0][\x80-\xbf]"  # a plain start lets the search skip through a large file
    rb"(?:(?<=[\xc2-\xc5\xce-\xd1\xd7-\xd9].)"
    rb"|(?<=[\xe0-\xef].)(?<!\xe9\xa0)[\x80-\xbf]"
    rb"|(?<=\xf0[\x90-\xbf])[\x80-\xbf]{2})"
)
# French, Spanish and Portuguese, Italian and Catalan, German and Nordic, Icelandic, Estonian.
_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",
    "áâãàçéêíñóôõúü",
    "àçèéìíïòóùúü",
    "åäæéöøüß",
    "áæðéíóöøúýþ",
    "äöõüšž",
)
_ACCENTED = "\xc0-\xd6\xd8-\xf6\xf8-\xff\u0152-\u017e"
_LETTER = f"[A-Za-z{_ACCENTED}]"
_SIGNS = "\xa1-\xaa\xac\xaf\xb1\xb3\xb6\xb8-\xba\xbc-\xbf\u0192\u02c6\u02dc\u201a\u2020\u2021\u2030"
_ACCENTED_WORD = f"(?<!{_LETTER})[A-Za-z]*+{_LETTER}+"
_GARBLED = (
    f"[{_ACCENTED}{_SIGNS}](?:"
    f"(?<={_LETTER}[{_SIGNS}]){_LETTER}"  # a sign inside a word
    f"|(?<=[a-z][ŒŠŽŸ])|(?<=[ìÌ])[a-z]{{2}}"  # a capital inside one, or Italian's final vowel
    f"|(?<=(.))(?!\\1{{3}})[\xa1-\xff{_ACCENTED}{_SIGNS}]{{3}})"  # four in a row
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAVE = "Save it as UTF-8 text."


def decode(data: bytes, file: str, *, frozen: bool = False) -> tuple[str, tuple[str, ...]]:
    """The text, without a byte-order mark and with its own line endings, and any warnings.

    A file that is `frozen` already is not refused for its code page, or its study could not go on.
    """
    text, warnings = _read(data, file)
    if warnings and not frozen:
        _refuse_other_scripts(text, file)
    return text, warnings


def decode_frozen(data: bytes, file: str) -> str:
    """The same text. What a freeze once accepted is not judged again, so its study always opens."""
    return _read(data, file)[0]


def decode_unicode(data: bytes, file: str) -> str:
    """As its byte-order mark says, or else as UTF-8."""
    mark = next(filter(data.startswith, _MARKS), b"")
    return _decode_as(_MARKS.get(mark, "UTF-8"), data.removeprefix(mark), file)


def _read(data: bytes, file: str) -> tuple[str, tuple[str, ...]]:
    # These rules are fixed, because a frozen prompt is decoded anew for every call and check.
    if data.startswith(tuple(_MARKS)):
        return decode_unicode(data, file), ()
    try:
        return _decode_as(_unmarked_encoding(data), data, file), ()
    except InputError:
        if b"\0" in data:
            raise
    return _decode_windows(data, file)


def _refuse_other_scripts(text: str, file: str) -> None:
    """Another code page, read as Windows-1252, gives words that no Western language has.

    One such word is enough, since a few rows of a long English table may be all that is foreign.
    Libraries that guess an encoding need far more text than that.
    """
    words = (word for word in re.finditer(_ACCENTED_WORD, text) if not _is_western(word[0]))
    if odd := re.search(_GARBLED, text) or next(words, None) or _turkish(text):
        sample = text[max(odd.start() - 10, 0) : odd.start() + 20]
        raise InputError(
            f"{file}, line {_last_line(text[: odd.start()])}: this is not UTF-8, and as "
            f"Windows-1252 it reads {sample!r}, so it may be in another code page, such as "
            f"Windows-1251. {_SAVE}"
        )


def _is_western(word: str) -> bool:
    accented = {letter for letter in word.lower() if not letter.isascii()}
    return any(map(accented.issubset, _ALPHABETS))


def _turkish(text: str) -> re.Match[str] | None:
    """Its own letters read as Icelandic ones, but without the vowels that Icelandic is full of."""
    return None if re.search("[áíóúæÁÍÓÚÆ]", text) else re.search("[ýþÝ]", text)


def _unmarked_encoding(data: bytes) -> str:
    """UTF-16 where that is plain: in Latin script, every second byte is zero."""
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 4, 10 * min(even, odd)):
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    return "UTF-8"


def _decode_as(encoding: str, data: bytes, file: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _last_line(data[: error.start].decode(encoding))
        raise InputError(
            f"{file}, line {line}: this is not {encoding} text, so the file is binary, damaged "
            f"or in mixed encodings. {_SAVE}"
        ) from None
    if "\0" in text:
        line = _last_line(text.partition("\0")[0])
        raise InputError(
            f"{file}, line {line}: a zero byte shows that the file is binary or in mixed "
            f"encodings. {_SAVE}"
        )
    return text


def _decode_windows(data: bytes, file: str) -> tuple[str, tuple[str, ...]]:
    def line(offset: int) -> int:
        return _last_line(data[:offset].decode("latin-1"))

    if control := _CONTROL.search(data):
        raise InputError(f"{file}, line {line(control.start())}: the file is binary. {_SAVE}")
    if character := _UTF8_CHARACTER.search(data):
        stray = data.decode("utf-8", "surrogateescape")
        before = re.split("[\udc80-\udcff]", stray, maxsplit=1)[0]
        raise InputError(
            f"{file}, line {_last_line(before)}: this is not UTF-8, though line "
            f"{line(character.start())} holds UTF-8, so the encodings are mixed. "
            "Retype the special characters there, and save the file as UTF-8."
        )
    text = _decode_as("Windows-1252", data, file)
    first = next(index for index, byte in enumerate(data) if byte > 127)
    sample = text[max(first - 15, 0) : first + 15]
    return text, (
        f"{file} is not UTF-8, and was read as Windows-1252: line {line(first)} has {sample!r}. "
        "If that looks wrong, save the file as UTF-8.",
    )


def _last_line(text: str) -> int:
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")
