"""Is the bug of a recording still there? `run.py` is the entry point, and `judge.py` decides."""
