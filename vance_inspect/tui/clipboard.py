"""Copying text to the clipboard, and saying whether that worked."""

import asyncio
import os
import shutil
import subprocess

from textual.app import App

from vance_inspect.errors import InspectError
from vance_inspect.protocol.text import byte_size

# For each tool: the environment variable that shows it can work here, and its command.
_TOOLS = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("TERM_PROGRAM", ["pbcopy"]),
    ("TMUX", ["tmux", "load-buffer", "-w", "-"]),
)
_MAX_OSC52_BYTES = 74_000
"""Terminals commonly drop a sequence of over 100,000 characters."""


async def copy(app: App[None], text: str) -> str:
    """Returns a message for the user."""
    data = text.encode()
    size = byte_size(len(data))
    for variable, command in _TOOLS:
        usable = bool(os.environ.get(variable) and shutil.which(command[0]))
        if usable and await asyncio.to_thread(_pipe, data, command):
            return f"Copied {size} with {command[0]}."
    if len(data) > _MAX_OSC52_BYTES:
        raise InspectError(f"The terminal cannot copy {size}; w saves the frame to a file")
    if _lacks_osc52():
        raise InspectError("This terminal cannot copy; w saves the frame to a file")
    app.copy_to_clipboard(text)
    return f"Asked the terminal to copy {size}. If nothing pastes, it cannot: w saves the frame."


def _pipe(data: bytes, command: list[str]) -> bool:
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=3, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _lacks_osc52() -> bool:
    return (
        os.environ.get("TERM") in ("linux", "dumb")
        or os.environ.get("TERM_PROGRAM") == "Apple_Terminal"
        or "VTE_VERSION" in os.environ
    )
