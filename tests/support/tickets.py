"""A feature that the built-in catalog does not know: the example in docs/catalog.md."""

import json
import re

from tests.support.conversation import ROOT

PAGE = (ROOT / "docs" / "catalog.md").read_text()
TICKETS = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
OPENED = {"title": "The dome is stuck", "priority": "HIGH"}


def ticket(id="T-7f3a9c21", **changes):
    return {"ticketId": id, "state": "OPEN", "reporter": "ada"} | changes


def write_catalog(path, *types, **keys):
    path.write_text(json.dumps({"types": types, **keys} if types else TICKETS))
    return path


def open_and_close(line, id="T-7f3a9c21"):
    line.client("watch", {"board": "ops"}, channel="boards")
    line.ask("ticket-open", OPENED)
    line.answer("ticket-open", ticket(id))
    line.brain("moved", ticket(id), channel="boards")
    line.ask("ticket-close", {"ticketId": id})
    line.answer("ticket-closed", ticket(id, state="CLOSED"))
