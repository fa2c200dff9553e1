"""The known bugs: an earlier report in JSON."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from vance_inspect.errors import InspectError, cause
from vance_inspect.explore.bugs import Bug
from vance_inspect.protocol.text import encoding_of, visible

_MOST_BYTES = 16 << 20


class KnownBug(BaseModel):
    rule: str
    message: str
    types: list[str]
    cause: str
    case: str
    """The name of the case that showed it."""

    def covers(self, bug: Bug) -> bool:
        return self.cause == bug.cause and not bug.types.isdisjoint(self.types)


class _Coverage(BaseModel):
    succeeded: list[str]
    without_reply: list[str] = Field(alias="withoutReply")
    refused: dict[str, str]
    skipped: dict[str, str]


class _Report(BaseModel):
    bugs: list[KnownBug]
    coverage: _Coverage


@dataclass
class Baseline:
    bugs: list[KnownBug] = field(default_factory=list)
    types: set[str] = field(default_factory=set)
    """All that its search knew of."""
    gone: list[KnownBug] = field(default_factory=list)
    """Those whose case has run to its end without them."""

    def knows(self, bug: Bug) -> bool:
        """A known cause is a new bug in a type that has been added since."""
        return bug.types <= self.types and any(known.covers(bug) for known in self.bugs)

    def unseen(self, bugs: list[Bug], tested: set[str]) -> list[tuple[KnownBug, bool]]:
        """The known bugs that did not come, each with whether it is gone or was just not tested."""
        missing = (known for known in self.bugs if not any(map(known.covers, bugs)))
        return [(known, known in self.gone and tested >= set(known.types)) for known in missing]


def read_baseline(path: Path) -> Baseline:
    name = visible(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InspectError(f"{name} is no baseline: it is larger than {_MOST_BYTES >> 20} MiB")
        report = _Report.model_validate_json(content.decode(encoding_of(content)))
        return Baseline(report.bugs, {name for _, names in report.coverage for name in names})
    except (OSError, UnicodeDecodeError) as error:
        raise InspectError(f"cannot read {name}: {cause(error)}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}." for part in first["loc"]).removesuffix(".")
        raise InspectError(
            f"{name} is no output of explore --format json: "
            + visible(f"{place}: {first['msg']}" if place else first["msg"])
        ) from None
