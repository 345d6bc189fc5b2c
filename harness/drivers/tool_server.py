"""One attempt's tools, served over MCP on loopback from the harness's own process."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import anyio
import anyio.to_thread

from harness.conversation import TOOL_SERVER, Toolbox, ToolCall

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server
    from starlette.types import Receive, Scope, Send

_PATH = "/mcp"
# Without this, Claude Code swaps a long result for a preview. It is the most that it allows.
_WHOLE_RESULTS = {"anthropic/maxResultSizeChars": 500_000}

# With no handler, Python prints a library's warnings about a client that hung up.
for _library in ("mcp", "uvicorn"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)


@asynccontextmanager
async def serve(toolbox: Toolbox) -> AsyncIterator[Endpoint]:
    """Serve until the block ends, however it ends.

    Tools run one at a time, in a worker thread. One that is running is waited for and no other
    starts, so the toolbox's log is final after the block.
    """
    from uvicorn import Config
    from uvicorn.protocols.http.h11_impl import H11Protocol
    from uvicorn.server import ServerState

    # uvicorn's own Server takes over the signal handlers and sleeps on its way out.
    app, state = _App(toolbox), ServerState()
    config = Config(app, ws="none", log_config=None, proxy_headers=False, timeout_keep_alive=86_400)
    listener = await asyncio.get_running_loop().create_server(
        lambda: H11Protocol(config, state, {}), "127.0.0.1", 0
    )
    try:
        yield Endpoint(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}{_PATH}", app.token)
    finally:
        listener.close()
        app.close()
        for connection in list(state.connections):
            connection.transport.abort()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*state.tasks, anyio.sleep(0), return_exceptions=True)


class _App:
    """Lets through only this attempt's token, and only to the MCP path."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.token = secrets.token_urlsafe(32)
        self._server = _mcp_server(toolbox)
        self._requests: set[anyio.CancelScope] = set()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for request in self._requests:
            request.cancel()

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        from starlette.responses import Response

        given = dict(scope["headers"]).get(b"authorization", b"")
        if self._closed or not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            await Response(status_code=403)(scope, receive, send)
        elif scope["path"] != _PATH:
            await Response(status_code=404)(scope, receive, send)
        else:
            await self._handle(scope, receive, send)

    async def _handle(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        # A manager for each request keeps its task group from wrapping the caller's exceptions.
        manager = StreamableHTTPSessionManager(self._server, json_response=True, stateless=True)
        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                async with manager.run():
                    await manager.handle_request(scope, receive, send)
            finally:
                self._requests.discard(request)


def _mcp_server(toolbox: Toolbox) -> "Server[Any]":
    from mcp import types
    from mcp.server.lowlevel import Server

    one_at_a_time = anyio.CapacityLimiter(1)

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=spec.name,
                description=spec.description,
                input_schema=spec.input_schema,
                _meta=_WHOLE_RESULTS,
            )
            for spec in toolbox.specs
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = ToolCall(params.name, params.arguments or {})
        result = await anyio.to_thread.run_sync(toolbox.call, call, limiter=one_at_a_time)
        return types.CallToolResult(
            content=[types.TextContent(text=result.text)], is_error=result.is_error
        )

    return Server(TOOL_SERVER, version="1", on_list_tools=list_tools, on_call_tool=call_tool)
