"""`muster exec`."""

import pytest

from harness.user import TARGET


def test_it_runs_on_every_host_with_the_exact_arguments(muster):
    result = muster("exec", "--on", TARGET, "--json", "--", "printf", "%s|", "a b", "$x", "", "*")
    answers = [(host["exit_code"], host["output"]) for host in result.json["hosts"]]
    assert answers == [(0, "a b|$x||*|")] * len(muster.target.hosts)


def test_identical_output_is_shown_once(muster):
    result = muster("exec", "--on", TARGET, "--", "sh", "-c", "echo $((6 * 7))-fold")
    assert result.stdout.count("42-fold") == 1


def test_a_failure_on_a_host_fails_the_command(muster):
    script = "echo broken >&2; exit 3"
    result = muster("exec", "--on", TARGET, "--json", "--", "sh", "-c", script, status=1)
    assert {(h["exit_code"], h["output"]) for h in result.json["hosts"]} == {(3, "broken\n")}


@pytest.mark.needs("separate_hosts")
def test_run_chooses_the_hosts_of_that_run(muster):
    run = muster.run("--json", "-n", 2, "--", "true").json["id"]
    hosts = muster("exec", "--run", run, "--json", "--", "hostname").json["hosts"]
    assert [host["output"].strip() for host in hosts] == list(muster.task_hosts().values())
