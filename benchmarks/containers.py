"""Programs over maps and lists, written once for any library with TensorFlow's functions."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.timing import Contender, check_equal
from benchmarks.workloads import random_keys

WIDTH = 16


@dataclass(frozen=True)
class Library:
    top: ModuleType
    map_ops: ModuleType
    list_ops: ModuleType
    stack: Callable[[list[Any]], Any]

    def tensors(self, array: Any) -> list[Any]:
        """One ready tensor for each row. Never timed."""
        return [self.top.constant(row) for row in array]


MAPKIT_LIBRARY = Library(mk, mk.map_ops, mk.list_ops, np.stack)


def tensorflow_library() -> Library:
    """TensorFlow is imported here, so that a group with no peer runs without its objects."""
    import tensorflow as tf
    from tensorflow.python.ops import list_ops, map_ops  # these also register the gradients

    return Library(tf, map_ops, list_ops, tf.stack)


def random_rows(count: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).random((count, WIDTH), np.float32)


def insert_then_look_up(library: Library, keys: list[Any], values: list[Any]) -> list[Any]:
    insert, lookup = library.map_ops.tensor_map_insert, library.map_ops.tensor_map_lookup
    handle, dtype = library.map_ops.empty_tensor_map(), library.top.float32
    for key, value in zip(keys, values, strict=True):
        handle = insert(handle, key, value)
    return [lookup(handle, key, dtype) for key in keys]


def differentiating(library: Library, steps: int, forward: Callable[[list[Any]], Any]) -> Contender:
    """`forward` must stack the values that it is given, so their gradients are the weights."""
    rows, weights = random_rows(steps), random_rows(steps, seed=1)
    values, output_gradients = library.tensors(rows), library.top.constant(weights)

    def work() -> tuple[Any, list[Any]]:
        with library.top.GradientTape() as tape:
            tape.watch(values)
            stacked = forward(values)
        return stacked, tape.gradient(stacked, values, output_gradients)

    def check(result: tuple[Any, list[Any]]) -> list[Any]:
        stacked, gradients = result
        found = [stacked.numpy(), [each.numpy() for each in gradients]]
        check_equal({library.top.__name__: found, "the formula": [rows, weights]})
        return []

    return Contender(work, check)


def through_a_list(library: Library, steps: int) -> Contender:
    ops, dtype = library.list_ops, library.top.float32
    shape = library.top.constant([WIDTH])

    def forward(values: list[Any]) -> Any:
        handle = ops.empty_tensor_list(shape, dtype)
        for value in values:
            handle = ops.tensor_list_push_back(handle, value)
        return ops.tensor_list_stack(handle, dtype)

    return differentiating(library, steps, forward)


def through_a_map(library: Library, steps: int) -> Contender:
    keys = library.tensors(random_keys(steps))
    return differentiating(
        library, steps, lambda values: library.stack(insert_then_look_up(library, keys, values))
    )


PROGRAMS = {
    "push_backs, stack, backward": through_a_list,
    "inserts, lookups, backward": through_a_map,
}
