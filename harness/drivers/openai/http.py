"""Requests to one endpoint with one key, through the `openai` package, which this imports."""

import json
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import cast
from urllib.parse import SplitResult, parse_qsl
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2
import openai

from harness.canonical import Json
from harness.drivers.openai.reply import Response

# A shorter key is a stand-in for a local server, such as "none", and may well occur in an answer.
_SHORTEST_SECRET = 12


class ServiceError(Exception):
    """No response that can be used. The message holds no key."""


class DisconnectedError(ServiceError):
    """The endpoint was not reached, or the connection broke."""


class Connection:
    def __init__(self, url: SplitResult, key: str, environ: Mapping[str, str]) -> None:
        self.bytes_left = 0
        self.answering = False
        """The endpoint has begun to send a completion for the latest request."""
        self._key = key
        authority = environ.get("SSL_CERT_FILE")
        http = httpx2.AsyncClient(
            trust_env=False,
            follow_redirects=False,
            proxy=_proxy(url, environ),
            verify=ssl.create_default_context(cafile=authority) if authority else True,
            event_hooks={"request": [self._own_headers], "response": [self._bound]},
        )
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=None,  # the deadline is the turn's
            http_client=http,
        )

    async def close(self) -> None:
        await self._client.close()

    async def post(self, body: Json) -> Response:
        """Its body is without the key. Raises ServiceError."""
        self.answering = False
        try:
            # Escaped JSON, since an earlier answer may hold a lone surrogate.
            response = await self._client.post(
                "/chat/completions", content=json.dumps(body).encode(), cast_to=httpx2.Response
            )
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            raise DisconnectedError(self._hidden(f"{type(cause).__name__}: {cause}")) from None
        received = self._without_key(response)
        return Response(response.status_code, response.headers, received, time.time())

    def _without_key(self, response: httpx2.Response) -> bytes:
        text = response.content.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text))  # JSON can spell the key in more than one way
        if self._hidden(text) == text:
            return response.content
        if response.status_code == 200:  # an answer is kept whole or not at all
            raise ServiceError("the response repeats the key, so none of it is kept")
        return self._hidden(text).encode()

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    async def _own_headers(self, request: httpx2.Request) -> None:
        """The package adds headers from the process's OPENAI_* variables, whatever it is given."""
        request.headers = httpx2.Headers(
            {
                "host": request.url.netloc.decode(),
                "authorization": f"Bearer {self._key}",
                "accept": "application/json",
                "accept-encoding": "identity",
                "content-type": "application/json",
                "content-length": str(len(request.content)),
                "user-agent": self._client.user_agent,
            }
        )

    async def _bound(self, response: httpx2.Response) -> None:
        self.answering = response.status_code == 200
        response.stream = _Bounded(cast(httpx2.AsyncByteStream, response.stream), self)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, connection: Connection) -> None:
        self._stream, self._connection = stream, connection

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._connection.bytes_left -= len(chunk)
            if self._connection.bytes_left < 0:
                raise ServiceError("the responses of one turn passed their bound")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _proxy(url: SplitResult, environ: Mapping[str, str]) -> str | None:
    """Only for HTTPS: over plain HTTP a proxy would read the key."""
    exempt = {"no": environ.get("no_proxy") or environ.get("NO_PROXY", "")}
    if url.scheme != "https" or proxy_bypass_environment(url.netloc, exempt):
        return None
    return environ.get("https_proxy") or environ.get("HTTPS_PROXY") or None
