"""Each kind of object at the size of the other benchmarks, and at ten times that; the last one's
keys fill more than 4 GiB. Each runs once, in a process of its own, and its results are checked
inside the time. Memory is the peak growth of the resident set, as Linux counts it. This needs about
10 GB.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.growth import STATUS, status_bytes
from benchmarks.report import MAPKIT, Row
from benchmarks.timing import check_equal
from benchmarks.workloads import MISSING, random_keys, show_count

Steps = Iterator[tuple[str, int, Callable[[], Any]]]  # (name, number of items, work)
SAMPLE, PIECE = 2_000_000, 100_000


def expect(found: Any, expected: Any) -> None:
    check_equal({MAPKIT: [found], "the input": [expected]})


def sample(size: int) -> Any:
    return np.random.default_rng(1).integers(0, size, SAMPLE)


def saved_and_loaded(table: Any, folder: Path) -> Any:
    table.save(folder / "table")
    return mk.load(folder / "table", mmap=True)


def int64_table(size: int, folder: Path) -> Steps:
    keys, values, chosen = random_keys(size), np.arange(size), sample(size)
    queries, table = keys[chosen], mk.raw_ops.AnonymousHashTable(mk.int64, mk.int64)
    yield "build", size, lambda: mk.raw_ops.InitializeTableV2(table, keys, values)
    find = mk.raw_ops.LookupTableFindV2
    yield "find", SAMPLE, lambda: expect(find(table, queries, MISSING), chosen)


def text_file(size: int, folder: Path) -> Steps:
    (folder / "words").write_text("".join(f"word {n}\n" for n in range(size)))
    lines = mk.lookup.TextFileInitializer(folder / "words", str, -2, mk.int64, -1)
    last = f"word {size - 1}"
    yield "load", size, lambda: expect(mk.lookup.StaticHashTable(lines, MISSING)[last], size - 1)


def embedding(size: int, folder: Path) -> Steps:
    rows = mk.Embedding(64, optimizer=mk.optimizers.Adagrad())
    batches, ones = np.split(random_keys(size), size // 10_000), np.ones((10_000, 64), np.float32)

    def train() -> None:
        for batch in batches:
            rows(batch)
            rows.apply_gradients(mk.SparseGradient(batch, ones))
        expect(len(rows), size)

    yield "admit and step", size, train


def tensor_map(size: int, folder: Path) -> Steps:
    def fill() -> None:
        entries, value = mk.TensorMap(), mk.constant(1.0)
        for key in range(size):
            entries = mk.map_ops.tensor_map_insert(entries, key, value)
        expect(len(entries), size)

    yield "insert", size, fill


def sparse_matrix(size: int, folder: Path) -> Steps:
    indices, values = np.stack(np.divmod(np.arange(size), 100), 1), np.ones(size, np.float32)
    shape, window = [size // 100, 100], ([0, 25], [size, 50])
    cut = mk.raw_ops.SparseSlice
    yield "slice", size, lambda: expect(len(cut(indices, values, shape, *window)[1]), size // 2)


def long_keys(size: int, folder: Path) -> Steps:
    def keys_of(numbers: Any) -> Any:  # 1,024-byte keys that differ only at the end
        letters = np.full((len(numbers), 1024), ord("k"), np.uint8)
        letters[:, -8:] = np.char.zfill(numbers.astype("S8"), 8).view(np.uint8).reshape(-1, 8)
        return letters.view("S1024").ravel()

    def fill() -> None:
        for numbers in np.split(np.arange(size), size // PIECE):
            expect(vocabulary.add(keys_of(numbers)), numbers)

    vocabulary, chosen = mk.lookup.Vocabulary(bytes), sample(size)[:PIECE]
    queries = keys_of(chosen)
    yield "make and add", size, fill
    yield "find", PIECE, lambda: expect(vocabulary[queries], chosen)
    yield (
        "save, map and find",
        size,
        lambda: expect(saved_and_loaded(vocabulary, folder)[queries], chosen),
    )


SUBJECTS = {
    "Table of {} int64 pairs": (int64_table, [10_000_000, 100_000_000]),
    "Text file of {} lines": (text_file, [1_000_000, 10_000_000]),
    "Embedding of {} rows": (embedding, [1_000_000, 10_000_000]),
    "Map of {} entries": (tensor_map, [200_000, 2_000_000]),
    "Sparse matrix of {} entries": (sparse_matrix, [5_000_000, 50_000_000]),
    "Vocabulary of {} keys of 1 KiB": (long_keys, [500_000, 5_000_000]),
}


def measure(subject: Callable[[int, Path], Steps], size: int) -> list[tuple[str, float, int, int]]:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for name, items, step in subject(size, Path(folder)):
            before = status_bytes("VmRSS")
            Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
            start = time.perf_counter()
            step()
            seconds = time.perf_counter() - start
            figures.append((name, seconds, items, status_bytes("VmHWM") - before))
    return figures


def run() -> Iterator[Row]:
    for title, (subject, sizes) in SUBJECTS.items() if STATUS.exists() else ():
        for size in sizes:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                figures = pool.apply(measure, (subject, size))
            for name, seconds, items, peak in figures:
                each = f"{seconds / items * 1e9:,.1f} ns each; {peak / 1e6:,.0f} MB"
                yield Row(f"{title.format(show_count(size))}: {name}", {MAPKIT: seconds}, each)
