"""A client and a Brain that cost as little as they can, so that the proxy is what is measured.

Run as a module, this is the Brain. It prints its port, and serves until stdin ends. Given a PEM
file with a certificate and its key, it speaks TLS.
"""

import base64
import hashlib
import json
import socket
import ssl
import sys
import threading
import time

from websockets.speedups import apply_mask

from tests.support.conversation import PROCESS, SESSION, token
from tests.support.live import wire
from vance_inspect.protocol.envelope import encode

WORDS = ["The sky clears at nine, and the Moon ", "sets early. Grüße, 日本語 and 🙂 too. "]
_SERVER = {"version": "0.3.0", "protocolVersion": 1, "pingInterval": 30, "capabilities": []}
WELCOME = encode(
    "welcome", {"userId": "ada", "tenantId": "acme", "editorId": "e", "server": _SERVER}
)


def chunk(text):
    data = {"thinkProcessId": PROCESS, "processName": "chat", "role": "ASSISTANT", "chunk": text}
    return encode("chat-message-stream-chunk", data, session_id=SESSION)


class Peer:
    def __init__(self, connection, *, masked):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.input, self.masked = (
            connection,
            connection.makefile("rb", 1 << 16),
            masked,
        )

    def head(self):
        return b"".join(iter(self.input.readline, b"\r\n"))

    def send(self, text):
        self.socket.sendall(wire(text, masked=self.masked))

    def receive(self):
        """One message, or None at the end."""
        parts = []
        while len(head := self.input.read(2)) == 2 and head[0] & 15 != 8:
            size = head[1] & 127
            if size > 125:
                size = int.from_bytes(self.input.read(2 if size == 126 else 8))
            mask = self.input.read(4) if head[1] & 128 else None
            payload = self.input.read(size)
            parts.append(apply_mask(payload, mask) if mask else payload)
            if head[0] & 128:
                return b"".join(parts)
        return None

    def close(self):
        self.input.close()
        self.socket.close()


class Client(Peer):
    def __init__(self, port, tls=None):
        connection = socket.create_connection(("127.0.0.1", port), timeout=300)
        if tls:
            connection = tls.trusted().wrap_socket(connection, server_hostname="localhost")
        super().__init__(connection, masked=True)
        self._asked = 0
        self.socket.sendall(
            f"GET /brain/acme/ws HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            f"Sec-WebSocket-Version: 13\r\nAuthorization: Bearer {token(exp=4_000_000_000)}\r\n"
            "X-Vance-Client-Version: 1.0.0\r\nX-Vance-Profile: foot\r\n\r\n".encode()
        )
        self.head()
        self.receive()
        self.ask("session-create", {"projectId": "demo"})
        self.receive()

    def ask(self, type, data):
        self._asked += 1
        self.send(encode(type, data, id=f"r{self._asked}"))

    def steer(self, content):
        self.ask("process-steer", {"processName": "chat", "content": content})

    def until_reply(self):
        """Read a turn to its end without parsing it."""
        tail = b""
        while b'"BLOCKED"}}}' not in tail:
            data = self.input.read1(1 << 20)
            assert data, "the connection ended"
            tail = tail[-20:] + data[-20:]

    def leave(self):
        self.socket.sendall(wire(b"\x03\xe8", 8, masked=True))
        self.receive()
        self.close()


def _turn(peer, order):
    """`flood N` streams N chunks, a write for each. `flood N TEXT` puts TEXT in them."""
    _, count, *text = order.split(" ", 2)
    frames = [wire(chunk(words)) for words in text * 2 or WORDS]
    for index in range(int(count)):
        peer.socket.sendall(frames[index & 1])
    return {"thinkProcessId": PROCESS, "processName": "chat", "status": "BLOCKED"}


def _converse(connection):
    peer = Peer(connection, masked=False)
    key = next(
        line for line in peer.head().split(b"\r\n") if line.lower().startswith(b"sec-websocket-key")
    )
    digest = hashlib.sha1(key.split()[1] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
    connection.sendall(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: %b\r\n\r\n%b" % (base64.b64encode(digest), wire(WELCOME))
    )
    while message := peer.receive():
        if len(message) > 1 << 20:
            peer.send(message)
            continue
        request = json.loads(message)["payload"]
        name, data = request["type"], request["data"]
        if name == "ping":
            name, data = "pong", data | {"serverTimestamp": int(time.time() * 1000)}
        else:
            data = (
                _turn(peer, data["content"])
                if name == "process-steer"
                else data | {"sessionId": SESSION}
            )
        peer.send(encode(name, data, session_id=SESSION, reply_to=request["id"]))
    connection.sendall(wire(b"\x03\xe8", 8))
    peer.close()


def _serve(listener):
    while True:
        threading.Thread(target=_converse, args=[listener.accept()[0]], daemon=True).start()


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    if pem := sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pem)
        listener = context.wrap_socket(listener, server_side=True)
    threading.excepthook = lambda _: None  # A client that is cut off is part of some benchmarks.
    threading.Thread(target=_serve, args=[listener], daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()
