"""What the addon shows in the user's own mitmproxy: lines in its log, and marks on its flows."""

import asyncio
import logging
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

from mitmproxy import ctx
from mitmproxy.flow import Flow

from vance_inspect.conversation.window import SHARED_WINDOW, Window
from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.findings import RANK, Finding
from vance_inspect.proxy.recorder import Recorder
from vance_inspect.recording.events import Handshake, Http
from vance_inspect.report.events import EventLines

_LOGGED = "vance_logged"
"""A key in the metadata of each flow whose events have lines of ours."""
_MARKERS = {"error": ":red_circle:", "warning": ":warning:"}
_MILD_MARKER = ":information_source:"
_MAX_LISTED = 20

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Annotation:
    """The findings of one connection or REST call, and the flows that show them."""

    findings: Window[int, Finding] = field(default_factory=lambda: Window(SHARED_WINDOW))
    comments: WeakKeyDictionary[Flow, str] = field(default_factory=WeakKeyDictionary)
    """The comment that each flow last got from us."""

    def add_flow(self, flow: Flow) -> None:
        self.comments[flow] = ""
        if self.findings:
            self.show()

    def show(self) -> None:
        findings = sorted(self.findings.values(), key=lambda each: (-RANK[each.level], each.id))
        lines = [
            f"#{each.event} {each.level}: {each.rule}: {each.message}"
            for each in islice(findings, _MAX_LISTED)
        ]
        comment = "\n".join(lines + ["…"] * (len(findings) > _MAX_LISTED))
        marker = _MARKERS.get(findings[0].level, _MILD_MARKER) if findings else ""
        for flow, former in list(self.comments.items()):
            if flow.comment == former != comment:  # A comment of the user's stays.
                ctx.master.commands.call("flow.mark", [flow], marker)
                ctx.master.commands.call("flow.comment", [flow], comment)
                self.comments[flow] = comment


class HostOutput:
    """A sink of the pipeline, so all that it shows is redacted."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._lines = (
            recorder,
            EventLines(drift_option=None if ctx.options.vance_drift else "vance_drift"),
        )
        self._connections: Window[int, _Annotation] = Window()
        self._calls: Window[int, _Annotation] = Window(SHARED_WINDOW)
        """By event number."""
        recorder.pipeline.sinks += [self._log_lines, self._mark_flows]
        # mitmdump's one-line summaries would repeat ours, unredacted. More detail is left alone.
        if getattr(ctx.options, "flow_detail", None) == 1 and not ctx.options.dumper_filter:
            ctx.options.dumper_filter = f"!~meta {_LOGGED}"

    def add_request(self, flow: Flow, event: Handshake | Http) -> None:
        def numbered(entry: asyncio.Future[Entry]) -> None:
            self._calls.ensure(entry.result().number, _Annotation).add_flow(flow)

        if isinstance(event, Handshake):
            self.add_websocket(flow, event.connection)
        else:
            flow.metadata[_LOGGED] = True
            self._recorder.entry_of(event).add_done_callback(numbered)

    def add_websocket(self, flow: Flow, connection: int) -> None:
        """A connection has two flows: its upgrade, and the TCP flow that follows."""
        flow.metadata[_LOGGED] = True
        self._connections.ensure(connection, _Annotation).add_flow(flow)

    def _log_lines(self, entry: Entry) -> None:
        if line := self._lines.event(entry):
            _log.info("%s", line)
        for finding in (*entry.findings, *entry.late):
            if text := self._lines.findings([finding], entry.number).strip():
                # mitmdump exits if an ERROR is logged while it starts, so errors are warnings too.
                level = logging.WARNING if finding.at_least("warning") else logging.INFO
                _log.log(level, "%20s%s", "", text)
        for interruption in entry.interruptions:
            if text := self._lines.interruption(interruption).rstrip():
                _log.info("%s", text)

    def _mark_flows(self, entry: Entry) -> None:
        for finding in (*entry.findings, *entry.late):
            if finding.connection is None:
                annotation = self._calls.ensure(finding.event or 0, _Annotation)
            else:
                annotation = self._connections.ensure(finding.connection, _Annotation)
            if finding.withdrawn:
                annotation.findings.pop(finding.id, None)
            else:
                annotation.findings.put(finding.id, finding)
            annotation.show()
