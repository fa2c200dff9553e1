"""Subscriptions on the documents and pointers channels."""

from vance_inspect.conversation.linked import LinkedEvent
from vance_inspect.conversation.window import Window
from vance_inspect.inspection.findings import Family
from vance_inspect.inspection.watcher import Watcher, Watchers
from vance_inspect.protocol.catalog import types_with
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


class Channels(Watcher):
    wants = ("subscription", "needs-subscription")

    def __init__(self, watchers: Watchers) -> None:
        super().__init__(watchers)
        self._paths: Window[str, None] = Window()

    def observe(self, frame: LinkedEvent) -> None:
        message, report = frame.message, self.report
        name, path = message.type or "", message.text("path")
        if name.endswith("Prefix"):
            self._check_prefix(frame)
        elif message.channel != "pointers":
            return
        elif "unsubscribes-all" in frame.traits:
            self._paths.clear()
        elif path is None:
            report.mark_unusable("client", name, report.first_problem(frame))
        elif "subscribes" in frame.traits:
            self._paths.put(path, None)
        elif "subscription" in frame.traits:
            self._paths.pop(path, None)
        elif path not in self._paths and not self.connection.gaps.ever("channels"):
            text = f"{quote(path)} is not subscribed on the pointers channel."
            cause = report.unusable("client", frame.number - 10, *types_with("subscribes"))
            report.accuse(NOT_SUBSCRIBED, frame, text, path="payload.data.path", because=cause)

    def _check_prefix(self, frame: LinkedEvent) -> None:
        prefix = frame.message.text("prefix")
        if prefix is None:
            return
        mistakes = {
            "does not end with /": not prefix.endswith("/"),
            "has nothing before the /": len(prefix) < 2,
            "contains ..": ".." in prefix,
            "contains a backslash": "\\" in prefix,
        }
        if mistake := next((text for text, found in mistakes.items() if found), None):
            message = f"The prefix {quote(prefix)} {mistake}."
            self.report.accuse(BAD_PREFIX, frame, message, path="payload.data.prefix")
