"""IdMaps on 4,096 examples of 26 features, drawn by Zipf's law from 50,000 ids each. A step reads
sparse `nn.Embedding`s of 16 floats and a Linear, with Adagrad; the peer has the row numbers ready.
Then one IdMap takes batches of 100,000 of 1M ids, against TorchRec's managed collision module with
its LFU policy. Both have room for every id, and have met them all; their rows are compared by which
positions share one.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torchrec import JaggedTensor
from torchrec.modules.mc_modules import LFU_EvictionPolicy, MCHManagedCollisionModule

import mapkit.torch
from benchmarks.modules import BATCHES, DIM, Model, drawn, training
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

FEATURES, ROWS = 26, 50_000


class Numbered(torch.nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.names, self.model = [str(n) for n in range(FEATURES)], model
        maps = {name: mapkit.torch.IdMap(ROWS, num_oov_ids=0) for name in self.names}
        self.ids = mapkit.torch.IdMaps(maps)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.model(self.ids(dict(zip(self.names, batch, strict=True))).values())


def step() -> Row:
    def model() -> Model:
        torch.manual_seed(0)
        return Model([torch.nn.Embedding(ROWS, DIM, sparse=True) for _ in range(FEATURES)])

    torch.sparse.check_sparse_tensor_invariants.disable()
    ids, numbers = torch.from_numpy(random_keys(ROWS)), drawn(ROWS, (BATCHES, FEATURES, 4096), 0)
    (ours := Numbered(model()))(ids.expand(FEATURES, -1))  # so that id n gets row n
    contenders = {
        MAPKIT: training(ours, torch.optim.Adagrad, ids[numbers]),
        "ready row numbers": training(model(), torch.optim.Adagrad, numbers),
    }
    return speedup("A step with IdMaps", race(contenders, 21, 2, tolerance=1e-3), None, 0.9)


def first_positions(rows: torch.Tensor) -> list[Any]:
    _, first, inverse = np.unique(rows.numpy(), return_index=True, return_inverse=True)
    return [first[inverse]]


def in_turn(call: Any, batches: torch.Tensor) -> Contender:
    upcoming = itertools.cycle(batches)
    return Contender(lambda: call(next(upcoming)), first_positions)


def one_map() -> Iterator[Row]:
    count, size = 1_000_000, 100_000
    batches = torch.from_numpy(np.abs(random_keys(count)))[drawn(count, (BATCHES, size), 0)]
    ours, lengths = mapkit.torch.IdMap(count), torch.ones(size, dtype=torch.int64)
    theirs = MCHManagedCollisionModule(count, torch.device("cpu"), LFU_EvictionPolicy(), 1)
    calls = {
        MAPKIT: ours,
        "TorchRec": lambda x: theirs({"x": JaggedTensor(x, lengths=lengths)})["x"].values(),
    }
    for call, batch in itertools.product(calls.values(), batches):
        call(batch)
    for is_training, name, target in ((True, "training", 15), (False, "eval", 8)):
        ours.train(is_training), theirs.train(is_training)
        contenders = {each: in_turn(call, batches) for each, call in calls.items()}
        yield speedup(f"IdMap on 100,000 ids, {name}", race(contenders, 11), None, target)


def run() -> Iterator[Row]:
    yield step()
    yield from one_map()
