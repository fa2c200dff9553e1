import re

import pytest

from vance_inspect.protocol.fields import data_models, fields_of, usual_field, with_nested
from vance_inspect.protocol.payloads.base import Kind


def test_no_field_that_is_named_like_an_id_or_a_time_was_left_as_free_text():
    for model in with_nested(data_models()):
        for name, field in fields_of(model).items():
            if re.search("Id$|^id$", name):
                assert field.kinds & {Kind.ID, Kind.PERSON, Kind.NAME}, (model, name)
            if re.search("(At|Ms|Timestamp)$", name):
                assert Kind.TIME in field.kinds, (model, name)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("sessionId", {"id"}),
        ("runId", {"id"}),
        ("projectId", {"name"}),
        ("ownerUserId", {"person"}),
        ("deletedAt", {"time"}),
        ("title", {"volatile"}),
        ("memoryId", {"id", "volatile"}),
        ("reason", set()),  # A code in errors, and prose elsewhere.
        ("ticketId", set()),
    ],
)
def test_a_field_without_a_model_is_taken_for_what_its_name_usually_means(name, kinds):
    assert usual_field(name).kinds == kinds
