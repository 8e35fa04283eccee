"""Sums and products copy only the rows that they use, and give the bits that a whole copy gives."""

import tracemalloc

import numpy as np
import pytest

import mapkit as mk
from mapkit import raw_ops
from mapkit._kernels import sparse_entries
from mapkit.errors import InvalidArgumentError

ROWS, WIDTH = 100_000, 4
PICKS, IDS = np.array([ROWS - 1, 7, 7, 0, 512]), np.array([0, 0, 2, 2, 2])
LAYOUTS = {"C": np.asarray, "Fortran": np.asfortranarray, "reversed": lambda rows: rows[::-1]}
FLOATS = ["float16", pytest.param("bfloat16", marks=pytest.mark.needs("ml_dtypes")), "float32"]
INTEGERS = ["int8", "int64", "uint64"]


@pytest.fixture(params=LAYOUTS)
def table(request):
    def make(dtype, shape=(ROWS, WIDTH)):
        numbers = (np.arange(np.prod(shape)) % 997 / 9).reshape(shape)
        numbers = numbers * (1 + 2j) if dtype == "complex64" else numbers
        return LAYOUTS[request.param](numbers.astype(getattr(mk, dtype)))

    return make


@pytest.fixture
def check(monkeypatch):
    def results(work):
        found = work()
        return [(x.dtype, x.shape, x.numpy().tobytes()) for x in as_sequence(found)]

    def as_sequence(found):
        return found if isinstance(found, tuple | list) else [found]

    def check(work):
        with monkeypatch.context() as patch:
            patch.setattr(sparse_entries, "_ROWS_PER_PICK", ROWS)
            from_a_whole_copy = results(work)
        tracemalloc.start()
        try:
            assert results(work) == from_a_whole_copy
            assert tracemalloc.get_traced_memory()[1] < ROWS // 2
        finally:
            tracemalloc.stop()

    return check


def matrix(dtype, is_transposed=False):
    step, values = -1 if is_transposed else 1, np.arange(1, 6).astype(getattr(mk, dtype))
    return mk.SparseTensor(np.stack([IDS, PICKS][::step], 1), values, [3, ROWS][::step])


def with_gradient(product, sp):
    with mk.GradientTape() as tape:
        tape.watch(sp.values)
        result = product()
    return result, tape.gradient(result, sp.values)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, 2, 2)], ids=str)
def test_segment_sums(check, table, dtype, shape):
    data = table(dtype, shape)
    check(lambda: mk.sparse.segment_sum(data, PICKS, IDS))
    check(lambda: mk.sparse.segment_sum(data, PICKS, IDS, 5))
    check(lambda: mk.sparse.segment_sum(data, PICKS[:0], IDS[:0], 5))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", ["Sum", "Mean", "SqrtN"])
def test_each_mode_and_its_gradient_ops(check, table, dtype, mode):
    data, name = table(dtype), f"SparseSegment{mode}"
    check(lambda: getattr(raw_ops, name)(data, PICKS, IDS))
    check(lambda: getattr(raw_ops, f"{name}WithNumSegments")(data, PICKS, IDS, 5))
    check(lambda: getattr(raw_ops, f"{name}Grad")(data, IDS, PICKS, 3))
    check(lambda: getattr(raw_ops, f"{name}GradV2")(data, IDS, PICKS, 3))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, "complex64"])
@pytest.mark.parametrize("adjoint_a", [False, True])
@pytest.mark.parametrize("adjoint_b", [False, True])
def test_products(check, table, dtype, adjoint_a, adjoint_b):
    sp, dense = matrix(dtype, adjoint_a), table(dtype).T if adjoint_b else table(dtype)
    for product in (
        lambda: mk.sparse.sparse_dense_matmul(sp, dense, adjoint_a, adjoint_b),
        lambda: mk.sparse.sparse_dense_matmul(dense, sp, not adjoint_b, not adjoint_a),
    ):
        check(product)
        if "float" in dtype:
            check(lambda product=product: with_gradient(product, sp))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
@pytest.mark.parametrize("shape", [(ROWS,), (ROWS, WIDTH)], ids=str)
@pytest.mark.parametrize("wrap", [np.asarray, mk.constant], ids=["array", "tensor"])
def test_the_operator_promotes_only_the_rows_that_it_uses(check, table, dtype, shape, wrap):
    left, right = matrix("float32"), matrix("float32", is_transposed=True)
    rows, columns = wrap(table(dtype, shape)), wrap(table(dtype, shape).T)
    check(lambda: (left @ rows, columns @ right))
    check(lambda: with_gradient(lambda: left @ rows, left))
    check(lambda: with_gradient(lambda: columns @ right, right))


@pytest.mark.parametrize("dtype", FLOATS)
def test_sampled_products(check, table, dtype):
    rows = table(dtype)
    check(lambda: raw_ops.SampledMatMul(np.stack([PICKS, PICKS[::-1]], 1), rows, rows))


def test_a_promoted_factor_still_gets_its_gradient():
    dense = mk.constant(np.ones((ROWS, 1), np.float16))
    with mk.GradientTape() as tape:
        tape.watch(dense)
        product = matrix("float32") @ dense
    assert tape.gradient(product, dense).numpy()[PICKS, 0].tolist() == [1, 5, 5, 4, 5]


@pytest.mark.parametrize("pick", [-1, ROWS])
def test_a_pick_out_of_range_is_named(pick):
    rows, pairs = np.ones((ROWS, 1), np.float16), [[0, 3], [0, pick]]
    with pytest.raises(InvalidArgumentError, match=rf"indices\[1\] == {pick} .*\[0, {ROWS}\)"):
        mk.sparse.segment_sum(rows, [3, pick], [0, 0])
    with pytest.raises(InvalidArgumentError, match=rf"k \({pick}\) from index\[1,1\].*{ROWS}"):
        raw_ops.SparseTensorDenseMatMul(pairs, rows[:2, 0], [1, ROWS], rows)
    with pytest.raises(InvalidArgumentError, match=str(pick)):
        raw_ops.SampledMatMul(pairs, rows, rows)
