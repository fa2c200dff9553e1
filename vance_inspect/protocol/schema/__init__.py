"""Payload models as JSON Schema, in both directions."""
