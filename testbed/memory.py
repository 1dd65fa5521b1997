"""A real memory limit, so that the kernel's out-of-memory killer strikes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testbed.process import Process
from testbed.wait import until

CGROUPS = Path("/sys/fs/cgroup")


def _parent_and_limits() -> tuple[Path, list[str]]:
    """Where a new control group can have a limit, and the files for memory and for swap."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = {kind: path.lstrip("/") for _, kind, path in (line.split(":", 2) for line in lines)}
    if "memory" in paths:
        limits = ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes"]
        return CGROUPS / "memory" / paths["memory"], limits
    # In the unified hierarchy a group that holds processes cannot limit groups below it.
    return CGROUPS / Path(paths[""]).parent, ["memory.max", "memory.swap.max"]


@contextmanager
def memory_limit(process: Process, mebibytes: int) -> Iterator[None]:
    """Limits the process and what it starts from now on; all must have ended when this does."""
    parent, limits = _parent_and_limits()
    group = Path(tempfile.mkdtemp(prefix="muster-", dir=parent))
    try:
        for limit in (group / name for name in limits):
            if limit.exists():
                limit.write_text(str(mebibytes << 20))
        (group / "cgroup.procs").write_text(str(process.pid))
        yield
    finally:
        process.kill()
        until(lambda: not (group / "cgroup.procs").read_text(), "the control group to empty")
        group.rmdir()
