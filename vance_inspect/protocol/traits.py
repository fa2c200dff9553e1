"""What a message type does. Code asks for a trait; only the catalog knows which types have it.

A reply that reuses its request's type has the request's traits.
"""

from typing import Literal

Trait = Literal[
    "greets",  # The Brain's first frame.
    "keep-alive",  # It only keeps the connection alive.
    "error",  # The Brain's refusal or failure.
    "binds",  # It binds the connection to the `sessionId` of its reply.
    "creates-session",  # The session that it binds is always a new one.
    "stays-bound-on-error",  # Binding is its first step, which a later failure does not undo.
    "unbinds",  # It leaves the session, which goes on.
    "ends-session",  # It ends the session for good.
    "sent-while-unbound",  # It needs a session, yet the shipped clients send it without one.
    "lists-participants",  # Its `participants` are those of the session.
    "lists-processes",  # Its reply has the session's `processes`, each with `name` and `status`.
    "reads-history",  # Its reply has the chat messages that the Brain has stored.
    "creates-process",  # It adds a think process to the session.
    "stops-process",  # It ends the processes that its reply names, for good.
    "pauses-process",  # It pauses the processes that its reply names.
    "resumes-process",  # It ends the pause of the process that its reply names.
    "updates-session",  # It stores its fields in the session that has its `sessionId`.
    "lists-sessions",  # Its reply has the user's `sessions`, each with its `sessionId`.
    "starts-turn",  # Of the process in `processName`.
    "waits-for-turn",  # Its reply may take as long as the running turn.
    "blocks-reading",  # Meanwhile the shipped Brain reads nothing more from the connection.
    "sign-of-life",  # It shows that a turn is still at work.
    "streams",  # Its `chunk` is a piece of a longer text.
    "thinking",  # The text that it streams is the model's reasoning, not the answer.
    "stores-message",  # It has a whole chat message, with `role` and `content`.
    "reports-progress",  # It has a process's `status` or `metrics`.
    "carries-blocks",  # Blocks elsewhere, as in a tool result, belong to other products.
    "registers-tools",  # The client offers its `tools`.
    "calls-tool",  # The client owes a result with its `correlationId`.
    "tool-result",  # It answers the call with its `correlationId`.
    "cancels-tools",  # Open tool calls need no result afterwards.
    "transfer",  # It is part of the file transfer with its `transferId`.
    "requests-upload",  # It begins a transfer in which the client sends.
    "ends-transfer",  # It is the last frame of its transfer.
    "subscription",  # It begins or ends one.
    "subscribes",  # It begins one, to its `path`.
    "unsubscribes-all",  # It ends every subscription on its channel.
    "needs-subscription",  # Its `path` must be subscribed.
    "from-others",  # Another client brings it about.
    "repeats",  # How many come varies from run to run of the same work.
    "shows-stored-state",  # It reports what the Brain holds from before this connection.
    "causes-nothing",  # No frame of the Brain is attributed to it.
    "reads-only",  # The Brain is in the same state afterwards, whatever it answers.
    "reaches-beyond-session",  # It changes what other sessions or users see, such as the inbox.
    "needs-data",  # It fails without `data`, although no field is required.
]
