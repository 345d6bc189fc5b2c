"""The names that a file of code defines and uses, and the texts that it spells out."""

import functools
import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from harness.kinds.agent.source.lines import suffix

_HASH_COMMENTS = frozenset(
    {".py", ".pyi", ".pyx", ".rb", ".sh", ".bash", ".pl", ".r", ".jl", ".ex"}
)
_QUOTED = r'''"""[\s\S]*?"""|"(?:\\[\s\S]|[^"\\\n])*"'''
_SINGLY_QUOTED = r"""'''[\s\S]*?'''|'(?:\\[\s\S]|[^'\\\n])*'"""
_IN_BACKTICKS = r"`(?:\\[\s\S]|[^`\\])*`"
_PATTERN_LITERAL = r"(?:(?<=[(,=:])|(?<=[,=:] ))/(?:\\.|\[[^\]\n]*\]|[^/\\\n\[])+/"
_DELIMITERS = re.compile(r"""[a-zA-Z]{0,2}(\"\"\"|'''|["'`/])([\s\S]*)\1""")

CONSTRUCTORS = ("__init__", "constructor")
_FUNCTION = frozenset({"def", "func", "function", "fn", "fun"})
_TYPE = frozenset({"class", "type", "interface", "enum", "struct", "trait", "record", "mod"})
_VARIABLE = frozenset({"const", "let", "var", "val"})
_MODIFIERS = frozenset(
    {"pub", "public", "private", "protected", "static", "readonly", "async", "export", "final"}
)
_STATEMENTS = frozenset(
    {"if", "else", "elif", "try", "except", "finally", "for", "with", "pass", "while", "switch"}
    | {"catch"}
)
_BINDERS = _FUNCTION | _TYPE | _VARIABLE | {"as", "for", "lambda"}
_CONTAINER = re.compile(
    r"(?:[\w()]+ )*?(?:class|struct|interface|enum|trait|impl|type|namespace|object)\b"
    r"(?:<.*?>)? *(?:.* for )?(\w*)"
)
_TRANSPARENT = re.compile(
    r"(?:const|var) \($|(?:if|else|elif|try|except)\b.*:$"
    r"|(?:module\.exports *=|export default) *\{$"
)
_SEVERAL_TARGETS = re.compile(r"\s*(?:\w+, *)+\w+(?= *=[^=])")
_FUNCTION_AS_VALUE = re.compile(
    r"\w+ *= *(?:async *)?(?:function *)?(?:<[^>]*>)?\([^()]*\)(?=[^=;\n]*(?:=>|\{))"
)
_LONGEST_SIGNATURE = 240


class Sort(Enum):
    FUNCTION = "function"
    TYPE = "type"
    VALUE = "value"
    PARAMETER = "parameter"


class Role(Enum):
    BARE = "name"
    MEMBER = "x.name"
    KEY = "name= or name:"


class Definition(NamedTuple):
    """Something that code outside its file could refer to. A local variable is none."""

    name: str
    sort: Sort
    owner: str
    """The type of a member, or the function of a parameter."""
    line: int
    signature: str


class Use(NamedTuple):
    name: str
    role: Role
    line: int


class Text(NamedTuple):
    content: str
    """As it is written, but without its quotes. Literals that are joined are one."""
    lines: range
    lead: str
    """The code just before it, from the start of the line on which its statement seems to begin."""


class Names(NamedTuple):
    definitions: tuple[Definition, ...]
    uses: tuple[Use, ...]
    texts: tuple[Text, ...]
    bound: frozenset[str]
    """Every name that the file gives a meaning of its own, even a local one."""


class _Token(NamedTuple):
    kind: str
    value: str
    line: int
    start: int
    opener: int | None
    """The place, among the tokens, of the innermost bracket that is open."""


_NO_TOKEN = _Token("", "", -1, 0, None)


@functools.lru_cache(maxsize=256)
def names_in(path: str, text: str) -> Names:
    reader = _Reader(text, list(_tokens(suffix(path), text)))
    places = [at for at, token in enumerate(reader.tokens) if token.kind == "name"]
    definitions = tuple(filter(None, map(reader.definition, places)))
    bound = {reader.tokens[at].value for at in places if reader.binds(at)}
    bound.update(each.name for each in definitions)
    return Names(
        definitions, tuple(map(reader.use, places)), tuple(reader.texts()), frozenset(bound)
    )


@functools.cache
def _lexer(language: str) -> re.Pattern[str]:
    comment, texts = r"//.*|/\*[\s\S]*?\*/", [_QUOTED, _SINGLY_QUOTED]
    if language in _HASH_COMMENTS:
        comment = r"#.*"
    elif language == ".rs":  # a single quote also starts a lifetime
        texts = [_QUOTED, r"'(?:\\.|[^'\\])'"]
    else:
        texts += _IN_BACKTICKS, _PATTERN_LITERAL
    return re.compile(
        rf"(?P<comment>{comment})|(?P<text>(?:[rbfRBF]{{1,2}}(?=[\"']))?(?:{'|'.join(texts)}))"
        r"|(?P<name>[^\W\d]\w*)|(?P<number>\d[\w.]*)|(?P<mark>[:=!<>]=+|=>|->|::|\S)"
    )


