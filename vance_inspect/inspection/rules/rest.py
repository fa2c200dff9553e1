"""Plain HTTP, which is judged only for blocks, refused logins and failures of the Brain."""

import re

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Finding
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.inspection.rules.blocks import check_message, check_webhook
from vance_inspect.inspection.rules.proxying import check_proxying
from vance_inspect.protocol.blocks import MESSAGES_ENDPOINT
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.envelope import decode
from vance_inspect.protocol.text import clip, quote
from vance_inspect.recording.events import Http, faults_of, outcome_is_planted

LOGIN_REFUSED = Family("Handshake")(
    "login-refused",
    "note",
    "The REST login was refused.",
    "The client has no token, so it cannot open the socket.",
    "Check the tenant, the user name and the password. Five wrong passwords lock the account for "
    "15 minutes.",
)
SERVER_ERROR = Family("Requests and replies")(
    "http-server-error",
    "warning",
    "A REST call was answered with a 5xx status.",
    "The client gets no result, and a write may or may not have taken effect.",
    "Look for the cause in the Brain's log, or in that of a gateway in front of it.",
)
BROKEN_OFF = Family("Requests and replies")(
    "http-response-incomplete",
    "warning",
    "The response to a REST call broke off before the end of its body.",
    "The client gets a part of the body, and then a closed connection.",
    "Look in the Brain's log for an exception or a restart while it was answering.",
)

# As the proxy and the browsers say that the client itself gave up, or refused the response.
_CLIENT_GAVE_UP = re.compile(
    "client disconnected|connection killed|cancel|(ERR|BINDING)_ABORTED|ERR_BLOCKED|ERR_FAILED",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"[^?#]*?/brain/[^/?#]+/access/([^/?#]+)")


def check_http(ledger: Ledger, call: LinkedEvent, event: Http) -> None:
    if check_proxying(ledger, call, event):
        return
    if not (planted := outcome_is_planted(event)):
        _check_outcome(ledger, call, event)
    if event.method.upper() != "POST":
        return
    if (login := _LOGIN.match(event.url)) and event.status in (400, 401, 403) and not planted:
        message = f"The login of {quote(login[1])} was refused with {event.status}."
        ledger.flag(LOGIN_REFUSED, call, message, "client")
    if MESSAGES_ENDPOINT.match(event.url):
        _check_blocks(ledger, call, event)
    elif event.webhook:
        for rule, message, path, _ in check_webhook(decode(event.request_body or "").root):
            ledger.flag(rule, call, f"Webhook: {message}", "brain", path=path)


def _check_outcome(ledger: Ledger, call: LinkedEvent, event: Http) -> None:
    # Without a status, nothing came from the Brain. Seen from a client, that is our own 502.
    headers = ((name.lower(), value) for name, value in event.response_headers)
    if not event.status or any(n == "server" and v.startswith("mitmproxy") for n, v in headers):
        return
    # The Brain is what calls a webhook.
    server: Side = "client" if event.webhook else "brain"
    if 500 <= event.status <= 599:
        who, what = ("receiver", "a webhook") if event.webhook else ("Brain", "a REST call")
        gateway = ", or a gateway in front of it," if event.status in (502, 503, 504) else ""
        message = f"The {who}{gateway} answered {what} with {event.status}."
        ledger.flag(SERVER_ERROR, call, message, server)
    elif event.error and not _CLIENT_GAVE_UP.search(event.error):
        message = f"The {event.status} response broke off: {clip(event.error, 160)}"
        ledger.flag(BROKEN_OFF, call, message, server)


def _check_blocks(ledger: Ledger, call: LinkedEvent, event: Http) -> None:
    sent: dict[str | None, Finding] = {}
    if isinstance(request := decode(event.request_body or "").root, dict):
        for rule, message, path, _ in check_message(request, "", "client", "body"):
            sent[path] = ledger.flag(rule, call, f"Request: {message}", "client", path=path)
    response = decode(event.response_body or "").root
    planted = outcome_is_planted(event) or "edit" in faults_of(event)
    if not isinstance(response, dict) or planted or not 200 <= (event.status or 0) < 300:
        return
    holders = {"": response, "data.": response.get("data")}
    for prefix, holder in holders.items():
        if isinstance(holder, dict):
            for rule, message, path, _ in check_message(holder, prefix, "brain", "body"):
                # The response repeats the blocks that were sent, mistakes and all.
                echoed = sent.get("blocks" + (path or "").partition("blocks")[2])
                text = f"Response: {message}"
                ledger.flag(rule, call, text, "brain", path=path, because=echoed)
