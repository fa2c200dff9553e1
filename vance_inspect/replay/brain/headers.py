"""Which recorded headers a served answer keeps. The recording may be a stranger's.

None may make the body a page, set a cookie, or stay in the browser once `serve` has ended.
"""

import re
from collections.abc import Iterator

from vance_inspect.recording.events import Headers, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.ids import IdMap
from vance_inspect.webserver import Request

_KEPT = re.compile(
    r"accept-patch|allow|content-(?:disposition|language)|etag|last-modified|retry-after"
    r"|www-authenticate|(?:x-)?ratelimit.*|x-(?:vance|total|request)-.+"
)
_WITH_URLS = ("location", "content-location", "link")
_NAME, _VALUE = re.compile(r"[A-Za-z\d-]+", re.ASCII), re.compile(r"[!-~](?:[ -~]{0,2000}[!-~])?")
_JSON = re.compile(r"application/(?:[\w.-]+\+)?json\b", re.ASCII)
_ORIGIN = re.compile(r"https?://([^/?#\s<>]+)", re.IGNORECASE)
_BRAIN = re.compile(r"(?<![^<])[^\s<>?#]*?/brain/[^/?#\s<>]+")
_OWN_PATH = re.compile(r"/(?![/\\])")
_RESENDS_THE_BODY = (307, 308)


def served_headers(recorded: Http, request: Request, ids: IdMap) -> Headers:
    content_type = _JSON.match(_value(recorded.response_headers, "content-type") or "")
    stored = "no-store" not in (_value(recorded.response_headers, "cache-control") or "")
    return [
        ("Content-Type", content_type[0] if content_type else "application/json"),
        ("X-Content-Type-Options", "nosniff"),
        ("Cache-Control", "no-cache" if stored else "no-store"),
        *plain_headers(recorded.response_headers),
        *_with_urls(recorded, request, ids),
    ]


def plain_headers(recorded: Headers) -> Headers:
    """The headers that are served unchanged."""
    return [pair for pair in _sendable(recorded) if _KEPT.fullmatch(pair[0].lower())]


def _with_urls(recorded: Http, request: Request, ids: IdMap) -> Iterator[tuple[str, str]]:
    for name, value in _sendable(recorded.response_headers):
        if name.lower() in _WITH_URLS:
            url = ids.rewrite_url(_pointing_here(value, recorded, request))
            if recorded.status not in _RESENDS_THE_BODY or _OWN_PATH.match(url):
                yield name, url


def _sendable(headers: Headers) -> Headers:
    return [
        (name, value)
        for name, value in headers
        if _NAME.fullmatch(name) and _VALUE.fullmatch(value) and value != REDACTED
    ]


def _pointing_here(urls: str, recorded: Http, request: Request) -> str:
    """A URL of the recorded Brain becomes a path of this server, in the client's tenant."""
    own = _BRAIN.match(request.path)
    if own and (moved := _BRAIN.subn(lambda _: own[0], urls))[1]:
        return moved[0]
    brain = _ORIGIN.match(recorded.url)
    hosts = {brain and brain[1], _value(recorded.request_headers, "host")}
    return _ORIGIN.sub(lambda url: "" if url[1] in hosts else url[0], urls) or "/"


def has_the_body(request: Request, not_modified: Http) -> bool:
    """Whether the client asks conditionally, and for the version that a recorded 304 confirms."""
    if (tags := request.header("if-none-match")) is None:
        return request.header("if-modified-since") is not None
    known = _value(not_modified.response_headers, "etag")
    known = known or _value(not_modified.request_headers, "if-none-match")
    return known is None or not _tags(tags).isdisjoint({"*", *_tags(known)})


def _tags(header: str) -> set[str]:
    return {tag.strip().removeprefix("W/") for tag in header.split(",")}


def _value(headers: Headers, name: str) -> str | None:
    return next((value for key, value in headers if key.lower() == name), None)
