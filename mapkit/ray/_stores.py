"""The stores of sharded tables and embeddings: each call goes out to the shards."""

import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._loading.resharding import share_of
from mapkit._native.embedding.row_math import bags_of_rows
from mapkit._native.table.hashmap import HashMap
from mapkit._native.table.keyset import KeySet
from mapkit._native.table.partition import deal, gather
from mapkit._native.text.strings import Strings, concatenate
from mapkit._stores.local import distinct, join_keys, keys_at
from mapkit._stores.protocols import Keys
from mapkit.errors import InvalidArgumentError
from mapkit.ray._actors import Actors


class _Batch:
    """A batch's distinct keys, partitioned by shard."""

    def __init__(self, key_bytes: int, keys: Keys, shards: int) -> None:
        self.seen, self.ids = distinct(key_bytes, keys)
        self.order, self.bounds = deal(self.seen, self.seen.export(lent=True)[0], shards)

    def shares(self, even_empty: bool = False) -> Iterator[tuple[int, Keys, Array]]:
        """Yield `(shard, keys, ids)` for each shard with keys. An empty batch goes to shard 0."""
        for shard, (start, stop) in enumerate(itertools.pairwise(self.bounds)):
            if start < stop or even_empty or shard == len(self.order) == 0:
                yield shard, self.seen.keys_at(self.order[start:stop]), self.order[start:stop]

    def places(self) -> Array:
        """For each key of the original batch, its row in the shards' concatenated results."""
        return np.argsort(self.order)[self.ids]

    def gather(self, answers: list[Array]) -> Array:
        if answers[0].dtype == object:
            return np.concatenate(answers)[self.places()]
        return gather(answers, self.order, self.ids)


