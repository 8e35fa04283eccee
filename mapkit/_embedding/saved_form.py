"""Moves an embedding's rows, and all else that a resumed run needs, into a State and back."""

import dataclasses
from typing import Any

import numpy as np

from mapkit import optimizers
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._embedding import history, serving
from mapkit._embedding.table import Optimizer, Table, local_store
from mapkit._lookup.layout import Layout
from mapkit._lookup.saved_form import can_be_mapped, map_keys, put_keys, read_saved_keys
from mapkit._native.embedding.resuming import resume
from mapkit._native.embedding.snapshots import Snapshot, take_whole
from mapkit._saving.state import SavedArray, State
from mapkit._stores.embedding import FORMER_COUNTERS, RULES, Rows

_OPTIMIZERS = {name: getattr(optimizers, name) for name in optimizers.__all__}


def describe_optimizer(optimizer: Optimizer | None) -> dict[str, Any] | None:
    if optimizer is None:
        return None
    kind, rule = next(pair for pair in _OPTIMIZERS.items() if isinstance(optimizer, pair[1]))
    rates = {
        f.name: np.asarray(getattr(optimizer, f.name), bool if f.type == "bool" else float).tolist()
        for f in dataclasses.fields(rule)
    }
    rule(**rates)  # what is saved must load
    return {"class": kind, **rates}


def restore_optimizer(description: dict[str, Any] | None) -> Any:
    if description is None:
        return None
    rates = dict(description)
    if "betas" in rates:
        rates["betas"] = tuple(rates["betas"])
    return _OPTIMIZERS[rates.pop("class")](**rates)


def rule_of(state: State) -> bytes:
    """Name the optimizer whose moments were saved. In formats 1 to 3 it is the saved optimizer."""
    if "rule" in state.settings:
        return str(state.settings["rule"]).encode()
    name: bytes = restore_optimizer(dict(state.settings["optimizer"]))._name
    return name


def row_arrays(state: State) -> list[SavedArray]:
    """The arrays that have a part for each row: keys, weights, moments, and perhaps stamps."""
    settings, dim, rule = state.settings, state.count("dim"), RULES[rule_of(state)]
    key_dtype, dtype = (Layout.of(settings[name], name).dtype for name in ("key_dtype", "dtype"))
    width, moments = dim, (rule.moments, 1 if rule.is_rowwise else dim)
    if "serving_dtype" in settings:
        dtype = dtypes.storage_dtype(Layout.of(settings["serving_dtype"], "serving_dtype").dtype)
        width, moments = serving.stored_width(dtype, dim), (0, dim)
    arrays = [
        SavedArray("keys", key_dtype, (), per_entry=True),
        SavedArray("values", dtype, (width,), per_entry=True),
        SavedArray("moments", dtype, moments, per_entry=True),
    ]
    if settings.get("track_changes"):
        arrays.append(SavedArray("last_used", dtypes.uint32, (), per_entry=True))
    return arrays


def count_arrays(state: State) -> list[SavedArray]:
    """The arrays of the counts behind `min_count`."""
    settings, arrays, counters = state.settings, [], 0
    if "used_counters" in settings:
        counters = state.count("used_counters")
        arrays.append(SavedArray("counter_places", dtypes.uint32, (counters,)))
    elif settings["min_count"] != 1:
        counters = FORMER_COUNTERS if settings["counters"] is None else state.count("counters")
    if "used_tallies" in settings:
        shape = (state.count("used_tallies"),)
        arrays.append(SavedArray("tally_streams", dtypes.int64, shape))
        arrays.append(SavedArray("tallies", dtypes.uint16, shape))
    return [*arrays, SavedArray("counters", dtypes.uint16, (counters,))]


def saved_arrays(state: State) -> list[SavedArray]:
    settings, arrays = state.settings, row_arrays(state)
    is_ordered = settings["max_size"] is not None or settings.get("track_changes")
    if settings.get("has_padding_key"):
        arrays.append(SavedArray("padding_key", arrays[0].dtype, (), is_setting=True))
    arrays.append(SavedArray("recency", dtypes.int64, (state.count("size") if is_ordered else 0,)))
    return [*arrays, *count_arrays(state), *history.saved_arrays(state)]


def state_of(table: Table, save_id: int) -> State:
    """Take the embedding's whole state. If it has no save id, it gets `save_id`, unless 0."""
    taken = take_whole(local_store(table), save_id, for_training=True)
    state = state_from(table, "Embedding", taken)
    if table._config.padding:
        state.put("padding_key", table._config.padding.tensor)
    return state


