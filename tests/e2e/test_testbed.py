"""The testbed's own promises, on which the other tests' verdicts rest."""

import os
import subprocess
import sys

import pytest

from harness.paths import CHECKOUT
from testbed import HostSpec, Testbed, numbered_hosts, unavailable_reason
from testbed.wait import until

REASON = unavailable_reason()
pytestmark = pytest.mark.skipif(bool(REASON), reason=REASON or "")

OWNER = """
import signal, sys
from testbed import Testbed, numbered_hosts
bed = Testbed.start(numbered_hosts(1), name=sys.argv[1])
print("up", flush=True)
signal.pause()
"""


def test_hosts_share_no_files_and_have_no_route_out():
    with Testbed.start(numbered_hosts(2)) as bed:
        bed["gpu1"].run(["touch", "mine", "/tmp/mine", "/var/tmp/mine", "/dev/shm/mine"])
        assert bed["gpu2"].run(["find", ".", "/tmp", "/var/tmp", "/dev/shm", "-type", "f"]) == ""
        for host in bed.machines:
            assert [line.split()[0] for line in host.run(["ip", "route"]).splitlines()] == [
                "10.77.0.0/16"
            ]
            assert host.run(["getent", "hosts", host.name]).startswith("127.0.1.1")


def test_a_bare_host_offers_only_busybox():
    with Testbed.start([HostSpec("gpu1", bare=True)]) as bed:
        script = "for name in bash python3 rsync busybox; do command -v $name; done"
        assert (
            bed.laptop.run(["ssh", "gpu1", script]).strip().removeprefix("/usr/bin/") == "busybox"
        )


def test_a_killed_host_loses_its_processes_and_keeps_its_files():
    with Testbed.start(numbered_hosts(1)) as bed:
        host = bed["gpu1"]
        host.write("note", "kept\n")
        sleeper = host.popen(["sleep", "infinity"])
        until(host.processes, "the process to start")
        host.kill()
        assert sleeper.wait() < 0
        bed.boot(host)
        assert bed.laptop.run(["ssh", "gpu1", "cat note"]) == "kept\n"


def test_nothing_is_left_when_the_owner_is_killed():
    name = f"crash{os.getpid()}"
    argv = [sys.executable, "-c", OWNER, name]
    with subprocess.Popen(argv, cwd=CHECKOUT, stdout=subprocess.PIPE) as owner:
        try:
            assert owner.stdout.readline() == b"up\n"
            bed = Testbed.find(name)
            processes = [p for host in bed.machines for p in host.namespace.processes()]
        finally:
            owner.kill()
    until(lambda: not any(process.alive for process in processes), "the hosts to end")
    until(lambda: not bed.laptop.disk.parent.parent.exists(), "the folder to be removed")
    assert Testbed.find(name) is None
