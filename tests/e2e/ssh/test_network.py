"""Choosing addresses, and saying so when hosts cannot be reached."""

import re

import pytest

from harness.command import Command
from testbed import HostSpec, network, numbered_hosts


def test_each_host_uses_the_interface_that_its_peers_reach(muster):
    found = muster.run("--", "python", "report.py").reports
    for index, host in enumerate(muster.target.hosts):
        report = found[f"worker.{index}"]
        assert report["cluster"]["worker"][index].split(":")[0] == host.address
        assert report["env"]["GLOO_SOCKET_IFNAME"] == host.spec.interface
        assert report["env"]["NCCL_SOCKET_IFNAME"] == f"={host.spec.interface}"


def test_interface_chooses_between_two_networks(muster_on):
    muster = muster_on(*numbered_hosts(2))
    first, second = (host.namespace for host in muster.target.hosts)
    network.add_cable("ib0", (first, "10.78.0.1/24"), (second, "10.78.0.2/24"))
    muster.configure(interface="ib0")
    report = muster.run("--", "python", "report.py").reports["worker.1"]
    assert (report["env"]["MASTER_ADDR"], report["env"]["GLOO_SOCKET_IFNAME"]) == (
        "10.78.0.1",
        "ib0",
    )


def test_an_interface_that_is_not_there_is_named(muster):
    muster.configure(interface="ib7")
    assert "ib7" in muster.run("--", "true", status=125).stderr


@pytest.mark.parametrize("pair", [("gpu2", "gpu3"), ("gpu1", "gpu3")], ids="-".join)
def test_an_unreachable_pair_is_named_before_training_starts(muster_on, pair):
    muster = muster_on(*numbered_hosts(3))
    bed = muster.target.bed
    bed.partition([bed[pair[0]]], [bed[pair[1]]])
    muster.job(nodes=3, host_timeout="3s", run="sh mark started")
    message = muster.run(status=125).stderr
    for word in (*pair, "port_range"):
        assert word in message
    assert not muster.is_marked("started")


def test_port_range_is_all_that_a_firewall_must_let_through(muster_on):
    muster = muster_on(*numbered_hosts(3))
    rules = """
        add table ip site
        add chain ip site input { type filter hook input priority 0; }
        add rule ip site input iifname eth0 tcp flags == syn tcp dport != { 22, 21000-21019 } drop
    """
    for host in muster.target.hosts:
        host.namespace.run(["nft", "-f", "-"], stdin=rules)
    muster.configure(port_range="21000-21019")
    found = muster.run("--", "python", "mesh.py").reports
    assert [len(answers) for answers in found.values()] == [3, 3, 3]


def test_a_host_that_refuses_the_login_is_named_and_nothing_starts(muster_on):
    muster = muster_on(HostSpec("gpu1"), HostSpec("gpu2", ssh_port=2222))
    message = muster.run("--", "sh", "mark", "started", status=125).stderr
    assert "gpu2" in message
    assert "refused" in message
    assert not muster.is_marked("started")


def test_an_unknown_name_is_named(muster):
    assert "gpu9" in muster("run", "--hosts", "gpu1,gpu9", "--", "true", status=125).stderr


def test_junk_on_musters_ports_leaves_the_run_undisturbed(muster):
    script = (
        "echo up; sh hold; [ $MUSTER_ATTEMPT$RANK != 00 ]; [ $MUSTER_ATTEMPT = 1 ] || sh hold never"
    )
    muster.job(nodes=3, retries=1, run=script)
    running = muster.follow().expect("] up", 3)
    ports = [
        f"{host.address}:{port}"
        for host in muster.target.hosts
        for port in re.findall(r":(\d+) .*users:", host.run(["ss", "-Hltnp"]))
    ]
    assert ports
    junk = Command(muster.laptop, ["python", "junk.py", *ports], cwd=muster.project).expect("sent")
    assert (muster.status()["state"], muster.status()["attempt"]) == ("running", 0)
    muster.release()
    assert running.finish().lines == {f"worker.{index}": ["up", "up"] for index in range(3)}
    junk.close()
