"""A line of shell as a tree, from tree-sitter's grammar for bash, and the values of its words.

The grammar has two faults that matter here. It fails on much that may stand beside `<<EOF` or
`<<<`, so each is first rewritten as `<& 'its text'`, which it reads anywhere. And it binds a
redirection or a pipe to the whole of `a && b`, where the shell binds it to `b`, so `chain` regroups
such lists.
"""

import functools
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

LONGEST_SCRIPT = 1 << 17
"""In characters. Linux passes no longer argument to a shell."""
GIVEN_TEXT = "<&"
"""The operator that stands in a tree for a here-document or a here-string."""
_MOST_HERE_DOCUMENTS = 50
_HERE_DOCUMENT = re.compile(rb"""<<<|<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)""")
_REST_OF_LINE = re.compile(rb"(?:\\\n|[^\n])*\n?")
_VARIABLE = re.compile(r"\$(?:(\w+|[@*])|\{(\w+|[@*])(?:\[[@*]\])?(?::?[-=]([^}]*))?\})")
_LOOKED_UP = re.compile(r"(?:\$\(|`)\s*(?:which|command -v)\s+([\w.-]+)\s*[)`]")
_BREAK = "\0"
"""It stands between two words that one expansion gives. No argument can hold it."""

Words = tuple[str, ...]


class TooIntricateError(Exception):
    """Following a line would take too much time or memory."""


class Stage(NamedTuple):
    """One command of a pipeline, which may be a compound one."""

    node: Node
    redirections: tuple[Node, ...] = ()


class Link(NamedTuple):
    """One pipeline in a list such as `a && b | c || d`."""

    operator: str
    """The `&&` or `||` before it. The first has none."""
    stages: list[Stage]


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(script: str) -> Node | None:
    """Return the script's tree, or None if it is too long or cannot be parsed."""
    if len(script) > LONGEST_SCRIPT:
        return None
    source, parser = script.encode(errors="replace"), Parser(_language())
    for _ in range(_MOST_HERE_DOCUMENTS + 1):
        root = parser.parse(source).root_node
        starts = (node.start_byte for node in _tokens(root) if node.type.startswith("<<"))
        found = (_HERE_DOCUMENT.match(source, start) for start in starts)
        if not (first := next(found, None) if b"<<" in source else None):
            return None if root.has_error else root
        source = _with_given_text(source, first)
    return None


def _tokens(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not node.children:
            yield node
        elif node.type not in ("arithmetic_expansion", "binary_expression"):  # where << shifts
            waiting += reversed(node.children)


def _with_given_text(source: bytes, start: re.Match[bytes]) -> bytes:
    before = source[: start.start()] + f" {GIVEN_TEXT} ".encode()
    if start[0] == b"<<<":
        return before + source[start.end() :]
    delimiter = re.sub(rb"""['"\\]""", b"", start[2])
    rest_of_line = _REST_OF_LINE.match(source, start.end())
    assert rest_of_line
    indent = rb"\t*" if start[1] else b""
    last_line = re.compile(rb"^%s%s$\n?|\Z" % (indent, re.escape(delimiter)), re.MULTILINE)
    end = last_line.search(source, rest_of_line.end())
    assert end
    body = source[rest_of_line.end() : end.start()].decode(errors="replace")
    if delimiter == start[2] and re.search(r"\$|`", body):  # unquoted, so the shell expands it
        quoted = '"' + re.sub(r'(\\.)|"', lambda each: each[1] or '\\"', body) + '"'
    else:
        quoted = shlex.quote(body)
    return before + quoted.encode() + rest_of_line[0] + source[end.end() :]


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def chain(node: Node) -> list[Link]:
    """Regroup a statement into pipelines, as the shell reads it."""
    links = [Link("", [])]
    waiting = [node]
    while waiting:
        part = waiting.pop()
        stages = links[-1].stages
        if part.type in ("list", "pipeline", "redirected_statement"):
            waiting += reversed(part.children)
        elif part.type in ("&&", "||"):
            links.append(Link(part.type, []))
        elif part.type.endswith("_redirect") and stages:
            stages[-1] = Stage(stages[-1].node, (*stages[-1].redirections, part))
        elif part.type.endswith("_redirect"):  # with no command, as in `> file`
            stages.append(Stage(part, (part,)))
        elif part.is_named and part.type != "comment":
            stages.append(Stage(part))
    return links


def commands(root: Node) -> Iterator[Words]:
    """Find the words of each command of a line, whether or not the shell would come to it."""
    for statement in root.named_children:
        for stage in (stage for link in chain(statement) for stage in link.stages):
            if stage.node.type == "subshell":
                yield from commands(stage.node)
            elif name := stage.node.child_by_field_name("name"):
                parts = name, *stage.node.children_by_field_name("argument")
                if words := tuple(word for part in parts for word in expanded(part, {})):
                    yield words


def substitutions(node: Node) -> Iterator[Node]:
    """Find each outermost `$(...)` and `<(...)` in a node."""
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if part.type in ("command_substitution", "process_substitution"):
            yield part
        else:
            waiting += reversed(part.named_children)


def expanded(node: Node, variables: Mapping[str, Words]) -> Words:
    """Return the words that the shell makes of one. An unknown expansion stays as it is written."""
    named = (variables.get(_name_in(found), ()) for found in _VARIABLE.finditer(text_of(node)))
    if sum(len(" ".join(words)) for words in named) > LONGEST_SCRIPT:
        raise TooIntricateError
    value = _value(node, variables)
    if not value and node.type != "raw_string" and text_of(node) != '""':
        return ()
    return tuple(value.split(_BREAK))


def _value(node: Node, variables: Mapping[str, Words]) -> str:
    text = text_of(node)
    match node.type:
        case "word":
            return re.sub(r"\\\n|\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1].replace("\\n", "\n").replace("\\'", "'")
        case "string":
            return _in_quotes(text[1:-1], variables)
        case "command_name" | "concatenation":
            return "".join(_value(part, variables) for part in node.children)
        case "array":
            return _BREAK.join(_value(part, variables) for part in node.named_children)
        case "simple_expansion" | "expansion" | "command_substitution":
            known = _expansion(text, variables)
            return text if known is None else _BREAK.join(" ".join(known).split())
    return text


def _in_quotes(text: str, variables: Mapping[str, Words]) -> str:
    def replaced(found: re.Match[str]) -> str:
        if found[0].startswith("\\"):
            return found[0][1].strip("\n")
        known = _expansion(found[0], variables)
        if known is None:
            return found[0]
        return (_BREAK if "@" in found[0] else " ").join(known)

    return re.sub(rf'\\[$`"\\\n]|{_VARIABLE.pattern}|{_LOOKED_UP.pattern}', replaced, text)


def _expansion(text: str, variables: Mapping[str, Words]) -> Words | None:
    """Return what an expansion gives, if the script itself shows that."""
    if program := _LOOKED_UP.fullmatch(text):
        return (program[1],)
    if not (found := _VARIABLE.fullmatch(text)):
        return None
    name, default = _name_in(found), found[3]
    if name in variables:
        return variables[name]
    return None if default is None else (default.strip("\"'"),)


def _name_in(variable: re.Match[str]) -> str:
    return (variable[1] or variable[2]).replace("*", "@")
