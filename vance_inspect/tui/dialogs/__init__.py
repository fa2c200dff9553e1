"""The modal screens. `dialogs.NAME` imports one on first use, so the first rows need not wait."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vance_inspect.tui.dialogs import composer, form, help, intercepting, replaying, saving

__all__ = ["composer", "form", "help", "intercepting", "replaying", "saving"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
