"""What a message type does. Code asks for a trait; only the catalog knows which types have it.

A reply that reuses its request's type has the request's traits.
"""

from typing import Literal

Trait = Literal[
    "greets",  # The Brain's first frame.
    "keep-alive",
    "error",
    "binds",
    "creates-session",
    "stays-bound-on-error",  # Binding is its first step, which a later failure does not undo.
    "unbinds",
    "ends-session",
    "sent-while-unbound",  # It needs a session, yet the shipped clients send it without one.
    "lists-participants",
    "creates-process",
    "starts-turn",
    "waits-for-turn",  # Its reply may take as long as the running turn.
    "blocks-reading",  # Meanwhile the shipped Brain reads nothing more from the connection.
    "sign-of-life",  # It shows that a turn is still at work.
    "streams",  # Its `chunk` is a piece of a longer text.
    "thinking",
    "stores-message",
    "reports-progress",
    "carries-blocks",  # Blocks elsewhere, as in a tool result, belong to other products.
    "registers-tools",
    "calls-tool",
    "tool-result",
    "cancels-tools",
    "transfer",
    "requests-upload",
    "ends-transfer",
    "subscription",  # It begins or ends one.
    "subscribes",  # It begins one, to its `path`.
    "unsubscribes-all",
    "needs-subscription",
    "from-others",  # Another client brings it about.
    "repeats",  # How many come varies from run to run of the same work.
    "shows-stored-state",  # It tells of what the Brain holds from before this connection.
    "causes-nothing",
    "reads-only",  # The Brain is in the same state afterwards, whatever it answers.
    "needs-data",  # It fails without `data`, although no field is required.
]
