"""Run by a freshly installed environment: are the addon, the grammar and the styles packaged?"""

import os
import pty
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("vance-inspect"))


def run(*arguments):
    return subprocess.run(
        [COMMAND, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def tui_shows(text, *arguments):
    ours, theirs = pty.openpty()
    screen = os.environ | {"TERM": "xterm", "COLUMNS": "160", "LINES": "50"}
    tui = subprocess.Popen(
        [COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=screen
    )
    seen, deadline = b"", time.monotonic() + 60
    try:
        while text not in seen and tui.poll() is None and time.monotonic() < deadline:
            if select.select([ours], [], [], 0.2)[0]:
                seen += os.read(ours, 1 << 16)
    finally:
        tui.kill()
        tui.wait()
    return text in seen


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    addon = Path(run("addon").strip())
    assert addon.is_relative_to(sys.prefix), addon
    assert "VanceAddon" in addon.read_text()
    assert "welcome" in run("demo", "--headless", "--record", "demo.jsonl")
    assert "block-invalid" in run("show", "demo.jsonl", "--filter", "level>=error")
    assert tui_shows(b"session-bootstrap", "demo")
    print(f"the installed package works on Python {sys.version.split()[0]}")
