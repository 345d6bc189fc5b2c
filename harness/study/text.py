"""Text from the bytes of a file, in whichever encoding an editor or spreadsheet saved it."""

import codecs
import re
from itertools import islice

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
_ACCENTED_RUN = re.compile(rb"[\xa1-\xff]{4,}")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAVE = "Save it as UTF-8 text."


def decode(data: bytes, file: str, *, frozen: bool = False) -> tuple[str, tuple[str, ...]]:
    """The text, without a byte-order mark and with its own line endings, and any warnings.

    A file that is `frozen` already is not refused for its code page, or its study could not go on.
    """
    text, warnings = _read(data, file)
    if warnings and not frozen:
        _refuse_other_scripts(data, file)
    return text, warnings


def decode_frozen(data: bytes, file: str) -> str:
    """The same text. What a freeze once accepted is not judged again, so its study always opens."""
    return _read(data, file)[0]


def decode_unicode(data: bytes, file: str) -> str:
    """As its byte-order mark says, or else as UTF-8."""
    mark = next(filter(data.startswith, _MARKS), b"")
    return _decode_as(_MARKS.get(mark, "UTF-8"), data.removeprefix(mark), file)


def _read(data: bytes, file: str) -> tuple[str, tuple[str, ...]]:
    # A frozen prompt is decoded anew for every call and check, so these rules are fixed. A
    # library's guess would alter what released studies send: charset_normalizer reads £5 as UTF-16.
    if data.startswith(tuple(_MARKS)):
        return decode_unicode(data, file), ()
    try:
        return _decode_as(_unmarked_encoding(data), data, file), ()
    except InputError:
        if b"\0" in data:
            raise
    return _decode_windows(data, file)


def _refuse_other_scripts(data: bytes, file: str) -> None:
    """Only doubtful passages are judged: a few in a long English table would go unnoticed."""
    if not (doubtful := list(islice(_ACCENTED_RUN.finditer(data), 100))):
        return
    from charset_normalizer import from_bytes

    sample = b" ".join(data[max(run.start() - 20, 0) : run.end() + 20] for run in doubtful)
    best = from_bytes(sample, cp_isolation=["cp1252", "cp1251"], threshold=1).best()
    if not (best and "cp1252" in best.could_be_from_charset):
        line = _last_line(data[: doubtful[0].start()].decode("latin-1"))
        raise InputError(
            f"{file}, line {line}: this is neither UTF-8 nor Windows-1252, and may be "
            f"Windows-1251. {_SAVE}"
        )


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
