"""Playing the client's side of a recording against a Brain."""
