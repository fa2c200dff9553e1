"""What the catalog knows of one message type."""

from dataclasses import dataclass
from typing import Literal

from vance_inspect.protocol.payloads.base import Payload
from vance_inspect.protocol.traits import Trait

Side = Literal["client", "brain"]
Needs = Literal["any", "bound", "unbound"]
Model = type[Payload] | None


OTHER: dict[Side, Side] = {"client": "brain", "brain": "client"}


@dataclass(frozen=True, slots=True)
class MessageType:
    name: str
    senders: tuple[Side, ...]
    model: Model
    needs: Needs = "any"
    """The bind state in which a client may send it."""
    reply: str | None = None
    """The type of its successful reply; None if it awaits none."""
    reply_model: Model = None
    traits: frozenset[Trait] = frozenset()
    description: str | None = None
    file: str | None = None
    """The catalog file that defined or last changed it."""

    def sent_by(self, side: Side) -> bool:
        return side in self.senders or self.reply == self.name

    def model_from(self, side: Side) -> Model:
        """A reply reuses its request's type, so the sender decides which payload is meant."""
        replies = side not in self.senders or (side == "brain" and self.reply == self.name)
        return self.reply_model if replies else self.model
