"""TensorArray: values, errors, lost updates, gradients and static shapes."""

import builtins
import copy
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mapkit as mk
from mapkit import TensorArray, TensorSpec

cases = pytest.mark.parametrize


def floats(size, **options):
    return TensorArray(mk.float32, size, **options)


def growing(**options):
    return floats(0, dynamic_size=True, **options)


def listed(tensor):
    return tensor.numpy().tolist()


VALUES = [
    (lambda: floats(2).write(0, [1, 2]).stack(), [[1, 2], [0, 0]]),
    (lambda: floats(2).write(0, [1, 2]).read(1), [0, 0]),
    (lambda: floats(2).write(0, [1, 2]).concat(), [1, 2, 0, 0]),
    (lambda: floats(1).write(0, 1).write(0, 2).stack(), [2]),
    (lambda: floats(2, element_shape=[1]).stack(), [[0], [0]]),
    (lambda: growing().write(2, 5).stack(), [0, 0, 5]),
    (lambda: growing().scatter([0, 2, 0], [1, 2, 3]).stack(), [3, 0, 2]),
    (lambda: growing().unstack([1, 2, 3]).gather([2, 2, 0]), [3, 3, 1]),
    (lambda: floats(3).write(2, 9).unstack([1, 2]).stack(), [1, 2]),
    (lambda: floats(2).write(1, 9).scatter([0], [1]).identity().stack(), [1, 9]),
    (lambda: floats(2).split([1, 2, 3], [2, 1]).write(1, [4, 5, 6]).concat(), [1, 2, 4, 5, 6]),
    (lambda: floats(2, infer_shape=False).write(0, 1).write(1, [2]).read(1), [2]),
    (lambda: floats(1, infer_shape=False).unstack([[1]]).write(0, [2, 3]).read(0), [2, 3]),
    (lambda: TensorArray(mk.float32, flow=floats(2).write(0, 1).flow).stack(), [1, 0]),
    (lambda: TensorArray(str, 2).write(0, "a").stack(), [b"a", b""]),
    (lambda: growing().write(4, 1).size(), 5),
]


@cases(("call", "expected"), VALUES)
def test_values(call, expected):
    assert listed(call()) == expected


@cases(("call", "expected"), VALUES)
def test_eval_shape_agrees_with_the_call(call, expected):
    spec, found = mk.eval_shape(call), call()
    assert spec.dtype == found.dtype
    if spec.shape is not None:
        assert all(a in (None, b) for a, b in zip(spec.shape, found.shape, strict=True))


@cases(("declared", "expected"), [(None, (0,)), ([3], (0, 3)), ([None, 3], (0, 0, 3))])
def test_a_loop_of_no_steps(declared, expected):
    assert growing(element_shape=declared).stack().shape == expected


def test_older_versions_stay_as_they_were():
    source = np.float32([1, 2])
    empty = growing(element_shape=[None], clear_after_read=True)
    first = empty.write(0, source)
    rows = empty.unstack(source[None])
    source[:] = 0
    second = first.write(0, [3, 4])
    first.close()
    assert [listed(each.read(0)) for each in (first, second, first)] == [[1, 2], [3, 4], [1, 2]]
    assert listed(rows.stack()) == [[1, 2]]
    assert (int(empty.size()), empty.element_shape, first.element_shape) == (0, (None,), (2,))
    assert (first.dtype, first.dynamic_size, first.handle) == (mk.float32, True, None)
    assert repr(first) == "TensorArray(float32, size=1, dynamic_size=True, element_shape=(2,))"


@cases("dtype", [mk.int32, mk.int64, mk.uint8])
def test_indices_of_any_integer_dtype(dtype):
    zero, one, two = mk.constant([0, 1, 2], dtype)
    array = floats(two).write(one, 5).scatter([zero], [4])
    assert (listed(array.read(one)), listed(array.gather(np.stack([one, zero])))) == (5, [5, 4])
    assert listed(floats(two).split([1, 2, 3], np.stack([one, two])).read(1)) == [2, 3]


