"""The upgrade request: token, version, profile, and why it was refused."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.inspection.findings import Family, Violation
from vance_inspect.inspection.rules.gateways import HEADERS_LOST, gateway_cause, text_of
from vance_inspect.inspection.watcher import Watcher
from vance_inspect.protocol.catalog import Side
from vance_inspect.protocol.handshake import (
    PROFILE,
    QUERY_FALLBACKS,
    SHIPPED_PREFIX,
    Hello,
    read_hello,
)
from vance_inspect.protocol.text import clip, duration, quote
from vance_inspect.recording.events import Handshake, outcome_is_planted
from vance_inspect.recording.tokens import TAGGED

rule = Family("Handshake")

TOKEN_MISSING = rule(
    "token-missing",
    "error",
    "The upgrade request carries no token.",
    "The Brain answers 401.",
    "Log in over REST, then send the token as `Authorization: Bearer`, as the `vance_access` "
    "cookie or as `?token=`.",
)
TOKEN_MALFORMED = rule(
    "token-malformed",
    "error",
    "The token is no JWT, or lacks the `sub` or `exp` claim.",
    "The Brain answers 401.",
    "Send the `token` of the login response, unchanged.",
)
TOKEN_EXPIRED = rule(
    "token-expired",
    "error",
    "The token had expired before the upgrade.",
    "The Brain answers 401.",
    "Refresh it or log in again before connecting. If it is fresh, compare the clocks.",
)
TOKEN_REFRESH = rule(
    "token-is-refresh",
    "error",
    "The token is a refresh token.",
    "The Brain answers 401.",
    "Trade it for an access token at the login endpoint and connect with that.",
)
TOKEN_SIGNATURE = rule(
    "token-signature",
    "error",
    "The token's signature fails under the key given with `--jwt-key`.",
    "A Brain with that key answers 401.",
    "Log in at this Brain. If it accepted the token, the key that you gave is not its own.",
)
VERSION_MISSING = rule(
    "client-version-missing",
    "error",
    "The upgrade request names no client version.",
    "The Brain answers 400 without a body.",
    "Send `X-Vance-Client-Version`, or `?clientVersion=` from a browser.",
)
PROFILE_MALFORMED = rule(
    "profile-malformed",
    "error",
    "The profile is not a lower-case name of at most 32 letters, digits, `-` and `_`.",
    "The Brain answers 400 without a body.",
    "Send a name such as `foot` or `web`.",
)
UPGRADE_REFUSED = rule(
    "upgrade-refused",
    "error",
    "The WebSocket upgrade was refused, by the Brain or by a gateway in front of it.",
    "A browser cannot even see the status, so it may retry for ever.",
    "Fix the likeliest cause, which the finding names.",
)
UNREACHABLE = rule(
    "brain-unreachable",
    "error",
    "The upgrade request got no answer from the Brain.",
    "The client has no connection. Behind the proxy, it gets a 502.",
    "Check that the Brain runs at that address. For its own certificate, pass `--ca-cert`.",
)
DISAGREE = rule(
    "header-query-mismatch",
    "warning",
    "A header and its query fallback have different values.",
    "The Brain takes the header and says nothing.",
    "Send one of the two.",
)
NOT_SEMVER = rule(
    "client-version-not-semver",
    "drift",
    "The client version is not SemVer, which the spec asks for.",
    "The shipped Brain takes any text.",
    "Send MAJOR.MINOR.PATCH.",
)
TOKEN_RAN_OUT = rule(
    "token-expired-while-open",
    "note",
    "The token expired while the connection was open.",
    "The shipped Brain checks it only at the upgrade, so nothing happens until a reconnect.",
    "Refresh the token before reconnecting.",
)

_NAMES_A_GATEWAY = re.compile(r"origin|upgrade|websocket|certificate|https|nginx|cors", re.I)
_NUMBER, _LABELS = r"(0|[1-9]\d*)", r"[\dA-Za-z-]+(\.[\dA-Za-z-]+)*"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-{_LABELS})?(\+{_LABELS})?")


class _Mistake(NamedTuple):
    name: str
    message: str


class UpgradeWatcher(Watcher):
    wants = ("handshake",)
    between_pods = True

    def observe(self, linked: LinkedEvent) -> None:
        event, hello, report = linked.event, self.connection.hello, self.report
        assert isinstance(event, Handshake)
        assert hello is not None
        token = _token_violation(hello, event)
        violations = [*filter(None, [token]), *_setting_violations(hello, event)]
        if outcome_is_planted(event):
            pass
        elif event.status is None:
            reason = clip(event.error or "the source gives no cause", 300)
            message = f"No answer from {clip(event.url.partition('?')[0], 200)}: {reason}"
            report.flag(UNREACHABLE, linked, message.rstrip(".") + ".", "brain")
        elif event.status != 101 and self.connection.between_pods:
            message = f"The tunnel was refused with {event.status}. Compare both pods' settings."
            report.flag(UPGRADE_REFUSED, linked, message + _said(event))
        elif event.status != 101:
            cause, blame = _cause(hello, event, event.status)
            violations = [violation for violation in violations if violation.message != cause]
            message = f"{_who_refused(event.status, blame)} {cause}"
            report.flag(UPGRADE_REFUSED, linked, message, blame)
        elif (lifetime := (hello.expires_at or 0) - event.at) > 0:
            self.clock.after(lifetime, partial(self._token_ran_out, linked, lifetime))
        if self.connection.between_pods:
            return
        for violation in (*violations, *_disagreements(hello)):
            report.flag(violation.rule, linked, violation.message, "client")
        if hello.version and not _SEMVER.fullmatch(hello.version):
            message = f"The client version {quote(hello.version)} is not SemVer."
            report.drift(NOT_SEMVER, linked, message, "client")

    def _token_ran_out(self, handshake: LinkedEvent, lifetime: float) -> None:
        message = f"The token expired {duration(lifetime)} after the connection opened."
        self.report.flag(TOKEN_RAN_OUT, handshake, message)


def at_fault(hello: Hello, failed: Handshake) -> Side | None:
    if outcome_is_planted(failed):  # These say that the same request is not worth repeating.
        return "client" if failed.status in (400, 401, 403) else None
    return "brain" if failed.status is None else _cause(hello, failed, failed.status)[1]


def mistake_behind(refused: Handshake) -> str | None:
    """A name for the mistake that the request itself shows. No recording shows a signature."""
    hello = read_hello(refused.url, refused.request_headers)
    mistake = _clients_mistake(hello, refused, refused.status or 0)
    return mistake.name if mistake and mistake.name != TOKEN_SIGNATURE.name else None


def _token_violation(hello: Hello, event: Handshake) -> Violation | None:
    if hello.token is None:
        message = "There is no token in the Authorization header, the cookie or the query."
        return None if event.partial else Violation(TOKEN_MISSING, message)
    if TAGGED.fullmatch(hello.token):  # --redact took it.
        return None
    token = f"The token in the {hello.token_source}"
    if hello.claims is None:
        return Violation(TOKEN_MALFORMED, f"{token} is not a JWT.")
    if hello.user is None or hello.expires_at is None:
        claim = "sub" if hello.user is None else "exp"
        return Violation(TOKEN_MALFORMED, f"{token} has no usable {claim} claim.")
    if hello.claim("tt") == "refresh":
        return Violation(TOKEN_REFRESH, f"{token} is a refresh token, not an access token.")
    if hello.expires_at <= event.at:
        age = duration(event.at - hello.expires_at)
        return Violation(TOKEN_EXPIRED, f"{token} expired {age} earlier.")
    if event.signature_valid is False:
        return Violation(TOKEN_SIGNATURE, f"{token} has a signature that fails under --jwt-key.")
    return None


def _setting_violations(hello: Hello, event: Handshake) -> Iterator[Violation]:
    if not hello.version and not (event.partial and event.status != 400):
        message = "There is no X-Vance-Client-Version header and no clientVersion parameter."
        yield Violation(VERSION_MISSING, message)
    if not PROFILE.fullmatch(hello.profile):
        message = f"The profile {quote(hello.profile)} does not match {PROFILE.pattern}."
        yield Violation(PROFILE_MALFORMED, message)


def _cause(hello: Hello, event: Handshake, status: int) -> tuple[str, Side | None]:
    """The likeliest cause of a refusal, and whose fault that is: neither's, if a gateway's."""
    gateway, own = gateway_cause(hello, event, status), _clients_mistake(hello, event, status)
    # The spec's Brain answers 403 for a token, and may explain its 400.
    as_the_spec = status in (400, 403) and not _NAMES_A_GATEWAY.search(text_of(event))
    if gateway and not (own and as_the_spec):
        return gateway + _said(event), None
    if own:
        return own.message, "client"
    if status == 401 and event.signature_valid and hello.claim("tid") is not None:
        return "The token is in order and its signature holds under --jwt-key.", "brain"
    if status == 401:
        return _likely_token_problem(hello), "client"
    if status in (502, 503, 504):
        return f"The Brain is down, or its gateway cannot reach it.{_said(event)}", "brain"
    if status >= 500:
        return f"The Brain, or a gateway in front of it, failed.{_said(event)}", "brain"
    return HEADERS_LOST, None


def _who_refused(status: int, blame: Side | None) -> str:
    if blame is None:
        return f"Something in front of the Brain made the upgrade fail with {status}."
    return (
        f"The {'upgrade failed' if status >= 500 else 'Brain refused the upgrade'} with {status}."
    )


def _said(event: Handshake) -> str:
    return f" The answer says {quote(text, 100)}." if (text := text_of(event)) else ""


def _clients_mistake(hello: Hello, event: Handshake, status: int) -> _Mistake | None:
    """What is plainly wrong with the request, and would cause this status."""
    if status in (401, 403) and (violation := _token_violation(hello, event)):
        return _Mistake(violation.rule.name, violation.message)
    if status == 400 and (violation := next(_setting_violations(hello, event), None)):
        return _Mistake(violation.rule.name, violation.message)
    tenant = hello.claim("tid")
    if status in (401, 403) and tenant is not None and tenant != hello.tenant:
        where = f"the path names {quote(hello.tenant)}"
        return _Mistake("tenant", f"The token is for tenant {quote(tenant)}, but {where}.")
    shipped = hello.header("Client-Version", [SHIPPED_PREFIX]) or "clientVersion" in hello.query
    if status == 400 and not shipped:
        return _Mistake(
            "header-names",
            "The client sent the spec's X-Vancetope-* headers; the shipped Brain reads only "
            "X-Vance-*, so it found no client version.",
        )
    return None


def _likely_token_problem(hello: Hello) -> str:
    if hello.token is None or TAGGED.fullmatch(hello.token):
        return "The source does not show the token: it may be missing, expired or stale."
    if hello.claim("tid") is None:
        return "The token has no tid claim, which the shipped Brain requires."
    stale = "a stale cookie" if "cookie" in (hello.token_source or "") else "a stale token"
    return (
        "The token's claims are in order, so this Brain most likely does not accept its "
        f"signature: {stale}, from another Brain or from before a key change. Log in again."
    )


def _disagreements(hello: Hello) -> Iterator[Violation]:
    for name, parameter in QUERY_FALLBACKS.items():
        header, query = hello.header(name), hello.query.get(parameter, "").strip()
        if header and query and header != query:
            both = f"{quote(header)}, but ?{parameter}= says {quote(query)}"
            yield Violation(DISAGREE, f"The {name} header says {both}. The header wins.")
    if hello.token_source == "Authorization header" and (
        hello.query.get("token", hello.token) != hello.token
    ):
        yield Violation(DISAGREE, "The header and ?token= hold different tokens. The header wins.")
