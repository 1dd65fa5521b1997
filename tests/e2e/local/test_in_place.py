"""On this machine a run works as under torchrun: in place, with the caller's environment."""

from harness.command import Command


def test_this_machine_is_the_default_target(muster):
    result = muster("run", "-p", 2, "--", "python", "report.py")
    assert {report["cwd"] for report in result.reports.values()} == {muster.project}
    status = muster.status()
    assert (status["target"], status["name"]) == ("local", "project")


def test_outputs_are_written_in_place_and_survive_rm(muster):
    before = {path.name for path in muster.path("").iterdir()}
    result = muster("run", "--", "touch", "model.pt")
    assert "project" in result.stderr
    muster("rm", "--force", muster.status()["id"])
    assert {path.name for path in muster.path("").iterdir()} == before | {"model.pt"}


def test_the_callers_environment_is_kept_but_not_another_launchers_layout(muster):
    kept = {"WANDB_MODE": "offline", "OMP_NUM_THREADS": "3", "NCCL_SOCKET_IFNAME": "ib"}
    stale = {"RANK": "5", "WORLD_SIZE": "8", "TORCHELASTIC_USE_AGENT_STORE": "True"}
    fresh = {"RANK": "1", "WORLD_SIZE": "2", "TORCHELASTIC_USE_AGENT_STORE": "False"}
    result = muster("run", "-p", 2, "--", "python", "report.py", env=kept | stale)
    assert (kept | fresh).items() <= result.reports["worker.1"]["env"].items()


def test_no_login_profile_is_read(muster):
    muster.laptop.write(f"{muster.home}/.profile", "export FROM_PROFILE=1\n")
    muster.job(run="echo ${FROM_PROFILE-unset}")
    assert muster("run").lines == {"worker.0": ["unset"]}


def test_data_leaves_a_path_that_exists_alone(muster):
    muster.write("input/a.txt", "already here\n")
    muster.laptop.write(f"{muster.home}/corpus/a.txt", "elsewhere\n")
    muster.job(data={"input": f"{muster.home}/corpus"}, run="cat input/a.txt")
    assert muster("run").lines == {"worker.0": ["already here"]}


def test_runs_are_remembered_under_xdg_state_home(muster):
    elsewhere = {"XDG_STATE_HOME": f"{muster.home}/state"}
    muster("run", "--", "true", env=elsewhere)
    assert muster.runs() == []
    assert len(muster("ls", "--json", env=elsewhere).json) == 1


def test_the_commit_is_recorded_although_nothing_is_shipped(muster):
    muster.job(run="true")
    identity = "-c user.name=ml -c user.email=ml@laptop"
    script = f"git init -q; git add .; git {identity} commit -qm first; git rev-parse HEAD"
    commit = (
        Command(muster.laptop, ["sh", "-ec", script], cwd=muster.project).finish().stdout.strip()
    )
    assert muster.run("--json").json["snapshot"]["git"] == {"commit": commit, "dirty": False}
    muster.write("hold", "edited")
    assert muster.run("--json").json["snapshot"]["git"] == {"commit": commit, "dirty": True}
