"""The functions of mk.sparse against dense NumPy, SciPy and finite differences."""

import pickle
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from common import finite_differences, unaligned
from hypothesis import given
from hypothesis import strategies as st
from threads import repeating

import mapkit as mk
from mapkit import raw_ops, sparse
from mapkit.errors import InvalidArgumentError, OpError, ResourceExhaustedError

SMALL = sparse.from_dense([[1, 0, 0], [0, 0, 2], [0, 3, 4]])
SEGMENTS = [sparse.segment_sum, sparse.segment_mean, sparse.segment_sqrt_n]


def same(found, expected):
    found = found.to_dense() if isinstance(found, mk.SparseTensor) else found
    np.testing.assert_array_equal(found.numpy(), expected, strict=True)


def is_in_order(sp):
    return sp.indices.numpy().tolist() == sorted(sp.indices.numpy().tolist())


@st.composite
def pairs(draw):
    """A sparse tensor, unsorted and with repeats; the same as an array; and one of its axes."""
    shape = draw(st.lists(st.integers(0, 4), min_size=1, max_size=3))
    places = list(np.ndindex(*shape))
    chosen = draw(st.lists(st.sampled_from(places), max_size=12)) if places else []
    indices = np.array(chosen, np.int64).reshape(len(chosen), len(shape))
    values, array = 2.0 ** np.arange(len(chosen)), np.zeros(shape)
    np.add.at(array, tuple(indices.T), values)
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    return mk.SparseTensor(indices, values, shape), array, axis


def random_matrix(rows, columns, count, is_sorted, dtype=np.float32):
    rng = np.random.default_rng(0)
    indices = np.stack([rng.integers(rows, size=count), rng.integers(columns, size=count)], 1)
    indices = indices[np.argsort(indices[:, 0])] if is_sorted else indices
    return mk.SparseTensor(indices, rng.integers(1, 4, count).astype(dtype), [rows, columns])


@given(pairs(), st.randoms())
def test_moving_entries_equals_numpy(pair, rng):
    sp, array, axis = pair
    perm = rng.sample(range(array.ndim), array.ndim)
    picks = rng.choices(range(array.shape[axis]), k=3) if array.shape[axis] else []
    ordered = [
        (sparse.reorder(sp), array),
        (sparse.from_dense(array), array),
        (sparse.transpose(sp), array.T),
        (sparse.transpose(sp, perm), array.transpose(perm)),
        (sparse.concat(axis, [sp]), array),
        (sparse.concat(axis, [sp, -sp, sp]), np.concatenate([array, -array, array], axis)),
    ]
    for found, expected in ordered:
        same(found, expected)
        assert is_in_order(found)
    same(sparse.to_dense(sparse.from_dense(array)), array)
    same(sparse.gather(sp, picks, axis), array.take(np.array(picks, int), axis))
    turned = sparse.reshape(sp, array.shape[::-1])
    same(turned, array.reshape(array.shape[::-1]))
    same(turned[1:3], array.reshape(array.shape[::-1])[1:3])
    for count in range(1, array.shape[axis] + 1):
        pieces = zip(sparse.split(sp, count, axis), np.array_split(array, count, axis), strict=True)
        for piece, expected in pieces:
            same(piece, expected)


def test_split_gives_up_to_65536_pieces():
    arguments = 0, [[0]], [1.0], [65537]
    assert len(mk.raw_ops.SparseSplit(*arguments, 65536).output_values) == 65536
    with pytest.raises(mk.errors.InvalidArgumentError, match="at most 65536, got 65537"):
        mk.raw_ops.SparseSplit(*arguments, 65537)


@given(pairs(), st.booleans(), st.booleans())
def test_sums_equal_numpys(pair, keepdims, output_is_sparse):
    sp, array, axis = pair
    for axes in (None, axis, (), (axis,)):
        found = sparse.reduce_sum(sp, axes, keepdims, output_is_sparse)
        assert isinstance(found, mk.SparseTensor) == output_is_sparse
        same(found, np.asarray(array.sum(axes, keepdims=keepdims)))


