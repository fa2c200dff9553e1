"""Comparing two runs. `comparer.py` has the steps, in order."""
