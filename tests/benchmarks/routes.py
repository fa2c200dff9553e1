"""The ways from a client to the benchmark's Brain. Each yields its port and its process.

With `tls`, a `Pem`, both the client's side and the Brain's use that certificate.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command import BIN, COMMAND


@contextlib.contextmanager
def brain(tls=None):
    command = [sys.executable, "-m", "tests.benchmarks.peers", *([tls.both] if tls else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline())


@contextlib.contextmanager
def direct(brain_port, tls=None):
    yield brain_port, None


@contextlib.contextmanager
def bare(brain_port, tls=None):
    with tempfile.TemporaryDirectory() as folder:
        port = _free_port()
        mode = f"reverse:{_url(brain_port, tls)}@127.0.0.1:{port}"
        options = ["--set", f"confdir={folder}"]
        if tls:
            options += ["--certs", tls.both, "--set", f"ssl_verify_upstream_trusted_ca={tls.cert}"]
        with _listening([BIN / "mitmdump", "-q", "--mode", mode, *options], port) as process:
            yield port, process


@contextlib.contextmanager
def ours(brain_port, tls=None):
    """With every rule, a recording, and a line printed for each event."""
    with tempfile.TemporaryDirectory() as folder:
        port, url = _free_port(), _url(brain_port, tls)
        command = [COMMAND, "proxy", url, "--listen", str(port), "--record", f"{folder}/run.jsonl"]
        if tls:
            command += ["--tls-cert", tls.both, "--ca-cert", tls.cert]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with _listening(command, port, **quiet) as process:
            yield port, process


def peak_mib(process):
    """The most that a process and its children have each held so far."""
    reports = (Path(f"/proc/{pid}/status").read_text() for pid, _ in _family(process))
    return sum(int(report.partition("VmHWM:")[2].split()[0]) for report in reports) / 1024


def cpu_seconds(process):
    """What a process and its children have used so far."""
    ticks = sum(int(stat[11]) + int(stat[12]) for _, stat in _family(process))
    return ticks / os.sysconf("SC_CLK_TCK")


def settle(process):
    """Wait until it has finished starting, or working off a backlog."""
    used = -1
    while process and used + 0.03 < (used := cpu_seconds(process)):
        time.sleep(0.4)


def _family(process):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stat = path.read_text().rpartition(") ")[2].split()
            if process.pid in (int(path.parent.name), int(stat[1])):
                yield path.parent.name, stat


def _url(port, tls):
    return f"{'https' if tls else 'http'}://127.0.0.1:{port}"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def _listening(command, port, **streams):
    with subprocess.Popen(command, **streams) as process:
        try:
            deadline = time.monotonic() + 60
            while not _accepts(port):
                assert process.poll() is None, "it did not start"
                assert time.monotonic() < deadline, "it did not listen"
                time.sleep(0.1)
            settle(process)
            yield process
        finally:
            process.terminate()


def _accepts(port):
    # Reading the kernel's table, since a connection in mid-start-up can kill mitmdump.
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
