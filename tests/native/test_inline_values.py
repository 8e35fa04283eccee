"""A static table may keep its values in its index. Nothing but its speed may show that."""

import pickle

import numpy as np
import pytest

import mapkit as mk
from mapkit._native.table.keyset import keep_hash_bits
from mapkit.lookup import KeyValueTensorInitializer, StaticHashTable

COUNT = 1500
RISING = np.arange(COUNT)
MIXED = np.random.default_rng(0).permutation(COUNT)


def spanning(lowest, span, dtype=np.int64):
    return np.array([lowest + span, lowest, *[lowest + 1] * (COUNT - 2)], dtype)


VALUES = {  # and whether the index holds them, for keys that are words and for others
    "rows": (RISING, True, True),
    "rows from an offset": (RISING - 700, True, True),
    "rows that wrap round": (RISING + np.int64(2**63 - 9), True, True),
    "mixed ids": (MIXED - 1, True, False),
    "one value": (np.full(COUNT, 2**40), True, False),
    "the widest span": (spanning(-(2**63), 2**32 - 2), True, False),
    "one wider": (spanning(5, 2**32 - 1), False, False),
    "all of int64": (spanning(-(2**63), 2**64 - 1), False, False),
    "all of int32": (spanning(-(2**31), 2**32 - 1, np.int32), False, False),
    "high uint64": (spanning(2**64 - 100, 99, np.uint64), True, False),
    "uint8": (MIXED.astype(np.uint8), True, False),
    "int16": (MIXED.astype(np.int16) - 999, True, False),
    "bool": (MIXED % 3 == 0, True, False),
    "float32": ((MIXED - 700).astype(np.float32) / 7, True, False),
    "float64": (MIXED / 7, False, False),
    "pairs of int16": (np.stack([MIXED, -MIXED], 1).astype(np.int16), True, False),
    "triples of bytes": (np.stack([MIXED] * 3, 1).astype(np.uint8), False, False),
}
KEYS = {
    "int64": lambda numbers: numbers * 2**33 - 5,
    "int16": lambda numbers: numbers.astype(np.int16),
    "str": lambda numbers: np.array([f"key {n}" * (1 + n % 3) for n in numbers], object),
}


def has_inline_values(table):
    return bool(table._state().arrays["index"][:64].view(np.uint64)[3])


@pytest.mark.parametrize("hash_bits", [64, 7])
@pytest.mark.parametrize("key_form", KEYS)
@pytest.mark.parametrize("value_form", VALUES)
def test_every_form_of_the_table_answers_alike(value_form, key_form, hash_bits, tmp_path):
    keep_hash_bits(hash_bits)
    values, for_words, for_others = VALUES[value_form]
    keys, order = KEYS[key_form](np.arange(2 * COUNT)), np.r_[MIXED, COUNT + MIXED]
    table = StaticHashTable(KeyValueTensorInitializer(keys[:COUNT], values), values[7])
    table.save(tmp_path / "table")
    loaded = [mk.load(tmp_path / "table", mmap) for mmap in (False, True)]
    defaults = np.concatenate([values, values[::-1]])
    for each in (table, *loaded, pickle.loads(pickle.dumps(table))):
        assert has_inline_values(each) == (for_others if key_form == "str" else for_words)
        found = each[keys[order]]
        assert found.dtype == values.dtype
        np.testing.assert_array_equal(found, np.concatenate([values[MIXED], values[[7] * COUNT]]))
        np.testing.assert_array_equal(each.lookup(keys, defaults), defaults)
        assert each.contains(keys).tolist() == [True] * COUNT + [False] * COUNT
        np.testing.assert_array_equal(each.export()[0], keys[:COUNT])
        np.testing.assert_array_equal(each.export()[1], values)


def test_a_large_table_is_converted_by_several_threads():
    mk.set_num_threads(3)
    keys, values = np.arange(200_000) * 3, np.random.default_rng(1).integers(-9, 2**31, 200_000)
    table = StaticHashTable(KeyValueTensorInitializer(keys, values), -1)
    assert has_inline_values(table)
    np.testing.assert_array_equal(table[keys], values)
    assert (table[keys + 1] == -1).all()
