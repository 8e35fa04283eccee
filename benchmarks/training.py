"""One step of training through `mapkit.torch`: forward, backward from a given gradient, and update.
There are 1M rows of 64 floats. A batch is 8,192 ids, drawn with Zipf's law (exponent 1), and new at
each step. The peers get row numbers, and mapkit random 64-bit ids. All start from the same rows.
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

ROWS, DIM, BATCH, RATE = 1_000_000, 64, 8192, 0.01
ROUNDS, STEPS = 11, 20
# Each rule, the optimizer that both sides are given, and the least speed-up.
RULES = [
    ("SGD", torch.optim.SGD, 1.2),
    ("Adagrad", torch.optim.Adagrad, 5),
    ("Adam", torch.optim.SparseAdam, 5),
]


class Training:
    def __init__(self) -> None:
        rng = np.random.default_rng(1)
        odds = 1 / np.arange(1, ROWS + 1)
        ranks = rng.choice(ROWS, (ROUNDS * STEPS + 1, BATCH), p=odds / odds.sum())
        self.batches = torch.from_numpy(rng.permutation(ROWS)[ranks])
        self.ids = torch.from_numpy(random_keys(ROWS))
        self.rows = torch.from_numpy(rng.standard_normal((ROWS, DIM), np.float32))
        # Positive, so that no sum is near zero, where Adagrad and Adam magnify rounding.
        self.gradient = torch.from_numpy(rng.random((BATCH, DIM), np.float32) + 0.5)

    def contender(
        self, forward: Callable[[Any], Any], optimizer: Any, batches: torch.Tensor
    ) -> Contender:
        upcoming = itertools.cycle(batches)

        def step() -> None:
            forward(next(upcoming)).backward(self.gradient)
            if optimizer is not None:
                optimizer.step()
                optimizer.zero_grad()

        return Contender(step, lambda _: [forward(batches[0]).detach()])

    def ours(self, optimizer: Any) -> Contender:
        module = mapkit.torch.Embedding(DIM)
        module.table.assign(self.ids, self.rows)
        return self.contender(module, optimizer(module.parameters(), RATE), self.ids[self.batches])

    def plain(self, optimizer: Any) -> Contender:
        module = torch.nn.Embedding.from_pretrained(self.rows.clone(), freeze=False, sparse=True)
        return self.contender(module, optimizer(module.parameters(), RATE), self.batches)

    def fused(self) -> Contender:
        module = SplitTableBatchedEmbeddingBagsCodegen(
            [(ROWS, DIM, EmbeddingLocation.HOST, ComputeDevice.CPU)],
            optimizer=EmbOptimType.EXACT_ADAGRAD,
            learning_rate=RATE,
            eps=1e-10,
        )
        module.split_embedding_weights()[0].copy_(self.rows)
        offsets = torch.arange(BATCH + 1)
        return self.contender(lambda batch: module(batch, offsets), None, self.batches)


def run() -> Iterator[Row]:
    training = Training()
    torch.sparse.check_sparse_tensor_invariants.disable()
    for rule, optimizer, target in RULES:
        contenders = {MAPKIT: training.ours(optimizer), "nn.Embedding": training.plain(optimizer)}
        if rule == "Adagrad":
            contenders["FBGEMM"] = training.fused()
        times = race(contenders, ROUNDS, STEPS, tolerance=1e-3)
        yield speedup(rule, times, ["nn.Embedding"], target)
        if "FBGEMM" in times:
            yield speedup(rule, times, ["FBGEMM"], 1.5)
