"""A testbed's folder, and the lifeline that removes everything when its owner is gone.

The lifeline is a FIFO that only the owner holds open for writing. Each namespace's first
process reads it, and so does a janitor. However the owner ends, they all see the end of the
file: the namespaces go, with their processes, mounts and links, and the janitor removes the
folder. A folder that outlived its janitor too is removed when the next testbed starts.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO

from testbed.process import Process

BASE = Path("/var/tmp")
PREFIX = "muster-testbed."
JANITOR = 'cat; for try in 1 2 3 4 5; do rm -rf --one-file-system "$0" && break; sleep 1; done'


class Workspace:
    def __init__(self, path: Path, lifeline: int | None = None) -> None:
        self.path = path
        self._lifeline = lifeline

    @classmethod
    def create(cls, name: str) -> "Workspace":
        _remove_abandoned()
        path = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{name}.", dir=BASE))
        # It gets its name only once locked, or another testbed could take it for abandoned.
        os.mkfifo(path / "lifeline.new", 0o600)
        lifeline = os.open(path / "lifeline.new", os.O_RDWR)
        fcntl.flock(lifeline, fcntl.LOCK_EX)
        (path / "lifeline.new").rename(path / "lifeline")
        workspace = cls(path, lifeline)
        with workspace.open_lifeline() as reader:
            subprocess.run(
                ["setsid", "--fork", "sh", "-c", JANITOR, path],
                stdin=reader,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                check=True,
            )
        return workspace

    @classmethod
    def find(cls, name: str) -> "Workspace | None":
        lifelines = BASE.glob(f"{PREFIX}{name}.*/lifeline")
        return next((cls(lifeline.parent) for lifeline in lifelines if _is_held(lifeline)), None)

    def open_lifeline(self) -> BinaryIO:
        return (self.path / "lifeline").open("rb")

    def detach(self) -> None:
        """Hands the lifeline to a process that outlives this one."""
        assert self._lifeline is not None
        holder = subprocess.Popen(
            ["sleep", "infinity"],
            stdin=self._lifeline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        process = Process.find(holder.pid)
        assert process
        process.save(self.path / "holder")

    def remove(self) -> None:
        holder = Process.load(self.path / "holder")
        shutil.rmtree(self.path, ignore_errors=True)
        if holder:
            holder.kill()
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None


def _is_held(lifeline: Path) -> bool:
    try:
        descriptor = os.open(lifeline, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _remove_abandoned() -> None:
    for lifeline in list(BASE.glob(f"{PREFIX}*/lifeline")):
        if not _is_held(lifeline):
            shutil.rmtree(lifeline.parent, ignore_errors=True)
