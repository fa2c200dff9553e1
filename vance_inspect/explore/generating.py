"""Random values that fit a JSON Schema, from Hypothesis."""

import contextlib
import tempfile
from typing import Any

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisException
from hypothesis_jsonschema import from_schema

from vance_inspect.protocol.schema.keywords import Schema

_CACHE = tempfile.TemporaryDirectory(prefix="vance-inspect-")
set_hypothesis_home_dir(_CACHE.name)  # By default it writes into the user's working directory.


def generate(schema: Schema, count: int, seed: int) -> list[Any]:
    """Up to `count` values, the simplest first. None for a schema that the library cannot fill."""
    values: list[Any] = []

    def keep(value: Any) -> None:
        values.append(value)

    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    with contextlib.suppress(HypothesisException):
        hypothesis.seed(seed)(settings(hypothesis.given(from_schema(schema))(keep)))()
    return values