def _tokens(language: str, text: str) -> Iterator[_Token]:
    line = seen = count = 0
    open_brackets: list[int] = []
    for match in _lexer(language).finditer(text):
        if match.lastgroup == "comment":
            continue
        line, seen = line + text.count("\n", seen, match.start()), match.start()
        if match[0] in (")", "]", "}") and open_brackets:
            open_brackets.pop()
        opener = open_brackets[-1] if open_brackets else None
        yield _Token(match.lastgroup or "", match[0], line, match.start(), opener)
        if match[0] in ("(", "[", "{"):
            open_brackets.append(count)
        count += 1


class _Reader:
    def __init__(self, text: str, tokens: list[_Token]) -> None:
        self.tokens, self._text, self._lines = tokens, text, text.split("\n")
        self._parents: dict[int, int | None] = {}
        """For each line of code, the nearest line above it that is less indented."""
        self._functions: dict[int, Definition] = {}
        """By the place of the bracket that opens their parameters."""
        above: list[tuple[int, int]] = []
        for line in dict.fromkeys(token.line for token in tokens):
            code = self._lines[line].lstrip()
            if code.startswith(")"):  # it ends a long signature, whose first line heads the body
                self._parents[line] = above[-1][1] if above else None
                continue
            depth = len(self._lines[line]) - len(code)
            while above and above[-1][0] >= depth:
                above.pop()
            self._parents[line] = above[-1][1] if above else None
            above.append((depth, line))

    def _at(self, place: int | None) -> _Token:
        return (
            self.tokens[place] if place is not None and 0 <= place < len(self.tokens) else _NO_TOKEN
        )

    def _headers(self, line: int) -> Iterator[str]:
        """Yield the lines that open the blocks around a line, innermost first."""
        while (parent := self._parents[line]) is not None:
            yield self._lines[line := parent].strip()

    def _owner(self, line: int) -> str | None:
        """Return the type that a line lies in, "" at the top of the file, or None in a function."""
        headers = [each for each in self._headers(line) if not _TRANSPARENT.match(each)]
        types = [_CONTAINER.match(each) for each in headers]
        if not all(types):
            return None
        return next((found[1] for found in types if found), "")

    def _starts_line(self, place: int) -> bool:
        while self._at(place - 1).value in _MODIFIERS:
            place -= 1
        return self._at(place - 1).line != self.tokens[place].line

    def use(self, place: int) -> Use:
        token, before, after = self.tokens[place], self._at(place - 1), self._at(place + 1)
        role = Role.BARE
        if before.value in (".", "::", "->"):
            role = Role.MEMBER
        elif before.value in ("(", "{", ",") and after.value in ("=", ":"):
            role = Role.KEY
        return Use(token.value, role, token.line)

    def binds(self, place: int) -> bool:
        token, before = self.tokens[place], self._at(place - 1)
        if before.value in _BINDERS:
            return True
        if self.use(place).role is not Role.BARE:
            return False
        end = place + 1
        while self._at(end).value == "," and self._at(end + 1).kind == "name":
            end += 2
        in_struct = "struct" in next(self._headers(token.line), "") and self._starts_line(place)
        return in_struct or self._at(end).value in ("=", ":=", "=>", "in", "of")

    def definition(self, place: int) -> Definition | None:
        """Call it for each name in order, since a parameter is known by its function."""
        token, before, after = self.tokens[place], self._at(place - 1), self._at(place + 1)
        name, line = token.value, token.line
        if name in _BINDERS or name in _MODIFIERS or name in _STATEMENTS:
            return None
        if token.opener in self._functions:
            if before.value not in ("(", ",", "*") or name in ("self", "cls"):
                return None
            function = self._functions[token.opener]
            owner = function.owner if function.name in CONSTRUCTORS else function.name
            return Definition(name, Sort.PARAMETER, owner, line, self._declaration(place))
        if self._at(place - 2).value in ("self", "this") and after.value in ("=", ":"):
            types = filter(None, map(_CONTAINER.match, self._headers(line)))
            return Definition(name, Sort.VALUE, next((each[1] for each in types), ""), line, name)
        if (outer := self._owner(line)) is None or not (sort := self._sort(place, outer)):
            return None
        if sort is Sort.VALUE:
            return Definition(name, sort, outer, line, self._declaration(place))
        if before.value == ")" and before.line == line:  # Go's receiver
            outer = self._at(place - 2).value
        made = Definition(name, sort, outer, line, self._signature(place))
        if sort is Sort.FUNCTION:
            ahead = range(place, min(place + 40, len(self.tokens)))
            self._functions[next((at for at in ahead if self._at(at).value == "("), -1)] = made
        return made

    def _sort(self, place: int, owner: str) -> Sort | None:
        token, before, after = self.tokens[place], self._at(place - 1), self._at(place + 1)
        bracket = self._at(token.opener).value
        is_grouped = bracket == "(" and self._at((token.opener or 0) - 1).value in _VARIABLE
        if bracket in ("(", "[") and not is_grouped:
            return None
        two_before = self._at(place - 2).value + before.value
        if before.value in _FUNCTION or two_before in ("function*", "macro_rules!"):
            return Sort.FUNCTION
        if before.value in _TYPE and "import" not in self._lines[token.line]:
            return Sort.TYPE
        if (
            before.value == ")"
            and after.value == "("
            and self._lines[token.line].startswith("func (")
        ):
            return Sort.FUNCTION
        is_member = bool(owner) and bracket == "{"
        may_be_function = after.value == "(" and before.value not in ("=", ".", "new", "@")
        if may_be_function and (is_member or self._opens_block(place + 1)):
            return Sort.FUNCTION
        line = self._lines[token.line]
        is_alias = before.value == "as" and line.startswith(
            ("import", "from", "export {", "pub use")
        )
        targets = _SEVERAL_TARGETS.match(line)
        is_target = targets and not bracket and token.value in targets[0].replace(",", " ").split()
        if before.value in _VARIABLE or is_alias or is_target:
            return Sort.VALUE
        if self._starts_line(place) and (is_member or is_grouped or after.value in ("=", ":")):
            return Sort.VALUE
        return None

    def _opens_block(self, bracket: int) -> bool:
        """Say whether a brace follows a pair of brackets, as after the head of a function in C."""
        end = bracket + 1
        while self._at(end).kind and self._at(end).opener != self.tokens[bracket].opener:
            end += 1
        return self._at(end + 1).value == "{"

    def _signature(self, place: int) -> str:
        """Return the head of a function or a type, without its body."""
        level, first = self.tokens[place].opener, place
        while self._at(first - 1).line == self.tokens[place].line:
            first -= 1
        end = place + 1
        while (token := self._at(end)).kind:
            if token.opener == level and not self._is_in_angles(place, end):
                goes_on = token.line == self._at(end - 1).line or token.value in (")", "]")
                ends_python = token.value == ":" and self._at(place - 1).value in ("def", "class")
                if token.value in ("{", "=", "=>", ";") or ends_python or not goes_on:
                    break
            end += 1
        return self._spelt(first, end)

    def _declaration(self, place: int) -> str:
        """Return a variable with its type, and with its value if that is a single token."""
        token, end = self.tokens[place], place + 1
        if head := _FUNCTION_AS_VALUE.match(self._text, token.start):
            return " ".join(head[0].split())
        if token.opener is None and self._at(place - 1).value == ",":  # one of several targets
            return token.value
        while (ahead := self._at(end)).line == token.line:
            is_level = ahead.opener == token.opener and not self._is_in_angles(place, end)
            is_closed = token.opener is not None and (ahead.opener or 0) < token.opener
            if is_closed or (is_level and ahead.value in ("=", ",", ";")):
                break
            end += 1
        beyond = self._at(end + 2)
        is_last = beyond.line != token.line or beyond.value in (",", ")", ";")
        if self._at(end).value == "=" and is_last and self._at(end + 1).kind != "mark":
            end += 2
        return self._spelt(place, end)

    def _is_in_angles(self, first: int, place: int) -> bool:
        """Say whether a token is among a type's own parameters, as in `Map<K, V>`."""
        marks = [token.value for token in self.tokens[max(first, place - 60) : place]]
        return marks.count("<") > marks.count(">")

    def _spelt(self, first: int, end: int) -> str:
        """Return some tokens on one line, without the comments among them."""
        spelt = ""
        for at in range(first, min(end, len(self.tokens))):
            before, token = self._at(at - 1), self.tokens[at]
            is_apart = at > first and before.start + len(before.value) < token.start
            spelt += f" {token.value}" if is_apart else token.value
        spelt = re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", spelt)
        if len(spelt) > _LONGEST_SIGNATURE:
            return f"{spelt[:_LONGEST_SIGNATURE].rpartition(' ')[0]} ..."
        return spelt

    def texts(self) -> Iterator[Text]:
        place = 0
        while place < len(self.tokens):
            first = place
            place += 1
            if (token := self.tokens[first]).kind != "text" or self._is_docstring(first):
                continue
            parts = [token]
            while token.opener is not None or self._at(place).value == "+":
                step = 1 if self._at(place).value == "+" else 0
                if self._at(place + step).kind != "text":
                    break
                parts.append(self.tokens[place + step])
                place += step + 1
            content = "".join(_DELIMITERS.sub(r"\2", part.value) for part in parts)
            lines = range(token.line, parts[-1].line + parts[-1].value.count("\n") + 1)
            in_brackets = self._at(token.opener).value in ("(", "[")
            begins = self._at(token.opener) if in_brackets else token
            lead = self._text[self._text.rfind("\n", 0, begins.start) + 1 : token.start]
            yield Text(re.sub(r"""\\(["'`])""", r"\1", content), lines, lead)

    def _is_docstring(self, place: int) -> bool:
        token = self.tokens[place]
        is_long = token.value.endswith(('"""', "'''"))
        return is_long and token.opener is None and self._starts_line(place)
