"""Hosts whose logind kills a user's processes at logout, played by stand-in programs."""

from testbed import HostSpec

STAND_INS = {
    "busctl": "echo b true",
    "loginctl": "[ -e ~/lingering ] && echo Linger=yes || echo Linger=no",
    "systemd-run": 'while [ "$1" != -- ]; do shift; done; shift; echo "$2" >> ~/scoped; exec "$@"',
}


def on_a_strict_host(muster_on):
    muster = muster_on(HostSpec("gpu1", shell="/bin/bash"))
    [host] = muster.target.hosts
    for name, script in STAND_INS.items():
        host.write(f"tools/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    host.write(".bashrc", "export XDG_SESSION_ID=7 PATH=$HOME/tools:$PATH\n")
    return muster, host


def test_without_lingering_a_run_warns_and_cannot_detach(muster_on):
    muster, host = on_a_strict_host(muster_on)
    refusal = muster.run("-d", "--", "true", status=125).stderr
    assert "gpu1" in refusal
    assert "enable-linger" in refusal
    assert muster.runs() == []
    assert not list(host.path(".muster/runs").iterdir())
    assert "enable-linger" in muster.run("--", "true").stderr


def test_with_lingering_the_daemons_get_a_scope_of_their_own(muster_on):
    muster, host = on_a_strict_host(muster_on)
    host.write("lingering", "")
    muster("wait", muster.detach("--", "true"))
    assert host.path("scoped").read_text().split() == ["__coordinator", "__agent"]
