"""The `data` of every message, as strict models by family."""
