"""Where another library takes a followed tensor, the gradient is right or the user is told."""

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
def test_a_conversion_warns_at_the_users_line_and_its_advice_works(w, name):
    lossy, mended = LOSSES[name]
    with pytest.warns(UserWarning, match=r"no gradient flows.*mk\.constant") as caught:
        assert gradient_of(lossy, w) == [2, 4]
    place = __file__, lossy.__code__.co_firstlineno
    assert {(each.filename, each.lineno) for each in caught} == {place}
    assert gradient_of(mended, w) != [2, 4]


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


def stored(w):
    array = np.zeros(2)
    array[0] = w[0]
    return array


@pytest.mark.parametrize("lossy", [stored, lambda w: (pl.Series([5.0]) * w[0]).sum()])
def test_a_number_that_the_user_did_not_ask_for_warns(w, lossy):
    with pytest.warns(UserWarning, match="no gradient flows") as caught:
        gradient_of(lossy, w)
    assert {each.filename for each in caught} == {__file__}
