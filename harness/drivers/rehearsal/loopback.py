"""The vendors' services on loopback, with a script for a model.

A CLI that is given `environ` keeps its live arguments and its live URLs. Only its login, its proxy
and the certificate that it trusts differ.
"""

import gzip
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

from harness.canonical import Json, compact
from harness.conversation import Seen, ToolCall, UsageLimit
from harness.drivers.client import Client
from harness.drivers.rehearsal.markers import Markers
from harness.drivers.rehearsal.proxy import Incoming, Proxy
from harness.drivers.rehearsal.script import checked
from harness.drivers.rehearsal.wire import (
    Completion,
    HttpError,
    ModelRequest,
    Response,
    Service,
    Step,
    cause_of,
    json_response,
)


class Loopback:
    """Serves inside a `with` block. The script runs in one thread for each connection.

    `script`, `provider` and `pages` may be changed between calls. Without `keep_requests`,
    nothing grows with the number of calls.
    """

    def __init__(
        self,
        clients: Iterable[Client],
        script: Callable[[Seen], Step],
        provider: str = "",
        *,
        keep_requests: bool = True,
    ) -> None:
        self.script, self.provider = script, provider
        self.services = {c.name: service for c in clients if (service := c.service())}
        self.pages: Json = {}
        """By path, to be served in place of a service's own."""
        self.requests: list[ModelRequest] = []
        self.refused: list[str] = []
        """Each other `host:port` that was asked for, once."""
        self.errors: list[BaseException] = []
        """What the script raised; without `keep_requests`, the latest only."""
        self._keep_requests = keep_requests

    def __enter__(self) -> Self:
        hosts = [service.host for service in self.services.values() if service.host]
        self._proxy = Proxy(hosts, self._respond, self._refuse)
        return self

    def __exit__(self, *_: object) -> None:
        self._proxy.close()

    @property
    def api_url(self) -> str:
        """The `base_url` of a service that has no host."""
        return f"{self._proxy.url}/v1"

    def environ(self, home: Path) -> dict[str, str]:
        """Write made-up logins under `home`, and give the whole environment for a CLI."""
        home = home.absolute()
        scratch, authority = home / "tmp", home / "rehearsal-ca.pem"
        scratch.mkdir(parents=True, exist_ok=True)
        authority.write_bytes(self._proxy.authority_pem)
        environ = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "HTTPS_PROXY": self._proxy.url,
            "HTTP_PROXY": self._proxy.url,
            "NO_PROXY": "127.0.0.1",
        }
        for service in self.services.values():
            environ |= service.log_in(home, authority)
        return environ

    def plant(self, environ: Mapping[str, str]) -> Markers:
        """Every client's markers in such a home, since one CLI may read another's files."""
        return Markers(environ, [service.planted for service in self.services.values()])

    def _refuse(self, target: str) -> None:
        if target not in self.refused:
            self.refused.append(target)

    def _respond(self, incoming: Incoming) -> Response:
        if incoming.headers.get("upgrade"):
            return json_response(426, {})  # the CLI then posts the request, with no warning
        for service in (each for each in self.services.values() if each.host == incoming.host):
            if (incoming.method, incoming.target) == ("POST", service.path):
                return self._model(service, incoming)
            if incoming.target in service.pages:
                return json_response(200, (service.pages | self.pages)[incoming.target])
        return json_response(404, {})

    def _model(self, service: Service, incoming: Incoming) -> Response:
        try:
            body = json.loads(_decompressed(incoming))
            if self._keep_requests:
                credential, tools = _credential(service, incoming), tuple(service.offered(body))
                self.requests.append(
                    ModelRequest(service.client, credential, body["model"], body, tools)
                )
            step = service.own_step(body) or self.script(service.read(body, self.provider))
            return _render(service, step, body)
        except (Exception, SystemExit) as error:
            if not self._keep_requests:
                self.errors.clear()
            self.errors.append(error)
            cause = f"The scripted model raised {cause_of(error).partition(':')[0]}."
            return service.error(HttpError(400, cause, "invalid_request_error"))


def _render(service: Service, step: Step, body: Json) -> Response:
    if isinstance(step, Response):
        return step
    if isinstance(step, HttpError):
        return service.error(step)
    if isinstance(step, Completion):
        return service.answer(step, body)
    reply = checked(step)
    if isinstance(reply, UsageLimit):
        return service.limit(reply)
    if isinstance(reply, dict) and service.formatter in service.offered(body):
        reply = ToolCall(str(service.formatter), reply)
    elif isinstance(reply, dict):
        reply = compact(reply).decode()
    return service.answer(Completion([reply]), body)


def _decompressed(incoming: Incoming) -> bytes:
    encoding = incoming.headers.get("content-encoding")
    if encoding == "zstd":
        import zstandard

        return zstandard.ZstdDecompressor().decompressobj().decompress(incoming.body)
    return gzip.decompress(incoming.body) if encoding == "gzip" else incoming.body


def _credential(service: Service, incoming: Incoming) -> Literal["subscription", "api-key"] | None:
    if incoming.headers.get("x-api-key"):
        return "api-key"
    token = incoming.headers.get("authorization", "").removeprefix("Bearer").strip()
    if not token:
        return None
    return "subscription" if token == service.token else "api-key"
