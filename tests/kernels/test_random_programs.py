"""Random programs over the map and list ops, run beside plain dicts and lists.

A model value is a NumPy array: of floats, or of objects for maps, lists and batches of them. Each
step picks its operands from all earlier results, so old versions branch, and returns the model's
results and a function that computes mapkit's. Finite differences use the model alone.
"""

import dataclasses
import itertools
import random
from collections import namedtuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import mapkit as mk
from mapkit import list_ops, map_ops

Value = namedtuple("Value", "model real")
INPUT_SHAPES = [(), (), (1,), (2,), (3,), (1, 2), (2, 2), (3, 2)]
INPUT_SIZE = 6
KEYS = [0, 1, 1.0, "a", (0, 1)]
STEPS = {}


@dataclasses.dataclass
class Elements:
    """A list, with None for each unset element."""

    dtype: object
    shape: tuple | None
    items: list


class Unfit(Exception):
    """The operands picked do not suit the step."""


def need(condition):
    if not condition:
        raise Unfit


def box(container):
    return np.array(container, object)


def holding(elements, items):
    return box(dataclasses.replace(elements, items=items))


def dtype_of(model):
    return mk.variant if model.dtype == object else mk.float64


def rows_of(model):
    return [model[row, ...] for row in range(len(model))]


def is_known(shape):
    return shape is not None and None not in shape


def fits(elements, dtype, shape):
    declared = shape if elements.shape is None else elements.shape
    return (dtype, len(shape)) == (elements.dtype, len(declared)) and all(
        size in (None, actual) for size, actual in zip(declared, shape, strict=True)
    )


def filled(elements, items, shape):
    """The items with zeros for those that are unset. Maps and lists have no zeros."""
    need(fits(elements, elements.dtype, shape))
    need(elements.dtype == mk.float64 or all(item is not None for item in items))
    full = [np.zeros(shape) if item is None else item for item in items]
    need(all(item.shape == shape for item in full))
    return full


def scattered(items, indices, rows):
    items = items + [None] * (max(indices, default=-1) + 1 - len(items))
    for index, row in zip(indices, rows, strict=True):
        items[index] = row
    return items


class Picker(random.Random):
    values = ()

    def one(self, options):
        need(options)
        return self.choice(options)

    def value(self, suits=lambda model: True):
        options = [value for value in self.values if suits(value.model)]
        return self.one(options[-2:] if self.random() < 0.5 else options)

    def container(self, kind):
        model, real = self.value(lambda model: not model.shape and isinstance(model[()], kind))
        return model[()], real

    def lists(self, suits=lambda model: True):
        return self.value(
            lambda model: (
                model.dtype == object
                and model.size > 0
                and all(isinstance(each, Elements) for each in model.flat)
                and suits(model)
            )
        )

    def element(self, elements):
        return self.value(lambda model: fits(elements, dtype_of(model), model.shape))

    def rows(self):
        return self.value(lambda model: model.ndim > 0)

    def loosened(self, shape):
        partial = tuple(self.choice([size, None]) for size in shape)
        return self.choice([None, shape, partial])

    def indices(self, count, limit):
        need(limit or not count)
        return [self.randrange(limit) for _ in range(count)]

    def reading(self, elements, items):
        """The items, and the element shape to ask for, which is None if it can be left out."""
        found = [item.shape for item in items if item is not None]
        if is_known(elements.shape):
            return filled(elements, items, elements.shape), elements.shape, None
        shape = found[0] if found else self.choice(INPUT_SHAPES)
        return filled(elements, items, shape), shape, self.loosened(shape) if found else shape


def step(function):
    STEPS[function.__name__] = function
    return function


@step
def nonlinear(pick):
    a = pick.value(lambda model: model.dtype != object)
    b = pick.value(lambda model: model.dtype != object and model.shape in ((), a.model.shape))
    return np.tanh(a.model * b.model + a.model), lambda: np.tanh(a.real * b.real + a.real)


@step
def batch(pick):
    a = pick.value(lambda model: model.dtype == object and model.ndim < 2)
    b = pick.value(lambda model: model.dtype == object and model.shape == a.model.shape)
    return np.stack([a.model, b.model]), lambda: np.stack([a.real, b.real])


