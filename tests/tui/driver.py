"""Driving the app as a user would: by keys and clicks, and by what is on the screen."""

import contextlib

from textual import events
from textual.keys import _character_to_key

from tests.support.live import until
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.proxy.process import ProxyProcess
from vance_inspect.proxy.settings import Settings
from vance_inspect.tui.app import InspectApp
from vance_inspect.tui.loader import Loader
from vance_inspect.tui.sources import FileSource, LiveSource


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def toasts(self):
        return "\n".join(toast.message for toast in self.app._notifications)

    @property
    def rows(self):
        return list(self.main.frames.list.rows.numbers)

    @property
    def selected(self):
        return self.main.frames.event

    async def press(self, *keys):
        """Pilot's own waits up to a second after each key for the process to fall idle."""
        for key in keys:
            name = key if len(key) > 1 or key.isalnum() else _character_to_key(key)
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))
            for _ in range(3):
                await self.pilot.pause(0)

    async def fill(self, **fields):
        for name, value in fields.items():
            self.app.screen.query_one(f"#{name}").value = value
        await self.pilot.pause(0)

    async def until(self, condition):
        try:
            return await until(condition)
        except TimeoutError:
            raise AssertionError(f"waited in vain at:\n{self.screen}\n{self.toasts}") from None

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def is_told(self, text):
        await self.until(lambda: text in self.toasts)

    async def filter(self, text):
        await self.press("/")
        self.main.frames.bar.input.put(text)
        await self.press("enter")

    async def click(self, text, **options):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text) + 1, y), **options)


@contextlib.asynccontextmanager
async def viewing(path, size=(120, 50), whole=True, **options):
    with Loader(str(path), **options) as loader:
        app = InspectApp(FileSource(loader))
        async with app.run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            await user.until(lambda: not (whole and app.source.activity) and user.main.caught_up)
            frames = user.main.frames.list
            await user.until(
                lambda: frames.length and (frames.length == len(frames.rows) or not whole)
            )
            yield user


@contextlib.asynccontextmanager
async def watching(size=(120, 50), url=None, **settings):
    """The app on a real proxy before the stand-in. The user has `.brain`, `.proxy` and `.url`."""
    async with (
        StandInBrain() as brain,
        ProxyProcess(Settings(url or brain.url, **settings)) as proxy,
    ):
        app = InspectApp(LiveSource(proxy))
        async with app.run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            user.brain, user.proxy, user.url = brain, proxy, f"http://{proxy.address}"
            yield user
