"""Sums, products, the softmax and masks, against dense NumPy, SciPy and finite differences."""

import contextlib
import operator

import ml_dtypes
import numpy as np
import pytest
from common import finite_differences
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threads import repeating

import mapkit as mk
from mapkit import raw_ops, sparse
from mapkit.errors import InvalidArgumentError, OpError

each = pytest.mark.parametrize
OPERATORS = [operator.add, operator.sub, operator.mul]
A, B = sparse.from_dense([[1, 0], [2, 3]]), sparse.from_dense([[4, 5], [0, 6]])
WORDS = A.with_values(["a", "b", "c"])
PLACES = [[1, 2], [0, 1], [1, 0], [1, 2], [0, 0]], [[1, 2], [0, 2], [0, 1], [0, 1], [1, 1]]


@st.composite
def operands(draw):
    """Two tensors of one shape. Each may be unsorted and have repeats."""
    shape = draw(st.lists(st.integers(0, 3), max_size=3))
    places, found = list(np.ndindex(*shape)), []
    for _ in range(2):
        chosen = draw(st.lists(st.sampled_from(places), max_size=9)) if places else []
        chosen = sorted(set(chosen)) if draw(st.booleans()) else chosen
        dtype = draw(st.sampled_from(["i1", "u1", "i8", "f2", "f4", "f8", "c8", "c16"]))
        values = np.array([draw(st.integers(0, 5)) for _ in chosen], dtype)
        indices = np.array(chosen, np.int64).reshape(len(chosen), len(shape))
        found.append(mk.SparseTensor(indices, values, np.array(shape, np.int64)))
    return found


def places_of(sp):
    return list(map(tuple, sp.indices.numpy().tolist()))


def test_a_product_stays_sparse():
    assert (A * B).to_dense().numpy().tolist() == [[4, 0], [0, 18]]
    assert places_of(A * B) == [(0, 0), (1, 1)]
    huge = mk.SparseTensor([[2**62, 5], [1, 2**62]], [np.inf, 2], [2**63 - 1] * 2)
    assert (huge * sparse.retain(huge, [False, True])).values.numpy().tolist() == [4]


@given(operands(), st.sampled_from(OPERATORS))
def test_operators_equal_numpy(pair, function):
    a, b = pair
    found = function(a, b)
    expected = function(a.to_dense().numpy(), b.to_dense().numpy())
    assert_array_equal(found.to_dense().numpy(), expected, strict=True)
    combine = operator.and_ if function is operator.mul else operator.or_
    assert places_of(found) == sorted(combine(set(places_of(a)), set(places_of(b))))


def test_bools_and_bfloat16():
    flags = mk.SparseTensor([[0, 0], [0, 0], [1, 0]], [True, True, False], [2, 2])
    assert (flags + flags).values.numpy().tolist() == [True, False]
    assert (flags * B).values.numpy().tolist() == [4]
    halves = A.with_values(np.array([1, 2, 3], ml_dtypes.bfloat16))
    for function in OPERATORS:
        expected = function(*[halves.to_dense().numpy()] * 2)
        assert_array_equal(function(halves, halves).to_dense().numpy(), expected, strict=True)


def test_an_entry_of_one_term_keeps_its_bits():
    zero, other = mk.SparseTensor([[0]], [-0.0], [2]), mk.SparseTensor([[1]], [-0.0], [2])
    assert np.signbit((zero + other).values.numpy()).all()


@each("counts", [(90_000, 70_000), (300, 150_000), (150_000, 0)])
@each("shape", [(600, 500), (30, 100, 100)])
def test_a_sum_of_many_pieces(counts, shape):
    rng, arrays = np.random.default_rng(0), np.zeros((2, 300_000), np.float32)
    for array, count in zip(arrays, counts, strict=True):
        array[rng.choice(len(array), count, replace=False)] = rng.integers(1, 9, count)
    a, b = (sparse.from_dense(array.reshape(shape)) for array in arrays)
    expected = np.where(arrays.all(0) & (arrays.sum(0) < 6), 0, arrays.sum(0)).reshape(shape)
    found = sparse.add(a, b, threshold=6)
    assert_array_equal(found.indices.numpy(), np.argwhere(expected))
    assert_array_equal(found.values.numpy(), expected[expected != 0])


@each("place", [1, 8191, 8192, 8193, 19_999])
@each("step", [0, -1])
def test_one_entry_out_of_order_is_noticed(place, step):
    indices, ones = 2 * np.arange(1, 20_001), np.ones(20_000)
    other = mk.SparseTensor(indices[::3, None], ones[::3], [50_000])
    indices[place] = indices[place - 1] + step
    odd = mk.SparseTensor(indices[:, None], ones, [50_000])
    for total in (odd + other, other + odd):
        assert_array_equal(sparse.to_dense(total), odd.to_dense() + other.to_dense())


