"""A made-up account with both vendors. It opens nothing."""

import base64
import json
from datetime import UTC, datetime
from pathlib import Path

from harness.canonical import Json

EMAIL = "rehearsal@example.invalid"

_ID = "00000000-0000-4000-8000-000000000001"
_EXPIRES = 4_102_444_800  # in 2100, so that no CLI tries a refresh


def _unsigned_token(claims: Json) -> str:
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in parts), "made-up"])


_PLAN = {"chatgpt_plan_type": "plus", "chatgpt_account_id": _ID, "chatgpt_user_id": "made-up"}
_CODEX_TOKEN = _unsigned_token(
    {"email": EMAIL, "exp": _EXPIRES, "https://api.openai.com/auth": _PLAN}
)
_CLAUDE_TOKEN = "made-up-token"

TOKENS = (_CLAUDE_TOKEN, _CODEX_TOKEN)
"""Only these count as the subscription, so that no other credential can pass for it."""

CLAUDE_PROFILE = {
    "account": {"uuid": _ID, "email": EMAIL, "display_name": "Rehearsal"},
    "organization": {"uuid": _ID, "organization_type": "claude_max"},
}
CODEX_ACCOUNTS = {
    "accounts": [
        {
            "id": _ID,
            "workspace_backend_origin": "NO_CONSTRAINT",
            "account_routing_override": "NO_CONSTRAINT",
        }
    ]
}


def write_claude_login(folder: Path) -> None:
    login = {
        "accessToken": _CLAUDE_TOKEN,
        "refreshToken": None,
        "expiresAt": _EXPIRES * 1000,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    # A real login leaves this too. Without it, the first call may not yet know the e-mail.
    if not (config := folder / ".claude.json").exists():
        known = {"accountUuid": _ID, "emailAddress": EMAIL, "organizationUuid": _ID}
        config.write_text(json.dumps({"oauthAccount": known}))


def write_codex_login(folder: Path) -> None:
    login = {
        "auth_mode": "chatgpt",
        "OPENAI_API_KEY": None,
        "tokens": {
            "id_token": _CODEX_TOKEN,
            "access_token": _CODEX_TOKEN,
            "refresh_token": "made-up",
            "account_id": _ID,
        },
        "last_refresh": datetime.now(UTC).isoformat(),
    }
    (folder / "auth.json").write_text(json.dumps(login))
