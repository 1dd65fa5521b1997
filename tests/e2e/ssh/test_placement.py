"""Naming hosts, and which node goes where."""

from harness.user import TARGET
from testbed import HostSpec, ssh


def test_without_roles_every_host_gets_a_node(muster):
    result = muster("run", "--hosts", "gpu[1-3]", "--", "hostname")
    assert result.lines == {"worker.0": ["gpu1"], "worker.1": ["gpu2"], "worker.2": ["gpu3"]}
    assert muster.task_hosts() == {task: host for task, [host] in result.lines.items()}


def test_nodes_are_dealt_round_the_hosts_in_file_order(muster):
    muster.job(run="hostname", roles={"chief": {}, "worker": {"nodes": 3}, "ps": {"procs": 2}})
    assert muster.run().lines == {
        "chief.0": ["gpu1"],
        "worker.0": ["gpu2"],
        "worker.1": ["gpu3"],
        "worker.2": ["gpu1"],
        "ps.0": ["gpu2"],
        "ps.1": ["gpu2"],
    }


def test_a_role_may_not_have_more_nodes_than_there_are_hosts(muster):
    assert "hosts" in muster.run("-n", 4, "--", "true", status=125).stderr


def test_a_host_may_name_its_user_and_port(muster_on):
    muster = muster_on(HostSpec("gpu1"), HostSpec("box", ssh_port=2222))
    result = muster("run", "--hosts", "gpu1,ml@box:2222", "--", "hostname")
    assert result.lines == {"worker.0": ["gpu1"], "worker.1": ["box"]}


def test_hosts_with_one_home_set_up_once_and_fetch_once(muster_on):
    muster = muster_on(*(HostSpec(name, shared_home=True) for name in ("gpu1", "gpu2")))
    muster.job(nodes=2, setup="echo set up >>steps", run="cat steps; touch shard$RANK")
    assert muster.run().lines == {"worker.0": ["set up"], "worker.1": ["set up"]}
    muster("fetch", "--to", "results")
    fetched = {path.name for path in muster.path("results").iterdir()}
    assert fetched - {"muster-logs"} == {"steps", "shard0", "shard1"}


def test_neither_a_dry_run_nor_an_idle_host_is_contacted(muster_on):
    muster = muster_on(HostSpec("gpu1"), HostSpec("gpu2"))
    assert "gpu" in muster.run("--dry-run", "--", "true").stdout
    assert [ssh.logins(host) for host in muster.target.hosts] == [0, 0]
    muster.run("-n", 1, "--", "true")
    assert [ssh.logins(host) for host in muster.target.hosts] == [1, 0]


def test_exec_folds_hosts_that_answer_alike(muster):
    assert "gpu[1-3]" in muster("exec", "--on", TARGET, "--", "echo", "same").stdout
    script = '[ "$(hostname)" = gpu3 ] && echo driver 550 || echo driver 570'
    output = muster("exec", "--hosts", "gpu[1-3]", "--", "sh", "-c", script).stdout
    places = [output.index(word) for word in ("gpu[1-2]", "driver 570", "gpu3", "driver 550")]
    assert places == sorted(places)
