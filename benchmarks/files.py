"""Files in the temporary folder, read from the page cache. The saved table maps 5M ten-byte keys to
int64. Both saves end with an fsync, and mapkit's load compares every checksum.
"""

import csv
import os
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race
from benchmarks.workloads import MISSING, random_words

ROUNDS = 5


def read_text(folder: Path) -> Row:
    words, path = random_words(1_000_000), folder / "vocab.txt"
    path.write_text("\n".join(words) + "\n")

    def ours() -> mk.lookup.StaticHashTable:
        lines = mk.lookup.TextFileInitializer(path, str, -2, mk.int64, -1)
        return mk.lookup.StaticHashTable(lines, MISSING)

    def theirs() -> tf.Tensor:  # the class would give every round the same, shared table
        table = tf.raw_ops.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int64)
        tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=str(path), key_index=-2, value_index=-1
        )
        return table

    def find(table: tf.Tensor) -> list[tf.Tensor]:
        default = tf.constant(MISSING, tf.int64)
        return [tf.raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value=default)]

    contenders = {
        MAPKIT: Contender(ours, lambda table: [table[words]]),
        "TensorFlow": Contender(theirs, find),
    }
    return speedup("Load a text file of 1M lines", race(contenders, ROUNDS), ["TensorFlow"], 3)


def read_vectors(folder: Path) -> Row:
    words, path = random_words(100_000), folder / "vectors.txt"
    rows = np.random.default_rng(0).normal(0, 0.4, (len(words), 100)).tolist()
    line = "%s" + " %.5f" * 100 + "\n"
    path.write_text("".join(line % (word, *row) for word, row in zip(words, rows, strict=True)))

    def theirs() -> pd.DataFrame:
        as_written = {"header": None, "quoting": csv.QUOTE_NONE, "na_filter": False}
        return pd.read_csv(path, sep=" ", index_col=0, **as_written)

    contenders = {
        MAPKIT: Contender(lambda: mk.lookup.read_vectors(path), lambda table: table.export()),
        "pandas": Contender(theirs, lambda frame: [frame.index, frame.to_numpy(np.float32)]),
    }
    return speedup(
        "Read 100,000 word vectors of 100 floats", race(contenders, ROUNDS), ["pandas"], 1
    )


def save_and_load(folder: Path) -> Iterator[Row]:
    words = random_words(5_000_000, range(10, 11))
    plain = dict(zip(words, range(len(words)), strict=True))
    table = mk.lookup.StaticHashTable(plain, MISSING)
    saved, pickled = folder / "table.safetensors", folder / "dict.pickle"

    def ours() -> mk.lookup.StaticHashTable:
        table.save(saved)
        return mk.load(saved)

    def theirs() -> dict[str, int]:
        with pickled.open("wb") as file:
            pickle.dump(plain, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
            os.fsync(file.fileno())
        with pickled.open("rb") as file:
            return pickle.load(file)

    contenders = {
        MAPKIT: Contender(ours, lambda loaded: [loaded[words]]),
        "pickle": Contender(theirs, lambda loaded: [np.fromiter(map(loaded.get, words), np.int64)]),
    }
    yield speedup("Save, then load", race(contenders, ROUNDS), ["pickle"], 10)
    for work, verify, at_least in [("Verify it, map", True, None), ("Map", False, 20)]:
        contenders = {
            MAPKIT: Contender(lambda v=verify: mk.load(saved, mmap=True, verify=v)[words[-1]]),
            "without mmap": Contender(lambda: mk.load(saved)[words[-1]]),
        }
        times = race(contenders, ROUNDS)
        yield speedup(f"{work} it and find one key", times, ["without mmap"], at_least)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield read_text(Path(folder))
        yield read_vectors(Path(folder))
        yield from save_and_load(Path(folder))
