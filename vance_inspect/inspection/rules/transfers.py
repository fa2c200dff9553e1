"""File transfers: the order of their frames, and whether the bytes are the ones announced."""

import hashlib

from vance_inspect.conversation.linked import LinkedEvent, Transfer
from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.findings import Family, Finding, Rule
from vance_inspect.inspection.rules.payloads import BRAIN_FIELD
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.catalog import OTHER
from vance_inspect.protocol.payloads.base import decode_base64
from vance_inspect.protocol.text import clip, quote
from vance_inspect.protocol.transfers import CHUNK, COMPLETE, INIT, ORDER, VERDICTS
from vance_inspect.recording.tokens import REDACTED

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


class _TransferProgress:
    """How far a transfer has got, and what its bytes add up to."""

    def __init__(self, transfer: Transfer) -> None:
        self.first = self.init = transfer.first
        self.sender = transfer.sender
        self.due: str | None = INIT
        """None once it has failed or was not fully seen: it is judged no further."""
        self.problem: Finding | None = None
        self.size: int | None = None
        self.hash: str | None = None
        self.chunks = self.received = 0
        self.digest = hashlib.sha256()


class TransferWatcher(Watcher):
    wants = ("transfer",)
    client_view = True

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._transfers: Window[Transfer, _TransferProgress] = Window(SHARED_WINDOW)

    def observe(self, frame: LinkedEvent) -> None:
        if frame.transfer is None:
            self.gap(frozenset({"transfers"}))  # It may have been a part of any transfer.
            return
        name, transfer = frame.type or "", self._transfers.get(frame.transfer)
        if transfer is None:
            transfer = self._transfers.put(frame.transfer, _TransferProgress(frame.transfer))
            opens = frame.sender == "brain" and (name == INIT or name not in ORDER)
            if not opens and self.connection.gaps.ever("transfers"):
                transfer.due = None
        problem = self.report.first_problem(frame)
        if self.report.first_error(frame) or (problem and problem.rule == BRAIN_FIELD.name):
            transfer.due, transfer.problem = None, transfer.problem or problem
        elif name in VERDICTS and frame.message.data.get("ok") is not True:
            self._give_up(frame, transfer)
        elif transfer.due is not None and name in ORDER:
            self._advance(frame, name, transfer)

    def gap(self, hides: frozenset[str]) -> None:
        for transfer in self._transfers.values() if "transfers" in hides else ():
            transfer.due = None

    def _advance(self, frame: LinkedEvent, name: str, transfer: _TransferProgress) -> None:
        role, following = ORDER[name]
        side = transfer.sender if role == "sender" else OTHER[transfer.sender]
        if name != transfer.due or frame.sender != side:
            if transfer.first == frame.number:
                state = "the Brain has not begun or asked for this transfer"
            elif name != transfer.due:
                state = f"{transfer.due} was due"
            else:
                state = f"it is for the file's {role} to send"
            self._fail(OUT_OF_ORDER, frame, transfer, f"{name} came, but {state}.")
        elif name == CHUNK:
            self._chunk(frame, transfer)
        else:
            transfer.due = following
            if name == INIT:
                transfer.init = frame.number
                transfer.size = frame.message.integer("totalSize")
                announced = frame.message.text("hash") or ""
                transfer.hash = None if REDACTED in announced else announced

    def _chunk(self, frame: LinkedEvent, transfer: _TransferProgress) -> None:
        seq, last = frame.message.integer("seq") or 0, frame.message.data.get("last") is True
        if REDACTED in (encoded := frame.message.text("bytes") or ""):
            transfer.size = transfer.hash = None
        content = decode_base64(encoded) or b""
        transfer.received += len(content)
        transfer.digest.update(content)
        size, received = transfer.size, transfer.received
        if seq != transfer.chunks:
            message = f"The chunk has seq {seq}; {transfer.chunks} was due."
            self._fail(SEQ_GAP, frame, transfer, message, "payload.data.seq")
        elif size is not None and (received > size or (last and received != size)):
            message = f"The chunks hold {received:,} bytes; transfer-init announced {size:,}."
            self._fail(CORRUPT, frame, transfer, message, "payload.data.bytes")
        elif last and transfer.hash and transfer.hash.lower() != transfer.digest.hexdigest():
            actual, announced = clip(transfer.digest.hexdigest(), 17), clip(transfer.hash, 17)
            message = (
                f"The bytes have SHA-256 {actual}; transfer-init announced the hash {announced}."
            )
            self._fail(CORRUPT, frame, transfer, message, "payload.data.bytes")
        elif last:
            transfer.due = COMPLETE
        transfer.chunks += 1

    def _fail(
        self,
        rule: Rule,
        frame: LinkedEvent,
        transfer: _TransferProgress,
        message: str,
        path: str | None = None,
    ) -> None:
        cause = self.report.unusable(frame.sender, transfer.first, *ORDER)
        finding = self.report.accuse(
            rule, frame, message, path=path, related=[transfer.init], because=cause
        )
        transfer.due, transfer.problem = None, finding

    def _give_up(self, frame: LinkedEvent, transfer: _TransferProgress) -> None:
        said = frame.message.text("error")
        message = f"{frame.message.type} gives the transfer up" + (
            f": {quote(said, 120)}." if said else "."
        )
        self.report.flag(
            GIVEN_UP, frame, message, related=[transfer.first], because=transfer.problem
        )
        transfer.due = None
