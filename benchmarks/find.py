"""Find 2M random int64 keys, 90% of them present, in a static table that is already built.
mapkit takes NumPy arrays and TensorFlow ready tensors. The peers' lookups use one thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import mapkit as mk
from benchmarks.report import Row, speedup
from benchmarks.tables import BASELINES, LIBRARIES
from benchmarks.timing import race
from benchmarks.workloads import make_workload, show_count

ROUNDS = 9
# Table size, then the least speed-up at default settings and on one thread.
TARGETS = [(30_000, 1.5, None), (1_000_000, 4, 3), (10_000_000, 4, 3)]


@contextmanager
def one_thread() -> Iterator[None]:
    threads = mk.get_num_threads()
    mk.set_num_threads(1)
    try:
        yield
    finally:
        mk.set_num_threads(threads)


def run() -> Iterator[Row]:
    for size, target, one_thread_target in TARGETS:
        workload = make_workload(size)
        contenders = {name: tables.finding(workload) for name, tables in LIBRARIES.items()}
        work = f"Find in {show_count(size)}"
        yield speedup(work, race(contenders, ROUNDS), BASELINES, target)
        with one_thread():
            times = race(contenders, ROUNDS)
        yield speedup(f"{work}, one thread", times, BASELINES, one_thread_target)
