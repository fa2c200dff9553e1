import pytest

from tests.support.gateway import Pem


@pytest.fixture
def pem(tmp_path):
    return Pem(tmp_path, "server")
