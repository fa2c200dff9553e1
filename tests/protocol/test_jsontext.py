"""JSON that is changed and sent on keeps the rest as it was written."""

import pytest

from vance_inspect.protocol.compose import compose
from vance_inspect.protocol.jsontext import MAX_DEPTH, dumps_exact, loads_exact

DATA = (
    '{"n":[19.990000000000000001,1e2,-0,1.0E+2,12345678901234567890123],'
    '"\\ud83d":"é\\n\\ud83d","others":[true,null,{},[]]}'
)


def test_completing_a_frame_leaves_its_values_as_written():
    assert f'"data":{DATA}}}' in compose(f'{{"type":"ping","data":{DATA}}}', "brain", "sess_1")


def test_the_deepest_text_is_written_again():
    text = '{"a":' * MAX_DEPTH + "1e999" + "}" * MAX_DEPTH
    assert dumps_exact(loads_exact(text)) == text


@pytest.mark.parametrize("text", ["NaN", "[" * 201 + "]" * 201, "[" * 100_000], ids=len)
def test_what_is_no_json_or_too_deep_is_refused(text):
    with pytest.raises(ValueError, match=r"no JSON|nested deeper"):
        loads_exact(text)
