"""One attempt's tools, served over MCP on loopback from the harness's own process."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import anyio
import anyio.to_thread
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from harness.conversation import TOOL_SERVER, Toolbox, ToolCall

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
    app = _App(toolbox)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        serving = asyncio.create_task(_Server(app).serve([listener]))
        try:
            yield Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}{_PATH}", app.token)
        finally:
            app.closing.set()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([serving])


class _Server(uvicorn.Server):
    def __init__(self, app: "_App") -> None:
        plain: Any = {"ws": "none", "lifespan": "off", "log_config": None, "proxy_headers": False}
        super().__init__(uvicorn.Config(app, timeout_keep_alive=86_400, **plain))
        self._app = app

    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield  # Ctrl-C belongs to the command

    async def main_loop(self) -> None:
        await self._app.until_closed()
        # The shutdown closes every socket and then pauses, which would add to the call's time.
        cast(asyncio.Task[None], asyncio.current_task()).cancel()


class _App:
    """Lets through only this attempt's token, and only to the MCP path."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.token, self.closing = secrets.token_urlsafe(32), asyncio.Event()
        self._server = _mcp_server(toolbox)
        self._requests: dict[anyio.CancelScope, Any] = {}

    async def until_closed(self) -> None:
        await self.closing.wait()
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests.values(), return_exceptions=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, due = dict(scope["headers"]).get(b"authorization", b""), f"Bearer {self.token}"
        if self.closing.is_set() or not secrets.compare_digest(given, due.encode()):
            return await Response(status_code=403)(scope, receive, send)
        if scope["path"] != _PATH:
            return await Response(status_code=404)(scope, receive, send)
        # A manager for each request keeps its task group from wrapping the caller's exceptions.
        manager = StreamableHTTPSessionManager(self._server, json_response=True, stateless=True)
        with anyio.CancelScope() as request:
            self._requests[request] = asyncio.current_task()
            try:
                async with manager.run():
                    await manager.handle_request(scope, receive, send)
            finally:
                del self._requests[request]
        if request.cancel_called:  # a reply that is begun and not ended drops the connection
            await send({"type": "http.response.start", "status": 503})
        return None


def _mcp_server(toolbox: Toolbox) -> Server[Any]:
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
