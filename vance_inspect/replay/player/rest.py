"""Making a recorded REST call again."""

from urllib.parse import unquote

import httpx

from vance_inspect.errors import cause
from vance_inspect.protocol import jsontext
from vance_inspect.recording.events import MAX_BODY_BYTES, Http
from vance_inspect.recording.tokens import REDACTED
from vance_inspect.replay.ids import GENERATED
from vance_inspect.replay.plan import is_read
from vance_inspect.replay.player.guard import Guard, SkippedError
from vance_inspect.replay.player.live import LiveRun
from vance_inspect.replay.player.users import Users, user_of


class RestCaller:
    def __init__(self, live: LiveRun, users: Users, guard: Guard, timeout: float) -> None:
        self._live, self._users, self._guard, self._timeout = live, users, guard, timeout
        self._target, self._now = live.client.logins.target, live.client.clock.now
        self.failures: dict[int, int | None] = {}
        """The status of each recorded call that has failed this time."""
        self._unclaimed: str | None = None
        """The id of what the last write created, if the recording lacks that response."""

    async def send(self, number: int, recorded: Http) -> str | None:
        """Returns the reason if it cannot be sent as it was."""
        ids, identity = self._live.ids, self._users.identities.get(user_of(recorded))
        route = recorded.url.partition("/brain/")[2].partition("/")[2]
        if identity is None:
            return "its user is not part of this replay"
        if obstacle := _obstacle(recorded, route):
            return obstacle
        self._claim(route)
        url = self._target.rest_url(identity.tenant, ids.rewrite_url(route))
        body = recorded.request_body and ids.rewrite(recorded.request_body)
        try:
            if not is_read(recorded):
                self._guard.admit_call(unquote(url), body or "")
        except SkippedError as reason:
            return str(reason)
        headers = [("Authorization", f"Bearer {identity.token}")]
        headers += [("Content-Type", "application/json")] if body else []
        headers += [
            (name, ids.translate(value))  # The Brain sends no push to the editor that wrote.
            for name, value in recorded.request_headers
            if name.lower() == "x-editor-id" and GENERATED.fullmatch(value)
        ]
        event = Http(0, recorded.method, url, request_headers=headers, request_body=body)
        began = self._now()
        try:
            async with self._target.http_client(self._timeout) as http:
                response = await http.request(recorded.method, url, content=body, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            event.error = cause(error)
        else:
            event.status = response.status_code
            event.response_headers = response.headers.multi_items()
            self._learn(recorded, event, response)
        event.at = self._now()
        event.duration_ms = round(event.at - began, 1)
        self._live.numbers[number] = self._live.next_number
        self._live.client.pipeline.feed(self._target.gateway.conceal(event))
        if event.status is None or event.status >= 300:
            self.failures[number] = event.status
        return None

    def _learn(self, recorded: Http, event: Http, response: httpx.Response) -> None:
        answer = _parsed(response.text)
        if answer is not None and len(response.content) <= MAX_BODY_BYTES:
            event.response_body = response.text
        self._live.ids.learn(_parsed(recorded.response_body), answer)
        if recorded.response_body is None and response.status_code == 201 and type(answer) is dict:
            self._unclaimed = answer["id"] if type(answer.get("id")) is str else None

    def _claim(self, route: str) -> None:
        """Writing to an unknown id right after creating something means writing to that."""
        known = self._live.ids.ids
        unknown = next((found for found in GENERATED.findall(route) if found not in known), None)
        if unknown and self._unclaimed:
            known[unknown] = self._unclaimed
        self._unclaimed = None


def _obstacle(recorded: Http, route: str) -> str | None:
    headers = {name.lower(): value for name, value in recorded.request_headers}
    had_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    if had_body and recorded.request_body is None:
        return "its body was not recorded"
    if REDACTED in route or REDACTED in (recorded.request_body or ""):
        return "it would overwrite a secret with the word that stands in its place"
    if not route:
        return "its path is none of a tenant"
    if ".." in unquote(route.partition("?")[0]).split("/"):
        return "its path leaves the tenant"
    return None


def _parsed(text: str | None) -> object:
    try:
        return jsontext.loads(text or "")
    except ValueError:
        return None