class ShardedStore:
    source = None

    def __init__(self, actors: Actors, key_bytes: int, row_length: int) -> None:
        self._actors, self.key_bytes, self._row_length = actors, key_bytes, row_length

    def _batch(self, keys: Keys) -> _Batch:
        return _Batch(self.key_bytes, keys, self._actors.count)

    def __len__(self) -> int:
        return sum(self._actors.call_all("call_store", "__len__"))

    @property
    def nbytes(self) -> int:
        return sum(self._actors.call_all("call_store", "nbytes"))

    def require_writable(self) -> None:
        pass

    def find(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], present: Array | None = None
    ) -> Array:
        batch, is_shared = self._batch(keys), defaults.size == self._row_length
        if not is_shared and defaults.size == 0:
            return np.empty(shape, defaults.dtype)
        default = defaults.reshape(-1)[: self._row_length]
        needs_presence = present is not None or not is_shared
        asked = {shard: (share, default, needs_presence) for shard, share, _ in batch.shares()}
        values, presence = zip(*self._actors.call("find", asked), strict=True)
        found = batch.gather(list(values))
        if needs_presence:
            hit = batch.gather([each[:, None] for each in presence])[:, 0]
            if present is not None:
                present[:] = hit
            if not is_shared:
                found[~hit] = defaults.reshape(found.shape)[~hit]
        return found.reshape(shape)

    def contains(self, keys: Keys) -> Array:
        batch = self._batch(keys)
        asked = {shard: ("contains", share) for shard, share, _ in batch.shares()}
        return batch.gather([each[:, None] for each in self._actors.call("call_store", asked)])[
            :, 0
        ]

    def insert(self, keys: Keys, values: Array) -> None:
        batch = self._batch(keys)
        last = np.zeros(len(batch.order), np.int64)
        np.maximum.at(last, batch.ids, np.arange(len(batch.ids)))
        rows = values.reshape(len(batch.ids), self._row_length)
        asked = {shard: (share, rows[last[ids]]) for shard, share, ids in batch.shares()}
        self._actors.call("insert", asked)

    def accumulate(self, keys: Keys, deltas: Array, initial: Array, op: bytes = b"add") -> None:
        """Repeats are kept, so that floats add up in the order that they do in one process."""
        if not isinstance(keys, Strings):
            keys = keys.ravel().view(np.uint8).reshape(-1, self.key_bytes)
        order, bounds = deal(KeySet(self.key_bytes), keys, self._actors.count)
        asked, is_shared = {}, deltas.size == self._row_length
        for shard, at in enumerate(np.split(order, bounds[1:-1])):
            if len(at):
                own = deltas if is_shared else deltas.reshape(len(order), self._row_length)[at]
                asked[shard] = "accumulate", keys_at(keys, at), own, initial, op
        self._actors.call("call_store", asked)

    def remove(self, keys: Keys) -> None:
        asked = {shard: ("remove", share) for shard, share, _ in self._batch(keys).shares()}
        self._actors.call("call_store", asked)

    def reserve(self, entries: int) -> None:
        self._actors.call_all("call_store", "reserve", -(-entries // self._actors.count))

    def export(self, lent: bool = False) -> tuple[Keys, Array, None]:
        parts = self._actors.call_at_length("call_store", [("export",)] * self._actors.count)
        keys, values, _ = map(list, zip(*parts, strict=True))
        return join_keys(self.key_bytes, keys), np.concatenate(values), None

    def replaced_by(self, fresh: HashMap) -> Self:
        self._actors.call_all("clear")
        self.insert(*fresh.export()[:2])
        return self


class ShardedRows(ShardedStore):
    """The store of a sharded embedding. It fetches each distinct row once, and pools bags here."""

    is_for_serving = is_crowded = False

    def __init__(self, actors: Actors, key_bytes: int, zeros: Array, counts_uses: bool) -> None:
        super().__init__(actors, key_bytes, len(zeros))
        self._zeros, self._counts_uses = zeros, counts_uses

    def require_room(self, keys: Keys) -> None:
        """Do nothing, since each shard checks its own share of `max_size`."""

    def _shares_of(self, batch: _Batch, admit: bool) -> dict[int, tuple[Any, ...]]:
        places = batch.places() if admit and self._counts_uses else None
        repeats = np.bincount(batch.ids, minlength=len(batch.order)).astype(np.uint32)
        asked = {}
        for shard, share, ids in batch.shares():
            start, stop = batch.bounds[shard : shard + 2]
            uses = None if places is None else places[(start <= places) & (places < stop)] - start
            asked[shard] = share, admit, repeats[ids], uses
        return asked

    def _fetch(self, batch: _Batch, admit: bool) -> tuple[list[Array], Array | None]:
        """Return each shard's rows, and a mask of the batch's keys that have no row, or None."""
        asked = self._shares_of(batch, admit)
        by_shard = dict(zip(asked, self._actors.call("read", asked), strict=True))
        if None in by_shard.values():
            # Another handle has set bounds, so these shards need each use of a key, in order.
            self._counts_uses = True
            asked = {n: x for n, x in self._shares_of(batch, admit).items() if by_shard[n] is None}
            by_shard.update(zip(asked, self._actors.call("read", asked), strict=True))
        self.is_crowded |= any(answer[2] for answer in by_shard.values())
        answers = [answer[:2] for answer in by_shard.values()]
        parts = [rows for rows, _ in answers]
        if all(absent is None for _, absent in answers):
            return parts, None
        flags = [np.zeros(len(rows), bool) if each is None else each for rows, each in answers]
        return parts, batch.gather([each[:, None] for each in flags])[:, 0]

    def read_rows(
        self, keys: Keys, defaults: Array, shape: tuple[int, ...], admit: bool
    ) -> tuple[Array, Array | None]:
        batch = self._batch(keys)
        parts, absent = self._fetch(batch, admit)
        return batch.gather(parts).reshape(shape), absent

    def read_bags(
        self, keys: Keys, splits: Array, weights: Array, mode: int, admit: bool
    ) -> tuple[Array, Array | None]:
        batch = self._batch(keys)
        parts, absent = self._fetch(batch, admit)
        bags = len(self._zeros), batch.places(), splits, weights, mode
        return bags_of_rows(lambda: np.concatenate(parts), *bags)[0], absent

    def update(self, keys: Keys, gradients: Array, *rates: float) -> bool:
        """Every shard steps, even with no keys, so that all keep one step count."""
        batch = self._batch(keys)
        if len(batch.order) < len(batch.ids):
            return False
        shares = batch.shares(even_empty=True)
        asked = {shard: ("update", share, gradients[ids], *rates) for shard, share, ids in shares}
        return all(self._actors.call("call_store", asked))

    def counts(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(*self._actors.call_all("call_store", "counts"), strict=True)))

    def _call_each(self, method: str, *arguments: Any) -> list[Any]:
        return self._actors.call_at_length(
            "call_store", [(method, *arguments)] * self._actors.count
        )

    def set_bounds(self, min_count: int, max_size: int) -> None:
        count = self._actors.count
        if 0 < max_size < count:
            raise InvalidArgumentError(
                f"max_size must be at least num_shards, {count}; got {max_size}"
            )
        shares = [(min_count, share_of(max_size, n, count) or None) for n in range(count)]
        self._actors.call_at_length("set_bounds", shares)

    def decay_counts(self, factor: float) -> None:
        self._call_each("decay_counts", factor)

    def track_changes(self) -> None:
        self._call_each("track_changes")

    def evict_unused(self, steps: int) -> Strings:
        return concatenate(self._call_each("evict_unused", steps))
