"""File transfers: the order of their frames, and whether the bytes are the ones announced."""

import hashlib
from typing import Literal

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family, Finding, Rule
from vance_inspect.inspection.rules.payloads import BRAIN_FIELD
from vance_inspect.inspection.world import SHARED_WINDOW, Window
from vance_inspect.protocol.catalog import OTHER, TRANSFERS, Side
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.protocol.text import clip, quote

rule = Family("Tools, transfers and channels", "transfers")

OUT_OF_ORDER = rule(
    "transfer-out-of-order",
    "error",
    "A transfer frame came at the wrong stage, or from the wrong end.",
    "The receiver ignores it, and the transfer times out after 30 s.",
    "Keep to init, init-response, chunks, complete, finish. Only the Brain starts an upload.",
)
SEQ_GAP = rule(
    "transfer-seq-gap",
    "error",
    "A chunk's `seq` is not the next one.",
    "The receiver fails the transfer.",
    "Number the chunks from 0, and send them from one thread.",
)
CORRUPT = rule(
    "transfer-corrupt",
    "error",
    "The chunks do not add up to the size or the SHA-256 in `transfer-init`.",
    "The receiver discards the file and answers `ok: false`.",
    "Hash and send the same bytes: the file may have changed in between, or been read as text.",
)
GIVEN_UP = rule(
    "transfer-failed",
    "note",
    "One end refused or gave up a transfer with `ok: false`.",
    "The tool call that wanted the file fails.",
    "See its `error`.",
)

_Role = Literal["sender", "receiver"]
_ORDER: dict[str, tuple[_Role, str]] = {
    # The frame that is due: who sends it, and what is due after it.
    "transfer-init": ("sender", "transfer-init-response"),
    "transfer-init-response": ("receiver", "transfer-chunk"),
    "transfer-chunk": ("sender", "transfer-complete"),
    "transfer-complete": ("receiver", "transfer-finish"),
    "transfer-finish": ("sender", "nothing"),
}
_VERDICTS = ("transfer-init-response", "transfer-complete", "transfer-finish")


class _Transfer:
    def __init__(self, first: Step, sender: Side) -> None:
        self.first, self.began_at = first.entry.number, first.entry.event.at
        self.sender = sender
        self.due: str | None = "transfer-init"
        """None once it has failed or was not fully seen: it is judged no further."""
        self.flaw: Finding | None = None
        self.init = self.first
        self.size: int | None = None
        self.hash: str | None = None
        self.chunks = self.received = 0
        self.digest = hashlib.sha256()


class Transfers(Watcher):
    types = TRANSFERS
    client_side = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._transfers: Window[str, _Transfer] = Window(SHARED_WINDOW)

    def frame(self, step: Step) -> None:
        name, key = step.message.type or "", step.message.text("transferId")
        if key is None:
            self.gap()  # It may have been a step of any transfer.
            return
        transfer = self._transfers.get(key)
        if transfer is None or name == "client-file-upload-request":
            transfer = self._transfers.put(key, self._begin(step, name))
        step.entry.group = transfer.first
        if name == "transfer-finish":
            step.entry.total_ms = round(step.entry.event.at - transfer.began_at, 1)
        if step.breach or (step.flaw and step.flaw.rule == BRAIN_FIELD.name):
            transfer.due, transfer.flaw = None, transfer.flaw or step.flaw
        elif name in _VERDICTS and step.message.data.get("ok") is not True:
            self._give_up(step, transfer)
        elif transfer.due is not None and name in _ORDER:
            self._advance(step, name, transfer)

    def gap(self) -> None:
        for transfer in self._transfers.values():
            transfer.due = None

    def _begin(self, step: Step, name: str) -> _Transfer:
        if name == "client-file-upload-request":
            return _Transfer(step, "client")
        transfer = _Transfer(step, "brain")
        if (name, step.sender) != ("transfer-init", "brain") and not self.connection.complete:
            transfer.due = None
        return transfer

    def _advance(self, step: Step, name: str, transfer: _Transfer) -> None:
        role, following = _ORDER[name]
        side = transfer.sender if role == "sender" else OTHER[transfer.sender]
        if name != transfer.due or step.sender != side:
            if transfer.first == step.entry.number:
                state = "the Brain has not begun or asked for this transfer"
            elif name != transfer.due:
                state = f"{transfer.due} was due"
            else:
                state = f"it is for the file's {role} to send"
            self._fail(OUT_OF_ORDER, step, transfer, f"{name} came, but {state}.")
        elif name == "transfer-chunk":
            self._chunk(step, transfer)
        else:
            transfer.due = following
            if name == "transfer-init":
                transfer.init = step.entry.number
                transfer.size = step.message.integer("totalSize")
                transfer.hash = step.message.text("hash")

    def _chunk(self, step: Step, transfer: _Transfer) -> None:
        seq, last = step.message.integer("seq") or 0, step.message.data.get("last") is True
        content = decode_base64(step.message.text("bytes") or "") or b""
        transfer.received += len(content)
        transfer.digest.update(content)
        size, received = transfer.size, transfer.received
        if seq != transfer.chunks:
            message = f"The chunk has seq {seq}; {transfer.chunks} was due."
            self._fail(SEQ_GAP, step, transfer, message, "payload.data.seq")
        elif size is not None and (received > size or (last and received != size)):
            message = f"The chunks hold {received:,} bytes; transfer-init announced {size:,}."
            self._fail(CORRUPT, step, transfer, message, "payload.data.bytes")
        elif last and transfer.hash and transfer.hash.lower() != transfer.digest.hexdigest():
            actual, announced = clip(transfer.digest.hexdigest(), 17), clip(transfer.hash, 17)
            message = (
                f"The bytes have SHA-256 {actual}; transfer-init announced the hash {announced}."
            )
            self._fail(CORRUPT, step, transfer, message, "payload.data.bytes")
        elif last:
            transfer.due = "transfer-complete"
        transfer.chunks += 1

    def _fail(
        self, rule: Rule, step: Step, transfer: _Transfer, message: str, path: str | None = None
    ) -> None:
        connection = self.connection
        cause = connection.explanation_from(step.sender, transfer.first, *_ORDER)
        finding = connection.accuse(
            rule, step, message, path=path, related=[transfer.init], because=cause
        )
        transfer.due, transfer.flaw = None, cause or finding

    def _give_up(self, step: Step, transfer: _Transfer) -> None:
        said = step.message.text("error")
        message = f"{step.message.type} gives the transfer up" + (
            f": {quote(said, 120)}." if said else "."
        )
        self.connection.flag(
            GIVEN_UP, step.entry, message, related=[transfer.first], because=transfer.flaw
        )
        transfer.due = None
