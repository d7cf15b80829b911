"""The control plane with more nodes and records than real VMs allow here."""

import pytest
from bench.control import control_plane

NODES = 12


@pytest.fixture(scope="module")
def plane():
    with control_plane(NODES, records=1000) as running:
        yield running


def test_a_burst_of_creates_is_spread_over_the_nodes(plane):
    assert len(plane.create(1, "--rate", "120")) == 120
    placed = (
        "SELECT count(*), count(DISTINCT node_id) FROM sandboxes WHERE metadata ->> 'team' = 'load'"
    )
    assert plane.stack.sql(f"{placed} AND state = 'running'") == f"120|{NODES}"