@given(pairs())
def test_filled_rows(pair):
    sp, array, _ = pair
    filled, was_empty = sparse.fill_empty_rows(sp, -1)
    same(was_empty, ~array.any(axis=tuple(range(1, array.ndim))))
    expected = np.zeros([len(array), *(max(n, min(len(array), 1)) for n in array.shape[1:])])
    expected[tuple(map(slice, array.shape))] = array
    for row in np.flatnonzero(was_empty):
        expected[row, *[0] * (array.ndim - 1)] = -1
    same(filled, expected)
    same(filled[1:], expected[1:])


def test_columns_of_rows():
    found = sparse.gather(sparse.gather(SMALL, [2, 0]), [2, 0], axis=1)
    assert sparse.to_dense(found).numpy().tolist() == [[4, 0], [0, 1]]


def test_concat_may_widen_the_other_axes():
    wide = sparse.concat(0, [SMALL[:1, :1], SMALL[2:]], expand_nonconcat_dims=True)
    assert wide.to_dense().numpy().tolist() == [[1, 0, 0], [0, 3, 4]]


def test_strings_move_too():
    words = sparse.from_dense([["", "b"], ["", ""], ["a", ""]])
    filled = sparse.fill_empty_rows(sparse.transpose(sparse.transpose(words)), "?")[0]
    joined = sparse.concat(1, sparse.split(filled, 2, 1)[::-1])
    assert sparse.to_dense(joined).numpy().tolist() == [[b"b", b""], [b"", b"?"], [b"", b"a"]]


@pytest.mark.parametrize("bits", [1, 12, 33, 62])
def test_sorting_is_stable_for_any_size_of_axis(bits):
    rng = np.random.default_rng(bits)
    indices = rng.choice(rng.integers(2**bits, size=30), (5000, 3))
    found = sparse.reorder(mk.SparseTensor(indices, np.arange(5000), [2**bits] * 3))
    same(found.values, np.lexsort(indices.T[::-1]))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("width", [1, 5, 16, 27])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "c8"])
def test_large_products_equal_scipys(is_sorted, width, dtype):
    sp = random_matrix(300, 200, 150_000, is_sorted, dtype)
    right, left = ((np.arange(n * width) % 7).reshape(n, width).astype(dtype) for n in (200, 300))
    same(sp @ right, sp.to_scipy() @ right)
    same(left.T @ sp, left.T @ sp.to_scipy())


@pytest.mark.usefixtures("probe")
@pytest.mark.parametrize("is_sorted", [False, True])
def test_sums_are_the_same_bits_on_any_number_of_threads(is_sorted):
    rng = np.random.default_rng(1)
    sp = random_matrix(300, 200, 150_000, is_sorted) * 0.1
    dense = rng.random((200, 19), np.float32)
    rows, columns = np.sort(sp.indices.numpy()[:, 0]), sp.indices.numpy()[:, 1]
    results = set()
    for threads in (1, 2, 5):
        mk.set_num_threads(threads)
        product = sp @ dense
        sampled = raw_ops.SampledMatMul(sp.indices, product, dense)
        means = sparse.segment_mean(dense, columns, rows)
        results.add(tuple(each.numpy().tobytes() for each in (product, sampled, means)))
    assert len(results) == 1
    expected = (product.numpy() @ dense.T)[tuple(sp.indices.numpy().T)]
    np.testing.assert_allclose(sampled.numpy(), expected, rtol=1e-5)
    ones = scipy.sparse.coo_array((np.ones(len(rows)), (rows, columns)))
    np.testing.assert_allclose(means.numpy(), ones @ dense / ones.sum(1)[:, None], rtol=1e-5)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("bad", [-1, 300, 2**62])
def test_one_bad_index_among_many_is_named(is_sorted, axis, bad):
    sp = random_matrix(300, 300, 150_000, is_sorted)
    indices = sp.indices.numpy().copy()
    indices[75_000, axis] = bad
    with pytest.raises(InvalidArgumentError, match=rf"\({bad}\) from index\[75000,{axis}\]"):
        raw_ops.SparseTensorDenseMatMul(indices, sp.values, sp.shape, np.ones((300, 16), "f4"))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_are_summed_wide(dtype):
    ones, zeros = np.ones(4096, dtype), np.zeros(4096, np.int64)
    sp = mk.SparseTensor(np.zeros((4096, 2), np.int64), ones, [1, 1])
    for total in (sparse.reduce_sum(sp), sp @ ones[:1], sparse.segment_sum(ones, zeros, zeros)):
        assert (total.dtype, float(total.numpy().ravel()[0])) == (dtype, 4096)
    with mk.GradientTape() as tape:
        tape.watch(sp.values)
        sums = np.cumsum(sp.values)
    assert float(tape.gradient(sums, sp.values).numpy()[0]) == 4096


