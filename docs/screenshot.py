"""Draw screenshot.svg: the real app on the demo's traffic, through the real proxy."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from vance_inspect.demo.brain import StandInBrain
from vance_inspect.demo.clients import play
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.tui.app import InspectApp
from vance_inspect.tui.sources import LiveSource

SIZE = (164, 38)
OUTPUT = Path(__file__).with_name("screenshot.svg")


async def screenshot() -> str:
    async with (
        StandInBrain(chunk_delay=0.03) as brain,
        ProxyProcess(Settings(brain.url)) as proxy,
    ):
        for clients in ("faulty", "healthy"):
            await play(f"http://{proxy.address}", clients, pace=0.15, stay=False)
        await proxy.control.tick()
        app = InspectApp(LiveSource(proxy))
        async with app.run_test(size=SIZE) as pilot:
            while not app.main.caught_up:
                await pilot.pause(0.05)
            groups = app.main.index.findings.groups()
            event = next(group.events[0] for group in groups if group.rule == "block-invalid")
            await pilot.press("z", "g")
            app.main.action_reveal(event)
            await pilot.pause(0.5)
            return app.export_screenshot()


def self_contained(svg: str) -> str:
    """Rich's SVG loads its font from another host. Any monospace font will do."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("<text ", '<text xml:space="preserve" ')
    return re.sub(r"\s*<!--.*?-->", "", svg, flags=re.DOTALL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder  # Not the theme that the user has chosen.
        os.environ.pop("NO_COLOR", None)
        OUTPUT.write_text(self_contained(asyncio.run(screenshot())), encoding="utf-8")
    print(f"wrote {OUTPUT}")