@each(
    "values, threshold, kept",
    [
        (np.array([2, -2, 3], np.int8), 2.5, [3]),
        (np.array([-128, 127], np.int8), 128, [-128]),
        (np.array([2**63, 2**63 + 1], np.uint64), 2**63 + 1, [2**63 + 1]),
        (np.array([1, 200], np.uint8), np.inf, []),
        (np.array([1, 2], np.float16), 1.0001, [2]),
        (np.array([0, 1], np.float32), np.nan, [0, 1]),
    ],
)
def test_a_threshold_is_compared_exactly(values, threshold, kept):
    sp = mk.SparseTensor(np.arange(len(values))[:, None], values, [3])
    assert sparse.add(sp, sp * 0, threshold).values.numpy().tolist() == kept


def test_a_dense_term_gives_a_dense_sum():
    dense = [[10, 20], [30, 40]]
    for total in (sparse.add(A, dense), sparse.add(dense, A)):
        assert total.numpy().tolist() == [[11, 20], [32, 43]]


@given(operands())
def test_softmax_equals_the_dense_one_with_gaps_masked(pair):
    sp = pair[0].with_values(pair[0].values.numpy().real.astype(np.float64))
    sp = sparse.reshape(sp, (1, 1, *sp.shape))
    is_entry = sp.with_values(np.ones(len(sp.values), bool)).to_dense().numpy()
    expected = mk.softmax(np.where(is_entry, sp.to_dense().numpy(), -np.inf))
    assert_allclose(sparse.to_dense(sparse.softmax(sp)).numpy(), expected.numpy())


def test_masks():
    ids = mk.SparseTensor([[1, 0, 1], [0, 0, 0], [1, 0, 0]], [2, 0, 2], [2, 1, 2])
    assert sparse.to_indicator(ids, 3).numpy().tolist() == [[[1, 0, 0]], [[0, 0, 1]]]
    assert places_of(sparse.retain(ids, [True, True, False])) == [(1, 0, 1), (0, 0, 0)]
    assert sparse.retain(WORDS, [False, True, True]).values.numpy().tolist() == [b"b", b"c"]
    assert sparse.retain(A[:0], []).shape == (0, 2)


@each(
    "function",
    [
        *OPERATORS,
        lambda a, b: a * a - a,
        lambda a, b: sparse.add(a, b, threshold=2.9),
        lambda a, b: sparse.from_dense(sparse.add(a, b.to_dense())),
        lambda a, b: sparse.softmax(a) * b,
        lambda a, b: sparse.retain(a, [True, False, True, True, False]),
        lambda a, b: a.with_values(raw_ops.SparseSoftmax(a.indices, a.values, a.dense_shape)),
    ],
)
def test_gradients_to_second_order(function):
    point, direction = np.linspace(0.3, 1.9, 10), np.cos(np.arange(10))

    def loss(x):
        a, b = (mk.SparseTensor(PLACES[n], x[5 * n : 5 * n + 5], [2, 3]) for n in range(2))
        return np.sum(np.sin(function(a, b).to_dense() * np.arange(1, 7).reshape(2, 3) / 4))

    def gradient(x, of=loss):
        with mk.GradientTape() as tape:
            tape.watch(x := x if isinstance(x, mk.Tensor) else mk.constant(x))
            result = of(x)
        return tape.gradient(result, x)

    assert_allclose(gradient(point), finite_differences(lambda x: float(loss(x)), point), atol=1e-6)
    expected = finite_differences(lambda x: float(gradient(x) @ direction), point)
    assert_allclose(gradient(point, lambda x: gradient(x) @ direction), expected, atol=1e-5)


@each("shape", [[3, 4], mk.TensorSpec([2], mk.int64)])
@each(
    "function",
    [
        *OPERATORS,
        sparse.add,
        lambda a, b: a * b.with_values(mk.TensorSpec([None], mk.float16)),
        lambda a, b: sparse.add(a, mk.TensorSpec([None, None], mk.float32)),
        lambda a, b: sparse.softmax(a),
        lambda a, b: sparse.retain(a, mk.TensorSpec([None], bool)),
    ],
)
def test_static_shapes(function, shape):
    def dense():
        sp = mk.SparseTensor(mk.TensorSpec([7, 2], mk.int64), mk.TensorSpec([7], mk.float32), shape)
        result = function(sp, sp)
        return result.to_dense() if isinstance(result, mk.SparseTensor) else result

    sizes = shape if isinstance(shape, list) else [None, None]
    assert mk.eval_shape(dense) == mk.TensorSpec(sizes, mk.float32)
    assert mk.eval_shape(sparse.to_indicator, A, 9) == mk.TensorSpec([2, 9], bool)


