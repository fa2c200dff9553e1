"""The REST side of a served recording: each call gets the answer of the nearest recorded one."""

from collections.abc import Callable
from dataclasses import replace

from vance_inspect.protocol.text import clip
from vance_inspect.replay.brain.calls import BestMatch, ParsedCall, RecordedCalls, route_steps
from vance_inspect.replay.brain.fresh import FreshIds
from vance_inspect.replay.brain.headers import has_the_body, served_headers
from vance_inspect.replay.ids import GENERATED, IdMap
from vance_inspect.webserver import Request, Response

_NOT_MODIFIED = 304


class RecordedRest:
    def __init__(self, ids: IdMap, log: Callable[[str], None], fresh: FreshIds | None) -> None:
        """`fresh` is given for `--loop`."""
        self.calls = RecordedCalls()
        self._ids, self._log, self._fresh = ids, log, fresh

    def answer(self, request: Request) -> Response:
        name = clip(f"{request.method} {request.path}", 200)
        body = request.body.decode(errors="replace")
        asked = ParsedCall.of(request.method, request.target, body)
        if (nearest := self._nearest(asked)) is None:
            return self._missing(f"the recording holds no {name}")
        number = self.calls.next_of(nearest, advance=request.method == nearest.wanted.method)
        call = self.calls[number]
        status = call.status or 200
        if status == _NOT_MODIFIED and not has_the_body(request, call):
            if (with_body := self._with_body(nearest.wanted, number)) is None:
                return self._missing(f"the recording holds only a 304, and no body, for {name}")
            number, call, status = with_body, self.calls[with_body], 200
        if differing := self.calls.differences(nearest.wanted, number):
            self._log(
                f"{name}: no exact match; answered as event {number}, "
                f"which differs in {clip(', '.join(differing), 200)}"
            )
        ids = self._ids_for(asked, nearest.wanted, call.url)
        body = ids.rewrite(call.response_body or "")
        if self._fresh:
            self._fresh.note_shown(body)
        return Response(status, served_headers(call, request, ids), body.encode(errors="replace"))

    def _missing(self, problem: str) -> Response:
        self._log(f"{problem}; answered with 404")
        return Response.json({"status": 404, "message": f"vance-inspect serve: {problem}"}, 404)

    def _nearest(self, asked: ParsedCall) -> BestMatch | None:
        """The client may use the ids and names of the recording, or those that it has bound."""
        as_recorded = {live: old for old, live in (self._ids.ids | self._ids.names).items()}
        variants = [replace(asked, method="GET"), asked] if asked.method == "HEAD" else [asked]
        translated = [variant.translated(as_recorded) for variant in variants]
        order = variants + translated if self._fresh else translated + variants
        found = list(filter(None, map(self.calls.nearest, order)))
        if not found and self._fresh and variants[0].method == "GET":
            return self.calls.nearest_with_other_ids(variants[0])
        return max(found, key=lambda nearest: nearest.similarity, default=None)

    def _with_body(self, wanted: ParsedCall, not_modified: int) -> int | None:
        """The call that brought the body which a 304 confirms. A HAR may have it with the 304."""
        if self.calls[not_modified].response_body:
            return not_modified
        if (nearest := self.calls.nearest(wanted, status=200)) is None:
            return None
        return max((n for n in nearest.numbers if n < not_modified), default=nearest.numbers[0])

    def _ids_for(self, asked: ParsedCall, matched: ParsedCall, recorded_url: str) -> IdMap:
        """The ids and names to replace in the recorded answer."""
        if not self._fresh or (asked.path, asked.fields) != (matched.path, matched.fields):
            return self._ids
        # A loop has many clients, so what one of them has bound must not change the lists.
        ids, path = IdMap(people=self._ids.people), route_steps(recorded_url)
        if path != asked.path:
            old, new = (GENERATED.findall("/".join(each)) for each in (path, asked.path))
            ids.ids.update(zip(old, new, strict=False))
        elif named := GENERATED.findall(recorded_url):
            ids.ids.update(pair for pair in self._ids.ids.items() if pair[0] not in named)
        return ids
