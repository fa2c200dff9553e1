import asyncio
import contextlib

from websockets.asyncio.server import serve

from vance_inspect.client.connection import Connection, Upgrade
from vance_inspect.client.target import Target
from vance_inspect.protocol.envelope import decode, encode
from vance_inspect.recording.events import Close, Control, Frame


@contextlib.asynccontextmanager
async def connected():
    """Gives the connection, the server's end of it, and a queue of the reported events."""
    accepted, events = asyncio.Future(), asyncio.Queue()

    async def handler(socket):
        accepted.set_result(socket)
        await socket.wait_closed()

    async with serve(handler, "127.0.0.1", 0, ping_interval=None, close_timeout=0.1) as server:
        target = Target(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        connection = Connection(
            target,
            Upgrade(target.socket_url("acme"), []),
            lambda _, event: events.put_nowait(event),
        )
        await connection.open()
        assert (await events.get()).status == 101
        running = asyncio.create_task(connection.run())
        try:
            yield connection, await accepted, events
        finally:
            connection.abort()
            await running


async def test_control_frames_and_the_close_are_reported():
    async with connected() as (_, brain, events):
        await (await brain.ping())
        await brain.close(4500, "out")
        ping, pong, close = [await events.get() for _ in range(3)]
    assert (ping.sender, ping.op, pong.sender, pong.op) == ("brain", "ping", "client", "pong")
    assert close == Close(close.at, 1, "brain", 4500, "out")


async def test_withheld_pongs_go_out_on_resuming():
    async with connected() as (connection, brain, events):
        connection.withhold_pongs()
        pong = await brain.ping()
        assert isinstance(await events.get(), Control)
        await connection.send("behind any pong")
        await brain.recv()
        assert not pong.done()
        connection.resume()
        await pong


async def test_a_connection_that_stops_reading_holds_up_the_sender():
    async with connected() as (connection, brain, events):
        connection.stop_reading(after_bytes=1)
        sent = 0
        with contextlib.suppress(TimeoutError):
            for sent in range(1, 200):  # noqa: B007
                await asyncio.wait_for(brain.send(bytes(1 << 20)), 0.5)
        assert sent < 199
        assert events.qsize() == 1
        connection.resume()
        assert all([isinstance(await events.get(), Frame) for _ in range(sent)])


async def test_pings_follow_the_welcome_unless_withheld():
    async with connected() as (connection, brain, events):
        connection.withhold_pings(1.5)
        await brain.send(encode("welcome", {"server": {"pingInterval": 1}}))
        assert decode(await brain.recv()).id == "ping-1"
        welcome, ping = await events.get(), await events.get()
        assert ping.at - welcome.at > 1200
