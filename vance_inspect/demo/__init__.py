"""A stand-in for the Brain, and scripted clients to talk to it."""
