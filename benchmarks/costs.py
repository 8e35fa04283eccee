"""Costs that must follow the call. A sum or a product uses 10 rows of 16 numbers, out of 1M rows
against 1,000. A file of vectors has 4M copies of one line, against 400,000; memory is the peak of
`tracemalloc` plus that of mapkit's allocator. A JSON file of the wrong form has 30 MB, and the peer
only reads its text. A size past a limit is refused beside a negative one.
"""

import json
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mapkit as mk
from benchmarks.report import MAPKIT, Row, slowdown, speedup
from benchmarks.timing import Contender, check_equal, race
from mapkit._native.support import memory

MANY, FEW, WIDTH = 1_000_000, 1_000, 16
PICKS, IDS = np.arange(10) * 97, np.arange(10) // 4
PAIRS = np.stack([IDS, PICKS], axis=1)
SMALL = "A smaller input"
JSON_BYTES = 30_000_000


def sparse_rows(count: int, dtype: Any) -> mk.SparseTensor:
    return mk.SparseTensor(PAIRS, np.ones(len(PAIRS), dtype), [3, count])


def segment_sum(dtype: Any, rows: Any) -> Callable[[], Any]:
    return partial(mk.sparse.segment_sum, rows.astype(dtype), PICKS, IDS)


def product(sparse_dtype: Any, rows: Any) -> Callable[[], Any]:
    sp, dense = sparse_rows(len(rows), sparse_dtype), rows.astype(np.float16)
    return lambda: sp @ dense


def product_from_the_left(rows: Any) -> Callable[[], Any]:
    sp, dense = mk.sparse.transpose(sparse_rows(len(rows), np.float32)), rows.T.copy()
    return lambda: dense @ sp


def values_gradient(rows: Any) -> Callable[[], Any]:
    sp, dense = sparse_rows(len(rows), np.float32), np.asfortranarray(rows)

    def work() -> Any:
        with mk.GradientTape() as tape:
            tape.watch(sp.values)
            result = sp @ dense
        return tape.gradient(result, sp.values)

    return work


def mean_gradient(rows: Any) -> Callable[[], Any]:
    return partial(mk.raw_ops.SparseSegmentMeanGrad, rows, IDS, PICKS, 3)


def few_rows() -> Iterator[Row]:
    rows = np.random.default_rng(0).random((MANY, WIDTH), np.float32) * 100
    calls: dict[str, Callable[[Any], Callable[[], Any]]] = {
        "A segment sum of float16": partial(segment_sum, np.float16),
        "A segment sum of bfloat16": partial(segment_sum, mk.bfloat16),
        "A segment sum of int32": partial(segment_sum, np.int32),
        "SparseSegmentMeanGrad": mean_gradient,
        "sp @ dense, in float16": partial(product, np.float16),
        "sp @ dense, float32 by float16": partial(product, np.float32),
        "dense @ sp": product_from_the_left,
        "sp @ dense in Fortran order, and the values' gradient": values_gradient,
    }
    for work, make in calls.items():
        contenders = {MAPKIT: Contender(make(rows)), SMALL: Contender(make(rows[:FEW]))}
        yield slowdown(work, race(contenders, rounds=9, calls=20), SMALL, at_most=1.5)


def repeated_vectors(folder: Path) -> Row:
    peaks: dict[str, float] = {}
    results = {}
    for name, count in ((MAPKIT, 4_000_000), (SMALL, 400_000)):
        (folder / "vectors.txt").write_text("sea 0.5 1\n" * count)
        results[name], peaks[name] = read_measured(folder / "vectors.txt")
    check_equal(results)
    row = slowdown("read_vectors of one repeated line", peaks, SMALL, at_most=1.5)
    ratio = f"{peaks[MAPKIT] / peaks[SMALL]:.2f}x the memory"
    return Row(row.work, peaks, ratio, row.target, row.met, lambda size: f"{size / 1e6:.1f} MB")


def read_measured(path: Path) -> tuple[Any, int]:
    mk.lookup.read_vectors(path, vocab_size=1)  # the first load also imports modules
    before, held = memory.allocated_bytes(), []
    tracemalloc.start()
    try:
        table = mk.lookup.read_vectors(
            path, on_duplicate="first", progress=lambda *_: held.append(memory.allocated_bytes())
        )
        return table.export(), tracemalloc.get_traced_memory()[1] + max(held) - before
    finally:
        tracemalloc.stop()


def is_refused(call: Callable[..., Any], *arguments: Any) -> bool:
    try:
        call(*arguments)
    except mk.errors.OpError:
        return True
    return False


def json_files(folder: Path) -> Iterator[Row]:
    path = folder / "vocab.json"
    for item in ("[]", "0"):
        path.write_text("[" + f"{item}," * (JSON_BYTES // (len(item) + 1)) + f"{item}]")
        contenders = {
            MAPKIT: Contender(partial(is_refused, mk.lookup.Vocabulary.from_file, path)),
            "Python": Contender(lambda: bool(path.read_text())),
        }
        yield slowdown(f"Refuse JSON of {item},{item},...", race(contenders, 5), "Python", 5)

    path.write_text(json.dumps([f"token{n}" for n in range(200_000)]))
    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.Vocabulary.from_file(path), lambda x: [x.keys()]),
        "Python": Contender(
            lambda: {key: n for n, key in enumerate(json.loads(path.read_bytes()))},
            lambda ids: [list(ids)],
        ),
    }
    yield speedup("Read 200,000 JSON keys, beside a dict", race(contenders, 5))


def refusals() -> Iterator[Row]:
    calls: dict[str, tuple[Callable[[int], Any], int]] = {
        "Refuse to pad to 2^62": (mk.ragged([[1]]).padded, 2**62),
        "Refuse a TensorArray of 2^31": (partial(mk.TensorArray, mk.float32), 2**31),
    }
    for work, (call, size) in calls.items():
        contenders = {
            MAPKIT: Contender(partial(is_refused, call, size)),
            SMALL: Contender(partial(is_refused, call, -1)),
        }
        yield slowdown(work, race(contenders, rounds=9, calls=20), SMALL, at_most=5)


def run() -> Iterator[Row]:
    yield from few_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield repeated_vectors(Path(folder))
        yield from json_files(Path(folder))
    yield from refusals()
