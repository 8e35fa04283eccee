"""A categorical is read by its categories or by its rows, and gives what its plain values give."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import entries
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import (
    DenseHashTable,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

CATEGORIES = ["d", "unused", "b", "a", "c"]


def dictionary(rows, categories=CATEGORIES):
    codes = [None if row is None else categories.index(row) for row in rows]
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint8()), categories)


FORMS = {
    "pandas": lambda rows: pd.Series(pd.Categorical(rows, CATEGORIES)),
    "arrow": dictionary,
    "sliced": lambda rows: dictionary(["unused", None, *rows])[2:],
    "chunked": lambda rows: pa.chunked_array(
        [dictionary(rows[:3]), dictionary(rows[3:], CATEGORIES[::-1])]
    ),
    "enum": lambda rows: pl.Series(rows, dtype=pl.Enum(CATEGORIES)),
    "polars": lambda rows: pl.Series(rows, dtype=pl.Categorical),
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@given(rows=st.lists(st.sampled_from(["a", "b", "c", "d", None]), min_size=1, max_size=30))
def test_lookups_agree_with_those_of_a_list(rows):
    dense = DenseHashTable(str, mk.int64, -1, "unused", "gone")
    dense["a"] = 4
    embedding = mk.Embedding(2, str, optimizer=mk.optimizers.SGD())
    embedding(["a", "d"])
    names, ids = StaticHashTable({"a": "x", "c": "y"}, "?"), {"b": 0, "a": 1}
    each = [str(n) for n in range(len(rows))]
    for name, form in FORMS.items():
        keys = form(rows)
        for table in (names, StaticVocabularyTable(ids, 9), dense, embedding):
            assert table[keys].tolist() == table[rows].tolist(), name
            assert table.contains(keys).tolist() == table.contains(rows).tolist(), name
        assert names.lookup(keys, each).tolist() == names.lookup(rows, each).tolist(), name


@given(rows=st.lists(st.sampled_from(["a", "b", "c", "d"]), min_size=1, max_size=30))
def test_counts_and_ids_come_in_order_of_first_sight(rows):
    def changed_by(keys):
        counts, sums = (MutableHashTable(str, dtype, 1) for dtype in (mk.int8, mk.float32))
        counts.accumulate(keys, 4)
        sums.accumulate(keys, 0.1)
        words = Vocabulary(str)
        ids = words.add(keys).tolist()
        return ids, *map(entries, (counts, sums, words, Vocabulary.from_corpus([keys])))

    expected = changed_by(rows)
    for name, form in FORMS.items():
        assert changed_by(form(rows)) == expected, name


@each_form
def test_a_null_among_counted_categories_is_named_and_changes_nothing(form):
    keys, counts, words = (
        form(["a"] * 20 + [None]),
        MutableHashTable(str, mk.int64, 0),
        Vocabulary(str),
    )
    for call in (lambda: counts.accumulate(keys, 1), lambda: words.add(keys)):
        with pytest.raises(InvalidArgumentError, match=r"keys\[20\] is null"):
            call()
    assert len(counts) == len(words) == 0


def test_an_unused_category_need_not_fit_the_table():
    keys = pd.Categorical([1, 2, 1, 1], [1, 2, 1000])
    counts = MutableHashTable(mk.int8, mk.int64, 0)
    counts.accumulate(keys, 1)
    assert counts[keys].tolist() == [3, 1, 3, 3]


@pytest.mark.parametrize("form", [list, tuple, lambda items: np.array(items, object)])
@pytest.mark.parametrize("position", [0, 2500, 4999])
def test_a_null_among_plain_values_is_a_miss(form, position):
    for known, null in [(0, None), ("", None), ("", float("nan"))]:
        keys = [known] * 5000
        keys[position] = null
        found = StaticHashTable({known: 1}, 0)[form(keys)]
        assert np.flatnonzero(found == 0).tolist() == [position]


def test_a_float_that_is_too_large_matters_only_if_a_row_has_it():
    table, column = StaticHashTable({11: 1}, 0), pd.Series([1e17, 11, 11, 11], dtype="category")
    assert table[column[1:]].tolist() == [1, 1, 1]
    with pytest.raises(InvalidArgumentError, match="too large"):
        table[column]
