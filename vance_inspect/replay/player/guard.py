"""Keeps a run within what it has made. Every frame and REST write of a Plan passes here.

A run owns the sessions that the Brain has created for it, and the inbox items that came from those.
It may also use an existing session that the user has named with `--map`, or any with `--in-place`.
"""

import json
import re
from collections import defaultdict
from secrets import token_hex

from vance_inspect.client.client import Client
from vance_inspect.client.connection import Connection
from vance_inspect.protocol.catalog import MessageType, lookup, types_with
from vance_inspect.protocol.envelope import DecodedMessage, decode
from vance_inspect.protocol.fields import field_in, fields_of
from vance_inspect.protocol.payloads.base import Kind
from vance_inspect.protocol.text import clip
from vance_inspect.replay.frames import with_data
from vance_inspect.replay.ids import IdMap
from vance_inspect.replay.options import Options
from vance_inspect.replay.plan import Send

_SESSION = re.compile(r"\bsess_[\w-]+")
_STORED_RECORD = re.compile(r"[0-9a-f]{24}")
_ALLOW = "--allow-writes sends it"


class SkippedError(Exception):
    """The step is not played. The message is a clause that says why, and what would play it."""


class Guard:
    def __init__(self, client: Client, ids: IdMap, options: Options) -> None:
        self._client, self._ids, self._options = client, ids, options
        self._recorded: set[str] = set()
        """The sessions that the plan has named as such, whatever the form of their ids."""
        self._made_up: defaultdict[str, str] = defaultdict(lambda: f"sess_{token_hex(16)}")
        self._new_items: set[str] = set()
        """The inbox items that were added during this run."""
        self._origins: dict[str, str] = {}
        """By inbox item: the session from which it came."""

    def owns(self, session: str | None) -> bool:
        return session in self._client.sessions.created

    def may_use(self, session: str) -> bool:
        options = self._options
        return self.owns(session) or options.in_place or session in options.names.values()

    def see(self, message: DecodedMessage) -> None:
        """Take note of a frame of the Brain."""
        if message.reply_to is None and (item := message.text("itemId")):
            self._new_items.add(item)
        listed = message.data.get("items")
        for each in listed if isinstance(listed, list) else [message.data]:
            match each:
                case {"id": str(item), "assignedToUserId": _}:
                    self._origins[item] = str(each.get("originSessionId"))

    async def admit(self, send: Send, connection: Connection) -> tuple[str | bytes, str | None]:
        """The frame to send, with its live ids, and how else it had to change.

        Raises SkippedError.
        """
        if not isinstance(send.text, str):
            return send.text, None
        if send.session and send.session.state != "missing":
            self._recorded.add(send.session.id)
        message = decode(text := self._ids.rewrite(send.text))
        if message.error:
            return self._unreadable(text), None
        row = lookup(message.channel, message.type)
        named, change = [message.session_id], None
        if row and "binds" in row.traits:
            named.append(message.text("sessionId"))
            if self._takes_over_another(message, connection):
                text = with_data(text, takeover=False)
                change = "its takeover could have closed a connection that is not this run's"
        elif not (
            self._options.allow_writes or message.bare or (row and "reads-only" in row.traits)
        ):
            await self._check_reach(send, message, row, connection)
            if send.deliberate:  # Whatever session it names, one that does not exist will do.
                named += _sessions_in(message)
            else:
                self._check_sessions(_sessions_in(message))
        foreign = {each: self._made_up[each] for each in named if each and self._is_foreign(each)}
        return IdMap(foreign).rewrite(text) if foreign else text, change

    def admit_call(self, *texts: str) -> None:
        """For the route and body of a REST write. Raises SkippedError."""
        named = (session for text in texts for session in _SESSION.findall(text))
        if not self._options.allow_writes:
            self._check_sessions(list(named))

    def _is_foreign(self, text: str) -> bool:
        may_exist = text in self._recorded or _SESSION.search(text)
        return bool(may_exist) and not self.may_use(text)

    def _unreadable(self, text: str) -> str:
        """The Brain's parser may take more than ours: deeper nesting, or text behind the JSON."""
        try:
            json.JSONDecoder().raw_decode(text.lstrip())
        except RecursionError:
            pass
        except ValueError:
            return text
        guarded = types_with("binds")
        guarded += [] if self._options.allow_writes else types_with("reaches-beyond-session")
        if name := next((name for name in guarded if f'"{name}"' in text), None):
            raise SkippedError(f"it is no valid JSON, yet a Brain may read it as {name}")
        return _SESSION.sub(lambda m: m[0] if self.may_use(m[0]) else self._made_up[m[0]], text)

    def _takes_over_another(self, bind: DecodedMessage, connection: Connection) -> bool:
        session = bind.text("sessionId")
        if not session or self.owns(session) or not self.may_use(session):
            return False
        return bool(bind.data.get("takeover")) and not self.holder(session, connection.upgrade.user)

    def holder(self, session: str, user: str | None) -> Connection | None:
        """Our connection to the session, as this user."""
        ours = (each for each in self._client.connections if each.session == session)
        return next((each for each in ours if each.upgrade.user == user), None)

    async def _check_reach(
        self, send: Send, message: DecodedMessage, row: MessageType | None, connection: Connection
    ) -> None:
        beyond = row and "reaches-beyond-session" in row.traits
        if row and beyond and not await self._is_about_own_item(message, row, connection):
            raise SkippedError(f"it reaches beyond the sessions of this run; {_ALLOW}")
        if row is None and not send.deliberate:
            for value in send.message.data.values():
                stored = isinstance(value, str) and _STORED_RECORD.fullmatch(value)
                if stored and self._ids.translate(value) == value:
                    raise SkippedError(
                        f"the catalog lacks its type, and it names {value}, which this run has "
                        f"not made; {_ALLOW}"
                    )

    def _check_sessions(self, named: list[str]) -> None:
        if session := next(filter(self._is_foreign, named), None):
            raise SkippedError(
                f"it names session {clip(session)}, which this run has not created; "
                "--in-place sends it"
            )

    async def _is_about_own_item(
        self, message: DecodedMessage, row: MessageType, connection: Connection
    ) -> bool:
        item = message.text("itemId")
        to_another_user = any(Kind.PERSON in field_in(row.model, key).kinds for key in message.data)
        if item is None or to_another_user or "itemId" not in fields_of(row.model):
            return False
        if item not in self._origins and item in self._new_items:
            # Every connection of a user hears of a new item, whichever session it came from.
            await self._client.ask(connection, "inbox-item", {"itemId": item})
        return self.owns(self._origins[item]) if item in self._origins else item in self._new_items


def _sessions_in(message: DecodedMessage) -> list[str]:
    named = (value for key, value in message.data.items() if key.lower().endswith("sessionid"))
    return [value for value in named if isinstance(value, str)]
