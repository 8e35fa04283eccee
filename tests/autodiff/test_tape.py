"""The gradient tape: what it follows, and that it never loses a gradient in silence."""

import array
import collections
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk

cases = pytest.mark.parametrize
Pair = collections.namedtuple("Pair", "first second")


def tensor(value):
    return mk.constant(value, mk.float64)


@contextlib.contextmanager
def watching(*sources, persistent=False):
    with mk.GradientTape(persistent) as tape:
        tape.watch(sources)
        yield tape


def derivative(function):
    def differentiated(x):
        with watching(x) as tape:
            y = function(x)
        return tape.gradient(y, x)

    return differentiated


def values(*tensors):
    return [None if each is None else each.numpy().tolist() for each in tensors]


@pytest.fixture
def x():
    return tensor([2.0, 3.0])


def test_only_what_follows_a_watch_inside_the_block_counts(x):
    with mk.GradientTape(persistent=True) as tape:
        early = x * 2
        tape.watch(x)
        inside = x * 3
    outside = x * 4
    with tape:
        again = inside * x
    found = [tape.gradient(y, x) for y in (early, inside, outside, again, x)]
    assert values(*found) == [None, [3, 3], None, [12, 18], [1, 1]]


def test_sources_without_a_gradient(x):
    unused, unwatched, count, text = tensor(1.0), tensor(2.0), mk.constant(3), mk.constant("a")
    with watching(x, unused, count, text, persistent=True) as tape:
        y = x * unwatched * count
        rounded = x.astype(mk.int32)
        targets = [x > 0, rounded, rounded.astype(mk.float64), unwatched, []]
    assert values(*tape.gradient(y, [x, unused, unwatched, count, text])) == [[6, 6]] + [None] * 4
    assert [tape.gradient(target, x) for target in targets] == [None] * 5


def test_intermediate_and_repeated_sources(x):
    with watching(x) as tape:
        square = x * x
        y = square * square + square
    found = tape.gradient(y, [x, square, y, square])
    assert values(*found) == [[36, 114], [9, 19], [1, 1], [9, 19]]


def test_structures(x):
    a, b = tensor(5.0), tensor(7.0)
    sources = {"pair": Pair(a, [x]), "rest": (b, {})}
    with watching(sources) as tape:
        y = a * x
    found = tape.gradient({"twice": [y, y], "more": (a,)}, sources)
    assert found.keys() == sources.keys()
    assert (type(found["pair"]), type(found["pair"].second)) == (Pair, list)
    assert values(found["pair"].first, *found["pair"].second) == [11, [10, 10]]
    assert found["rest"] == (None, {})


@cases("wrong", [1.0, np.ones(2), None, "x", [np.ones(2)]])
def test_only_tensors_are_watched_or_differentiated(x, wrong):
    tape = mk.GradientTape()
    for call in (tape.watch, lambda w: tape.gradient(w, x), lambda w: tape.gradient(x, w)):
        with pytest.raises(TypeError, match="tensors"):
            call(wrong)


def test_a_plain_tape_serves_once(x):
    with watching(x) as tape:
        with pytest.raises(RuntimeError, match="already recording"):
            tape.__enter__()
        assert values(tape.gradient(x * x, x)) == [[4, 6]]
    for call in (lambda: tape.gradient(x, x), tape.__enter__):
        with pytest.raises(RuntimeError, match="persistent=True"):
            call()


def test_a_persistent_tape_differentiates_its_own_gradients(x):
    with watching(x, persistent=True) as tape:
        y = x**3
        first = tape.gradient(y, x)
        second = tape.gradient(first, x)
        later = y + first * x
    found = [tape.gradient(target, x) for target in (y, second, later, y)]
    assert values(first, second, *found) == [
        [12, 27],
        [12, 18],
        [12, 27],
        [6, 6],
        [48, 108],
        [12, 27],
    ]


def test_nested_tapes_to_any_order(x):
    function = np.sin
    for order in range(1, 6):
        function = derivative(function)
        assert_allclose(function(x), np.sin(x.numpy() + order * np.pi / 2))


def test_nested_tapes_keep_their_sources_apart(x):
    y = tensor(5.0)
    with watching(x, persistent=True) as outer:
        with watching(y) as inner:
            z = x * x * y * y
        by_y, by_x = inner.gradient(z, [y, x])
    assert values(by_y, by_x, *outer.gradient(by_y, [x, y])) == [130, None, [40, 60], None]
    assert values(derivative(lambda a: a * derivative(lambda b: a + b)(y))(tensor(1.0))) == [1]


