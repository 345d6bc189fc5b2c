"""Following a line of shell, to make its flow.

Each part of the line is entered from a set of places, and gives the places at which it can succeed
and those at which it can fail. `a && b` enters `b` from where `a` succeeds, and so on. A part that
is entered from nowhere is never reached, and has no steps.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from tree_sitter import Node

from harness.kinds.agent.shell import launchers, syntax
from harness.kinds.agent.shell.endings import Ending, Output, is_quick
from harness.kinds.agent.shell.flow import START, Flow, Places, Step
from harness.kinds.agent.shell.recipes import ReadFile, Recipe, hides_programs, recipe, within
from harness.kinds.agent.shell.state import NOWHERE, Context, Ends, Shell
from harness.kinds.agent.shell.syntax import Link, Stage, TooIntricateError, Words, text_of

MOST_STEPS, MOST_DEPTH = 2_000, 8
"""Of one line, and of the scripts and functions that call one another in it."""
_MOST_ROUNDS = 20
_SYNTAX_ERROR = re.compile(r"sh:.*(?:syntax error|unexpected EOF)", re.IGNORECASE)
_GROUPS = (
    "compound_statement",
    "if_statement",
    "case_statement",
    "for_statement",
    "while_statement",
)


def trace(line: str, exit_code: int | None, output: str, folder: str, read: ReadFile) -> Flow:
    """Return the ways that a line may have gone, given how it ended and what it printed."""
    root = syntax.parse(line)
    if root is None:
        ran_nothing = "\n" not in line.strip() and bool(exit_code and _SYNTAX_ERROR.search(output))
        return Flow(is_whole=ran_nothing, folder=folder)
    # Where no way fits, something was misread, so less is inferred.
    for text, code in ((output, exit_code), (None, exit_code), (None, None)):
        try:
            flow = _Tracer(Output(text, code), read).flow(root, code, folder)
        except (TooIntricateError, RecursionError):
            break
        if flow.last:
            return flow
    return Flow(is_whole=False, folder=folder)


class _Tracer:
    def __init__(self, output: Output, read: ReadFile) -> None:
        self._output, self._read_workspace = output, read
        self._flow, self._work_left = Flow(), 10 * MOST_STEPS
        self._complained: list[int] = []

    def flow(self, root: Node, exit_code: int | None, folder: str) -> Flow:
        shell, flow = Shell(folder), self._flow
        ends = self._process(root.children, frozenset({START}), Context(shell))
        if exit_code is None:
            slow = (n for n, step in enumerate(flow.steps) if not is_quick(step.words))
            flow.last = ends.either.union(slow)
        else:
            flow.last = ends.failed if exit_code else ends.succeeded
        # A complaint that fits two steps does not show which of them was reached.
        uses = Counter(step.words[:1] for step in flow.steps)
        flow.witnessed = frozenset(
            n for n in self._complained if uses[flow.steps[n].words[:1]] == 1
        )
        flow.folder = shell.folder
        return flow

    def _read(self, path: str) -> str | None:
        return self._flow.written.get(path) or self._read_workspace(path)

    def _sequence(self, nodes: Sequence[Node], entry: Places, context: Context) -> Ends:
        ends = Ends(entry)
        for node, following in zip(nodes, (*nodes[1:], None), strict=False):
            if not node.is_named or node.type == "comment" or not ends.either:
                continue
            if following and following.type == "&":
                ends = Ends(self._apart([node], ends.either, context).either)
            else:
                ends = self._list(syntax.chain(node), ends.either, context)
        return ends

    def _apart(self, nodes: Sequence[Node], entry: Places, context: Context) -> Ends:
        """Follow some statements in a subshell."""
        return self._process(nodes, entry, context._replace(shell=context.shell.child()))

    def _process(self, nodes: Sequence[Node], entry: Places, context: Context) -> Ends:
        """Follow all that one shell does, until it ends or exits."""
        return context.shell.catching("exit", partial(self._sequence, nodes, entry, context))

    def _list(self, links: list[Link], entry: Places, context: Context) -> Ends:
        ends = Ends(entry)
        for link, following in zip(links, (*links[1:], None), strict=True):
            own = context
            if following:
                own = context._replace(is_tested=True, is_asked=following.operator == "||")
            if link.operator == "||":
                ends = self._pipeline(link.stages, ends.failed, own).joined(Ends(ends.succeeded))
            else:
                passed_over = Ends(failed=ends.failed)
                ends = self._pipeline(link.stages, ends.succeeded, own).joined(passed_over)
        return ends

    def _pipeline(self, stages: list[Stage], entry: Places, context: Context) -> Ends:
        if not entry or not stages:
            return Ends(entry)
        first, shell = stages[0].node, context.shell
        if first.type == "negated_command":
            inner = [Stage(first.named_children[0], stages[0].redirections), *stages[1:]]
            ends = self._pipeline(inner, entry, context._replace(is_tested=True, is_asked=True))
            return Ends(ends.failed, ends.succeeded)
        if len(stages) == 1:
            ends = self._stage(stages[0], entry, context)
        else:
            ends = self._piped(stages, entry, context)
        is_group = len(stages) == 1 and first.type in _GROUPS
        if "errexit" in shell.options and not context.is_tested and not is_group:
            shell.jump("exit", Ends(failed=ends.failed))
            return Ends(ends.succeeded)
        return ends

    def _piped(self, stages: list[Stage], entry: Places, context: Context) -> Ends:
        ends, given, may_have_failed = Ends(entry), context.given, False
        for stage in stages:
            shell, count = context.shell.child(), len(self._flow.steps)
            own = context._replace(shell=shell, given=given)
            ends = shell.catching("exit", partial(self._stage, stage, ends.either, own))
            may_have_failed |= bool(ends.failed)
            steps = self._flow.steps[count:]
            given = _printed(steps[0]) if len(steps) == 1 else None
        if may_have_failed and "pipefail" in context.shell.options:
            return Ends(ends.succeeded, ends.either)
        return ends

    def _stage(self, stage: Stage, entry: Places, context: Context) -> Ends:
        self._work_left -= 1
        if self._work_left < 0:
            raise TooIntricateError
        node = stage.node
        redirections = [*node.children_by_field_name("redirect"), *stage.redirections]
        for redirection in redirections:
            entry = self._substitute(redirection, entry, context).either
            context = _redirected(redirection, context)
        if node.type == "command":
            return self._command(node, redirections, entry, context)
        return self._compound(node, entry, context)

    def _compound(self, node: Node, entry: Places, context: Context) -> Ends:
        match node.type:
            case "function_definition":
                name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                context.shell.functions[text_of(name)] = body or node
                return Ends(entry)
            case "subshell":
                return self._apart(node.children, entry, context)
            case "compound_statement" if node.children[0].type == "{":
                return self._sequence(node.children, entry, context)
            case "if_statement":
                return self._if(node, entry, context)
            case "case_statement":
                return self._case(node, entry, context)
            case "while_statement" | "for_statement" | "c_style_for_statement":
                loop = self._while if node.type == "while_statement" else self._for
                return context.shell.catching("break", partial(loop, node, entry, context))
        return self._without_program(node, entry, context)

    def _without_program(self, node: Node, entry: Places, context: Context) -> Ends:
        """Follow an assignment, a test such as `[ -f x ]`, or a bare redirection."""
        ends = self._substitute(node, entry, context)
        for part in (node, *node.named_children):
            if part.type == "variable_assignment":
                value, variables = part.child_by_field_name("value"), context.shell.variables
                words = syntax.expanded(value, variables) if value else ()
                variables[text_of(part.child_by_field_name("name"))] = words
        if node.type in ("test_command", "compound_statement"):
            return Ends(ends.either, ends.either)
        if context.writes:
            return Ends(self._add((), ends.either, context))
        return ends if node.type == "variable_assignment" else Ends(ends.either)

    def _substitute(self, node: Node, entry: Places, context: Context) -> Ends:
        ends, inner = Ends(entry), context._replace(is_asked=False, writes=())
        for substitution in syntax.substitutions(node):
            ends = self._apart(substitution.children, ends.either, inner)
        return ends

    def _case(self, node: Node, entry: Places, context: Context) -> Ends:
        entry = self._substitute(node.named_children[0], entry, context).either
        ends = Ends(entry)
        for item in (each for each in node.children if each.type == "case_item"):
            ends = ends.joined(self._sequence(_split(item.children, ")")[1], entry, context))
        return ends

    def _while(self, node: Node, entry: Places, context: Context) -> Ends:
        """Only the first round is followed, since any later one runs the same programs."""
        asked = context._replace(is_tested=True, is_asked=True)
        going_on, done = self._sequence(node.children[:-1], entry, asked)
        if node.children[0].type == "until":
            going_on, done = done, going_on
        return self._round(node.children[-1], going_on, context).joined(Ends(done))

    def _if(self, node: Node, entry: Places, context: Context) -> Ends:
        asked = context._replace(is_tested=True, is_asked=True)
        clauses = [each for each in node.children if each.type in ("elif_clause", "else_clause")]
        own = [each for each in node.children if each not in clauses]
        ends = Ends()
        for parts in (own, *(clause.children for clause in clauses)):
            before, after = _split(parts, "else" if parts[0].type == "else" else "then")
            condition = self._sequence(before, entry, asked)
            ends = ends.joined(self._sequence(after, condition.succeeded, context))
            entry = condition.failed
        return ends.joined(Ends(entry))

    def _for(self, node: Node, entry: Places, context: Context) -> Ends:
        """A list that a program or a pattern gives is taken to have one item."""
        shell, items = context.shell, list[str]()
        for value in node.children_by_field_name("value"):
            entry = self._substitute(value, entry, context).either
            items += syntax.expanded(value, shell.variables)
        if not any(part.type == "in" for part in node.children):
            items = list(shell.variables.get("@", ["$@"]))
        ends = Ends(entry)
        for item in items[:_MOST_ROUNDS]:
            shell.variables[text_of(node.child_by_field_name("variable"))] = (item,)
            ends = self._round(node.children[-1], ends.either, context)
        return ends

    def _round(self, body: Node, entry: Places, context: Context) -> Ends:
        return context.shell.catching(
            "continue", partial(self._sequence, body.children, entry, context)
        )

    def _command(
        self, node: Node, redirections: list[Node], entry: Places, context: Context
    ) -> Ends:
        shell = context.shell
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        # The grammar takes the words after `> file` for more of the redirection.
        parts += [
            part for r in redirections for part in r.children_by_field_name("destination")[1:]
        ]
        for part in (*(p for p in node.children if p.type == "variable_assignment"), *parts):
            entry = self._substitute(part, entry, context).either
        words = tuple(word for part in parts for word in syntax.expanded(part, shell.variables))
        if not words or not entry:
            return Ends(entry)
        if words[0] in shell.functions:
            return self._call(shell.functions[words[0]], words[1:], entry, context)
        if words[0] in ("exit", "return"):
            status = "".join(words[1:2])
            succeeded = NOWHERE if status.isdecimal() and int(status[:9]) else entry
            return shell.jump(words[0], Ends(succeeded, NOWHERE if status == "0" else entry))
        if words[0] in ("break", "continue"):
            return shell.jump(words[0], Ends(entry))
        ends = self._program(words, entry, context)
        return shell.jump("exit", ends) if words[0] == "exec" and words[1:] else ends

    def _call(self, body: Node, arguments: Words, entry: Places, context: Context) -> Ends:
        shell = context.shell
        outer = shell.take_arguments(arguments)
        ends = shell.catching("return", partial(self._stage, Stage(body), entry, _deeper(context)))
        shell.take_arguments(outer)
        return ends

    def _program(self, words: Words, entry: Places, context: Context) -> Ends:
        shell, inner = context.shell, launchers.innermost(words)
        if self._output.has_complaint(words):
            self._complained.append(len(self._flow.steps))
            return Ends(failed=self._add(words, entry, context))
        called = recipe(inner, context.given, shell.folder, self._read)
        if called and (root := syntax.parse(called.script)):
            here = self._add(words, entry, context, is_followed=True)
            return self._follow(root, called, inner, here, _deeper(context))
        here = self._add(words, entry, context)
        if called or hides_programs(inner, context.given):
            self._flow.is_whole = False
        if inner[0] in ("cd", "pushd") and (target := launchers.after_options(inner[1:])):
            shell.folder = within(shell.folder, target[0])
        if inner[0] == "set":
            shell.set_options(inner[1:])
        if context.writes and (text := _printed(self._flow.steps[-1])):
            self._flow.written[within(shell.folder, context.writes[-1])] = text
        silenced, asked = context.is_silenced, context.is_asked
        ending = self._output.ending(words, is_asked=asked, is_silenced=silenced)
        return Ends(
            here if Ending.SUCCESS in ending else NOWHERE,
            here if Ending.FAILURE in ending else NOWHERE,
        )

    def _follow(
        self, root: Node, called: Recipe, words: Words, entry: Places, context: Context
    ) -> Ends:
        in_this_shell = partial(self._sequence, root.children, entry, context)
        if words[0] == "eval":
            return in_this_shell()
        if words[0] in ("source", "."):
            return context.shell.catching("return", in_this_shell)
        shell = Shell(called.folder, dict(context.shell.variables))
        shell.take_arguments(called.arguments)
        shell.set_options(called.options)
        own = context._replace(shell=shell, is_tested=False, given="")
        return self._process(root.children, entry, own)

    def _add(
        self, words: Words, entry: Places, context: Context, is_followed: bool = False
    ) -> Places:
        steps = self._flow.steps
        if len(steps) == MOST_STEPS:
            raise TooIntricateError
        steps.append(Step(words, entry, context.writes, context.given or "", is_followed))
        return frozenset({len(steps) - 1})


def _deeper(context: Context) -> Context:
    if context.depth == MOST_DEPTH:
        raise TooIntricateError
    return context._replace(depth=context.depth + 1)


def _split(nodes: Sequence[Node], keyword: str) -> tuple[Sequence[Node], Sequence[Node]]:
    place = next((n for n, node in enumerate(nodes) if node.type == keyword), len(nodes))
    return nodes[:place], nodes[place + 1 :]


def _redirected(redirection: Node, context: Context) -> Context:
    variables = context.shell.variables
    operator = next((part.type for part in redirection.children if not part.is_named), "")
    target = redirection.child_by_field_name("destination")
    file = " ".join(syntax.expanded(target, variables)) if target else ""
    if operator == syntax.GIVEN_TEXT:
        return context._replace(given=None if file.isdecimal() else file)
    if not file or ">" not in operator or file.isdecimal():
        return context._replace(given=None) if operator == "<" else context
    writes = context.writes if file.startswith("/dev/") else (*context.writes, file)
    return context._replace(writes=writes, is_silenced=True)


def _printed(step: Step) -> str | None:
    """Return what a step prints, if the line spells that out."""
    name, arguments = "".join(step.words[:1]), step.words[1:]
    if name == "cat" and not arguments:
        return step.given or None
    if name == "echo":
        return " ".join(launchers.after_options(arguments))
    if name == "printf" and arguments:
        lines = arguments[1:] if "%s" in arguments[0] else arguments[:1]
        return "\n".join(lines).replace("\\n", "\n")
    return None
