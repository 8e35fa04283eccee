"""Merges the states of an embedding's shards, and their deltas.

The merged table interleaves the shards' rows: first row 0 of each shard, then row 1 of each, and so
on. A row's position then depends only on the shards' sizes. When the sizes change, only the few
rows past the end of the smallest shard move. So a merged copy can apply the shards' deltas.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._embedding import history, saved_form
from mapkit._native.embedding import snapshots
from mapkit._native.embedding.snapshots import Snapshot
from mapkit._saving.state import State
from mapkit._stores.embedding import Rows
from mapkit._stores.local import count_keys, join_keys, keys_at
from mapkit.errors import FailedPreconditionError


def merged_state(states: list[State], kept: list[Array]) -> tuple[State, Array | None]:
    """Merge the settings and counts of shards, for a table with the `kept` rows of each.

    Also return the order in which to store those rows, or None to concatenate them.
    """
    merged, order = history.without_history(states[0]), None
    parts, sizes = list(map(saved_form.read_progress, states)), np.array(list(map(len, kept)))
    merged.settings["steps"] = max(part.steps for part in parts)
    merged.settings["delta_number"] = max(part.delta_number for part in parts)
    merged.arrays["recency"] = _order_of_use(states, kept)
    saved_form.put_counts(merged, _greatest_counts(parts))
    if all(part.save_id for part in parts) and sizes.tolist() == [s.count("size") for s in states]:
        history.put(merged, _merged_history(parts, sizes))
        places = np.concatenate([_merged_places(n, rows, sizes) for n, rows in enumerate(kept)])
        merged.arrays["recency"], order = places[merged.arrays["recency"]], _inverse(places)
    return merged, order


def _order_of_use(states: list[State], kept: list[Array]) -> Array:
    """Merge the shards' LRU orders by each row's relative rank, since shards share no clock."""
    orders = [state.flat("recency", dtypes.int64) for state in states]
    if not any(map(len, orders)):  # no order is kept, or there are no rows
        return orders[0]
    pairs = zip(orders, kept, strict=True)
    ranks = [np.argsort(order)[rows] / max(len(order), 1) for order, rows in pairs]
    return np.argsort(np.concatenate(ranks), kind="stable")


def _greatest_counts(parts: list[Snapshot]) -> Snapshot:
    """A key was counted in one shard, so the greatest count is never too low."""
    counts = Snapshot()
    counts.counters, counts.counter_places = _max_by_place(map(_nonzero_counters, parts))
    counts.tallies, counts.tally_streams = _max_by_place(
        (p.tallies, p.tally_streams) for p in parts
    )
    return counts


def _max_by_place(parts: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    counts, places = (np.concatenate(each) for each in zip(*parts, strict=True))
    places, positions = np.unique(places, return_inverse=True)
    greatest = np.zeros(len(places), np.uint16)
    np.maximum.at(greatest, positions, counts)
    return greatest, places


def _nonzero_counters(part: Snapshot) -> tuple[Array, Array]:
    counts, places = part.counters, part.counter_places
    return (counts[counts > 0], np.flatnonzero(counts)) if places is None else (counts, places)


def _merged_history(parts: Sequence[Snapshot], sizes: Array) -> Snapshot:
    merged, ids = Snapshot(), [part.save_id for part in parts]
    merged.save_id, merged.shards = history.merged_id(ids), np.column_stack([sizes, ids]).ravel()
    merged.delta_number = max(part.delta_number for part in parts)
    return merged


def _merged_places(shard: int, places: Array, sizes: Array) -> Array:
    """Where these rows of one shard are in the merged table."""
    ascending = np.sort(sizes)
    ended = np.searchsorted(ascending, places, "right")  # the shards too small to have that row
    in_earlier_rounds = np.append(0, ascending.cumsum())[ended] + (len(sizes) - ended) * places
    in_this_round = shard - np.searchsorted(np.sort(sizes[:shard]), places, "right")
    merged: Array = in_earlier_rounds + in_this_round
    return merged


def _inverse(permutation: Array) -> Array:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def merged_lineage(parts: Sequence[Snapshot], present: Snapshot) -> Snapshot:
    """Merge the histories of the shards' deltas. The result follows `present` if each part does."""
    merged = _merged_history(parts, np.array([part.size for part in parts], np.int64))
    old_ids = present.shards[1::2]
    if len(old_ids) == len(parts) and all(
        each in part.ancestors for each, part in zip(old_ids, parts, strict=True)
    ):
        merged.ancestors = np.array([present.save_id])
    return merged


def merged_delta(parts: Sequence[Snapshot], store: Rows, present: Snapshot) -> Snapshot:
    """Merge the shards' deltas into one, for a merged serving copy whose state is `present`."""
    delta, old_sizes = merged_lineage(parts, present), present.shards[::2]
    sizes = np.array([part.size for part in parts])
    if old_sizes.min() < 0 or sum(old_sizes.tolist()) != present.size:
        raise ValueError("its base does not have the rows that it lists")
    smallest, sources, targets = min(old_sizes.min(), sizes.min()), [], []
    for shard, part in enumerate(parts):
        stays = np.setdiff1d(np.arange(smallest, min(old_sizes[shard], part.size)), part.places)
        sources.append(_merged_places(shard, stays, old_sizes))
        targets.append(_merged_places(shard, stays, sizes))
    moved = snapshots.take_rows(store, np.concatenate(sources), present.save_id)
    if moved is None:
        raise FailedPreconditionError("Another thread has applied a delta meanwhile")
    targets += [_merged_places(shard, part.places, sizes) for shard, part in enumerate(parts)]
    places, keys = np.concatenate(targets), [each.keys for each in (moved, *parts)]
    if [count_keys(store.key_bytes, each) for each in keys[1:]] != [len(p.places) for p in parts]:
        raise ValueError("its keys do not fit those of its base")
    order = np.argsort(places)
    delta.places, delta.keys = places[order], keys_at(join_keys(store.key_bytes, keys), order)
    delta.weights = np.concatenate([each.weights for each in (moved, *parts)])[order]
    delta.size, delta.steps = sum(sizes.tolist()), max(part.steps for part in parts)
    return delta
