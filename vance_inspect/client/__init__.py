"""A live connection to a Brain: where it is, logging in, and the socket."""
