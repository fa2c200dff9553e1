"""The proxy's own process: mitmproxy as a reverse proxy, with no addon but those that it needs.

It reads its settings from the first line of stdin, and ends when stdin does, so it cannot outlive
the process that started it. It answers with one line on stdout; warnings go to stderr.
"""

import asyncio
import gc
import json
import logging
import os
import re
import signal
import sys
from typing import Any

from mitmproxy import options, tls
from mitmproxy.addons import core, proxyserver, tlsconfig
from mitmproxy.master import Master
from pydantic import TypeAdapter

from vance_inspect.addresses import address
from vance_inspect.errors import InspectError, explain
from vance_inspect.protocol.catalog import install
from vance_inspect.protocol.catalog_file import parse_catalog
from vance_inspect.proxy.addon import VanceAddon
from vance_inspect.proxy.control.server import listen_address
from vance_inspect.proxy.listener import Listener
from vance_inspect.proxy.settings import Settings, parse_brain
from vance_inspect.proxy.warning_pipe import WarningPipe

_log = logging.getLogger("vance_inspect.proxy")


class _UpstreamTls(tlsconfig.TlsConfig):
    """TLS towards the Brain only. Clients get the user's certificate, so no CA key is made."""

    name = "tlsconfig"

    def running(self) -> None:
        pass

    def configure(self, updated: object) -> None:
        pass

    def request(self, flow: object) -> None:
        pass  # Version 12 serves its CA's revocation list here.

    def tls_start_client(self, tls_start: tls.TlsData) -> None:
        pass  # `Listener` does it.


class _ErrorLog(logging.Handler):
    """Keeps the reason why mitmproxy could not listen, which it only logs."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.last = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            _log.warning("mitmproxy failed: %s", explain(error))


async def _serve(settings: Settings) -> int:
    errors = _ErrorLog(logging.ERROR)
    logging.getLogger().addHandler(errors)
    master: Any = Master(options.Options())
    addon, servers = VanceAddon(settings), proxyserver.Proxyserver()  # type: ignore[no-untyped-call]
    brain, gateway = parse_brain(settings.brain or ""), settings.gateway
    listener = Listener(brain, settings.certificate, addon)
    master.addons.add(core.Core(), servers, listener, _UpstreamTls(), addon)
    master.options.update(
        mode=[f"reverse:{brain.origin}"],
        listen_host=settings.host,
        listen_port=settings.port,
        ssl_verify_upstream_trusted_ca=gateway.ca_cert,
        ssl_insecure=gateway.insecure,
        client_certs=gateway.client_cert,
        http2=False,
        http3=False,
        validate_inbound_headers=False,
    )
    if brain.scheme == "https":
        gateway.tls_context()  # It names a bad SSL_CERT_FILE before a client runs into it.
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, master.should_exit.set)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, master.should_exit.set)
    if not await servers.setup_servers():
        code = re.search(r"\[Errno (\d+)\]", errors.last)
        reason = os.strerror(int(code[1])) if code else errors.last.partition(" with ")[2]
        where = address(settings.host, settings.port)
        raise InspectError(f"cannot listen on {where}: {reason}. Choose another with --listen")
    await master.running()
    if addon.failure or not (addon.proxy and addon.control):
        raise addon.failure or InspectError(errors.last)
    _collect_often()
    host, port = listen_address() or ("", 0)
    _answer({"address": address(host, port), "control": str(addon.control.path)})
    await master.should_exit.wait()
    await master.done()
    return 2 if addon.proxy.recorder.failed else 0


def _collect_often() -> None:
    """Keep the collector's pauses short, as traffic waits while it runs.

    A closed connection is a cycle that only a full collection frees. Left to itself, Python lets
    hundreds of them pile up first, which costs memory and makes the pause long.
    """
    gc.freeze()
    gc.collect()  # The next full one is due by the size of what the last one has left.
    gc.set_threshold(1000, 5, 1)


def _answer(fields: dict[str, str]) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    own, loop = logging.getLogger("vance_inspect"), asyncio.new_event_loop()
    warnings = WarningPipe(sys.stderr.fileno(), loop)
    own.handlers, own.propagate = [warnings], False
    try:
        install(parse_catalog(json.loads(sys.stdin.buffer.readline())))
        settings = TypeAdapter(Settings).validate_json(sys.stdin.buffer.readline())
        status = loop.run_until_complete(_serve(settings))
    except Exception as error:
        _answer({"error": explain(error)})
        status = 2
    warnings.flush()
    # The files are closed. Connections are simply lost, as they would be in any proxy's end.
    os._exit(status)


if __name__ == "__main__":
    main()
