"""An HTTPS proxy on loopback that answers for a few hosts itself. It never opens a connection."""

import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from harness.drivers.rehearsal.wire import Response


@dataclass(frozen=True)
class Incoming:
    host: str | None
    """None for a plain request to the proxy's own address."""
    method: str
    path: str
    headers: Message
    body: bytes


class Proxy(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made until `close`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        hosts: Collection[str],
        respond: Callable[[Incoming], Response],
        refuse: Callable[[str], None],
    ) -> None:
        import trustme

        authority = trustme.CA()
        self.authority_pem = authority.cert_pem.bytes()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*hosts).configure_cert(self.tls)
        self.hosts, self.respond, self.refuse = hosts, respond, refuse
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):  # wakes the thread that reads it, without touching its TLS
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client may hang up at any time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def __init__(self, request: Any, address: Any, server: Proxy, host: str | None = None) -> None:
        self.host = host
        server.connections.add(request)
        try:
            super().__init__(request, address, server)
        finally:
            server.connections.discard(request)

    def log_message(self, format: str, *args: Any) -> None:
        """Standard error belongs to the command."""

    def do_CONNECT(self) -> None:
        self.close_connection = True
        host = self.path.removesuffix(":443")
        if host not in self.server.hosts:
            return self._refuse(self.path)
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server, host)
        return None

    def do_GET(self) -> None:
        body, target = self._body(), urlsplit(self.path)
        if target.netloc:
            self._refuse(target.netloc.rpartition("@")[2])
        else:
            incoming = Incoming(self.host, self.command, target.path, self.headers, body)
            self._send(self.server.respond(incoming))

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0] or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def _refuse(self, target: str) -> None:
        self.server.refuse(target)
        self._send(Response(403, b""))

    def _send(self, response: Response) -> None:
        whole = response.end == "whole"
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        # A broken response promises one byte that never comes.
        self.send_header("content-length", str(len(response.body) + (0 if whole else 1)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)
        if response.end == "hang":
            self.rfile.read()
        if not whole:
            self.close_connection = True
