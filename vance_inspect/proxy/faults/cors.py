"""Letting a web page on another origin read a planted answer, as it could read the Brain's."""

from dataclasses import replace

from mitmproxy import http

from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.entry import Entry
from vance_inspect.origins import is_preflight, remote_header
from vance_inspect.proxy.exchanges import Exchange
from vance_inspect.proxy.faults.table import FaultTable
from vance_inspect.proxy.recorder import now
from vance_inspect.recording.events import Http


class CorsPolicy:
    """A page is allowed if it is on loopback, or the Brain has allowed it, or `allow_remote`."""

    def __init__(self, faults: FaultTable, *, allow_remote: bool) -> None:
        self._faults, self._allow_remote = faults, allow_remote
        self._allowed_by_brain: Window[str, None] = Window(SHARED_WINDOW)

    def observe(self, call: Http) -> None:
        for name, value in call.response_headers:
            if name.lower() == "access-control-allow-origin":
                self._allowed_by_brain.put(value, None)

    def allows(self, request: http.Request) -> bool:
        origin = request.headers.get("origin", "")
        known = origin in self._allowed_by_brain or "*" in self._allowed_by_brain
        return self._allow_remote or known or remote_header([("Origin", origin)]) is None

    def is_exempt_preflight(self, request: http.Request) -> bool:
        """A page cannot read a failed preflight, so only a fault that names OPTIONS strikes one."""
        headers = request.headers.items()  # type: ignore[no-untyped-call]
        return is_preflight(request.method, headers) and not self._faults.names_preflights

    def answer_preflight(self, exchange: Exchange) -> bool:
        """Grants it if a fault will answer the call that it announces. Returns whether it did."""
        method = exchange.flow.request.headers["access-control-request-method"]
        call = replace(exchange.http(now()), method=method)
        if granted := exchange.page_is_allowed and self._faults.would_answer(Entry(0, call)):
            # The next call may go to the Brain, which then has to be asked.
            exchange.answer(http.Response.make(204, headers={"Access-Control-Max-Age": "0"}))
        return granted
