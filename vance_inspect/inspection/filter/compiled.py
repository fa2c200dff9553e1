"""A filter, ready to be applied."""

from dataclasses import dataclass, field

from vance_inspect.inspection.entry import Entry
from vance_inspect.inspection.filter.terms import FilterError, Predicate

MAX_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class Filter:
    text: str
    matches: Predicate = field(compare=False)
    terms: tuple[tuple[str, str], ...] = ()
    """The field and value of each test, in lower case."""
    warning: FilterError | None = field(default=None, compare=False)
    """A name that the catalog lacks: the likely mistake, should the filter match nothing."""

    def __call__(self, entry: Entry) -> bool:
        return self.matches(entry)


def parse_filter(text: str) -> Filter:
    """Raises FilterError, and nothing else. A blank filter matches everything."""
    if len(text) > MAX_LENGTH:
        raise FilterError(text[:60], 1, f"A filter may have at most {MAX_LENGTH} characters.")
    if not text.strip():
        return Filter(text, lambda _: True)
    # Lark is slow to import, and the TUI starts without a filter.
    from vance_inspect.inspection.filter.parser import compile_filter

    return Filter(text, *compile_filter(text))
