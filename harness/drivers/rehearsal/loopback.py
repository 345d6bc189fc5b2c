"""The vendors' services on loopback, with a script for a model.

A CLI that is given `environ` keeps its live arguments and its live URLs. Only its login, its proxy
and the certificate that it trusts differ.
"""

import gzip
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from harness.canonical import Json
from harness.conversation import Seen, UsageLimit
from harness.drivers.claude import service as claude_service
from harness.drivers.codex import service as codex_service
from harness.drivers.openai import service as api_service
from harness.drivers.rehearsal import account
from harness.drivers.rehearsal.proxy import Incoming, Proxy
from harness.drivers.rehearsal.steps import Completion, HttpError, Step, checked
from harness.drivers.rehearsal.wire import ModelRequest, Response, Service, json_response

_CLAUDE, _CODEX = "api.anthropic.com", "chatgpt.com"
_SERVICES: dict[tuple[str | None, str], Service] = {
    (_CLAUDE, "/v1/messages"): claude_service,
    (_CODEX, "/backend-api/codex/responses"): codex_service,
    (None, "/v1/chat/completions"): api_service,
}


class Loopback:
    """Serves inside a `with` block. The script runs in one thread for each connection.

    `script`, `provider` and `catalogue` may be changed between calls. Without `keep_requests`,
    nothing grows with the number of calls.
    """

    def __init__(
        self, script: Callable[[Seen], Step], provider: str = "", *, keep_requests: bool = True
    ) -> None:
        self.script, self.provider = script, provider
        self.catalogue: list[Json] = []
        """The models that Codex is told of. With none, it keeps to its bundled list."""
        self.requests: list[ModelRequest] = []
        self.refused: list[str] = []
        """Each other `host:port` that was asked for, once."""
        self.errors: list[BaseException] = []
        """What the script raised; without `keep_requests`, the latest only."""
        self._keep_requests = keep_requests

    def __enter__(self) -> Self:
        self._proxy = Proxy((_CLAUDE, _CODEX), self._respond, self._refuse)
        return self

    def __exit__(self, *_: object) -> None:
        self._proxy.close()

    @property
    def api_url(self) -> str:
        """The `base_url` of the OpenAI-compatible service."""
        return f"{self._proxy.url}/v1"

    def environ(self, home: Path) -> dict[str, str]:
        """Write made-up logins under `home`, and give the whole environment for a CLI."""
        home = home.absolute()
        claude, codex, scratch = home / ".claude", home / ".codex", home / "tmp"
        for folder in (claude, codex, scratch):
            folder.mkdir(parents=True, exist_ok=True)
        account.write_claude_login(claude)
        account.write_codex_login(codex)
        authority = home / "rehearsal-ca.pem"
        authority.write_bytes(self._proxy.authority_pem)
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "CLAUDE_CONFIG_DIR": str(claude),
            "CODEX_HOME": str(codex),
            "HTTPS_PROXY": self._proxy.url,
            "HTTP_PROXY": self._proxy.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(authority),
            "CODEX_CA_CERTIFICATE": str(authority),
        }

    def _refuse(self, target: str) -> None:
        if target not in self.refused:
            self.refused.append(target)

    def _respond(self, incoming: Incoming) -> Response:
        if incoming.headers.get("upgrade"):
            return json_response(426, {})  # Codex then posts the request, with no warning
        route = (incoming.host, incoming.path)
        if incoming.method == "POST" and route in _SERVICES:
            return self._model(_SERVICES[route], incoming)
        pages: dict[tuple[str | None, str], object] = {
            (_CLAUDE, "/api/oauth/profile"): account.CLAUDE_PROFILE,
            (_CODEX, "/backend-api/wham/accounts/check"): account.CODEX_ACCOUNTS,
            (_CODEX, "/backend-api/codex/models"): {"models": self.catalogue},
        }
        return json_response(200, pages[route]) if route in pages else json_response(404, {})

    def _model(self, service: Service, incoming: Incoming) -> Response:
        try:
            body = json.loads(_decompressed(incoming))
            if self._keep_requests:
                credential, tools = _credential(incoming), tuple(service.offered(body))
                self.requests.append(
                    ModelRequest(service.CLIENT, credential, body["model"], body, tools)
                )
            return _render(service, self.script(service.read(body, self.provider)), body)
        except (Exception, SystemExit) as error:
            if not self._keep_requests:
                self.errors.clear()
            self.errors.append(error)
            cause = f"The scripted model raised {type(error).__name__}."
            return service.error(HttpError(400, cause, "invalid_request_error"))


def _render(service: Service, step: Step, body: Json) -> Response:
    if isinstance(step, HttpError):
        return service.error(step)
    if isinstance(step, Completion):
        return service.answer(step, body)
    reply = checked(step)
    if isinstance(reply, UsageLimit):
        return service.limit(reply)
    said = service.value(reply, body) if isinstance(reply, dict) else Completion([reply])
    return service.answer(said, body)


def _decompressed(incoming: Incoming) -> bytes:
    encoding = incoming.headers.get("content-encoding")
    if encoding == "zstd":
        import zstandard

        return zstandard.ZstdDecompressor().decompressobj().decompress(incoming.body)
    return gzip.decompress(incoming.body) if encoding == "gzip" else incoming.body


def _credential(incoming: Incoming) -> Literal["subscription", "api-key"] | None:
    if incoming.headers.get("x-api-key"):
        return "api-key"
    token = incoming.headers.get("authorization", "").removeprefix("Bearer").strip()
    if not token:
        return None
    return "subscription" if incoming.host and token in account.TOKENS else "api-key"
