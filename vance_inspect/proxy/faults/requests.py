"""Faults at upgrades and REST calls. They strike before the Brain gets the request."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses

from mitmproxy import http

from vance_inspect.inspection.entry import Entry
from vance_inspect.protocol import jsontext
from vance_inspect.proxy.direction import next_held_id
from vance_inspect.proxy.exchanges import Exchange
from vance_inspect.proxy.faults.fault import ANSWERING, ENDING, WAITING, Fault, label_of
from vance_inspect.proxy.faults.replies import ERROR_MESSAGE
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.proxy.recorder import now
from vance_inspect.proxy.transport import Transport
from vance_inspect.recording.events import FaultStart, Handshake, Http

_DROP = Fault("drop", "")


@dataclass(slots=True)
class WaitingRequest:
    exchange: Exchange
    event: Handshake | Http
    fault: str
    until: float
    held: bool
    """It waits for the user, and not for a time."""
    passes: asyncio.Future[bool]

    def resolve(self, *, passes: bool) -> None:
        self.held = False
        if not self.passes.done():
            self.passes.set_result(passes)


class RequestFaults:
    def __init__(
        self,
        table: FaultTable,
        emit: Callable[[FaultStart], None],
        on_outage: Callable[[Fault], None],
    ) -> None:
        self.waiting: dict[int, WaitingRequest] = {}
        self._table, self._emit, self._on_outage = table, emit, on_outage
        self._outage: Fault | None = None
        self.outage_ends = 0.0

    @property
    def outage(self) -> Fault | None:
        """The outage that is under way."""
        return self._outage if now() < self.outage_ends else None

    def refuse_all(self, outage: Fault) -> None:
        self._outage, self.outage_ends = outage, max(self.outage_ends, now() + outage.ms)

    def strike(self, exchange: Exchange, connection: int) -> Awaitable[None] | None:
        """`connection` is what an upgrade would be numbered. The request awaits the result."""
        if outage := self.outage:
            exchange.fault = outage.label
            Transport(exchange.flow.client_conn).reset_on_close()
            exchange.flow.kill()  # type: ignore[no-untyped-call]
        elif self._table.active:
            at = now()
            upgrade = exchange.is_handshake(at)
            event = exchange.handshake(connection, at) if upgrade else exchange.http(at)
            if faults := self._table.strike(Entry(0, event)):
                exchange.edits = [f.argument or "" for f in faults if f.action == "edit"]
                if faults := [fault for fault in faults if fault.action != "edit"]:
                    exchange.fault = label_of(faults)
                    return self._apply(exchange, event, faults)
        return None

    def disconnected(self, client_id: str) -> None:
        for request in self.waiting.values():
            if request.exchange.flow.client_conn.id == client_id:
                request.resolve(passes=False)

    async def _apply(
        self, exchange: Exchange, event: Handshake | Http, faults: list[Fault]
    ) -> None:
        flow, last = exchange.flow, faults[-1]
        waits = [fault for fault in faults if fault.action in WAITING]
        if label := label_of([fault for fault in faults if fault.action in (*WAITING, "drop")]):
            self._emit(FaultStart(now(), label, "login" if "/access/" in event.url else event.kind))
        if waits:
            # Until the wait is over, the client may leave or the proxy end.
            exchange.fault = label_of([*waits, _DROP])
            if await self._wait(exchange, event, max(waits, key=lambda fault: fault.ms)):
                exchange.fault = label_of(faults)
            else:
                last = _DROP
        if last.action == "drop" and flow.client_conn.connected:
            await self._wait(exchange, event, _DROP)
        if last.action in ANSWERING:
            exchange.answer(_response(last))
        elif last.action in ("drop", *ENDING) and flow.killable:
            flow.kill()  # type: ignore[no-untyped-call]
        if last.action == "outage":
            self._on_outage(last)

    async def _wait(self, exchange: Exchange, event: Handshake | Http, fault: Fault) -> bool:
        """Returns whether the request is to go on."""
        id, passes = next_held_id(), asyncio.get_running_loop().create_future()
        ms, held = math.inf if fault is _DROP else fault.ms, fault.action == "hold"
        self.waiting[id] = WaitingRequest(exchange, event, fault.label, now() + ms, held, passes)
        try:
            with suppress(TimeoutError):
                return bool(await asyncio.wait_for(passes, ms / 1000 if ms < math.inf else None))
            return True
        finally:
            del self.waiting[id]


def _response(fault: Fault) -> http.Response:
    status, body = 200, fault.argument or ""
    if fault.action == "fail":
        status = fault.code
        error = {"status": status, "error": responses.get(status, "Error")}
        body = jsontext.dumps(error | {"message": ERROR_MESSAGE})
    return http.Response.make(status, body.encode(), {"Content-Type": "application/json"})
