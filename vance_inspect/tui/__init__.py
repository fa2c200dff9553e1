"""The terminal UI. It tails a journal, and asks the proxy for everything else."""

import os

# At Textual's 60 frames a second, a key that follows any other repaint waits up to 33 ms for its
# own. Traffic does not drive the screen any faster for this: that has its own timer.
os.environ.setdefault("TEXTUAL_FPS", "500")

# An empty NO_COLOR asks for nothing, but Textual would obey it.
if os.environ.get("NO_COLOR") == "":
    del os.environ["NO_COLOR"]
