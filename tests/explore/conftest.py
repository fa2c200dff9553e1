import json
import os

import pytest

from tests.support.live import finished


@pytest.fixture(autouse=True)
def passwords(monkeypatch):
    monkeypatch.setenv("VANCE_PASSWORD", "owner-secret")
    monkeypatch.setenv("VANCE_GUEST_PASSWORD", "guest-secret")


@pytest.fixture
def explore(tmp_path):
    """Runs the command in `tmp_path`. With JSON, its result has the `report`."""

    async def explore(brain, *arguments, only=(), format="json", project="lab", **environment):
        login = ("--to", brain.url, "--tenant", "acme", "--user", "ada", "--project", project)
        types = (word for name in only for word in ("--only", name))
        options = (*login, *types, "--seed", 1, "--format", format, *arguments)
        done = await finished("explore", *options, cwd=tmp_path, env=os.environ | environment)
        done.report = json.loads(done.stdout) if format == "json" and done.stdout else None
        return done

    return explore
