"""What the launcher itself costs: four ranks of a trivial command on one machine."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from bench.harness import TORCHRUN, Table, hosts, mebibytes, milliseconds
from testbed import Host
from testbed.process import Process
from testbed.wait import until

RANKS = 4
WITH_MUSTER = ["muster", "run", "-p", str(RANKS), "--"]
WITH_TORCHRUN = [*TORCHRUN, "--standalone", f"--nproc-per-node={RANKS}", "--no-python"]
IDLE = ["sleep", "infinity"]


@contextmanager
def supervising(laptop: Host, launcher: list[str]) -> Iterator[list[Process]]:
    """The launcher's own processes, while all of its ranks run."""
    quiet = subprocess.DEVNULL
    command = laptop.popen([*launcher, *IDLE], stdin=quiet, stdout=quiet, stderr=quiet)
    until(lambda: sum(p.argv == IDLE for p in laptop.processes()) == RANKS, "the ranks to start")
    yield [process for process in laptop.processes() if process.argv != IDLE]
    command.send_signal(signal.SIGINT)
    until(lambda: not laptop.processes(), "the launcher to end")


def measure() -> Table:
    table = Table(f"{RANKS} ranks on one machine", f"torchrun {version('torch')}")
    with hosts() as bed:
        laptop = bed.laptop
        ours = milliseconds(laptop, [*WITH_MUSTER, "true"], repeats=21)
        theirs = milliseconds(laptop, [*WITH_TORCHRUN, "true"], repeats=5)
        table.add("run `true`, start to exit", "ms", ours, theirs, goal=50)

        with supervising(laptop, WITH_TORCHRUN) as processes:
            resident, proportional = mebibytes(processes), mebibytes(processes, "Pss")
        with supervising(laptop, WITH_MUSTER) as processes:
            [agent] = (process for process in processes if process.argv[1:2] == ["__agent"])
            table.add("agent, resident", "MiB", [mebibytes([agent])], [resident], goal=8)
            everything = f"all {len(processes)} of muster's processes"
            table.add(f"{everything}, resident", "MiB", [mebibytes(processes)], [resident])
            shared_once = mebibytes(processes, "Pss")
            table.add("the same, shared pages counted once", "MiB", [shared_once], [proportional])
    return table
