"""Hosts with little installed, other shells, talkative profiles and awkward homes."""

import pytest

from testbed import numbered_hosts

SHELLS = {
    "/bin/bash": {
        ".bashrc": "echo Welcome; printf 'no newline'; echo quota >&2\n",
        ".bash_profile": ". ~/.bashrc\nPATH=$HOME/tools:$PATH\n",
    },
    "/usr/bin/fish": {
        ".config/fish/config.fish": "echo Welcome; printf 'no newline'; echo quota >&2\n"
        "status is-login; and set -x PATH $HOME/tools $PATH\n",
    },
    "/usr/bin/tcsh": {
        ".tcshrc": "echo Welcome\necho -n no newline\n",
        ".login": "setenv PATH $HOME/tools:$PATH\n",
    },
}


@pytest.mark.parametrize("shell", SHELLS)
def test_banners_do_no_harm_and_the_login_path_counts(muster_on, shell):
    muster = muster_on(*numbered_hosts(2, shell=shell))
    for host in muster.target.hosts:
        host.write("tools/trainer", '#!/bin/sh\necho "$1"; cp input output\n', 0o755)
        for path, text in SHELLS[shell].items():
            host.write(path, text)
    muster.write("input", bytes(range(256)))
    argument = 'it\'s "a" $b! \\'
    result = muster.run("--", "trainer", argument)
    assert result.lines == {"worker.0": [argument], "worker.1": [argument]}
    muster("fetch", "--to", "results")
    assert muster.path("results/output").read_bytes() == bytes(range(256))


def test_a_host_with_only_sshd_and_sh(muster_on):
    muster = muster_on(*numbered_hosts(2, bare=True))
    muster.write("input", "shipped\n")
    muster.job(nodes=2, setup="cp input output", run="command -v bash python rsync || cat output")
    assert muster.run().lines == {"worker.0": ["shipped"], "worker.1": ["shipped"]}
    muster("fetch", "--to", "results")
    assert muster.path("results/output").read_text() == "shipped\n"


def test_a_home_from_which_nothing_may_be_executed(muster_on):
    muster = muster_on(*numbered_hosts(2, noexec_home=True))
    assert muster.run("--", "hostname").lines == {"worker.0": ["gpu1"], "worker.1": ["gpu2"]}


def test_a_profile_that_reads_its_input_swallows_nothing_of_musters(muster):
    for host in muster.target.hosts:
        host.write(".profile", "read -r answer\nexport SITE=lab\n")
    assert muster.run("-n", 1, "--", "printenv", "SITE").lines == {"worker.0": ["lab"]}


def test_root_expands_the_hosts_home_and_not_the_callers(muster):
    muster.configure(root="~/user/muster root")
    [folder] = muster.run("-n", 1, "--", "pwd").lines["worker.0"]
    assert folder == f"/home/ml/user/muster root/runs/{muster.status()['id']}/work"
