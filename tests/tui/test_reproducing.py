"""Reproducing the selected finding."""

from tests.replay.stories import bound, broken, stand_in
from tests.tui.driver import viewing
from vance_inspect.demo.state import RefusalError


def fail(_):
    raise RefusalError(500, "broken")


async def test_the_selected_finding_is_reproduced_and_then_gone(tmp_path):
    line = bound(project="none-such")
    broken(line, "project-list")
    path = broken(line).save(tmp_path / "a.jsonl")
    async with viewing(path) as user, stand_in(overrides={"project-list": fail}) as brain:
        await user.press("home", "v")
        await user.is_told("Select a finding first")
        await user.press("2", "v")
        await user.sees("Is error-unexpected at #6 still there?")
        await user.fill(url=brain.url, password="wrong", map="none-such=observatory")
        await user.press("enter")
        await user.sees("✖ ", "401")
        await user.fill(password="right")
        await user.press("enter")
        await user.sees("✖ reproduced", "6 Verdict")
        await user.press("enter")
        await user.sees("[1 Frames]", '"errorMessage": "broken"')
        brain.overrides.clear()
        await user.press("q")
        await user.sees("[2 Findings")
        await user.press("v")
        await user.fill(password="right")
        await user.press("enter")
        await user.sees("✔ gone")


async def test_the_gateways_fields_are_hidden_until_asked_for_or_named_by_an_error(bug):
    async with viewing(bug, size=(80, 24)) as user:
        await user.press("R")
        await user.sees("Or a token", "Gateway and TLS")
        assert not any(label in user.screen for label in ("CA file", "Header", "HTTP proxy"))
        await user.click("Gateway and TLS")
        await user.sees("CA file", "Header", "HTTP proxy", "Cancel (esc)")
        await user.press("escape", "R")
        await user.sees("Gateway and TLS")
        await user.fill(url="http://127.0.0.1:1", password="any", header="no colon")
        await user.press("enter")
        await user.sees("“Header” takes 'Name: value'", "HTTP proxy")