@cases("make", [list, tuple, np.array, np.float32, tensor])
def test_output_gradients(x, make):
    with watching(x) as tape:
        y = x * x
    found = tape.gradient(y, x, output_gradients=make([10, -1]))
    assert (values(found), found.dtype) == ([[40, -6]], mk.float64)


def test_output_gradients_in_a_structure(x):
    with watching(x) as tape:
        targets = {"a": x * x, "b": [x.sum(), x * 100, x > 0]}
    found = tape.gradient(targets, x, {"b": [0.5, None, None], "a": [1, 0]})
    assert values(found) == [[104.5, 100.5]]


def test_output_gradients_are_differentiable(x):
    with watching(x) as tape:
        y = x * x
    assert values(derivative(lambda weights: tape.gradient(y, x, weights))(x * 0)) == [[4, 6]]


@cases("weights", [[1.0], [[1.0, 2.0, 3.0]], [mk.constant([1.0, 2.0])], [], {"a": 1.0}, ["a"]])
def test_wrong_output_gradients_leave_the_tape_usable(x, weights):
    with watching(x) as tape:
        with pytest.raises(ValueError, match="gradient"):
            tape.gradient([x], x, weights)
        y = x * x
    assert values(tape.gradient(y, x)) == [[4, 6]]


def test_an_exception_ends_the_recording(x):
    with pytest.raises(KeyError), watching(x, persistent=True) as tape:
        before = x * x
        raise KeyError
    assert values(tape.gradient(before, x), tape.gradient(x * x, x)) == [[4, 6], None]
    assert_array_equal(np.cumsum(x), [2, 5])


@cases("persistent", [False, True])
def test_a_failed_backward_pass_does_not_stop_the_tape_in_silence(x, persistent):
    wrong = mk.custom_gradient(lambda x: (x, lambda g: g[0]))
    with watching(x, persistent=persistent) as tape:
        with pytest.raises(mk.errors.InvalidArgumentError):
            tape.gradient(wrong(x), x)
        y = x * x
    if persistent:
        assert values(tape.gradient(y, x)) == [[4, 6]]
    else:
        with pytest.raises(RuntimeError, match="persistent=True"):
            tape.gradient(y, x)


def test_a_tape_ignores_other_threads(x):
    with ThreadPoolExecutor(1) as pool, watching(x) as tape:
        elsewhere = pool.submit(lambda: x * x + np.cumsum(x)).result()
        y = elsewhere + x
    assert values(tape.gradient(y, x)) == [[1, 1]]


def test_threads_record_at_the_same_time(x):
    barrier = threading.Barrier(3, timeout=30)

    def work(scale):
        with watching(x) as tape:
            barrier.wait()
            y = sum(x * scale for _ in range(200))
            barrier.wait()
        return tape.gradient(y, x)

    with ThreadPoolExecutor(3) as pool:
        assert values(*pool.map(work, [1, 2, 3])) == [[200, 200], [400, 400], [600, 600]]


def test_the_backward_pass_does_not_recurse(x):
    assert values(derivative(lambda x: sum([x] * 10_000))(x)) == [[10_000, 10_000]]


def test_stop_gradient(x):
    assert derivative(mk.stop_gradient)(x) is None
    assert derivative(lambda x: mk.stop_gradient([x, x]))(x) is None
    assert values(derivative(lambda x: x * mk.stop_gradient(x))(x)) == [[2, 3]]
    assert values(derivative(lambda x: x * np.cumsum(mk.stop_gradient(x)))(x)) == [[2, 5]]
    assert values(derivative(derivative(lambda x: x * x * mk.stop_gradient(x)))(x)) == [[4, 6]]


def test_a_custom_gradient_replaces_the_recorded_one(x):
    @mk.custom_gradient
    def reverse(x, *, scale=1):
        """The identity."""
        return x, lambda g: -scale * g

    assert (reverse.__name__, reverse.__doc__) == ("reverse", "The identity.")
    assert values(reverse(x)) == [[2, 3]]
    assert values(derivative(lambda x: reverse(x, scale=5) + x)(x)) == [[-4, -4]]
    with pytest.raises(TypeError, match="by position"):
        derivative(lambda x: reverse(x, scale=x))(x)


