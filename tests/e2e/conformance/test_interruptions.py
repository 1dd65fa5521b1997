"""What happens to a run when its watcher is interrupted."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.command import COLOUR, TIMEOUT
from testbed.wait import until

COUNT = "seq 1 100; sh hold; seq 101 200"
NUMBERS = [str(number) for number in range(1, 201)]


def test_ctrl_c_stops_the_run_under_run(muster):
    muster.job(nodes=2, run="trap 'echo got INT' INT; echo up; sh hold never")
    running = muster.follow(terminal=True).expect(" up", 2)
    running.press_ctrl_c()
    assert "stop" in running.finish(130).stdout.lower()
    assert muster.status()["state"] == "stopped"
    assert "got INT" not in muster("logs").stdout


def test_ctrl_c_only_stops_watching_under_logs(muster):
    muster.job(run=COUNT)
    muster.detach()
    watching = muster.spawn("logs", "-f", terminal=True).expect(" 100\r\n")
    watching.press_ctrl_c()
    assert "muster:" in COLOUR.sub("", watching.finish(None).stdout)
    assert muster.status()["state"] == "running"


def test_ctrl_c_only_stops_watching_under_wait(muster):
    muster.job(run=COUNT)
    muster.detach()
    muster.await_log("100")
    waiting = muster.spawn("wait", terminal=True)
    until(lambda: handles_ctrl_c(waiting), "wait to be ready for Ctrl-C")
    waiting.press_ctrl_c()
    assert "muster:" in COLOUR.sub("", waiting.finish(None).stdout)
    assert waiting.status != 0
    assert muster.status()["state"] == "running"


def handles_ctrl_c(command):
    status = Path(f"/proc/{command.process.pid}/status").read_text()
    masks = [int(mask, 16) for mask in re.findall(r"Sig(?:Cgt|Blk):\t(\w+)", status)]
    return "Name:\tmuster" in status and any(mask >> (signal.SIGINT - 1) & 1 for mask in masks)


@pytest.mark.parametrize("event", ["terminal closed", "pipe closed", "SIGTERM", "SIGKILL"])
def test_the_run_goes_on_without_its_client(muster, event):
    muster.job(nodes=2, run=f"{COUNT}; sh hold end")
    running = muster.follow(terminal=event == "terminal closed").expect(" 100", 2)
    if event.endswith("closed"):
        running.close_output()
    else:
        os.killpg(running.process.pid, getattr(signal, event))
    muster.release()
    running.process.wait(TIMEOUT)

    muster.release("end")
    muster("wait")
    assert muster("logs").lines == {"worker.0": NUMBERS, "worker.1": NUMBERS}


def test_a_second_ctrl_c_takes_the_grace_away(muster):
    muster.job(grace="1h", run="trap '' TERM; echo up; sh hold never")
    running = muster.follow(terminal=True).expect(" up")
    running.press_ctrl_c()
    running.expect("Ctrl-C again").press_ctrl_c()
    running.finish(130)
    assert muster.status()["tasks"][0]["exit_code"] == 137


def test_ctrl_c_stops_the_run_although_it_also_ends_a_tee(muster):
    muster.job(run="trap 'seq 1000; exit' TERM; echo up; sh hold never")
    running = muster.follow().expect("] up")
    running.close_stdout()
    running.process.send_signal(signal.SIGINT)
    assert "was stopped" in running.finish(130).stderr
