"""A size past a limit is refused with an error that says so, and an empty result costs nothing."""

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError


@pytest.mark.parametrize("rows", [[[1]], [["a"], []], [], [np.ones((1, 0))]], ids=str)
def test_padding_to_a_length_that_no_array_has(rows):
    with pytest.raises(ResourceExhaustedError, match=f"{2**62}.* too large for any array"):
        mk.ragged(rows).padded(2**62)


def test_padding_past_the_largest_rank():
    with pytest.raises(InvalidArgumentError, match="rank 65, over the limit of 64"):
        mk.Ragged(np.ones([1] * 64), [0, 1]).padded()


def test_padding_no_rows_takes_no_memory():
    assert mk.ragged([]).padded(2**50).shape == (0, 2**50)


@pytest.mark.parametrize(
    "number", [2**31, -(2**40), np.uint64(2**63), mk.constant(2**31, mk.int64)], ids=repr
)
def test_a_tensor_array_names_its_limit(number):
    array = mk.TensorArray(mk.float32, 0, dynamic_size=True)
    for name, call in [
        ("size", lambda: mk.TensorArray(mk.float32, number)),
        ("index", lambda: array.read(number)),
        ("index", lambda: array.write(number, 1.0)),
        ("indices", lambda: array.gather([number])),
        ("indices", lambda: array.scatter([number], [1.0])),
    ]:
        with pytest.raises(InvalidArgumentError, match=f"{name} .* 2147483647, got {int(number)}$"):
            call()


def test_sizes_past_64_bits():
    for size in (2**70, 10**5000):
        with pytest.raises(InvalidArgumentError, match="limit of 2147483647"):
            mk.TensorArray(mk.float32, size)
    with pytest.raises(InvalidArgumentError, match=f"lengths .* limit of {2**63 - 1}"):
        mk.TensorArray(mk.float32, 1).split([1.0], [2**63])


def test_the_longest_tensor_array():
    assert int(mk.TensorArray(mk.float32, 2**31 - 1).size()) == 2**31 - 1


def test_elements_with_a_size_past_int32():
    declared = mk.TensorArray(mk.int8, 2, element_shape=[2**31, 0])
    written = mk.TensorArray(mk.int8, 2).write(0, np.zeros((2**31, 0), np.int8))
    for array in (declared, written):
        assert array.stack().shape == array.gather([0, 1]).shape == (2, 2**31, 0)
    assert declared.gather([1]).shape == (1, 2**31, 0)
