"""What may stand between us and a Brain, on loopback: a gateway, and a company's proxy."""

import asyncio
import base64
import contextlib
import re
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Pem:
    """A certificate, by `issuer` or self-signed: `cert`, `key`, and `both` in one file."""

    def __init__(self, folder, name, hosts=("localhost", "127.0.0.1"), issuer=None):
        self.private = key = ec.generate_private_key(ec.SECP256R1())
        subject, today = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
        self.subject, issuer = subject, issuer or self
        serial, day = x509.random_serial_number(), timedelta(1)
        names = [
            x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
            for host in hosts
        ]
        certificate = (
            x509.CertificateBuilder(issuer.subject, subject, key.public_key(), serial)
            .not_valid_before(today - day)
            .not_valid_after(today + day)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.BasicConstraints(issuer is self, None), critical=True)
            .sign(issuer.private, hashes.SHA256())
        )
        self.cert, self.key, self.both = (folder / f"{name}.{end}" for end in ("crt", "key", "pem"))
        self.cert.write_bytes(certificate.public_bytes(Encoding.PEM))
        self.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        self.both.write_bytes(self.cert.read_bytes() + self.key.read_bytes())

    def server(self, clients=None):
        """With `clients`, only that certificate gets in."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.both)
        if clients:
            context.load_verify_locations(clients.cert)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def trusted(self):
        return ssl.create_default_context(cafile=self.cert)


class _Forwarder:
    """Reads the head of a connection's first request, and then answers or passes bytes."""

    def __init__(self, tls=None):
        self.heads, self._tls, self._tasks = [], tls, set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.origin = f"{'https' if self._tls else 'http'}://{self.address}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            self.heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
            await self.handle(head, reader, writer)

    async def refuse(self, head, reader, writer, status, body="", headers=""):
        await reader.readexactly(int(header(head, "content-length") or 0))
        headers += f"Connection: close\r\nContent-Length: {len(body)}\r\n"
        writer.write(f"HTTP/1.1 {status} No\r\n{headers}\r\n{body}".encode())
        await writer.drain()

    async def forward(self, port, head, reader, writer, extra=""):
        """`extra` is added to the headers of the answer."""
        if head and (header(head, "upgrade") or "").lower() != "websocket":
            head = re.sub(r"(?im)^connection:.*\n", "", head)[:-2] + "Connection: close\r\n\r\n"
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(far_writer):
            far_writer.write(head.encode())
            if extra:
                writer.write(
                    (await far_reader.readuntil(b"\r\n\r\n"))[:-2] + extra.encode() + b"\r\n"
                )
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _pipe(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


def header(head, name):
    values = re.findall(rf"(?im)^{name}: *(.*?)\r$", head)
    return " | ".join(values) if values else None


class MockGateway(_Forwarder):
    """Serves the Brain under `/vance`, to those who send the `wanted` headers."""

    def __init__(self, brain, wanted=None, tls=None, subprotocol=None):
        super().__init__(tls)
        self._brain, self._wanted, self._subprotocol = brain, wanted or {}, subprotocol

    @property
    def url(self):
        return f"{self.origin}/vance"

    async def handle(self, head, reader, writer):
        if not re.match(r"\S+ /vance/", head):
            return await self.refuse(head, reader, writer, 404)
        for name, value in self._wanted.items():
            if (sent := header(head, name)) != value:
                echo = f"X-Frame-Options: {sent}\r\n"
                return await self.refuse(head, reader, writer, 403, f"{sent} is no key", echo)
        extra = ""
        if self._subprotocol and header(head, "upgrade"):
            if self._subprotocol not in (header(head, "sec-websocket-protocol") or ""):
                return await self.refuse(head, reader, writer, 403)
            extra = f"Sec-WebSocket-Protocol: {self._subprotocol}\r\n"
        inner = head.replace(" /vance/", " /", 1)
        return await self.forward(self._brain.port, inner, reader, writer, extra)


class CompanyProxy(_Forwarder):
    """An HTTP proxy that takes every host for loopback, so that no name is ever looked up."""

    def __init__(self, login=None, tls=None):
        super().__init__(tls)
        self._wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    async def handle(self, head, reader, writer):
        method, target = head.split()[:2]
        if header(head, "proxy-authorization") != self._wanted:
            await self.refuse(head, reader, writer, 407)
        elif method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await self.forward(int(target.rpartition(":")[2]), "", reader, writer)
        else:
            url = urlsplit(target)
            await self.forward(url.port, head.replace(target, url.path, 1), reader, writer)
