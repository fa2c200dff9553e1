"""The `data` of every message, as strict pydantic models by family."""
