"""The probes of every type, and among them the requests that set a scene."""

from dataclasses import replace
from functools import cached_property

from vance_inspect.explore.payloads import Known, sample_id
from vance_inspect.explore.probes import Probe, TypeProbes, client_types, reason_to_skip
from vance_inspect.protocol.fields import fields_of
from vance_inspect.protocol.traits import Trait


class Toolkit:
    def __init__(self, known: Known) -> None:
        self.known = known
        self.types = [
            TypeProbes(channel, row, known)
            for channel, row in client_types()
            if not reason_to_skip(row, known)
        ]
        self.sources: dict[str, Probe] = {}
        """By a field of its reply: the request that makes such an id."""

    def request(self, trait: Trait, **fields: object) -> Probe:
        """The least request of the first type with this trait, and with these fields."""
        probe = self._first(trait).valid()[0]
        return replace(probe, data=probe.data | fields) if fields else probe

    def full_request(self, trait: Trait) -> Probe:
        return self._first(trait).valid()[-1]

    @cached_property
    def resume(self) -> Probe:
        """Binds the plan's first session."""
        binds = (each for each in self.types if "binds" in each.row.traits)
        required = (
            b for b in binds if (f := fields_of(b.row.model).get("sessionId")) and f.required
        )
        return next(required).valid()[0]

    def subscription(self, channel: str) -> Probe:
        bases = (each.base for each in self.types)
        return next(base for base in bases if base.channel == channel and base.has("subscribes"))

    def add_source(self, field: str, probe: Probe) -> None:
        if field not in self.known.ids:
            self.known.ids.append(field)
            self.sources[field] = probe

    def sample_reply(self, probe: Probe) -> dict[str, str]:
        """The ids that later frames take from the reply to this request."""
        made = (field for field, source in self.sources.items() if source.row is probe.row)
        return {field: sample_id(field) for field in made}

    def _first(self, trait: Trait) -> TypeProbes:
        return next(each for each in self.types if trait in each.row.traits)
