"""Turning a recording into a Plan."""
