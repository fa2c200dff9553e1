"""Under NO_COLOR, the cursor, the levels and the focus show in attributes and signs."""

import pytest

from tests.tui.driver import viewing


@pytest.fixture(autouse=True)
def no_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")


def drawn(user, attribute):
    """The text on the screen that has this attribute. None may have a colour."""
    segments = [each for strip in user.app.screen._compositor.render_strips() for each in strip]
    styles = [segment.style for segment in segments if segment.style]
    assert all(c is None or c.is_default for style in styles for c in (style.color, style.bgcolor))
    return "".join(each.text for each in segments if each.style and getattr(each.style, attribute))


async def test_the_cursor_the_levels_and_the_focus_are_visible(bug):
    async with viewing(bug) as user:
        await user.press("j", "t")
        await user.sees("▌    2", "✖  20", "┌─ #2 welcome")
        assert "welcome" in drawn(user, "reverse")
        assert "✖" in drawn(user, "underline")
        await user.press("tab")
        await user.sees("›    2", "┏━ #2 welcome")
        assert "welcome" not in drawn(user, "reverse")


async def test_a_form_shows_what_has_the_focus(bug):
    async with viewing(bug) as user:
        await user.press("e")
        await user.sees("Overwrite")
        for text in ("Cancel", "Export", "[ ]"):
            assert text not in drawn(user, "reverse")
            await user.press("shift+tab")
            await user.until(lambda text=text: text in drawn(user, "reverse"))
        await user.press("escape", "ctrl+p", *"finding")
        await user.until(lambda: "Next finding" in user.screen and "Quit, or" not in user.screen)
        await user.until(lambda: "Next finding" in drawn(user, "underline"))
        assert "Previous" not in drawn(user, "underline")
