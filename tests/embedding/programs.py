"""Seeded programs on embeddings, and all that they show. `python programs.py FILE` records them.

tests/saved/0.2.0/programs.json is what 0.2.0 gave. They use only what that release has, and avoid
what has changed on purpose since.
"""

import hashlib
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import safetensors.numpy

import mapkit as mk

RULES = [
    lambda: mk.optimizers.SGD(0.1),
    lambda: mk.optimizers.Adagrad(0.1, initial_accumulator_value=0.1),
    lambda: mk.optimizers.Adagrad(0.1, rowwise=True),
    lambda: mk.optimizers.Adam(0.1, 0.01),
]
SEEDS = range(48)


class Program:
    def __init__(self, seed):
        self.random, self.shown = np.random.default_rng(seed), []
        self.key_dtype = self.pick(mk.int64, mk.int16, str)
        self.settings = {
            "optimizer": RULES[seed % 4](),
            "init_std": 1,
            "seed": seed,
            "min_count": self.pick(1, 1, 2, 3),
            "max_size": self.pick(None, 26),
            "counters": 512,
            "padding_key": self.pick(None, *self.as_keys([0])),
            "track_changes": self.pick(False, True),
        }

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def as_keys(self, numbers):
        return [str(n) * (1 + n % 3) if self.key_dtype is str else int(n) for n in numbers]

    def keys(self, count, odd=()):
        keys = self.as_keys(self.random.integers(40, size=count))
        return [self.pick(*odd) if odd and self.random.random() < 0.2 else key for key in keys]

    def splits(self, count):
        return [0, *np.sort(self.random.integers(count + 1, size=3)).tolist(), count]

    def show(self, *values):
        for value in values:
            array = np.asarray(value)
            array = array + 0 if array.dtype.kind == "f" else array  # which drops the sign of zero
            self.shown.append((array.shape, array.tolist()))

    def attempt(self, call, *arguments, **options):
        try:
            call(*arguments, **options)
        except mk.errors.OpError as error:
            self.show(f"{type(error).__name__}: {error}")

    def end(self, table):
        with tempfile.TemporaryDirectory() as folder:
            table.save(path := Path(folder, "saved"))
            saved = safetensors.numpy.load_file(path)
        self.show(*table.export(), saved["values"], saved["moments"], saved["recency"])
        self.show(*(table.stats()[name] for name in ("size", "admitted", "evicted")))
        return hashlib.sha256(repr(self.shown).encode()).hexdigest()[:16]


def on_a_tape(seed):
    p = Program(seed)
    emb = mk.Embedding(3, p.key_dtype, dtype=p.pick(mk.float32, mk.float64), **p.settings)
    too_large = (None, 2**20) if p.key_dtype is mk.int16 else (None,)
    for turn in range(12):
        weights, mode = mk.constant(p.random.random(9), emb.dtype), p.pick("sum", "mean", "sqrtn")
        with mk.GradientTape() as tape:
            tape.watch(weights)
            rows = emb([p.keys(2, [None]), p.keys(2)])
            bags = emb(p.keys(9, [None]), row_splits=p.splits(9), mode=mode, weights=weights)
            loss = np.sum(rows * rows) + np.sum(bags * bags)
        gradient, of_weights = tape.gradient(loss, [emb, weights])
        p.show(rows, bags, gradient.keys, gradient.values, of_weights)
        emb.apply_gradients(gradient)
        if turn == 0:  # before any lookup of a null, which is no longer counted
            p.show(emb.stats()["lookups"], emb.stats()["misses"])
        p.show(emb.lookup(p.keys(5, too_large)))
        p.show(emb.lookup(p.keys(7, too_large), row_splits=p.splits(7), mode=mode))
        p.attempt(emb, p.keys(4), row_splits=p.pick([0, 3], [0, 3, 2, 4], [1, 4]))
        p.attempt(emb, p.keys(2, [None]), row_splits=[0, 2], weights=[1.0, 2, 3])
        p.attempt(emb.assign, p.keys(2), p.random.random((2, p.pick(2, 3, 3))))
        emb.remove(p.keys(1))
        emb.decay_counts(p.pick(1, 1, 0.5))
        if p.settings["track_changes"]:
            p.show(emb.evict(unused_for=5))
    return p.end(emb)


def in_pytorch(seed):
    import torch

    p = Program(seed)
    table = mk.Embedding(3, p.key_dtype, **p.settings)
    mode = p.pick("sum", "mean", "sqrtn")
    bag, rows = (
        mk.torch.EmbeddingBag.from_table(table, mode=mode),
        mk.torch.Embedding.from_table(table),
    )
    features = mk.torch.EmbeddingCollection({"a": table, "b": table}, mode=mode)
    optimizer = mk.torch.SparseOptimizer(torch.nn.ModuleList([bag, rows, features]))
    for turn in range(12):
        weights = torch.tensor(p.random.random(9), dtype=torch.float32, requires_grad=True)
        if turn % 3 == 0:
            found = bag(p.keys(9, [None]), p.splits(9)[:-1], weights)
        elif turn % 3 == 1:
            found = rows([p.keys(2, [None]), p.keys(2)])
        else:
            found = features({"a": p.keys(2, [None]), "b": [p.keys(3, [None]), p.keys(1)]})
        found.backward(found.detach())
        optimizer.step()
        p.show(found.detach(), [] if weights.grad is None else weights.grad)
        p.show(table.stats()["lookups"], table.stats()["misses"])
        p.attempt(bag, p.keys(4), p.pick([1], [0, 5]))
    return p.end(table)


PROGRAMS = {"on_a_tape": on_a_tape, "in_pytorch": in_pytorch}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record = {name: list(map(program, SEEDS)) for name, program in PROGRAMS.items()}
    Path(sys.argv[1]).write_text(json.dumps(record, indent=1) + "\n")
