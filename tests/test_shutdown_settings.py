"""What lets a host suspend its sandboxes as it shuts down, as systemd itself reads it."""

import re
import shutil
import subprocess

import pytest
import yaml
from support.contract import REPOSITORY


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_logind_on_eks_waits_as_long_as_the_kubelet_despite_unattended_upgrades(tmp_path):
    ubuntu = tmp_path / "usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"
    ubuntu.parent.mkdir(parents=True)
    ubuntu.write_text("[Login]\nInhibitDelayMaxSec=30\n")
    cluster = yaml.safe_load((REPOSITORY / "k8s/overlays/eks/eksctl.yaml").read_text())
    commands = cluster["managedNodeGroups"][-1]["preBootstrapCommands"]
    for command in commands:
        if "logind.conf.d" in command:
            subprocess.run(command.replace("/etc/", f"{tmp_path}/etc/"), shell=True, check=True)

    show = ["systemd-analyze", "cat-config", f"--root={tmp_path}", "systemd/logind.conf"]
    shown = subprocess.run(show, capture_output=True, text=True, check=True).stdout
    delays = re.findall(r"^InhibitDelayMaxSec=(\d+)$", shown, re.MULTILINE)
    (minutes,) = re.findall(r'shutdownGracePeriod = "(\d+)m"', " ".join(commands))
    assert delays == ["30", str(60 * int(minutes))]
