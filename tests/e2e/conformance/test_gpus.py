"""Finding GPUs and dealing them out."""

import pytest

from testbed.gpus import gpu_uuid

pytestmark = pytest.mark.needs("finds_gpus")

SHOW = "echo ${CUDA_VISIBLE_DEVICES-all}"


@pytest.fixture
def one_host(muster):
    """Makes every role share one host with four GPUs."""
    muster.target.set_gpus(4)
    if "hosts" in muster.target.definition():
        muster.configure(hosts=muster.target.definition()["hosts"][:1])


def visible(result, count=4):
    """Each task's GPUs by index, whether muster named them by index, by UUID or not at all."""
    index_of = {name: i for i in range(count) for name in (str(i), gpu_uuid(i))}
    return {
        task: list(range(count)) if line == "all" else [index_of[n] for n in line.split(",") if n]
        for task, [line] in result.lines.items()
    }


def inherit(muster, devices):
    """Returns the caller's variables, having set the same in the hosts' login profiles."""
    if not muster.target.can("in_place"):
        for host in muster.target.hosts:
            host.write(".profile", f"export CUDA_VISIBLE_DEVICES={devices}\n")
    return {"CUDA_VISIBLE_DEVICES": devices}


def test_one_task_for_each_gpu_and_each_sees_them_all(muster):
    muster.target.set_gpus(4)
    muster.job(run=SHOW)
    assert visible(muster.run("-p", "gpu")) == {f"worker.{i}": [0, 1, 2, 3] for i in range(4)}


def test_without_a_gpu_there_is_one_task_and_a_notice(muster):
    result = muster.run("-n", 1, "-p", "gpu", "--", "echo", "hello")
    assert result.lines == {"worker.0": ["hello"]}
    assert "GPU" in result.stderr


@pytest.mark.needs("separate_hosts")
def test_hosts_may_differ_in_their_gpus(muster):
    for host, count in zip(muster.target.hosts, (1, 3, 2), strict=True):
        host.set_gpus(count)
    muster.job(nodes=3, procs="gpu", run="echo $LOCAL_RANK/$LOCAL_WORLD_SIZE/$WORLD_SIZE")
    places = ["0/1/6", "0/3/6", "1/3/6", "2/3/6", "0/2/6", "1/2/6"]
    assert muster.run().lines == {f"worker.{i}": [place] for i, place in enumerate(places)}


def test_gpus_limits_what_a_node_sees(muster):
    muster.target.set_gpus(4)
    muster.job(gpus=2, procs="gpu", run=SHOW)
    assert visible(muster.run()) == {"worker.0": [0, 1], "worker.1": [0, 1]}


def test_too_few_gpus_are_refused_before_any_task(muster):
    muster.target.set_gpus(2)
    muster.job(gpus=3, run="sh mark started")
    assert "GPU" in muster.run(status=125).stderr
    assert not muster.is_marked("started")


@pytest.mark.parametrize(
    "tokens", [["4", "5", "6", "7"], [gpu_uuid(i) for i in (6, 1, 3, 2)]], ids=["indices", "uuids"]
)
@pytest.mark.usefixtures("one_host")
def test_inherited_devices_are_the_only_ones_dealt_out(muster, tokens):
    muster.target.set_gpus(8)
    muster.job(run=SHOW, roles={"worker": {"gpus": 3, "procs": "gpu"}, "scorer": {"gpus": 1}})
    result = muster.run(env=inherit(muster, ",".join(tokens)))
    workers = {f"worker.{index}": [",".join(tokens[:3])] for index in range(3)}
    assert result.lines == workers | {"scorer.0": [tokens[3]]}


def test_an_empty_inherited_list_means_no_gpu(muster):
    muster.target.set_gpus(4)
    muster.job(procs="gpu", run=SHOW)
    assert visible(muster.run(env=inherit(muster, ""))) == {"worker.0": []}


@pytest.mark.usefixtures("one_host")
def test_a_role_that_asks_for_none_gets_none_beside_one_that_asks(muster):
    muster.job(run=SHOW, roles={"ps": {}, "worker": {"gpus": 2}})
    assert visible(muster.run()) == {"ps.0": [], "worker.0": [0, 1]}


@pytest.mark.usefixtures("one_host")
def test_roles_that_do_not_ask_never_share_a_gpu(muster):
    muster.job(run=SHOW, roles={"actor": {}, "learner": {}})
    found = visible(muster.run())
    assert len(found["actor.0"]) == 2
    assert sorted(found["actor.0"] + found["learner.0"]) == [0, 1, 2, 3]
