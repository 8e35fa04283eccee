"""SparseSlice and its gradient against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mapkit as mk
from mapkit import raw_ops as ops

NUMBERS = ["int8", "float16", "float32", "uint64", "complex64", "complex128"]  # every item size
LARGEST = 2**63 - 1


def naive_slice(indices, shape, start, size):
    """The positions of the kept entries, their new indices, and the new shape."""
    kept, shifted = [], []
    for position, index in enumerate(indices):
        offsets = [i - first for i, first in zip(index, start, strict=True)]
        if all(0 <= offset < n for offset, n in zip(offsets, size, strict=True)):
            kept.append(position)
            shifted.append(offsets)
    windows = zip(shape, start, size, strict=True)
    return kept, shifted, [max(0, min(first + n, limit) - first) for limit, first, n in windows]


def naive_gradient(gradients, inputs, start, outputs):
    """None if some output row finds no partner."""
    result, used = [], 0
    for index in inputs:
        shifted = [i - first for i, first in zip(index, start, strict=True)]
        is_paired = used < len(outputs) and shifted == outputs[used]
        result.append(gradients[used] if is_paired else 0)
        used += is_paired
    return result if used == len(outputs) else None


def matrix(rows, rank):
    return np.array(rows, np.int64).reshape(len(rows), rank)


def distinct_values(count, dtype):
    if dtype == "string":
        return np.array([b"%d\0" % n for n in range(count)], object)
    numbers = np.arange(1, count + 1)
    if dtype == "bool":
        return numbers % 3 == 0
    return (numbers * (1 - 2j) if "complex" in dtype else numbers).astype(dtype)


@st.composite
def slices(draw):
    rank = draw(st.integers(0, 5))

    def vector(usual, *extremes):
        return draw(
            st.lists(st.sampled_from([*usual, *usual, *extremes]), min_size=rank, max_size=rank)
        )

    shape = vector(range(1, 6), LARGEST)
    # The entries are kept 64 to a word.
    count = draw(st.integers(0, 10) | st.sampled_from([63, 64, 65, 128, 200]))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    indices = (rng.integers(-2, 4, (count, rank)) % np.array(shape, np.int64)).tolist()
    start = vector([0, 0, 0, 1, 1, 2, -1, -2], 6, LARGEST - 1, -LARGEST - 1)
    return indices, shape, start, vector([3, 4, 9, 2, 1], 0, LARGEST)


@settings(max_examples=150)
@given(slices())
def test_slice(case):
    indices, shape, start, size = case
    kept, shifted, new_shape = naive_slice(indices, shape, start, size)
    for dtype in [*NUMBERS, "bool", "string"]:
        values = distinct_values(len(indices), dtype)
        result = ops.SparseSlice(matrix(indices, len(shape)), values, shape, start, size)
        assert result.output_indices.shape == (len(kept), len(shape))
        assert result.output_indices.numpy().tolist() == shifted
        assert result.output_values.dtype == getattr(mk, dtype)
        assert result.output_values.numpy().tolist() == values[kept].tolist()
        assert result.output_shape.numpy().tolist() == new_shape


@settings(max_examples=150)
@given(slices())
def test_gradient_returns_to_the_kept_entries(case):
    indices, shape, start, size = case
    kept, shifted, _ = naive_slice(indices, shape, start, size)
    rank = len(shape)
    for dtype in NUMBERS:
        gradients, expected = distinct_values(len(kept), dtype), np.zeros(len(indices), dtype)
        expected[kept] = gradients
        result = ops.SparseSliceGrad(gradients, matrix(indices, rank), start, matrix(shifted, rank))
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)


@given(st.data(), st.integers(1, 3))
def test_gradient_for_any_output_rows(data, rank):
    index = st.lists(st.integers(0, 1), min_size=rank, max_size=rank)
    inputs, start = data.draw(st.lists(index, min_size=3)), data.draw(index)
    outputs = data.draw(st.lists(index, max_size=3))
    gradients = [1.5, np.inf, -2.0][: len(outputs)]
    arguments = gradients, inputs, start, matrix(outputs, rank)
    expected = naive_gradient(gradients, inputs, start, outputs)
    if expected is None:
        with pytest.raises(mk.errors.InternalError, match="aren't all propagated"):
            ops.SparseSliceGrad(*arguments)
    else:
        assert ops.SparseSliceGrad(*arguments).numpy().tolist() == expected


@pytest.mark.parametrize(
    ("rank", "dtype"),
    [(2, "float32"), (2, "float64"), (2, "int8"), (3, "int32"), (1, "complex128")],
)
def test_many_chunks_on_any_number_of_threads(rank, dtype):
    count = 270_001  # enough for 4 threads
    indices = np.random.default_rng(rank).integers(100, size=(count, rank))
    indices[20_000:60_000] = 0  # whole chunks with nothing kept
    indices[100_000:140_000] = 50  # and with everything kept
    values = distinct_values(count, dtype)
    inside = ((indices >= 10) & (indices < 80)).all(axis=1)
    for threads in [1, 2, 4]:
        mk.set_num_threads(threads)
        kept, kept_values, _ = ops.SparseSlice(
            indices, values, *np.outer([100, 10, 70], [1] * rank)
        )
        np.testing.assert_array_equal(kept.numpy(), indices[inside] - 10, strict=True)
        np.testing.assert_array_equal(kept_values.numpy(), values[inside], strict=True)
    gradient = ops.SparseSliceGrad(kept_values, indices, [10] * rank, kept)
    np.testing.assert_array_equal(gradient.numpy(), np.where(inside, values, 0), strict=True)


@pytest.mark.parametrize("row", [0, 63, 16_384, 199_998])
@pytest.mark.parametrize("bad", [-1, 9, -(2**63)])
def test_the_first_index_out_of_bounds_is_named_wherever_it_is(row, bad):
    mk.set_num_threads(3)
    indices = np.ones((200_000, 2), np.int64)
    indices[[row, -1], 1] = bad
    with pytest.raises(mk.errors.InvalidArgumentError, match=rf"indices\[{row}\] = \[1,{bad}\] is"):
        ops.SparseSlice(indices, np.zeros(200_000), [9, 9], [0, 0], [1, 1])


def test_results_share_no_memory_with_the_inputs():
    indices, values, shape = np.array([[0], [1]]), np.array([1.0, 2.0]), np.array([2])
    results = [
        *ops.SparseSlice(indices, values, shape, [0], shape),
        ops.SparseSliceGrad(values, indices, [0], indices),
    ]
    indices[:] = values[:] = shape[:] = 7
    assert [result.numpy().tolist() for result in results] == [[[0], [1]], [1, 2], [2], [1, 2]]


@pytest.mark.parametrize("order", ["sorted", "duplicated", "locally shuffled", "shuffled"])
def test_gradient_chunks_give_the_plain_walk(order):
    rng = np.random.default_rng(1)
    rows = np.sort(rng.integers(0, 50 if order == "duplicated" else 10**9, 600_000))
    if order == "locally shuffled":
        rows = rng.permuted(rows.reshape(-1, 1000), axis=1).ravel()
    elif order == "shuffled":
        rng.shuffle(rows)
    outputs = rows[rng.random(len(rows)) < 0.5] - 7
    gradients = np.arange(1.0, len(outputs) + 1)
    expected, used, waiting = [], 0, [*(outputs + 7).tolist(), None]
    for row in rows.tolist():
        used += (is_paired := row == waiting[used])
        expected.append(used * is_paired)
    for threads in (1, 2):
        mk.set_num_threads(threads)
        found = mk.raw_ops.SparseSliceGrad(gradients, rows[:, None], [7], outputs[:, None])
        assert found.numpy().tolist() == expected
