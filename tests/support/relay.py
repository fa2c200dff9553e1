"""A relay that makes the Brain behind it look broken. It passes control frames on."""

import asyncio
import contextlib
import re

from wsproto.frame_protocol import FrameProtocol, Opcode

from tests.support.gateway import _Forwarder, header
from vance_inspect.protocol.envelope import decode


class BrokenRelay(_Forwarder):
    """Drops the frames of the types in `discards`, in either direction.

    Once a frame of the type `freezes_at` has come, nothing more passes on that connection.
    """

    def __init__(self, port, discards=(), freezes_at=None):
        super().__init__()
        self._port, self._discards, self._freezes_at = port, discards, freezes_at

    @property
    def url(self):
        return self.origin

    async def handle(self, head, reader, writer):
        if not header(head, "upgrade"):
            return await self.forward(self._port, head, reader, writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        with contextlib.closing(far_writer):
            far_writer.write(re.sub(r"(?im)^sec-websocket-extensions:.*\n", "", head).encode())
            writer.write(await far_reader.readuntil(b"\r\n\r\n"))
            frozen = asyncio.Event()
            return await asyncio.gather(
                self._pass(reader, far_writer, frozen, from_client=True),
                self._pass(far_reader, writer, frozen, from_client=False),
            )

    async def _pass(self, reader, writer, frozen, from_client):
        incoming, outgoing = FrameProtocol(not from_client, []), FrameProtocol(from_client, [])
        text = ""
        while data := await reader.read(1 << 16):
            incoming.receive_bytes(data)
            for frame in incoming.received_frames():
                if frozen.is_set():
                    continue
                if frame.opcode is Opcode.CLOSE:
                    writer.write(outgoing.close(*frame.payload))
                elif frame.opcode.iscontrol():
                    send = outgoing.ping if frame.opcode is Opcode.PING else outgoing.pong
                    writer.write(send(frame.payload))
                elif not frame.message_finished:
                    text += frame.payload
                else:
                    whole, text = text + frame.payload, ""
                    if (type := decode(whole).type) == self._freezes_at:
                        frozen.set()
                    elif type not in self._discards:
                        writer.write(outgoing.send_data(whole))
        if from_client or not frozen.is_set():
            writer.close()
