"""An embedding of 1M rows of 64 floats, with Adam. Before each delta, a step changes a random 1% of
its rows. The delta's time includes that step, and both include an fsync.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, check_equal, race
from benchmarks.workloads import random_keys

ROWS, DIM = 1_000_000, 64


def smaller(work: str, ours: Path, full: Path, at_least: float) -> Row:
    sizes = {MAPKIT: os.path.getsize(ours), "a full save": os.path.getsize(full)}
    ratio = sizes["a full save"] / sizes[MAPKIT]
    verdict = f"{ratio:.1f}x smaller", f"at least {at_least}x", ratio >= at_least
    return Row(work, sizes, *verdict, show=lambda size: f"{size / 1e6:,.1f} MB")


def run() -> Iterator[Row]:
    rng, keys = np.random.default_rng(0), random_keys(ROWS)
    emb = mk.Embedding(DIM, optimizer=mk.optimizers.Adam(), track_changes=True)
    emb(keys, row_splits=[0, ROWS])
    gradient = np.ones((ROWS // 100, DIM), np.float32)

    def step() -> None:
        batch = keys[rng.choice(ROWS, len(gradient), replace=False)]
        emb(batch)
        emb.apply_gradients(mk.SparseGradient(batch, gradient))

    with tempfile.TemporaryDirectory() as folder:
        full, served, deltas = Path(folder, "full"), Path(folder, "served"), []

        def save_delta() -> None:
            step()
            deltas.append(Path(folder, f"{len(deltas)}.delta"))
            emb.save_delta(deltas[-1])

        contenders = {
            "a full save": Contender(lambda: emb.save(full), lambda _: []),
            MAPKIT: Contender(save_delta, lambda _: []),
        }
        times = race(contenders, rounds=3)
        (replica := mk.load(full)).apply_delta(deltas[-1])
        check_equal({"the original": emb.export(), "a base and its delta": replica.export()})
        yield speedup("Save a delta", times, at_least=20)
        yield smaller("The delta", deltas[-1], full, 50)
        emb.for_serving(mk.int8).save(served)
        yield smaller("The rows for serving, in int8", served, full, 6)
