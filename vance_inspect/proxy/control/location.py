"""Where control sockets live, so that `inject` can find the running proxy."""

import os
import socket
import stat
import tempfile
from pathlib import Path

from vance_inspect.errors import InspectError, cause


def socket_folder() -> Path:
    """A folder that only this user can enter."""
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = (
        Path(base if os.path.isdir(base) else tempfile.gettempdir())
        / f"vance-inspect-{os.getuid()}"
    )
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        info = folder.lstat()
    except OSError as error:
        raise InspectError(f"cannot create {folder}: {cause(error)}") from None
    if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.getuid() or info.st_mode & 0o077:
        raise InspectError(
            f"{folder} is not a private folder of yours; remove it, or use --control"
        )
    return folder


def is_abandoned(path: Path) -> bool:
    """Whether this is a socket that a killed proxy has left behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError as error:
            return isinstance(error, ConnectionRefusedError) and path.is_socket()
    return False


def find_proxy() -> Path:
    live = []
    for path in sorted(socket_folder().glob("*.sock")):
        if is_abandoned(path):
            path.unlink(missing_ok=True)
        else:
            live.append(path)
    if not live:
        raise InspectError("no proxy is running; start `vance-inspect proxy`, or give --control")
    if len(live) > 1:
        choices = "".join(f"\n  --control {path}" for path in live)
        raise InspectError(f"{len(live)} proxies are running; choose one by its port:{choices}")
    return live[0]
