"""Playing either side of a recording, and comparing two runs."""