def test_custom_gradient_of_several_inputs_and_outputs(x):
    @mk.custom_gradient
    def both(a, named, scale):
        b = named["b"]

        def backward(product, total):
            return product * b + total * scale, {"b": (product * a + total * scale).sum()}, None

        return Pair(a * b, (a + b) * scale), backward

    b = tensor(5.0)
    with watching(x, b, persistent=True) as tape:
        pair = both(x, {"b": b}, 10)
    assert values(*tape.gradient(pair.first, [x, b])) == [[5, 5], 5]
    assert values(*tape.gradient(pair.second, [x, b])) == [[10, 10], 20]
    assert values(*tape.gradient(pair, [x, b])) == [[15, 15], 25]


def test_custom_gradient_to_second_order(x):
    @mk.custom_gradient
    def exp(x):
        y = np.exp(x)
        return y, lambda g: g * y

    found = derivative(derivative(lambda x: exp(x) ** 2))(x)
    assert_allclose(found, 4 * np.exp(2 * x.numpy()))


@cases("forward", [lambda x: np.floor(x.numpy()), np.floor, np.round])
def test_custom_gradient_supplies_a_missing_rule(x, forward):
    straight_through = mk.custom_gradient(lambda x: (forward(x), lambda g: g))
    assert values(derivative(straight_through)(x)) == [[1, 1]]


def test_a_custom_gradient_may_be_none(x):
    assert derivative(mk.custom_gradient(lambda x: (x * 2, lambda g: None)))(x) is None


@cases(
    ("function", "error", "message"),
    [
        (lambda a, b: a, TypeError, "must return"),
        (lambda a, b: (a, b), TypeError, "must return"),
        (lambda a, b: (a, lambda g: g), ValueError, "same structure"),
        (lambda a, b: (a, lambda g: (g, g, g)), ValueError, "same structure"),
        (lambda a, b: (a, lambda g: (g, g[0])), mk.errors.InvalidArgumentError, "shape"),
        (lambda a, b: (a, lambda g: (g, g.astype("f4"))), mk.errors.InvalidArgumentError, "float"),
    ],
)
def test_wrong_custom_gradients(x, function, error, message):
    with pytest.raises(error, match=message):
        derivative(lambda x: mk.custom_gradient(function)(x, x))(x)


def through_a_map(value, dtype):
    stored = mk.map_ops.tensor_map_insert(mk.map_ops.empty_tensor_map(), "key", value)
    return mk.map_ops.tensor_map_lookup(stored, "key", dtype)


def through_a_list(value, dtype):
    return mk.list_ops.tensor_list_stack(mk.list_ops.tensor_list_from_tensor(value, None), dtype)


NESTS = {
    "list": lambda a, b: [a, b, b],
    "tuples": lambda a, b: ((a, b), (b, 1.0)),
    "number first": lambda a, b: [1, a, b, b],
    "row first": lambda a, b: [[1.0, 2.0, 3.0], np.stack([a, b, b])],
    "array first": lambda a, b: [np.ones(3, a.dtype), [a, b, b]],
    "deque": lambda a, b: collections.deque([a, b, b]),
}
TAKERS = {
    "constant": mk.constant,
    "map": through_a_map,
    "list": through_a_list,
    "operator": lambda nest, dtype: mk.constant(1, dtype) * nest,
    "ufunc": lambda nest, dtype: np.add(nest, mk.constant(0, dtype)),
    "where": lambda nest, dtype: np.where(mk.constant(True), nest, 0),
}


@cases("dtype", [mk.float32, mk.float64], ids=str)
@cases("take", TAKERS.values(), ids=TAKERS)
@cases("nest", NESTS.values(), ids=NESTS)
def test_lists_of_tensors_keep_their_gradients(nest, take, dtype):
    found = derivative(lambda x: take(nest(*x), dtype))(mk.constant([2, 3], dtype))
    assert values(found) == [[1, 2]]


def test_a_list_of_tensors_has_one_dtype(x):
    with pytest.raises(mk.errors.InvalidArgumentError, match="never cast"):
        mk.constant([x, x.astype(mk.float32)])


@cases(
    "function",
    [
        pytest.param(lambda wrap, a, b: np.sum(wrap([a, b])), id="sum"),
        pytest.param(lambda wrap, a, b: np.mean(wrap([a, b])) * 2, id="mean"),
        pytest.param(lambda wrap, a, b: np.stack([wrap([a]), wrap([b])]), id="stack"),
    ],
)
def test_numpy_refuses_a_list_of_watched_tensors_until_it_is_made_a_tensor(x, function):
    with pytest.raises(TypeError, match=r"no gradient.*make a list of tensors into one"):
        derivative(lambda x: function(list, *x))(x)
    assert values(derivative(lambda x: function(mk.constant, *x))(x)) == [[1, 1]]


