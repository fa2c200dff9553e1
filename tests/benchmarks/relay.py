"""The proxy beside bare mitmdump and a direct connection. Each function yields table rows."""

import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks import routes
from tests.benchmarks.peers import Client
from tests.benchmarks.results import at_least, at_most, under
from tests.support.gateway import Pem
from vance_inspect.conversation.window import SHARED_WINDOW

ROUNDS = 3
FRAMES, CONNECTIONS = 500_000, 5000


def _interleaved(work, tls=None):
    """The median of `work` on each route. Every round starts its processes afresh."""
    results = {way: [] for way in (routes.direct, routes.bare, routes.ours)}
    with routes.brain(tls) as brain:
        for _ in range(ROUNDS):
            for way in results:
                with way(brain, tls) as (port, process):
                    client = Client(port, tls)
                    client.steer("flood 200")
                    client.until_reply()
                    routes.settle(process)
                    results[way].append(work(client))
                    client.leave()
    return [median(values) for values in results.values()]


def _timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def streaming():
    def work(client, frames=30_000):
        client.steer(f"flood {frames}")
        return frames / _timed(client.until_reply)

    direct, bare, ours = _interleaved(work)
    detail = f"{ours:,.0f} frames/s; bare {bare:,.0f}; direct {direct:,.0f}"
    yield at_least("Streaming chunks", ours / bare, 10, "× bare mitmdump", detail)


def round_trip():
    def work(client):
        def ping():
            client.ask("ping", {"clientTimestamp": int(time.time() * 1000)})
            client.receive()

        return median(_timed(ping) for _ in range(2000)) * 1e6

    with tempfile.TemporaryDirectory() as folder:
        for name, tls in (
            ("Round trip", None),
            ("Round trip with TLS", Pem(Path(folder), "bench")),
        ):
            direct, bare, ours = _interleaved(work, tls=tls)
            detail = f"{ours:.0f} µs; bare {bare:.0f}; direct {direct:.0f}"
            yield under(f"{name}, median", ours / bare, 0.8, "× bare mitmdump", detail)


def memory():
    def visit(port, count):
        for _ in range(count):
            Client(port).leave()

    def flood(client, frames):
        client.steer(f"flood {frames}")
        client.until_reply()

    with routes.brain() as brain, routes.ours(brain) as (port, process):
        visit(port, SHARED_WINDOW)  # Until then, the rules' bounded tables are still filling.
        flood(client := Client(port), FRAMES // 10)
        routes.settle(process)
        before = routes.peak_mib(process)
        flood(client, FRAMES)
        client.leave()
        visit(port, CONNECTIONS)
        (stalled := Client(port)).steer(f"flood {FRAMES}")
        time.sleep(3)
        routes.settle(process)
        after = routes.peak_mib(process)
        stalled.close()
    work = f"`proxy`: memory after {FRAMES:,} chunks and {CONNECTIONS:,} connections"
    yield at_most(work, after - before, 10, "MiB more", f"{before:.0f} to {after:.0f} MiB")
