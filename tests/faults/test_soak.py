"""A million mixed calls, some of which fail, leave memory and reference counts where they were."""

import gc
import pickle
import random
import sys

import numpy as np
import pytest
from common import IS_SANITIZED

import mapkit as mk
from mapkit import list_ops, map_ops
from mapkit._native.support.memory import allocated_bytes
from mapkit.errors import OpError

CALLS = 50_000 if IS_SANITIZED else 1_000_000


class Workshop:
    """Each method is one call, or a few that belong together."""

    def __init__(self):
        self.ids, self.words = np.arange(8), [f"a word of its own, {n}" for n in range(8)]
        self.x, self.rows = mk.constant([1.0, 2.0]), np.ones((8, 2), np.float32)
        self.numbers = mk.lookup.MutableHashTable(mk.int64, mk.float32, [0, 0])
        self.texts = mk.lookup.MutableHashTable(str, str, "?")
        self.nests = mk.lookup.MutableHashTable(mk.int64, mk.variant, mk.TensorMap())
        self.fixed = mk.lookup.StaticVocabularyTable(dict.fromkeys(self.words[:4], 0), 3)
        self.embedding = mk.Embedding(2, optimizer=mk.optimizers.Adam(), max_size=16)
        self.map = map_ops.tensor_map_insert(mk.TensorMap(), "x", self.x)
        self.list = list_ops.tensor_list_from_tensor(self.rows, [2])
        self.sparse = mk.sparse.SparseTensor([[0, 0], [1, 2]], [1.0, 2.0], [2, 3])

    def often(self):
        return [
            lambda turn: self.numbers.insert(self.ids + turn % 64, self.rows),
            lambda turn: self.numbers.accumulate(self.ids, self.x),
            lambda turn: self.numbers.remove(self.ids + turn % 64),
            lambda turn: self.numbers[self.ids],
            lambda turn: self.texts.insert(self.words, self.words),
            lambda turn: self.texts.remove(self.words),
            lambda turn: self.texts[self.words],
            lambda turn: self.nests.insert(turn % 8, self.map),
            lambda turn: self.nests.lookup(self.ids),
            lambda turn: self.embedding(self.ids + turn),
            lambda turn: map_ops.tensor_map_insert(self.map, turn, self.x),
            lambda turn: map_ops.tensor_map_pop(self.map, "x", mk.float32),
            lambda turn: list_ops.tensor_list_push_back(self.list, self.x),
            lambda turn: list_ops.tensor_list_set_item(self.list, turn % 9, self.x),  # 8 fails
        ]

    def seldom(self):
        return [
            self.train,
            lambda turn: self.fixed[self.words],
            lambda turn: self.numbers[self.words],  # fails
            lambda turn: self.texts[[None, *self.words]],
            lambda turn: self.map[turn],  # fails
            lambda turn: self.sparse[:, 1:],
            lambda turn: self.texts.export(),
            lambda turn: mk.lookup.Vocabulary(str).add(self.words),
            lambda turn: pickle.loads(pickle.dumps([self.numbers, self.map, self.list])),
        ]

    def train(self, turn):
        with mk.GradientTape() as tape:
            tape.watch(self.x)
            x = map_ops.tensor_map_insert(self.map, "x", self.x)["x"]
            loss = self.embedding(self.ids, row_splits=[0, 3, 8]) * x
        self.embedding.apply_gradients(tape.gradient(loss, [self.embedding, self.x])[0])

    def work(self, count):
        calls = random.Random(count).choices(self.often() * 30 + self.seldom(), k=count)
        failing = set()
        for turn, call in enumerate(calls):
            try:
                call(turn)
            except OpError:
                failing.add(call)
        assert len(failing) == 3

    def measure(self):
        """Native bytes, Python's blocks, and references; with the tables in one fixed state."""
        for table in (self.numbers, self.texts, self.nests):
            table.clear()
        shared = [*vars(self).values(), *self.words, mk.int64, mk.float32, mk.string, mk.variant]
        gc.collect()
        counts = [sys.getrefcount(each) for each in shared]
        return allocated_bytes(), counts, sys.getallocatedblocks()


@pytest.mark.slow
def test_nothing_grows():
    workshop = Workshop()
    workshop.work(20_000)
    before = workshop.measure()
    workshop.work(CALLS)
    after = workshop.measure()
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 500  # the rarest call is made over 2,000 times