def test_unaligned_inputs():
    indices, values, dense = map(unaligned, ([[0, 1], [1, 0]], [1.0, 2.0], [[3.0], [4.0]]))
    same(raw_ops.SparseTensorDenseMatMul(indices, values, [2, 2], dense), [[4.0], [6.0]])
    same(sparse.segment_sum(dense, indices[1], indices[0]), [[4.0], [3.0]])


def test_operators_follow_numpy():
    array, vector = SMALL.to_dense().numpy(), np.array([0.5, 1.0, 2.0])
    same(SMALL @ vector, array @ vector)
    same(vector @ SMALL, vector @ array)
    same(mk.constant(array) @ SMALL, array @ array)
    for scaled in (SMALL * 0.5, 0.5 * SMALL, SMALL / 2, np.float64(0.5) * SMALL):
        same(scaled, array * 0.5)
    same(mk.constant(0.5, mk.float64) * SMALL, array * 0.5)
    assert mk.SparseTensor is sparse.SparseTensor
    same(pickle.loads(pickle.dumps(sparse.reorder(SMALL))), array)


@pytest.mark.parametrize("adjoint_a", [False, True])
@pytest.mark.parametrize("adjoint_b", [False, True])
def test_adjoints_with_the_sparse_matrix_on_either_side(adjoint_a, adjoint_b):
    a, b = np.array([[1, 2j], [0, 3 + 1j]]), np.array([[0, 1j], [2 - 1j, 5]])
    expected = (a.conj().T if adjoint_a else a) @ (b.conj().T if adjoint_b else b)
    for factors in ((sparse.from_dense(a), b), (a, sparse.from_dense(b))):
        same(sparse.sparse_dense_matmul(*factors, adjoint_a, adjoint_b), expected)


