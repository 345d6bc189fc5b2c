"""An HTTPS proxy on loopback that answers for a few hosts itself. It never opens a connection."""

import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import h11
import trustme

from harness.drivers.rehearsal.wire import Response


@dataclass(frozen=True)
class Incoming:
    host: str | None
    """None for a plain request to the proxy's own address."""
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class Proxy(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made until `close`. `respond` gets a path with no query."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        hosts: Collection[str],
        respond: Callable[[Incoming], Response],
        refuse: Callable[[str], None],
    ) -> None:
        authority = trustme.CA()
        self.authority_pem = authority.cert_pem.bytes()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*hosts).configure_cert(self._tls)
        self._hosts, self._respond, self._refuse = hosts, respond, refuse
        self._peers: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for peer in self._peers.copy():
            with suppress(OSError):  # wakes the thread that reads it, without touching its TLS
                socket.socket.shutdown(peer, socket.SHUT_RDWR)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError, h11.RemoteProtocolError):  # a client may hang up at any time
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._serve(request, None)

    def _serve(self, peer: socket.socket, host: str | None) -> None:
        http = h11.Connection(h11.SERVER)
        self._peers.add(peer)
        try:
            while incoming := _receive(http, peer, host):
                wanted = incoming.target.removesuffix(":443")
                if incoming.method == "CONNECT" and wanted in self._hosts:
                    peer.sendall(http.send(h11.Response(status_code=200, headers=[], reason="OK")))
                    with self._tls.wrap_socket(peer, server_side=True) as inner:
                        return self._serve(inner, wanted)
                _send(http, peer, self._answer(incoming), head=incoming.method == "HEAD")
                if http.our_state is not h11.DONE:
                    break
                http.start_next_cycle()
        finally:
            self._peers.discard(peer)

    def _answer(self, incoming: Incoming) -> Response:
        url = urlsplit(("//" if incoming.method == "CONNECT" else "") + incoming.target)
        if not url.netloc:
            return self._respond(replace(incoming, target=url.path))
        self._refuse(url.netloc.rpartition("@")[2])
        return Response(403, b"")


def _receive(http: h11.Connection, peer: socket.socket, host: str | None) -> Incoming | None:
    """The next whole request, or None if the client has closed the connection."""
    body = bytearray()
    while True:
        match http.next_event():
            case h11.Request(method=method, target=target, headers=fields):
                headers = {name.decode(): value.decode("latin-1") for name, value in fields}
            case h11.Data(data=data):
                body += data
            case h11.EndOfMessage():
                return Incoming(host, method.decode(), target.decode(), headers, bytes(body))
            case h11.NEED_DATA:
                http.receive_data(peer.recv(1 << 16))
            case _:
                return None


def _send(http: h11.Connection, peer: socket.socket, response: Response, *, head: bool) -> None:
    # A broken response promises one byte that never comes.
    length = len(response.body) + (response.end != "whole")
    headers = [*response.headers.items(), ("content-length", str(length))]
    peer.sendall(http.send(h11.Response(status_code=response.status, headers=headers)))
    if not head:
        peer.sendall(http.send(h11.Data(response.body)))
    if response.end == "whole":
        http.send(h11.EndOfMessage())
    while response.end == "hang" and peer.recv(1 << 16):
        pass
