"""Padding and nulls read as zeros, get no row and no gradient, and do not count in a bag."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.optimizers import SGD

# A key dtype, the padding key if any, and keys that stand for 1, 2 and nothing.
KINDS = {
    "zero": (mk.int64, 0, (1, 2, 0)),
    "null": (mk.int64, None, (0, 2, None)),
    "text": (str, "<pad>", ("", "b", "<pad>")),
    "null text": (str, "<pad>", ("", "b", None)),
    "nan": (mk.float32, np.nan, (0.0, 2.0, np.nan)),
    "columns": ((str, mk.int8), ("", 0), (("a", 0), ("", 1), ("", 0))),
}


@pytest.fixture(params=KINDS)
def padded(request):
    key_dtype, padding_key, keys = KINDS[request.param]
    emb = mk.Embedding(1, key_dtype, optimizer=SGD(1), padding_key=padding_key)
    emb.assign(list(keys[:2]), [[2], [6]])
    return emb, *keys


@pytest.mark.parametrize(("mode", "pooled"), [("mean", 4), ("sum", 8), ("sqrtn", 8 / 2**0.5)])
def test_bags(padded, mode, pooled):
    emb, one, two, pad = padded
    bags = mk.ragged([[one, two, pad, pad], [pad]])
    for found in (emb.lookup(bags, mode=mode), emb(bags, mode=mode).numpy()):
        np.testing.assert_allclose(found, [[pooled], [0]], rtol=1e-6)
    assert len(emb) == 2


def test_rows_and_their_gradients(padded):
    emb, one, two, pad = padded
    with mk.GradientTape() as tape:
        rows = emb([[pad, one], [two, one]])
        loss = np.sum(rows)
    assert rows.numpy().tolist() == [[[0], [2]], [[6], [2]]]
    gradient = tape.gradient(loss, emb)
    assert gradient.values.tolist() == [[2], [1]]
    emb.apply_gradients(gradient)
    assert emb.lookup([one, two, pad]).tolist() == [[0], [5], [0]] and len(emb) == 2


def test_weights_and_their_gradients(padded):
    emb, one, two, pad = padded
    weights = mk.constant([9.0, 3.0, 1.0])
    with mk.GradientTape() as tape:
        tape.watch(weights)
        bag = emb([pad, one, two], row_splits=[0, 3], weights=weights)
    assert bag.numpy().tolist() == [[3]]
    assert tape.gradient(bag, weights).numpy().tolist() == [0, -0.25, 0.75]


def test_padding_is_saved(padded, tmp_path):
    emb, one, two, pad = padded
    emb.save(tmp_path / "rows")
    twins = [mk.load(tmp_path / "rows", mmap) for mmap in (False, True)]
    for twin in (*twins, pickle.loads(pickle.dumps(emb)), emb.for_serving()):
        assert twin.lookup([one, two, pad], row_splits=[0, 3]).tolist() == [[4]]
        assert repr(twin.padding_key) == repr(emb.padding_key)


def test_columns_with_gaps():
    emb = mk.Embedding(1, optimizer=SGD(), init_std=0)
    emb.assign([1, 2], [[2], [6]])
    assert emb(pd.Series([1, None])).numpy().tolist() == [[2], [0]]
    assert emb(pa.array([[1, None, 2], None, []])).numpy().tolist() == [[4], [0], [0]]
    assert len(emb) == 2


def test_bad_bags_are_refused_as_they_were_given():
    emb = mk.Embedding(1, optimizer=SGD(), padding_key=0)
    for options in ({"row_splits": [0, 1]}, {"row_splits": [0, 2], "weights": [1.0]}):
        with pytest.raises(InvalidArgumentError, match="2"):
            emb([7, 0], **options)
    assert len(emb) == 0


def test_the_padding_key_has_no_row_to_assign():
    emb = mk.Embedding(1, optimizer=SGD(), padding_key=0)
    with pytest.raises(InvalidArgumentError, match="must be zeros"):
        emb.assign([0, 1], [[5], [6]])
    emb.assign([0, 2], [[0], [6]])
    assert emb.export()[0].tolist() == [2]


@pytest.mark.parametrize("key", ["a", [0], 2**70, 0.5])
def test_a_bad_padding_key(key):
    with pytest.raises(InvalidArgumentError, match="padding_key"):
        mk.Embedding(1, optimizer=SGD(), padding_key=key)
