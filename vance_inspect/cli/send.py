import re
from typing import Any

import click

from vance_inspect.cli import options
from vance_inspect.cli.client_options import caller_of, client_options
from vance_inspect.cli.streams import read_stdin
from vance_inspect.errors import InspectError


@click.command(
    epilog=options.example(
        """send --to http://localhost:9990 --tenant acme --user ada '{"type": "project-list"}'""",
        "send --to http://localhost:9990 --project lab --record try.jsonl - < frames.jsonl",
    )
)
@click.argument("frames", metavar="FRAME...", nargs=-1, required=True)
@click.option("--to", required=True, metavar="URL", help="The Brain to talk to.")
@client_options
@click.option("--raw", is_flag=True, help="Send each text exactly as it is.")
@options.seconds(
    "--timeout", "How long to wait for a reply. Default: 60, and in a turn 900 of silence."
)
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=0,
    metavar="SECONDS",
    callback=options.finite,
    help="Go on listening for so long after the last reply.",
)
@options.output_format("text", "jsonl")
def command(frames: tuple[str, ...], to: str, raw: bool, output: str, **given: Any) -> None:
    """Send frames to a Brain, and print what comes until each is answered.

    FRAME is JSON, or - for one or more on stdin. The envelope, the bound sessionId and a fresh id
    are added where they are missing. The Brain really does what is asked; tool calls get an error,
    and nothing is executed here. Exit status: 1 for an error reply, no reply or a finding.
    """
    from vance_inspect.cli.sending import Sending

    texts = [text for frame in frames for text in (_read(raw) if frame == "-" else [frame])]
    for number, text in enumerate(texts, 1):
        _check(text, f"frame {number}", raw)
    caller = caller_of(to, given, given["timeout"])
    raise SystemExit(Sending(caller, output).run(texts, raw, given))


def _read(raw: bool) -> list[str]:
    """Raw, all of stdin is one frame. Else JSON texts follow each other, on one line or many."""
    import json

    rest = read_stdin(raw=raw)
    if raw:
        return [rest]
    texts, end, decoder, start = [], 0, json.JSONDecoder(), re.compile(r"\S")
    while found := start.search(rest, end):
        try:
            end = decoder.raw_decode(rest, found.start())[1]
        except (ValueError, RecursionError) as error:
            raise InspectError(f"stdin is no JSON: {error}") from None
        texts.append(rest[found.start() : end])
    if not texts:
        raise InspectError("stdin holds no frame")
    return texts


def _check(text: str, name: str, raw: bool) -> None:
    from vance_inspect.protocol.compose import compose

    try:
        text.encode()
        if not raw:
            compose(text, "brain", None)
    except UnicodeEncodeError:
        raise InspectError(f"{name} is not UTF-8") from None
    except InspectError as error:
        raise InspectError(
            str(error).replace("the frame", name, 1).replace("send it raw", "add --raw")
        ) from None
