"""Infers the sender of a frame from its content, for sources that do not record it."""

from vance_inspect.protocol.catalog import OTHER, Side, lookup
from vance_inspect.protocol.envelope import DecodedMessage
from vance_inspect.protocol.transfers import ORDER


class SenderGuess:
    """Call `of` for each frame of one connection, in order."""

    def __init__(self) -> None:
        self._uploads: set[str | None] = set()
        self._asked_without_id: set[str] = set()

    def of(self, message: DecodedMessage) -> Side:
        if message.id is not None:
            return "client"
        if message.reply_to is not None:
            return "brain"
        row = lookup(message.channel, message.type)
        if row is None:
            # The Brain sends no broken envelope, but it may be newer than the catalog.
            return "brain" if message.type and message.channel and not message.bare else "client"
        if "transfer" in row.traits:
            return self._in_transfer(message, "requests-upload" in row.traits)
        if row.reply == row.name:  # A request without an id gets a reply that looks the same.
            self._asked_without_id ^= {row.name}
            return "client" if row.name in self._asked_without_id else "brain"
        if "error" in row.traits:
            self._asked_without_id.clear()
        return row.senders[-1]

    def _in_transfer(self, message: DecodedMessage, requests_upload: bool) -> Side:
        transfer = message.text("transferId")
        if requests_upload:
            self._uploads.add(transfer)
            return "brain"
        sender: Side = "client" if transfer in self._uploads else "brain"
        role, _ = ORDER.get(message.type or "", ("sender", ""))
        return sender if role == "sender" else OTHER[sender]
