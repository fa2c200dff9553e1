"""The manual's recipes, as they stand."""

import asyncio
import os
import re
import shlex
import subprocess

import pytest

from tests.support.command import BIN
from tests.support.conversation import ROOT
from vance_inspect.cli.fault import command as fault_command
from vance_inspect.cli.fault_options import take_faults
from vance_inspect.demo.brain import StandInBrain
from vance_inspect.proxy.faults.table import FaultTable

PAGE = (ROOT / "docs" / "test-a-client.md").read_text().partition("\n## Recipes\n")[2]
RUNS = re.findall(r"```sh\n(vance-inspect run .*?)```", PAGE, re.DOTALL)
FLAGS = re.findall(r"\| `(--.*)` \|", PAGE)


@pytest.mark.parametrize("index", range(4))
async def test_a_recipe_passes_and_its_faults_strike(index, tmp_path):
    async with StandInBrain() as brain:
        done = await asyncio.to_thread(
            subprocess.run,
            ["sh", "-c", RUNS[index].replace("http://localhost:9990", brain.url)],
            env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert (done.returncode, "never struck" in done.stderr) == (0, False), done.stderr


def test_the_flags_in_the_table_are_accepted_without_doubt():
    table = FaultTable()
    for flags in FLAGS:
        table.change(take_faults(fault_command.make_context("fault", shlex.split(flags)).params))
    assert len(table.active) >= len(FLAGS) > 0
    assert not any(each.warning for each in table.active.values())
