"""What an embedding needs to run for months: decay, eviction, new bounds, stats and serving."""

import pickle

import numpy as np
import pytest
from common import both_key_dtypes, both_modes, column, whole_state

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam


def step(emb, keys):
    with mk.GradientTape() as tape:
        loss = np.sum((emb(keys) - 1) ** 2)
    emb.apply_gradients(tape.gradient(loss, emb))


def test_decay_keeps_min_count_from_wearing_out():
    days = np.arange(20 * 500).reshape(20, 500)
    worn, kept = (mk.Embedding(1, seed=0, min_count=2, counters=8192) for _ in range(2))
    with pytest.warns(UserWarning, match="nearly full.*decay_counts") as caught:
        for keys in days:
            worn(keys)
    for keys in days:
        kept(keys)
        kept.decay_counts(0.5)
    assert len(caught) == 1 and len(kept) < 50 and len(worn) > 2000


def test_unused_counters_take_no_room(tmp_path):
    emb = mk.Embedding(4, optimizer=SGD(), min_count=3)
    assert emb.nbytes < 10_000
    emb([1, 1, 2])
    emb.save(tmp_path / "rows")
    assert (tmp_path / "rows").stat().st_size < 10_000 > len(pickle.dumps(emb))
    loaded = mk.load(tmp_path / "rows")
    loaded([1, 2])
    assert loaded.contains([1, 2]).tolist() == [True, False]


def test_counts_outlive_a_time_without_min_count():
    emb = mk.Embedding(1, optimizer=SGD(), seed=0, min_count=2, counters=64)
    emb([1])
    emb.set_bounds(min_count=1)
    emb = emb.copy()
    emb.set_bounds(min_count=2)
    emb([1, 2])
    assert emb.contains([1, 2]).tolist() == [True, False]


@both_key_dtypes
@pytest.mark.parametrize("dtype", [mk.float32, mk.float64])
def test_new_bounds_keep_rows_and_moments(key_dtype, dtype):
    emb = mk.Embedding(3, key_dtype, optimizer=Adam(0.1), dtype=dtype)
    twin, keys = emb.copy(), column(key_dtype, range(1000))
    for each in (emb, twin):
        step(each, keys)
    emb.set_bounds(max_size=1000)  # from here on it keeps an order of use
    emb.set_bounds(max_size=600)
    emb.set_bounds(min_count=2)
    for each in (emb, twin):
        step(each, keys[400:])
    assert emb.contains(keys).tolist() == [False] * 400 + [True] * 600
    np.testing.assert_array_equal(emb[keys[400:]], twin[keys[400:]])
    assert "min_count=2, max_size=600" in repr(emb.copy())
    emb.set_bounds(min_count=1, max_size=None)
    emb(keys)
    assert len(emb.copy()) == 1000


@pytest.mark.parametrize("bounds", [{"min_count": 0}, {"max_size": 0}, {"max_size": -1}])
def test_bad_bounds_change_nothing(bounds):
    emb = mk.Embedding(1, optimizer=SGD(), max_size=5)
    before = whole_state(emb)
    with pytest.raises(InvalidArgumentError, match=next(iter(bounds))):
        emb.set_bounds(**bounds)
    assert whole_state(emb) == before


@both_key_dtypes
def test_evict(key_dtype):
    emb, keys = (
        mk.Embedding(2, key_dtype, optimizer=Adam(), track_changes=True),
        column(key_dtype, range(4)),
    )
    for key in (*keys, keys[0]):
        step(emb, [key])
    emb.lookup(keys)
    emb = pickle.loads(pickle.dumps(emb))
    assert emb.evict(unused_for=2).tolist() == keys[1:3]
    assert emb.contains(keys).tolist() == [True, False, False, True]
    assert emb.evict(unused_for=2).tolist() == [] and emb.stats()["evicted"] == 2
    with pytest.raises(FailedPreconditionError, match="track_changes=True"):
        mk.Embedding(2, optimizer=SGD()).evict(unused_for=1)


