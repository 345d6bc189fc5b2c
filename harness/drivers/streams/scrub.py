"""Make text from a CLI fit for a public record."""

import re

_LENGTH = 240
_SCANNED = 2000

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SECRET = r"(?:key|token|secret|password|authorization|cookie|cf-ray|[ _-]id|(?-i:[a-z]Id))"
# The name of a new field is worth keeping, even one like cacheCreationEphemeral1hInputTokens.
_WORDS = r"(?:[A-Z]?[a-z]{2,}+|\d{1,2}[a-z]?(?=[A-Z]))++(?![A-Za-z\d])"
_ZONES = "Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US"
_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?i)\b[a-z][a-z0-9+]{1,15}://[^\s\"'<>)]+", "<url>"),
        (r"\?[\w%.-]+=\S*", "?<query>"),
        (r"[^\s\"'<>(@]{1,128}@[\w-]+(?:\.[\w-]+)*", "<e-mail>"),
        (rf"\b(?:{_ZONES})/[\w/+-]+|\b(?:UTC|GMT)(?:[+-][\d:]+)?", "<zone>"),
        # A folder's name may hold spaces, so the path runs on to the last slash in reach.
        (r"(?<![\w<>])(?:~|\.\.?|/[^\s/]+|[A-Z]:)[/\\]\S*(?:(?: [^\s/]+){1,3}[/\\]\S*)*", "<path>"),
        # Beside the time of the call, a local time gives the zone away.
        (r"(?i)\b\d{1,2}(?:(?::\d\d){1,2}(?: ?[ap]m)?| ?[ap]m)\b(?-i: [A-Z]{2,4}T\b)?", "<time>"),
        (r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b", "<address>"),
        (r"(?i)\b(bearer|basic) (?!token\b)\S+", r"\1 <secret>"),
        (rf"(?i)({_SECRET}\\?[\"']? ?[:=] ?\\?[\"']?)[^\s\"',;)]+", r"\1<secret>"),
        (r"\b(?:sk-|eyJ)[\w.*-]+", "<secret>"),
        (r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<id>"),
        (r"\b(?:req|msg|resp|org|user|acct|sess|toolu|call)[_-](?=[\w-]*[\dA-Z])[\w-]+", "<id>"),
        (rf"(?<![A-Za-z\d])(?!{_WORDS})(?=[A-Za-z]*\d)[A-Za-z\d]{{20,}}[\w+/=-]*", "<id>"),
    )
)


def scrub(text: str) -> str:
    """One short line with no e-mail, path, URL, credential, id, local time or control character."""
    if len(text) > _SCANNED:  # The last word goes, since half a secret would match no rule.
        text = text[:_SCANNED].rpartition(" ")[0] + " ..."
    text = "".join(c if c.isprintable() else " " for c in _CONTROL.sub("", text))
    text = " ".join(text.split())
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text if len(text) <= _LENGTH else text[: _LENGTH - 3] + "..."
