"""The terminal UI. It tails a journal, and asks the proxy for everything else."""

import os

# At Textual's 60 frames a second, a key that follows any other repaint waits up to 33 ms for its
# own. Traffic does not drive the screen any faster for this: that has its own timer.
os.environ.setdefault("TEXTUAL_FPS", "500")
