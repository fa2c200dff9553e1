"""What the events mean together: who asked what, in which session, turn, tool call or transfer.

`model.Conversation` takes the events in order and links each to the earlier ones. It does no I/O,
reads no clock and raises no findings. Only this package writes its state; the rest read it.
"""
