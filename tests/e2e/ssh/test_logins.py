"""Getting in: prompts, jump hosts, host keys, and logging in only once."""

import re

import pytest

from harness.user import TARGET
from testbed import PASSWORD, HostSpec, numbered_hosts, ssh

PROMPT = re.compile(r"ml@(\w+)(?:'s password|\) One-time password)")


def answer_prompts(command, count):
    """Gives each host the answer that only it accepts first. Returns who asked, in order."""
    for number in range(count):
        command.read_until(lambda n=number: len(PROMPT.findall(command.output)) > n, "a prompt")
        prompts = list(PROMPT.finditer(command.output))
        assert len(prompts) == number + 1, f"two prompts at once: {command}"
        command.answer(ssh.one_time_code(0) if "One-time" in prompts[-1][0] else PASSWORD)
    return PROMPT.findall(command.output)


def use_every_command(muster):
    for command in ("status", "logs", "fetch", "ls"):
        muster(command)
    muster("exec", "--on", TARGET, "--", "true")


def logins(muster):
    return [ssh.logins(host) for host in muster.target.hosts]


def test_one_login_for_each_host_serves_runs_restarts_logs_and_fetch(muster_on):
    muster = muster_on(*numbered_hosts(2))
    muster.job(nodes=2, procs=12, retries=1, run="touch out; [ $MUSTER_ATTEMPT = 1 ]")
    muster.run()
    muster.run()
    use_every_command(muster)
    assert logins(muster) == [1, 1]


def test_passwords_and_codes_are_asked_for_one_at_a_time_and_once(muster_on):
    kinds = ["password", "key", "code", "password"]
    muster = muster_on(*(HostSpec(f"gpu{n}", login=kind) for n, kind in enumerate(kinds, 1)))
    running = muster.follow("--", "touch", "out", terminal=True)
    assert sorted(answer_prompts(running, 3)) == ["gpu1", "gpu3", "gpu4"]
    assert PASSWORD not in running.finish().output
    use_every_command(muster)
    assert logins(muster) == [1, 1, 1, 1]


@pytest.mark.parametrize("login", ["password", "code"])
def test_without_a_terminal_a_prompt_is_a_failure_that_names_the_host(muster_on, login):
    muster = muster_on(HostSpec("gpu1"), HostSpec("gpu2", login=login))
    assert "gpu2" in muster.run("--", "true", status=125).stderr


@pytest.mark.parametrize("login", ["key", "code"])
def test_a_jump_host_is_logged_in_to_once(muster_on, login):
    muster = muster_on(HostSpec("gate", login=login), *numbered_hosts(12, jump="gate"))
    muster.configure(hosts=["gpu[1-12]"])
    running = muster.follow("--", "touch", "out", terminal=True)
    answer_prompts(running, 1 if login == "code" else 0)
    running.finish()
    use_every_command(muster)
    assert logins(muster) == [1] * 13


def test_the_users_own_master_connection_is_used(muster_on):
    muster = muster_on(HostSpec("gpu1"))
    muster.laptop.write(
        ".ssh/config", "ControlPath ~/.ssh/%h\nControlMaster auto\nControlPersist 1m\n"
    )
    muster.laptop.run(["ssh", "gpu1", "true"])
    muster.run("--", "true")
    assert logins(muster) == [1]


def test_an_alias_and_a_slow_proxy_command_from_the_users_configuration_work(muster_on):
    muster = muster_on(HostSpec("gpu1"), HostSpec("gpu2", delay_ms=40))
    config = muster.laptop.path(".ssh/config").read_text()
    muster.laptop.write(".ssh/config", f"{config}Host big\n HostName gpu1\n RequestTTY force\n")
    result = muster("run", "--hosts", "big,gpu2", "--", "hostname")
    assert result.lines == {"worker.0": ["gpu1"], "worker.1": ["gpu2"]}


@pytest.mark.parametrize("known", ["unknown", "changed"])
def test_host_keys_are_still_checked(muster_on, known):
    muster = muster_on(HostSpec("gpu1"))
    another_key = muster.laptop.run(["ssh-keygen", "-y", "-f", ".ssh/id_ed25519"])
    muster.laptop.write(".ssh/known_hosts", f"gpu1 {another_key}" if known == "changed" else "")
    assert "host key" in muster.run("--", "true", status=125).stderr.lower()
    assert logins(muster) == [0]


def test_more_watchers_than_one_connection_allows_take_one_more_login(muster_on):
    muster = muster_on(HostSpec("gpu1", login="password"))
    muster.job(run="echo up; sh hold never")
    running = muster.follow(terminal=True)
    answer_prompts(running, 1)
    running.expect(" up")
    for _ in range(9):
        muster.spawn("logs", "-f").expect("] up")
    eleventh = muster.spawn("logs", "-f", terminal=True)
    answer_prompts(eleventh, 1)
    eleventh.expect(" up")
    muster("stop")
    assert logins(muster) == [2]