def test_stats():
    emb = mk.Embedding(1, optimizer=SGD(), min_count=2, max_size=2, padding_key=0)
    emb([1, 1, 2, 0])
    emb([3, 3, 4, 4], row_splits=[0, 4])
    emb.lookup([1, 4])
    assert emb.stats() == {"size": 2, "lookups": 9, "misses": 2, "admitted": 3, "evicted": 1}
    assert emb.stats().misses == 2
    assert emb.copy().stats() == {"size": 2, "lookups": 0, "misses": 0, "admitted": 0, "evicted": 0}


@pytest.mark.parametrize("start", [0, 0.1])
def test_rowwise_adagrad(start):
    rule = Adagrad(0.5, eps=1e-3, rowwise=True, initial_accumulator_value=start)
    emb, random = (
        mk.Embedding(5, optimizer=rule, dtype=mk.float64, seed=0),
        np.random.default_rng(0),
    )
    rows, sums = emb(np.arange(4)).numpy().copy(), np.full((4, 1), float(start))
    for gradient in random.normal(size=(6, 4, 5)):
        emb = emb.copy()
        emb.apply_gradients(mk.SparseGradient(np.arange(4), gradient))
        sums += (gradient**2).mean(axis=1, keepdims=True)
        rows -= 0.5 * gradient / (np.sqrt(sums) + 1e-3)
    np.testing.assert_allclose(emb[np.arange(4)], rows, atol=1e-14)
    assert emb.optimizer == rule and emb._state().arrays["moments"].size == 4
    emb.optimizer = Adagrad()
    assert emb._state().arrays["moments"].tolist() == [[[0] * 5]] * 4


# Serving

ERRORS = {"float32": 0, "float64": 0, "float16": 2**-11, "int8": 1.001 / 254}


@both_key_dtypes
@both_modes
@pytest.mark.parametrize("dtype", ERRORS)
def test_serving(key_dtype, mmap, dtype, tmp_path):
    emb = mk.Embedding(
        13, key_dtype, optimizer=Adam(), init_std=1, seed=0, min_count=2, track_changes=True
    )
    keys = column(key_dtype, range(300))
    emb(keys[1:-1] * 2)
    emb.assign(keys[0], np.zeros(13))
    rows, served = emb[keys], emb.for_serving(dtype)
    assert (abs(served[keys] - rows) <= ERRORS[dtype] * abs(rows).max(axis=1, keepdims=True)).all()
    served.save(tmp_path / "rows")
    loaded = mk.load(tmp_path / "rows", mmap)
    for twin in (served, loaded, loaded.copy(), pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_array_equal(twin[keys], served[keys])
        np.testing.assert_array_equal(twin.export()[1], served[twin.export()[0]])
        bags = twin.lookup(keys, row_splits=[0, 100, 300])
        np.testing.assert_allclose(bags[0], served[keys[:100]].mean(axis=0), atol=1e-6)
        for change in (twin, twin.remove, lambda keys, twin=twin: twin.assign(keys, rows)):
            with pytest.raises(FailedPreconditionError, match="read-only"):
                change(keys)


def test_the_largest_float32_stays_finite_in_int8():
    largest = np.finfo(np.float32).max
    emb = mk.Embedding(2, optimizer=SGD())
    emb.assign(7, [largest, -largest])
    served = emb.for_serving(mk.int8)
    for row in (served[7], served.export()[1][0]):
        np.testing.assert_allclose(row, [largest, -largest], rtol=1e-6)


def test_every_float16_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    emb = mk.Embedding(1, optimizer=SGD())
    finite = halves[np.isfinite(halves)].astype(np.float32)[:, None]
    emb.assign(np.arange(len(finite)), finite)
    np.testing.assert_array_equal(emb.for_serving(mk.float16)[np.arange(len(finite))], finite)


@pytest.mark.parametrize(("dtype", "number"), [(mk.float16, 1e5), (mk.int8, np.nan), (mk.int32, 0)])
def test_what_cannot_be_served_is_refused(dtype, number):
    emb = mk.Embedding(1, optimizer=SGD())
    emb.assign(7, [number])
    with pytest.raises(InvalidArgumentError, match=dtype.name):
        emb.for_serving(dtype)


@pytest.mark.parametrize("settings", [{"eps": None}, {"betas": (0.5, None)}, {"betas": [None, 0]}])
def test_none_is_not_taken_for_a_default_rate(settings):
    with pytest.raises(InvalidArgumentError, match="cannot be None"):
        Adam(**settings)
