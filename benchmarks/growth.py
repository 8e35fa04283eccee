"""An embedding of 64 floats with Adagrad grows from empty to 5M random int64 keys, 8,192 at a time,
in a process of its own. Memory is the growth of its resident set, as Linux counts it.
"""

import ctypes
import multiprocessing
import re
from collections.abc import Iterator
from pathlib import Path

import mapkit as mk
from benchmarks.report import MAPKIT, Row
from benchmarks.timing import check_equal
from benchmarks.workloads import random_keys

KEYS, DIM, BATCH = 5_000_000, 64, 8192
STATUS = Path("/proc/self/status")


def status_bytes(name: str) -> int:
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # glibc keeps freed memory otherwise
    return 1024 * int(re.findall(rf"{name}:\s+(\d+)", STATUS.read_text())[0])


def grow(max_size: int | None) -> tuple[int, int]:
    keys = random_keys(KEYS)
    table = mk.Embedding(DIM, optimizer=mk.optimizers.Adagrad(), max_size=max_size)
    before = status_bytes("VmRSS")
    for start in range(0, KEYS, BATCH):
        table(keys[start : start + BATCH])
    final, peak = status_bytes("VmRSS") - before, status_bytes("VmHWM") - before
    check_equal({MAPKIT: [len(table), table.contains(keys).sum()], "the keys": [KEYS, KEYS]})
    return final, peak


def run() -> Iterator[Row]:
    for max_size in (None, KEYS) if STATUS.exists() else ():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            final, peak = pool.apply(grow, (max_size,))
        kind = ", with max_size" if max_size else ""
        extra, ratio = final / KEYS - 2 * DIM * 4, peak / final
        work, show = f"Bytes a key beyond rows and moments{kind}", "{:.1f} B".format
        yield Row(work, {MAPKIT: extra}, "", "at most 64 B", extra <= 64, show)
        work, show = f"Peak against final{kind}", "{:.2f}x".format
        yield Row(work, {MAPKIT: ratio}, "", "at most 1.3x", ratio <= 1.3, show)
