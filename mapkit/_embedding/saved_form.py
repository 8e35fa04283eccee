"""Moves an embedding's rows, and all else that a resumed run needs, into a State and back."""

import dataclasses
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mapkit import optimizers
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._lookup.layout import Layout
from mapkit._lookup.saved_form import map_keys, put_keys, read_keys
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import RULES, EmbeddingTable, Rows, new_rows
from mapkit._stores.key_codec import KeyCodec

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


def saved_arrays(state: State) -> list[SavedArray]:
    settings, dim = state.settings, state.count("dim")
    key_dtype, dtype = (Layout.of(settings[name], name).dtype for name in ("key_dtype", "dtype"))
    moments = RULES[_OPTIMIZERS[settings["optimizer"]["class"]]._name.encode()].moments
    ordered = 0 if settings["max_size"] is None else state.count("size")
    counters = 0 if settings["min_count"] == 1 else state.count("counters")
    return [
        SavedArray("keys", key_dtype, (), per_entry=True),
        SavedArray("values", dtype, (dim,), per_entry=True),
        SavedArray("moments", dtype, (moments, dim), per_entry=True),
        SavedArray("recency", dtypes.int64, (ordered,), merge=_interleaved),
        SavedArray("counters", dtypes.uint16, (counters,), merge=_greatest),
    ]


def _interleaved(orders: list[Array], kept: list[Array]) -> Array:
    """Shards have no common clock, so a row's place in its own order of use stands in for one."""
    if not any(map(len, orders)):  # there is no max_size, or there are no rows
        return orders[0]
    pairs = zip(orders, kept, strict=True)
    ranks = [np.argsort(order)[rows] / max(len(order), 1) for order, rows in pairs]
    return np.argsort(np.concatenate(ranks), kind="stable")


def _greatest(counters: list[Array], kept: list[Array]) -> Array:
    """A key was counted in one shard, so the greatest count is never too low."""
    greatest: Array = np.maximum.reduce(counters)
    return greatest


def put_rows(state: State, table: EmbeddingTable) -> None:
    store = cast("Rows", table.store)  # each shard of a sharded embedding saves itself
    keys, rows, index, order, counters, state.settings["steps"] = store.snapshot()
    put_keys(state, table.codec, keys, index)
    state.arrays["values"], state.arrays["moments"] = store.split(rows)
    state.arrays |= {"recency": order, "counters": counters}


def map_rows(state: State) -> Rows:
    """A store that reads the weights where they are. Serving needs no moments and no counters."""
    _check_counts(state)
    keys, values = saved_arrays(state)[:2]
    store = new_rows(keys.dtype, dtypes.storage_dtype(values.dtype), values.shape[0])
    weights = np.require(state.flat("values", values.dtype), requirements="A")
    map_keys(state, store, KeyCodec(keys.dtype, ()), weights)
    return store


def restore_rows(
    state: State, table: EmbeddingTable, check_keys: Callable[[Tensor, str], Any]
) -> None:
    """Fill a table that is new."""
    _check_counts(state)
    store, columns = cast("Rows", table.store), saved_arrays(state)[1:3]
    for piece, keys in read_keys(state, store, table.codec, store.row_bytes):
        rows = [state.get(c.name, c.dtype, (len(keys), *c.shape), piece.start) for c in columns]
        store.insert(table.codec.encode(check_keys(keys, "keys")), rows[0]._array, rows[1]._array)
    order, counters = state.flat("recency", dtypes.int64), state.flat("counters", dtypes.uint16)
    store.resume(order, counters, state.count("steps"))
    if np.bincount(order).max(initial=1) > 1:
        raise ValueError("its order of use names a row twice")


def _check_counts(state: State) -> None:
    state.count("steps")
    if state.settings["max_size"] is not None and state.count("max_size") < state.count("size"):
        raise ValueError("it has more keys than its max_size")
