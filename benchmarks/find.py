"""Find 2M random int64 keys, 90% of them present, in a static table that is already built.
mapkit takes NumPy arrays and TensorFlow ready tensors. The peers' lookups use one thread.
Values are ids, which mapkit keeps in its index; or random 64-bit numbers, which it cannot.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.report import Row, speedup
from benchmarks.tables import BASELINES, LIBRARIES, WITH_VALUES, Tables
from benchmarks.timing import race, with_threads
from benchmarks.workloads import Workload, make_workload, show_count

ROUNDS = 9
# Table size, then the least speed-up at default settings and on one thread.
TARGETS = [(30_000, 1.5, None), (1_000_000, 4, 3), (10_000_000, 4, 3)]


def finding(
    work: str, libraries: dict[str, Tables], workload: Workload, targets: Sequence[float | None]
) -> Iterator[Row]:
    contenders = {name: tables.finding(workload) for name, tables in libraries.items()}
    yield speedup(work, race(contenders, ROUNDS), BASELINES, targets[0])
    with with_threads(1):
        times = race(contenders, ROUNDS)
    yield speedup(f"{work}, one thread", times, BASELINES, targets[1])


def run() -> Iterator[Row]:
    # Not reported: TensorFlow's first results land on fresh pages, and take half as long again.
    list(finding("", LIBRARIES, make_workload(30_000), [None, None]))
    for size, *targets in TARGETS:
        workload, work = make_workload(size), f"Find in {show_count(size)}"
        yield from finding(work, LIBRARIES, workload, targets)
        wide = replace(workload, values=~workload.keys)
        yield from finding(f"{work}, 64-bit values", WITH_VALUES, wide, targets)
