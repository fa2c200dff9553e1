import pytest

from vance_inspect.demo.brain import StandInBrain


@pytest.fixture
async def brain():
    async with StandInBrain() as stand_in:
        yield stand_in


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "traffic.jsonl"
