"""The programs of `gradients` with 200,000 steps, against mapkit with 20,000. They are timed with
the garbage collector on. Memory is tracemalloc's peak in a separate run, without the inputs.
"""

import gc
import tracemalloc
from collections.abc import Callable, Iterator

from benchmarks.containers import MAPKIT_LIBRARY, PROGRAMS
from benchmarks.report import MAPKIT, Row, slowdown
from benchmarks.timing import race

FEWER = "mapkit, 20,000 steps"
STEPS = {MAPKIT: 200_000, FEWER: 20_000}
MOST_TIME, MOST_MEMORY = 15, 12


def peak_megabytes(work: Callable[[], object]) -> float:
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def run() -> Iterator[Row]:
    for work, program in PROGRAMS.items():
        label = f"{STEPS[MAPKIT]:,} {work}"
        contenders = {name: program(MAPKIT_LIBRARY, steps) for name, steps in STEPS.items()}
        times = race(contenders, rounds=5, collector_on=True)
        yield slowdown(f"{label}: time", times, FEWER, MOST_TIME)

        peaks = {name: peak_megabytes(each.work) for name, each in contenders.items()}
        ratio = peaks[MAPKIT] / peaks[FEWER]
        yield Row(
            f"{label}: memory",
            peaks,
            f"{ratio:.2f}x as much",
            f"at most {MOST_MEMORY}x",
            ratio <= MOST_MEMORY,
            "{:,.1f} MB".format,
        )
