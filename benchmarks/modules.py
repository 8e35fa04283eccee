"""A step of many separate modules, with rows of 16 floats and a new batch of ids by Zipf's law.
On two ranks over loopback, each with one thread, 26 tables of 50,000 rows and a Linear take 256
examples a rank, with Adagrad; the peer is 26 sparse `nn.Embedding`s, and both sides are under
DistributedDataParallel. In one process, 100 modules read 1,000 ids each, with SGD: from one table
of 100 times the rows, against a table each.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

import mapkit as mk
import mapkit.torch
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

DIM, RATE, BATCHES = 16, 0.01, 20
IDS = torch.from_numpy(random_keys(100 * 5_000))


class Model(torch.nn.Module):
    def __init__(self, parts: list[Any]) -> None:
        super().__init__()
        self.parts, self.head = torch.nn.ModuleList(parts), torch.nn.Linear(DIM * len(parts), 1)
        # Positive, so that no sum is near zero, where Adagrad magnifies rounding.
        torch.nn.init.constant_(self.head.weight, 1e-3)
        torch.nn.init.zeros_(self.head.bias)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.head(torch.cat([part(x) for part, x in zip(self.parts, batch, strict=True)], 1))


def drawn(rows: int, shape: tuple[int, ...], seed: int) -> torch.Tensor:
    odds = 1 / np.arange(1, rows + 1)
    return torch.from_numpy(np.random.default_rng(seed).choice(rows, shape, p=odds / odds.sum()))


def training(model: Any, rule: Any, batches: torch.Tensor) -> Contender:
    optimizer, upcoming = rule(model.parameters(), RATE), itertools.cycle(batches)

    def step() -> None:
        model(next(upcoming)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return Contender(step, lambda _: [torch.no_grad()(model)(batches[0])])


def holding(ids: torch.Tensor, rows: torch.Tensor) -> Any:
    (module := mapkit.torch.Embedding(DIM)).table.assign(ids, rows)
    return module


def sharing() -> Row:
    ids = IDS.reshape(100, -1)
    rows = torch.randn(*ids.shape, DIM, generator=torch.Generator().manual_seed(0))
    batches = ids[torch.arange(100)[:, None], drawn(ids.shape[1], (BATCHES, 100, 1000), 0)]
    table = holding(IDS, rows.flatten(0, 1)).table
    models = {
        MAPKIT: Model([mapkit.torch.Embedding.from_table(table) for _ in ids]),
        "100 tables": Model(list(map(holding, ids, rows))),
    }
    contenders = {name: training(each, torch.optim.SGD, batches) for name, each in models.items()}
    return speedup(
        "100 modules that share a table", race(contenders, 11, 3, tolerance=1e-3), None, 1
    )


def on_rank(rank: int, folder: Path) -> None:
    torch.set_num_threads(1), mk.set_num_threads(1)
    torch.sparse.check_sparse_tensor_invariants.disable()
    dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    rows = torch.randn(26, 50_000, DIM, generator=torch.Generator().manual_seed(0))
    numbers, make = drawn(50_000, (BATCHES, 26, 256), rank), torch.nn.Embedding.from_pretrained
    sides = {
        MAPKIT: ([holding(IDS[:50_000], each) for each in rows], IDS[numbers]),
        "nn.Embedding": ([make(x.clone(), freeze=False, sparse=True) for x in rows], numbers),
    }
    wrap = torch.nn.parallel.DistributedDataParallel
    contenders = {
        name: training(wrap(Model(parts)), torch.optim.Adagrad, batches)
        for name, (parts, batches) in sides.items()
    }
    (folder / str(rank)).write_text(json.dumps(race(contenders, 11, 5, tolerance=1e-3)))
    dist.destroy_process_group()


def on_two_ranks() -> Row:
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.modules", folder]
        ranks = [subprocess.Popen([*command, rank], env=loopback) for rank in "01"]
        if any([rank.wait() for rank in ranks]):
            raise RuntimeError("a rank failed")
        return speedup(
            "26 modules on two ranks", json.loads(Path(folder, "0").read_text()), None, 1.2
        )


def run() -> Iterator[Row]:
    yield on_two_ranks()
    yield sharing()


if __name__ == "__main__":
    on_rank(int(sys.argv[2]), Path(sys.argv[1]))
