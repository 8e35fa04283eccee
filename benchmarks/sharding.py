"""A table of 1M rows of 64 floats on 4 shards of a local Ray. A lookup is of 100,000 distinct keys.
The empty actors are sent the same keys, and return ready rows of the same size, which are left in
Ray's shared memory; mapkit also puts its rows in order, in an array of the caller's own.
"""

import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

import mapkit as mk
from benchmarks.growth import status_bytes
from benchmarks.report import MAPKIT, Row, slowdown
from benchmarks.timing import Contender, race
from benchmarks.workloads import Int64s, random_keys

SHARDS, ROWS, DIM, BATCH, ROUNDS = 4, 1_000_000, 64, 100_000, 21


class Empty:
    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def answer(self, keys: Int64s) -> np.ndarray:
        return self.rows


def rows_for(keys: Int64s) -> np.ndarray:
    return (keys[:, None] % 1000 + np.arange(DIM)).astype(np.float32)


def fill(table: Any, keys: Int64s) -> None:
    for batch in np.split(keys, len(keys) // BATCH):
        table.insert(batch, rows_for(batch))


def balance(work: str, table: Any, ray: Any) -> Row:
    sizes = [
        size for size, _ in ray.get([a.run.remote("call_store", "__len__") for a in table.actors])
    ]
    worst = max(abs(size * SHARDS / len(table) - 1) for size in sizes)
    return Row(work, {MAPKIT: worst}, "", "at most 10%", worst <= 0.1, "{:.2%}".format)


def measure() -> Iterator[Row]:
    import ray

    from mapkit.ray import ShardedTable

    keys, table = random_keys(ROWS), ShardedTable(SHARDS, mk.int64, mk.float32, np.zeros(DIM))
    fill(table, keys[: 2 * BATCH])
    before = status_bytes("RssAnon")
    fill(table, keys[2 * BATCH :])
    share = (status_bytes("RssAnon") - before) / table.nbytes
    work = "The driver's growth, against the table"
    yield Row(work, {MAPKIT: share}, "", "none", share < 0.05, "{:.1%}".format)
    yield Row("Bytes a key", {MAPKIT: table.nbytes / ROWS}, show="{:.0f} B".format)
    yield balance("A shard's distance from a quarter, random ids", table, ray)

    queries = np.random.default_rng(1).permutation(keys)[:BATCH]
    shares = np.split(queries, SHARDS)
    empties = [ray.remote(num_cpus=0)(Empty).remote(rows_for(share)) for share in shares]
    contenders = {
        MAPKIT: Contender(lambda: table[queries]),
        "empty actors": Contender(
            lambda: ray.get([a.answer.remote(s) for a, s in zip(empties, shares, strict=True)]),
            lambda parts: [np.concatenate(parts)],
        ),
    }
    yield slowdown("Look up 100,000 keys", race(contenders, ROUNDS), "empty actors", 2)
    table.clear()
    fill(table, np.arange(ROWS))
    yield balance("The same, sequential ids", table, ray)


def run() -> Iterator[Row]:
    with mock.patch.dict(os.environ, RAY_ADDRESS="local"):  # never a cluster that is running
        import ray

        try:
            yield from measure()
        finally:
            ray.shutdown()
