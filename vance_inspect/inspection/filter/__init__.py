"""The one filter language, for `show`, `export`, the TUI and faults. See docs/filters.md."""

from vance_inspect.inspection.filter.compiled import Filter, parse_filter
from vance_inspect.inspection.filter.completion import complete, type_filter
from vance_inspect.inspection.filter.terms import FilterError

__all__ = ["Filter", "FilterError", "complete", "parse_filter", "type_filter"]