@step
def unbatch(pick):
    model, real = pick.value(lambda model: model.dtype == object and model.ndim > 0)
    index = pick.one(range(len(model)))
    return model[index, ...], lambda: real[index]


@step
def insert(pick):
    (entries, real), key, value = pick.container(dict), pick.choice(KEYS), pick.value()
    result = box({**entries, repr(key): value.model})
    return result, lambda: map_ops.tensor_map_insert(real, key, value.real)


def entry(pick):
    entries, real = pick.container(dict)
    key = pick.one([key for key in KEYS if repr(key) in entries])
    rest = dict(entries)
    value = rest.pop(repr(key))
    return box(rest), value, (real, key, dtype_of(value))


@step
def lookup(pick):
    _, value, arguments = entry(pick)
    return value, lambda: map_ops.tensor_map_lookup(*arguments)


@step
def erase(pick):
    rest, _, arguments = entry(pick)
    return rest, lambda: map_ops.tensor_map_erase(*arguments)


@step
def pop(pick):
    rest, value, arguments = entry(pick)
    return (rest, value), lambda: map_ops.tensor_map_pop(*arguments)


@step
def empty_or_reserve(pick):
    like, count = pick.value().model, pick.randrange(4)
    dtype, shape = dtype_of(like), pick.loosened(like.shape)
    result = box(Elements(dtype, shape, [None] * count))
    if count:
        return result, lambda: list_ops.tensor_list_reserve(shape, count, dtype)
    return result, lambda: list_ops.empty_tensor_list(shape, dtype)


@step
def from_tensor(pick):
    model, real = pick.rows()
    shape = pick.loosened(model.shape[1:])
    result = box(Elements(dtype_of(model), shape, rows_of(model)))
    return result, lambda: list_ops.tensor_list_from_tensor(real, shape)


@step
def push_back(pick):
    elements, real = pick.container(Elements)
    value = pick.element(elements)
    result = holding(elements, [*elements.items, value.model])
    return result, lambda: list_ops.tensor_list_push_back(real, value.real)


@step
def push_back_batch(pick):
    """On a batch of an earlier step, or on one made for the purpose."""
    if pick.random() < 0.5:
        lists, real = pick.lists(lambda model: model.ndim == 1)
    else:
        pair = [pick.lists(lambda model: not model.shape) for _ in range(2)]
        lists, real = np.stack([each.model for each in pair]), [each.real for each in pair]
    rows = pick.value(
        lambda model: (
            model.shape[:1] == lists.shape
            and all(fits(each, dtype_of(model), model.shape[1:]) for each in lists)
        )
    )
    pairs = zip(lists, rows_of(rows.model), strict=True)
    result = np.stack([holding(each, [*each.items, row]) for each, row in pairs])
    return result, lambda: list_ops.tensor_list_push_back_batch(real, rows.real)


@step
def pop_back(pick):
    elements, real = pick.container(Elements)
    need(elements.items)
    (last,), _, asked = pick.reading(elements, elements.items[-1:])
    sizes = -1 if asked is None else [-1 if size is None else size for size in asked]
    result = holding(elements, elements.items[:-1]), last
    return result, lambda: mk.raw_ops.TensorListPopBack(real, sizes, elements.dtype)


@step
def get_item(pick):
    elements, real = pick.container(Elements)
    (index,) = pick.indices(1, len(elements.items))
    (item,), _, asked = pick.reading(elements, [elements.items[index]])
    return item, lambda: list_ops.tensor_list_get_item(real, index, elements.dtype, asked)


@step
def set_item(pick):
    elements, real = pick.container(Elements)
    value, index = pick.element(elements), pick.randrange(len(elements.items) + 2)
    result = holding(elements, scattered(elements.items, [index], [value.model]))
    grows = index >= len(elements.items)
    return result, lambda: list_ops.tensor_list_set_item(real, index, value.real, grows)


@step
def resize(pick):
    elements, real = pick.container(Elements)
    size = pick.randrange(len(elements.items) + 3)
    result = holding(elements, (elements.items + [None] * size)[:size])
    return result, lambda: list_ops.tensor_list_resize(real, size)


