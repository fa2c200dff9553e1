"""File transfers."""

from vance_inspect.protocol.payloads.base import Base64, Payload


class TransferFileAttrs(Payload):
    mode: str | None = None
    mtime: str | None = None


class TransferInit(Payload):
    shown = ("{transferId:id}", "{target}", "{totalSize} bytes")

    transfer_id: str
    source: str | None = None
    target: str | None = None
    dir_name: str | None = None
    total_size: int | None = None
    hash: str | None = None
    attrs: TransferFileAttrs | None = None


class TransferInitResponse(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{error:q}")

    transfer_id: str
    ok: bool | None = None
    error: str | None = None


class TransferChunk(Payload):
    shown = ("{transferId:id}", "seq {seq}", "{last:flag}")

    transfer_id: str
    seq: int | None = None
    bytes: Base64
    last: bool | None = None


class TransferComplete(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{bytesWritten} bytes", "{error:q}")

    transfer_id: str
    ok: bool | None = None
    error: str | None = None
    bytes_written: int | None = None
    hash_check: str | None = None


class TransferFinish(Payload):
    shown = ("{transferId:id}", "ok={ok}", "{error:q}")

    transfer_id: str
    ok: bool | None = None
    error: str | None = None


class ClientFileUploadRequest(Payload):
    shown = ("{transferId:id}", "{localPath}", "→ {remotePath}")

    transfer_id: str
    local_path: str
    dir_name: str
    remote_path: str
    attrs: TransferFileAttrs | None = None
