"""Getting files to a run and back: `code`, `data`, `muster fetch` and `muster rm`."""

import pytest

snapshot = pytest.mark.needs("snapshot")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {str(path.relative_to(folder)): path.read_text() for path in files}
    return {name: text for name, text in found.items() if not name.startswith("muster-logs/")}


def test_logs_are_fetched_for_each_task_and_attempt(muster):
    muster.job(retries=1, run="echo attempt $MUSTER_ATTEMPT; [ $MUSTER_ATTEMPT = 1 ]")
    muster.run()
    muster("fetch")
    logs = muster.path(f"muster-runs/{muster.status()['id']}/muster-logs")
    assert contents(logs) == {"worker.0.0.log": "attempt 0\n", "worker.0.1.log": "attempt 1\n"}


def test_data_appears_at_its_path(muster):
    muster.laptop.write(f"{muster.home}/corpus/part/a.txt", "text\n")
    muster.job(nodes=2, data={"input": f"{muster.home}/corpus"}, run="cat input/part/a.txt")
    assert muster.run().lines == {"worker.0": ["text"], "worker.1": ["text"]}


@snapshot
def test_the_working_directory_holds_the_code_and_nothing_else(muster):
    muster.write("code/tools/start", "#!/bin/sh\nfind . -type f | sort\n", 0o755)
    muster.write("code/.gitignore", "*.tmp\n")
    muster.write("code/left.tmp", "")
    muster.job(nodes=2, code="code", run="tools/start")
    assert muster.run().lines["worker.1"] == ["./.gitignore", "./tools/start"]


@snapshot
def test_edits_after_submission_do_not_reach_the_run(muster):
    muster.write("version", "submitted\n")
    muster.job(run="sh hold; cat version")
    muster.detach()
    muster.write("version", "edited\n")
    muster.release()
    assert muster("logs", "-f").lines == {"worker.0": ["submitted"]}


@snapshot
def test_what_the_run_made_or_changed_comes_back_once(muster):
    muster.write("notes", "old\n")
    muster.job(run="mkdir -p out/deep; echo weights >out/deep/model; echo new >>notes")
    assert "fetch" in muster.run().stderr
    assert muster.path("notes").read_text() == "old\n"

    first = muster("fetch", "--to", "results", "--json").json
    assert contents(muster.path("results")) == {
        "out/deep/model": "weights\n",
        "notes": "old\nnew\n",
    }
    assert first["files"] >= 2
    assert first["to"].endswith("results")
    second = muster("fetch", "--to", "results", "--json").json
    assert (second["files"], second["bytes"]) == (0, 0)


@snapshot
def test_only_chooses_among_the_outputs(muster):
    muster.job(run="echo weights >model.pt; echo rows >table.csv")
    muster.run()
    muster("fetch", "--to", "results", "--only", "*.pt")
    assert contents(muster.path("results")) == {"model.pt": "weights\n"}


@snapshot
def test_run_can_fetch_at_the_end_even_of_a_failure(muster):
    muster.job(run="echo weights >model.pt; exit 3")
    result = muster.run("--fetch", status=3)
    folder = f"muster-runs/{muster.status()['id']}"
    assert contents(muster.path(folder)) == {"model.pt": "weights\n"}
    assert folder in result.stderr


@pytest.mark.needs("snapshot", "separate_hosts")
def test_folders_merge_and_only_differing_files_go_under_their_host(muster):
    muster.job(nodes=2, run="mkdir out; echo x >out/shard$RANK; echo x >same; echo $RANK >differs")
    muster.run()
    muster("fetch", "--to", "results")
    first, second = muster.task_hosts().values()
    assert contents(muster.path("results")) == {
        "out/shard0": "x\n",
        "out/shard1": "x\n",
        "same": "x\n",
        f"hosts/{first}/differs": "0\n",
        f"hosts/{second}/differs": "1\n",
    }


def test_rm_removes_ended_runs_everywhere(muster):
    muster.job(nodes=3, run="echo hello")
    first, second, kept = (muster.run("--json").json["id"] for _ in range(3))
    muster("rm", first, second)
    assert [run["id"] for run in muster.runs()] == [kept]
    assert not [path for path in muster.files() if first in str(path) or second in str(path)]
    assert muster("logs", kept).lines["worker.2"] == ["hello"]


def test_rm_refuses_a_run_that_is_still_going(muster):
    muster.job(run="sh hold")
    run = muster.detach()
    assert "stop" in muster("rm", run, status=1).stderr
    muster.release()
    muster("wait", run)


@snapshot
def test_rm_wants_outputs_fetched_or_force(muster):
    muster.job(run="echo weights >model.pt")
    fetched, forced = (muster.run("--json").json["id"] for _ in range(2))
    assert "--force" in muster("rm", fetched, status=1).stderr
    muster("fetch", fetched)
    muster("rm", fetched)
    muster("rm", "--force", forced)
    assert muster.runs() == []
    assert muster.path(f"muster-runs/{fetched}/model.pt").exists()