def stacked(elements, items, shape):
    dtype = float if elements.dtype == mk.float64 else object
    return np.stack(items) if items else np.zeros((0, *shape), dtype)


@step
def stack(pick):
    elements, real = pick.container(Elements)
    items, shape, asked = pick.reading(elements, elements.items)
    result = stacked(elements, items, shape)
    return result, lambda: list_ops.tensor_list_stack(real, elements.dtype, element_shape=asked)


@step
def gather(pick):
    elements, real = pick.container(Elements)
    indices = pick.indices(pick.randrange(5), len(elements.items))
    items, shape, asked = pick.reading(elements, [elements.items[index] for index in indices])
    result = stacked(elements, items, shape)
    return result, lambda: list_ops.tensor_list_gather(real, indices, elements.dtype, asked)


@step
def scatter(pick):
    model, real = pick.rows()
    shape, limit = pick.loosened(model.shape[1:]), pick.randint(1, 4)
    indices, count = pick.indices(len(model), limit), pick.choice([0, limit])
    items = scattered([None] * count, indices, rows_of(model))
    result = box(Elements(dtype_of(model), shape, items))
    if count:
        return result, lambda: list_ops.tensor_list_scatter_v2(real, indices, shape, count)
    return result, lambda: list_ops.tensor_list_scatter(real, indices, shape)


@step
def scatter_into(pick):
    elements, real = pick.container(Elements)
    rows = pick.value(lambda model: model.ndim and fits(elements, dtype_of(model), model.shape[1:]))
    indices = pick.indices(len(rows.model), len(elements.items) + 2)
    result = holding(elements, scattered(elements.items, indices, rows_of(rows.model)))
    return result, lambda: list_ops.tensor_list_scatter(rows.real, indices, input_handle=real)


@step
def split(pick):
    model, real = pick.rows()
    cuts = sorted(pick.indices(pick.randrange(3), len(model) + 1))
    pieces, shape = np.split(model, cuts), pick.choice([None, (None, *model.shape[1:])])
    result = box(Elements(dtype_of(model), shape, pieces))
    return result, lambda: list_ops.tensor_list_split(real, shape, list(map(len, pieces)))


@step
def concat(pick):
    elements, real = pick.container(Elements)
    found = [item for item in elements.items if item is not None]
    need(found and found[0].shape)
    tail, stated = found[0].shape[1:], elements.shape and elements.shape[0]
    guesses = [pick.randrange(3) if stated is None else stated for _ in elements.items]
    pieces = []
    for item, guess in zip(elements.items, guesses, strict=True):
        need(item is None or item.shape)
        pieces += filled(elements, [item], (guess if item is None else len(item), *tail))
    result = np.concatenate(pieces)
    if len(found) == len(pieces):
        return result, lambda: mk.raw_ops.TensorListConcat(real, elements.dtype).tensor
    return result, lambda: list_ops.tensor_list_concat_v2(real, None, guesses, elements.dtype)[0]


@step
def concat_lists(pick):
    def kinds(lists):
        return lists.shape, [(each.dtype, each.shape) for each in lists.flat]

    a = pick.lists(lambda model: len({each.dtype for each in model.flat}) == 1)
    b = pick.lists(lambda model: kinds(model) == kinds(a.model))
    pairs = zip(a.model.flat, b.model.flat, strict=True)
    result = np.stack([holding(x, x.items + y.items) for x, y in pairs]).reshape(a.model.shape)
    dtype = result.flat[0].dtype
    return result, lambda: list_ops.tensor_list_concat_lists(a.real, b.real, dtype)


def leaves(model, real):
    """(model, mapkit) pairs for the floats in a value, whose structure is checked on the way."""
    is_real = real is not None
    assert not is_real or (real.shape, real.dtype) == (model.shape, dtype_of(model))
    if model.dtype != object:
        yield model, real
    elif model.shape:
        for index, row in enumerate(rows_of(model)):
            yield from leaves(row, real[index] if is_real else None)
    elif isinstance(entries := model[()], dict):
        if is_real:
            check_keys(entries, real)
        for key in KEYS:
            if repr(key) in entries:
                yield from leaves(entries[repr(key)], real[key] if is_real else None)
    else:
        if is_real:
            check_settings(model[()], real)
        for index, item in enumerate(model[()].items):
            if item is not None:
                yield from leaves(item, real[index] if is_real else None)


