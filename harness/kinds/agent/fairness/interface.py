"""The short interface that `from-git` adds to an instruction: what the hidden tests rely on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.kinds.agent.fairness.change import Placed
from harness.kinds.agent.fairness.needs import Needs
from harness.kinds.agent.fairness.texts import NeededText, examples, numbers
from harness.kinds.agent.source.lines import is_code, text_of, wording
from harness.kinds.agent.source.names import Role, Sort, names_in

HEADING = "## Interface"
MOST_LINES = 30

_FROM_PYTHON = re.compile(r"^\s*from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_FROM_SCRIPT = re.compile(r"""^import (?:type )?(\{[^}]*\}|\w+) from ["'](.+)["']""", re.MULTILINE)
_IN_QUOTES = re.compile(r"""```[\s\S]*?```|`[^`]+`|"[^"]+"|(?<!\w)'[^']+'""")
_LONGEST_TEXT = 240


def interface_lines(needs: Needs, told: str) -> list[str]:
    """Return a line for each thing that the tests need and `told` does not state exactly."""
    known = wording(told)
    lines = list(_definitions(needs))
    described = wording("\n".join(lines))
    lines += (f"A new file, `{path}`" for path in needs.files if wording(path) not in described)
    lines += (
        f"A property or option called `{name}`" for name in needs.keys if wording(name) not in known
    )
    raised = (name for name in needs.errors if wording(name) not in known + described)
    lines += (f"An error of the type `{name}`" for name in raised)
    for text in needs.texts:
        if not (_is_stated(text, told) or text.shared in described or _is_at_hand(needs, text)):
            lines.append(f"The text {_quoted(text)}")
    # An instruction could describe these in many ways, so none of them is ever called unmet.
    lines += (f"A text such as {_as_code(e)}" for e in examples(needs.change) if e not in told)
    unknown = (n for n in numbers(needs.change) if wording(n) not in known + needs.workspace)
    lines += (f"The number `{number}`" for number in unknown if wording(number) not in described)
    return list(dict.fromkeys(lines))


def with_interface(request: str, lines: list[str]) -> str:
    if not lines:
        return f"{request}\n"
    listed = "".join(f"- {line}\n" for line in lines)
    return f"{request}\n\n{HEADING}\n\nThe tests rely on these, exactly as written:\n\n{listed}"


def _definitions(needs: Needs) -> Iterator[str]:
    modules = _imported_from(needs)
    for each in _to_describe(needs):
        name, sort, owner, _, signature = each.definition
        line = f"`{signature}`"
        if sort is Sort.PARAMETER:
            line += f", a parameter of `{owner}`,"
        elif owner:
            line += f", a member of `{owner}`,"
        line += f" in `{each.path}`"
        others = [m for m in modules[name] if wording(m).strip() not in wording(each.path)]
        others += (m for m in modules[name] if f"/{m.replace('.', '/')}/" in f"/{each.path}")
        if others and not owner:
            line += f", importable from `{others[0]}`"
        yield line


def _to_describe(needs: Needs) -> list[Placed]:
    """Return the needed names, and how to call what the tests call in a new way."""
    every = [*needs.names, *needs.calls]
    called = needs.used[Role.BARE] | needs.used[Role.MEMBER]
    signatures = {
        e.callee: e.definition.signature for e in every if e.definition.sort is Sort.FUNCTION
    }
    kept: dict[tuple[str, str], Placed] = {}
    for each in every:
        name, sort, owner, _, _ = each.definition
        if sort is Sort.PARAMETER:
            is_in_signature = wording(name) in wording(signatures.get(owner, ""))
            if is_in_signature or (owner.startswith("_") and owner not in called):
                continue
        kept.setdefault((owner, name), each)
    return sorted(kept.values(), key=lambda each: (each.path, each.definition.line))


def _imported_from(needs: Needs) -> dict[str, list[str]]:
    """Return, by name, the modules from which the hidden tests import it."""
    modules = defaultdict(list)
    for edit in needs.change.tests:
        found = _FROM_PYTHON.findall(edit.new)
        for names, module in _FROM_SCRIPT.findall(edit.new):
            if module.startswith("."):
                module = posixpath.normpath(posixpath.join(posixpath.dirname(edit.path), module))
            found.append((module, names))
        for module, names in found:
            for name in wording(names).split():
                modules[name].append(module)
    return modules


def _is_stated(text: NeededText, told: str) -> bool:
    """Some words of a longer text do not state it, unless they are marked as a quotation."""
    if text.shared == wording(text.written):
        return text.shared in wording(told)
    return any(text.shared in wording(quoted) for quoted in _IN_QUOTES.findall(told))


def _is_at_hand(needs: Needs, text: NeededText) -> bool:
    """Say whether the agent would come upon a text in a literal: whole, or in a file to change."""
    workspace = needs.files_at_hand
    if text.shared not in needs.workspace:
        return False
    for edit in needs.change.solution:
        literals = names_in(edit.path, edit.old).texts if is_code(edit.path) else ()
        if any(text.shared in wording(each.content) for each in literals):
            return True
    literal = re.compile(f"""["'`]{re.escape(text.written)}["'`]""")
    return any(literal.search(text_of(file)) for path, file in workspace.items() if is_code(path))


def _quoted(text: NeededText) -> str:
    """Where a value is filled in, only a plain name is kept, since more is the solution's."""
    written = re.sub(r"\$?\{(?![\w.]*(?:![rs])?\})[^{}]*\}", "{...}", text.written)
    if len(written) > _LONGEST_TEXT:
        words = map(re.escape, text.shared.split())
        found = re.search(r"[\W]+?".join(words), written)
        written = f"... {found[0] if found else text.shared.strip()} ..."
    return _as_code(written)


def _as_code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"
