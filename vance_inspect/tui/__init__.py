"""The terminal UI. It tails a journal, and asks the proxy for everything else."""
