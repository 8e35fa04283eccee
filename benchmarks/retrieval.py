"""An embedding as a whole, with 1M rows of 64 floats. torch has those rows as a ready weight. Extra
memory is the rise in the process's peak resident size during a call, which needs Linux.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

ROWS, DIM, QUERIES, K, DRAWS = 1_000_000, 64, 256, 10, 1024
TORCH, EXPORT = "torch", "export and choice"
_STATUS = Path("/proc/self/status")


def extra_bytes(work: Callable[[], Any]) -> int:
    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", _STATUS.read_text())[0])

    _STATUS.with_name("clear_refs").write_text("5")  # resets the peak
    before = peak()
    work()
    return peak() - before


def run() -> Iterator[Row]:
    keys, emb = random_keys(ROWS), mk.Embedding(DIM, init_std=1, seed=0)
    weight = torch.from_numpy(emb(keys).numpy().copy())
    queries = np.random.default_rng(0).standard_normal((QUERIES, DIM), np.float32)

    def by_torch() -> tuple[Any, Any]:
        scores, places = (torch.from_numpy(queries) @ weight.T).topk(K)
        return keys[places.numpy()], scores.numpy()

    def read(found: tuple[Any, Any]) -> list[Any]:
        """Compare row numbers and not keys: the tolerance for scores would blur keys this large."""
        return [emb[found[0]], found[1]]

    searches = {MAPKIT: lambda: emb.top_k(queries, K), TORCH: by_torch}
    contenders = {name: Contender(work, read) for name, work in searches.items()}
    times = race(contenders, rounds=5, tolerance=1e-4)
    yield speedup(f"The top {K} of {QUERIES} queries", times, at_least=1)
    if _STATUS.exists():
        peaks = {name: extra_bytes(work) for name, work in searches.items()}
        ratio = peaks[MAPKIT] / peaks[TORCH]
        verdict = f"{ratio:.4f}x as much", "at most 0.1x", ratio <= 0.1
        yield Row("Its extra memory", peaks, *verdict, show=lambda size: f"{size / 1e6:,.1f} MB")

    # The two draw from different generators, so the peer is given the same positions ready-made.
    order = np.argsort(keys)
    places = order[np.searchsorted(keys, emb.sample(DRAWS, seed=0), sorter=order)]
    draws = {
        MAPKIT: Contender(lambda: emb.sample(DRAWS, seed=0)),
        EXPORT: Contender(lambda: emb.export()[0][places]),
    }
    yield speedup(f"Sample {DRAWS:,} keys", race(draws, rounds=9), at_least=100)
