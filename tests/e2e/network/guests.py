"""Policies, and a way to act from inside a guest."""

import json
from pathlib import Path

from support.waiting import eventually


def policy(*allow, deny=(), default="deny", **more):
    """A rule that is text is a domain."""

    def rules(given):
        return [{"domain": rule} if isinstance(rule, str) else rule for rule in given]

    egress = {"default_action": default, "allow": rules(allow), "deny": rules(deny)}
    return {"version": "v1", "egress": egress, **more}


def set_policy(sandbox, new):
    change = {"mode": "set", "policy": new} if new else {"mode": "inherit_template_default"}
    sandbox.api.operate("PATCH", sandbox.path, {"network_policy": change})


def start_probe(sandbox):
    """One Python for all probes, since an emulated guest takes seconds to start each."""
    sandbox.put("/tmp/probe.py", (Path(__file__).parent / "probe.py").read_bytes())
    start = "mkfifo /tmp/probe-in /tmp/probe-out; (python3 /tmp/probe.py &> /tmp/probe-log &)"
    sandbox.sh(start, user="root")
    return sandbox


def probe(sandbox, expression):
    """The value of an expression in probe.py."""
    ask = 'echo "$0" > /tmp/probe-in; echo "$(< /tmp/probe-out)"'
    outcome = json.loads(
        sandbox.exec("bash", "-c", ask, expression, user="root", timeout="3m").stdout
    )
    assert "value" in outcome, outcome
    return outcome["value"]


def decision(sandbox, **fields):
    """The latest one in the audit that has these fields."""

    def matching():
        decisions = sandbox.api.all_of(f"{sandbox.path}/egress")
        return [found for found in decisions if fields.items() <= found.items()]

    return eventually(matching)[-1]
