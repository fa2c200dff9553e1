"""The terminal UI. It tails a journal, and asks the proxy for everything else."""

import os

# An empty NO_COLOR asks for nothing, but Textual would obey it.
if os.environ.get("NO_COLOR") == "":
    del os.environ["NO_COLOR"]
