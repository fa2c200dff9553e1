"""Plain HTTP, which is judged only for blocks and refused logins."""

import re
from typing import Any

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.rules.blocks import check_message
from vance_inspect.protocol import jsontext
from vance_inspect.protocol.blocks import MESSAGES_ENDPOINT
from vance_inspect.protocol.text import quote
from vance_inspect.recording.events import Http

LOGIN_REFUSED = Family("Handshake")(
    "login-refused",
    "note",
    "The REST login was refused.",
    "The client has no token, so it cannot open the socket.",
    "Check the tenant, the user name and the password.",
)

_LOGIN = re.compile(r"[^?#]*?/brain/[^/?#]+/access/([^/?#]+)")


def check_http(ledger: Ledger, call: LinkedEvent, event: Http) -> None:
    if event.method.upper() != "POST":
        return
    if (login := _LOGIN.match(event.url)) and event.status in (400, 401, 403):
        message = f"The login of {quote(login[1])} was refused with {event.status}."
        ledger.flag(LOGIN_REFUSED, call, message, "client")
    if MESSAGES_ENDPOINT.match(event.url):
        _check_blocks(ledger, call, event)


def _check_blocks(ledger: Ledger, call: LinkedEvent, event: Http) -> None:
    sent: dict[str | None, Finding] = {}
    if (request := _object(event.request_body)) is not None:
        for rule, message, path in check_message(request, "", "client", "body"):
            sent[path] = ledger.flag(rule, call, f"Request: {message}", "client", path=path)
    response = _object(event.response_body)
    if response is None or not 200 <= (event.status or 0) < 300:
        return
    holders = {"": response, "data.": response.get("data")}
    for prefix, holder in holders.items():
        if isinstance(holder, dict):
            for rule, message, path in check_message(holder, prefix, "brain", "body"):
                # The response repeats the blocks that were sent, mistakes and all.
                echoed = sent.get("blocks" + (path or "").partition("blocks")[2])
                text = f"Response: {message}"
                ledger.flag(rule, call, text, "brain", path=path, because=echoed)


def _object(body: str | None) -> dict[str, Any] | None:
    try:
        value = jsontext.loads(body or "")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
