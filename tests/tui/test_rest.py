"""REST calls: folded in the list, and by route in the statistics."""

import re

import pytest

from tests.tui.driver import viewing
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter import parse_filter
from vance_inspect.recording.events import Http
from vance_inspect.tui.model.routes import route_filter, route_of

BRAIN = "http://localhost:9990/brain/acme"


@pytest.fixture
def browsing(talk, tmp_path):
    """Calls at 3 to 6 and at 8."""
    line = talk.connect()
    for path, status, ms in (
        (f"documents/{'a1' * 12}", 200, 10),
        ("admin/kits", 403, 5),
        (f"documents/{'b2' * 12}?raw=true", 200, 30),
        ("projects", 200, 5),
    ):
        talk.add(Http(talk.now, "GET", f"{BRAIN}/{path}", status, ms))
    line.ask("project-list")
    talk.add(Http(talk.now, "GET", f"{BRAIN}/inbox/count", 200, 5))
    return talk.save(tmp_path / "web.jsonl")


async def test_runs_are_folded_until_one_is_asked_for(browsing):
    async with viewing(browsing) as user:
        assert user.rows == [1, 2, 3, 7, 8]
        await user.press("j", "j")
        await user.sees("×4 1 failed documents/a1", "4 REST calls", "admin/kits → 403")
        await user.press("enter")
        await user.until(lambda: (user.rows, user.selected) == (list(range(1, 9)), 3))
        await user.press("Z", "h", "#", "8", "enter")
        await user.until(lambda: (user.rows, user.selected) == ([1, 2, 3, 7, 8], 8))
        await user.press("#", "5", "enter")
        await user.is_told("turned off the folding of REST")
        assert user.selected == 5


async def test_the_statistics_go_by_route_and_lead_to_its_calls(browsing):
    async with viewing(browsing) as user:
        await user.press("5")
        await user.sees("REST route")
        assert re.search(r"GET +/brain/{tenant}/documents/{id} +2 +10 ms( +30 ms){3}", user.screen)
        assert re.search(r"GET +/brain/{tenant}/admin/kits +1 +1 ", user.screen)
        await user.press("tab", "enter")
        await user.until(lambda: user.rows == [3, 5])


@pytest.mark.parametrize(
    ("path", "route"),
    [
        (f"/sessions/sess_{'0a' * 16}/messages?limit=5", "/sessions/{id}/messages"),
        ("/runs/3F2504E0-4F89-11D3-9A0C-0305E82C3301/steps/12", "/runs/{id}/steps/{id}"),
        ("/access/wile.coyote", "/access/{user}"),
        ("/projects/projects/recipes/listed", "/projects/{project}/recipes/listed"),
        ("/projects/", "/projects/"),
        ("/addon/deadface/oauth2/v1", "/addon/deadface/oauth2/v1"),
        ('/a"(\\[\x1b', '/a"(\\[\\u001b'),
    ],
)
def test_ids_and_names_are_taken_out_of_a_path(path, route):
    assert route_of(BRAIN + path) == "/brain/{tenant}" + route
    wanted = parse_filter(route_filter(f"GET {route_of(BRAIN + path)}"))
    assert wanted(Entry(1, Http(0, "GET", BRAIN + path)))
    assert not wanted(Entry(1, Http(0, "GET", BRAIN + "/projects")))
