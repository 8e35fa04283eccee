"""A finite number never becomes infinite on its way in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable

forms = pytest.mark.parametrize(
    "form", [list, tuple, np.array, pd.Series, pa.array, lambda items: np.array(items, object)]
)
limits = pytest.mark.parametrize(("dtype", "large"), [(mk.float16, 70000.0), (mk.float32, -1e39)])


@forms
@limits
def test_it_is_an_error_in_an_insert(form, dtype, large):
    table, fine, unfit = MutableHashTable(dtype, dtype, 0), form([1.0, 2.0]), form([1.0, large])
    for change in (
        lambda: table.insert(unfit, fine),
        lambda: table.insert(fine, unfit),
        lambda: table.accumulate(unfit, fine),
        lambda: table.accumulate(fine, unfit),
        lambda: table.lookup(fine, default=unfit),
        lambda: KeyValueTensorInitializer(unfit, fine, dtype, dtype),
    ):
        with pytest.raises(InvalidArgumentError, match=rf"\[1\] is .*, which {dtype} cannot hold"):
            change()
    assert len(table) == 0


@forms
@limits
def test_it_is_a_miss_in_a_lookup(form, dtype, large):
    table = MutableHashTable(dtype, mk.int64, -1)
    table[[np.inf, -np.inf, 0.0, 0.1]] = [1, 2, 3, 4]
    keys = form([large, np.inf, -large, 0.1])
    assert table[keys].tolist() == [-1, 1, -1, 4]
    assert table.contains(keys).tolist() == [False, True, False, True]
    assert large not in table
    table.remove(form([large, -large]))
    assert len(table) == 4


def test_beside_nulls_and_integers_that_would_round():
    table = StaticHashTable(KeyValueTensorInitializer([np.inf, 2048], [1, 2], mk.float16), -1)
    assert table[[1e9, None, 2049, 2048, np.inf]].tolist() == [-1, -1, -1, 2, 1]
    assert table[[1e9, 2049, 2048]].tolist() == [-1, -1, 2]


def test_the_largest_number_that_rounds_to_a_finite_one_is_taken():
    assert MutableHashTable(mk.int64, mk.float16, 65519.0)[0] == 65504
    with pytest.raises(InvalidArgumentError, match="cannot hold"):
        MutableHashTable(mk.int64, mk.float16, 65520.0)


@pytest.mark.parametrize("number", [1e39, 1e39j, complex(np.inf, 1e39)])
def test_complex_values(number):
    with pytest.raises(InvalidArgumentError, match="complex64 cannot hold"):
        MutableHashTable(mk.int64, mk.complex64, 0).insert([1], [number])


def test_embeddings():
    embedding = mk.Embedding(1, mk.float16, optimizer=mk.optimizers.SGD(1))
    embedding.assign([np.inf], [[5.0]])
    assert embedding[[1e9]].tolist() == [[0]]
    for change in (
        lambda: embedding([1e9]),
        lambda: embedding.assign([1.0], [[1e39]]),
        lambda: embedding([1.0], row_splits=[0, 1], weights=[1e39]),
        lambda: embedding.apply_gradients(mk.SparseGradient([np.inf], [[1e39]])),
    ):
        with pytest.raises(InvalidArgumentError, match="cannot hold"):
            change()
    assert [part.tolist() for part in embedding.export()] == [[np.inf], [[5]]]


def test_tensors_and_ops():
    assert mk.constant([1e39, 0.5]).numpy().tolist() == [1e39, 0.5]
    with pytest.raises(InvalidArgumentError, match="do not convert to float16"):
        mk.constant(70000.0, mk.float16)
    table = mk.raw_ops.AnonymousMutableHashTable(mk.float16, mk.int32)
    with pytest.raises(InvalidArgumentError, match="half"):
        mk.raw_ops.LookupTableInsertV2(table, [70000.0], [1])
