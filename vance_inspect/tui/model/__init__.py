"""What the TUI knows of a journal. Nothing here draws."""
