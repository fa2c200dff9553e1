from concurrent.futures import ThreadPoolExecutor

from vance_inspect.recording.events import Frame
from vance_inspect.replay.store import EventStore


def test_several_threads_read_the_right_events():
    store, texts = EventStore(), [f"{number} {'.' * 9000}" for number in range(200)]
    for number, text in enumerate(texts):
        store.keep(number, Frame(0, 1, "client", text))

    def read(_):
        return [store.event(number).text for number in range(len(texts))]

    with ThreadPoolExecutor(8) as threads:
        assert all(each == texts for each in threads.map(read, range(32)))
