"""An embedding's upkeep, whose cost must follow what is in use. Each call is made on a large
embedding and on a small one. Saves go to memory where the system has /dev/shm, so that the disk's
time does not hide a difference.
"""

import itertools
import os
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.costs import SMALL
from benchmarks.report import MAPKIT, Row, slowdown
from benchmarks.timing import Contender, race

MANY_COUNTERS, FEW_COUNTERS = 1 << 28, 1 << 16
MANY_ROWS, FEW_ROWS = 3_000_000, 1_000


def embedding(rows: int, counters: int) -> mk.Embedding:
    emb = mk.Embedding(2, seed=0, counters=counters, track_changes=True)
    emb(np.arange(rows))
    emb(np.random.default_rng(0).permutation(rows))
    emb.set_bounds(min_count=2)
    emb([-1])
    return emb


def peak_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def compare(work: str, call: Callable[[Any], Contender], large: Any, small: Any) -> Row:
    times = race({MAPKIT: call(large), SMALL: call(small)}, rounds=21, calls=5)
    return slowdown(work, times, SMALL, at_most=2)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as name:
        paths = (Path(name, str(number)) for number in itertools.count())

        def save(emb: mk.Embedding) -> Contender:
            path = next(paths)
            return Contender(lambda: emb.save(path), lambda _: mk.load(path).export())

        def save_delta(emb: mk.Embedding) -> Contender:
            served = emb.for_serving()

            def work() -> Path:
                emb.assign(0, [1, 2])
                emb.save_delta(path := next(paths))
                return path

            return Contender(work, lambda path: [served.apply_delta(path) or served[0]])

        def decay(emb: mk.Embedding) -> Contender:
            return Contender(lambda: emb.decay_counts(0.5), lambda _: emb.export())

        def evict(emb: mk.Embedding) -> Contender:
            return Contender(lambda: emb.evict(unused_for=5))

        sketches = embedding(1, MANY_COUNTERS), embedding(1, FEW_COUNTERS)
        yield compare("Save one row, with 2^28 counters against 2^16", save, *sketches)
        peaks = {
            label: peak_bytes(save(emb).work)
            for label, emb in zip((MAPKIT, SMALL), sketches, strict=True)
        }
        ratio = peaks[MAPKIT] / peaks[SMALL]
        verdict = f"{ratio:.2f}x as much", "at most 2x", ratio <= 2
        yield Row("Its memory", peaks, *verdict, show=lambda size: f"{size / 1e3:,.0f} kB")
        yield compare("A delta of one key, with those counters", save_delta, *sketches)
        yield compare("Decay those counters", decay, *sketches)
        tables = embedding(MANY_ROWS, FEW_COUNTERS), embedding(FEW_ROWS, FEW_COUNTERS)
        yield compare("A delta of one key, in 3M rows against 1,000", save_delta, *tables)
        yield compare("Evict nothing from those rows", evict, *tables)
