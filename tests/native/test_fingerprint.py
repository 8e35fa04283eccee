"""Hash buckets, against results recorded from TensorFlow.

conformance/fingerprints.json names the version. Integers that may need 64 bits are strings there.
To record it again, with `STRINGS` as below:

    bytes.buckets = tf.strings.to_hash_bucket_fast(STRINGS, bytes.num_buckets)
    entries = tf.lookup.KeyValueTensorInitializer(integers.vocabulary, [0, 1, 2], "int64", "int64")
    table = tf.lookup.StaticVocabularyTable(entries, integers.num_oov_buckets)
    integers.size, integers.ids[key] = table.size(), table.lookup(tf.constant(key, "int64"))

The keys are the vocabulary, the ends of int64, and 10**p and 10**p - 1 with either sign.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.lookup import KeyValueTensorInitializer, StaticVocabularyTable

RECORDED = json.loads((Path(__file__).parents[2] / "conformance/fingerprints.json").read_bytes())
STRINGS = [hashlib.shake_128(b"mapkit %d" % length).digest(length) for length in range(301)]
NUM_BUCKETS = int(RECORDED["bytes"]["num_buckets"])
BUCKETS = [int(bucket) for bucket in RECORDED["bytes"]["buckets"]]
INTEGERS = RECORDED["integers"]
IDS = {int(key): value for key, value in INTEGERS["ids"].items()}


def buckets(strings, count=NUM_BUCKETS):
    return mk.raw_ops.StringToHashBucketFast(strings, count).numpy().tolist()


def test_every_length_in_one_batch():
    assert buckets(STRINGS) == BUCKETS
    assert buckets(STRINGS[::-1]) == BUCKETS[::-1]


def test_every_length_alone():
    assert [buckets(string) for string in STRINGS] == BUCKETS


@pytest.mark.parametrize("form", [list, pa.array])
@pytest.mark.parametrize("count", [1, 7, 73 * 127, 92737 * 649657])
def test_unknown_strings_follow_the_vocabulary(count, form):
    assert NUM_BUCKETS % count == 0  # so the recorded remainder settles this one
    table = StaticVocabularyTable({"known": 0, "too": 1}, count)
    assert table[form(STRINGS)].tolist() == [2 + bucket % count for bucket in BUCKETS]
    assert StaticVocabularyTable(None, count)[form(STRINGS)].tolist() == buckets(STRINGS, count)


def test_text_is_hashed_as_utf8():
    words = ["café", "日本語", "🙂" * 20]
    assert buckets(words) == buckets(np.array(words)) == buckets([w.encode() for w in words])


def test_colours():
    table = StaticVocabularyTable({"red": 0, "green": 1, "blue": 2}, 5)
    assert table[["green", "teal", "plum", "ocre"]].tolist() == [1, 6, 3, 7]


def test_integer_keys():
    vocabulary = {int(key): i for i, key in enumerate(INTEGERS["vocabulary"])}
    table = StaticVocabularyTable(vocabulary, INTEGERS["num_oov_buckets"])
    assert table[list(IDS)].tolist() == list(IDS.values())
    assert table.size() == INTEGERS["size"]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_integers_hash_alike_at_every_width(dtype):
    entries = KeyValueTensorInitializer([5, 6, 7], [0, 1, 2], dtype)
    table, limits = StaticVocabularyTable(entries, INTEGERS["num_oov_buckets"]), np.iinfo(dtype)
    keys = [key for key in IDS if limits.min <= key <= limits.max and key not in (-7, 2**40)]
    assert table[np.array(keys, dtype)].tolist() == [IDS[key] for key in keys]
