"""The mode "max", and the default row of unknown keys."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mapkit as mk
from mapkit.errors import InvalidArgumentError

each = pytest.mark.parametrize


@pytest.mark.needs("torch")
@each("dtype", [mk.float32, mk.float64])
def test_maxima_and_their_gradient_are_torchs(probe, dtype):
    import torch

    random = np.random.default_rng(0)
    rows = random.integers(-3, 2, (40, 19)).astype(dtype)  # with many ties
    rows[[0, 39]], rows[1, :4] = 0, np.nan  # the padding key, and one that stays unknown
    keys, splits = random.integers(40, size=3000), np.sort(random.integers(3000, size=900))
    splits[[0, -1]] = 0, 3000
    gradient = random.integers(9, size=(899, 19)).astype(dtype)
    emb = mk.Embedding(19, dtype=dtype, padding_key=0, min_count=9999)
    emb.assign(np.arange(39), rows[:39])
    with mk.GradientTape() as tape:
        found = emb(keys, row_splits=splits, mode="max")
        loss = np.sum(found * gradient)
    weight = torch.tensor(rows, requires_grad=True)
    expected = torch.nn.functional.embedding_bag(
        torch.tensor(keys), weight, torch.tensor(splits[:-1]), mode="max", padding_idx=0
    )
    expected.backward(torch.tensor(gradient))
    assert_array_equal(found.numpy(), expected.detach())
    sparse = tape.gradient(loss, emb)
    assert sorted(sparse.keys) == list(range(1, 39))
    assert_array_equal(sparse.values, weight.grad[sparse.keys])


@each("stored", [mk.float32, mk.float16, mk.int8])
@each("mode", ["sum", "mean", "sqrtn", "max"])
def test_a_default_acts_as_the_row_of_every_unknown_key(stored, mode):
    emb = mk.Embedding(11, mk.int8, padding_key=0, init_std=1, seed=0)
    emb([1, 2, 3])
    served, default = emb.for_serving(stored), np.linspace(-2, 1, 11)
    emb.assign([1, 2, 3, 9], [*served[[1, 2, 3]], default])
    found = served.lookup([[1, 7, 2], [], [0, None], [300, 0], [7, 3]], mode=mode, default=default)
    assert_array_equal(found, emb.lookup([[1, 9, 2], [], [], [9], [9, 3]], mode=mode))


def test_a_default_for_single_keys():
    emb = mk.Embedding(1, str, padding_key="")
    emb.assign(["a"], [[2]])
    keys = ["a", "z", "", None] * 2
    for given in (keys, pd.Series(keys, dtype="category")):
        assert emb.lookup(given, default=[7]).tolist() == [[2], [7], [0], [0]] * 2
    assert emb.lookup("z", default=[7]).tolist() == [7] and len(emb) == 1
    assert emb.lookup([], default=[7]).shape == (0, 1)
    spec = mk.TensorSpec([None, 3], mk.string)
    assert mk.eval_shape(lambda x: emb.lookup(x, default=[7]), spec).shape == (None, 3, 1)


@each("default", [7, [7, 8], [[7], [8]], ["a"]])
def test_a_default_must_be_one_row(default):
    with pytest.raises(InvalidArgumentError, match="default"):
        mk.Embedding(1).lookup([1, 2], default=default)


def test_a_default_that_a_tape_follows_is_refused():
    with mk.GradientTape() as tape, pytest.raises(TypeError, match="default"):
        tape.watch(default := mk.constant([1.0], mk.float32))
        mk.Embedding(1).lookup([1], default=default)
