import pickle
import random

import numpy as np
import pytest
from common import plain

import mapkit as mk
from mapkit import list_ops as ops
from mapkit.errors import InvalidArgumentError
from mapkit.list_ops import tensor_list_push_back as push
from mapkit.list_ops import tensor_list_resize as resize
from mapkit.list_ops import tensor_list_scatter as scatter
from mapkit.list_ops import tensor_list_set_item as set_item

FLOAT = mk.float32


def list_of(rows, shape=None):
    return ops.tensor_list_from_tensor(rows, shape)


def empty(shape=None):
    return ops.empty_tensor_list(shape, FLOAT)


def stack(elements):
    return ops.tensor_list_stack(elements, elements.element_dtype)


def gather(elements, indices):
    return ops.tensor_list_gather(elements, indices, elements.element_dtype)


def doubled(elements):
    return ops.tensor_list_concat_lists(elements, elements, elements.element_dtype)


def gradient(function, value):
    source = mk.constant(value)
    with mk.GradientTape() as tape:
        tape.watch(source)
        target = function(source)
    return plain(tape.gradient(target, source))


@pytest.mark.parametrize("boundary", [16, 256, 4096])
@pytest.mark.parametrize("starts_full", [False, True])
def test_a_long_run_matches_a_list_in_every_version(boundary, starts_full):
    """The length keeps crossing one at which the trie gains a level."""
    pick = random.Random(boundary)
    model = list(range(1, boundary + 1)) if starts_full else []
    real, versions = list_of(np.array(model, np.int32), ()), []
    for count in range(1, 1500):
        near, action = boundary + pick.randint(-4, 4), pick.randrange(6)
        if action == 0:
            real, model = push(real, count), [*model, count]
        elif action == 1 and model:
            real, last = ops.tensor_list_pop_back(real, mk.int32)
            assert last.item() == model[-1]
            model = model[:-1]
        elif action == 2:
            length = near if pick.random() < 0.95 else pick.randrange(boundary)
            real, model = resize(real, length), (model + [0] * length)[:length]
        elif action == 3 and versions and pick.random() < 0.2:
            real, model = pick.choice(versions)
        else:
            indices = [near, pick.randrange(boundary), near][: pick.randint(1, 3)]
            rows = [count + offset for offset in range(len(indices))]
            if len(indices) == 1:
                real = set_item(real, near, count, resize_if_index_out_of_bounds=True)
            else:
                real = scatter(rows, indices, input_handle=real)
            model = model + [0] * (max(indices) + 1 - len(model))
            for index, row in zip(indices, rows, strict=True):
                model[index] = row
        assert len(real) == len(model)
        assert plain(gather(real, np.arange(len(model))[-9:])) == model[-9:]
        if count % 25 == 0:
            versions.append((real, model))
    for version, expected in versions:
        assert plain(stack(version)) == expected
    assert plain(real) == plain(pickle.loads(pickle.dumps(real))) == model
    assert plain(stack(doubled(real))) == model * 2


@pytest.mark.parametrize("depth", range(1, 8))
def test_elements_either_side_of_each_level_survive_until_cut_off(depth):
    edge = 16**depth
    indices = [0, edge - 1, edge, edge + 1]
    full = scatter([1, 2, 3, 4], indices, ())
    for kept, index in enumerate(indices):
        regrown = resize(resize(full, index), edge + 2)
        assert plain(gather(regrown, indices)) == [1, 2, 3, 4][:kept] + [0] * (4 - kept)
    assert plain(gather(full, indices)) == [1, 2, 3, 4]


def split_and_replace(x):
    pieces = set_item(ops.tensor_list_split(x, None, [1, 2]), 0, [8.0, 9.0])
    return ops.tensor_list_concat(pieces, FLOAT)


def push_batch(x):
    return stack(ops.tensor_list_push_back_batch([empty(), empty()], x)[0])


# TensorFlow gets each of these wrong, or raises.
GRADIENTS = {
    "repeated_gather": (lambda x: gather(list_of(x), [0, 0]), [1.0, 2.0], [2, 0]),
    "repeated_scatter": (lambda x: stack(scatter(x, [0, 0])), [1.0, 2.0], [0, 1]),
    "repeated_scatter_v2": (
        lambda x: stack(ops.tensor_list_scatter_v2(x, [0, 0], None, 1)),
        [1.0, 2.0],
        [0, 1],
    ),
    "repeated_scatter_into": (
        lambda x: stack(scatter(x, [0, 0], input_handle=list_of([5.0, 6.0, 7.0]))),
        [1.0, 2.0],
        [0, 1],
    ),
    "scatter_after_push": (lambda a: stack(scatter([2.0], [1], None, push(empty(), a))), 1.0, 1),
    "scatter_after_rows": (lambda a: stack(scatter([2.0], [1], None, list_of([a]))), 1.0, 1),
    "reshaped_after_push": (lambda a: set_item(push(empty(), a), 0, [2.0, 3.0])[0], 1.0, 0),
    "reshaped_after_rows": (lambda a: set_item(list_of([a]), 0, [2.0, 3.0])[0], 1.0, 0),
    "reshaped_after_split": (split_and_replace, [1.0, 2.0, 3.0], [0, 1, 1]),
    "concat_lists": (lambda x: stack(doubled(list_of(x))), [1.0], [2]),
    "concat_lists_plus_x": (lambda x: stack(doubled(list_of(x))).sum() + x, [1.0], [3]),
    "push_back_batch": (push_batch, [1.0, 2.0], [1, 0]),
    "indexed_batch": (
        lambda x: stack(np.stack([list_of(x), list_of(2 * x)])[1]),
        [1.0, 2.0],
        [2, 2],
    ),
}


