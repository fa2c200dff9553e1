"""The proxy beside bare mitmdump and a direct connection. Each function yields table rows."""

import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from tests.benchmarks import routes
from tests.benchmarks.peers import Client
from tests.benchmarks.results import at_least, at_most
from tests.support.gateway import Pem
from vance_inspect.protocol.envelope import encode

ROUNDS = 5


def _interleaved(work, ways=(routes.direct, routes.bare, routes.ours), tls=None):
    """The median of `work` on each route. Every round starts its processes afresh."""
    results = {way: [] for way in ways}
    with routes.brain(tls) as brain:
        for _ in range(ROUNDS):
            for way in ways:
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
    yield at_least("Streaming chunks", ours / bare, 10, "× bare", detail)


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
            yield at_most(f"{name}, median", ours / bare, 0.8, "× bare", detail)


def large():
    line = 'drwxr-xr-x 2 ada staff 4096 "notes and plans"\n'
    output = line * ((8 << 20) // (len(line) + 3) - 10)
    text = encode("client-tool-result", {"correlationId": "ct-1", "result": {"stdout": output}})

    def work(client):
        return _timed(lambda: (client.send(text), client.receive())) * 1000

    direct, bare, ours = _interleaved(work)
    detail = f"{ours:.0f} ms; bare {bare:.0f}; direct {direct:.0f}"
    yield at_most("8 MiB message, echoed", ours / bare, 0.5, "× bare", detail)


def following():
    def work(client, frames=5000):
        client.steer(f"pace {frames}")
        delays = []
        for _ in range(frames):
            sent = float(client.receive().split(b"@")[1])
            delays.append((time.monotonic() - sent) * 1000)
        client.receive()
        return quantiles(delays, n=100)[-1]

    headless, tui = _interleaved(work, (routes.ours, routes.ours_with_tui))
    detail = f"{tui:.2f} ms; headless {headless:.2f}"
    yield at_most(
        "Relay p99 at 1,000 frames/s, TUI following", tui - headless, 2, "ms more", detail
    )


def memory():
    def flood(client, frames):
        client.steer(f"flood {frames}")
        client.until_reply()

    def visits(port, count):
        for _ in range(count):
            Client(port).leave()

    def stall(client):
        client.steer("flood 1000000")
        time.sleep(5)

    loads = {
        "from 100,000 to 1,000,000 frames": lambda _, client: flood(client, 900_000),
        "over 10,000 short connections": lambda port, _: visits(port, 10_000),
        "under a stalled reader": lambda _, client: stall(client),
    }
    for name, load in loads.items():
        with routes.brain() as brain, routes.ours(brain) as (port, process):
            visits(port, 200)
            flood(client := Client(port), 100_000)
            routes.settle(process)
            before = routes.peak_mib(process)
            load(port, client)
            routes.settle(process)
            after = routes.peak_mib(process)
            client.close()
        detail = f"{before:.0f} to {after:.0f} MiB, both processes"
        yield at_most(f"Peak memory {name}", after - before, 10, "MiB more", detail)
