"""One of two ranks, on loopback. Each scenario's outcome goes to a file, for test_ranks.py."""

import os
import sys
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import mapkit as mk
import mapkit.torch as mt

STEPS = 8
# Whether the model is wrapped, what clips its gradients, and what rank 1 does at odd steps.
SCENARIOS = {
    "wrapped": (True, None, "works"),
    "clipped by torch": (True, "torch", "works"),
    "empty batches": (True, "own", "is empty"),
    "skipped batches": (False, "torch", "skips"),
}


class Model(torch.nn.Module):
    def __init__(self, seed, has_head):
        super().__init__()
        settings = {"optimizer": mk.optimizers.Adagrad(0.1, eps=1e-3), "init_std": 1, "seed": seed}
        settings |= {"min_count": 2, "max_size": 12, "track_changes": True}
        words = mk.Embedding(2, str, **settings)
        items = mk.Embedding(1, **settings)
        features = {"id": 2, "word": words, "text": words, "item": items, "history": items}
        self.features = mt.EmbeddingCollection(features, **settings)
        self.other = mt.Embedding(8, **settings)
        torch.manual_seed(0)
        self.head = torch.nn.Linear(8, 1) if has_head else torch.nn.Identity()

    def forward(self, numbers):
        words = numbers.astype(str)
        batch = {"id": torch.tensor(numbers[:, 0]), "word": words[:, 1], "text": words[:, 2:]}
        batch |= {"item": torch.tensor(numbers[:, 3]), "history": torch.tensor(numbers[:, :3])}
        return (self.head(self.features(batch) + self.other(numbers[:, 0])) - 1).square().sum()


def train(scenario, rank=None):
    """With no rank, one process takes the joined batch."""
    is_wrapped, clipping, habit = SCENARIOS[scenario]
    model = run = Model(seed=rank or 0, has_head=is_wrapped)
    if rank is not None and is_wrapped:
        run = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = mt.SparseOptimizer(
        model,
        dense=torch.optim.SGD(model.parameters(), 0.01),
        max_grad_norm=1 if clipping == "own" else None,
        process_group=None if rank is None else dist.group.WORLD,
    )
    for step in range(STEPS):
        shares = list(np.random.default_rng(step).integers(3 * step, 3 * step + 12, (2, 5, 4)))
        if step % 2 and habit != "works":
            shares[1] = shares[1][:0]
        optimizer.zero_grad()
        if rank is None:
            (run(np.concatenate(shares)) / 2).backward()
        elif len(shares[rank]) or habit != "skips":
            run(shares[rank]).backward()
        if clipping == "torch":
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    return model


def without_a_group():
    model = Model(seed=0, has_head=True)
    optimizer = mt.SparseOptimizer(model, dense=torch.optim.SGD(model.parameters(), 0.01))
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.nn.parallel.DistributedDataParallel(model)(
            np.full((1 + dist.get_rank(), 4), 7)
        ).backward()
        optimizer.step()
    return [str(each.message) for each in caught]


if __name__ == "__main__":
    folder, own_rank = Path(sys.argv[1]), int(sys.argv[2])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (folder / "store").as_uri(), timedelta(minutes=2), 2, own_rank)
    with warnings.catch_warnings(action="error", category=UserWarning):
        outcomes = {name: train(name, own_rank) for name in SCENARIOS}
    outcomes = {name: model.state_dict() for name, model in outcomes.items()}
    torch.save(outcomes | {"warnings": without_a_group()}, folder / str(own_rank))
    dist.destroy_process_group()
