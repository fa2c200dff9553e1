"""A small checkout in the shape of Vancetope's, with made-up features."""

import pytest

from tests.support.java import Checkout


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")
