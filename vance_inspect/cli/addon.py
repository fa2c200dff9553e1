from pathlib import Path

import click


@click.command(
    epilog='\b\nExample:\n  mitmdump -s "$(vance-inspect addon)" --set vance_record=bug.jsonl \\\n'
    "    --mode reverse:http://localhost:9990@127.0.0.1:9980"
)
def command() -> None:
    """Print the path of the script for mitmdump -s."""
    package = Path(__file__).parents[1]
    # The wheel carries a copy of the checkout's addons folder.
    places = (package / "addons" / "vance.py", package.parent / "addons" / "vance.py")
    print(next(place for place in places if place.exists()))
