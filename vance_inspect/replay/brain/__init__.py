"""Plays the Brain's side of a recording to a live client."""
