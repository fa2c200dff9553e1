import signal
import tempfile

import pytest
from hypothesis import settings
from tornado import httpserver, netutil, web

from tests.support.conversation import Conversation
from vance_inspect.demo.brain import StandInBrain

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and one under nohup with SIGHUP. The commands under
# test would inherit that, but they do not inherit a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def private_folders(monkeypatch):
    """Keep each test's control sockets and settings away from the user's, and from each other."""
    # Not tmp_path: a socket's path may have only about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="vi") as folder:
        for name in ("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
            monkeypatch.setenv(name, folder)
        yield


@pytest.fixture
def talk():
    return Conversation()


@pytest.fixture
async def brain():
    async with StandInBrain() as stand_in:
        yield stand_in


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "traffic.jsonl"


@pytest.fixture
async def serve():
    """Starts a server with these Tornado routes, and gives its URL."""
    servers = []

    def serve(routes):
        servers.append(httpserver.HTTPServer(web.Application(routes)))
        servers[-1].add_sockets(sockets := netutil.bind_sockets(0, "127.0.0.1"))
        return f"http://127.0.0.1:{sockets[0].getsockname()[1]}"

    yield serve
    for server in servers:
        server.stop()
