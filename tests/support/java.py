"""Writing a checkout for `learn` to read."""

import json
import re

from vance_inspect.learning.catalog import learn
from vance_inspect.protocol.catalog_file import parse_catalog

API, BRAIN = "sky.api.ws", "sky.brain"


class Checkout:
    def __init__(self, root):
        self.root = root

    def add(self, source, package=API, folder=None):
        name = re.search(r"\b(?:class|interface|enum|record) (\w+)", source)[1]
        folder = folder or f"server/vance-{package.split('.')[1]}/src/main/java"
        path = self.root / folder / package.replace(".", "/") / f"{name}.java"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"package {package};\nimport {API}.*;\n{source}\n")
        return path

    def types(self, *names):
        constants = "".join(
            f'  public static final String {name.upper().replace("-", "_")} = "{name}";\n'
            for name in names
        )
        return self.add(f"public final class MessageType {{\n{constants}}}")

    def handler(self, body, members="", *, type="MessageType.DOME_OPEN", name="DomeHandler"):
        return self.add(
            f"""class {name} implements WsHandler {{
              public String type() {{ return {type}; }}
              public void handle(ConnectionContext c, WebSocketSession ws, WebSocketEnvelope in) {{
                {body}
              }}
              {members}
            }}""",
            BRAIN,
        )

    def learn(self):
        self.learned = learn(self.root)
        self.catalog = parse_catalog([("learned", json.dumps(self.learned.document))])
        return self

    @property
    def unresolved(self):
        return "\n".join(self.learned.unresolved)

    def entry(self, name="dome-open", channel="session"):
        """The type's entry, with a class's name in place of each reference."""
        entries = self.learned.document["types"]
        (entry,) = (each for each in entries if (each["channel"], each["type"]) == (channel, name))
        return {
            key: value.get("$ref", "/map").rpartition("/")[2] if type(value) is dict else value
            for key, value in entry.items()
            if key not in ("type", "channel")
        }

    def fields(self, name):
        return self.learned.document["$defs"][name]["properties"]
