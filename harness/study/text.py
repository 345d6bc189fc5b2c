"""Text from the bytes of a file: as its byte-order mark says, or else in a named encoding."""

from collections.abc import Callable

import webencodings

from harness import formats
from harness.errors import InputError

Decoder = Callable[[bytes, str], str]
"""It gives the text of a file, from its content and its name."""

UTF_8 = "utf-8"
_SAVE = "Save it as UTF-8 text"
_SAVE_OR_NAME = f'{_SAVE}, or name its encoding in study.toml, as in encoding = "windows-1252"'


def check_encoding(name: str) -> None:
    """Raise ValueError unless this is a name by which browsers know an encoding."""
    found = webencodings.lookup(name)
    if found is None or found.name in ("replacement", "x-user-defined"):
        raise ValueError(
            f'encoding: {name!r} is not known; use a name such as "utf-8", "windows-1250", '
            '"macintosh", "shift_jis" or "utf-16le"'
        )


def decode(data: bytes, file: str, encoding: str | None = None) -> str:
    """Return a file's text, without its byte-order mark and with its own line endings.

    `encoding` is the study's, for a file that it applies to. Any other file must be Unicode.
    """
    remedy = _SAVE_OR_NAME if encoding else _SAVE
    try:
        text, used = webencodings.decode(data, encoding or UTF_8, errors="strict")
    except UnicodeDecodeError as error:
        line = _last_line(error.object[: error.start].decode("latin-1"))
        raise InputError(
            f"{file}, line {line}: this is not {(encoding or UTF_8).upper()} text. {remedy}."
        ) from None
    if "\0" in text:
        line = _last_line(text.partition("\0")[0])
        raise InputError(
            f"{file}, line {line}: a zero byte shows that it is binary, or in another encoding. "
            f"{remedy}."
        )
    if used.name != UTF_8 and _is_utf_8(data):
        raise InputError(
            f'{file}: this is UTF-8, which encoding = "{encoding}" would garble. Save it as "UTF-8 '
            'with BOM", or save the other files as UTF-8 and remove that key.'
        )
    return text


def decode_frozen(data: bytes, file: str, encoding: str | None = None) -> str:
    """Return the text of a frozen file, which keeps the reading that its freeze gave it."""
    try:
        return decode(data, file, encoding)
    except InputError:
        return data.decode(formats.unnamed_encoding(data), errors="replace")


def _is_utf_8(data: bytes) -> bool:
    """Say whether these bytes are UTF-8 with more than ASCII in it, as no other text is."""
    return not data.isascii() and data.decode(errors="ignore").encode() == data


def _last_line(text: str) -> int:
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")
