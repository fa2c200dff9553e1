"""File transfers."""

from typing import Annotated

from vance_inspect.protocol.payloads.base import Base64, Id, Kind, Payload, VolatileText, Words


class TransferFileAttrs(Payload):
    mode: str | None = None
    mtime: Annotated[str, Kind.TIME] | None = None


class TransferInit(Payload):
    shown = ("{transferId:id}", "{target}", "{totalSize} bytes")

    transfer_id: Id
    source: str | None = None
    target: str | None = None
    dir_name: str | None = None
    total_size: int | None = None
    hash: str | None = None
    attrs: TransferFileAttrs | None = None


class TransferInitResponse(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{error:q}")

    transfer_id: Id
    ok: bool | None = None
    error: VolatileText | None = None


class TransferChunk(Payload):
    shown = ("{transferId:id}", "seq {seq}", "{last:flag}")

    transfer_id: Id
    seq: int | None = None
    bytes: Base64
    last: bool | None = None


class TransferComplete(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{bytesWritten} bytes", "{error:q}")

    transfer_id: Id
    ok: bool | None = None
    error: VolatileText | None = None
    bytes_written: int | None = None
    hash_check: Annotated[str, Kind.CODE, Words("ok", "mismatch")] | None = None


class TransferFinish(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{error:q}")

    transfer_id: Id
    ok: bool | None = None
    error: VolatileText | None = None


class ClientFileUploadRequest(Payload):
    shown = ("{transferId:id}", "{localPath}", "→ {remotePath}")

    transfer_id: Id
    local_path: str
    dir_name: str
    remote_path: str
    attrs: TransferFileAttrs | None = None
