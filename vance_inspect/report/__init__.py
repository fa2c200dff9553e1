"""Entries and findings as text, JSON, JUnit and Markdown."""
