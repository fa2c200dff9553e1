"""What the screen says before there is any traffic."""

from vance_inspect.tui.drawing.lines import Drawing, heading, indented, line


def draw_welcome(listening: str, brain: str | None, *, tls: bool) -> Drawing:
    ws, http = ("wss", "https") if tls else ("ws", "http")
    host, _, port = listening.rpartition(":")
    address = f"{'localhost' if host in ('0.0.0.0', '[::]') else host}:{port}"
    yield line("Listening on ", (listening, "good"), ". No client has connected yet.")
    yield line((f"Traffic is forwarded to {brain}.", "faint"))
    yield from heading("Point foot at the proxy")
    yield indented(line((f"export VANCE_BRAIN_WSBASE={ws}://{address}", "string")))
    yield indented(line((f"export VANCE_BRAIN_HTTPBASE={http}://{address}", "string")))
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