def state_from(table: Table, kind: str, taken: Snapshot) -> State:
    """Build the part of a State that a whole save and a delta have in common."""
    store, state = local_store(table), State(kind, table._config.settings())
    state.settings |= table._names.settings()
    put_keys(state, table._handle.codec, taken.keys, taken.index)
    state.settings |= {
        "optimizer": describe_optimizer(table._optimizer),
        "rule": taken.optimizer.decode(),
        "min_count": taken.min_count,
        "max_size": taken.max_size or None,
        "track_changes": taken.tracks_changes,
        "steps": taken.steps,
        "first_step": taken.first_step,
    }
    state.arrays |= {"values": taken.weights, "moments": taken.moments, "recency": taken.order}
    if store.is_for_serving:
        state.settings["serving_dtype"] = store.stored_dtype.name
        state.arrays["moments"] = taken.moments.astype(store.stored_dtype)
    if taken.tracks_changes:
        state.arrays["last_used"] = taken.stamps
    put_counts(state, taken)
    history.put(state, taken)
    table._check_text(state)
    return state


def put_counts(state: State, taken: Snapshot) -> None:
    counts, places = taken.counters, taken.counter_places
    if (
        places is None and state.settings["min_count"] == 1
    ):  # the format then takes only nonzero counters
        counts, places = counts[counts > 0], np.flatnonzero(counts)
    state.arrays |= {"counters": counts, "tally_streams": taken.tally_streams}
    state.arrays["tallies"], state.settings["used_tallies"] = taken.tallies, len(taken.tallies)
    if places is not None:
        state.settings["used_counters"] = len(places)
        state.arrays["counter_places"] = places.astype(np.uint32)


def read_progress(state: State) -> Snapshot:
    """A snapshot with the history, the step counts and the counts behind `min_count`."""
    taken, settings = history.read(state), state.settings
    taken.steps, taken.optimizer = state.count("steps"), rule_of(state)
    taken.first_step = state.count("first_step") if "first_step" in settings else 0
    counts = state.flat("counters", dtypes.uint16)
    if "used_counters" in settings:
        taken.counters = counts
        taken.counter_places = state.flat("counter_places", dtypes.uint32).astype(np.int64)
    elif counts.any():  # or else the sketch stays unallocated
        taken.counters, taken.counter_places = counts, None
    if "used_tallies" in settings:
        taken.tally_streams = state.flat("tally_streams", dtypes.int64)
        taken.tallies = state.flat("tallies", dtypes.uint16)
    return taken


def without_tracking(state: State) -> State:
    """The same state, for an embedding without `track_changes`."""
    if not state.settings.get("track_changes"):
        return state
    state = history.without_history(state)
    state.settings["track_changes"] = False
    if state.settings["max_size"] is None:
        state.arrays["recency"] = np.zeros(0, np.int64)
    return state


def _is_mapped(state: State) -> bool:
    return state.mapped_from is not None and can_be_mapped(state)


def read_only_store(state: State) -> Rows | None:
    """An empty store for the weights alone, if the state is mapped or for serving."""
    if not (_is_mapped(state) or "serving_dtype" in state.settings):
        return None
    keys, values = row_arrays(state)[:2]
    return serving.empty_rows(keys.dtype, dtypes.storage_dtype(values.dtype), state.count("dim"))


def restore_rows(table: Table, state: State) -> None:
    """Fill a new, empty embedding with the saved rows."""
    store = local_store(table)
    if store.dtype != table._config.dtype:
        raise ValueError("its rows are not of its dtype")
    if state.settings["max_size"] is not None and state.count("max_size") < state.count("size"):
        raise ValueError("it has more keys than its max_size")
    if _is_mapped(state):
        _map_rows(table, store, state)
    else:
        _copy_rows(table, store, state)
    if "serving_dtype" in state.settings:
        store.seal()


def _map_rows(table: Table, store: Rows, state: State) -> None:
    weights = np.require(state.flat("values", store.stored_dtype), requirements="A")
    map_keys(state, store, table._handle.codec, weights)
    resume(store, history.of_copy(history.read(state), state.count("steps")))


def _copy_rows(table: Table, store: Rows, state: State) -> None:
    codec, columns, stamps = table._handle.codec, row_arrays(state)[1:], []
    for piece, keys in read_saved_keys(state, store, codec, store.row_bytes):
        parts = [state.get(c.name, c.dtype, (len(keys), *c.shape), piece.start) for c in columns]
        weights, moments, *used = (part._array for part in parts)
        encoded = codec.encode(table._keys.checked_keys(keys, "keys"))
        store.put(encoded, weights, moments, used[0] if used else None)
        stamps += used
    rest = read_progress(state)
    rest.order = state.flat("recency", dtypes.int64)
    if stamps:
        rest.order = _sort_by_age(
            rest.order, np.uint32(rest.steps % 2**32) - np.concatenate(stamps)
        )
    resume(store, rest)
    if np.bincount(rest.order).max(initial=1) > 1:
        raise ValueError("its order of use names a row twice")


def _sort_by_age(order: Array, ages: Array) -> Array:
    """Put the oldest rows first, as `evict` needs. An order merged from shards may be unsorted."""
    ages = ages[order]
    return order if (ages[:-1] >= ages[1:]).all() else order[np.argsort(~ages, kind="stable")]