PATTERN = mk.SparseTensor([[2, 1], [0, 2], [2, 1], [0, 0], [3, 2], [2, 0]], np.ones(6), [4, 3])
ROWS, IDS = [2, 0, 2, 1, 1], [0, 0, 0, 2, 2]
DIFFERENTIABLE = {
    "to_dense": lambda sp, x: sparse.to_dense(sp, x[0, 0], validate_indices=False),
    "from_dense": lambda sp, x: sparse.from_dense(x).values,
    "reorder": lambda sp, x: sparse.reorder(sp).values,
    "reshape": lambda sp, x: sparse.reshape(sp, [2, -1]).to_dense(),
    "transpose": lambda sp, x: sparse.transpose(sp).values,
    "concat": lambda sp, x: sparse.concat(1, [sp, sp * x[0, 0], PATTERN]).values,
    "split": lambda sp, x: sparse.split(sp, 3, 0)[1].values,
    "gather": lambda sp, x: sparse.gather(sp, [1, 1, 0], 1).values,
    "fill_empty_rows": lambda sp, x: sparse.fill_empty_rows(sp, x[1, 1])[0].values,
    "reduce_sum": lambda sp, x: sparse.reduce_sum(sp, 0),
    "sparse sum": lambda sp, x: sparse.reduce_sum(sp, 1, output_is_sparse=True).values,
    "product": lambda sp, x: sp @ x,
    "product with a vector": lambda sp, x: sp @ x[:, 0],
    "dense on the left": lambda sp, x: x.T @ sparse.transpose(sp),
    **{f.__name__: lambda sp, x, f=f: f(x, ROWS, IDS) for f in SEGMENTS},
    **{f"{f.__name__} of 4": lambda sp, x, f=f: f(x, ROWS, IDS, 4) for f in SEGMENTS},
    "used rows": lambda sp, x: raw_ops.SparseSegmentSqrtNGradV2(x, [5, 1, 5], [2, 0, 0], 9)[0],
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_to_second_order(name):
    def loss(point):
        result = DIFFERENTIABLE[name](PATTERN.with_values(point[:6]), point[6:].reshape(3, 2))
        return np.sum(np.sin(result * np.arange(1, result.size + 1).reshape(result.shape) / 5))

    def gradient(function, point):
        with mk.GradientTape() as tape:
            tape.watch(point)
            value = function(point)
        return tape.gradient(value, point)

    def slope(point):
        return np.sum(gradient(loss, point) * np.arange(12))

    point = np.linspace(0.1, 1.2, 12)
    for function in (loss, slope):
        expected = finite_differences(lambda x, f=function: float(f(mk.constant(x))), point)
        found = gradient(function, mk.constant(point)).numpy()
        assert expected.any()
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_a_tape_keeps_its_own_copy_of_the_indices():
    indices, x = np.array([0, 0]), mk.constant([1.0, 2.0])
    with mk.GradientTape() as tape:
        tape.watch(x)
        total = sparse.segment_sum(x, indices, [0, 0])
    indices[:] = 1
    assert tape.gradient(total, x).numpy().tolist() == [2, 0]


def test_a_complex_product_refuses_to_lose_its_gradient():
    sp = sparse.from_dense(np.array([[1j]]))
    with mk.GradientTape() as tape, pytest.raises(TypeError, match="no gradient"):
        tape.watch(sp.values)
        sp @ np.array([[2j]])


@pytest.mark.parametrize("is_real", [False, True])
def test_static_shapes(is_real):
    def model(indices, values, weights):
        sp = mk.SparseTensor(indices, values, [4, 3])
        filled, was_empty = sparse.fill_empty_rows(sparse.reorder(sp), 0)
        pieces = sparse.split(sparse.reshape(sp, [2, 2, 3]), 2, 0)
        return [
            filled @ weights,
            was_empty,
            sparse.to_dense(sparse.transpose(sp), validate_indices=False),
            sparse.reduce_sum(sp, 0, keepdims=True),
            sparse.reduce_sum(sp),
            sparse.concat(0, pieces).to_dense(),
            sparse.concat(0, [sp]).to_dense(),
            sparse.gather(sp, [0], 1).to_dense(),
            sparse.from_dense(weights).to_dense(),
            sparse.segment_mean(weights, ROWS, IDS, 7),
            np.ones((6, 4)) @ sp,
            sp @ np.ones(3),
        ]

    specs = mk.TensorSpec([None, 2], mk.int64), mk.TensorSpec([None], mk.float64)
    entries = (PATTERN.indices, PATTERN.values) if is_real else specs
    found = mk.eval_shape(model, *entries, mk.TensorSpec([3, 5], mk.float64))
    unknown = [(None, None, None), (None, None), (None, None)]
    expected = [(4, 5), (4,), (3, 4), (1, 3), (), *unknown, (3, 5), (7, 5), (6, 3), (4,)]
    assert [each.shape for each in found] == expected


HUGE = mk.SparseTensor([[0, 0]], [1.0], [2**61, 2])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sparse.to_dense(PATTERN), InvalidArgumentError, r"mk\.sparse\.reorder"),
        (lambda: sparse.transpose(SMALL, [0, 0]), InvalidArgumentError, "each of the 2 axes"),
        (lambda: sparse.transpose(SMALL, [0.5, 1]), InvalidArgumentError, "each of the 2 axes"),
        (lambda: sparse.gather(SMALL, [3], 1), InvalidArgumentError, r"indices\[0\] = 3"),
        (lambda: sparse.gather(SMALL, [0], 2), InvalidArgumentError, "no axis 2"),
        (lambda: sparse.concat(2, [SMALL]), InvalidArgumentError, "must be in range"),
        (lambda: sparse.concat(0, []), InvalidArgumentError, "one or more"),
        (lambda: sparse.concat(0, [SMALL, PATTERN]), InvalidArgumentError, "is a double tensor"),
        (lambda: sparse.reorder(np.eye(2)), TypeError, "Expected a SparseTensor"),
        (lambda: sparse.from_dense(mk.TensorMap()), InvalidArgumentError, "variant"),
        (lambda: SMALL.with_values([1]), InvalidArgumentError, r"shape \(4,\)"),
        (lambda: SMALL * [1, 2, 3, 4], TypeError, "only by a scalar"),
        (lambda: SMALL * SMALL[1:], InvalidArgumentError, "shapes must be equal"),
        (lambda: SMALL @ SMALL, TypeError, "must be dense"),
        (lambda: SMALL @ ["a", "b", "c"], TypeError, "does not apply"),
        (lambda: raw_ops.SparseConcat(np.eye(2), [], [], 0), InvalidArgumentError, "a list"),
        (lambda: sparse.to_dense(HUGE), ResourceExhaustedError, "SparseToDense"),
        (lambda: sparse.to_dense(HUGE, 1), ResourceExhaustedError, "SparseToDense"),
        (lambda: sparse.reduce_sum(HUGE, 1), ResourceExhaustedError, "SparseReduceSum"),
        (lambda: sparse.fill_empty_rows(HUGE, 0), ResourceExhaustedError, "FillEmptyRows"),
        (lambda: HUGE @ np.ones((2, 16)), ResourceExhaustedError, "MatMul"),
        (lambda: sparse.segment_mean([1.0], [0], [2**62]), ResourceExhaustedError, "Mean"),
    ],
)
def test_bad_calls(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.usefixtures("switch_threads_often")
def test_indices_that_another_thread_overwrites():
    sp = random_matrix(300, 300, 40_000, True)
    good, dense = sp.indices.numpy(), np.ones((300, 16), np.float32)
    indices, versions = good.copy(), [good, good[::-1], good + 2**40, good, -good]
    entries, (ids, picks) = (indices, sp.values, sp.shape), indices.T
    calls = [
        lambda: raw_ops.SparseTensorDenseMatMul(*entries, dense),
        lambda: raw_ops.SampledMatMul(indices, dense, dense),
        lambda: raw_ops.SparseSegmentMeanWithNumSegments(dense, picks, ids, 300),
        lambda: raw_ops.SparseReorder(*entries),
        lambda: raw_ops.SparseReduceSum(*entries, 0),
        lambda: raw_ops.SparseReshape(indices, sp.shape, [-1, 3]),
    ]
    with repeating(lambda turn: np.copyto(indices, versions[turn % 5])):
        for call in calls * 10:
            try:
                call()
            except OpError as error:
                assert isinstance(error, InvalidArgumentError)
    indices[:] = good
    same(calls[0](), sp.to_scipy() @ dense)


def test_shapes_and_axes_may_be_lists_of_tensors_of_any_width():
    one, nine = mk.constant(1, mk.int32), mk.constant(9, mk.int64)
    dense = SMALL.to_dense().numpy()
    same(sparse.reshape(SMALL, [one, -1]), dense.reshape(1, 9))
    same(sparse.reshape(SMALL, [nine, one]), dense.reshape(9, 1))
    same(sparse.transpose(SMALL, [one, 0]), dense.T)
    same(sparse.reduce_sum(SMALL, [nine - 8]), dense.sum(1, np.int32))
    found = mk.eval_shape(lambda shape: sparse.reshape(SMALL, shape), mk.TensorSpec([3], mk.int32))
    assert found.shape == (None, None, None)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("shape", [(3,), (3, 2)])
def test_the_inferred_product_is_like_the_real_one(shape, dtype):
    def product(values, dense):
        return mk.SparseTensor(SMALL.indices, values, [3, 3]) @ dense

    values, dense = mk.TensorSpec([4], mk.int32), np.ones(shape, dtype)
    for given_dense in (dense, mk.TensorSpec(shape, dtype)):
        assert mk.eval_shape(product, values, given_dense) == mk.TensorSpec(shape, dtype)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: SMALL @ np.ones(4), InvalidArgumentError, r"\(3, 3\) @ \(4,\): the inner"),
        (lambda: np.ones((3, 4)) @ SMALL, InvalidArgumentError, r"\(3, 4\) @ \(3, 3\): the inner"),
        (lambda: SMALL @ 2, InvalidArgumentError, "a dense matrix or vector"),
        (lambda: np.ones((3, 3)) + SMALL, TypeError, "to_dense"),
        (lambda: sparse.concat([SMALL, SMALL], 0), TypeError, "an axis and then a list"),
        (lambda: sparse.reorder(SMALL.to_scipy()), TypeError, "from_scipy"),
        (lambda: sparse.reorder(SimpleNamespace(dense_shape=[])), TypeError, "another library's"),
    ],
)
def test_a_mistake_is_named_as_the_caller_made_it(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_the_documented_way_to_scale_columns():
    sp, scales = SMALL, np.array([1, 10, 100], np.int32)
    same(sp.with_values(sp.values * scales[sp.indices[:, 1]]), sp.to_dense().numpy() * scales)