def check_keys(entries, real):
    by_name = {repr(key): key for key in KEYS}
    assert map_ops.tensor_map_size(real).item() == len(entries)
    for name, key in by_name.items():
        assert map_ops.tensor_map_has_key(real, key).item() == (name in entries)
    keys = [by_name[name] for name in entries]
    if keys and all(type(key) is int for key in keys):
        assert map_ops.tensor_map_stack_keys(real, mk.int32).numpy().tolist() == keys


def check_settings(elements, real):
    shape = elements.shape
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    assert list_ops.tensor_list_length(real).item() == len(elements.items)
    assert list_ops.tensor_list_element_shape(real, mk.int32).numpy().tolist() == sizes


def run(program, x):
    """Every value made, and the steps that could be taken. An array `x` runs the model alone."""
    is_real = isinstance(x, mk.Tensor)
    values = [Value(box({}), map_ops.empty_tensor_map() if is_real else None)]
    for offset, shape in enumerate(INPUT_SHAPES):
        places = (np.arange(np.prod(shape, dtype=int)) + offset).reshape(shape) % INPUT_SIZE
        values.append(
            Value(np.asarray((x.numpy() if is_real else x)[places]), x[places] if is_real else None)
        )
    taken = []
    for name, first_seed in program:
        for seed in range(first_seed, first_seed + 5):
            pick = Picker(seed)
            pick.values = values
            try:
                models, compute = STEPS[name](pick)
            except Unfit:
                continue
            reals = compute() if is_real else None
            if not isinstance(models, tuple):
                models, reals = (models,), (reals,)
            values += map(Value, map(np.asarray, models), reals or itertools.repeat(None))
            taken.append((name, seed))
            break
    return values, taken


def loss(values, seed):
    """Mixes the last value with some of the others, so that many are left unread."""
    pick, total = random.Random(seed), 0.0
    for value in [each for each in values[:-1] if pick.random() < 0.3] + values[-1:]:
        for model, real in leaves(*value):
            weights = np.reshape([pick.uniform(-1, 1) for _ in range(model.size)], model.shape)
            total = total + np.sum(np.tanh(model if real is None else real) * weights)
    return total + np.log1p(total * total)


@settings(max_examples=80, report_multiple_bugs=False)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 999)), min_size=25, max_size=50
    ),
    st.integers(0, 999),
)
def test_values_and_gradients_match_plain_dicts_and_lists(program, seed):
    point, u, v = np.random.default_rng(seed).uniform(-1, 1, (3, INPUT_SIZE))
    x = mk.constant(point)
    with mk.GradientTape() as outer:
        outer.watch(x)
        with mk.GradientTape() as inner:
            inner.watch(x)
            values, taken = run(program, x)
            target = loss(values, seed) + np.sum(x * x)
        gradient = inner.gradient(target, x)
    curvature = outer.gradient(gradient, x, output_gradients=v)

    for value in values:
        for model, real in leaves(*value):
            np.testing.assert_allclose(real.numpy(), model, rtol=1e-12)

    def at(offset):
        moved = point + offset
        return loss(run(taken, moved)[0], seed) + np.sum(moved * moved)

    h = 1e-6
    slopes = [(at(h * direction) - at(-h * direction)) / (2 * h) for direction in (u, v)]
    np.testing.assert_allclose([u, v] @ gradient.numpy(), slopes, rtol=1e-6, atol=1e-6)
    h = 1e-4
    corners = at(h * (u + v)) - at(h * (u - v)) - at(h * (v - u)) + at(-h * (u + v))
    np.testing.assert_allclose(curvature.numpy() @ u, corners / (4 * h * h), rtol=1e-4, atol=1e-4)


def test_random_programs_take_every_step():
    pick = random.Random(0)
    program = [(name, pick.randrange(1000)) for name in pick.choices(list(STEPS), k=300)]
    _, taken = run(program, np.zeros(INPUT_SIZE))
    assert {name for name, _ in taken} == set(STEPS)
