"""Shards on a local cluster of two nodes."""

import time

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import UnavailableError

pytestmark = pytest.mark.needs("ray")


@pytest.fixture
def cluster(loopback_ray, request):
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    second = node | {"num_cpus": getattr(request, "param", 1)}
    cluster = Cluster()
    try:
        cluster.add_node(include_dashboard=False, **node)
        loopback_ray.init(address=cluster.address)  # first, or Ray 2.40 may join the second node
        cluster.add_node(**second)
        cluster.wait_for_nodes()
        yield cluster
    finally:
        loopback_ray.shutdown()
        cluster.shutdown()


def test_shards_spread_over_the_nodes_and_survive_the_loss_of_one(loopback_ray, cluster, tmp_path):
    from mapkit.ray import ShardedTable

    def node_of(_):
        import ray

        return ray.get_runtime_context().get_node_id()

    def nodes():
        return loopback_ray.get([each.__ray_call__.remote(node_of) for each in table.actors])

    table, keys = ShardedTable(4, mk.int64, mk.int64, -1), np.arange(100_000)
    table[keys] = keys * 2
    (second,), homes = cluster.worker_nodes, nodes()
    assert sorted(homes) == sorted([cluster.head_node.node_id, second.node_id] * 2)
    np.testing.assert_array_equal(table[keys], keys * 2)
    table.save(tmp_path)
    table.accumulate(keys, 1)

    cluster.remove_node(second, allow_graceful=False)
    start = time.monotonic()
    with pytest.raises(UnavailableError, match=f"Shard {homes.index(second.node_id)} of 4"):
        while time.monotonic() - start < 45:  # its workers outlive it by a moment
            table[keys]
    assert time.monotonic() - start < 45
    table.restore()
    assert set(nodes()) == {cluster.head_node.node_id}
    np.testing.assert_array_equal(table[keys], keys * 2)


@pytest.mark.parametrize("cluster", [3], indirect=True)
def test_shards_that_reserve_cpus_go_where_some_are_free(cluster):
    from mapkit.ray import ShardedTable

    table, keys = ShardedTable(4, int, int, -1, actor_options={"num_cpus": 1}), np.arange(100)
    table[keys] = keys * 2
    np.testing.assert_array_equal(table[keys], keys * 2)
