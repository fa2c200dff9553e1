"""What the search for credentials costs the relay, for prose and for the worst texts known."""

import json
import threading
import time
from statistics import median
from typing import NamedTuple

from tests.benchmarks import routes
from tests.benchmarks.peers import Client
from tests.benchmarks.results import at_most, under
from vance_inspect.protocol.envelope import encode

ROUNDS = 3
PROSE = "The sky clears at nine, and the Moon sets early.\n"
TEXTS = {
    "a lexer's dump": '{"token":"the","at":1},{"token":"(","at":2},',
    "near misses": "pwd:~pwd:~sk-sk-token:f(",
    "nothing but credentials": "type: apiKey\nvalue: a1\ntoken=a1b2\n",
}


class _Cost(NamedTuple):
    seconds: float
    """Until the client has received everything."""
    cpu_seconds: float
    """The proxy's, until it has recorded everything."""
    slowest_round_trip: float
    """On a second connection, in the meantime."""


def _stream(client, text):
    client.steer(f"flood 1500 {text}")
    client.until_reply()


def _message(client, text):
    output = text * ((4 << 20) // len(json.dumps(text)[1:-1]))
    client.send(encode("client-tool-result", {"correlationId": "ct-1", "result": output}))
    client.receive()


def _measure(port, process, load, text):
    client, other, trips, done = Client(port), Client(port), [], threading.Event()

    def ping():
        while not done.wait(0.05):
            start = time.perf_counter()
            other.ask("ping", {"clientTimestamp": int(time.time() * 1000)})
            other.receive()
            trips.append(time.perf_counter() - start)

    _stream(client, PROSE)
    routes.settle(process)
    (pinging := threading.Thread(target=ping)).start()
    used, start = routes.cpu_seconds(process), time.perf_counter()
    load(client, text)
    took = time.perf_counter() - start
    routes.settle(process)
    used = routes.cpu_seconds(process) - used
    done.set()
    pinging.join()
    client.leave()
    other.leave()
    return _Cost(took, used, max(trips))


def _costs(brain, text):
    """The median cost of the chunks, and of the message. Each round has a new proxy."""
    chunks, message = [], []
    for _ in range(ROUNDS):
        with routes.ours(brain) as proxy:
            chunks.append(_measure(*proxy, _stream, text))
            message.append(_measure(*proxy, _message, text))
    return {
        load: _Cost(*map(median, zip(*costs, strict=True)))
        for load, costs in (("chunks", chunks), ("message", message))
    }


def search():
    with routes.brain() as brain:
        prose = _costs(brain, PROSE)
        worst = {name: _costs(brain, text) for name, text in TEXTS.items()}
    relayed, cpu = {}, {}
    for name, costs in worst.items():
        for load, cost in costs.items():
            relayed[f"{load} of {name}"] = cost.seconds / prose[load].seconds
            cpu[f"{load} of {name}"] = cost.cpu_seconds / prose[load].cpu_seconds
    for measure, ratios in (("time to relay", relayed), ("CPU time", cpu)):
        highest = max(ratios, key=ratios.get)
        work = f"Credential search, worst text: {measure}"
        yield at_most(work, ratios[highest], 3, "× prose", highest)
    trips = {
        name: costs["message"].slowest_round_trip * 1000
        for name, costs in ({"prose": prose} | worst).items()
    }
    detail = "; ".join(f"{name} {ms:.0f}" for name, ms in trips.items())
    work = "Slowest round trip beside a 4 MiB message"
    yield under(work, max(trips.values()), 100, "ms", detail)
