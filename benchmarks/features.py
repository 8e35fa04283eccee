"""26 tables of 50,000 rows of 16 floats. Four features are bags of ten, ids follow Zipf's law, and
the optimizer is Adagrad. A step is forward, backward from a given gradient, and update. The peers
get row numbers, which FBGEMM gets ready joined; mapkit gets random 64-bit ids.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_training import (
    ComputeDevice,
    SplitTableBatchedEmbeddingBagsCodegen,
)

import mapkit.torch
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import random_keys

ROWS, DIM, RATE, BATCHES = 50_000, 16, 0.01, 20
LENGTHS = [1] * 22 + [10] * 4
NAMES = [f"f{n}" for n in range(len(LENGTHS))]
# A model, its optimizer, and what turns a batch of row numbers into its input.
Model = tuple[Callable[[Any], torch.Tensor], Any, Callable[[list[torch.Tensor]], Any]]


def ours(rows: torch.Tensor) -> Model:
    ids = torch.from_numpy(random_keys(ROWS))
    module = mapkit.torch.EmbeddingCollection(dict.fromkeys(NAMES, DIM), mode="sum")
    for table, own in zip(module.tables.values(), rows, strict=True):
        table.assign(ids, own)

    def prepare(batch: list[torch.Tensor]) -> Any:
        return {name: ids[each].squeeze(1) for name, each in zip(NAMES, batch, strict=True)}

    return module, torch.optim.Adagrad(module.parameters(), RATE), prepare


def plain(rows: torch.Tensor) -> Model:
    make = torch.nn.EmbeddingBag.from_pretrained
    bags = [make(own.clone(), freeze=False, sparse=True, mode="sum") for own in rows]

    def forward(batch: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat([bag(each) for bag, each in zip(bags, batch, strict=True)], dim=1)

    return forward, torch.optim.Adagrad([bag.weight for bag in bags], RATE), list


def fused(rows: torch.Tensor) -> Model:
    module = SplitTableBatchedEmbeddingBagsCodegen(
        [(ROWS, DIM, EmbeddingLocation.HOST, ComputeDevice.CPU)] * len(rows),
        optimizer=EmbOptimType.EXACT_ADAGRAD,
        learning_rate=RATE,
        eps=1e-10,
    )
    for weights, own in zip(module.split_embedding_weights(), rows, strict=True):
        weights.copy_(own)

    def prepare(batch: list[torch.Tensor]) -> Any:
        ends = np.repeat(LENGTHS, len(batch[0])).cumsum()
        return torch.cat([each.flatten() for each in batch]), torch.from_numpy(np.append(0, ends))

    return lambda batch: module(*batch), None, prepare


def batches_of(examples: int) -> list[list[torch.Tensor]]:
    rng, odds = np.random.default_rng(0), 1 / np.arange(1, ROWS + 1)
    ranks = rng.choice(ROWS, (BATCHES, examples, sum(LENGTHS)), p=odds / odds.sum())
    numbers = torch.from_numpy(rng.permutation(ROWS)[ranks])
    return [[each.contiguous() for each in batch.split(LENGTHS, dim=1)] for batch in numbers]


def training(model: Model, batches: list[list[torch.Tensor]]) -> Contender:
    forward, optimizer, prepare = model
    inputs = list(map(prepare, batches))
    upcoming = itertools.cycle(inputs)
    # Positive, so that no sum is near zero, where Adagrad magnifies rounding.
    gradient = torch.linspace(0.5, 1.5, DIM * len(LENGTHS)).repeat(len(batches[0][0]), 1)

    def step() -> None:
        forward(next(upcoming)).backward(gradient)
        if optimizer is not None:
            optimizer.step()
            optimizer.zero_grad()

    return Contender(step, lambda _: [forward(inputs[0]).detach()])


def serving(model: Model, batches: list[list[torch.Tensor]]) -> Contender:
    upcoming = itertools.cycle(list(map(model[2], batches)))
    return Contender(lambda: model[0](next(upcoming)))


def run() -> Iterator[Row]:
    torch.sparse.check_sparse_tensor_invariants.disable()
    rows = torch.randn(len(LENGTHS), ROWS, DIM, generator=torch.Generator().manual_seed(0))
    models = {MAPKIT: ours(rows), "nn.EmbeddingBag": plain(rows), "FBGEMM": fused(rows)}
    with torch.no_grad():
        batches = batches_of(1)
        contenders = {name: serving(model, batches) for name, model in models.items()}
        times = race(contenders, rounds=11, calls=200, tolerance=1e-4)
    yield speedup("Serve one example", times, ["nn.EmbeddingBag"], 3)
    yield speedup("Serve one example", times, ["FBGEMM"], 0.5)
    for examples, calls in [(256, 20), (4096, 5)]:
        batches = batches_of(examples)
        contenders = {name: training(model, batches) for name, model in models.items()}
        times = race(contenders, rounds=9, calls=calls, tolerance=1e-3)
        yield speedup(f"A step of {examples:,} examples", times, ["nn.EmbeddingBag"], 5)
        yield speedup(f"A step of {examples:,} examples", times, ["FBGEMM"], 1.2)
