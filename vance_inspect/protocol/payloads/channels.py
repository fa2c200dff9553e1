"""Documents, pointers and signals."""

from typing import Annotated

from vance_inspect.protocol.payloads.base import FreeMap, Id, Kind, Millis, Payload, Person, Words
from vance_inspect.protocol.payloads.enums import (
    DocumentChangeKind,
    DocumentInvalidateKind,
    NoteChangeKind,
)


class DocumentInvalidateNotification(Payload):
    shown = ("{path}", "{kind}")
    in_spec = ("documentId", "path", "kind")

    document_id: Id
    path: str | None = None
    kind: DocumentInvalidateKind


class DocumentSubscribeRequest(Payload):
    shown = ("{path}",)

    path: str


class DocumentPrefixSubscribeRequest(Payload):
    shown = ("{prefix}",)

    prefix: Annotated[str, Kind.PATH, Words("documents/")]


class DocumentViewer(Payload):
    editor_id: Id
    user_id: Person
    display_name: Person


class DocumentPresenceNotification(Payload):
    shown = ("{path}", "{viewers:#viewer}")

    path: str
    viewers: list[DocumentViewer]


class DocumentChangedNotification(Payload):
    shown = ("{path}", "{kind}", "by {editorUserId}")

    path: str
    kind: DocumentChangeKind
    editor_id: Id | None = None
    editor_user_id: Person | None = None
    editor_display_name: Person | None = None


class DocumentNoteDto(Payload):
    id: Id
    text: str | None = None
    user_id: Person | None = None
    created_at_ms: Millis
    updated_at_ms: Millis
    done: bool
    line: int | None = None
    order: float | None = None


class DocumentNoteChangedNotification(Payload):
    shown = ("{path}", "{kind}", "{note.text:q}")

    path: str
    kind: NoteChangeKind
    note_id: Id
    note: DocumentNoteDto | None = None


class PointerSubscribeRequest(Payload):
    shown = ("{path}",)

    path: str


class PointerMoveRequest(Payload):
    shown = ("{path}", "x={x}", "y={y}")

    path: str
    x: float | None = None
    y: float | None = None
    data: FreeMap | None = None


class PointerNotification(Payload):
    shown = ("{path}", "{userId}", "x={x}", "y={y}")

    path: str
    editor_id: Id
    user_id: Person
    display_name: Person
    x: float
    y: float
    data: FreeMap | None = None


class PointerLeaveNotification(Payload):
    shown = ("{path}", "{editorId:id}")

    path: str
    editor_id: Id


class SignalSubscribeRequest(Payload):
    shown = ("{path}",)

    path: str


class SignalFrame(Payload):
    shown = ("{path}", "{signal}", "{data.status}")

    path: str
    signal: str
    data: FreeMap | None = None
