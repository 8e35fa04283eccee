"""Wherever a followed tensor goes, its gradient is right or the call is refused."""

import operator

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mapkit as mk


@pytest.fixture
def w():
    return mk.constant([1.0, 2.0], mk.float64)


def gradient_of(function, w):
    with mk.GradientTape() as tape:
        tape.watch(w)
        loss = np.sum(function(w)) + np.sum(w * w)
    return tape.gradient(loss, w).numpy().tolist()


@pytest.mark.parametrize("kind", [pd.Series, pd.Index, pd.array, lambda row: pd.DataFrame([row])])
@pytest.mark.parametrize(
    "combine", [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
)
def test_pandas_defers_to_a_followed_tensor(w, kind, combine):
    expected = gradient_of(lambda w: combine(np.array([5.0, 5.0]), w) ** 2, w)
    assert gradient_of(lambda w: combine(kind([5.0, 5.0]), w) ** 2, w) == expected


def test_the_squared_error_against_a_series(w):
    assert gradient_of(lambda w: (pd.Series([5.0, 5.0]) - w) ** 2, w) == [-6, -2]
    assert gradient_of(lambda w: np.subtract(pd.Series([5.0, 5.0]), w) ** 2, w) == [-6, -2]


def test_pandas_keeps_its_own_results_beside_any_other_tensor(w):
    frame = pd.DataFrame({"y": [5.0, 0.0]}, index=["a", "b"])
    assert frame[frame.y > w].index.tolist() == ["a"]


FRAME = pd.DataFrame([[3.0, 4.0]])
LOSSES = {
    "frame @": (lambda w: FRAME @ w, lambda w: mk.constant(FRAME) @ w),
    "series @": (lambda w: FRAME.iloc[0] @ w, lambda w: mk.constant(FRAME.iloc[0]) @ w),
    "dot": (lambda w: FRAME.values.dot(w), lambda w: mk.constant(FRAME.values) @ w),
    "list": (lambda w: np.tanh([w[0], w[1]]), lambda w: np.tanh(mk.constant([w[0], w[1]]))),
    "times a list": (lambda w: np.ones(2) * [w, w], lambda w: np.ones(2) * mk.constant([w, w])),
    "index": (lambda w: np.add(pd.Index([1.0]), w).values, lambda w: np.add(mk.constant([1.0]), w)),
    "asarray": (lambda w: np.asarray(w), lambda w: w),
    "dlpack": (lambda w: np.from_dlpack(w), lambda w: w),
    "polars": (lambda w: pl.Series(np.array(w)).to_numpy(), lambda w: w),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_conversion_is_refused_and_its_advice_works(w, name):
    lossy, mended = LOSSES[name]
    with pytest.raises(TypeError, match=r"tape.*no gradient.*mk\.constant.*stop_gradient"):
        gradient_of(lossy, w)
    assert gradient_of(mended, w) != [2, 4]
    assert gradient_of(lambda w: lossy(mk.stop_gradient(w)), w) == [2, 4]


@pytest.mark.parametrize(
    "leave",
    [
        lambda w: w.numpy(),
        lambda w: np.asarray(mk.stop_gradient(w)),
        lambda w: float(w[0]),
        lambda w: 0 * mk.constant([0.5, w[0]]),
        lambda w: np.testing.assert_array_equal(w, [1, 2]) or 0,
    ],
)
def test_what_is_meant_stays_quiet(w, leave):
    assert gradient_of(leave, w) == [2, 4]


@pytest.mark.parametrize("function", [np.sum, np.mean, np.max, np.prod, np.asarray])
def test_numpy_does_not_take_a_sparse_object_for_a_scalar(function):
    for sparse in (mk.sparse.SparseTensor([[0]], [1.5], [2]), mk.SparseGradient([1], [[1.0]])):
        with pytest.raises(TypeError, match=r"not an array; use its \.values"):
            function(sparse)
        assert np.array([sparse, sparse], object)[1] is sparse


def test_a_comparison_with_a_followed_tensor_is_still_a_pandas_mask():
    y, limit = pd.Series([5.0, 7.0, 2.0]), mk.constant(6.0)
    with mk.GradientTape() as tape:
        tape.watch(limit)
        assert y.loc[y > limit].tolist() == [7]
        assert y.to_frame()[y <= limit].index.tolist() == [0, 2]


@pytest.mark.parametrize("y", [pd.Series([5.0, 5.0]), FRAME])
def test_pandas_cannot_be_changed_in_place_by_a_followed_tensor(w, y):
    with pytest.raises(TypeError, match="write `a = a \\+ t`"):
        gradient_of(lambda w: operator.isub(y.copy(), w), w)


def stored(w, array):
    array[0] = w[0]
    return array


@pytest.mark.parametrize(
    "lossy",
    [
        lambda w: stored(w, np.zeros(2)),
        lambda w: stored(w, np.zeros(2, complex)),
        lambda w: stored(w, pd.Series([0.0, 0.0])),
        lambda w: (pl.Series([5.0]) * w[0]).sum(),
    ],
)
def test_a_number_that_the_user_did_not_ask_for_is_refused(w, lossy):
    with pytest.raises(TypeError, match="no gradient"):
        gradient_of(lossy, w)


def table(kind=mk.lookup.MutableHashTable, *reserved):
    made = kind(mk.int64, mk.float64, 0, *reserved)
    made[1] = 5
    return made


def embedding():
    made = mk.Embedding(1, dtype=mk.float64)
    made.assign([1, 2], [[1], [2]])
    return made


BAG = {"row_splits": [0, 2], "mode": "sum"}
OWN_LOSSES = {
    "Ragged": lambda w: mk.Ragged(w, [0, 2]).values,
    "Ragged of a list": lambda w: mk.Ragged([w[0], w[1]], [0, 2]).values,
    "rows": lambda w: mk.ragged([w, w[:1]]).values,
    "rows of scalars": lambda w: mk.ragged([[w[0]], [1.0, w[1]]]).values,
    "fill": lambda w: mk.ragged([[1.0], []]).padded(2, w[0]),
    "one default": lambda w: table().lookup([1, 2], w[0]),
    "defaults": lambda w: table().lookup([1, 2], w),
    "listed defaults": lambda w: table().lookup([1, 2], [w[0], w[1]]),
    "beside a null": lambda w: table().lookup([1, None], w),
    "reserved keys": lambda w: table(mk.lookup.DenseHashTable, -1, -2).lookup([1, None], w),
    "map": lambda w: table().map(pd.Series([1, 2]), w).to_numpy(),
    "op": lambda w: mk.raw_ops.LookupTableFindV2(table().resource_handle, [1, 2], w),
    "weights": lambda w: embedding().lookup([1, 2], weights=w, **BAG),
    "gradient op": lambda w: mk.raw_ops.EmbeddingGrad([1, 1], w[:, None])[1],
}


@pytest.mark.parametrize("lossy", OWN_LOSSES.values(), ids=OWN_LOSSES)
def test_mapkit_refuses_to_drop_a_gradient(w, lossy):
    with pytest.raises(TypeError, match=r"tape.*stop_gradient"):
        gradient_of(lossy, w)
    assert gradient_of(lambda w: lossy(mk.stop_gradient(w)), w) == [2, 4]


def test_the_advice_for_defaults_and_weights_works(w):
    found, keys = table(), [1, 2]
    assert gradient_of(lambda w: np.where(found.contains(keys), found[keys], w), w) == [2, 5]
    assert gradient_of(lambda w: embedding()(keys, weights=w, **BAG), w) == [3, 6]


@pytest.mark.parametrize("keys", [[1, 2, 3], [1, 2, None]])
def test_a_table_may_store_a_followed_tensor(w, keys):
    def stores(w):
        made = mk.lookup.MutableHashTable(mk.int64, mk.float64, w[1])
        made.insert([1, 2], w)
        made.accumulate([1, 2], w)
        assert made[keys].tolist() == [2, 4, 2]
        return 0

    assert gradient_of(stores, w) == [2, 4]


def custom(forward):
    return mk.custom_gradient(lambda u: (forward(u), lambda g: g))


CLOSURES = {
    "product": lambda u, w: u * w,
    "returned": lambda u, w: w,
    "array": lambda u, w: u + np.asarray(2 * w),
    "no rule": lambda u, w: u + np.round(w),
    "inner": lambda u, w: custom(lambda v: v)(w) + u,
}


@pytest.mark.parametrize("forward", CLOSURES.values(), ids=CLOSURES)
def test_a_custom_gradient_may_not_close_over_a_followed_tensor(w, forward):
    for argument in (lambda w: mk.constant([3.0, 3.0], mk.float64), lambda w: 2 * w):
        with pytest.raises(TypeError, match=r"tape follows.*by position"):
            gradient_of(lambda w, of=argument: custom(lambda u: forward(u, w))(of(w)), w)


def test_a_custom_gradient_may_not_hide_an_embedding(w):
    with pytest.raises(TypeError, match="embedding's rows"):
        gradient_of(custom(lambda u: u * embedding()(1)), w)


@pytest.mark.parametrize(
    "forward",
    [
        lambda u, w: np.asarray(u),
        lambda u, w: np.tanh([u[0], u[1]]),
        lambda u, w: stored(u, np.zeros(2)),
        lambda u, w: u * mk.stop_gradient(2 * w),
        lambda u, w: u * w.numpy(),
    ],
)
def test_what_a_custom_gradient_may_do(w, forward):
    assert gradient_of(lambda w: custom(lambda u: forward(u, w))(w + 0), w) == [3, 5]


def test_refusals_resume_after_a_custom_gradient_fails(w):
    def after_a_failure(w):
        with pytest.raises(ZeroDivisionError):
            custom(lambda u: 1 / 0)(w)
        return np.asarray(w)

    with pytest.raises(TypeError, match="no gradient"):
        gradient_of(after_a_failure, w)


def test_a_tape_inside_a_custom_gradient_still_refuses(w):
    with pytest.raises(TypeError, match="no gradient"):
        gradient_of(custom(lambda u: gradient_of(np.asarray, u)), w)


@pytest.mark.needs("torch")
def test_a_tape_names_torch():
    import torch

    for tensor in (torch.ones(2), torch.nn.Parameter(torch.ones(2))):
        with pytest.raises(TypeError, match="not torch's"):
            mk.GradientTape().watch(tensor)
