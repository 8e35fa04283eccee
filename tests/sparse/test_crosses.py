"""`mk.sparse.cross` and `cross_hashed`. The conformance suite covers their ops."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

TAGS = [["a", "b"], [], ["c"]]
SPARSE = mk.SparseTensor([[0, 0], [0, 5], [2, 1]], ["a", "b", "c"], [3, 6])


@pytest.mark.parametrize("tags", [SPARSE, mk.ragged(TAGS), pa.array(TAGS), pd.Series(TAGS)])
@pytest.mark.parametrize("make", [list, np.int8, pd.DataFrame, lambda x: mk.constant(x, mk.int32)])
def test_inputs_in_any_form(tags, make):
    crossed = mk.sparse.cross([make([[1], [2], [3]]), tags], separator="+")
    assert crossed.to_dense().numpy().tolist() == [[b"a+1", b"b+1"], [b"", b""], [b"c+3", b""]]


def test_the_buckets_of_keras():
    inputs = [[["ash"], ["elm"], ["ash"]], [[1], [2], [3]]]
    for key in (None, 0, 0xDECAFCAFFE):
        assert mk.sparse.cross_hashed(inputs, 1000, key).values.numpy().tolist() == [672, 186, 103]


@pytest.mark.parametrize(
    "inputs", [[[[0.5]]], [[[1]], [[1], [2]]], [["a", "b"]], [[["a"], [None]]], [[[2**63]]]]
)
def test_bad_inputs(inputs):
    with pytest.raises(InvalidArgumentError):
        mk.sparse.cross_hashed(inputs)


@pytest.mark.parametrize("count", [5, 7])
def test_too_many_crosses_are_refused(count):
    inputs = [np.zeros((1, 1000), np.int64)] * count
    with pytest.raises(ResourceExhaustedError):
        mk.sparse.cross_hashed(inputs)
    assert mk.sparse.cross_hashed([*inputs, mk.ragged([[]])]).shape == (1, 0)


def test_static_shapes():
    spec = mk.TensorSpec([8, 2], mk.string)
    assert mk.eval_shape(lambda x: mk.sparse.cross_hashed([x, x]).values, spec).shape == (None,)