@cases(
    ("call", "text"),
    [
        (lambda: floats(None, dynamic_size=True), "`size` must be provided"),
        (lambda: floats(-1), "non negative"),
        (lambda: floats(1, handle=1), "handles are not supported"),
        (lambda: floats(1, element_shape="a"), "'element_shape'"),
        (lambda: TensorArray("no dtype", 1), "'dtype'"),
        (lambda: floats(1, flow=floats(1).flow), "both `flow` and `size`"),
        (lambda: floats(None, flow=floats(1).flow, element_shape=[]), "`element_shape`"),
        (lambda: floats(None, flow=mk.constant(1.0)), "TensorList.* received float32"),
        (lambda: floats(None, flow=floats(1)), "received TensorArray"),
        (lambda: floats(None, flow=mk.TensorMap()), "not a list"),
        (lambda: floats(2).write(2, 1), "modify element 2 in a list with 2"),
        (lambda: growing().write(-1, 1), "modify element -1"),
        (lambda: floats(2).write(0, 1).read(2), "access element 2 in a list with 2"),
        (lambda: floats(2).write(0, 1).gather([-1]), "gather element -1"),
        (lambda: floats(2).write(mk.constant(1.0), 1), "int32"),
        (lambda: floats(2).write(0, mk.constant(1)), "Invalid data types"),
        (lambda: floats(2).write(0, 1).write(1, [1]), "Inconsistent shapes.*infer_shape=False"),
        (lambda: floats(2).write(0, 1).scatter([1], [[1]]), "Inconsistent shapes"),
        (lambda: floats(2).write(0, 1).unstack([[1]]), "Specified a list with shape"),
        (lambda: floats(2, element_shape=[2], infer_shape=False).write(0, 1), "incompatible shape"),
        (lambda: floats(2).unstack(mk.constant([1])), "dtype is float32 .* dtype int32"),
        (lambda: floats(1).split(mk.constant([1]), [1]), "dtype is float32 .* dtype int32"),
        (lambda: floats(2).unstack(1.0), "at least a vector"),
        (lambda: floats(2).unstack([1, 2, 3]), "unstack 3 tensors .* static size 2"),
        (lambda: floats(2).scatter([0, 3], [1, 2]), "index 3 .* size is: 2"),
        (lambda: floats(3).split([1, 2], [1, 1]), r"\(3 vs. 2\)"),
        (lambda: floats(2).write(0, 1).concat(), "scalar"),
    ],
)
@cases("run", [lambda call: call(), mk.eval_shape], ids=["real", "static"])
def test_mistakes(call, text, run):
    with pytest.raises(mk.errors.InvalidArgumentError, match=text):
        run(call)


def fills_and_forgets(array):
    for index in range(2):
        array = array.write(index, 1)


def keeps_in_another_name(array):
    array = array.write(0, 1)
    _ = array.write(1, 1)
    return array.stack()


LOST = [
    lambda array: array.write(0, 1),
    lambda array: array.write(0, 1).mark_used(),
    lambda array: array.write(0, 1).identity(),
    lambda array: array.scatter([0], [1]),
    lambda array: array.unstack([1, 2]),
    lambda array: array.split([1, 2], [1, 1]),
    fills_and_forgets,
]


@cases("update", LOST)
def test_any_use_after_a_lost_update_raises(update):
    array = floats(2)
    update(array)
    for use in (array.stack, array.size, lambda: array.write(1, 2), lambda: array.flow):
        with pytest.raises(
            mk.errors.FailedPreconditionError,
            match=r"test_tensor_array\.py:\d+ was never used.*`ta = ta\.\w+\(",
        ):
            use()


@cases(
    "update",
    [lambda array: [array.write(index, 1) for index in range(2)], keeps_in_another_name],
)
def test_an_update_that_is_dropped_after_the_use_warns_at_its_line(update):
    with pytest.warns(UserWarning, match=r"never used.*`ta = ta\.\w+\(") as caught:
        update(floats(2))
    assert {each.filename for each in caught} == {__file__}


def test_a_lost_update_that_lives_until_exit_warns():
    script = "import mapkit as mk; a = mk.TensorArray(int, 1); kept = a.write(0, 1); a.size()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "never used" in done.stderr


