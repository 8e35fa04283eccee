"""Large writes give what one thread would, on any number of threads."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from common import entries
from numpy.testing import assert_array_equal
from threads import repeating

import mapkit as mk
from mapkit._native.support.memory import allocated_bytes, fail_allocation
from mapkit._native.support.threads import split_seconds
from mapkit._native.table.keyset import KeySet, keep_hash_bits
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable, Vocabulary

cases = pytest.mark.parametrize
rng = np.random.default_rng(0)
NUMBERS = {
    "all new": rng.permutation(300_000),
    "half new": rng.integers(200_000, size=400_000),
    "runs": np.repeat(rng.permutation(100_000), 3),
    "one new key, late": np.r_[:100_000, :100_000, [-7] * 100_000],
    "few": rng.integers(100, size=200_000),
}


@pytest.fixture(params=[1, 2, 7])
def threads(request):
    mk.set_num_threads(request.param)


def words(numbers):
    """Some have their bytes for a code, and some a digest."""
    return pa.array(numbers * 1009).cast(pa.string())


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, str])
def test_a_batch_of_mostly_known_keys_is_numbered_by_first_sight(dtype, threads):
    """New keys are rare, then common, and then rare again."""
    rng = np.random.default_rng(0)
    parts = rng.zipf(1.6, 200_000) % 10**6, rng.integers(10**6, size=30_000), rng.zipf(1.6, 99_999)
    keys = (np.concatenate(parts) % 10**6 * 1009).astype(dtype)
    ids, distinct = pd.factorize(keys)
    mk.set_num_threads(threads)
    np.testing.assert_array_equal(Vocabulary(dtype).add(keys), ids)
    (counts := MutableHashTable(dtype, mk.int64, 0)).accumulate(keys, 1)
    assert entries(counts) == [distinct.tolist(), np.bincount(ids).tolist()]


@cases("numbers", NUMBERS.values(), ids=NUMBERS)
@cases("make", [lambda n: n << 30, np.int32, words], ids=["int64", "int32", "str"])
def test_ids_and_counts(threads, numbers, make):
    ids, distinct = pd.factorize(numbers)
    keys = make(numbers)
    dtype = getattr(keys, "dtype", str)
    vocabulary, counts = Vocabulary(dtype), MutableHashTable(dtype, mk.int32, 5)
    assert_array_equal(vocabulary.add(keys), ids)
    assert_array_equal(vocabulary[keys], ids)
    assert_array_equal(vocabulary.keys(), make(distinct))
    for _ in range(2):
        counts.accumulate(keys, -3)
    assert_array_equal(counts[make(distinct)], 5 - 6 * np.bincount(ids))
    counts.remove(keys)  # which needs every count of passed buckets to be right
    assert len(counts) == 0


def test_vector_keys(threads):
    numbers = NUMBERS["half new"]
    table = MutableHashTable(mk.int32, mk.int64, 0, key_shape=(3,))
    keys = np.stack([numbers, numbers % 7, -numbers], 1).astype(np.int32)
    table.accumulate(keys, 1)
    assert_array_equal(table.export()[1], np.bincount(pd.factorize(numbers)[0]))


def test_keys_come_back_among_the_gaps_of_removals(threads):
    keys = NUMBERS["all new"]
    table = MutableHashTable(mk.int64, mk.int64, 0)
    table.accumulate(keys, 1)
    table.remove(keys[::2])
    table.accumulate(keys, 1)
    assert len(table) == len(keys)
    assert_array_equal(table[keys], 1 + np.arange(len(keys)) % 2)


@cases("bits", [22, 30])
def test_keys_that_share_a_digest(threads, bits):
    keep_hash_bits(bits)
    numbers = NUMBERS["half new"] + 10**6
    vocabulary = Vocabulary(str)
    assert_array_equal(vocabulary.add(words(numbers)), ids := pd.factorize(numbers)[0])
    assert_array_equal(vocabulary[words(numbers)], ids)


@cases("shape", [(), (9,)])
def test_the_last_value_wins(threads, shape):
    keys = NUMBERS["half new"]
    values = np.arange(keys.size * np.prod(shape, dtype=int)).reshape(-1, *shape)
    table = MutableHashTable(mk.int64, mk.int64, np.zeros(shape, int))
    table.insert(keys, values)
    distinct, from_end = np.unique(keys[::-1], return_index=True)
    assert_array_equal(table[distinct], values[::-1][from_end])


@cases("op", ["add", "min", "max"])
@cases(
    ("dtype", "shape"),
    [(np.float16, ()), (np.float32, ()), (np.float32, (8,)), (np.float64, ()), (np.int16, (3,))],
)
def test_reductions_keep_the_batchs_order(threads, op, dtype, shape):
    ids, keys = pd.factorize(np.random.default_rng(1).integers(20_001, size=150_000))
    deltas = np.random.default_rng(2).normal(0, 99, (len(ids), *shape)).astype(dtype)
    expected = np.full((len(keys), *shape), {"add": 0.0, "min": np.inf, "max": -np.inf}[op])
    {"add": np.add, "min": np.minimum, "max": np.maximum}[op].at(expected, ids, deltas)
    table = MutableHashTable(mk.int64, dtype, np.zeros(shape, dtype))
    table.accumulate(keys[ids], deltas, op=op)
    assert_array_equal(table.export()[1], expected.astype(dtype))


@cases("dtype", [np.int32, np.int64, np.uint32, np.uint64])
@cases("is_shared", [True, False], ids=["one delta", "a delta each"])
@cases("is_new", [True, False], ids=["a new key", "an old key"])
def test_an_overflow_changes_nothing(threads, dtype, is_shared, is_new):
    most, keys = np.iinfo(dtype).max, np.r_[:150_000, 7, 7]
    table = MutableHashTable(mk.int64, dtype, dtype(most - 2))
    table.insert([1, 2], [0, 1])
    if not is_new:
        table.insert([7], [most - 2])
    before = entries(table)
    with pytest.raises(InvalidArgumentError, match=str(most)):
        table.accumulate(keys, 1 if is_shared else np.ones(len(keys), dtype))
    assert entries(table) == before
    table.accumulate(keys[:-1], 1)
    assert table[[1, 7, 8]].tolist() == [1, most, most - 1]


@cases(
    "values", [lambda n: n + 5, lambda n: 9 - 3 * n, lambda n: n << 40], ids=["ids", "near", "far"]
)
def test_builds(threads, values):
    keys = NUMBERS["all new"]
    values = values(np.arange(len(keys)))
    table = StaticHashTable(KeyValueTensorInitializer(keys, values), -1)
    for each in (table, pickle.loads(pickle.dumps(table))):
        assert_array_equal(each[np.r_[keys, -1]], np.r_[values, -1])
        assert_array_equal(each.export(), [keys, values])
    with pytest.raises(FailedPreconditionError):
        StaticHashTable(KeyValueTensorInitializer(np.r_[keys[:-1], keys[0]], values), -1)


def test_admission(threads):
    keys = NUMBERS["half new"]
    whole, pieces = mk.Embedding(2, seed=1), mk.Embedding(2, seed=1)
    whole(keys)
    for piece in np.array_split(keys, 100):
        pieces(piece)
    for found, expected in zip(whole.export(), pieces.export(), strict=True):
        assert_array_equal(found, expected)


def test_writes_are_split():
    mk.set_num_threads(2)
    before = split_seconds()
    Vocabulary(mk.int64).add(NUMBERS["few"])
    assert split_seconds() > before


@cases("is_lasting", [False, True])
@cases("make", [np.int64, words], ids=["int64", "str"])
def test_a_failed_allocation_changes_nothing(make, is_lasting):
    mk.set_num_threads(4)
    numbers, deltas = NUMBERS["half new"][:150_000], np.ones(150_000, np.float32)
    keys, counts = make(numbers), np.bincount(numbers)[numbers] + (numbers < 3)
    for dtype, delta in [(mk.int64, 1), (mk.float32, deltas)]:
        for after in itertools.count():
            before = allocated_bytes()
            table = MutableHashTable(getattr(keys, "dtype", str), dtype, 0)
            table.accumulate(make(np.arange(3)), 1)
            fail_allocation(after, is_lasting)
            try:
                table.accumulate(keys, delta)
                expected = counts
            except ResourceExhaustedError:
                expected = numbers < 3
                assert len(table) == 3
            finally:
                has_failed = fail_allocation(None)
            assert_array_equal(table[keys], expected)
            del table
            assert allocated_bytes() <= before
            if not has_failed:
                break


@cases("key_bytes", [8, 16])
def test_keys_that_change_during_the_call_are_stored_once_each(key_bytes):
    mk.set_num_threads(3)
    keys, flips = NUMBERS["half new"].repeat(key_bytes // 8), 0x5555
    with repeating(lambda _: np.bitwise_xor(keys, flips, out=keys)):
        for _ in range(5):
            (store := KeySet(key_bytes)).add(keys)
            stored = store.export()[0]
            assert_array_equal(store.find_rows(stored, np.array(-1)), np.arange(len(store)))
