from typing import Any, assert_type

import polars as pl
import torch
from numpy.typing import NDArray

import mapkit as mk

TABLE = mk.lookup.StaticHashTable({1: 0.5}, 0)


def torch_tensors() -> None:
    ids = torch.tensor([1, 2])
    assert_type(TABLE.map(ids), torch.Tensor)
    assert_type(TABLE.map(torch.nn.Parameter(ids, requires_grad=False)), torch.Tensor)
    assert_type(TABLE[ids], NDArray[Any] | Any)


def polars_columns() -> None:
    ids = pl.Series([1, 2])
    assert_type(TABLE.map(ids), pl.Series)
    assert_type(TABLE.map(pl.col("id")), pl.Expr)
    pairs = mk.lookup.Vocabulary((int, int))
    assert_type(pairs.map(pl.DataFrame({"a": ids, "b": ids})), pl.Series)
    assert_type(TABLE.lookup(ids), NDArray[Any] | Any)
    rows = TABLE.lookup(pl.Series([[1], []]))
    assert isinstance(rows, mk.Ragged)
    assert_type(rows.to_list(), list[Any])
