"""By default `min_count` counts exactly, tables start apart, and bounds keep their word."""

import pickle
from collections import Counter

import numpy as np
import pytest
from common import both_key_dtypes, column, entries, whole_state

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError


@pytest.mark.parametrize(
    "count", [300_000, *(pytest.param(n * 10**6, marks=pytest.mark.slow) for n in (3, 10))]
)
def test_no_key_that_occurs_once_is_admitted(count):
    emb = mk.Embedding(1, seed=0, min_count=2)
    for start in range(0, count, 100_000):
        emb(np.arange(start, start + 100_000))
    assert len(emb) == 0
    emb(np.arange(0, count, 100))
    assert len(emb) == count // 100


@both_key_dtypes
def test_counts_stay_exact_through_saves_deltas_and_decay(key_dtype, tmp_path):
    random, counts, admitted = np.random.default_rng(0), Counter(), set()
    emb = mk.Embedding(1, key_dtype, seed=0, min_count=4, track_changes=True)
    emb.save(tmp_path / "base")
    replica = mk.load(tmp_path / "base")
    for turn in range(40):
        keys = column(key_dtype, random.integers(3000, size=600))
        emb(keys)
        counts.update(key for key in keys if key not in admitted)
        admitted |= {key for key in keys if counts[key] >= 4}
        assert set(emb.export()[0].tolist()) == admitted
        if turn % 5 == 4:
            emb.decay_counts(factor := [0.5, 0, 0.75, 1][turn // 5 % 4])
            counts = Counter({key: int(count * factor) for key, count in counts.items()})
        if turn % 3 == 0:
            emb.save(tmp_path / "whole")
            emb = mk.load(tmp_path / "whole")
        elif turn % 3 == 1:
            emb.save_delta(tmp_path / str(turn))
            replica.apply_delta(tmp_path / str(turn))
            assert whole_state(replica) == whole_state(emb)
            emb, replica = replica, emb
    assert 500 < len(admitted) < 2500


@pytest.mark.parametrize("kept", [0, 1, 64, 65])
def test_a_save_loads_after_a_decay_has_dropped_counts(kept):
    emb = mk.Embedding(1, seed=0, min_count=3, track_changes=True)
    emb.copy()  # changes are marked from the first snapshot on
    emb(np.r_[:1000, :kept])
    emb.decay_counts(0.5)
    emb = pickle.loads(pickle.dumps(emb))
    emb(np.arange(1000).repeat(2))
    assert sorted(emb.export()[0]) == list(range(kept))


def test_decay_keeps_the_memory_of_the_counts_bounded():
    emb, sizes = mk.Embedding(1, seed=0, min_count=2), []
    for keys in np.arange(100_000).reshape(20, -1):
        emb(keys)
        emb.decay_counts(0.5)
        sizes.append(emb.nbytes)
    assert sizes[-1] <= 2 * sizes[0]


def test_a_key_that_was_assigned_or_evicted_is_readmitted_at_once():
    emb = mk.Embedding(1, min_count=3, max_size=1)
    emb.assign(1, [5])
    for keys in ([2, 2, 2], [1], [2]):
        emb(keys)
        assert emb.export()[0].tolist() == keys[:1]


@pytest.mark.parametrize("counters", [None, 1 << 14])
def test_keys_too_rare_to_be_admitted_need_no_room(counters):
    emb = mk.Embedding(1, seed=0, min_count=3, max_size=2, counters=counters)
    assert not emb(np.arange(9)).numpy().any()
    emb([*range(9), 0, 1])
    before = whole_state(emb)
    with pytest.raises(InvalidArgumentError, match="max_size is 2"):
        emb([0, 1, 2])
    assert whole_state(emb) == before and emb.export()[0].tolist() == [0, 1]


def test_set_bounds_evicts_only_by_an_order_of_use():
    emb = mk.Embedding(1)
    emb([1, 2, 3])
    before = whole_state(emb)
    with pytest.raises(FailedPreconditionError, match="no order of use"):
        emb.set_bounds(min_count=2, max_size=2)
    assert whole_state(emb) == before
    emb.set_bounds(max_size=3)
    emb([1])
    emb.set_bounds(max_size=2)
    assert emb.contains([1, 2, 3]).tolist() == [True, False, True]


def test_tables_start_apart_and_a_copy_starts_alike(tmp_path):
    users, items = mk.Embedding(8), mk.Embedding(8)
    users.save(tmp_path / "users")
    copies = [users.copy(), mk.load(tmp_path / "users"), pickle.loads(pickle.dumps(users))]
    for each in (users, items, *copies):
        each([1, 2])
    assert entries(users) != entries(items)
    assert all(entries(each) == entries(users) for each in copies)


def test_nulls_are_not_counted_as_lookups():
    emb = mk.Embedding(1, str)
    emb(["a", None])
    emb.lookup(["a", None, "b"])
    assert (emb.stats().lookups, emb.stats().misses) == (3, 1)
