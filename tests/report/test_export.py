"""The export command, and the care that it takes of files."""

import json
import resource
import signal
import subprocess

import pytest

from tests.support.command import COMMAND, run
from tests.support.medley import medley, save
from vance_inspect.errors import InspectError
from vance_inspect.recording.sources import read_events
from vance_inspect.report.export import FORMATS, export


@pytest.fixture
def source(tmp_path):
    return save(medley(), tmp_path / "bug.jsonl")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["out.jsonl", "OUT.JSONL.GZ", "out.har"])
def test_the_whole_is_written_privately_and_reads_back(tmp_path, source, name):
    done = run("export", source, "-o", out := tmp_path / name)
    assert (done.returncode, done.stdout) == (0, "")
    assert out.stat().st_mode & 0o777 == 0o600
    assert list(read_events(out)) == medley()


def test_conditions_combine(tmp_path, source):
    choice = ("--connection", 2, "--events", "7-", "--filter", "type:session-create")
    done = run("export", source, "-o", out := tmp_path / "out.jsonl", *choice)
    assert "2 events" in done.stderr
    records = map(json.loads, out.read_text().splitlines())
    assert [r["connection"] for r in records if r["kind"] == "frame"] == [2, 2]


def test_a_redacted_report_does_not_ask_for_its_source(tmp_path):
    export(medley(), out := tmp_path / "report.md", redact=["ACME-[0-9]+"], source="ACME-7.jsonl")
    assert "ACME-7" not in out.read_text()
    assert "reproduce report.redacted.jsonl" in out.read_text()


@pytest.mark.parametrize("suffix", FORMATS)
def test_redact(tmp_path, suffix):
    export(medley(), plain := tmp_path / f"plain{suffix}")
    export(medley(), clean := tmp_path / f"clean{suffix}", redact=["beg.ns"])
    assert "It begins here." in plain.read_text()
    assert "It REDACTED here." in clean.read_text()


def test_force_replaces_a_file_with_a_private_one(tmp_path, source):
    (out := tmp_path / "out.md").write_text("mine")
    assert run("export", source, "-o", out, "--force").returncode == 0
    assert (out.read_text()[:3], out.stat().st_mode & 0o777) == ("## ", 0o600)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bug.jsonl -o old.md", "exists"),
        ("bug.jsonl -o ./bug.jsonl --force", "is the file being exported"),
        ("link.jsonl -o bug.jsonl --force", "is the file being exported"),
        ("- -o bug.jsonl --force", "is the file being exported"),
        ("bug.jsonl -o out.txt", ".jsonl, .har or .md"),
        ("bug.jsonl -o no/out.md", "cannot write no/out.md: No such"),
        ("bug.jsonl -o out.md --redact (", "not a regular expression"),
        ("bug.jsonl -o out.md --events 9-3", "no range"),
        ("bug.jsonl -o out.har --events 900", "matches none of"),
        ("bug.jsonl -o out.md --filter type:welcom", "Did you mean welcome?"),
        ("bug.jsonl -o out.jsonl --filter type:welcom", "Did you mean welcome?"),
        ("old.md -o out.jsonl", "is not a recording"),
        ("gone.jsonl -o old.md --force", "cannot read gone.jsonl"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, source, arguments, cause):
    (tmp_path / "old.md").write_text("mine")
    (tmp_path / "link.jsonl").symlink_to(source)
    before = files(tmp_path)
    with source.open() as stdin:
        done = run("export", *arguments.split(), cwd=tmp_path, stdin=stdin)
    assert (done.returncode, files(tmp_path)) == (2, before)
    assert cause in done.stderr


def test_a_full_disk_leaves_no_half_file(tmp_path, source):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = run("export", source, "-o", tmp_path / "out.jsonl", preexec_fn=full)
    assert (done.returncode, list(files(tmp_path))) == (2, ["bug.jsonl"])
    assert "cannot write" in done.stderr


def test_a_signal_leaves_no_half_file(tmp_path):
    command = [COMMAND, "export", "-", "-o", tmp_path / "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so it has begun to read by the time this returns.
        process.stdin.write(b'{"kind":"recording","version":1}\n')
        process.stdin.write(b'{"kind":"tick","at":1}\n' * 20_000)
        process.stdin.flush()
        assert len(files(tmp_path)) == 2
        process.send_signal(signal.SIGTERM)
        process.wait()
    assert files(tmp_path) == {}


def test_no_events_make_no_file(tmp_path):
    with pytest.raises(InspectError, match="nothing to export"):
        export([], tmp_path / "out.md")
    assert files(tmp_path) == {}
