"""A vocabulary keeps the ids that it is given, its default and its counts."""

import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.lookup import (
    DenseHashTable,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

ANIMALS = ["seal", "otter", "seal", "heron"]


@pytest.fixture(params=["made", "read", "mapped", "pickled", "copied"])
def route(request, tmp_path):
    def go(table):
        table.save(tmp_path / "words")
        return {
            "made": lambda: table,
            "read": lambda: mk.load(tmp_path / "words"),
            "mapped": lambda: mk.load(tmp_path / "words", mmap=True),
            "pickled": lambda: pickle.loads(pickle.dumps(table)),
            "copied": table.copy,
        }[request.param]()

    return go


@pytest.mark.parametrize("keys", [["to", "be"], {"be": 1, "to": 0}, pd.Index(["to", "be"])])
def test_from_keys(keys, route):
    words = route(Vocabulary.from_keys(keys, default=1))
    assert words[["to", "be", "or", None]].tolist() == [0, 1, 1, 1]
    assert (words["or"], words.get("or"), words.counts) == (1, None, None)


@pytest.mark.parametrize("keys", [{"a": 1}, {"a": 0, "b": 0}, {"a": 0, "b": 2}, {"a", "b"}, "ab"])
def test_ids_that_would_change_are_refused(keys):
    with pytest.raises(InvalidArgumentError):
        Vocabulary.from_keys(keys)


def test_the_advice_for_a_repeat_keeps_every_id(route):
    with pytest.raises(FailedPreconditionError, match=r'seal.* 0 and 2.*on_duplicate="keep_ids"'):
        Vocabulary.from_keys(ANIMALS)
    words = route(Vocabulary.from_keys(ANIMALS, on_duplicate="keep_ids"))
    assert words[ANIMALS].tolist() == [0, 1, 0, 3]
    assert (len(words), words.keys().tolist()) == (4, ANIMALS)


@pytest.mark.parametrize("key", [int, str])
def test_repeats_survive_growth(key):
    keys = [key(n % 700) for n in range(1000)]
    words = Vocabulary.from_keys(keys, on_duplicate="keep_ids")
    assert words.add([key(n) for n in range(700, 9000)]).tolist() == list(range(1000, 9300))
    assert words[keys].tolist() == [n % 700 for n in range(1000)]
    assert words.keys(range(1000)).tolist() == keys


def test_counts(route):
    words = Vocabulary.from_corpus(
        [["b", "a", "a"], ["c", "a", "b"]], 2, specials=["<unk>", "c"], default=0
    )
    words.add("later")
    words = route(words)
    assert words.keys().tolist() == ["<unk>", "c", "a", "b", "later"]
    assert (words.counts.tolist(), words["d"]) == ([0, 1, 3, 2, 0], 0)


def test_keys_with_a_default():
    words = Vocabulary.from_keys(["to", "be"])
    assert words.keys([[1, -1], [2, None]], default="?").tolist() == [["be", "?"], ["?", "?"]]
    assert words.keys(pd.Series([1, None]), default=None).tolist() == ["be", None]
    assert Vocabulary.from_keys([7]).keys(5, default=0) == 0
    for default in (0, ["a"]):
        with pytest.raises(InvalidArgumentError, match="default"):
            words.keys([5], default=default)
    with pytest.raises(InvalidArgumentError):
        words.keys([-1])


def test_shapes():
    found = mk.eval_shape(lambda: repr(Vocabulary.from_keys(["a"], default=0)))
    assert found.startswith("Vocabulary(")
    spec = mk.TensorSpec([3], mk.string)
    found = mk.eval_shape(lambda keys: Vocabulary.from_keys(keys).keys([0, 9], default="?"), spec)
    assert found == mk.TensorSpec([2], mk.string)


@pytest.mark.parametrize(
    "words",
    [
        Vocabulary.from_corpus([ANIMALS], default=0),
        Vocabulary.from_keys(ANIMALS[:2], on_duplicate="keep_ids"),
        Vocabulary.from_keys(ANIMALS, on_duplicate="keep_ids"),
        Vocabulary((str, int)),
        Vocabulary("datetime64[D]"),
    ],
)
def test_every_file_has_the_current_format(words, tmp_path):
    words.save(tmp_path / "words")
    with safe_open(tmp_path / "words", "numpy") as file:
        assert json.loads(file.metadata()["format_version"]) == 4


def test_tensorflows_keywords():
    ported = {"name": "t", "experimental_is_anonymous": True}
    for table in (
        StaticHashTable({1: 0}, -1, **ported),
        MutableHashTable(mk.int64, mk.int64, -1, checkpoint=False, **ported),
        DenseHashTable(mk.int64, mk.int64, -1, -2, -3, checkpoint=False, **ported),
    ):
        assert table.lookup([5, 6], name="x", dynamic_default_values=[7, 8]).tolist() == [7, 8]
    table = StaticVocabularyTable({1: 0}, 1, lookup_key_dtype=mk.int32, **ported)
    assert table.lookup(np.array([1, 5], np.int32), name="x").tolist() == [0, 1]
    assert StaticVocabularyTable(None, 1, lookup_key_dtype=mk.int64)[7] == 0
    with pytest.raises(InvalidArgumentError, match="lookup_key_dtype"):
        StaticVocabularyTable({1: 0}, 1, lookup_key_dtype=mk.string)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("classes.txt", "\n".join(ANIMALS), {"on_duplicate": "keep_ids"}),
        ("classes.json", json.dumps(ANIMALS), {"on_duplicate": "keep_ids"}),
        ("classes.txt", "seal\notter\n\nheron", {"blank_lines": "keep"}),
    ],
)
def test_the_advice_for_a_file_keeps_every_id(name, text, options, tmp_path, route):
    (tmp_path / name).write_text(text)
    [(option, value)] = options.items()
    with pytest.raises(mk.errors.OpError, match=f"{option}=.{value}"):
        Vocabulary.from_file(tmp_path / name)
    words = route(Vocabulary.from_file(tmp_path / name, default=1, **options))
    assert words[["seal", "heron", "emu"]].tolist() == [0, 3, 1] and len(words) == 4


@pytest.mark.parametrize("dtype", ["datetime64[D]", (str, str)])
def test_a_text_file_has_no_times_or_tuples(dtype):
    with pytest.raises(InvalidArgumentError, match="pandas or polars"):
        Vocabulary.from_file("words.json", key_dtype=dtype)
    with pytest.raises(InvalidArgumentError, match="pandas or polars"):
        mk.lookup.TextFileInitializer("words.txt", dtype, 0, int, 1)


def test_a_mapping_from_ids_to_keys_is_explained():
    with pytest.raises(InvalidArgumentError, match="values in order of id"):
        Vocabulary.from_keys({0: "seal", 1: "otter"})


def test_a_counters_counts_are_not_lost_in_silence():
    seen = Counter(rare=1, common=5)
    for words in map(Vocabulary.from_corpus, (seen, seen.elements())):
        assert (words.keys().tolist(), words.counts.tolist()) == (["common", "rare"], [5, 1])
