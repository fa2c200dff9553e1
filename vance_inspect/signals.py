"""A clean shutdown on SIGINT, SIGTERM and SIGHUP."""

import asyncio
import signal


def stop_on_signals() -> asyncio.Event:
    stop, numbers = asyncio.Event(), [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks to outlive the terminal.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
