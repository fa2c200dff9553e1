"""The control socket: one JSON request and one JSON answer for each Unix connection."""