@pytest.mark.parametrize(("function", "value", "expected"), GRADIENTS.values(), ids=GRADIENTS)
def test_gradients_of_repeats_overwrites_and_batches(function, value, expected):
    assert gradient(function, value) == expected


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: gather(list_of(x), [0, 0]), [4, 0]),
        (lambda x: mk.sparse.SparseTensor([[0], [2]], x, [3])[1:].values, [0, 2]),
    ],
    ids=["repeated_gather", "sparse_slice"],
)
def test_second_derivative_of_a_sum_of_squares(function, expected):
    def slope(x):
        with mk.GradientTape() as tape:
            tape.watch(x)
            target = function(x) ** 2
        return tape.gradient(target, x)

    assert gradient(slope, [1.0, 2.0]) == expected


def test_unread_elements_get_zeros_but_lengths_give_none():
    assert gradient(lambda x: push(list_of(x), 3.0)[2], [1.0, 2.0]) == [0, 0]
    assert gradient(lambda x: stack(resize(list_of(x, ()), 0)), [1.0, 2.0]) == [0, 0]
    assert gradient(lambda x: ops.tensor_list_length(list_of(x)).astype(FLOAT), [1.0]) is None
    assert gradient(lambda index: list_of([1.0])[index], 0) is None


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda elements: elements[1] * elements[1], [0, 4, 0]),
        (lambda elements: stack(elements) * 2 + elements[0], [5, 2, 2]),
        (lambda elements: gather(elements, [2, 0, 2]), [1, 0, 2]),
        (lambda elements: stack(set_item(push(elements, 9.0), 1, 9.0)), [1, 0, 1]),
        (lambda elements: stack(ops.tensor_list_pop_back(elements, FLOAT)[0]), [1, 1, 0]),
        (sum, [1, 1, 1]),
    ],
)
def test_a_watched_list_gets_a_list(function, expected):
    assert gradient(function, resize(list_of([1.0, 2.0], ()), 3)) == expected


def test_the_gradients_of_a_list_add_up_with_unset_as_zero():
    elements = list_of([0.0] * 4, ())
    weights = [resize(list_of([1.0, 2.0], ()), 4), resize(scatter([10.0, 20.0], [1, 2], ()), 4)]
    with mk.GradientTape(persistent=True) as tape:
        tape.watch(elements)
    assert plain(tape.gradient([elements] * 2, elements, weights)) == [1, 12, 20, 0]
    assert plain(weights[0]) == [1, 2, 0, 0]
    for wrong in (list_of([1.0], ()), list_of(np.ones(4), ()), list_of([[1.0]] * 4)):
        with pytest.raises(InvalidArgumentError):
            tape.gradient([elements] * 2, elements, [weights[0], wrong])


def pair_of_lists(x):
    return np.stack([list_of(x), list_of(x * 2)])


@pytest.mark.parametrize(
    "round_trip",
    [
        lambda pair: list_of(np.stack([pair, pair]))[1],
        lambda pair: scatter(np.stack([pair, pair]), [1, 0])[1],
        lambda pair: stack(push(ops.empty_tensor_list([2], mk.variant), pair))[0],
        lambda pair: gather(push(ops.empty_tensor_list([2], mk.variant), pair), [0, 0])[1],
    ],
    ids=["from_tensor", "scatter", "stack", "gather"],
)
def test_an_element_may_be_a_batch_of_lists(round_trip):
    assert gradient(lambda x: stack(round_trip(pair_of_lists(x))[1]), [1.0, 2.0]) == [2, 2]


def test_a_list_reads_like_a_sequence():
    elements = resize(push(list_of([[1], [2]]), [3]), 4)
    assert (len(elements), bool(elements), bool(empty())) == (4, True, False)
    assert (elements.shape, elements.dtype) == ((), mk.variant)
    assert plain(elements) == [[1], [2], [3], [0]]
    assert [plain(elements[i]) for i in (-2, np.int64(1), mk.constant(0))] == [[3], [2], [1]]
    for index in (4, -5, 2**70):
        with pytest.raises(IndexError, match="list of 4 elements"):
            elements[index]
    with pytest.raises(TypeError):
        elements[1.0]


