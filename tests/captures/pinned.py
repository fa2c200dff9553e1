"""The built-in catalog as lines, for `catalog.txt`."""

from vance_inspect.protocol.catalog import BUILT_IN
from vance_inspect.protocol.catalog_file import dump_catalog


def form(schema):
    if schema is None:
        return "-"
    if "$ref" in schema or "anyOf" in schema:
        return schema.get("anyOf", [schema])[0]["$ref"].rpartition("/")[2]
    if "enum" in schema:
        return "|".join(filter(None, schema["enum"]))
    if inner := schema.keys() & {"items", "additionalProperties"}:
        return f"{schema['type']}<{form(schema[inner.pop()])}>"
    return schema.get("format") or str(schema.get("type", "any"))


def catalog_lines():
    catalog = dump_catalog(BUILT_IN)
    for row in catalog["types"]:
        words = [row["direction"], row["needs"], form(row["payload"])]
        words += ["->", row["reply"], form(row["replyPayload"])] if row["reply"] else []
        yield f"{row['channel']}/{row['type']}: {' '.join(words)}"
    for name, model in sorted(catalog["$defs"].items()):
        marks = dict.fromkeys(model.get("required", ()), "!")
        fields = (f"{k}{marks.get(k, '')} {form(v)}" for k, v in model["properties"].items())
        yield f"{name}: {', '.join(fields)}".rstrip()
