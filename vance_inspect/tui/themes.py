"""The dark and the light theme, the one for `NO_COLOR`, and the look of each role in them."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.theme import BUILTIN_THEMES, Theme

DARK, LIGHT, NO_COLOUR = "vance-dark", "vance-light", "vance-no-colour"

# Each is (dark, light).
_COLOURS = {
    "background": ("#14161f", "#fbfaf7"),
    "surface": ("#1b1e2b", "#f1efe9"),
    "panel": ("#272b3d", "#e2dfd6"),
    "cursor": ("#31406b", "#cddcfa"),
    "edge": ("#444b68", "#b9b6ab"),
    "text": ("#d5d9e8", "#23262f"),
    "faint": ("#8a91ad", "#636878"),
    "blue": ("#82aaff", "#1f56c4"),
    "green": ("#8fd694", "#1b6e35"),
    "red": ("#ff7a8a", "#bd1e36"),
    "amber": ("#f2c063", "#8a5700"),
    "violet": ("#c7a0fa", "#7a35c2"),
    "teal": ("#6fd3dc", "#0a6b78"),
}
_ROLES = {
    "plain": "none",
    "strong": "bold",
    "faint": "{faint}",
    "thinking": "italic {faint}",
    "heading": "bold {blue}",
    "link": "underline {blue}",
    "client": "{green}",
    "brain": "{blue}",
    "proxy": "bold {violet}",
    "good": "bold {green}",
    "error": "bold {red}",
    "warning": "bold {amber}",
    "drift": "{violet}",
    "note": "{teal}",
    "altered": "bold {violet}",
    "key": "{blue}",
    "string": "{green}",
    "number": "{amber}",
    "literal": "{violet}",
    "offending": "bold underline {red}",
    "chip": "{text} on {panel}",
    "alarm": "bold {background} on {red}",
    "notice": "bold {background} on {amber}",
    "tab": "bold {background} on {blue}",
    "edge": "{edge}",
    "columns": "bold {faint} on {surface}",
    "focused-columns": "bold {text} on {panel}",
    "cursor": "on {cursor}",
    "resting-cursor": "on {panel}",
}
_WITHOUT_COLOUR = {
    **dict.fromkeys(("strong", "heading", "good", "warning", "altered", "proxy"), "bold"),
    **dict.fromkeys(("error", "offending", "focused-columns"), "bold underline"),
    **dict.fromkeys(("alarm", "notice", "tab"), "bold reverse"),
    **dict.fromkeys(("link", "columns"), "underline"),
    "thinking": "italic",
    "edge": "dim",
    "cursor": "reverse",
}
"""The other roles are plain."""


def _colours(theme: str) -> dict[str, str]:
    return {name: pair[theme == LIGHT] for name, pair in _COLOURS.items()}


def textual_theme(name: str) -> Theme:
    if name == NO_COLOUR:  # Textual's filter takes out the colours that this one still has.
        return replace(BUILTIN_THEMES["ansi-dark"], name=name)
    colours = _colours(name)
    return Theme(
        name,
        primary=colours["blue"],
        secondary=colours["teal"],
        accent=colours["violet"],
        warning=colours["amber"],
        error=colours["red"],
        success=colours["green"],
        foreground=colours["text"],
        background=colours["background"],
        surface=colours["surface"],
        panel=colours["panel"],
        dark=name == DARK,
        variables={
            "block-cursor-background": colours["cursor"],
            "block-cursor-foreground": colours["text"],
            "scrollbar": colours["edge"],
            "scrollbar-background": colours["background"],
        },
    )


@cache
def roles(theme: str) -> dict[str, Style]:
    if theme == NO_COLOUR:
        return {role: Style.parse(_WITHOUT_COLOUR.get(role, "none")) for role in _ROLES}
    return {role: Style.parse(style.format(**_colours(theme))) for role, style in _ROLES.items()}


@cache
def console_for(theme: str) -> Console:
    """Renders `drawing`'s output. It reads no markup, even from a plain string."""
    styles = RichTheme(roles(theme))
    return Console(theme=styles, markup=False, emoji=False, highlight=False, legacy_windows=False)


def _marker() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(home, "vance-inspect", "light-theme")


def remembered() -> str:
    return LIGHT if os.path.exists(_marker()) else DARK


def remember(theme: str) -> None:
    with suppress(OSError):  # It then holds for this run only.
        if theme == LIGHT:
            _marker().parent.mkdir(parents=True, exist_ok=True)
            _marker().touch()
        else:
            _marker().unlink()
