"""What the screen says before there is any traffic."""

from vance_inspect.tui.drawing.lines import Drawing, heading, indented, line
from vance_inspect.tui.sources import LiveSource, Source


def draw_welcome(source: Source) -> Drawing:
    if not isinstance(source, LiveSource):
        yield line((f"Waiting for the first event of {source.name}…", "faint"))
        return
    host, _, port = source.proxy.address.rpartition(":")
    address = f"{'localhost' if host in ('0.0.0.0', '[::]') else host}:{port}"
    yield line("Listening on ", (source.proxy.address, "good"), ". No client has come yet.")
    yield line((f"Traffic goes on to {source.proxy.settings.brain}.", "faint"))
    yield from heading("Point foot at the proxy")
    yield indented(line((f"export VANCE_BRAIN_WSBASE=ws://{address}", "string")))
    yield indented(line((f"export VANCE_BRAIN_HTTPBASE=http://{address}", "string")))
    yield line()
    yield indented(
        line(
            "After a /login, brain.wsBase and brain.httpBase in ",
            ("project.eddie.yaml", "strong"),
            " override these: change them there. The file is in ./.vancetope, or else in "
            "$VANCE_HOME or ~/.vancetope.",
        )
    )
    yield from heading("Point the web UI at the proxy")
    yield indented(line((f"BRAIN_PORT={port} pnpm dev", "string"), ("   in vance-face", "faint")))
    yield line()
    yield line(("To look around without a Brain: vance-inspect demo", "faint"))
