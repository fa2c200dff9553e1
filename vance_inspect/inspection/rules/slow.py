"""The note that takes the place of a missed deadline when the answer comes after all."""

from vance_inspect.inspection.findings import Family

SLOW = Family("Time")(
    "answer-slow",
    "note",
    "A deadline passed, and then the turn, reply, tool result or control pong came after all.",
    "Nothing was lost. The Brain lets a model stay silent for 5 minutes, or 15 on a long prompt.",
    "Nothing, unless the client gives up sooner.",
)
