"""The stores of sharded tables and embeddings: each call goes out to the shards."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._embedding.interface import Config, merged_id
from mapkit._loading.resharding import shares_of
from mapkit._native.table.hashmap import HashMap
from mapkit._native.table.keyset import KeySet
from mapkit._native.table.partition import deal, gather
from mapkit._native.text.strings import Strings, concatenate
from mapkit._stores.holds import Holds
from mapkit._stores.local import count_keys, distinct, join_keys, keys_at
from mapkit._stores.protocols import Keys, Position, Rates, Search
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
        held = self._held_keys(len(last))
        asked = {shard: (share, rows[last[ids]], held) for shard, share, ids in batch.shares()}
        self._actors.call("insert", asked)

    def _held_keys(self, uses: int) -> Keys | None:
        """Note `uses` more uses of keys, and return the keys that the shards must not evict."""
        return None

    def accumulate(self, keys: Keys, deltas: Array, initial: Array, op: bytes = b"add") -> None:
        """Repeated keys are all sent, so that floats add up in the same order as in one process.

        If integers overflow on one shard, the others subtract their parts again. Asking them all
        beforehand would double the time of every call.
        """
        if not isinstance(keys, Strings):
            keys = keys.ravel().view(np.uint8).reshape(-1, self.key_bytes)
        order, bounds = deal(KeySet(self.key_bytes), keys, self._actors.count)
        parts, is_shared = {}, deltas.size == self._row_length
        for shard, at in enumerate(np.split(order, bounds[1:-1])):
            if len(at):
                own = deltas if is_shared else deltas.reshape(len(order), self._row_length)[at]
                parts[shard] = keys_at(keys, at), own, initial
        asked = {shard: (*part, op) for shard, part in parts.items()}
        answers = dict(zip(asked, self._actors.call("accumulate", asked), strict=True))
        if overflows := [each for each in answers.values() if isinstance(each, Violation)]:
            added = {n: new for n, new in answers.items() if not isinstance(new, Violation)}
            self._actors.call("subtract", {n: (*parts[n], new) for n, new in added.items()})
            raise overflows[0]

    def remove(self, keys: Keys) -> None:
        asked = {shard: ("remove", share) for shard, share, _ in self._batch(keys).shares()}
        self._actors.call("call_store", asked)

    def reserve(self, entries: int) -> None:
        self._actors.call_all("call_store", "reserve", -(-entries // self._actors.count))

    def export(self, lent: bool = False) -> tuple[Keys, Array, None]:
        parts = self._actors.call_without_deadline("call_store", [("export",)] * self._actors.count)
        keys, values, _ = map(list, zip(*parts, strict=True))
        return join_keys(self.key_bytes, keys), np.concatenate(values), None

    def replace_entries(self, fresh: HashMap) -> None:
        self._actors.call_all("clear")
        self.insert(*fresh.export()[:2])


class ShardedRows(ShardedStore):
    """The store of a sharded embedding. It fetches each distinct row once, and pools bags here."""

    is_for_serving = is_crowded = False

    def __init__(self, actors: Actors, key_bytes: int, config: Config, optimizer: bytes) -> None:
        super().__init__(actors, key_bytes, config.dim)
        self.dim, self.dtype, self.optimizer = config.dim, config.dtype, optimizer
        self.min_count, self.max_size = config.min_count, config.max_size or 0
        self.holds = Holds(key_bytes)
        self._counts_uses = bool(self.min_count > 1 or self.max_size or config.track_changes)

    def make_room(self, keys: Keys, by_count: bool, held: KeySet | None = None) -> KeySet | None:
        """Each shard checks its own share of `max_size`, so any held key may be at risk."""
        return self.holds.note_use(count_keys(self.key_bytes, keys), 0)

    def _held_keys(self, uses: int) -> Keys | None:
        return _exported(self.holds.note_use(uses, 0))

    def _read_arguments(self, batch: _Batch, admit: bool, held: Keys | None) -> dict[int, Any]:
        places = batch.places() if admit and self._counts_uses else None
        repeats = np.bincount(batch.ids, minlength=len(batch.order)).astype(np.uint32)
        asked = {}
        for shard, share, ids in batch.shares():
            start, stop = batch.bounds[shard : shard + 2]
            uses = None if places is None else places[(start <= places) & (places < stop)] - start
            asked[shard] = share, admit, repeats[ids], uses, held
        return asked

    def fetch(self, keys: Keys, admit: bool, held: KeySet | None) -> tuple[Array, Array]:
        """The distinct keys' rows, and each given key's place among those, or -1 for none."""
        batch, kept = self._batch(keys), _exported(held)
        asked = self._read_arguments(batch, admit, kept)
        by_shard = dict(zip(asked, self._actors.call("read", asked), strict=True))
        if None in by_shard.values():
            # Another handle has set bounds, so these shards need each use of a key, in order.
            self._counts_uses = True
            self.refresh()
            asked = self._read_arguments(batch, admit, kept)
            asked = {shard: each for shard, each in asked.items() if by_shard[shard] is None}
            by_shard.update(zip(asked, self._actors.call("read", asked), strict=True))
        parts, absent, are_crowded = zip(*by_shard.values(), strict=True)
        self.is_crowded |= any(are_crowded)
        places = batch.places()
        if any(each is not None for each in absent):
            pairs = zip(parts, absent, strict=True)
            flags = [np.zeros(len(rows), bool) if each is None else each for rows, each in pairs]
            places[np.concatenate(flags)[places]] = -1
        return np.concatenate(parts), places

    def step_remotely(self, keys: Keys, gradients: Array, rates: Rates) -> None:
        """Step the distinct `keys`. A shard with no keys steps too, to keep one step count."""
        shares = self._batch(keys).shares(even_empty=True)
        asked = {n: (share, gradients[ids], rates, self.optimizer) for n, share, ids in shares}
        self._actors.call("step", asked)

    def all_keys(self) -> Keys:
        return join_keys(self.key_bytes, self._call_each("all_keys"))

    def drawn_keys(self, words: Array) -> Keys:
        starts = np.cumsum([0, *self._actors.call_all("call_store", "__len__")], dtype=np.uint64)
        if len(words) and not starts[-1]:
            raise Violation("has_keys")
        places = words % max(starts[-1], np.uint64(1))
        shards = np.searchsorted(starts, places, side="right") - 1
        asked = {
            n: ("drawn_keys", places[shards == n] - starts[n]) for n in range(self._actors.count)
        }
        keys = join_keys(self.key_bytes, self._actors.call("call_store", asked))
        return keys_at(keys, np.argsort(np.argsort(shards, kind="stable")))

    def best_keys(self, search: Search) -> tuple[Keys, Array, Array]:
        """Merge each shard's best keys: by falling score, with ties going to the lesser key."""
        parts, scored, counted = zip(*self._call_each("best_keys", search), strict=True)
        keys, scores = join_keys(self.key_bytes, parts), np.concatenate(scored)
        if isinstance(keys, Strings):
            values = keys.to_array((len(keys),))
        else:
            values = keys.view(f"{search.key_kind}{self.key_bytes}").ravel()
        queries = np.concatenate([np.repeat(np.arange(len(each)), each) for each in counted])
        order = np.lexsort((np.argsort(np.argsort(values)), -scores, queries))
        counts = np.sum(counted, axis=0)
        order = order[
            np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts) < search.k
        ]
        return keys_at(keys, order), scores[order], np.minimum(counts, search.k)

    def set_optimizer(self, optimizer: bytes) -> None:
        self._call_each("set_optimizer", optimizer)
        self.optimizer = optimizer

    def counts(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(*self._actors.call_all("call_store", "counts"), strict=True)))

    def position(self) -> Position | None:
        """The place in the chain of deltas. A delta that some shard lacks counts as unapplied."""
        parts = self._actors.call_all("call_store", "position")
        if not all(parts):
            return None
        steps, numbers, ids = zip(*parts, strict=True)
        return Position(max(steps), min(numbers), merged_id([each or 0 for each in ids]) or None)

    def last_delta_number(self) -> int:
        parts = self._actors.call_all("call_store", "position")
        return max(each.delta_number if each else 0 for each in parts)

    def refresh(self) -> None:
        min_counts, shares, optimizers = zip(*self._actors.call_all("settings"), strict=True)
        self.min_count, self.max_size = max(min_counts), sum(shares) if all(shares) else 0
        self.optimizer = optimizers[0]

    def _call_each(self, method: str, *arguments: Any) -> list[Any]:
        return self._actors.call_without_deadline(
            "call_store", [(method, *arguments)] * self._actors.count
        )

    def set_bounds(self, min_count: int, max_size: int) -> None:
        count = self._actors.count
        if 0 < max_size < count:
            raise InvalidArgumentError(
                f"max_size must be at least num_shards, {count}; got {max_size}"
            )
        sizes = self._actors.call_all("call_store", "__len__")
        shares = shares_of(max_size, sizes) if max_size else [0] * count
        if max_size and not self.max_size:
            self.holds.add_earlier_reads()
        held = self._held_keys(0)
        for is_trial in (True, False):  # so that no shard changes if another refuses
            bounds = [(min_count, share, held, is_trial) for share in shares]
            self._actors.call_without_deadline("set_bounds", bounds)
        self.min_count, self.max_size = min_count, max_size

    def decay_counts(self, factor: float) -> None:
        self._call_each("decay_counts", factor)

    def track_changes(self) -> None:
        self._call_each("track_changes")

    def evict_unused(self, steps: int) -> Strings:
        return concatenate(self._call_each("evict_unused", steps))


def _exported(held: KeySet | None) -> Keys | None:
    return None if held is None else held.export()[0]
