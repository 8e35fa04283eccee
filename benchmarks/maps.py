"""Persistent maps from random int64 keys to vectors of 16 float32, with no tape. mapkit and
TensorFlow take ready tensors, and `immutables` Python ints. One insert is the mean over 1,000 new
keys, each put into the same map, and includes freeing the result.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import immutables

import mapkit as mk
from benchmarks.containers import (
    MAPKIT_LIBRARY,
    Library,
    insert_then_look_up,
    random_rows,
    tensorflow_library,
)
from benchmarks.report import MAPKIT, Row, slowdown, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

STEPS = 2_000
SIZE = 100_000
NEW_KEYS = 1_000


def filling(library: Library) -> Contender:
    keys, values = library.tensors(random_keys(STEPS)), library.tensors(random_rows(STEPS))
    return Contender(partial(insert_then_look_up, library, keys, values), list)


def branching(empty: Any, insert: Callable[[Any, Any, Any], Any], keys: list[Any]) -> Contender:
    *values, new_value = MAPKIT_LIBRARY.tensors(random_rows(SIZE + 1))
    old_keys, new_keys = keys[:SIZE], keys[SIZE:]
    base = empty
    for key, value in zip(old_keys, values, strict=True):
        base = insert(base, key, value)

    def work() -> Any:
        for key in new_keys:
            larger = insert(base, key, new_value)
        return larger

    return Contender(work, lambda last: [len(base), len(last), last[keys[0]], last[keys[-1]]])


def run() -> Iterator[Row]:
    contenders = {MAPKIT: filling(MAPKIT_LIBRARY), "TensorFlow": filling(tensorflow_library())}
    yield speedup(f"{STEPS:,} inserts, then lookups", race(contenders, 5), ["TensorFlow"], 25)

    keys, ops = random_keys(SIZE + NEW_KEYS), mk.map_ops
    contenders = {
        MAPKIT: branching(
            ops.empty_tensor_map(), ops.tensor_map_insert, MAPKIT_LIBRARY.tensors(keys)
        ),
        "immutables": branching(immutables.Map(), immutables.Map.set, keys.tolist()),
    }
    times = {name: seconds / NEW_KEYS for name, seconds in race(contenders, 51).items()}
    yield slowdown(f"One insert into {SIZE:,}", times, "immutables", 2.5)
