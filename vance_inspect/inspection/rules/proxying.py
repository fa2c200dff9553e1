"""Clients that use the proxy as their HTTP proxy. It says in `error` what it could not do."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.ledger import Ledger
from vance_inspect.protocol.text import clip
from vance_inspect.recording.events import OWN_ERROR, Http

CARRIES_ONLY = OWN_ERROR + "carries only the Brain"
"""Its URL follows, unless the event is scrubbed."""
NOT_DECRYPTED = OWN_ERROR + "has no certificate for this tunnel"

OTHER_TARGET = Family("Handshake")(
    "target-not-the-brain",
    "warning",
    "A client that uses the proxy as its HTTP proxy asked for another host than the Brain.",
    "The proxy answered 403 and contacted nobody: it is no open proxy.",
    "If that host is your Brain, start the proxy with its URL. Otherwise exempt it from the "
    "client's proxy setting, as with NO_PROXY.",
)
ENCRYPTED_TUNNEL = Family("The Inspector's own limits")(
    "tunnel-encrypted",
    "warning",
    "A client used CONNECT, and then spoke TLS to the Brain itself.",
    "The bytes pass, but nothing is seen, and no --header, --client-cert or fault applies.",
    "Point the client at the proxy's own address, or give --tls-cert a certificate for the "
    "Brain's name that the client trusts.",
)


def check_proxying(ledger: Ledger, call: LinkedEvent, event: Http) -> bool:
    """Whether the event is the proxy's own report, and so no call of the Brain."""
    error, target = event.error or "", clip(event.url.partition("://")[2].rstrip("/"), 200)
    if error.startswith(CARRIES_ONLY):
        limit = clip(error.removeprefix(OWN_ERROR), 200)
        message = (
            f"A client asked its HTTP proxy for {target}, but this one {limit}. "
            f"Set the client's URL to that, or start the proxy with the URL of {target} if that "
            "is your Brain, or else add the host to the client's NO_PROXY."
        )
        ledger.flag(OTHER_TARGET, call, message)
    elif error == NOT_DECRYPTED:
        message = f"The tunnel to {target} is encrypted and passes unseen. {ENCRYPTED_TUNNEL.fix}"
        ledger.flag(ENCRYPTED_TUNNEL, call, message)
    else:
        return False
    return True
