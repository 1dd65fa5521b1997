"""What benchmarks share: test hosts with muster on the laptop, measuring, and the table."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from testbed import Host, HostSpec, Testbed
from testbed.process import Process

CHECKOUT = Path(__file__).resolve().parent.parent
BINARY = CHECKOUT / os.environ.get("MUSTER_BINARY", "build/muster")
TORCHRUN = ["python", "-m", "torch.distributed.run"]


@contextmanager
def hosts(specs: Sequence[HostSpec] = ()) -> Iterator[Testbed]:
    """Even one machine's work runs in a test host, since torchrun listens on every address."""
    with Testbed.start(specs) as bed:
        bed.laptop.install(BINARY, "muster")
        bed.laptop.install(Path(__file__).with_name("stopwatch.py"), "stopwatch")
        yield bed


def milliseconds(laptop: Host, argv: Sequence[str], repeats: int) -> list[float]:
    """The wall time of each of several runs of a command that must succeed."""
    return [float(line) * 1000 for line in laptop.run(["stopwatch", str(repeats), *argv]).split()]


def mebibytes(processes: Iterable[Process], kind: str = "Rss") -> float:
    """`Rss` counts a shared page in full for each process; `Pss` divides it among them."""
    return sum(process.number("smaps_rollup", kind) or 0 for process in processes) / 1024


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    cpu = model[1] if model else platform.machine()
    return f"{cores} cores of {cpu}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f}"


@dataclass
class Table:
    """Prints as Markdown. A figure from several samples is their median, with their range."""

    title: str
    rival: str
    rows: list[list[str]] = field(default_factory=list)

    def add(
        self,
        what: str,
        unit: str,
        ours: Sequence[float],
        theirs: Sequence[float] = (),
        goal: float | None = None,
        goal_ratio: float | None = None,
    ) -> None:
        """`goal` is the most that muster's figure should be, `goal_ratio` that for the ratio."""
        if not theirs:
            self.rows.append([what, _figure(ours, unit), "", "", ""])
            return
        median = statistics.median(ours)
        ratio = median / statistics.median(theirs)
        verdict = _verdict(median, goal, f" {unit}") or _verdict(ratio, goal_ratio, "x")
        figures = [_figure(ours, unit), _figure(theirs, unit)]
        self.rows.append([what, *figures, f"{ratio:.3f}x", verdict])

    def __str__(self) -> str:
        header = [self.title, "muster", self.rival, "ratio", "goal"]
        widths = [max(map(len, column)) for column in zip(header, *self.rows, strict=True)]
        rows = [header, ["-" * width for width in widths], *self.rows]
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _verdict(figure: float, goal: float | None, unit: str) -> str:
    return "" if goal is None else f"{goal:g}{unit}: {'met' if figure <= goal else 'MISSED'}"


def _figure(samples: Sequence[float], unit: str) -> str:
    digits = 0 if min(samples) >= 100 else 1
    text = f"{statistics.median(samples):.{digits}f} {unit}"
    if len(samples) > 1:
        text += f" ({min(samples):.{digits}f} to {max(samples):.{digits}f})"
    return text