def test_a_result_that_a_prompt_only_showed_is_dropped(monkeypatch):
    monkeypatch.setattr(builtins, "_", None, raising=False)
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    names = {"array": floats(2, element_shape=[]), "update": lambda array: array.write(1, 2)}

    def enter(statement):
        exec(compile(statement, "<prompt>", "single"), names)

    enter("kept = array.write(0, 1); print(kept)")
    assert listed(names["array"].stack()) == [0, 0]
    enter("update(kept)")
    with pytest.raises(mk.errors.FailedPreconditionError, match=r"was never used.*`ta = _`"):
        enter("kept.stack()")
    assert listed(builtins._.stack()) == [1, 2]
    assert listed(names["kept"].stack()) == [1, 0]


def test_nothing_else_warns_or_raises():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        never_read = growing()
        for index in range(3):
            never_read = never_read.write(index, 1)
        del never_read
        array = floats(2)
        array.write(0, 1).close()
        array.write(0, 1).write(1, 2).stack()
        pickle.dumps(array.write(0, 1))
    assert caught == []


def test_pickles_and_copies():
    array = growing().write(1, [1, 2])
    assert copy.copy(array) is copy.deepcopy(array) is array
    restored = pickle.loads(pickle.dumps(array))
    assert repr(restored) == repr(array)
    assert listed(restored.write(2, [3, 4]).stack()) == [[0, 0], [1, 2], [3, 4]]
    with pytest.raises(ValueError, match="Inconsistent shapes"):
        restored.write(0, [1])


def recurrent(x):
    inputs = TensorArray(x.dtype, len(x)).unstack(x)
    states = TensorArray(x.dtype, 0, dynamic_size=True).write(0, x[0])
    for step in range(inputs.size()):
        states = states.write(states.size(), np.tanh(states.read(step) * inputs.read(step) + 1))
    return states.stack()


def rearranged(x):
    rows = TensorArray(x.dtype, 5).scatter([3, 0, 3], x).write(1, x[0] * x[1])
    pieces = TensorArray(x.dtype, 2).split(rows.gather([3, 4, 1, 3, 0]), [2, 3])
    return pieces.write(0, pieces.read(1)[:1] * rows.read(0) + rows.read(2)).concat()


def with_gaps(x):
    rows = TensorArray(x.dtype, 3).write(1, x[0] * x[2])
    return rows.concat() * rows.stack().reshape(-1)


@cases("function", [recurrent, rearranged, with_gaps])
def test_first_and_second_order(function):
    x, direction, step = np.random.default_rng(0).normal(size=(3, 3, 2))

    def loss(x):
        return np.sum(np.sin(function(x)))

    def gradient(of, x):
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = of(x)
        return tape.gradient(y, x)

    for each in (loss, lambda x: np.sum(gradient(loss, x) * direction)):
        ahead, behind = (float(each(mk.constant(x + h * step))) for h in (1e-6, -1e-6))
        found = np.sum(gradient(each, mk.constant(x)).numpy() * step)
        assert_allclose(found, (ahead - behind) / 2e-6, rtol=1e-6)


def test_a_tape_watches_the_flow():
    array = floats(2).unstack([2, 3])
    with mk.GradientTape() as tape:
        with pytest.raises(TypeError, match=r"use its \.flow"):
            tape.watch(array)
        tape.watch(array.flow)
        y = array.read(1) ** 2
    assert listed(floats(None, flow=tape.gradient(y, array.flow)).stack()) == [0, 6]


def test_static_shapes():
    def reverse(x):
        rows, result = growing().unstack(x), growing()
        for index in range(rows.size()):
            result = result.write(index, rows.read(3 - index))
        return result.stack()

    def unknown(x, count):
        rows = floats(count).unstack(x).write(count, TensorSpec([2], mk.float32))
        return rows.stack(), rows.size(), floats(None, flow=rows.flow).gather([0])

    spec = TensorSpec([4, None, 2], mk.float32)
    assert mk.eval_shape(reverse, spec) == spec
    found = mk.eval_shape(unknown, TensorSpec(None, mk.float32), TensorSpec([], mk.int64))
    assert [each.shape for each in found[:2]] == [(None, 2), ()]


def test_a_flow_of_another_dtype_is_refused():
    with pytest.raises(mk.errors.InvalidArgumentError, match="is int32 but `flow` holds float32"):
        TensorArray(mk.int32, flow=floats(2).flow)


@cases("function", [np.asarray, np.sum, np.max])
def test_numpy_does_not_take_it_for_a_scalar(function):
    with pytest.raises(TypeError, match=r"use its \.stack"):
        function(floats(2))
