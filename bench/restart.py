"""From a rank's death until both of two hosts run a trivial command again."""

import signal
import subprocess
import time
from collections.abc import Sequence
from importlib.metadata import version

from bench.harness import TORCHRUN, Table, hosts
from testbed import HOME, Host, numbered_hosts
from testbed.wait import until

RESTARTS = 5
PROJECT = f"{HOME}/project"
STARTS = "/tmp/starts"
IDLE = ["sleep", "infinity"]
# bash notes the time itself, so that starting another program is not part of the figure.
RANK = ["bash", "-c", f"echo $EPOCHREALTIME >> {STARTS}; exec {' '.join(IDLE)}"]


def start_times(host: Host) -> list[float]:
    path = host.path(STARTS)
    return [float(line) for line in path.read_text().split()] if path.exists() else []


def await_starts(nodes: Sequence[Host], count: int) -> float:
    """When the last of the nodes started its rank for the `count`th time."""
    until(lambda: all(len(start_times(node)) >= count for node in nodes), "the ranks to start")
    return max(start_times(node)[count - 1] for node in nodes)


def time_restarts(nodes: Sequence[Host]) -> list[float]:
    samples = []
    for count in range(1, RESTARTS + 1):
        await_starts(nodes, count)
        [rank] = until(lambda: [p for p in nodes[1].processes() if p.argv == IDLE], "the rank")
        time.sleep(0.3)  # for the launcher to come to rest
        died = time.time()
        rank.signal(signal.SIGKILL)
        samples.append((await_starts(nodes, count + 1) - died) * 1000)
    return samples


def with_muster() -> list[float]:
    with hosts(numbered_hosts(2)) as bed:
        flags = ["-d", "--hosts", "gpu[1-2]", "--retries", str(RESTARTS)]
        bed.laptop.make_folder(PROJECT)
        bed.laptop.run(["muster", "run", *flags, "--", *RANK], cwd=PROJECT)
        return time_restarts(bed.hosts)


def with_torchrun() -> list[float]:
    with hosts(numbered_hosts(2)) as bed:
        quiet = subprocess.DEVNULL
        for node in bed.hosts:
            flags = [
                "--nnodes=2",
                f"--max-restarts={RESTARTS}",
                "--rdzv-backend=c10d",
                f"--rdzv-endpoint={bed.hosts[0].address}:29400",
                f"--rdzv-conf=is_host={int(node is bed.hosts[0])}",
                f"--local-addr={node.address}",
                "--no-python",
            ]
            node.popen([*TORCHRUN, *flags, *RANK], stdin=quiet, stdout=quiet, stderr=quiet)
        return time_restarts(bed.hosts)


def measure() -> Table:
    table = Table("Two hosts, one rank on each", f"torchrun {version('torch')}")
    ours, theirs = with_muster(), with_torchrun()
    table.add("from a rank's death until both run again", "ms", ours, theirs, goal_ratio=0.025)
    return table
