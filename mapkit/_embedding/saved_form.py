"""Moves an embedding's rows, and all else that a resumed run needs, into a State and back."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit import optimizers
from mapkit._base import dtypes
from mapkit._lookup.saved_form import map_keys, put_keys, read_keys
from mapkit._native.tensor import Tensor
from mapkit._saving.state import State
from mapkit._stores.embedding import RULES, EmbeddingTable, Rows

_OPTIMIZERS = {name: getattr(optimizers, name) for name in optimizers.__all__}


def describe_optimizer(optimizer: optimizers._Optimizer) -> dict[str, Any]:
    kind, rule = next(pair for pair in _OPTIMIZERS.items() if isinstance(optimizer, pair[1]))
    rates = {
        f.name: np.asarray(getattr(optimizer, f.name), float).tolist()
        for f in dataclasses.fields(rule)
    }
    rule(**rates)  # what is saved must load
    return {"class": kind, **rates}


def restore_optimizer(description: dict[str, Any]) -> optimizers._Optimizer:
    rates = dict(description)
    if "betas" in rates:
        rates["betas"] = tuple(rates["betas"])
    optimizer: optimizers._Optimizer = _OPTIMIZERS[rates.pop("class")](**rates)
    return optimizer


def put_rows(state: State, table: EmbeddingTable) -> None:
    keys, rows, index, order, counters, state.settings["steps"] = table.entries.snapshot()
    put_keys(state, table.codec, keys, index)
    state.arrays["values"], state.arrays["moments"] = table.entries.split(rows)
    state.arrays |= {"recency": order, "counters": counters}


def restore_rows(
    state: State, table: EmbeddingTable, check_keys: Callable[[Tensor, str], Any], is_mapped: bool
) -> None:
    """Fill a table that is new."""
    rows, size, dtype = table.entries, state.count("size"), table.value_dtype
    state.require("keys", table.key_dtype, (size,))
    state.require("values", dtype, (size, rows.dim))
    state.require("moments", dtype, (size, rows.rule, rows.dim))
    steps = state.count("steps")
    if 0 < rows.max_size < size:
        raise ValueError("it has more keys than its max_size")
    if is_mapped:
        weights_alone = RULES[b"sgd"], 0, 0, 1, 0, 0
        table.entries = Rows(table.codec.key_bytes, rows.dtype, rows.dim, *weights_alone)
        map_keys(
            state,
            table.entries,
            table.codec,
            np.require(state.flat("values", dtype), requirements="A"),
        )
        return
    for piece, keys in read_keys(state, rows, table.codec, rows.row_bytes):
        weights = state.get("values", dtype, (len(keys), rows.dim), piece.start)
        moments = state.get("moments", dtype, (len(keys), rows.rule, rows.dim), piece.start)
        rows.insert(table.codec.encode(check_keys(keys, "keys")), weights._array, moments._array)
    order, counters = state.flat("recency", dtypes.int64), state.flat("counters", dtypes.uint16)
    rows.resume(order, counters, steps)
    if np.bincount(order).max(initial=1) > 1:
        raise ValueError("its order of use names a row twice")