@each(
    "call, error, cause",
    [
        (lambda: A + 1, TypeError, "to_dense"),
        (lambda: A - np.eye(2), TypeError, "to_dense"),
        (lambda: mk.constant([1]) - A, TypeError, "to_dense"),
        (lambda: A + B[1:], InvalidArgumentError, r"\(2, 2\) \+ \(1, 2\)"),
        (lambda: A * WORDS, TypeError, "does not apply"),
        (lambda: operator.sub(*[sparse.from_dense([True])] * 2), TypeError, "bools"),
        (lambda: sparse.add(A, B[1:]), InvalidArgumentError, "got 2 and 1 for dimension 0"),
        (lambda: sparse.add(A, B * 0.5), InvalidArgumentError, "is a double tensor"),
        (lambda: sparse.add(A, B, [1]), InvalidArgumentError, "must be a scalar"),
        (lambda: sparse.add(A, [1, 2]), InvalidArgumentError, "to broadcast"),
        (lambda: sparse.add(A, np.eye(2) / 2), InvalidArgumentError, "one dtype"),
        (lambda: sparse.add(A, B.to_scipy()), TypeError, "from_scipy"),
        (lambda: sparse.add([1], [2]), TypeError, "Expected a SparseTensor"),
        (lambda: sparse.softmax(A), InvalidArgumentError, "allowed values"),
        (lambda: sparse.softmax(sparse.from_dense([1.0])), InvalidArgumentError, "rank >= 2"),
        (lambda: sparse.retain(A, [True]), InvalidArgumentError, "a bool for each entry"),
        (lambda: sparse.retain(A, np.arange(3)), InvalidArgumentError, "a bool for each entry"),
        (lambda: sparse.to_indicator(A, 3), InvalidArgumentError, r"id 3, not in \[0, 3\)"),
        (lambda: sparse.to_indicator(A, -1), InvalidArgumentError, "at least 0"),
        (lambda: sparse.to_indicator(A * 0.5, 9), InvalidArgumentError, "integer ids"),
        (lambda: sparse.to_indicator(A, 2**61), MemoryError, "SparseToDense"),
    ],
)
def test_wrong_calls(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_indices_that_another_thread_overwrites():
    count = 40_000
    valid = np.stack(np.divmod(np.arange(count), 8), axis=1)
    indices, values, shape = valid.copy(), np.ones(count, np.float32), [count, 8]

    def overwrite(turn):
        indices[:] = [valid, valid, valid[::-1], valid, -1, valid, 2**62][turn % 7]

    calls = [
        lambda: raw_ops.SparseAdd(indices, values, shape, valid, values, shape, 0)[1],
        lambda: raw_ops.SparseAddGrad(values, indices, valid, indices)[0],
        lambda: raw_ops.SparseSoftmax(indices, values, shape),
    ]
    with repeating(overwrite):
        for call in calls * 15:
            with contextlib.suppress(OpError):
                assert 0 <= call().numpy().sum() <= 2 * count


@each("function", [operator.mul, operator.truediv])
@each("scalar", [2, 0.5, 0, np.inf, np.int64(2), np.float64(2), mk.constant(np.inf)])
@each(
    "values",
    [
        np.array([True, False, True]),
        np.int8([100, 1, 100]),
        np.int64([2, 1, -1]),
        np.float16([40_000, 1, -39_008]),
        np.float32([2, 1, -1]),
        np.float32([3e38, 1, -3e38]),
        np.array([3e38, 1, -3e38], ml_dtypes.bfloat16),
    ],
)
def test_scaling_treats_repeats_as_their_sum(function, scalar, values):
    sp = mk.SparseTensor([[1], [0], [1]], values, [2])
    with np.errstate(all="ignore"):
        found, expected = function(sp, scalar).to_dense(), function(sp.to_dense(), scalar)
        assert found.dtype == expected.dtype
        assert_array_equal(found.numpy().astype(float), expected.numpy().astype(float))


def test_scaling_keeps_the_entries_where_it_can():
    repeated = mk.SparseTensor([[1], [0], [1]], [2, 4, 6], [2])
    assert (repeated * 2).values.numpy().tolist() == [4, 8, 12]
    assert (repeated / 2 * 3).values.numpy().tolist() == [3, 6, 9]
    unsorted = mk.SparseTensor([[1], [0]], [True, False], [2])
    assert (unsorted * 2).values.numpy().tolist() == [2, 0]


def test_gradients_flow_through_summed_repeats():
    sp = mk.SparseTensor([[1], [0], [1]], np.float16([2, 4, 6]), [2])
    scale = mk.constant(3.0)
    with mk.GradientTape() as tape:
        tape.watch([sp.values, scale])
        total = np.sum((sp * scale).to_dense())
    of_values, of_scale = tape.gradient(total, [sp.values, scale])
    assert of_values.numpy().tolist() == [3, 3, 3] and of_scale.item() == 12


@each("values, product", [([True, True], 2), (np.int8([100, 100]), -112)])
def test_a_product_sums_repeats_before_it_promotes_them(values, product):
    sp = mk.SparseTensor([[0, 0], [0, 0]], values, [1, 1])
    assert (sp @ np.array([2])).item() == (np.array([2]) @ sp).item() == product


def test_a_batch_of_no_ids_needs_no_dtype():
    ids = mk.SparseTensor([], [], [2, 3])
    assert sparse.to_indicator(ids, 1).numpy().tolist() == [[False], [False]]
    assert sparse.embedding_lookup_sparse([[7.0]], ids, ids).numpy().tolist() == [[0], [0]]
    pooled = sparse.safe_embedding_lookup_sparse([[7.0]], ids, default_id=0)
    assert pooled.numpy().tolist() == [[7], [7]]
    for cross in (sparse.cross, sparse.cross_hashed):
        for empty in (ids, mk.ragged([[], []])):
            assert cross([empty, [[1], [2]]]).shape == (2, 0)
