"""Replacing all free content, so that a recording can be shown to strangers.

Nothing stays by default. The kinds of a payload's fields say what does (`policies`), and
`exchanges` lists it for HTTP.

What is replaced keeps whatever a rule could judge it by: its JSON type, whether it is empty or
well-formed, and which other values it equals.
"""

from vance_inspect.recording.scrubbing.scrubber import scrubbed

__all__ = ["scrubbed"]
