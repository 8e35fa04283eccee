"""Admission, eviction, running out of memory, and threads."""

import gc
import itertools
import threading
from collections import Counter, OrderedDict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from common import both_key_dtypes, column, whole_state
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk
from mapkit._native.support.memory import allocated_bytes, fail_allocation
from mapkit._native.table.keyset import keep_hash_bits
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError
from mapkit.optimizers import SGD, Adagrad, Adam


def make(dim=2, key_dtype=mk.int64, optimizer=None, counters=1 << 14, **settings):
    return mk.Embedding(
        dim, key_dtype, optimizer=optimizer or SGD(1.0), seed=0, counters=counters, **settings
    )


class Model:
    """Exact counts, exact order of use, and Adagrad at a rate of 1."""

    def __init__(self, first_rows, min_count, max_size):
        self.first_rows, self.min_count, self.max_size = first_rows, min_count, max_size
        self.entries, self.counts = OrderedDict(), Counter()

    def use(self, key):
        if key not in self.entries:
            self.entries[key] = np.array([self.first_rows[key], [0, 0]])
        self.entries.move_to_end(key)
        return self.entries[key]

    def evict(self):
        while self.max_size and len(self.entries) > self.max_size:
            self.entries.popitem(last=False)

    def lookup(self, keys):
        return np.reshape([self.entries.get(key, [[0, 0]])[0] for key in keys], (-1, 2))

    def rows_needed(self, keys):
        due = self.counts + Counter(keys)
        return sum(key in self.entries or due[key] >= self.min_count for key in set(keys))

    def call(self, keys):
        self.counts.update(key for key in keys if key not in self.entries)
        for key in keys:
            if key in self.entries or self.counts[key] >= self.min_count:
                self.use(key)
        self.evict()
        return self.lookup(keys)

    def assign(self, keys, rows):
        for key, row in zip(keys, rows, strict=True):
            self.use(key)[0] = row
        self.evict()

    def step(self, keys, values):
        for key in set(keys) & self.entries.keys():
            total = sum(value for each, value in zip(keys, values, strict=True) if each == key)
            self.entries[key][1] += total**2
            self.entries[key][0] -= total / (np.sqrt(self.entries[key][1]) + 1e-10)


@both_key_dtypes
@pytest.mark.parametrize(
    ("hash_bits", "counters"), [(64, 1 << 14), (2, 1 << 14), (0, 1 << 14), (2, None)]
)
@pytest.mark.parametrize(("min_count", "max_size"), [(1, 1), (1, 12), (4, None), (3, 12), (2, 70)])
def test_against_a_model(probe, key_dtype, hash_bits, counters, min_count, max_size):
    random, everyone = np.random.default_rng([hash_bits, min_count]), column(key_dtype, range(150))
    first_rows = make(2, key_dtype, dtype=mk.float64)(everyone).numpy()
    model = Model(dict(zip(everyone, first_rows, strict=True)), min_count, max_size)
    keep_hash_bits(hash_bits)
    bounds = {"min_count": min_count, "max_size": max_size}
    emb = make(2, key_dtype, Adagrad(1), counters, dtype=mk.float64, **bounds)
    for action in random.choice(["call", "call", "bag", "lookup", "step", "assign", "remove"], 150):
        count = random.integers(2 if max_size == 1 else 17)
        keys = column(key_dtype, (150 * random.random(count) ** 2).astype(int))
        values = random.normal(size=(count, 2))
        needed = len(set(keys)) if action == "assign" else model.rows_needed(keys)
        if action in ("call", "bag", "assign") and needed > (max_size or count):
            with pytest.raises(InvalidArgumentError, match="max_size"):
                emb.assign(keys, values) if action == "assign" else emb(keys)
        elif action == "call":
            assert_allclose(emb(keys).numpy(), model.call(keys), atol=1e-12)
        elif action == "bag":
            bag = emb(keys, row_splits=[0, count], mode="sum").numpy()[0]
            assert_allclose(bag, model.call(keys).sum(axis=0), atol=1e-12)
        elif action == "lookup":
            assert_allclose(emb.lookup(keys), model.lookup(keys), atol=1e-12)
        elif action == "step":
            emb.apply_gradients(mk.SparseGradient(keys, values))
            model.step(keys, values)
        elif action == "assign":  # keys that are far from admission have a test of their own
            keys = [key for key in keys if model.counts[key] >= min_count - 1]
            emb.assign(keys, values[: len(keys)])
            model.assign(keys, values[: len(keys)])
        else:
            emb.remove(keys[:4])
            for key in keys[:4]:
                model.entries.pop(key, None)
        assert sorted(emb.export()[0].tolist()) == sorted(model.entries)
    assert_allclose(emb[everyone], model.lookup(everyone), atol=1e-12)


