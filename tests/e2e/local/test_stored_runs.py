"""Runs as released versions stored them, which every later one has to open. Never edit those."""

import os
from pathlib import Path

STORED = Path(__file__).with_name("stored")
HOME_THEN = b"/home/ml/user"
PLACES = {"root": ".muster/runs", "state": ".local/state/muster/runs"}


def restore(muster, version, edit=lambda content: content):
    for part, place in PLACES.items():
        for path in (STORED / version / part).rglob("*"):
            there = f"{muster.home}/{place}/{path.relative_to(STORED / version / part)}"
            if path.is_symlink():
                muster.laptop.make_folder(os.path.dirname(there))
                muster.laptop.path(there).symlink_to(os.readlink(path))
            elif path.is_file():
                content = path.read_bytes().replace(HOME_THEN, muster.home.encode())
                muster.laptop.write(there, edit(content))


def test_a_run_in_the_first_format_opens_whole(muster):
    restore(muster, "v1")
    status = muster.status("kept")
    assert (status["state"], status["attempt"], status["exit_code"]) == ("failed", 1, 7)
    assert status["cause"] == {
        "task": "worker.1",
        "host": "laptop",
        "reason": "exited with status 7",
        "tail": "attempt 1\nlast words",
    }
    assert muster("logs").lines == {
        "setup.0": ["set up"],
        "worker.0": ["attempt 0", "attempt 1"],
        "worker.1": ["attempt 0", "last words", "attempt 1", "last words"],
    }
    muster("fetch", "--to", "results")
    assert muster.path("results/muster-logs/worker.0.1.log").read_text() == "attempt 1\n"
    muster("rm", "kept")
    assert muster.runs() == []


def test_a_run_from_a_newer_muster_is_refused_as_such(muster):
    restore(muster, "v1", lambda content: content.replace(b'"version":1', b'"version":99'))
    assert "newer muster" in muster("logs", status=1).stderr
    assert muster.status()["state"] == "unknown"
