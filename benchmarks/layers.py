"""Keras's layers on 100,000 texts of 4 to 16 words, drawn by Zipf's law from 50,000, with capitals
and punctuation. `adapt` keeps 20,000 tokens. multi_hot looks up 100,000 rows of 10 such words. Each
library gets its own tensor of strings.
"""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.timing import Contender, race

ROWS, WORDS, KEPT = 100_000, 50_000, 20_000
KERAS = "Keras"


def drawn_words(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every word, and `count` draws of them."""
    rng = np.random.default_rng(0)
    letters = rng.integers(97, 123, (WORDS, 10), np.uint8)
    lengths = rng.integers(3, 11, WORDS)
    spelt = (row[:n].tobytes().decode() for row, n in zip(letters, lengths, strict=True))
    words = np.array(list(dict.fromkeys(spelt)), object)
    odds = 1 / np.arange(1, len(words) + 1)
    return words, rng.choice(words, count, p=odds / odds.sum())


def text() -> Iterator[Row]:
    rows = drawn_words(16 * ROWS)[1].reshape(ROWS, 16).tolist()
    texts = [" ".join(row[: 4 + n % 13]).capitalize() + "!" for n, row in enumerate(rows)]
    layers = {
        MAPKIT: mk.preprocessing.TextVectorization(KEPT),
        KERAS: keras.layers.TextVectorization(KEPT),
    }
    given = {MAPKIT: mk.constant(texts), KERAS: tf.constant(texts)}

    def adapting(name: str) -> Contender:
        layer = layers[name]
        return Contender(lambda: layer.adapt(given[name]), lambda _: [layer.get_vocabulary()])

    def calling(name: str, inputs: Any) -> Contender:
        return Contender(lambda: layers[name](inputs))

    yield speedup("TextVectorization.adapt", race({n: adapting(n) for n in layers}, 5), None, 10)
    calls = {name: calling(name, given[name]) for name in layers}
    yield speedup("TextVectorization, a call", race(calls, 5), None, 3)


def multi_hot() -> Row:
    words, drawn = drawn_words(10 * ROWS)
    rows = drawn.reshape(ROWS, 10)
    arguments = {"vocabulary": words[:KEPT].tolist(), "output_mode": "multi_hot", "sparse": True}

    def calling(layers: Any, inputs: Any) -> Contender:
        layer = layers.StringLookup(**arguments)
        return Contender(lambda: layer(inputs), lambda found: [found.indices, found.values])

    contenders = {
        MAPKIT: calling(mk.preprocessing, mk.constant(rows)),
        KERAS: calling(keras.layers, tf.constant(rows)),
    }
    return speedup("StringLookup, sparse multi_hot", race(contenders, 5), None, 3)


def run() -> Iterator[Row]:
    yield from text()
    yield multi_hot()