@both_key_dtypes
def test_large_batches_evict_in_exact_order(key_dtype):
    mk.set_num_threads(4)
    random, emb, order = np.random.default_rng(0), make(1, key_dtype, max_size=9000), {}
    for _ in range(5):
        keys = column(key_dtype, random.integers(15_000, size=10_000))
        emb(keys)
        order = dict.fromkeys([*reversed(keys), *list(order)[:9000]])
        assert set(emb.export()[0].tolist()) == set(list(order)[:9000])


@both_key_dtypes
@pytest.mark.parametrize("counters", [1, 7, 300, 1 << 16])
@pytest.mark.filterwarnings("ignore:The counters .* are nearly full")
def test_admission_is_never_late(key_dtype, counters):
    random, seen, early = np.random.default_rng(0), Counter(), set()
    emb = make(1, key_dtype, min_count=4, counters=counters, max_size=50)
    for _ in range(60):
        keys = column(key_dtype, random.integers(500, size=40))
        seen.update(keys)
        has_row, is_due = emb(keys).numpy()[:, 0] != 0, np.array([seen[key] >= 4 for key in keys])
        assert has_row[is_due].all()
        assert_array_equal(emb.contains(keys), has_row)
        early.update(itertools.compress(keys, has_row & ~is_due))
    assert counters < 1 << 16 or not early


def test_admission_is_not_late_for_a_key_that_was_assigned():
    emb = make(min_count=3, max_size=1)
    emb.assign(1, [5, 5])
    emb([1] * 10)
    emb([2] * 3)
    emb([1])
    assert 1 in emb


def test_the_largest_min_count():
    emb = make(1, min_count=65_535, counters=4)
    assert not emb(np.zeros(65_534, np.int64)).numpy().any()
    assert emb(np.zeros(9, np.int64)).numpy().all()


def test_only_a_call_counts():
    emb = make(min_count=2)
    emb.lookup([1, 1]), emb.contains([1, 1]), emb.lookup([1, 1], row_splits=[0, 2])
    with mk.GradientTape() as tape:
        weights = mk.constant(np.float32([1]))
        tape.watch(weights)
        bag = emb([1], row_splits=[0, 1], weights=weights)
    emb.apply_gradients(tape.gradient(bag, emb))
    assert len(emb) == 0
    assert_array_equal(emb(1).numpy(), make()(1).numpy())


@both_key_dtypes
@pytest.mark.parametrize("event", ["eviction", "removal"])
@pytest.mark.parametrize("when", ["before the gradient", "before the step"])
def test_a_gradient_never_lands_on_another_row(key_dtype, event, when):
    emb, keys = make(1, key_dtype, init_std=0, max_size=4), column(key_dtype, range(6))
    with mk.GradientTape() as tape:
        loss = np.sum(emb(keys[:4]) * np.float32([[1], [2], [3], [4]]))
    gradient = tape.gradient(loss, emb) if when == "before the step" else None
    if event == "removal":
        emb.remove(keys[:2])
    else:  # only a gradient that was made by hand holds no rows
        with pytest.raises(FailedPreconditionError, match="max_size is 4"):
            emb(keys[4:])
        gradient = gradient or tape.gradient(loss, emb)
        gradient = mk.SparseGradient(gradient.keys, gradient.values)
        del tape, loss
    emb(keys[4:])
    emb.apply_gradients(gradient or tape.gradient(loss, emb))
    assert emb.contains(keys).tolist() == [False] * 2 + [True] * 4
    assert emb[keys].ravel().tolist() == [0, 0, -3, -4, 0, 0]


@both_key_dtypes
@pytest.mark.parametrize("min_count", [1, 2])
@pytest.mark.filterwarnings("ignore:The counters .* are nearly full")
def test_churn_keeps_memory_bounded(key_dtype, min_count):
    gc.collect()
    before = allocated_bytes()
    emb = make(8, key_dtype, Adam(), counters=1000, min_count=min_count, max_size=100)
    for turn in range(300):
        keys = column(key_dtype, 10**15 + 80 * turn + np.arange(80).repeat(2))
        with mk.GradientTape() as tape:
            rows = emb(keys)
        emb.apply_gradients(tape.gradient(rows, emb))
        assert len(emb) <= 100 and emb.nbytes <= allocated_bytes() - before < 200_000


@pytest.mark.parametrize("min_count", [1, 2])
def test_a_long_batch_of_few_keys_leaves_no_room_behind(min_count):
    emb = make(64, optimizer=Adam(), min_count=min_count, max_size=10)
    emb(np.arange(100_000) % 10, row_splits=[0, 100_000])
    assert len(emb) == 10 and emb.nbytes < 5_000_000


