"""Keeping the garbage collector from slowing a command down."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exempt_from_gc() -> Iterator[None]:
    """What is made inside stays for good: no collection looks at it, then or later or at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_seldom() -> None:
    """For a command that runs through a file, where no one waits for a pause to end."""
    gc.set_threshold(50_000)


def collect_often() -> None:
    """For the relay, once it has started: traffic waits while the collector runs.

    A closed connection is a cycle that only a full collection frees. Left to itself, Python lets
    hundreds of them pile up first, which costs memory and makes the pause long.
    """
    gc.freeze()
    gc.collect()  # The next full one is due by the size of what the last one has left.
    gc.set_threshold(1000, 5, 1)
