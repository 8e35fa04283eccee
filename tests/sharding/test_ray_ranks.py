"""Ranks under DistributedDataParallel share one sharded table, which takes their mean gradient."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mapkit as mk

pytestmark = [pytest.mark.needs("ray"), pytest.mark.needs("torch")]


def test_the_table_takes_one_step_with_the_mean_gradient(loopback_ray, tmp_path):
    @loopback_ray.remote(num_cpus=0)
    def train(rank, shared, apart):
        import torch

        os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
        torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)

        def wrapped(table):
            module = mk.torch.Embedding.from_table(table, rows_in_state_dict=False)
            return torch.nn.parallel.DistributedDataParallel(module)

        model, seen = wrapped(shared), []
        optimizer = torch.optim.SGD(model.parameters(), 1, momentum=0.5)
        for _ in range(2):
            optimizer.zero_grad()
            model(torch.tensor([0, 1 + rank])).sum().backward()
            optimizer.step()
            seen.append(shared[[0, 1, 2]].ravel().tolist())
        try:
            wrapped(apart)
        except mk.errors.InvalidArgumentError as error:
            seen.append("must be made once" in str(error))
        torch.distributed.destroy_process_group()
        return seen

    meeting = (tmp_path / "store").as_uri()
    tables = [mk.ray.ShardedEmbedding(2 - n, 1, init_std=0) for n in range(2)]
    try:
        results = loopback_ray.get([train.remote(n, tables[0], tables[n]) for n in range(2)])
    finally:
        for table in tables:
            table.close()
    assert results == [[[-1, -0.5, -0.5], [-2.5, -1.25, -1.25], True]] * 2


def test_the_recipe_for_torchrun(loopback_ray, tmp_path):
    """The ranks get torchrun's variables, but meet in a file, so that no port is opened."""
    loopback_ray.init(num_cpus=2, include_dashboard=False, ignore_reinit_error=True)
    script = Path(__file__).parents[2] / "examples" / "sharded_torchrun.py"
    command = [
        sys.executable,
        script,
        tmp_path / "rows",
        "--init-method",
        (tmp_path / "store").as_uri(),
    ]
    shared = os.environ | {"RAY_ADDRESS": loopback_ray.get_runtime_context().gcs_address}
    shared |= {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    ranks = [
        subprocess.Popen(command, env=shared | {"RANK": rank}, stdout=subprocess.PIPE, text=True)
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert float(re.search(r"100 rows, loss (.*)", outputs[0])[1]) < 0.05
    assert len(mk.load(tmp_path / "rows")) == 100
