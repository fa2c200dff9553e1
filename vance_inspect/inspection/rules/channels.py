"""Subscriptions on the documents and pointers channels."""

from vance_inspect.inspection.connection import Connection, Step, Watcher
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.world import Window
from vance_inspect.protocol.text import quote

NOT_SUBSCRIBED = Family("Tools, transfers and channels", "channels")(
    "pointer-not-subscribed",
    "error",
    "`pointer-move` names a path that the connection has not subscribed to on `pointers`.",
    "The Brain answers 409, and nobody sees the pointer.",
    "Subscribe on the `pointers` channel first, and again after every reconnect.",
)
BAD_PREFIX = Family("Tools, transfers and channels")(
    "prefix-malformed",
    "error",
    "A subscription prefix is malformed.",
    "The Brain answers 400, and no `changed` frames come.",
    "End it with `/`, put something before that, and use neither `..` nor a backslash.",
)

_PREFIXED = ("subscribePrefix", "unsubscribePrefix")


class Channels(Watcher):
    types = frozenset({"subscribe", "unsubscribe", "unsubscribe-all", "pointer-move", *_PREFIXED})

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._paths: Window[str, None] = Window()

    def frame(self, step: Step) -> None:
        message, connection = step.message, self.connection
        name, path = message.type, message.text("path")
        if name in _PREFIXED:
            self._check_prefix(step)
        elif message.channel != "pointers":
            return
        elif name == "unsubscribe-all":
            self._paths.clear()
        elif path is None:
            if step.flaw:
                connection.garbled["client", name] = step.flaw
        elif name == "subscribe":
            self._paths.put(path, None)
        elif name == "unsubscribe":
            self._paths.pop(path, None)
        elif path not in self._paths and connection.complete:
            text = f"{quote(path)} is not subscribed on the pointers channel."
            cause = connection.explanation_from("client", step.entry.number - 10, "subscribe")
            connection.accuse(NOT_SUBSCRIBED, step, text, path="payload.data.path", because=cause)

    def _check_prefix(self, step: Step) -> None:
        prefix = step.message.text("prefix")
        if prefix is None:
            return
        faults = {
            "does not end with /": not prefix.endswith("/"),
            "has nothing before the /": len(prefix) < 2,
            "contains ..": ".." in prefix,
            "contains a backslash": "\\" in prefix,
        }
        if fault := next((text for text, found in faults.items() if found), None):
            message = f"The prefix {quote(prefix)} {fault}."
            self.connection.accuse(BAD_PREFIX, step, message, path="payload.data.prefix")
