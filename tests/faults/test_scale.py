"""Sizes at which recursion, or a cost in proportion to a container, would show."""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from common import IS_SANITIZED

import mapkit as mk
from mapkit import list_ops, map_ops

MILLION = 1_000_000
# The sanitizer checks each step, so it needs fewer of them; other runs take the full number.
STEPS, DEPTH = (100_000, 20_000) if IS_SANITIZED else (MILLION, 100_000)
LONGEST = 2**31 - 1


def million_step_tape():
    """Each step pushes an element, so this is a million-element trie too."""
    x = mk.constant(2.0)
    with mk.GradientTape() as tape:
        tape.watch(x)
        elements = list_ops.empty_tensor_list((), mk.float32)
        for _ in range(STEPS):
            elements = list_ops.tensor_list_push_back(elements, x)
        stacked = list_ops.tensor_list_stack(elements, mk.float32)
    assert stacked.shape == (STEPS,)
    assert tape.gradient(stacked, x).item() == STEPS


def nested(wrap, unwrap):
    """Read twice, so that two gradients of the full depth are added."""
    value = x = mk.constant(3.0)
    with mk.GradientTape() as tape:
        tape.watch(x)
        for _ in range(DEPTH):
            value = wrap(value)
        first = second = value
        for _ in range(DEPTH):
            first, second = unwrap(first), unwrap(second)
        square = first * second
    assert tape.gradient(square, x).item() == 6


def in_map(value):
    return map_ops.tensor_map_insert(mk.TensorMap(), 0, value)


def in_list(value):
    return list_ops.tensor_list_push_back(list_ops.empty_tensor_list(None, value.dtype), value)


def nested_maps():
    nested(in_map, lambda value: value[0])


def nested_lists():
    nested(in_list, lambda value: value[0])


def unread_nests():
    """Freed from the outermost in, with no tape to hold the inner levels."""
    for wrap in (in_list, lambda value: in_list(value.reshape(1))):
        value = mk.constant(1.0)
        for _ in range(DEPTH):
            value = wrap(value)


def unread_nested_maps():
    value = mk.constant(1.0)
    for _ in range(DEPTH):
        value = in_map(value)


SLOW_SCENARIOS = [million_step_tape, nested_maps, nested_lists, unread_nests]
SCENARIOS = [
    *(pytest.param(scenario, marks=pytest.mark.slow) for scenario in SLOW_SCENARIOS),
    unread_nested_maps,
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_is_built_used_and_freed_without_a_crash(scenario):
    command = [sys.executable, "-X", "faulthandler", __file__, scenario.__name__]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    finished = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (finished.returncode, finished.stderr) == (0, "")


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


def reserve(shape, length):
    return list_ops.tensor_list_reserve(shape, length, mk.float32)


HUGE = {
    "reserve": lambda x, shape, n: list_ops.tensor_list_set_item(reserve(shape, n), n - 1, x[0]),
    "scatter": lambda x, shape, n: list_ops.tensor_list_scatter(x, [n - 1], shape),
    "scatter_v2": lambda x, shape, n: list_ops.tensor_list_scatter_v2(x, [n - 1], shape, n),
    "scatter_into": lambda x, shape, n: list_ops.tensor_list_scatter(
        x, [n - 1], input_handle=list_ops.tensor_list_from_tensor(x, shape)
    ),
    "resize": lambda x, shape, n: list_ops.tensor_list_push_back(
        list_ops.tensor_list_resize(list_ops.tensor_list_from_tensor(x, shape), n - 1), x[0]
    ),
    "concat_lists": lambda x, shape, n: list_ops.tensor_list_concat_lists(
        reserve(shape, 5), list_ops.tensor_list_scatter(x, [n - 6], shape), mk.float32
    ),
}


@pytest.mark.parametrize("shape", [(), None])
@pytest.mark.parametrize("make", HUGE.values(), ids=HUGE)
def test_a_huge_list_costs_only_what_is_set(make, shape):
    def use(length):
        x = mk.constant([3.0])
        with mk.GradientTape() as outer:
            outer.watch(x)
            with mk.GradientTape() as inner:
                inner.watch(x)
                elements = make(x, shape, length)
                rows = list_ops.tensor_list_gather(elements, [length - 1, 7], mk.float32)
                rest, last = list_ops.tensor_list_pop_back(elements, mk.float32)
                square = rows.sum() * last + elements[8]
            slope = inner.gradient(square, x)
        assert (len(rest), slope.item(), outer.gradient(slope, x).item()) == (length - 1, 6, 2)
        assert pickle.loads(pickle.dumps(elements))[-1].item() == 3
        assert f"length={length}" in repr(elements)

    use(20)  # imports what is loaded on first use
    with little_memory():
        use(LONGEST)


def test_a_step_on_a_large_container_costs_little_forward_and_backward():
    def use(elements, entries):
        with mk.GradientTape() as tape:
            tape.watch([elements, entries])
            longer = list_ops.tensor_list_push_back(elements, entries[1])
            changed = list_ops.tensor_list_scatter([elements[2]], [0], input_handle=longer)
            rows = list_ops.tensor_list_gather(changed, [0, 2, len(elements)], mk.float64)
            rest, value = map_ops.tensor_map_pop(entries, 2, mk.float64)
            total = map_ops.tensor_map_insert(rest, 0, rows)[0].sum() + value
        for_list, for_map = tape.gradient(total, [elements, entries])
        assert (len(for_list), for_list[2].item(), len(for_map)) == (len(elements), 2, 2)

    def containers(length, count):
        entries, one = mk.TensorMap(), mk.constant(1.0, mk.float64)
        for key in range(count):
            entries = map_ops.tensor_map_insert(entries, key, one)
        return list_ops.tensor_list_from_tensor(np.ones(length), None), entries

    use(*containers(3, 3))
    large = containers(MILLION, 30_000)
    with little_memory():
        use(*large)


if __name__ == "__main__":
    gc.disable()  # halves the time, and leaves all the freeing to reference counts
    # A thread's usual stack on macOS. A main thread's would hide a recursion with small frames.
    threading.stack_size(512 * 1024)
    threading.Thread(target=globals()[sys.argv[1]]).start()
