"""Is the fault of a recording still there, and what is the least that brings it back?"""