def identity_with(gradient):
    return mk.custom_gradient(lambda x: (x, lambda g: gradient))


USES = {
    "constant": lambda x, a: x * mk.constant(a),
    "stop_gradient": lambda x, a: x * mk.stop_gradient(a),
    "multiply": lambda x, a: x * a,
    "divide": lambda x, a: np.divide(a, x),
    "power": lambda x, a: x**a,
    "maximum": lambda x, a: np.maximum(x, a),
    "matmul": lambda x, a: x @ a,
    "dot": lambda x, a: np.dot(a, x),
    "clip": lambda x, a: np.clip(x, a, None),
    "condition": lambda x, a: np.where(a, x, 0),
    "choice": lambda x, a: x * np.where([True, False], a, x),
    "stack": lambda x, a: x * np.stack([a, x]),
    "concatenate": lambda x, a: np.concatenate([a, x], None) ** 2,
    "nest": lambda x, a: x * mk.constant([x, a]),
    "custom result": lambda x, a: x * mk.custom_gradient(lambda _: (a, lambda g: None))(x),
    "map": lambda x, a: x * through_a_map(a, mk.constant(a).dtype),
    "list": lambda x, a: x * through_a_list(a, mk.constant(a).dtype),
}


class Wrapper:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.data, dtype, copy=copy)


def read_only(data):
    return np.broadcast_to(data, len(data))


@cases("view", [np.asarray, read_only, memoryview, Wrapper, lambda data: data])
@cases("use", USES.values(), ids=USES)
def test_changing_an_operand_afterwards_changes_nothing(x, use, view):
    data = array.array("d", [1.0, 4.0])
    expected = values(use(x, np.array(data)), derivative(lambda x: use(x, np.array(data)))(x))
    untaped = use(x, view(data))
    with watching(x) as tape:
        y = use(x, view(data))
    data[0] = data[1] = 0.0
    assert values(y, tape.gradient(y, x)) == expected
    assert values(untaped) == expected[:1]


@cases("make", [list, np.array, lambda items: np.array(items, bool)])
@cases("wrap", [lambda index: index, lambda index: (..., index)])
def test_changing_an_index_afterwards_changes_nothing(x, make, wrap):
    index = make([0, 1])
    expected = np.bincount(np.arange(2)[index], minlength=2).tolist()
    with watching(x) as tape:
        y = x[wrap(index)]
    index[:] = [1, 0] if np.asarray(index).dtype == bool else [0, 0]
    assert values(tape.gradient(y, x)) == [expected]


def test_a_gradient_shares_no_memory_with_a_given_array(x):
    given = np.array([5.0, 7.0])
    with watching(x, persistent=True) as tape:
        y = identity_with(given)(x)
    found = tape.gradient(x, x, given), tape.gradient(y, x)
    given[:] = 0
    assert values(*found) == [[5, 7], [5, 7]]


@cases(
    "write",
    [
        pytest.param(lambda x: np.add(x, 1, out=x), id="out"),
        pytest.param(lambda x: np.copyto(x, 0), id="copyto"),
        pytest.param(lambda x: np.put(x, 0, 0), id="put"),
        pytest.param(lambda x: np.flip(x).fill(0), id="view"),
        pytest.param(lambda x: np.add.at(x, [0], 1), id="at"),
    ],
)
def test_numpy_cannot_write_to_a_tensor(x, write):
    with pytest.raises((TypeError, ValueError)):
        write(x)
    assert values(x) == [[2, 3]]


def added_in_place(x):
    total = np.zeros(2)
    total += x
    return total


WITHOUT_A_RULE = {
    **{f.__name__: f for f in (np.cumprod, np.prod, np.sort, np.std, np.copy)},
    "norm of a matrix": lambda x: np.linalg.norm(x[None], 2),
    "cumsum option": lambda x: np.cumsum(x, out=np.zeros(2)),
    **{f.__name__: f for f in (np.sinh, np.floor, np.modf, np.add.reduce, added_in_place)},
    "remainder": lambda x: x % 2,
    "einsum": lambda x: np.einsum("i,i", x, x),
    "outer": lambda x: np.multiply.outer(x, x),
    "list": lambda x: np.vstack([x, x]),
    "deque": lambda x: np.vstack(collections.deque([x, x])),
    "keyword": lambda x: np.average([1.0, 2.0], weights=x),
    "ufunc option": lambda x: np.add(x, 1, dtype=np.float32),
    "sum option": lambda x: np.sum(x, where=[True, False]),
    "reshape option": lambda x: np.reshape(x, (2, 1), order="F"),
    "dot of a batch": lambda x: np.dot(x, np.ones((3, 2, 2))),
    "complex product": lambda x: x * 1j,
}