def test_repr_is_brief():
    assert repr(resize(list_of([[1.5]], [None]), 2)) == (
        "TensorList([[1.5], unset], length=2, element_dtype=float32, element_shape=(None,))"
    )
    text = repr(list_of(np.zeros((1000, 1000))))
    assert len(text) < 300
    assert "...], length=1000" in text


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (empty, []),
        (lambda: resize(resize(set_item(list_of([1, 2, 3], ()), 0, 7), 2), 3), [7, 2, 0]),
        (lambda: resize(push(list_of(["a"]), "b"), 3), [b"a", b"b", b""]),
        (lambda: ops.tensor_list_split([1, 2, 3], [None], [1, 0, 2]), [[1], [], [2, 3]]),
        (lambda: list_of([list_of([1]), list_of([2.0, 3.0])]), [[1], [2, 3]]),
    ],
)
def test_pickle_keeps_elements_and_settings(make, expected):
    elements = make()
    copy = pickle.loads(pickle.dumps(elements))
    assert plain(copy) == expected
    assert repr(copy) == repr(elements)


def test_pickle_keeps_the_limit():
    full = push(ops.empty_tensor_list((), FLOAT, max_num_elements=1), 1.0)
    with pytest.raises(InvalidArgumentError, match="full list"):
        push(pickle.loads(pickle.dumps(full)), 2.0)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (None, -1),
        (-1, -1),
        (mk.constant(-1), -1),
        ((), []),
        ([], []),
        (mk.constant([], mk.int32), []),
        ((1, 2), [1, 2]),
        ([None, 2], [-1, 2]),
        ([-1, np.int64(2)], [-1, 2]),
        (np.array([-1, 2]), [-1, 2]),
        (mk.constant([1, -1]), [1, -1]),
        (mk.constant([1, -1], mk.int64), [1, -1]),
        ([None, mk.constant(2)], [-1, 2]),
        ((mk.constant(1, mk.int64), mk.constant(2)), [1, 2]),
    ],
)
def test_forms_of_element_shape(shape, expected):
    rows = np.ones((1,) if expected == [] else (1, 1, 2), FLOAT)
    for elements in (
        push(empty(shape), rows[0]),
        set_item(ops.tensor_list_reserve(shape, 1, FLOAT), 0, rows[0]),
        list_of(rows, shape),
        scatter(rows, [0], shape),
        ops.tensor_list_scatter_v2(rows, [0], shape, 1),
    ):
        assert plain(ops.tensor_list_element_shape(elements, mk.int32)) == expected
    assert plain(ops.tensor_list_get_item(elements, 0, FLOAT, shape)) == rows[0].tolist()
    assert plain(ops.tensor_list_gather(elements, [0], FLOAT, shape)) == rows.tolist()
    assert plain(ops.tensor_list_stack(elements, FLOAT, element_shape=shape)) == rows.tolist()
    if expected != []:
        pieces = ops.tensor_list_split(rows[0], shape, [1])
        assert plain(ops.tensor_list_concat(pieces, FLOAT, shape)) == [[1, 1]]


@pytest.mark.parametrize(
    "make",
    [
        list_of,
        lambda rows: push(push(empty(), rows[0]), rows[1]),
        lambda rows: set_item(list_of(rows.copy()), 0, rows[0]),
        lambda rows: scatter(rows, [0, 1]),
        lambda rows: resize(ops.tensor_list_scatter_v2(rows, [0, 1], None, 3), 2),
        lambda rows: scatter(rows[:1], [0], input_handle=list_of(rows.copy())),
        lambda rows: ops.tensor_list_split(rows.reshape(-1), None, [2, 2]),
        lambda rows: push(ops.tensor_list_push_back_batch([empty()], rows[:1])[0], rows[1]),
    ],
)
def test_changing_an_array_later_changes_no_list(make):
    rows = np.array([[1, 2], [3, 4]], FLOAT)
    elements = make(rows)
    rows[:] = 0
    assert plain(elements) == [[1, 2], [3, 4]]
    for result in (stack(elements), elements[0]):
        with pytest.raises(ValueError, match="read-only"):
            result.numpy()[0] = 0


def test_changing_an_array_of_lists_later_changes_no_list():
    handles = np.fromiter([list_of([1]), list_of([2])], object)
    outer = push(ops.empty_tensor_list(None, mk.variant), handles)
    handles[0] = list_of([3])
    assert plain(outer[0][0]) == [1]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, at: gather(list_of(x), at), [0, 1, 1]),
        (lambda x, at: ops.tensor_list_get_item(list_of(x), at[0, ...], FLOAT), [0, 0, 1]),
        (lambda x, at: stack(set_item(list_of(x), at[0, ...], 9.0)), [1, 1, 0]),
        (lambda x, at: scatter(x[:2], at)[2], [1, 0, 0]),
        (lambda x, at: stack(scatter([8.0, 9.0], at, input_handle=list_of(x))), [1, 0, 0]),
        (lambda x, at: ops.tensor_list_split(x, None, at)[0], [1, 1, 0]),
    ],
)
def test_changing_indices_later_changes_no_gradient(function, expected, dtype):
    def then_change(x):
        indices = np.array([2, 1], dtype)
        result = function(x, indices)
        indices[:] = 0
        return result

    assert gradient(then_change, [1.0, 2.0, 3.0]) == expected
