"""One of two ranks, on loopback. Each scenario's outcome goes to a file, for test_ranks.py."""

import contextlib
import copy
import dataclasses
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
    "with nothing said": (True, "torch", "works"),
    "with no other parameter": (True, "torch", "works"),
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


def model_for(scenario, seed):
    return Model(seed, has_head=SCENARIOS[scenario][0] and scenario != "with no other parameter")


def train(scenario, rank=None):
    """With no rank, one process takes the joined batch."""
    is_wrapped, clipping, habit = SCENARIOS[scenario]
    model = run = model_for(scenario, seed=rank or 0)
    if rank is not None and is_wrapped:
        run = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = mt.SparseOptimizer(
        model,
        dense=torch.optim.SGD(model.parameters(), 0.01),
        max_grad_norm=1 if clipping == "own" else None,
        process_group=None if rank is None or "with no" in scenario else dist.group.WORLD,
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


ROWS, nn, Wrapper = 8, torch.nn, torch.nn.parallel.DistributedDataParallel


class Tower(nn.Module):
    """With nn.Embedding, it is the reference for the same model with mapkit's."""

    def __init__(self, is_ours):
        super().__init__()
        torch.manual_seed(0)
        self.rows, self.head = nn.Embedding(ROWS, 2), nn.Linear(2, 2)
        if is_ours:
            weights, self.rows = self.rows.weight.detach(), mt.Embedding(2)
            if dist.get_rank() == 0:
                self.rows.table.assign(torch.arange(ROWS), weights)

    def forward(self, ids):
        return self.head(torch.ones(1, 2) if ids is None else self.rows(ids)).square().mean()


def steps(model, optimizer, ids=lambda ids, step: ids, context=contextlib.nullcontext, most=0.5):
    for step in range(4):
        own = torch.Generator().manual_seed(10 * step + dist.get_rank())
        optimizer.zero_grad()
        with context():
            model(ids(torch.randint(ROWS, (3,), generator=own), step)).backward()
        model(ids(torch.arange(ROWS).repeat(1 + dist.get_rank()), step)).backward()
        if most:
            nn.utils.clip_grad_norm_(model.parameters(), most)
        optimizer.step()


def adamw(model):
    return torch.optim.AdamW(model.parameters(), 0.05)


def without_sync(model):
    steps(wrapper := Wrapper(model), adamw(model), context=wrapper.no_sync)


def with_compression(model):
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook

    wrapper = Wrapper(model, gradient_as_bucket_view=True)
    wrapper.register_comm_hook(None, fp16_compress_hook)
    steps(wrapper, torch.optim.SGD(model.parameters(), 0.05))


def with_a_rank_that_skips_the_module(model):
    wrapper = Wrapper(model, find_unused_parameters=True)
    steps(wrapper, adamw(model), lambda ids, step: None if step % 2 * dist.get_rank() else ids)


@dataclasses.dataclass
class Output:
    loss: torch.Tensor

    def backward(self):
        self.loss.backward()


def with_a_dataclass_for_output(model):
    model.register_forward_hook(lambda module, inputs, loss: Output(loss))
    with_a_rank_that_skips_the_module(model)


def as_a_copy(model):
    wrapper = copy.deepcopy(Wrapper(model))
    steps(wrapper, adamw(wrapper))
    model.load_state_dict(wrapper.module.state_dict())


def compiled(model):
    steps(torch.compile(Wrapper(model), backend="aot_eager"), adamw(model))


def with_zero_redundancy(model, is_wrapped=False):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    def build():
        dense = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.05)
        if not (is_wrapped and isinstance(model.rows, mt.Embedding)):
            return dense, dense
        model.rows.table.optimizer = mk.optimizers.Adam(0.05, 0.01, bias_corrected_eps=True)
        return mt.SparseOptimizer(model, dense=dense), dense

    wrapper, (optimizer, dense) = Wrapper(model), build()
    steps(wrapper, optimizer)
    dense.consolidate_state_dict()
    box = [None if dist.get_rank() else optimizer.state_dict()]
    dist.broadcast_object_list(box)
    (optimizer := build()[0]).load_state_dict(box[0])
    steps(wrapper, optimizer)


def with_zero_redundancy_as_dense(model):
    with_zero_redundancy(model, is_wrapped=True)


def fully_sharded(model):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    if isinstance(model.rows, nn.Embedding) or torch.__version__ < "2.7":  # no ignored_params
        return steps(Wrapper(model), adamw(model), most=None)
    ignored = {each for each in model.parameters() if isinstance(each, mt.Anchor)}
    fully_shard(model, mesh=init_device_mesh("cpu", (2,)), ignored_params=ignored)
    steps(model, adamw(model), most=None)
    model.head.weight = nn.Parameter(model.head.weight.full_tensor())
    return None


HABITS = [without_sync, with_compression, with_a_rank_that_skips_the_module, as_a_copy, compiled]
HABITS += [with_zero_redundancy, with_zero_redundancy_as_dense, fully_sharded]
HABITS += [with_a_dataclass_for_output]


def beside_torch(habit):
    for model in (models := [Tower(True), Tower(False)]):
        habit(model)
    rows = [torch.from_numpy(models[0].rows.table[range(ROWS)]), models[1].rows.weight.detach()]
    return [(each, model.head.weight.detach()) for each, model in zip(rows, models, strict=True)]


