"""A key that read as zeros gets no gradient from that read."""

import numpy as np
import pytest
from common import both_key_dtypes, column

import mapkit as mk

SETTINGS = {"optimizer": mk.optimizers.SGD(1), "min_count": 2, "init_std": 0}


@pytest.fixture(params=["local", pytest.param("sharded", marks=pytest.mark.needs("ray"))])
def make(request):
    if request.param == "local":
        return lambda key_dtype: mk.Embedding(1, key_dtype, **SETTINGS)
    return lambda key_dtype: mk.ray.ShardedEmbedding(2, 1, key_dtype, **SETTINGS)


@both_key_dtypes
def test_on_a_tape(make, key_dtype):
    embedding, keys = make(key_dtype), column(key_dtype, [7, 8, 9, 8, 10, 11])
    with mk.GradientTape() as tape:
        loss = np.sum(embedding(keys)) + 0 * np.sum(embedding(keys[:1]))
    gradient = tape.gradient(loss, embedding)
    embedding.apply_gradients(gradient)
    assert sorted(gradient.keys.tolist()) == sorted(keys[:2])
    assert embedding[keys[:3]].tolist() == [[0], [-2], [0]]

    for weights_learn, numbers in ((False, [8, 20, 21, 22]), (True, [8, 30, 31, 32])):
        keys, weights = column(key_dtype, numbers), mk.constant([1.0] * 4)
        with mk.GradientTape() as tape:
            tape.watch(weights if weights_learn else [])
            loss = np.sum(embedding(keys, row_splits=[0, 4], weights=weights))
        gradient = tape.gradient(loss, embedding)
        assert gradient.keys.tolist() == keys[:1]
        assert gradient.values.tolist() == [[0.25]]  # the absent keys still count in the mean


@pytest.mark.needs("torch")
@pytest.mark.parametrize("is_bag", [False, True])
def test_in_torch(make, is_bag):
    import torch

    table = make(mk.int64)
    table.assign([1], [[0.0]])
    kind, options = (mk.torch.EmbeddingBag, {"mode": "sum"}) if is_bag else (mk.torch.Embedding, {})
    module = kind.from_table(table, **options)
    optimizer = mk.torch.SparseOptimizer(module)
    known, unseen, unknown = (torch.tensor([[key]]) for key in (1, 7, 8))
    loss = 3 * module(known) + 1e11 * module(unseen) + 0 * module(unseen)
    (loss + 1e11 * module.eval()(unknown)).sum().backward()
    assert optimizer.clip_grad_norm_(10) == 3
    table.assign([8], [[0.0]])
    optimizer.step()
    assert table[[1, 7, 8]].tolist() == [[-3], [0], [0]]


def test_through_the_raw_ops():
    ops = mk.raw_ops
    handle = ops.AnonymousEmbedding(mk.string, mk.float32, 1, init_std=0.0, min_count=2)
    ops.LookupTableInsertV2(handle, ["a"], [[3.0]])
    weights = mk.constant([2.0, 5.0])
    with mk.GradientTape() as tape:
        tape.watch([handle, weights])
        held = mk.map_ops.tensor_map_insert(mk.TensorMap(), 0, handle)  # which adds no gradient
        loss = np.sum(ops.EmbeddingLookup(handle, ["a", "b"], mk.float32))
        loss += np.sum(ops.EmbeddingBags(held[0], ["a", "c"], [0, 2], weights, "sum"))
    rows, slopes = tape.gradient(loss, [handle, weights])
    assert (rows.keys.tolist(), rows.values.tolist()) == ([b"a"], [[3]])
    assert slopes.numpy().tolist() == [3, 0]
