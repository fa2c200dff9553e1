"""Finds a Brain's bugs with generated plans.

A probe is one frame, valid or with one flaw (`probes`). A scene brings the Brain into a state and
sends probes there (`scenes`), and a case is a scene with its probes (`cases`). The `search` plays
each case as a Plan, and the ordinary rules judge the traffic. Findings against the Brain are
grouped by cause (`causes`), and each cause is confirmed and shrunk once (`bugs`).

Nothing here knows a message type by name, only by its traits and the kinds of its fields.
"""
