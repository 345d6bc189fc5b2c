"""The LaTeX that models put around an answer: boxes and fonts."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"(?<!\\)[{}]")
_COLOUR = re.compile(r"\\(?:text)?color\{\w+\}")
_FONT = re.compile(
    r"\\(?:text[a-z]{0,6}|math[a-z]{2,6}|boxed|[fm]box|bm|boldsymbol|emph|underline|operatorname"
    r"|num|SI|qty|si|unit|ce)\s*\{([^{}]*)\}"
)
_DEEPEST = 4


def last_box(text: str) -> str | None:
    """What the last `\\boxed{...}` holds, if there is one and it is closed."""
    start, depth = max((box.end() for box in _BOX.finditer(text)), default=0), 1
    for brace in _BRACE.finditer(text, start) if start else ():
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : brace.start()]
    return None


def without_fonts(text: str) -> str:
    """`\\textbf{5}` becomes `5`."""
    text = _COLOUR.sub("", text)
    for _ in range(_DEEPEST):
        text = _FONT.sub(_unwrapped, text)
    return text


def _unwrapped(font: re.Match[str]) -> str:
    """A space keeps a word apart from the next word or number, which the braces did before."""
    before, after = (
        font.string[font.start() - 1 : font.start()],
        font.string[font.end() : font.end() + 1],
    )
    inner = font[1]
    runs_on = after.isalpha() or (after.isdigit() and inner[-1:].islower())
    opening = " " if before.isalpha() else ""
    closing = " " if inner[-1:].isalpha() and runs_on else ""
    return opening + inner + closing
