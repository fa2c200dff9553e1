"""New ids and times for `serve --loop`, so that a client treats a repeated answer as new."""

import itertools
import secrets
import time
import uuid
from datetime import UTC, datetime
from typing import Any

from vance_inspect.conversation.window import Window
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.catalog import MessageType
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.templates import template
from vance_inspect.replay.ids import GENERATED, IdMap
from vance_inspect.replay.traffic import Transmission

_SINGLE_USE = ("chatMessageId", "correlationId", "transferId", "operationId")
"""Clients drop, or merge, a second thing with the same one of these ids."""
_MADE_AT = ("createdAt", "emittedAt")


class FreshIds:
    def __init__(self) -> None:
        self._played = bytearray()
        """Whether each step has been played, by event number."""
        self._shown: Window[str, None] = Window()
        self._counter, self._random = itertools.count(1), secrets.token_hex(5)

    def note_shown(self, body: str) -> None:
        """A client has got this REST body, which may be a history with the recorded ids."""
        for id in GENERATED.findall(body):
            self._shown.put(id, None)

    def renew(self, step: Transmission, ids: IdMap) -> dict[str, str]:
        """New ids for those of the step that a client may have seen. They are added to `ids`."""
        self._played.extend(bytes(max(step.number + 1 - len(self._played), 0)))
        again, self._played[step.number] = self._played[step.number], True
        data = step.message.data
        holders = [data, *(value for value in data.values() if type(value) is dict)]
        olds = (holder.get(name) for holder in holders for name in _SINGLE_USE)
        renewed = {
            old: self._like(old)
            for old in olds
            if type(old) is str and old not in ids.ids and (again or old in self._shown)
        }
        ids.ids.update(renewed)
        return renewed

    def _like(self, old: str) -> str:
        count = next(self._counter)
        if not GENERATED.fullmatch(old):
            return f"{old}-{self._random}-{count}"
        if len(old) == 24:  # MongoDB's, which sort by time.
            return f"{int(time.time()):08x}{self._random}{count % (1 << 24):06x}"
        return str(uuid.uuid4()) if "-" in old else old[:-32] + uuid.uuid4().hex


def dated_now(push: str) -> str:
    """The frame, with the present as the time at which it was made, in the recorded form."""
    data, now = decode(push).data, datetime.now(UTC)
    present = {
        str: now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        int: int(now.timestamp() * 1000),
    }
    dates = {name: present[kind] for name in _MADE_AT if (kind := type(data.get(name))) in present}
    if not dates:
        return push
    root = jsontext.loads_exact(push)
    (root.get("payload") or root)["data"].update(dates)
    return jsontext.dumps_exact(root)


def as_reply_to(request: MessageType, other: DecodedMessage) -> dict[str, Any]:
    """The data of a reply to `request`, filled as far as possible from the reply to another."""
    least = template(request, "brain", time.time() * 1000).get("data", {})
    fields = fields_of(request.reply_model)
    return {**least, **{name: value for name, value in other.data.items() if name in fields}}
