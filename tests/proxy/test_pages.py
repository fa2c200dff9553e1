"""A web page on another origin, and the answers that the proxy plants."""

import httpx
from tornado import web

from tests.support.live import proxy

LOCAL, KNOWN, STRANGE = "http://localhost:5173", "https://app.example", "https://other.example"
ALLOW = "access-control-allow-origin"


class Route(web.RequestHandler):
    def options(self):
        if self.request.headers["Origin"] == KNOWN:
            self.set_header(ALLOW, KNOWN)
        else:
            self.set_status(403)


async def call(running, origin, method="PUT"):
    asked = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "x-key"}
    headers = {"Origin": origin} | (asked if method == "OPTIONS" else {})
    async with httpx.AsyncClient(trust_env=False) as http:
        answer = await http.request(method, f"{running.url}/brain/acme/inbox", headers=headers)
    return answer.status_code, answer.headers.get(ALLOW), answer.headers


async def test_an_allowed_page_reads_the_planted_status(serve):
    async with proxy(serve([(".*", Route)]), "--fail", "503", "url:*/inbox nth:1-3") as running:
        status, allowed, headers = await call(running, LOCAL, "OPTIONS")
        assert (status, allowed, headers["access-control-allow-headers"]) == (204, LOCAL, "x-key")
        assert (await call(running, LOCAL))[:2] == (503, LOCAL)

        assert (await call(running, STRANGE, "OPTIONS"))[:2] == (403, None)
        assert (await call(running, STRANGE))[:2] == (503, None)

        assert (await call(running, KNOWN, "OPTIONS"))[:2] == (200, KNOWN)
        assert (await call(running, KNOWN))[:2] == (503, KNOWN)

        # The fault is spent, so the Brain decides again.
        assert (await call(running, LOCAL, "OPTIONS"))[:2] == (403, None)


async def test_a_fault_that_names_preflights_strikes_them(serve):
    flags = ("--fail", "500", "method:OPTIONS", "--allow-remote")
    async with proxy(serve([(".*", Route)]), *flags) as running:
        assert (await call(running, STRANGE, "OPTIONS"))[:2] == (500, STRANGE)
