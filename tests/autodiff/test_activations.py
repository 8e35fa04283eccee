"""sigmoid, softmax and logsumexp, against SciPy, finite differences and values at the extremes."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import mapkit as mk
from mapkit._autodiff.numpy_rules import shaping

cases = pytest.mark.parametrize
floats = cases("dtype", [np.float16, np.float32, np.float64])
INF = np.inf
FUNCTIONS = [mk.sigmoid, mk.softmax, mk.logsumexp]
CALLS = [
    (mk.sigmoid, special.expit, {}),
    *((mk.softmax, special.softmax, {"axis": axis}) for axis in (-1, 0, (0, 2))),
    *(
        (mk.logsumexp, special.logsumexp, {"axis": axis, "keepdims": keepdims})
        for axis in (None, 1, (-1, 0))
        for keepdims in (False, True)
    ),
]


def derivative(function, weights=1):
    """The gradient of the weighted sum of `function`'s result."""

    def gradient(x):
        x = mk.constant(x)
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = np.sum(function(x) * weights)
        found = tape.gradient(y, x)
        assert (found.dtype, found.shape) == (x.dtype, x.shape)
        return found

    return gradient


@floats
@cases(("function", "reference", "options"), CALLS)
def test_values(function, reference, options, dtype):
    x = np.random.default_rng(0).normal(0, 3, (2, 3, 4)).astype(dtype)
    found, expected = function(x, **options), reference(x.astype(float), **options)
    assert (type(found), found.dtype, found.shape) == (mk.Tensor, dtype, expected.shape)
    limits = np.finfo(dtype)
    assert_allclose(found, expected, rtol=16 * limits.eps, atol=limits.smallest_subnormal)


@cases(("function", "reference", "options"), CALLS)
def test_three_orders_of_derivatives(function, reference, options):
    rng = np.random.default_rng(1)
    x, lower = rng.normal(0, 2, (2, 3, 4)), functools.partial(function, **options)
    for _ in range(3):
        weights, step = rng.normal(size=lower(x).shape), 1e-5 * rng.normal(size=x.shape)
        change = np.sum(weights * (lower(x + step) - lower(x - step)).numpy()) / 2
        lower = derivative(lower, weights)
        assert_allclose(np.sum(lower(x).numpy() * step), change, rtol=1e-6)


@floats
def test_sigmoid_at_the_extremes(dtype):
    x = np.array([-INF, -1e4, -100, 0, 100, 1e4, INF], dtype)
    tail, first = dtype(np.exp(-100.0)), derivative(mk.sigmoid)
    assert_allclose(mk.sigmoid(x), [0, 0, tail, 0.5, 1, 1, 1], rtol=1e-12)
    assert_allclose(first(x), [0, 0, tail, 0.25, tail, 0, 0], rtol=1e-12)
    assert_allclose(derivative(first)(x), [0, 0, tail, 0, -tail, 0, 0], rtol=1e-12)


@floats
@cases(
    ("logits", "weights", "total"),
    [
        ([1e4, -1e4, 0], [1, 0, 0], 1e4),
        ([1e4, 1e4, -INF], [0.5, 0.5, 0], 1e4 + np.log(2)),
        ([-1e4, -INF, -1e4], [0.5, 0, 0.5], -1e4 + np.log(2)),
        ([100, -100, 100], [0.5, 0, 0.5], 100 + np.log(2)),
        ([INF, 1e4, -INF], [1, 0, 0], INF),
        ([INF, 0, INF], [0.5, 0, 0.5], INF),
        ([-INF, -INF, -INF], [0, 0, 0], -INF),
    ],
)
def test_softmax_and_logsumexp_at_the_extremes(logits, weights, total, dtype):
    x = np.array([logits, [0, -INF, 0]], dtype)  # The second row must not be affected.
    p, v = np.array([weights, [0.5, 0, 0.5]]), np.array([1, 2, 4], dtype)
    by_row = functools.partial(mk.logsumexp, axis=1)
    centred = v - (p * v).sum(1, keepdims=True)
    spread = (p * centred**2).sum(1, keepdims=True)
    close = functools.partial(assert_allclose, rtol=np.finfo(dtype).eps, atol=1e-80)
    close(mk.softmax(x), p)
    close(by_row(x), [total, np.log(2)])
    close(derivative(by_row)(x), p)
    close(derivative(derivative(by_row), v)(x), p * centred)
    close(derivative(mk.softmax, v)(x), p * centred)
    close(derivative(derivative(mk.softmax, v), v)(x), p * (centred**2 - spread))


@floats
def test_the_whole_range_of_a_dtype(dtype):
    x = np.array([np.finfo(dtype).min, np.finfo(dtype).max])
    assert_array_equal(mk.softmax(x), [0, 1])
    assert_array_equal(mk.sigmoid(x), [0, 1])
    assert mk.logsumexp(x).item() == x[1]


def test_a_long_float16_sum_does_not_stall():
    x = np.zeros((4096, 2), np.float16)
    assert_array_equal(mk.softmax(x, 0), np.full(x.shape, 1 / 4096))
    assert_array_equal(derivative(lambda x: mk.softmax(x, 0))(x), np.zeros(x.shape))


def test_nan_spreads_only_through_its_own_slice():
    x = [[np.nan, INF], [0.0, -INF], [-INF, -INF]]
    assert_array_equal(mk.softmax(x), [[np.nan, np.nan], [1, 0], [0, 0]])
    assert_array_equal(mk.logsumexp(x, 1), [np.nan, 0, -INF])
    assert_array_equal(mk.sigmoid(x), [[np.nan, 1], [0.5, 0], [0, 0]])


def test_scalars_and_empty_slices():
    assert (mk.sigmoid(0.0).item(), mk.logsumexp(3.0).item()) == (0.5, 3)
    assert (derivative(mk.sigmoid)(0.0).item(), derivative(mk.logsumexp)(3.0).item()) == (0.25, 1)
    assert_array_equal(mk.logsumexp(np.zeros((2, 0)), 1), [-INF, -INF])
    for function in FUNCTIONS:
        assert derivative(function)(np.zeros((2, 0))).shape == (2, 0)


@cases("function", FUNCTIONS)
def test_dtypes(function):
    assert function([0.5]).dtype == mk.float32
    assert_array_equal(function(np.uint8([0, 200])), function(np.array([0.0, 200])), strict=True)
    for wrong in (["a"], [1j], mk.TensorMap()):
        with pytest.raises(TypeError, match=f"mk.{function.__name__} takes real numbers"):
            function(wrong)


def test_a_wrong_axis():
    for function in (mk.softmax, mk.logsumexp):
        with pytest.raises(np.exceptions.AxisError):
            function([1.0], 1)
    with pytest.raises(TypeError, match="needs an axis"):
        mk.softmax([1.0], None)


@cases("function", FUNCTIONS)
def test_each_is_one_step(function, monkeypatch):
    x, steps = mk.constant(np.ones((2, 3), np.float16)), []
    monkeypatch.setattr(shaping, "record", lambda rule, inputs, result: steps.append(inputs))
    with mk.GradientTape() as tape:
        tape.watch(x)
        function(x)
    assert [[each is x for each in inputs] for inputs in steps] == [[True]]


@cases("function", FUNCTIONS)
def test_a_pickle_has_the_public_name(function):
    assert b"_autodiff" not in pickle.dumps(function)
    assert pickle.loads(pickle.dumps(function)) is function
