"""Classify texts by their words: a row for each raw word, against hashed buckets of equal memory.

The texts are WordNet's definitions of nouns, whose labels are 26 topics, or those of your own file.
Needs torch, matplotlib and tqdm.
"""

import argparse
import random
import re
import sys
import time
import unicodedata
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from matplotlib.figure import Figure
from tqdm import tqdm

import mapkit as mk
import mapkit.torch

WORDNET = Path("/usr/share/wordnet/data.noun")
DIM, BATCH, RATE, INIT_STD = 32, 256, 0.1, 0.01


class Example(NamedTuple):
    label: str
    words: list[str]


class Batch(NamedTuple):
    texts: list[list[str]]
    labels: torch.Tensor


class Epoch(NamedTuple):
    seconds: float  # of training, so far
    accuracy: float


def tsv_cells(line: str) -> list[str]:
    cells = [cell.strip(' "') for cell in line.rstrip().split("\t")]
    if len(cells) != 2 or not cells[0]:
        raise ValueError("expected a label, one tab and a text")
    return cells


def wordnet_cells(line: str) -> list[str]:
    match = re.fullmatch(r"\d+ (\d+) .*?\|(.*)", line)
    if not match:
        raise ValueError("expected an offset, a label, and a text after a bar")
    return list(match.groups())


def read(path: Path, cells: Callable[[str], list[str]]) -> list[Example]:
    examples = []
    for number, raw in enumerate(path.read_bytes().splitlines(), 1):
        try:
            line = unicodedata.normalize("NFKC", raw.decode("utf-8-sig"))
            is_licence = cells is wordnet_cells and line.startswith("  ")
            if line.strip() and not is_licence:
                label, text = cells(line)
                examples.append(Example(label, re.findall(r"\w+", text.lower())))
        except ValueError as error:
            cause = "not UTF-8; save it as that" if isinstance(error, UnicodeError) else error
            raise ValueError(f"{path}, line {number}: {cause}") from None
    if examples and examples[0].label.lower() == "label":  # a header
        del examples[0]
    count = len({each.label for each in examples})
    if not 2 <= count <= len(examples) / 2:
        raise ValueError(
            f"{path}: expected two or more labels that repeat, in the first column; "
            f"found {count} for {len(examples)} texts"
        )
    return examples


def batches(examples: list[Example], labels: dict[str, int]) -> list[Batch]:
    parts = (examples[start : start + BATCH] for start in range(0, len(examples), BATCH))
    return [
        Batch([each.words for each in part], torch.tensor([labels[each.label] for each in part]))
        for part in parts
    ]


class HashedBag(torch.nn.Module):
    """The usual way: each word is hashed to one of a fixed number of rows."""

    def __init__(self, buckets: int) -> None:
        super().__init__()
        self.bag = torch.nn.EmbeddingBag(buckets, DIM, mode="mean", sparse=True)
        torch.nn.init.normal_(self.bag.weight, std=INIT_STD)

    def forward(self, texts: list[list[str]]) -> torch.Tensor:
        hashes = [zlib.crc32(word.encode()) for words in texts for word in words]
        rows = torch.tensor(hashes, dtype=torch.int64) % self.bag.num_embeddings
        return self.bag(rows, torch.tensor([0, *map(len, texts[:-1])]).cumsum(0))


class Task(NamedTuple):
    training: list[Batch]
    held_out: list[Batch]
    classes: int
    epochs: int

    def train(
        self, name: str, bag: torch.nn.Module, bag_optimizer: torch.optim.Optimizer
    ) -> list[Epoch]:
        torch.manual_seed(0)  # the same head for every bag
        head = torch.nn.Linear(DIM, self.classes)
        model = torch.nn.Sequential(bag, head)
        optimizers = [bag_optimizer, torch.optim.Adagrad(head.parameters(), RATE)]
        history, seconds = [], 0.0
        with tqdm(desc=name, total=self.epochs * len(self.training), unit="batch") as bar:
            for _ in range(self.epochs):
                model.train()
                start = time.perf_counter()
                for texts, labels in self.training:
                    torch.nn.functional.cross_entropy(model(texts), labels).backward()
                    for optimizer in optimizers:
                        optimizer.step()
                        optimizer.zero_grad()
                    bar.update()
                seconds += time.perf_counter() - start
                history.append(Epoch(seconds, self.accuracy(model)))
        return history

    @torch.no_grad()
    def accuracy(self, model: torch.nn.Module) -> float:
        model.eval()  # held-out words get no rows
        hits = [model(texts).argmax(1) == labels for texts, labels in self.held_out]
        return torch.cat(hits).double().mean().item()


def compare(task: Task) -> dict[str, list[Epoch]]:
    words = mapkit.torch.EmbeddingBag(
        DIM, str, optimizer=mk.optimizers.Adagrad(RATE), init_std=INIT_STD, seed=0
    )
    ours = task.train("mapkit", words, mapkit.torch.SparseOptimizer(words))

    # nbytes has the rows, their moments, the words, the index, and the room to grow.
    memory, bucket_bytes = words.table.nbytes, 2 * DIM * 4  # a float32 row and its moments
    buckets = max(1, round(memory / bucket_bytes))
    hashed = HashedBag(buckets)
    with torch.sparse.check_sparse_tensor_invariants(False):  # Adagrad warns unless this is set
        theirs = task.train("hashed", hashed, torch.optim.Adagrad(hashed.parameters(), RATE))

    print(f"{'':<16}{'rows':>9}{'memory':>11}{'accuracy':>10}{'training':>10}")
    for name, rows, size, last in [
        ("mapkit", words.num_embeddings, memory, ours[-1]),
        ("hashed buckets", buckets, buckets * bucket_bytes, theirs[-1]),
    ]:
        print(f"{name:<16}{rows:9,}{size / 1e6:8.2f} MB{last.accuracy:10.2%}{last.seconds:8.1f} s")
    return {"mapkit": ours, "hashed buckets": theirs}


def plot(histories: dict[str, list[Epoch]], path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for name, history in histories.items():
        axes.plot(*zip(*history, strict=True), marker="o", label=name)
    axes.set(xlabel="Seconds of training (a dot for each epoch)", ylabel="Held-out accuracy")
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter("{x:.1%}")
    axes.legend()
    figure.savefig(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("tsv", nargs="?", type=Path, help="UTF-8 lines of label, tab and text")
    source.add_argument("--wordnet", type=Path, default=WORDNET, help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=4, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, default="accuracy.png", help="default: %(default)s")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")
    path = options.tsv or options.wordnet
    try:
        examples = read(path, tsv_cells if options.tsv else wordnet_cells)
    except OSError as error:
        hint = "" if options.tsv else ". Get WordNet with `apt-get install wordnet-base`"
        parser.exit(2, f"{parser.prog}: cannot read {path}: {error.strerror}{hint}\n")
    except ValueError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")

    torch.set_num_threads(1)  # batches this small gain little from more, and stall on a busy host
    mk.set_num_threads(1)
    random.Random(0).shuffle(examples)
    labels = {label: i for i, label in enumerate(sorted({each.label for each in examples}))}
    cut = max(1, len(examples) // 10)
    print(f"{len(examples):,} texts with {len(labels)} labels; {cut:,} are held out")
    training, held_out = batches(examples[cut:], labels), batches(examples[:cut], labels)
    histories = compare(Task(training, held_out, len(labels), options.epochs))
    try:
        plot(histories, options.plot)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: cannot write {options.plot}: {error}\n")
    print(f"The plot is in {options.plot}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