def taped_bags(emb, keys):
    weights = mk.constant(np.ones(len(keys), np.float32))
    with mk.GradientTape() as tape:
        tape.watch(weights)
        return tape, emb(keys, row_splits=[0, 9, len(keys)], weights=weights), weights


def call_during_a_save(emb, keys):
    snapshot = emb.__reduce__()
    emb(keys)
    del snapshot


CALLS = {
    "call": lambda emb, keys: emb(keys),
    "bags": lambda emb, keys: emb(keys, row_splits=[0, 9, len(keys)]),
    "bags with watched weights": taped_bags,
    "call during a save": call_during_a_save,
    "lookup": lambda emb, keys: emb.lookup([None, *keys], row_splits=[0, len(keys) + 1]),
    "assign": lambda emb, keys: emb.assign(keys, np.ones((len(keys), 2))),
    "step": lambda emb, keys: emb.apply_gradients(mk.SparseGradient(keys, np.ones((len(keys), 2)))),
    "remove": lambda emb, keys: emb.remove(keys),
    "export": lambda emb, keys: emb.export(),
    "copy": lambda emb, keys: emb.copy(),
}


def failures(prepare, call, lasting, may_not_allocate=False, arrays=False):
    """Fails each allocation in turn, on a new subject each time. Yields it, and if it raised."""
    gc.collect()
    held = allocated_bytes()
    for after in itertools.count():
        subject, has_raised = prepare(), False
        fail_allocation(after, lasting, arrays)
        try:
            call(subject)
        except ResourceExhaustedError:
            has_raised = True
        finally:
            fail_allocation(None)
        yield subject, has_raised
        if not has_raised:
            break
    assert after > 0 or may_not_allocate, "the call allocated nothing"
    del subject
    yield None, False  # so that the caller lets go of the last one
    if allocated_bytes() != held:
        gc.collect()
    assert allocated_bytes() == held


@both_key_dtypes
@pytest.mark.parametrize(("min_count", "lasting"), [(1, False), (2, True)])
@pytest.mark.parametrize("name", CALLS)
def test_running_out_of_memory_changes_nothing(key_dtype, min_count, lasting, name):
    old, keys = column(key_dtype, range(300)), column(key_dtype, range(200, 1500)) * 2

    def prepare():
        emb = make(2, key_dtype, Adam(), min_count=min_count, max_size=1400)
        emb(old * 2)
        return emb

    def call(emb):
        CALLS[name](emb, keys)

    expected = prepare()
    before, _, after = whole_state(expected), call(expected), whole_state(expected)
    arrays = name == "lookup"  # with integer keys, it allocates nothing else
    for emb, has_raised in failures(prepare, call, lasting, name in ("remove", "export"), arrays):
        if has_raised:
            is_unchanged = whole_state(emb) == before
            assert is_unchanged
            call(emb)
        assert emb is None or whole_state(emb) == after


@both_key_dtypes
def test_running_out_of_memory_in_a_creation_or_a_gradient(key_dtype):
    emb, keys = make(2, key_dtype), column(key_dtype, range(50))
    emb(keys)

    def differentiate(_):
        tape, bags, weights = taped_bags(emb, keys)
        with tape:
            rows = emb(keys)
        assert len(tape.gradient([bags, rows], [emb, weights])[0].keys) == 50

    for call in (lambda _: make(2, key_dtype, min_count=2), differentiate):
        list(failures(lambda: None, call, False))


@both_key_dtypes
def test_readers_steppers_and_a_saver_share_an_embedding(key_dtype, tmp_path):
    """Every step moves all the steady rows alike, so a torn read or save shows."""
    emb, steady = make(16, key_dtype, init_std=0, max_size=1500), column(key_dtype, range(600))
    done, path = threading.Event(), tmp_path / "embedding.safetensors"
    emb(steady)

    def train(worker):
        for turn in range(60):
            passing = column(key_dtype, 1000 + 50 * (2 * turn + worker) + np.arange(50))
            with mk.GradientTape() as tape:
                loss = np.sum(emb(steady + passing)[:600])
            emb.apply_gradients(tape.gradient(loss, emb))

    def read():
        while not done.is_set():
            assert np.ptp(emb.lookup(steady)) == 0 and len(emb) <= 1500

    def save():
        while not done.is_set():
            emb.save(path)
            loaded = mk.load(path)
            assert (loaded[steady] == -whole_state(loaded)[0]["steps"]).all()
            assert_array_equal(mk.load(path, mmap=True)[steady], loaded[steady])

    with ThreadPoolExecutor(4) as pool:
        others = [pool.submit(read), pool.submit(save)]
        try:
            list(pool.map(train, range(2)))
        finally:
            done.set()
        for each in others:
            each.result()
    assert (emb[steady] == -120).all() and emb.export()[1].sum() == -120 * 600 * 16
