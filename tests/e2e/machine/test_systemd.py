"""Guests that boot with systemd."""

import pytest
from support.api import Sandbox, exit_of
from support.guest import act, await_recovery, await_state, checkpoint, serve_any_method
from support.templates import Build, run
from support.waiting import eventually

from e2e.guest.test_ports import port_session, through
from e2e.network.guests import policy

pytestmark = [pytest.mark.slow, pytest.mark.heavy]

UNITS = {
    "greeter.service": """[Service]
        ExecStart=/bin/sh -c 'echo hello from boot %b; exec sleep infinity'
        [Install]
        WantedBy=multi-user.target""",
    "tick.service": "[Service]\nType=oneshot\nExecStart=/bin/touch /run/ticked",
    "tick.timer": """[Timer]
        OnActiveSec=1
        AccuracySec=1
        [Install]
        WantedBy=timers.target""",
    "broken.service": "[Service]\nExecStart=/missing\n[Install]\nWantedBy=multi-user.target",
}


@pytest.fixture(scope="module")
def machine(api):
    """From a template whose steps have enabled the units."""
    steps = [
        run(["sh", "-c", 'echo "$1" > /etc/systemd/system/$0', name, text], user="root")
        for name, text in UNITS.items()
    ]
    steps.append(run("sudo systemctl enable greeter broken tick.timer"))
    recipe = {"from": {"template": "systemd"}, "start_command": "systemctl is-active greeter"}
    Build(api, "with-units", steps=steps, **recipe).finish()
    intercepted = policy(tls_interception="on")
    with api.create(template="with-units", network_policy=intercepted) as sandbox:
        yield sandbox


def greetings(sandbox):
    return sandbox.sh("journalctl --unit greeter --output cat | grep hello").splitlines()


def check_units(sandbox):
    assert sandbox.sh("cat /proc/1/comm; systemctl is-active greeter") == "systemd\nactive"
    failed = sandbox.sh("systemctl --failed --plain --no-legend").splitlines()
    assert [line.split()[0] for line in failed] == ["broken.service"]
    eventually(lambda: sandbox.sh("ls /run/ticked"), interval=1)


def test_enabled_units_and_timers_run(machine):
    check_units(machine)
    assert len(greetings(machine)) == 1
    assert machine.sh("cat /proc/self/oom_score_adj") == "0"


def test_files_ports_and_snapshots_work(api, machine):
    machine.put("word", b"before")
    session = port_session(machine, serve_any_method(machine))
    assert through(machine, session, "GET", "/page").text == "GET /page "
    checkpoint(machine, label="before")
    machine.sh("sudo systemctl stop greeter; echo after > word")
    act(machine, "rollback", snapshot_name="before")
    assert machine.fetch("word").text == "before"
    check_units(machine)

    with Sandbox(api, *act(machine, "fork")["sandbox_ids"]) as fork:
        assert fork.sh("cat /etc/machine-id") != machine.sh("cat /etc/machine-id")
        fork.sh("sudo systemctl restart greeter")
        eventually(lambda: len(greetings(fork)) == 2, interval=1)
        assert len(greetings(machine)) == 1


def test_units_and_the_journal_outlast_a_stop_and_a_reboot(machine):
    machine.put("/tmp/kept", b"kept")
    act(machine, "stop")
    act(machine, "start")
    check_units(machine)
    machine.sh("sudo systemctl reboot")
    assert "reboot" in await_recovery(machine)["cause"]
    check_units(machine)
    assert len(set(greetings(machine))) == 3
    assert machine.fetch("/tmp/kept").text == "kept"


def test_a_logout_takes_nothing_from_commands(machine):
    machine.sh("touch /dev/shm/mine $XDG_RUNTIME_DIR/mine; sudo su - user -c true")
    eventually(lambda: not machine.sh("loginctl list-sessions --no-legend | grep -v manager; true"))
    machine.sh(
        "ls /dev/shm/mine $XDG_RUNTIME_DIR/mine && systemctl --user is-active default.target"
    )
    assert "RemoveIPC=no" in machine.sh("loginctl show-session")


def agent_pid(sandbox):
    return sandbox.sh("systemctl show --value --property MainPID berth-agent")


def test_a_unit_that_uses_up_memory_or_processes_does_not_take_the_agent_down(machine):
    agent = agent_pid(machine)
    unit = ["systemd-run", "--wait", "--collect"]
    hog = machine.exec(*unit, "tail", "/dev/zero", user="root", timeout="5m")
    assert b"result: oom-kill" in hog.stderr
    forks = "while sleep 600 & do :; done"
    limited = ["--property=RuntimeMaxSec=15", "--property=KillSignal=KILL"]
    bomb = machine.command(*unit, *limited, "bash", "-c", forks, user="root").start()
    eventually(lambda: int(machine.sh("pgrep --count sleep")) > 20, interval=0.5)
    assert exit_of(bomb.events())["exit_code"] != 0
    assert agent_pid(machine) == agent


def test_the_agent_comes_back_after_a_unit_has_killed_every_process(machine):
    agent = agent_pid(machine)
    later = "--on-active=1 --timer-property=AccuracySec=1"
    machine.sh(f"sudo systemd-run {later} kill -KILL -- -1")
    eventually(lambda: agent_pid(machine) != agent, 180, 1)
    assert machine.sh("echo $NODE_EXTRA_CA_CERTS").endswith("berth.crt")


def test_the_agent_runs_in_emergency_mode_and_poweroff_stops_the_sandbox(machine):
    machine.sh("sudo systemctl isolate --no-block emergency.target")
    eventually(lambda: machine.sh("sudo systemctl is-active emergency.target"), 180, 1)
    machine.sh("sudo systemctl poweroff")
    await_state(machine, "stopped")
