"""Feed raw ids to TorchRec's sharded embeddings, on two ranks, and compare with one process.

IdMaps gives every rank the same row for an id, and TorchRec spreads those rows over the ranks.
Needs torch, torchrec and fbgemm-gpu-cpu.
"""

import os
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.optim.apply_optimizer_in_backward import _apply_optimizer_in_backward
from torch.multiprocessing.spawn import start_processes
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.sharding_plan import construct_module_sharding_plan, table_wise
from torchrec.distributed.types import ShardingPlan

import mapkit.torch

RANKS, ROWS, DIM, BATCH, STEPS, RATE = 2, 500, 8, 16, 10, 0.5
TABLES = {"user_rows": ["user"], "item_rows": ["item", "history"]}


def id_maps(process_group: dist.ProcessGroup | None = None) -> mapkit.torch.IdMaps:
    users, items = mapkit.torch.IdMap(ROWS), mapkit.torch.IdMap(ROWS)
    return mapkit.torch.IdMaps({"user": users, "item": items, "history": items}, process_group)


def embeddings() -> EmbeddingBagCollection:
    torch.manual_seed(0)
    return EmbeddingBagCollection(
        [
            EmbeddingBagConfig(num_embeddings=ROWS, embedding_dim=DIM, name=n, feature_names=f)
            for n, f in TABLES.items()
        ]
    )


def batch_of(step: int, examples: slice) -> KeyedJaggedTensor:
    """Some examples of a made-up batch, each with a user, an item and up to three earlier items."""
    generator = torch.Generator().manual_seed(step)
    ids = torch.randint(200, (3, RANKS * BATCH, 3), generator=generator) * 1_000_000_007
    lengths = torch.ones(3, RANKS * BATCH, dtype=torch.int64)
    lengths[2] = torch.randint(4, (RANKS * BATCH,), generator=generator)
    ids, lengths = ids[:, examples], lengths[:, examples]
    values = ids[torch.arange(3) < lengths[..., None]]
    return KeyedJaggedTensor(["user", "item", "history"], values, lengths=lengths.flatten())


def train(ids: torch.nn.Module, bags: torch.nn.Module, examples: slice) -> torch.Tensor:
    """Each step's pooled rows. The rows take their step in the backward pass."""
    pooled = []
    for step in range(STEPS):
        pooled.append(bags(ids(batch_of(step, examples))).values())
        (pooled[-1] - 1).square().mean().backward()
    return torch.stack(pooled).detach()


def on_rank(rank: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    dist.init_process_group("gloo", (folder / "store").as_uri(), world_size=RANKS, rank=rank)
    bags = embeddings()
    _apply_optimizer_in_backward(torch.optim.SGD, bags.parameters(), {"lr": RATE})
    placed = {name: table_wise(number) for number, name in enumerate(TABLES)}
    plan = construct_module_sharding_plan(
        bags, placed, local_size=RANKS, world_size=RANKS, device_type="cpu"
    )
    sharded = DistributedModelParallel(
        bags, device=torch.device("cpu"), plan=ShardingPlan({"": plan})
    )
    first = embeddings().state_dict()  # sharding drew new rows, and one process must start alike
    for name, weight in sharded.state_dict().items():
        for shard in weight.local_shards():
            shard.tensor.detach().copy_(first[name])
    own = slice(rank * BATCH, (rank + 1) * BATCH)
    torch.save(train(id_maps(dist.group.WORLD), sharded, own), folder / str(rank))
    dist.destroy_process_group()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        start_processes(on_rank, (Path(folder),), RANKS)
        on_ranks = torch.cat([torch.load(Path(folder, str(rank))) for rank in range(RANKS)], dim=1)
    bags, ids = embeddings(), id_maps()
    _apply_optimizer_in_backward(torch.optim.SGD, bags.parameters(), {"lr": RATE})
    alone = train(ids, bags, slice(None))
    torch.testing.assert_close(on_ranks, alone)
    print(f"{RANKS} ranks match one process, on {len(ids.maps['item'].vocabulary)} items")


if __name__ == "__main__":
    main()
