"""Train a click model on two ranks, which publish deltas to a process that serves it.

The log is your own Parquet file, in order of time, or a made-up one. Its last tenth is held out.
Needs torch, pyarrow, matplotlib and tqdm.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.distributed as dist
from matplotlib.figure import Figure
from torch.multiprocessing.spawn import ProcessException, start_processes
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from tqdm import tqdm

import mapkit as mk
import mapkit.torch

RANKS, DIM, BATCH, DELTAS = 2, 8, 512, 10  # the ranks share each batch


def made_up_log(rows: int) -> pa.Table:
    """Each user, ad, site and tag has a hidden effect on the odds of a click."""
    rng = np.random.default_rng(0)
    user, ad, site = (rng.zipf(1.2, rows) % count for count in (50_000, 2_000, 100))
    tags, tag_counts = rng.integers(200, size=(rows, 4)), rng.integers(5, size=rows)
    effects = rng.normal(size=(4, 50_000))
    odds = effects[0, user] + effects[1, ad] + effects[2, site] - 1
    odds += effects[3, tags].sum(axis=1, where=np.arange(4) < tag_counts[:, None]) / 2
    columns = {
        "clicked": odds + rng.logistic(size=rows) > 0,
        "user": pa.array(user * 1_000_000_007, mask=rng.random(rows) < 0.1),  # some are logged out
        "ad": ad,
        "site": [f"site-{n}.example" for n in site],
        "tags": [
            [f"#{n}" for n in row[:k]] or None for row, k in zip(tags, tag_counts, strict=True)
        ],
    }
    return pa.table(columns)


def key_dtype(column: pa.Field) -> Any:
    kind = getattr(column.type, "value_type", column.type)  # of a list or a dictionary
    if pa.types.is_integer(kind):
        return kind.to_pandas_dtype()
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return str
    raise ValueError(
        f"the column {column.name!r} is {column.type}, but a feature must be integers, strings or "
        "lists of them; choose others with --features"
    )


def read(path: Path, label: str, features: list[str] | None) -> pa.Table:
    """The label, as floats, and then the features."""
    names = pq.read_schema(path).names
    features = list(dict.fromkeys(features or (name for name in names if name != label)))
    for name in (label, *features):
        if name not in names:
            raise ValueError(f"there is no column {name!r}, only {', '.join(names)}")
    if label in features or not features:
        raise ValueError("expected one or more features, apart from the label")
    log = pq.read_table(path, columns=[label, *features])
    for name in features:
        key_dtype(log.field(name))
    if len(log) < 2 * DELTAS * RANKS:
        raise ValueError(f"expected {2 * DELTAS * RANKS} rows or more, found {len(log)}")
    if pa.types.is_nested(log[label].type) or set(log[label].unique().to_pylist()) != {0, 1}:
        raise ValueError(f"the label {label!r} must have both 0 and 1, no other value and no null")
    return log.set_column(0, label, log[label].cast(pa.float32()))


class ClickModel(torch.nn.Module):
    def __init__(self, features: Mapping[str, int | mk.Embedding], **settings: Any) -> None:
        super().__init__()
        self.features = mapkit.torch.EmbeddingCollection(features, **settings)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(self.features.embedding_dim, 32),
            torch.nn.ReLU(),
            torch.nn.Linear(32, 1),
        )

    def forward(self, batch: pa.Table) -> torch.Tensor:
        return self.head(self.features(batch)).squeeze(1)


def loss_of(model: torch.nn.Module, batch: pa.Table) -> torch.Tensor:
    return log_loss(model(batch), torch.tensor(batch[0].to_numpy()))


def publish(model: ClickModel, folder: Path, version: int) -> None:
    """Version 0 is the base. Each folder appears whole, so a server never sees half of one."""
    (draft := folder / "draft").mkdir()
    for number, table in enumerate(model.features.tables.values()):
        save = table.save_delta if version else table.save
        save(draft / f"{number}.safetensors")
    torch.save(model.head.state_dict(), draft / "head.pt")
    draft.rename(folder / str(version))


def train(rank: int, log: pa.Table, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    dist.init_process_group("gloo", (folder / "store").as_uri(), world_size=RANKS, rank=rank)
    torch.manual_seed(0)
    keys = {name: key_dtype(log.field(name)) for name in log.column_names[1:]}
    model = ClickModel(
        dict.fromkeys(keys, DIM),
        key_dtype=keys,
        optimizer=mk.optimizers.Adagrad(0.1, rowwise=True),
        min_count=2,
        track_changes=True,
    )
    wrapped = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), 0.005)  # the rows keep their own rule
    batches = np.array_split(np.arange(len(log)), max(DELTAS, len(log) // BATCH))
    losses = []
    with tqdm(desc="Training", total=len(batches), unit="batch", disable=rank > 0) as bar:
        if rank == 0:
            publish(model, folder, 0)
        for version, steps in enumerate(np.array_split(range(len(batches)), DELTAS), 1):
            loss_sum = torch.zeros(())
            for step in steps:
                share = np.array_split(batches[step], RANKS)[rank]
                optimizer.zero_grad()
                (loss := loss_of(wrapped, log.slice(share[0], len(share)))).backward()
                optimizer.step()
                loss_sum += loss.detach()
                bar.update()
            dist.all_reduce(loss_sum)
            losses.append(loss_sum.item() / (RANKS * len(steps)))
            if rank == 0:  # the ranks' tables are equal
                publish(model, folder, version)
    if rank == 0:
        torch.save(model.state_dict(), folder / "trained.pt")
        (folder / "training.json").write_text(json.dumps(losses))
    dist.destroy_process_group()


def serve(held_out: pa.Table, folder: Path) -> None:
    """Serve each version as it is published. Only files pass between trainers and server."""
    losses = []
    for version in range(DELTAS + 1):
        while not (latest := folder / str(version)).exists():
            time.sleep(0.05)
        files = {n: latest / f"{i}.safetensors" for i, n in enumerate(held_out.column_names[1:])}
        if version == 0:
            tables = {name: mk.load(file, cls=mk.Embedding) for name, file in files.items()}
            model = ClickModel(tables).eval()
        else:
            for name, file in files.items():
                model.features.tables[name].apply_delta(file)
        model.head.load_state_dict(torch.load(latest / "head.pt"))
        with torch.no_grad():
            losses.append(loss_of(model, held_out).item())
    torch.save(model.state_dict(), folder / "served.pt")
    (folder / "serving.json").write_text(json.dumps(losses))


class Job(NamedTuple):
    path: Path
    label: str
    features: list[str] | None
    folder: Path


def work(process: int, job: Job) -> None:
    torch.set_num_threads(1)  # the processes share this machine's cores
    mk.set_num_threads(1)
    log = read(job.path, job.label, job.features)
    cut = len(log) - len(log) // 10
    if process < RANKS:
        train(process, log[:cut], job.folder)
    else:
        serve(log[cut:], job.folder)


def report(folder: Path) -> Figure:
    training, serving = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("training", "serving")
    )
    print(f"{'':<9}{'tables':>12}{'held-out loss':>15}")
    for version, loss in enumerate(serving):
        size = sum(file.stat().st_size for file in folder.glob(f"{version}/*.safetensors"))
        print(f"{f'delta {version}' if version else 'base':<9}{size / 1e3:9,.0f} kB{loss:15.4f}")
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(np.arange(DELTAS) + 0.5, training, marker=".", label="Training, between deltas")
    axes.plot(serving, marker="o", label="Served model, on held-out rows")
    axes.set(xlabel="Deltas applied", ylabel="Log loss", xticks=range(DELTAS + 1))
    axes.legend()
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", nargs="?", type=Path, help="a Parquet file; default: a made-up one")
    parser.add_argument("--label", default="clicked", help="0 or 1; default: %(default)s")
    parser.add_argument("--features", nargs="+", metavar="COLUMN", help="default: all the others")
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the published files in")
    parser.add_argument("--plot", type=Path, default="loss.png", help="default: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path, folder = options.log, Path(options.keep or scratch).resolve()
        if path is None:
            pq.write_table(made_up_log(200_000), path := Path(scratch, "log.parquet"))
        try:
            rows, columns = read(path, options.label, options.features).shape
        except (OSError, ValueError, pa.ArrowException) as error:
            parser.exit(2, f"{parser.prog}: cannot use {path}: {error}\n")
        try:
            folder.mkdir(parents=True, exist_ok=options.keep is None)
        except OSError as error:
            parser.exit(2, f"{parser.prog}: cannot make {folder}: {error.strerror}\n")
        print(f"{rows:,} rows with {columns - 1} features; {rows // 10:,} are held out", flush=True)
        job = Job(path, options.label, options.features, folder)
        method = "fork" if sys.platform == "linux" else "spawn"  # a fork need not import again
        try:  # if one process fails, this ends the others
            start_processes(work, (job,), RANKS + 1, start_method=method)
        except ProcessException as error:
            parser.exit(1, f"{parser.prog}: {error}\n")
        figure = report(folder)
    try:
        figure.savefig(options.plot)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: cannot write {options.plot}: {error}\n")
    print(f"The plot is in {options.plot}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
