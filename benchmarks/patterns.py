"""Keys that defeat a weak hash, against mapkit on random keys: build a table of 1M, and find 2M
keys in it in random order. Timestamps are nanoseconds, in whole milliseconds up to a second apart.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.report import MAPKIT, Row, slowdown
from benchmarks.tables import MAPKIT_TABLES
from benchmarks.timing import race
from benchmarks.workloads import Int64s, make_workload

SIZE = 1_000_000
RANDOM = "mapkit, random keys"


def sequential(count: int) -> Int64s:
    return np.arange(count, dtype=np.int64)


def multiples(count: int) -> Int64s:
    return sequential(count) << 32


def timestamps(count: int) -> Int64s:
    gaps = np.random.default_rng(0).integers(1, 1000, count, dtype=np.int64)
    return (1_700_000_000_000 + np.cumsum(gaps)) * 1_000_000


PATTERNS = {"sequential keys": sequential, "multiples of 2^32": multiples, "timestamps": timestamps}


def run() -> Iterator[Row]:
    random = make_workload(SIZE)
    for verb, contender in [("Find", MAPKIT_TABLES.finding), ("Build", MAPKIT_TABLES.building)]:
        for name, pattern in PATTERNS.items():
            patterned = make_workload(SIZE, pattern=pattern)
            times = race({MAPKIT: contender(patterned), RANDOM: contender(random)}, rounds=15)
            yield slowdown(f"{verb}, {name}", times, RANDOM, 1.5)