class Numbered(nn.Module):
    def __init__(self, group=None):
        super().__init__()
        items = mt.IdMap(12, min_count=2, when_full="oov")
        self.ids = mt.IdMaps({"word": mt.IdMap(99, str), "item": items, "history": items}, group)
        torch.manual_seed(0)
        self.rows, self.beside = nn.Embedding(99, 1), mt.Embedding(1)

    def forward(self, numbers):
        batch = {
            "word": numbers[:, 0].astype(str),
            "item": numbers[:, 1],
            "history": numbers[:, 2:],
        }
        self.last = self.ids(batch)
        return sum(self.rows(each).sum() for each in self.last.values()) + self.beside([1]).sum()


def numbered(way, rank=None):
    """The ids of each step. With no rank, one process takes the joined batch."""
    model = run = Numbered(dist.group.WORLD if way == "by its group" else None)
    model.ids.maps["word"].vocabulary.add([str(rank or 0)])  # the first rank's keys must win
    if way == "wrapped":
        run = Wrapper(model)
    found = []
    for numbers in np.random.default_rng(0).integers(0, 30, (STEPS, 2, 3, 4)):
        run(numbers.reshape(6, 4) if rank is None else numbers[rank]).backward()
        found.append(model.last)
    return found


def tied_rows(group=None):
    torch.manual_seed(0)
    ids = mt.IdMap(9, process_group=group)
    model = nn.Sequential(ids, nn.Embedding(9, 2), nn.Linear(2, 9, bias=False))
    model[2].weight = model[1].weight
    return model


def shard_on_cpus(model):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    return fully_shard(model, mesh=init_device_mesh("cpu", (2,)))


def numbered_under_fsdp(rank=None):
    """The whole state dict after training. With no rank, one process takes the joined batch."""
    model = tied_rows() if rank is None else shard_on_cpus(tied_rows(dist.group.WORLD))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for keys in torch.tensor([[[70], [50]], [[50], [60]]]):
        optimizer.zero_grad()
        model(keys if rank is None else keys[rank]).square().mean().backward()
        optimizer.step()
    state = model.state_dict()
    return {name: x.full_tensor() if hasattr(x, "full_tensor") else x for name, x in state.items()}


def with_other_keys():
    (ids := mt.IdMap(9, process_group=dist.group.WORLD))([1])
    ids.vocabulary.add([7] * dist.get_rank())
    ids([2])


def with_a_row_removed_on_one_rank():
    wrapper = Wrapper(model := Tower(True))
    if dist.get_rank() == 0:
        model.rows.table.remove([0])
    steps(wrapper, adamw(model))


def without_admitting():
    """Each rank reads an old key of its own, which a new key must not evict before the step."""
    module, rank = mt.Embedding(1, init_std=0, max_size=3), dist.get_rank()
    module.table.assign([0, 1, 2], [[4]] * 3)
    dense = torch.optim.SGD(module.parameters(), 1)
    optimizer = mt.SparseOptimizer(module, dense=dense, process_group=dist.group.WORLD)
    (module([rank, 8], admit=False).sum() + module([9]).sum()).backward()
    optimizer.step()
    return dict(zip(*(part.ravel().tolist() for part in module.table.export()), strict=True))


def refusals():
    def other_rates():
        wrapper = Wrapper(Tower(True))
        steps(wrapper, torch.optim.SGD(wrapper.parameters(), 1 + dist.get_rank()))

    attempts = {
        "join()": lambda: Wrapper(Tower(True)).join(),
        "ignored_params": lambda: shard_on_cpus(Tower(True)),
        "an unsharded model": lambda: mt.freeze(shard_on_cpus(tied_rows())),
        "the same mapkit tables": lambda: Wrapper(mt.Embedding(1 + dist.get_rank())),
        "different learning rates": other_rates,
        "give it the process_group": lambda: mt.IdMap(9)([1]),
        "other keys on another rank": with_other_keys,
        "on all ranks or on none": with_a_row_removed_on_one_rank,
        "different process groups": lambda: mt.IdMaps(
            {"a": mt.IdMap(9, process_group=dist.new_group())}, dist.group.WORLD
        )({"a": [1]}),
        "has room for 1 more": lambda: mt.IdMap(2, process_group=dist.group.WORLD)(
            [dist.get_rank()]
        ),
    }
    messages = dict.fromkeys(attempts, "")
    for cause, attempt in attempts.items():
        try:
            attempt()
        except mk.errors.OpError as error:
            messages[cause] = str(error)
    return messages


if __name__ == "__main__":
    folder, own_rank = Path(sys.argv[1]), int(sys.argv[2])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (folder / "store").as_uri(), timedelta(minutes=2), 2, own_rank)
    with warnings.catch_warnings(action="error", category=UserWarning):
        outcomes = {name: train(name, own_rank) for name in SCENARIOS}
    outcomes = {name: model.state_dict() for name, model in outcomes.items()}
    outcomes |= {habit.__name__: beside_torch(habit) for habit in HABITS}
    outcomes |= {f"ids {way}": numbered(way, own_rank) for way in ("wrapped", "by its group")}
    outcomes["ids under FSDP"] = numbered_under_fsdp(own_rank)
    outcomes["without admitting"] = without_admitting()
    torch.save(outcomes | {"refusals": refusals()}, folder / str(own_rank))
    dist.destroy_process_group()
