"""Moves an embedding's rows, and all else that a resumed run needs, into a State and back."""

import dataclasses
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mapkit import optimizers
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._embedding import serving
from mapkit._lookup.layout import Layout
from mapkit._lookup.saved_form import map_keys, put_keys, read_keys
from mapkit._native.embedding.snapshots import Snapshot, resume
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import RULES, EmbeddingTable, Rows
from mapkit._stores.key_codec import KeyCodec

_OPTIMIZERS = {name: getattr(optimizers, name) for name in optimizers.__all__}
_NEWER_RATES = ("rowwise", "initial_accumulator_value")  # saved only if they are set
_SMALL_SKETCH = 1 << 16  # counters; these are saved whole, which the first format can hold


def describe_optimizer(optimizer: optimizers._Optimizer) -> dict[str, Any]:
    kind, rule = next(pair for pair in _OPTIMIZERS.items() if isinstance(optimizer, pair[1]))
    rates = {
        f.name: np.asarray(getattr(optimizer, f.name), bool if f.type == "bool" else float).tolist()
        for f in dataclasses.fields(rule)
        if f.name not in _NEWER_RATES or getattr(optimizer, f.name)
    }
    rule(**rates)  # what is saved must load
    return {"class": kind, **rates}


def restore_optimizer(description: dict[str, Any]) -> optimizers._Optimizer:
    rates = dict(description)
    if "betas" in rates:
        rates["betas"] = tuple(rates["betas"])
    optimizer: optimizers._Optimizer = _OPTIMIZERS[rates.pop("class")](**rates)
    return optimizer


def row_arrays(state: State) -> list[SavedArray]:
    """The arrays that have a part for each row: keys, weights, moments, and perhaps stamps."""
    settings, dim = state.settings, state.count("dim")
    key_dtype, dtype = (Layout.of(settings[name], name).dtype for name in ("key_dtype", "dtype"))
    rule = RULES[restore_optimizer(settings["optimizer"])._name.encode()]
    width, moments = dim, (rule.moments, 1 if rule.is_rowwise else dim)
    if "serving_dtype" in settings:
        dtype = dtypes.storage_dtype(Layout.of(settings["serving_dtype"], "serving_dtype").dtype)
        width, moments = serving.stored_width(dtype, dim), (0, dim)
    return [
        SavedArray("keys", key_dtype, (), per_entry=True),
        SavedArray("values", dtype, (width,), per_entry=True),
        SavedArray("moments", dtype, moments, per_entry=True),
        *[SavedArray("last_used", dtypes.uint32, (), per_entry=True)] * _is_tracked(state),
    ]


def _is_tracked(state: State) -> bool:
    return bool(state.settings.get("track_changes"))


def saved_arrays(state: State) -> list[SavedArray]:
    settings, arrays = state.settings, row_arrays(state)
    is_ordered = settings["max_size"] is not None or _is_tracked(state)
    ordered = state.count("size") if is_ordered else 0
    counters = 0 if settings["min_count"] == 1 else state.count("counters")
    if "used_counters" in settings:
        counters = state.count("used_counters")
        arrays.append(SavedArray("counter_places", dtypes.uint32, (counters,), merge=_greatest))
    if settings.get("has_padding_key"):
        arrays.append(SavedArray("padding_key", arrays[0].dtype, ()))
    return [
        *arrays,
        SavedArray("recency", dtypes.int64, (ordered,), merge=_interleaved),
        SavedArray("counters", dtypes.uint16, (counters,), merge=_greatest),
    ]


def mergeable(state: State) -> State:
    """The state with every counter in its place, and as the base of no delta."""
    settings = {k: v for k, v in state.settings.items() if k not in ("used_counters", "save_id")}
    arrays = {k: v for k, v in state.arrays.items() if k != "counter_places"}
    if "used_counters" in state.settings:
        arrays["counters"] = np.zeros(state.count("counters"), np.uint16)
        places = state.flat("counter_places", dtypes.uint32)
        arrays["counters"][places] = state.flat("counters", dtypes.uint16)
        arrays["counters"] = arrays["counters"][: 0 if settings["min_count"] == 1 else None]
    return State(state.kind, settings, arrays)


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


def put_rows(state: State, codec: KeyCodec, taken: Snapshot) -> None:
    """Put in what a whole state and a delta have in common."""
    put_keys(state, codec, taken.keys, taken.index)
    bounds = {"min_count": taken.min_count, "max_size": taken.max_size or None}
    state.settings |= {**bounds, "steps": taken.steps}
    moments = taken.moments
    if "serving_dtype" in state.settings:
        moments = moments.astype(taken.weights.dtype)
    state.arrays |= {"values": taken.weights, "moments": moments, "recency": taken.order}
    if taken.tracks_changes:
        state.settings["track_changes"], state.arrays["last_used"] = True, taken.stamps
    if taken.save_id:
        state.settings["save_id"] = taken.save_id


def put_counters(state: State, counters: Array | None) -> None:
    """Counters that are mostly zeros are saved as the others, with their places."""
    count, is_counting = state.count("counters"), state.settings["min_count"] > 1
    used = 0 if counters is None else int(np.count_nonzero(counters))
    if not (is_counting or used):
        state.arrays["counters"] = np.zeros(0, np.uint16)
    elif is_counting and (count <= _SMALL_SKETCH or 4 * used > count):
        state.arrays["counters"] = np.zeros(count, np.uint16) if counters is None else counters
    else:
        counters = np.zeros(0, np.uint16) if counters is None else counters
        places = np.flatnonzero(counters).astype(np.uint32)
        state.settings["used_counters"] = used
        state.arrays |= {"counters": counters[places], "counter_places": places}


def read_only_rows(state: State) -> Rows:
    """An empty store for the weights alone. Serving needs no moments and no counters."""
    _check_counts(state)
    keys, values = row_arrays(state)[:2]
    return serving.empty_rows(keys.dtype, dtypes.storage_dtype(values.dtype), state.count("dim"))


def map_rows(state: State, store: Rows, codec: KeyCodec) -> None:
    weights = np.require(state.flat("values", store.stored_dtype), requirements="A")
    map_keys(state, store, codec, weights)


def restore_rows(
    state: State, table: EmbeddingTable, check_keys: Callable[[Tensor, str], Any]
) -> None:
    """Fill a table that is new."""
    _check_counts(state)
    store, columns = cast("Rows", table.store), row_arrays(state)[1:]
    rest = _extras(state)
    for piece, keys in read_keys(state, store, table.codec, store.row_bytes):
        parts = [state.get(c.name, c.dtype, (len(keys), *c.shape), piece.start) for c in columns]
        store.insert(table.codec.encode(check_keys(keys, "keys")), *(p._array for p in parts))
    resume(store, rest)
    if np.bincount(rest.order).max(initial=1) > 1:
        raise ValueError("its order of use names a row twice")


def _extras(state: State) -> Snapshot:
    rest, counters = Snapshot(), state.flat("counters", dtypes.uint16)
    rest.order, rest.steps = state.flat("recency", dtypes.int64), state.count("steps")
    rest.save_id = state.count("save_id") if "save_id" in state.settings else 0
    rest.counters = counters if counters.any() else None
    if "used_counters" in state.settings:
        rest.counter_places = state.flat("counter_places", dtypes.uint32).astype(np.int64)
    return rest


def _check_counts(state: State) -> None:
    state.count("steps")
    if state.settings["max_size"] is not None and state.count("max_size") < state.count("size"):
        raise ValueError("it has more keys than its max_size")
