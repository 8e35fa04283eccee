"""Train one sharded embedding from the ranks that torchrun starts.

Start Ray on the machines that are to hold the rows, and then, with RAY_ADDRESS set:

    torchrun --nproc-per-node 2 examples/sharded_torchrun.py CHECKPOINT

Needs torch and ray.
"""

import argparse
import os

import ray
import torch
import torch.distributed as dist

import mapkit.ray
import mapkit.torch


def shared_rows() -> mapkit.torch.Embedding:
    """The first rank makes the table. A pickle of its module gives the others the same shards."""
    box: list[mapkit.torch.Embedding | None] = [None]
    if dist.get_rank() == 0:
        table = mapkit.ray.ShardedEmbedding(2, 8)
        box = [mapkit.torch.Embedding.from_table(table, rows_in_state_dict=False)]
    dist.broadcast_object_list(box)
    assert box[0] is not None
    return box[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a folder that all of Ray's machines share")
    parser.add_argument("--init-method", default="env://", help="default: as torchrun says")
    options = parser.parse_args()
    if not {"RAY_ADDRESS", "RANK", "WORLD_SIZE"} <= os.environ.keys():
        parser.error("run it with torchrun, and with RAY_ADDRESS set to a running Ray")
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    ray.init()
    dist.init_process_group("gloo", options.init_method, rank=rank, world_size=size)
    torch.manual_seed(rank)
    rows = shared_rows()
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(rows, torch.nn.Linear(8, 1))
    )
    optimizer = torch.optim.Adagrad(model.parameters(), 0.3)
    for _ in range(30):
        ids = torch.randint(100, (64,)) * 1_000_000_007
        loss = (model(ids)[:, 0] - ids % 2).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if rank == 0:
        rows.table.save(options.checkpoint)
        print(f"{len(rows.table)} rows, loss {loss.item():.4f}")
    dist.barrier()  # the shards end with the first rank, which started them
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