@cases("function", WITHOUT_A_RULE.values(), ids=WITHOUT_A_RULE)
def test_a_function_without_a_rule_refuses_only_a_watched_tensor(x, function):
    expected = function(x.numpy())
    assert_array_equal(function(x), expected)
    with watching(x):
        assert_array_equal(function(tensor([2.0, 3.0])), expected)
        for followed in (x, x * 1):
            with pytest.raises(TypeError, match="no gradient"):
                function(followed)


@cases("function", [np.argmax, np.argsort, np.shape, np.isfinite, np.any, np.where, np.zeros_like])
def test_a_function_with_no_gradient_to_lose_takes_a_watched_tensor(x, function):
    with watching(x):
        assert_array_equal(function(x), function(np.array([2.0, 3.0])))


@pytest.mark.parametrize("entry", [5.0, [5, 6, 7], np.zeros(3), "a"])
def test_the_entries_of_a_given_gradient_are_checked(entry):
    x = mk.constant([1.0, 2.0, 3.0])
    with mk.GradientTape() as tape:
        tape.watch(x)
        held = mk.map_ops.tensor_map_insert(mk.TensorMap(), 1, x)
    with pytest.raises(mk.errors.InvalidArgumentError, match=r"for float32 of shape \(3,\) cannot"):
        tape.gradient(held, x, mk.map_ops.tensor_map_insert(mk.TensorMap(), 1, entry))


@pytest.mark.parametrize(
    ("value", "function", "expected"),
    [
        (np.float16([1]), lambda x: x[np.zeros(5000, int)], [5000]),
        ([-np.inf], lambda x: np.logaddexp(x, -np.inf), [0.5]),
        ([-20.0], np.expm1, [np.exp(-20)]),
        ([1.0, 2.0], lambda x: np.clip(x, min=1.5, max=2.5), [0, 1]),
        ([1.0, 2.0], lambda x: mk.constant([x[1], 1.0, x[1]], mk.float64), [0, 2]),
        ([1.0, 2.0], lambda x: sum(i * row for i, row in enumerate(x)), [0, 1]),
    ],
)
def test_gradients_at_the_edges(value, function, expected):
    x = mk.constant(value)
    with mk.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    np.testing.assert_allclose(tape.gradient(y, x), expected, rtol=1e-6)


@pytest.mark.parametrize("zero", ["zero", mk.UnconnectedGradients.ZERO])
def test_unconnected_sources_may_get_zeros(zero):
    x, unused, count, word = map(mk.constant, (3.0, [[1.0, 2.0]], [4], ["a"]))
    rows = mk.list_ops.tensor_list_from_tensor([[1.0], [2.0]], [1])
    embedding = mk.Embedding(3, str, optimizer=mk.optimizers.SGD())
    with mk.GradientTape(persistent=True) as tape:
        tape.watch([x, unused, rows])
        y = x * x
    sources = [x, unused, count, word, rows, embedding]
    *dense, for_rows, sparse = tape.gradient(y, sources, unconnected_gradients=zero)
    assert [each.numpy().tolist() for each in dense] == [6, [[0, 0]], [0], [b""]]
    assert [each.dtype for each in dense] == [each.dtype for each in sources[:4]]
    assert mk.list_ops.tensor_list_stack(for_rows, mk.float32).numpy().tolist() == [[0], [0]]
    assert (sparse.keys.shape, sparse.values.shape) == ((0,), (0, 3))
    embedding.apply_gradients(sparse)
    assert len(embedding) == 0
    assert tape.gradient(y, sources, None, mk.UnconnectedGradients.NONE)[1:] == [None] * 5


def test_an_unknown_choice_for_unconnected_sources_does_not_spend_the_tape():
    x = mk.constant(3.0)
    with mk.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    with pytest.raises(ValueError, match="Unknown value for unconnected_gradients: 'zeros'"):
        tape.gradient(y, x, unconnected_gradients="zeros")
    assert float(tape.gradient(y, x)) == 6
