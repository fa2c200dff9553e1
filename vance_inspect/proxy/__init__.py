"""The mitmproxy addon, the relay and the control socket."""
