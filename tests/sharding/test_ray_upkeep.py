"""A sharded embedding has padding, upkeep, deltas and collections as one in a process does."""

from contextlib import closing
from unittest import mock

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError

pytestmark = pytest.mark.needs("ray")

KEYS = [str(n) for n in range(40)]


def settings():
    rule = mk.optimizers.Adagrad(0.5, rowwise=True, initial_accumulator_value=0.1)
    return {"optimizer": rule, "seed": 0, "min_count": 2, "padding_key": "0", "track_changes": True}


@pytest.fixture(scope="module")
def ray(loopback_ray):
    loopback_ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    return loopback_ray


@pytest.fixture
def twins(ray):
    with closing(mk.ray.ShardedEmbedding(2, 3, str, **settings())) as sharded:
        yield sharded, mk.Embedding(3, str, **settings())


def train(emb, steps):
    for step in steps:
        keys = np.random.default_rng(step).integers(step, step + 12, 16).astype(str)
        with mk.GradientTape() as tape:
            loss = np.sum((emb(keys, row_splits=[0, 9, 16]) - 1) ** 2)
        emb.apply_gradients(tape.gradient(loss, emb))


def assert_alike(first, second):
    np.testing.assert_array_equal(first[KEYS], second[KEYS])
    assert len(first) == len(second) > 0


def test_upkeep(twins, tmp_path):
    evicted = []
    for emb in twins:
        train(emb, range(8))
        emb.decay_counts(0.5)
        evicted.append(sorted(emb.evict(unused_for=2)))
        emb.set_bounds(min_count=3)
        train(emb, range(8, 12))
    sharded, local = twins
    assert evicted[0] == evicted[1] != [] and sharded.stats() == local.stats()
    assert_alike(sharded.for_serving(), local.for_serving())
    sharded.save(tmp_path)
    joined = mk.load(tmp_path)
    for emb in (joined, local):
        train(emb, range(12, 14))
        emb.evict(unused_for=3)
    assert_alike(joined, local)
    assert joined.padding_key == "0" and "0" not in joined
    with pytest.raises(InvalidArgumentError, match="at least num_shards"):
        sharded.set_bounds(max_size=1)
    sharded.set_bounds(max_size=5)
    assert len(sharded) <= 5


def test_another_handle_keeps_to_new_bounds(ray):
    with closing(mk.ray.ShardedEmbedding(2, 1, optimizer=mk.optimizers.SGD())) as emb:
        other = ray.get(ray.put(emb))
        emb.set_bounds(min_count=2)
        other([1, 2, 1, 3, 4, 4])
        assert emb.contains([1, 2, 3, 4]).tolist() == [True, False, False, True]
        with pytest.raises(FailedPreconditionError, match="track_changes=True"):
            emb.evict(unused_for=1)


def test_deltas(twins, tmp_path):
    sharded, local = twins
    for n, name in enumerate(["base", "first", "second"]):
        train(sharded, range(4 * n, 4 * n + 4))
        (sharded.save_delta if n else sharded.save)(tmp_path / name)
    (tmp_path / "latest").symlink_to(tmp_path / "base")
    for name in ("base", "first", "latest"):
        with pytest.raises(AlreadyExistsError, match=name):
            sharded.save_delta(tmp_path / name)
    sharded.restore()
    with pytest.raises(FailedPreconditionError, match="out of order"):
        sharded.apply_delta(tmp_path / "second")
    sharded.apply_delta(tmp_path / "first")
    sharded.apply_delta(tmp_path / "second")
    train(sharded, range(12, 14))
    train(local, range(14))
    assert_alike(sharded, local)


@pytest.mark.needs("torch")
def test_a_collection_makes_one_call_to_each_shard(twins):
    batch = {"a": ["1", "2", "0"], "b": [["1", "3"], [], ["2", "4", "4"]]}
    calls = []
    for table in twins:
        features = mk.torch.EmbeddingCollection({"a": table, "b": table})
        optimizer, actors = mk.torch.SparseOptimizer(features), twins[0]._actors
        with mock.patch.object(actors, "_call", wraps=actors._call) as call:
            features(batch).square().sum().backward()
            optimizer.step()
        calls.append(call.call_count)
    assert calls == [2, 0]  # one to read, and one to step
    assert_alike(*twins)
    with pytest.raises(FailedPreconditionError, match=r"tables\.a is sharded"):
        mk.torch.EmbeddingCollection({"a": twins[0]}).state_dict()
    assert not mk.torch.EmbeddingCollection({"a": twins[0]}, rows_in_state_dict=False).state_dict()
