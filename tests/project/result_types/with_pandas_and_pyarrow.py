from typing import Any, assert_type

import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

import mapkit as mk

TABLE = mk.lookup.StaticHashTable({"a": 1}, 0)
PAIRS = mk.lookup.Vocabulary((str, int))
COLUMNS: dict[str, list[Any]] = {"word": ["a"], "id": [1]}


def pandas_columns() -> None:
    frame = pd.DataFrame(COLUMNS)
    mk.lookup.StaticHashTable(frame.set_index("word")["id"], 0)
    assert_type(TABLE.map(frame["word"]), "pd.Series[Any]")
    assert_type(TABLE.map(pd.Series(["a"])), "pd.Series[Any]")
    assert_type(TABLE[frame["word"]], NDArray[Any] | Any)
    assert_type(TABLE.lookup(frame["word"]), NDArray[Any] | Any)
    assert_type(mk.lookup.Vocabulary(str).add(frame["word"]), NDArray[Any] | Any)
    assert_type(TABLE.contains(frame["word"]), NDArray[Any] | Any)
    assert_type(PAIRS.map(frame), "pd.Series[Any]")
    assert_type(TABLE.map(pd.Index(["a"])), "pd.Index[Any]")
    assert_type(TABLE.map(pd.Categorical(["a"])), pd.api.extensions.ExtensionArray)


def arrow_columns() -> None:
    table = pa.table(COLUMNS)
    assert_type(TABLE.map(pa.array(["a"])), "pa.Array[Any]")
    assert_type(TABLE.map(table["word"]), "pa.ChunkedArray[Any]")
    assert_type(PAIRS.map(table), "pa.ChunkedArray[Any]")
    assert_type(PAIRS.map(table.to_batches()[0]), "pa.Array[Any]")
    assert_type(PAIRS.map(table.to_reader()), "pa.ChunkedArray[Any]")
