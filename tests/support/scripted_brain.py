"""A Brain for what the stand-in lacks: it takes every request, and pushes what a test gives it."""

from tests.support.conversation import token
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.webserver import WebServer

TOKEN = token(exp=4_000_000_000)
_WELCOME = {
    "userId": "ada",
    "displayName": "ada",
    "tenantId": "acme",
    "editorId": "a439f011-0020-4d80-a303-3a939a6e9734",
    "server": {"version": "0.3.0", "protocolVersion": 1, "pingInterval": 30, "capabilities": []},
}


class ScriptedBrain(WebServer):
    def __init__(self, *pushes, welcome=True):
        super().__init__(self._route)
        self.received, self._pushes = [], [encode("welcome", _WELCOME)] * welcome + list(pushes)

    async def _route(self, _):
        return self._talk

    async def _talk(self, socket):
        for text in self._pushes:
            socket.send(text)
        async for text in socket:
            self.received.append(message := decode(text))
            if message.id:
                socket.send(encode(message.type, message.data, reply_to=message.id))
