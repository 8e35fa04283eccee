"""Small lookups by two Python threads in one table of 30,000 ids, against one thread that makes all
the same calls. Each thread has keys of its own, 90% of them present, and the time is that of one
call. It needs a free-threaded interpreter, and no other library.
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, Workload, make_workload, random_words

SIZE, CALLS, REPEATS, ROUNDS = 30_000, 2_000, 100, 9

Loop = Callable[[Any, list[Any]], Any]


def get_each(table: Any, calls: list[Any]) -> Any:
    for key in calls:
        found = table.get(key, MISSING)
    return found


def index_each(table: Any, calls: list[Any]) -> Any:
    for keys in calls:
        found = table[keys]
    return found


def look_up_each(table: Any, calls: list[Any]) -> Any:
    for keys in calls:
        found = table.lookup(keys)
    return found


def on_threads(work: str, workload: Workload, loop: Loop, split: Callable[[Any], Any]) -> Row:
    """`split` turns a thread's queries into the arguments of its calls."""
    keys = workload.keys
    table = mk.lookup.MutableHashTable(str if keys.dtype == object else int, int, MISSING)
    table.insert(keys, workload.values)
    halves = [split(half)[:CALLS] * REPEATS for half in np.split(workload.queries, 2)]

    def run_on(pool: ThreadPoolExecutor) -> list[Any]:
        return list(pool.map(partial(loop, table), halves))

    with ThreadPoolExecutor(2) as two, ThreadPoolExecutor(1) as one:
        pools = {MAPKIT: two, "one thread": one}
        times = race(
            {name: Contender(partial(run_on, each)) for name, each in pools.items()}, ROUNDS
        )
    each_call = {name: seconds / (2 * CALLS * REPEATS) for name, seconds in times.items()}
    return speedup(work, each_call, at_least=1.6)


def in_arrays(queries: Any) -> list[Any]:
    return [row.copy() for row in queries.reshape(-1, 8)]


def in_token_lists(queries: Any) -> list[list[str]]:
    return [" ".join(row).split() for row in queries.reshape(-1, 10)]


def run() -> Iterator[Row]:
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        yield Row("Not run: this interpreter has a GIL", {})
        return
    numbers = make_workload(SIZE, 16 * CALLS)
    words = make_workload(SIZE, 20 * CALLS, lambda count: np.array(random_words(count), object))
    yield on_threads("get, one int", numbers, get_each, np.ndarray.tolist)
    yield on_threads("t[k], one int", numbers, index_each, np.ndarray.tolist)
    yield on_threads("t[keys], an array of 8 int64", numbers, index_each, in_arrays)
    yield on_threads("lookup, an array of 8 int64", numbers, look_up_each, in_arrays)
    yield on_threads("t[keys], a list of 10 tokens", words, index_each, in_token_lists)
