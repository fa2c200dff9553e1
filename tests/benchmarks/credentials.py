"""What the search for credentials costs the relay, for prose and for the worst texts known."""

import json
import threading
import time
from statistics import median

from tests.benchmarks import routes
from tests.benchmarks.peers import Client
from tests.benchmarks.results import at_most
from vance_inspect.protocol.envelope import encode

PROSE = "The sky clears at nine, and the Moon sets early.\n"
TEXTS = {
    "a lexer's dump": '{"token":"the","at":1},{"token":"(","at":2},',
    "near misses": "pwd:~pwd:~sk-sk-token:f(",
    "nothing but credentials": "type: apiKey\nvalue: a1\ntoken=a1b2\n",
}


def _stream(client, text):
    client.steer(f"flood 1500 {text}")
    client.until_reply()


def _message(client, text):
    output = text * ((4 << 20) // len(json.dumps(text)[1:-1]))
    client.send(encode("client-tool-result", {"correlationId": "ct-1", "result": output}))
    client.receive()


def _measure(brain, load, text):
    """The seconds that the load takes, the proxy's CPU seconds until it has recorded all, and
    the slowest round trip of a second connection until then.
    """
    with routes.ours(brain) as (port, process):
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
    return took, used, max(trips)


def search(rounds=3):
    def measured(load, text):
        results = [_measure(brain, load, text) for _ in range(rounds)]
        return list(map(median, zip(*results, strict=True)))

    with routes.brain() as brain:
        for what, load in (("1,500 chunks", _stream), ("4 MiB message", _message)):
            took, used, slowest = measured(load, PROSE)
            trips = {"prose": slowest}
            for name, text in TEXTS.items():
                own_time, own_cpu, trips[name] = measured(load, text)
                work = f"{what} of {name}"
                detail = f"{own_time * 1000:.0f} ms; prose {took * 1000:.0f}"
                yield at_most(f"{work}: relayed", own_time / took, 3, "× prose", detail)
                detail = f"{own_cpu:.2f} s; prose {used:.2f}"
                yield at_most(f"{work}: CPU", own_cpu / used, 3, "× prose", detail)
            detail = "; ".join(f"{name} {trip * 1000:.0f}" for name, trip in trips.items())
            work = f"Slowest round trip beside {what}"
            yield at_most(work, max(trips.values()) * 1000, 100, "ms", detail)
