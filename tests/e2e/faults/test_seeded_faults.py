"""
Short runs of support.chaos. scripts/test --faults makes long ones, of every kind of fault or of
those that BERTH_TEST_FAULT_KINDS lists.
"""

import os

import pytest
from support.chaos.faults import CLUSTER_FAULTS, HEAD_OPTIONS, NODE_OPTIONS, STANDALONE_FAULTS
from support.chaos.runner import Chaos
from support.cluster import Cluster, Standalone
from support.disks import GIB

pytestmark = [pytest.mark.slow, pytest.mark.heavy, pytest.mark.timeout(0)]

COUNT = int(os.environ.get("BERTH_TEST_FAULTS", 0))
SEED = int(os.environ.get("BERTH_TEST_SEED", 1))
KINDS = os.environ.get("BERTH_TEST_FAULT_KINDS", "").replace(",", " ").split()


def run(cluster, faults, short_run):
    kinds = KINDS or (faults if COUNT else short_run.split())
    Chaos(cluster, {kind: faults[kind] for kind in kinds}, SEED).run(COUNT or len(kinds))


def test_on_one_host():
    # A store is laid out in one of two ways, by its size. This is large, and a node's is small.
    with Standalone(*HEAD_OPTIONS, "--store-size=16G", disk_size=24 * GIB) as host:
        run(host, STANDALONE_FAULTS, "power_cut full_store full_disk reboot panic stall_node")


def test_in_a_cluster():
    # Each `up` opens the head's own node, which must still get no sandbox.
    options = [*HEAD_OPTIONS, "--cpu-overcommit=0.0001"]
    node_options = [*NODE_OPTIONS, "--store-size=6G"]
    with Cluster(*options, node_options=node_options, own_disks=True) as cluster:
        run(
            cluster,
            CLUSTER_FAULTS,
            "kill_api kill_scheduler kill_pool kill_postgres kill_nats-server kill_node"
            " kill_snapshots kill_gateway kill_keeper wipe_bus replay_events brief_partition"
            " long_partition no_s3",
        )
