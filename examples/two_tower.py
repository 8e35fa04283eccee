"""Train a two-tower model on raw ids, evaluate it with top_k, and run it in ONNX Runtime.

The log is your own Parquet or CSV file of who took what, in order of time, or a made-up one. Each
user's last row is held out. Needs torch, pyarrow, matplotlib, tqdm, onnxscript and onnxruntime.
"""

import argparse
import contextlib
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

import mapkit as mk
import mapkit.torch

DIM, BATCH, NEGATIVES, TOP, MOST_EVALUATED = 32, 512, 256, 10, 2000


def made_up_log(rows: int) -> pa.Table:
    """Each user mostly takes items of one of 50 kinds."""
    rng = np.random.default_rng(0)
    user = rng.integers(2000, size=rows)
    kind = np.where(rng.random(rows) < 0.8, user % 50, rng.integers(50, size=rows))
    item = kind * 40 + rng.integers(40, size=rows)
    return pa.table({"user": user * 1_000_000_007, "item": item * 998_244_353})


def read_csv(path: Path, names: list[str]) -> pa.Table:
    """Ids are read as text: as numbers, 007 would equal 7, and long ones would be rounded."""
    with pa.input_stream(path) as file:
        header = file.read(1 << 16).lstrip().partition(b"\n")[0].decode(errors="replace")
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    delimiter = max(",;\t|", key=header.count)
    layout = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    return pyarrow.csv.read_csv(path, parse_options=layout, convert_options=as_text)


def read(path: Path, names: list[str]) -> pa.Table:
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    log = pq.read_table(path) if is_parquet else read_csv(path, names)
    for name in names:
        if name not in log.column_names:
            columns = ", ".join(n if n == n.strip() else repr(n) for n in log.column_names)
            raise ValueError(f"it has no column {name!r}, only {columns}; see --user and --item")
        if log.column_names.count(name) > 1:
            raise ValueError(f"it has several columns named {name!r}")
    complete = log.select(names).drop_null()
    print(f"Read {len(log):,} rows, of which {len(complete):,} have both a user and an item")
    return complete


def as_ids(column: pa.ChunkedArray, saved_as: Path) -> torch.Tensor:
    """ONNX takes only integers, so strings are numbered, by a vocabulary that the server loads."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    with contextlib.suppress(pa.ArrowInvalid):
        if (integers := text.cast(pa.int64())).cast(pa.string()).equals(text):
            return torch.tensor(integers.to_numpy())
    vocabulary = mk.lookup.Vocabulary(str)
    ids = vocabulary.add(text)
    vocabulary.save(saved_as)
    return torch.from_numpy(ids)


class TwoTower(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = torch.nn.Sequential(
            mapkit.torch.Embedding(DIM, init_std=0.1), torch.nn.Linear(DIM, DIM)
        )
        self.items = mapkit.torch.Embedding(DIM, init_std=0.1)

    def forward(self, user: torch.Tensor, item: torch.Tensor) -> torch.Tensor:
        return (self.users(user) * self.items(item)).sum(-1)

    def loss(self, user: torch.Tensor, item: torch.Tensor) -> torch.Tensor:
        """A softmax over the item that was taken and some that are drawn from the table."""
        query, taken = self.users(user), self.items(item)
        drawn = self.items.table.sample(NEGATIVES, seed=int(torch.randint(2**62, ())))
        others = self.items(drawn, admit=False)
        scores = torch.cat([(query * taken).sum(-1, keepdim=True), query @ others.T], dim=1)
        return -scores.log_softmax(1)[:, 0].mean()


@torch.no_grad()
def hit_rate(model: TwoTower, user: torch.Tensor, item: torch.Tensor) -> float:
    best, _ = model.items.table.top_k(model.users(user), min(TOP, len(model.items.table)))
    return float((best == item.numpy()[:, None]).any(axis=1).mean())


def train(user: torch.Tensor, item: torch.Tensor, epochs: int) -> tuple[TwoTower, list[float]]:
    last = mk.lookup.MutableHashTable(mk.int64, mk.int64, -1)
    last[user] = np.arange(len(user))
    held_out = torch.from_numpy(last.export()[1])
    kept = torch.from_numpy(np.setdiff1d(np.arange(len(user)), held_out))
    if not len(kept):
        raise ValueError("no user has more than one row, so there is nothing to train on")
    model, rates, held_out = TwoTower(), [], held_out[:MOST_EVALUATED]
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    with tqdm(total=epochs * len(kept), unit="rows", unit_scale=True, disable=None) as bar:
        for _ in range(epochs):
            for rows in kept[torch.randperm(len(kept))].split(BATCH):
                optimizer.zero_grad()
                model.loss(user[rows], item[rows]).backward()
                optimizer.step()
                bar.update(len(rows))
            rates.append(hit_rate(model, user[held_out], item[held_out]))
            bar.set_postfix(hit_rate=f"{rates[-1]:.3f}")
    return model.eval(), rates


def largest_error_in_onnx(
    model: TwoTower, user: torch.Tensor, item: torch.Tensor, path: Path
) -> float:
    batch = {0: torch.export.Dim("batch")}
    torch.onnx.export(
        mapkit.torch.freeze(model),
        (user[:2].clone(), item[:2].clone()),
        path,
        dynamic_shapes=(batch, batch),
        dynamo=True,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(path)
    (scores,) = session.run(None, {"user": user.numpy(), "item": item.numpy()})
    with torch.no_grad():
        return float(np.abs(scores - model(user, item).numpy()).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", nargs="?", type=Path, help=".parquet or .csv; default: made up")
    parser.add_argument("--user", default="user", help="its column; default: %(default)s")
    parser.add_argument("--item", default="item", help="its column; default: %(default)s")
    parser.add_argument("--epochs", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--out", type=Path, default="two_tower", help="default: %(default)s")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")
    torch.manual_seed(0)
    try:
        names = [options.user, options.item]
        log = made_up_log(100_000) if options.log is None else read(options.log, names)
        options.out.mkdir(parents=True, exist_ok=True)
        user = as_ids(log.column(0), options.out / "users.safetensors")
        item = as_ids(log.column(1), options.out / "items.safetensors")
        model, rates = train(user, item, options.epochs)
    except (OSError, ValueError, pa.ArrowException) as error:
        parser.error(f"cannot use {options.log or options.out}: {error}")
    by_chance = min(1, TOP / len(model.items.table))
    print(f"Hit rate in the top {TOP}: {rates[-1]:.3f}; by chance, {by_chance:.3f}")
    axes = (figure := Figure(layout="constrained")).subplots()
    axes.plot(range(1, len(rates) + 1), rates, marker="o", label="Held-out rows")
    axes.axhline(by_chance, linestyle="--", color="gray", label="By chance")
    axes.set(xlabel="Epoch", ylabel=f"Hit rate in the top {TOP}", xticks=range(1, len(rates) + 1))
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(options.out / "hit_rate.png")
    difference = largest_error_in_onnx(model, user[:1000], item[:1000], options.out / "model.onnx")
    print(f"ONNX Runtime's scores differ by at most {difference:.1e}. All is in {options.out}/")


if __name__ == "__main__":
    main()
