"""How content reaches ssh hosts: over which links, how often, and what happens when that fails."""

import hashlib
import os
import re

from testbed import HostSpec, numbered_hosts
from testbed.wait import until

MIB = 1 << 20


def bytes_sent(machine):
    statistics = f"/sys/class/net/{machine.spec.interface}/statistics/tx_bytes"
    return int(machine.run(["cat", statistics]))


def write_noise(muster, path, size):
    """Returns the line that `md5sum PATH` prints."""
    content = os.urandom(size)
    muster.write(path, content)
    return f"{hashlib.md5(content).hexdigest()}  {path}"


def uplink_for_run(muster, checksum, *flags):
    """Runs on hosts that have to see the right content; returns the MiB that left the laptop."""
    before = bytes_sent(muster.laptop)
    lines = muster.run(*flags, "--", "md5sum", checksum.split()[1]).lines
    assert lines
    assert all(output == [checksum] for output in lines.values())
    return (bytes_sent(muster.laptop) - before) / MIB


def stored_bytes(host):
    files = host.path(".muster/store").rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file())


def partial_bytes(host):
    return sum(path.stat().st_size for path in host.path(".muster").glob("store/incoming/*/*.copy"))


def test_the_uplink_carries_each_byte_once_and_then_only_changes(muster):
    muster.run("--", "true")
    checksum = write_noise(muster, "large", 16 * MIB)
    assert 16 < uplink_for_run(muster, checksum) < 18
    assert uplink_for_run(muster, checksum) < 0.2
    content = muster.path("large").read_bytes()
    content = content[: 5 * MIB] + b"inserted" + content[5 * MIB :]
    muster.write("large", content)
    assert uplink_for_run(muster, f"{hashlib.md5(content).hexdigest()}  large") < 3


def test_remote_data_may_name_a_variable_of_the_login(muster):
    muster.release("far")
    for host in muster.target.hosts:
        host.write(".profile", f"export SCRATCH={muster.target.scratch}\n")
    muster.job(data={"set": {"remote": "$SCRATCH"}, "no": {"remote": "/no"}}, run="ls set/")
    run = muster.run()
    assert run.lines == {"worker.0": ["far"]}
    assert "gpu1: data 'no' links to '/no': No such file" in run.stderr


def test_a_host_that_loses_its_source_turns_to_the_client(muster_on):
    muster = muster_on(*numbered_hosts(2))
    first, second = muster.target.hosts
    muster.run("--", "true")
    checksum = write_noise(muster, "large", 16 * MIB)
    muster.target.bed.cap_uplink("80mbit")
    before = bytes_sent(muster.laptop)
    running = muster.follow("--", "md5sum", "large")
    until(lambda: partial_bytes(second) > 2 * MIB, "the relay to be under way")
    first.namespace.run(["ss", "--kill", "dst", second.address])
    muster.target.bed.cap_uplink(None)
    assert running.finish().lines == {"worker.0": [checksum], "worker.1": [checksum]}
    assert 17 < (bytes_sent(muster.laptop) - before) / MIB < 32


def test_hosts_that_cannot_reach_each_other_are_served_directly(muster_on):
    muster = muster_on(*numbered_hosts(2))
    first, second = muster.target.hosts
    muster.target.bed.partition([first], [second])
    write_noise(muster, "large", 2 * MIB)
    muster.follow("--", "true")
    until(lambda: any(second.path(".muster/runs").glob("*/staged.json")), "the second host's files")
    assert stored_bytes(second) > 2 * MIB


def test_a_cut_transfer_shows_progress_and_resumes(muster_on):
    muster = muster_on(HostSpec("gpu1"))
    [host] = muster.target.hosts
    muster.run("--", "true")
    checksum = write_noise(muster, "large", 24 * MIB)
    muster.target.bed.cap_uplink("80mbit")
    running = muster.follow("--", "true", terminal=True).expect(" left")
    assert re.search(r"shipping \[=+ *\] .* of 24.* MiB/s, \d+s left", running.stdout)
    until(lambda: partial_bytes(host) > 10 * MIB, "part of the file to arrive")
    for process in muster.laptop.processes():
        process.kill()
    until(lambda: not muster.target.processes(), "the gate to end")
    arrived = partial_bytes(host) / MIB
    muster.target.bed.cap_uplink(None)
    assert uplink_for_run(muster, checksum) < 24 - arrived + 2


def test_a_disk_that_is_too_small_is_named_and_nothing_is_spoiled(muster_on):
    muster = muster_on(HostSpec("gpu1"), HostSpec("small", home_size="24m"))
    write_noise(muster, "large", 16 * MIB)
    refusal = muster.run("--", "true", status=125).stderr
    assert re.search(
        r"small: not enough space in '/home/ml/.muster.*': 32.* MiB is needed", refusal
    )
    assert stored_bytes(muster.target.hosts[1]) < MIB
    uplink_for_run(muster, write_noise(muster, "large", 2 * MIB))


def test_runs_submitted_at_once_share_a_store_with_gc_beside_them(muster_on):
    muster = muster_on(*numbered_hosts(2, shared_home=True))
    muster.job(data={"set": "../set"}, run="cat large small set/* | md5sum")
    for _ in range(3):
        paths = {"large": 3 * MIB, "small": 1000, "../set/a": 3 * MIB, "../set/b": 1000}
        for path, size in paths.items():
            write_noise(muster, path, size)
        checksum = hashlib.md5(b"".join(muster.path(path).read_bytes() for path in paths))
        runs = [muster.follow("-n2") for _ in range(4)]
        while any(run.process.poll() is None for run in runs):
            muster("gc", "--on", "lab")
        for run in runs:
            assert run.finish().stdout.count(checksum.hexdigest()) == 2
        muster("rm", *(run["id"] for run in muster.runs()))
    muster("gc", "--on", "lab")
    assert stored_bytes(muster.target.hosts[0]) < 100


def test_fetch_and_gc_work_on_a_disk_that_is_full(muster_on):
    muster = muster_on(HostSpec("small", home_size="16m"))
    [host] = muster.target.hosts
    write_noise(muster, "old", MIB // 2)
    muster.run("--name", "old", "--", "true")
    muster.path("old").unlink()
    muster.run("--", "sh", "-c", "echo result >out")
    muster("rm", "old")
    host.run(["sh", "-c", "! cat /dev/zero >filler 2>&-"])
    muster("fetch", "--to", "../out")
    assert muster.path("../out/out").read_text() == "result\n"
    assert muster("gc", "--on", "lab", "--json").json["hosts"][0]["bytes"] >= MIB // 2
    muster.run("--", "true")
