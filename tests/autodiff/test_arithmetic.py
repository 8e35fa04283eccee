"""Arithmetic on tensors: values against NumPy, gradients against finite differences."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk
from mapkit._autodiff.numpy_rules import dispatch, elementwise

cases = pytest.mark.parametrize
MASK = np.array([[True, False, True], [False, False, True]])
FLOATS = [np.float16, np.float32, np.float64]
BROADCASTS = [
    ((), ()),
    ((2, 3), (2, 3)),
    ((2, 3), ()),
    ((3,), (2, 3)),
    ((2, 1), (1, 3)),
    ((1,), (2, 1, 1)),
    ((0, 3), (3,)),
    ((1, 1), (2, 0)),
]
PRODUCTS = [
    ((3,), (3,)),
    ((2, 3), (3,)),
    ((3,), (3, 2)),
    ((3, 3), (3, 3)),
    ((1,), (1, 1)),
    ((2, 2, 3), (3,)),
    ((2, 2, 3), (3, 2)),
    ((2, 0), (0, 3)),
    ((0,), (0,)),
    ((0, 3), (3,)),
]
BATCHED_PRODUCTS = [
    ((3,), (2, 3, 2)),
    ((2, 3), (2, 3, 1)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((0, 2, 3), (1, 3, 2)),
]
UNARY = [np.negative, np.positive, np.absolute, np.square, np.exp, np.expm1, np.tanh, np.sin]
UNARY += [np.cos, np.sqrt, np.log, np.log1p, operator.neg, operator.pos, abs]
BINARY = [np.add, np.subtract, np.multiply, np.divide, np.power, np.maximum, np.minimum]
BINARY += [np.logaddexp, operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
NEED_POSITIVE = [np.sqrt, np.log, np.log1p, np.power, operator.pow]
REDUCTIONS = [np.sum, np.mean, np.max, np.amax, np.min, np.amin]
INDICES = [
    *(1, -1, np.int8(1), np.array(1), (), ..., None, True, False, (1, 2, 0), (..., -1)),
    *np.s_[1:, ::-1, 5:, -9:9:2],
    np.s_[:, None, ::-2, 1],
    *([1, 1, -1, 0], [], [[0, 0], [1, 0]], range(2), np.array([1, 1], np.uint8), [True, False]),
    *(((0, 0),), ([0, 0, 1], [2, 2, 2]), (0, [1, 1]), np.ix_([0, 0], [2, 1, 2])),
    np.s_[[1, 1], :, [0, 0]],
    np.s_[..., None, [0, 0, 1]],
    *(MASK, (MASK, 0), (MASK, [1, 1, 1]), np.zeros((2, 3, 2), bool)),
]


def case(function, *shapes, call=None, label=""):
    """`call` is how `function` is called, where that takes more than the operands."""
    name = f"{function.__name__}{label}-{shapes}".replace(" ", "")
    return pytest.param(function, call or function, shapes, id=name)


def given(function, shape, *arguments, **options):
    def call(x):
        return function(x, *arguments, **options)

    return case(function, shape, call=call, label=f"{arguments}{options or ''}")


def joining(function, axis, *shapes):
    return case(function, *shapes, call=lambda *xs: function([*xs, xs[0]], axis), label=axis)


def method(name, shape, *arguments, **options):
    call = operator.methodcaller(name, *arguments, **options)
    return pytest.param(None, call, (shape,), id=f".{name}{arguments}{options or ''}")


CASES = [
    *(case(f, shape) for f in UNARY for shape in [(), (2, 3), (0, 2)]),
    *(case(f, *shapes) for f in BINARY for shapes in BROADCASTS),
    *(case(f, (3,), call=lambda x, f=f: f(x, x), label="-itself") for f in BINARY),
    *(case(f, (3,), call=lambda x, f=f: f(x, 2), label="-right") for f in BINARY),
    *(case(f, (3,), call=lambda x, f=f: f(0.25, x), label="-left") for f in BINARY),
    *(case(f, (3,), call=lambda x, f=f: f(MASK + 0.25, x), label="-array") for f in BINARY),
    *(case(f, (), call=lambda x, f=f: f([0.25, 3], x), label="-list") for f in BINARY),
    *(case(f, *s) for f in (np.matmul, operator.matmul) for s in PRODUCTS + BATCHED_PRODUCTS),
    *(case(np.dot, *shapes) for shapes in [*PRODUCTS, ((), (2, 2, 2)), ((2,), ())]),
    case(operator.matmul, (3,), call=lambda x: MASK @ x, label="-array"),
    case(operator.matmul, (2,), call=lambda x: [[1.0, 2.0]] @ x, label="-list"),
    *(
        given(f, (2, 3, 2), axis, keepdims=keepdims)
        for f in REDUCTIONS
        for axis in (None, 0, -2, (0, -1), (2, 0, 1), ())
        for keepdims in (False, True)
    ),
    *(given(f, ()) for f in REDUCTIONS),
    *(given(f, (1, 3, 1), axis=1) for f in REDUCTIONS),
    *(given(f, (0, 3), axis=1) for f in REDUCTIONS),
    given(np.sum, (0, 3), axis=0),
    *(method(name, (2, 3)) for name in ("sum", "mean", "max", "min", "transpose")),
    *(method(name, (2, 3), -1, keepdims=True) for name in ("sum", "mean", "max", "min")),
    *(method("reshape", (2, 3), *shape) for shape in [(-1,), (3, 2), ((1, -1),), ([6],)]),
    *(method("transpose", (2, 3, 2), *axes) for axes in [(1, 2, 0), ((-1, 0, 1),), (None,)]),
    case(np.transpose, (2, 3, 2), call=lambda x: x.T.reshape(-1), label=".T"),
    *(given(np.reshape, *each) for each in [((2, 3), (3, -1)), ((1,), ()), ((0, 2), (3, 0))]),
    *(given(f, s) for f in (np.ravel, np.squeeze, np.transpose) for s in [(), (2, 1, 3), (0, 1)]),
    *(given(np.squeeze, (1, 2, 1), axis=axis) for axis in (0, -1, (0, 2))),
    *(given(np.expand_dims, (2, 3), axis=axis) for axis in (0, -1, (0, -2))),
    *(given(np.transpose, (2, 2, 2), axes=axes) for axes in [(1, 2, 0), [-1, 0, -2]]),
    *(given(np.swapaxes, (2, 3, 2), *axes) for axes in [(0, -1), (1, 1), (-2, 0)]),
    *(given(np.broadcast_to, *each) for each in [((), 3), ((2, 1), (2, 2, 3)), ((1,), (0,))]),
    *(joining(np.stack, axis, (2, 3), (2, 3)) for axis in (0, 1, -1, -3)),
    joining(np.stack, 0, (), ()),
    *(joining(np.concatenate, axis, (2, 1), (2, 0), (2, 3)) for axis in (1, -1, None)),
    joining(np.concatenate, -2, (1, 2), (2, 2)),
    case(np.stack, (2, 3), label="-rows"),
    case(np.concatenate, (2, 3), label="-rows"),
    case(np.stack, (3,), call=lambda x: np.stack([MASK[0], x, [1, 2, 3]]), label="-mixed"),
    given(np.astype, (2,), np.float64),
    method("astype", (2,), "float64"),
    *(case(np.where, *s, call=lambda x, y: np.where(MASK, x, y)) for s in BROADCASTS[:5]),
    case(np.where, (2, 3), call=lambda x: np.where(x > 0, x, 0.5), label="-number"),
    case(np.where, (3,), call=lambda x: np.where(x, 1, x), label="-float-condition"),
    *(given(np.clip, (2, 3), *ends) for ends in [(-1, 1), (None, 0.0), (0, None), (1, -1)]),
    case(np.clip, (2, 3), (3,), (2, 1)),
    *(given(operator.getitem, (2, 3, 2), index) for index in INDICES),
    *(given(operator.getitem, (), index) for index in [(), ..., None, True]),
    case(operator.getitem, (2, 3), call=lambda x: x[x > 0], label="-own-mask"),
    case(iter, (3, 2), call=sum),
]


def splitting(function, shape, *arguments, **options):
    def call(x):  # The second piece is left out, so that it has no gradient.
        pieces = function(x, *arguments, **options)
        assert type(pieces) is list
        return np.concatenate([piece.reshape(-1) for piece in [pieces[0], *pieces[2:]]])

    return case(function, shape, call=call, label=f"{arguments}{options or ''}")


ORDERS = [None, 2, 1, 0, 3, 1.5, 0.5, -1, np.inf, -np.inf, np.float64(3)]
# The functions that give tensors only under a tape.
IF_FOLLOWED = [
    *(splitting(np.split, (4, 2), each) for each in [1, 4, [1, 3], [3, 1], [-3, 9], [], [2, 2]]),
    splitting(np.split, (2, 3), 3, axis=-1),
    splitting(np.split, (0, 3), 3),
    *(splitting(np.array_split, (2, 5), each, 1) for each in [3, 7, [4, 1, 2]]),
    given(np.take_along_axis, (2, 3), np.array([[2, 2, 0, -1], [1, 0, 1, 1]]), 1),
    given(np.take_along_axis, (2, 3), np.array([[1], [1], [0]]), axis=0),
    given(np.take_along_axis, (1, 3), np.array([[1], [1]]), -1),
    given(np.take_along_axis, (2, 3), np.array([5, 0, 5]), None),
    given(np.take_along_axis, (2, 3), np.zeros((2, 0), int), 1),
    *(given(np.tile, s, reps) for s in [(), (2, 3), (0, 2)] for reps in [2, 0, (), (2, 1, 3)]),
    *(given(np.cumsum, (2, 3, 2), axis) for axis in (None, 0, -2)),
    *(given(np.cumsum, shape, axis=0) for shape in [(), (0, 2)]),
    given(np.cumsum, (3,), dtype=float),
    *(given(np.linalg.norm, (3,), order) for order in ORDERS),
    *(given(np.linalg.norm, (2, 3), order, -1) for order in ORDERS),
    *(given(np.linalg.norm, (2, 3), order, axis=(0,), keepdims=True) for order in ORDERS),
    *(given(np.linalg.norm, s, keepdims=k) for s in [(), (0,), (2, 3, 2)] for k in (False, True)),
    given(np.linalg.norm, (2, 3), "fro"),
    *(given(np.linalg.norm, (2, 3, 2), order, (2, 0)) for order in (None, "fro")),
]


def operands(function, shapes, dtype=np.float64):
    """Values that keep away from zero, one and each other, where gradients have kinks."""
    rng = np.random.default_rng(0)
    sizes = [int(np.prod(shape)) for shape in shapes]
    values = rng.permutation(np.linspace(0.53, 1.71, sum(sizes)))
    if function not in NEED_POSITIVE:
        values[::2] *= -1
    parts = np.split(values.astype(dtype), np.cumsum(sizes)[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def gradients(function, *arrays):
    tensors = [mk.constant(np.asarray(array)) for array in arrays]
    with mk.GradientTape() as tape:
        tape.watch(tensors)
        result = function(*tensors)
    found = tape.gradient(result, tensors)
    assert [(g.dtype, g.shape) for g in found] == [(t.dtype, t.shape) for t in tensors]
    return [each.numpy() for each in found]


def differences(function, arrays, step):
    found = [np.zeros(array.shape) for array in arrays]
    for position, slopes in enumerate(found):
        for index in np.ndindex(slopes.shape):
            for sign in (1, -1):
                moved = [array.copy() for array in arrays]
                moved[position][index] += sign * step
                slopes[index] += sign * function(*moved) / (2 * step)
    return found


def assert_same(tensor, expected):
    assert isinstance(tensor, mk.Tensor)
    assert_array_equal(tensor.numpy(), np.asarray(expected), strict=True)
    assert (tensor.dtype, tensor.shape) == (expected.dtype, expected.shape)


def test_the_cases_cover_every_rule():
    covered = {each.values[0] for each in CASES}
    assert {*elementwise.GRADIENTS, *dispatch._RULES} - covered == set()


@cases(("function", "call", "shapes"), CASES)
def test_value_and_gradient_form(function, call, shapes):
    for dtype in FLOATS:
        arrays = operands(function, shapes, dtype)
        result, expected = call(*map(mk.constant, arrays)), call(*arrays)
        assert (type(result), result.dtype, result.shape) == (
            mk.Tensor,
            expected.dtype,
            expected.shape,
        )
        rounding = 8 * np.finfo(dtype).eps if function is np.dot else 0  # it sums in its own order
        assert_allclose(result.numpy(), expected, rtol=0, atol=rounding)
        gradients(call, *arrays)


def test_the_cases_cover_every_rule_that_needs_a_tape():
    assert {each.values[0] for each in IF_FOLLOWED} == set(dispatch._RULES_IF_FOLLOWED)


@cases(("function", "call", "shapes"), IF_FOLLOWED)
def test_a_tensor_comes_back_only_if_a_tape_follows_the_argument(function, call, shapes):
    for dtype in FLOATS:
        (array,) = operands(function, shapes, dtype)
        x, expected = mk.constant(array), call(array)
        with mk.GradientTape() as tape:
            plain = call(x)
            tape.watch(x)
            assert_same(call(x), expected)
        assert type(plain) is type(call(x)) is type(expected)
        assert_array_equal(plain, expected, strict=True)
        gradients(call, array)


@cases(("function", "call", "shapes"), CASES + IF_FOLLOWED)
def test_first_and_second_order(function, call, shapes):
    arrays, rng = operands(function, shapes), np.random.default_rng(1)
    weights = rng.uniform(0.5, 1.5, np.shape(call(*arrays)))
    directions = [rng.uniform(-1, 1, shape) for shape in shapes]

    def loss(*xs):  # not linear, so that the backward pass of a linear rule is differentiated too
        result = call(*xs)
        return np.sum(weights * result * (result + 1))

    def slope(*xs):
        with mk.GradientTape() as tape:
            tape.watch(xs)
            result = loss(*xs)
        pairs = zip(tape.gradient(result, xs), directions, strict=True)
        return sum(np.sum(g * d) for g, d in pairs)

    def plain_slope(*xs):
        ahead, behind = (
            loss(*(np.asarray(x + step * d) for x, d in zip(xs, directions, strict=True)))
            for step in (1e-4, -1e-4)
        )
        return (ahead - behind) / 2e-4

    for taped, plain, step, error in [(loss, loss, 1e-6, 1e-6), (slope, plain_slope, 1e-4, 1e-4)]:
        pairs = zip(gradients(taped, *arrays), differences(plain, arrays, step), strict=True)
        for found, expected in pairs:
            assert_allclose(found, expected, rtol=error, atol=error)


DTYPES = [np.bool, np.uint8, np.int32, np.int64, np.uint64, *FLOATS, np.complex64]
OTHERS = [True, 2, 2.5, 2j, np.float64(2), np.float32(2), np.int8(2), [1, 2], [1.5, 0.1]]
OTHERS += [np.array([2, 1], dtype) for dtype in DTYPES]
WITHOUT_GRADIENT = [operator.floordiv, operator.mod, operator.and_, operator.or_, operator.eq]
WITHOUT_GRADIENT += [operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def assert_like_numpy(function, arrays, tensors):
    try:  # on an array, `** 2` is np.square, which makes truth values int8
        expected = (np.power if function is operator.pow else function)(*arrays)
    except TypeError:
        with pytest.raises(TypeError):
            function(*tensors)
    else:
        assert_same(function(*tensors), expected)


def choose(x, y):
    return np.where([True, False], x, y)


@cases("function", [*BINARY, *WITHOUT_GRADIENT, np.dot, choose])
@cases("dtype", DTYPES)
def test_promotion(function, dtype):
    array = np.array([1, 3], dtype)
    tensor = mk.constant(array)
    for other in OTHERS:
        assert_like_numpy(function, (array, other), (tensor, other))
        assert_like_numpy(function, (other, array), (other, tensor))
        if isinstance(other, np.ndarray):
            assert_like_numpy(function, (array, other), (tensor, mk.constant(other)))


@cases("function", [*UNARY, *REDUCTIONS, operator.invert, np.floor, np.isnan])
def test_dtype_of_one_operand(function):
    for array in (np.array([1, 3], dtype) for dtype in DTYPES):
        assert_like_numpy(function, [array], [mk.constant(array)])


@pytest.mark.skipif(np.__version__.startswith("2.0."), reason="NumPy 2.0 refuses such bounds")
def test_clip_takes_bounds_beyond_an_integer_dtype():
    array = np.array([0, 200], np.uint8)
    assert_same(np.clip(mk.constant(array), -1, 300), np.clip(array, -1, 300))


@cases("function", [*BINARY, np.matmul, choose, lambda x, y: np.concatenate([x, y])])
def test_gradients_of_mixed_floats(function):
    x, y = np.array([0.5, 2.0]), np.array([1.5, 0.75])
    expected = differences(lambda x, y: np.sum(function(x, y)), [x, y], 1e-6)
    for left, right in [("f2", "f8"), ("f8", "f4"), ("f4", "f2")]:
        found = gradients(function, x.astype(left), y.astype(right))
        assert_allclose(found, expected, rtol=3e-3, atol=1e-6)


@cases("source", FLOATS)
@cases("target", [*FLOATS, np.complex64])
def test_casts(source, target):
    array = np.array([0.1, -2.0], source)
    for cast in (lambda x: x.astype(target), lambda x: np.astype(x, target)):
        assert_same(cast(mk.constant(array)), array.astype(target))
        assert_array_equal(gradients(cast, array), [[1, 1]])
    assert_array_equal(gradients(lambda x: mk.constant(x, target), array), [[1, 1]])


@cases("index", [1, [1, 1, 0], [True, False], [[0], [0]]])
def test_a_tensor_as_an_index(index):
    array = np.array([2.0, 3.0])
    assert_same(mk.constant(array)[mk.constant(index)], array[index])
    expected = np.bincount(np.ravel(np.arange(2)[index]), minlength=2)
    assert_array_equal(gradients(lambda x: x[mk.constant(index)], array), [expected])


EDGES = {
    "max shares a tie": (np.max, [[3.0, 1.0, 3.0]], [[0.5, 0, 0.5]]),
    "min shares by row": (lambda x: x.min(1), [[[1.0, 1.0], [2.0, 3.0]]], [[[0.5, 0.5], [1, 0]]]),
    "max of NaN": (np.max, [[1.0, np.nan]], [[0, 1]]),
    "max of infinities": (np.max, [[-np.inf, -np.inf]], [[0.5, 0.5]]),
    "maximum tie": (np.maximum, [2.0, 2.0], [1, 0]),
    "minimum tie": (np.minimum, [2.0, 2.0], [1, 0]),
    "maximum of NaN": (np.maximum, [[np.nan, 1.0], [1.0, np.nan]], [[1, 0], [0, 1]]),
    "clip at its ends": (lambda x: np.clip(x, 0, 1), [[-1.0, 0.0, 1.0, 2.0]], [[0, 1, 1, 0]]),
    "abs at zero": (abs, [[-0.0, 0.0]], [[0, 0]]),
    "0 ** 0": (operator.pow, [0.0, 0.0], [0, 0]),
    "0 ** y": (lambda y: 0**y, [[0.0, 2.0]], [[0, 0]]),
    "x ** 0": (lambda x: x**0, [[0.0, 2.0]], [[0, 0]]),
    "polynomial at zero": (lambda x: x ** np.arange(4), [0.0], [1]),
    "negative base": (lambda x: x**3, [-2.0], [12]),
    "unsigned exponents": (lambda x: x ** np.arange(3, dtype=np.uint32), [2.0], [5]),
    "narrow integer base": (lambda y: np.uint8(3) ** y, [2.0], [9 * np.log(3)]),
    "logaddexp far apart": (np.logaddexp, [1000.0, -np.inf], [1, 0]),
    "logaddexp of masked scores": (np.logaddexp, np.float32([-1e9, -1e9]), [0.5, 0.5]),
    "where hides infinity": (lambda x: np.where([True, False], x, np.inf), [[1.0, 2.0]], [[1, 0]]),
    "through an integer": (lambda x: x * x.astype(np.int32), [2.5], [2]),
    "through a comparison": (lambda x: x * (x > 0), [[-1.0, 2.0]], [[0, 1]]),
    **{
        f"norm {order} at zero": (lambda x, p=order: np.linalg.norm(x, p), [[0.0, 0.0]], [[0, 0]])
        for order in ORDERS
    },
    "norm of a zero row": (
        lambda x: np.linalg.norm(x, axis=1),
        [[[0.0, 0.0], [3.0, -4.0]]],
        [[[0, 0], [0.6, -0.8]]],
    ),
    "norm with a zero": (lambda x: np.linalg.norm(x, 0.5), [[0.0, -4.0]], [[0, -1]]),
    "norm shares a tie": (lambda x: np.linalg.norm(x, np.inf), [[-2.0, 2.0]], [[-0.5, 0.5]]),
    "norm by keyword": (lambda x: np.linalg.norm(x=x), [[3.0, 4.0]], [[0.6, 0.8]]),
    "tile by a tensor": (lambda x: np.tile(x, mk.constant([2, 3])), [[1.0]], [[6]]),
    "split by a tensor": (lambda x: np.split(x, mk.constant(2))[1], [[1.0, 2.0]], [[0, 1]]),
    "take by a tensor": (
        lambda x: np.take_along_axis(x, mk.constant([1, 1]), 0),
        [[1.0, 2.0]],
        [[0, 2]],
    ),
    "long float16 tile": (lambda x: np.tile(x, 5000), [np.float16([1, 1])], [[5000, 5000]]),
    "long float16 cumsum": (
        lambda x: np.cumsum(np.tile(x, 5000) * np.eye(1, 5000, dtype="f2")[0]),
        [np.float16([1])],
        [[5000]],
    ),
    "complex sum": (lambda z: np.sum(1j - z), [[1 + 2j]], [[-1]]),
}


@cases(("function", "arrays", "expected"), EDGES.values(), ids=EDGES)
def test_edges(function, arrays, expected):
    with np.errstate(all="ignore"):
        assert_allclose(gradients(function, *arrays), expected, rtol=1e-12)


@cases(("power", "expected"), [(0, 0), (1, 0), (2, 2), (3, 0)])
def test_second_order_of_a_power_at_zero(power, expected):
    def slope(x):
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = x**power
        return tape.gradient(y, x)

    assert gradients(slope, 0.0) == [expected]


@cases("order", [2, 3, 1.5])
def test_second_order_of_a_norm_at_zero(order):
    def slope(x):
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = np.linalg.norm(x, order)
        return tape.gradient(y, x)

    assert_array_equal(gradients(slope, [0.0, 0.0]), [[0, 0]])


@cases(
    ("function", "error"),
    [
        (lambda x: x + np.ones(2), ValueError),
        (lambda x: x @ x, ValueError),
        (lambda x: x.reshape(4), ValueError),
        (lambda x: x.sum(2), np.exceptions.AxisError),
        (lambda x: x[:0].max(), ValueError),
        (lambda x: np.split(x, 2, axis=1), ValueError),
        (lambda x: np.split(x, 2, axis=2), np.exceptions.AxisError),
        (lambda x: np.take_along_axis(x, np.array([[3]]), 1), IndexError),
        (lambda x: np.tile(x, -1), ValueError),
        (lambda x: np.tile(x, 1.5), TypeError),
        (lambda x: np.cumsum(x, 2), np.exceptions.AxisError),
        (lambda x: np.linalg.norm(x, "fro", 0), ValueError),
        *((lambda x, p=p: np.linalg.norm(x, p), TypeError) for p in (1, 2, np.inf, "nuc")),
        (lambda x: np.linalg.norm(x.astype(np.complex64)), TypeError),
        (lambda x: x[2], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x + None, TypeError),
        (lambda x: x * "a", TypeError),
        (lambda x: x.astype(mk.string), TypeError),
        (lambda x: operator.setitem(x, 0, 1.0), TypeError),
    ],
)
def test_mistakes(function, error):
    with pytest.raises(error):
        gradients(function, np.ones((2, 3)))
