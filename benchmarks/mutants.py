"""Every small change that the mutation run makes to a source file."""

import ast
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OPERATORS = {
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.FloorDiv],
}
OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
TAKE_A_MESSAGE_LAST = {"fault", "fault_here", "broken", "unknown", "Reason"}
NOT_BEHAVIOUR = {"annotation", "returns", "decorator_list", "exc", "cause"}
CLASS_OPTIONS = {"frozen", "kw_only"}
"""Left alone in a struct, as they are in the decorator of a dataclass."""


@dataclass(frozen=True)
class Mutant:
    name: str
    """File, scope and change. It has no line number, so that it outlives other edits."""
    path: Path
    scope: str
    in_function: bool
    lines: range
    """Those of the statement that it changes."""
    old: ast.AST
    new: str

    def source(self) -> bytes:
        rows = self.path.read_bytes().splitlines(keepends=True)
        old, new = self.old, self.new if isinstance(self.old, ast.stmt) else f"({self.new})"
        if isinstance(old, ast.Constant):  # a pattern takes no brackets
            new = self.new
        head = b"".join(rows[: old.lineno - 1]) + rows[old.lineno - 1][: old.col_offset]
        tail = rows[old.end_lineno - 1][old.end_col_offset :] + b"".join(rows[old.end_lineno :])
        return head + new.encode() + tail


def mutants(path: Path) -> Iterator[Mutant]:
    seen: Counter[str] = Counter()
    for node, parent, statement, scope, in_function in walk(ast.parse(path.read_bytes())):
        for new in dict.fromkeys(changes(node, parent, in_function)):
            name = f"{path.parent.name}/{path.name} {scope or '-'}: {short(ast.unparse(node))}"
            name += f" => {short(new)}"
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            lines = range(statement.lineno, statement.end_lineno + 1)
            yield Mutant(name, path, scope, in_function, lines, node, new)


def short(code: str) -> str:
    return code if len(code) <= 60 else f"{code[:57]}..."


def walk(parent: ast.AST, statement=None, scope="", in_function=False) -> Iterator[tuple]:
    """Each node that bears on behaviour: not types, docstrings or the text of messages."""
    for field, value in ast.iter_fields(parent):
        inner, inside = scope, in_function
        if isinstance(parent, ast.FunctionDef | ast.ClassDef) and not in_function:
            inner = f"{scope}.{parent.name}".lstrip(".")
            inside = field == "body" and isinstance(parent, ast.FunctionDef)
        for node in value if isinstance(value, list) else [value]:
            if isinstance(node, ast.AST) and field not in NOT_BEHAVIOUR and not text(node, parent):
                own = node if isinstance(node, ast.stmt) else statement
                yield node, parent, own, inner, inside
                yield from walk(node, own, inner, inside)


def text(node: ast.AST, parent: ast.AST) -> bool:
    match node, parent:
        case (ast.JoinedStr() | ast.Expr(ast.Constant()) | ast.Subscript(ast.Name("Literal")), _):
            return True
        case ast.keyword(name), ast.ClassDef():
            return name in CLASS_OPTIONS
        case ast.Constant(str(words)), _ if " " in words.strip():
            return True
        case _, ast.Call(ast.Attribute(attr=name) | ast.Name(name), [*_, last]):
            return name in TAKE_A_MESSAGE_LAST and node is last
    return False


def changes(node: ast.AST, parent: ast.AST, in_function: bool) -> Iterator[str]:
    if node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ()):
        yield from ("False",) if isinstance(parent, ast.While) else ("True", "False")
    if isinstance(node, ast.stmt):
        yield from statement_changes(node) if in_function else ()
    else:
        yield from value_changes(node, in_function)
        yield from map(ast.unparse, operation_changes(node))
        listed = isinstance(parent, ast.Compare | ast.ExceptHandler) or not in_function
        if listed and isinstance(node, ast.Tuple | ast.Set) and len(node.elts) > 1:
            yield from (ast.unparse(altered(node, elts=rest)) for rest in less_one(node.elts))


def statement_changes(node: ast.stmt) -> Iterator[str]:
    match node:
        case ast.Expr(ast.Yield()):
            yield "yield from ()"
        case ast.Return(None | ast.Constant(None)) | ast.Continue() | ast.Delete():
            yield "pass"
        case ast.Expr() | ast.Raise() | ast.Assign([ast.Attribute() | ast.Subscript()]):
            yield "pass"
        case ast.AugAssign(target, _, value):
            yield from ("pass", f"{ast.unparse(target)} = {ast.unparse(value)}")
        case ast.Return():
            yield "return None"


def value_changes(node: ast.AST, in_function: bool) -> Iterator[str]:
    match node:
        case ast.Constant(bool(value)):
            yield repr(not value)
        case ast.Constant(int(value)):
            yield repr(value + 1)
        case ast.Constant(str(value)) if in_function and value:
            yield repr(f"X{value}")
        case ast.Constant(bytes(value)) if in_function and value:
            yield repr(b"X" + value)
        case ast.Attribute(ast.Name("Status"), name):
            yield "Status.TIMEOUT" if name != "TIMEOUT" else "Status.ACCEPTED"
        case ast.Name(name) if name in OPPOSITES:
            yield OPPOSITES[name]


def operation_changes(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BoolOp(_, values):
            yield from (altered(node, values=rest) for rest in less_one(values))
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.BinOp(left, ast.BitOr(), right):
            yield from (left, right)
        case ast.BinOp(_, op):
            yield from (altered(node, op=other()) for other in OPERATORS.get(type(op), ()))
        case ast.Compare(_, ops):
            for n, op in enumerate(ops):
                for other in OPERATORS[type(op)]:
                    yield altered(node, ops=[*ops[:n], other(), *ops[n + 1 :]])


def less_one(items: list) -> Iterator[list]:
    return (items[:n] + items[n + 1 :] for n in range(len(items)))


def altered(node: ast.AST, **fields: object) -> ast.AST:
    other = copy.copy(node)
    vars(other).update(fields)
    return other
