"""Faults on demand: a filter and an action, from a flag, the control socket or the TUI."""
