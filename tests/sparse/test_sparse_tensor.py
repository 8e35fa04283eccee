"""mk.sparse against dense NumPy, SciPy and finite differences."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from common import finite_differences, run_python
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError
from mapkit.sparse import SparseTensor, gather_rows

SMALL = SparseTensor([[0, 0], [1, 2], [2, 1]], [1.0, 2.0, 3.0], [3, 4])
SCALAR = SparseTensor(np.zeros((2, 0), np.int64), [1.0, 2.0], [])
BOUNDS = st.none() | st.integers(-6, 6) | st.sampled_from([-(2**70), 2**70])


@st.composite
def sparse_tensors(draw, least_rank=0):
    shape = draw(st.lists(st.integers(0, 4), min_size=least_rank, max_size=3))
    places = list(np.ndindex(*shape))
    chosen = draw(st.lists(st.sampled_from(places), max_size=12)) if places else []
    if draw(st.booleans()):
        chosen.sort(key=lambda place: place[:1])
    indices = np.array(chosen, np.int64).reshape(len(chosen), len(shape))
    return SparseTensor(indices, 2.0 ** np.arange(len(chosen)), shape)


def dense(sp):
    array = np.zeros(sp.shape, sp.dtype)
    for index, value in zip(sp.indices.numpy(), sp.values.numpy(), strict=True):
        array[tuple(index)] += value
    return array


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@given(sparse_tensors())
def test_to_dense_sums_duplicates(sp):
    assert_same(sp.to_dense().numpy(), dense(sp))


@given(sparse_tensors(), st.data())
def test_windows_of_windows_follow_numpy(sp, data):
    array = dense(sp)
    for _ in range(2):
        index = tuple(data.draw(st.lists(st.builds(slice, BOUNDS, BOUNDS), max_size=array.ndim)))
        sp, array = sp[index], array[(*index, ...)]
        assert_same(dense(sp), array)


@given(sparse_tensors(), st.data())
def test_slice_is_the_raw_op(sp, data):
    def vector(numbers):
        return [data.draw(numbers) for _ in sp.shape]

    start = vector(st.integers(-3, 5) | st.sampled_from([-(2**63), 2**63 - 1]))
    size = vector(st.integers(0, 6) | st.just(2**63 - 1))
    window = mk.sparse.slice(sp, start, size)
    expected = mk.raw_ops.SparseSlice(sp.indices, sp.values, sp.dense_shape, start, size)
    found = window.indices, window.values, window.dense_shape
    for part, expected_part in zip(found, expected, strict=True):
        assert_same(part.numpy(), expected_part.numpy())


@given(sparse_tensors(least_rank=1), st.data())
def test_gather_rows_follows_numpy(sp, data):
    rows = data.draw(st.lists(st.integers(0, sp.shape[0] - 1), max_size=8)) if sp.shape[0] else []
    gathered = gather_rows(sp, rows)
    assert_same(dense(gathered), dense(sp)[rows])
    assert_same(dense(gathered[1:3]), dense(sp)[rows][1:3])


def test_empty_lists_make_a_tensor_of_zeros():
    sp = SparseTensor([], [], [1, 2])
    assert sp.indices.shape == (0, 2) and sp.to_dense().numpy().tolist() == [[0, 0]]


def test_strings_and_bools():
    indices = [[0], [2], [2]]
    words = SparseTensor(indices, ["a", "b", "c\0"], [4])
    assert words.to_dense().numpy().tolist() == [b"a", b"", b"bc\0", b""]
    assert gather_rows(words[1:], [1, 0]).to_dense().numpy().tolist() == [b"bc\0", b""]
    assert SparseTensor(SCALAR.indices, ["a", "b"], []).to_dense().item() == b"ab"
    flags = SparseTensor(indices, [False, True, True], [4])
    assert_same(flags.to_dense().numpy(), np.array([False, False, True, False]))


def test_is_an_immutable_copy():
    indices, values, shape = np.array([[0], [1]]), np.array([1.0, 2.0]), np.array([2])
    sp = SparseTensor(indices, values, shape)
    indices[:], values[:], shape[:] = 9, 9, 9
    sp.to_scipy().data[:] = 9
    assert_same(dense(sp), np.array([1.0, 2.0]))
    assert not sp.indices.numpy().flags.writeable
    with pytest.raises(AttributeError):
        sp.indices = indices


def test_repr_and_pickle():
    assert repr(SMALL) == "SparseTensor(shape=(3, 4), dtype=float32, entries=3)"
    assert_same(dense(pickle.loads(pickle.dumps(SMALL))[1:]), dense(SMALL)[1:])


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil", "dok", "bsr", "dia"])
def test_scipy_both_ways(layout, kind):
    array = dense(SMALL)
    sp = SparseTensor.from_scipy(getattr(scipy.sparse, f"{layout}_{kind}")(array))
    assert_same(dense(sp), array)
    assert_same(sp[1:, 1:].to_scipy().toarray(), array[1:, 1:])


@given(sparse_tensors(least_rank=1))
def test_scipy_in_any_rank(sp):
    assert_same(dense(SparseTensor.from_scipy(sp.to_scipy())), dense(sp))


def test_scipy_is_imported_only_when_used():
    code = (
        "import sys, mapkit as mk; mk.sparse.SparseTensor([[0]], [1], [2])[:1].to_dense(); "
        "assert 'scipy' not in sys.modules"
    )
    run_python(code)


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize(
    "transform",
    [
        lambda sp: sp,
        lambda sp: sp[1:3, 1:],
        lambda sp: sp[2:2],
        lambda sp: mk.sparse.slice(sp, [-1, 1], [4, 9]),
        lambda sp: gather_rows(sp, [2, 0, 2, 3]),
        lambda sp: gather_rows(sp[1:], [1, 1, 0])[1:, :2],
    ],
)
def test_gradients_to_second_order(transform, is_sorted):
    indices = [[2, 1], [0, 0], [1, 2], [2, 1], [3, 0], [1, 1], [2, 0]]
    indices = sorted(indices) if is_sorted else indices
    point, direction = np.random.default_rng(0).normal(size=(2, len(indices)))

    def loss(values):
        array = transform(SparseTensor(indices, values, [4, 3])).to_dense()
        return np.sum(array**3 * np.arange(1, array.size + 1).reshape(array.shape))

    def gradient(values):
        values = mk.constant(values)
        with mk.GradientTape() as tape:
            tape.watch(values)
            total = loss(values)
        return tape.gradient(total, values)

    expected = finite_differences(lambda values: float(loss(values)), point)
    np.testing.assert_allclose(gradient(point).numpy(), expected, atol=1e-6)

    values = mk.constant(point)
    with mk.GradientTape() as tape:
        tape.watch(values)
        slope = gradient(values) @ direction
    expected = finite_differences(lambda values: gradient(values).numpy() @ direction, point)
    np.testing.assert_allclose(tape.gradient(slope, values).numpy(), expected, atol=1e-6)


def test_gradient_of_a_scalar():
    with mk.GradientTape() as tape:
        tape.watch(SCALAR.values)
        square = SCALAR[()].to_dense() ** 2
    assert tape.gradient(square, SCALAR.values).numpy().tolist() == [6, 6]


def test_sorted_rows_are_found_without_reading_the_rest():
    count = 400_000
    sp = SparseTensor(np.stack(np.divmod(np.arange(count), 4), 1), np.ones(count), [count, 4])
    sp[:1], gather_rows(sp, [0])  # whatever is imported on first use
    sp = sp[1:]
    sp.indices._array[[0, -1], 1] = -1  # a scan of every entry would refuse these
    tracemalloc.start()
    try:
        window, gathered = sp[500:510], gather_rows(sp, np.array([7, 9], np.uint64))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(window.values), len(gathered.values)) == (40, 8)
    assert peak < count // 10


def test_huge_shapes_are_sliced_exactly():
    top = 2**63 - 1
    sp = SparseTensor([[top - 2, 0], [top - 1, top - 1]], [1, 2], [top, top])
    assert sp[-1:, -2:].to_dense().numpy().tolist() == [[0, 2]]
    assert gather_rows(sp, [top - 2]).values.numpy().tolist() == [1]


@pytest.mark.parametrize("value", [1.0, "a"])
@pytest.mark.parametrize("side", [2**29, 2**62])
def test_huge_dense_shapes_are_refused(side, value):
    with pytest.raises(ResourceExhaustedError, match="too large"):
        SparseTensor([[0, 0]], [value], [side, side]).to_dense()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SparseTensor([0], [1], [3]), InvalidArgumentError, "indices must be rank 2"),
        (lambda: SparseTensor([[0]], [1], 3), InvalidArgumentError, "shape must be rank 1"),
        (lambda: SparseTensor([[0]], [1, 2], [3]), InvalidArgumentError, "do not match"),
        (lambda: SparseTensor([[3]], [1], [3]), InvalidArgumentError, "out of bounds"),
        (lambda: SparseTensor([[-1]], [1], [3]), InvalidArgumentError, "out of bounds"),
        (lambda: SparseTensor([[0]], [1], [-3]), InvalidArgumentError, "non-negative"),
        (lambda: SparseTensor([[0.5]], [1], [3]), InvalidArgumentError, "int64"),
        (lambda: SMALL[::2], InvalidArgumentError, "steps of 1"),
        (lambda: SMALL[:, ::-1], InvalidArgumentError, "steps of 1"),
        (lambda: SMALL[0], TypeError, "only slices, not int"),
        (lambda: SMALL[[0, 1]], TypeError, "gather_rows"),
        (lambda: SMALL[0.5:], TypeError, "slice indices"),
        (lambda: SMALL[:, :, :], IndexError, "Too many slices"),
        (lambda: mk.sparse.slice(SMALL, [], []), InvalidArgumentError, "length 2"),
        (lambda: mk.sparse.slice(SMALL, 0, [1, 1]), InvalidArgumentError, "vector"),
        (lambda: mk.sparse.slice(SMALL, ["a", "b"], [1, 1]), InvalidArgumentError, "int64"),
        (lambda: mk.sparse.slice(SMALL, [0, 0], [-1, 1]), InvalidArgumentError, "non-negative"),
        (lambda: mk.sparse.slice(np.eye(2), [0, 0], [1, 1]), TypeError, "not ndarray"),
        (lambda: gather_rows(SMALL, [0, 3]), InvalidArgumentError, r"rows\[1\] = 3 is not in"),
        (lambda: gather_rows(SMALL, [-1]), InvalidArgumentError, r"-1 is not in \[0, 3\)"),
        (lambda: gather_rows(SMALL, [2**64 - 1]), InvalidArgumentError, "is not in"),
        (lambda: gather_rows(SMALL, 1), InvalidArgumentError, "vector of integers"),
        (lambda: gather_rows(SMALL, [1.0]), InvalidArgumentError, "vector of integers"),
        (lambda: gather_rows(SMALL, [True, False]), InvalidArgumentError, "vector of integers"),
        (lambda: gather_rows(SCALAR, []), InvalidArgumentError, "no rows"),
        (lambda: SparseTensor.from_scipy(np.eye(2)), TypeError, "not ndarray"),
        (lambda: SCALAR.to_scipy(), InvalidArgumentError, "SciPy holds no"),
        (lambda: SparseTensor([[0]], ["a"], [1]).to_scipy(), InvalidArgumentError, "SciPy holds"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
