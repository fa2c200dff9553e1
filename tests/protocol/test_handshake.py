import jwt
import pytest

from vance_inspect.protocol.handshake import claims_of


@pytest.mark.parametrize("subject", ["a", "ab", "abc", "Jörg ???>>>"])
def test_claims_are_those_that_pyjwt_signed(subject):
    claims = {"sub": subject, "exp": 1_800_000_000, "large": 10**30, "endless": float("inf")}
    token = jwt.encode(claims, "k" * 32)
    unsigned = token.rpartition(".")[0]
    assert claims_of(token) == claims_of(f"{unsigned}.REDACTED") == claims
    assert claims_of(unsigned) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "REDACTED",
        "..",
        "a.b.c",
        "e30.W10.x",
        "W10.e30.x",
        "e30.e!30.x",
        "e30.e30.e30.x",
        "e30.__8.x",
    ],
)
def test_what_is_no_jwt_has_no_claims(text):
    assert claims_of(text) is None
