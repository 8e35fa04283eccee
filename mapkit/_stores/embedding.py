"""The object behind an embedding's handle, and its store in this process."""

from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._native.embedding import retrieval
from mapkit._native.embedding.row_math import RULES as RULES
from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.embedding.snapshots import outline, take_whole
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings, concatenate
from mapkit._stores.holds import Holds
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import count_keys, distinct, join_keys, keys_at, pieces
from mapkit._stores.protocols import Keys, Position, RowStore, Search
from mapkit._stores.table import Table
from mapkit.errors import FailedPreconditionError

# The size of the sketch that earlier releases had by default, and that their files may hold.
FORMER_COUNTERS = 1 << 23
# The most queries and results that one pass of `top_k` handles. This bounds its memory, and lets
# Ctrl-C and writers run between passes.
_QUERIES_PER_PASS, _RESULTS_PER_PASS = 256, 1 << 18


class Rows(EmbeddingRows):
    """An embedding's store in this process: the compiled rows, and the checks of `max_size`."""

    def __init__(self, key_bytes: int, *_: Any) -> None:
        self.holds = Holds(key_bytes)

    def make_room(self, keys: Keys, by_count: bool, held: KeySet | None = None) -> KeySet | None:
        """Raise if a batch's rows would not fit. Returns the keys that eviction must skip, or None.

        A shard passes `held`, the keys that its client's process is holding.
        """
        if not self.max_size:
            return None
        count = count_keys(self.key_bytes, keys)
        held = self.holds.note_use(count, self.max_size) if held is None else held
        if count + len(held or ()) <= self.max_size:
            return held
        seen, ids = distinct(self.key_bytes, keys)
        needed, unique = len(seen), seen.export()[0]
        if by_count and self.min_count > 1:
            needed = int(
                np.count_nonzero(self.reach_min_count(unique, ids) | self.contains(unique))
            )
        if needed > self.max_size:
            raise Violation("fits_max_size", needed, self.max_size)
        self._require_room_for(held, seen, needed, self.max_size)
        return held

    def reach_min_count(self, unique: Keys, ids: Array) -> Array:
        """Which of the `unique` keys reach `min_count` with the batch `unique[ids]`."""
        counts = self.counts_of(unique)
        is_due: Array = counts + np.bincount(ids, minlength=len(counts)) >= self.min_count
        return is_due

    def _require_room_for(self, held: KeySet | None, seen: KeySet, needed: int, room: int) -> None:
        if held is None:
            return
        keys = held.export()[0]
        needed += int(np.count_nonzero(self.contains(keys) & ~seen.contains(keys)))
        if needed > room:
            raise FailedPreconditionError(
                f"{needed} rows would have to stay until the optimizer's next step, since their "
                f"gradients are to come, but max_size is {room}. Raise it, step more often, "
                "or freeze what is not meant to learn"
            )

    def insert(self, keys: Keys, weights: Array, held: KeySet | None = None) -> None:
        self.require_writable()
        self.put(keys, weights, held=self.make_room(keys, by_count=False, held=held))

    def check_bounds(
        self, min_count: int, max_size: int, held: KeySet | None = None
    ) -> KeySet | None:
        """Raise if the bounds would evict the wrong rows. Returns the keys for eviction to skip."""
        self.require_writable()
        if max_size and not self.max_size:
            self.holds.add_earlier_reads()
        if 0 < max_size < (size := len(self)):
            if not self.is_ordered:
                raise Violation("has_order_of_use", size, max_size)
            held = self.holds.note_use(0, max_size) if held is None else held
            self._require_room_for(held, KeySet(self.key_bytes), 0, max_size)
        return held

    def set_bounds(self, min_count: int, max_size: int, held: KeySet | None = None) -> None:
        self.put_bounds(min_count, max_size, self.check_bounds(min_count, max_size, held))

    def evict_unused(self, steps: int) -> Strings:
        if not self.tracks_changes:
            raise Violation("tracks_changes")
        return super().evict_unused(steps)

    def export(self, lent: bool = False) -> tuple[Keys, Array, Array | None]:
        taken = take_whole(self, 0, for_training=False)
        if isinstance(taken.keys, Strings):
            keys: Keys = concatenate([taken.keys])
        else:
            keys = taken.keys.view(np.uint8).reshape(-1, self.key_bytes).copy()
        return keys, self.unpacked(taken.weights), None

    def all_keys(self) -> Keys:
        return retrieval.all_keys(self)

    def drawn_keys(self, words: Array) -> Keys:
        if (keys := retrieval.drawn_keys(self, words)) is None:
            raise Violation("has_keys")
        return keys

    def best_keys(self, search: Search) -> tuple[Keys, Array, Array]:
        most = max(1, min(_QUERIES_PER_PASS, _RESULTS_PER_PASS // max(search.k, 1)))
        if len(search.queries) <= most:
            return retrieval.best_keys(self, *search)
        parts = (_slice_search(search, piece) for piece in pieces(len(search.queries), most))
        keys, scores, counts = zip(*(retrieval.best_keys(self, *x) for x in parts), strict=True)
        return join_keys(self.key_bytes, keys), np.concatenate(scores), np.concatenate(counts)

    def unpacked(self, weights: Array) -> Array:
        """Convert stored weights to a new array of the floats that a lookup gives."""
        if self.stored_dtype != np.int8:
            return weights.astype(self.dtype)
        steps, scales = np.split(weights, [self.dim], axis=1)
        with np.errstate(all="ignore"):  # a loaded file may hold any scale
            rows: Array = steps * scales.copy().view(np.float32)
        return rows

    def refresh(self) -> None:
        """Do nothing: only a sharded store's settings can be out of date."""

    def position(self) -> Position | None:
        present = outline(self)
        if not (present.save_id or len(present.ancestors)):
            return None
        return Position(present.steps, present.delta_number, present.save_id or None)


def _slice_search(search: Search, piece: slice) -> Search:
    if len(search.splits) == 2:
        return search._replace(queries=search.queries[piece])
    splits = search.splits[piece.start : piece.stop + 1]
    excluded = keys_at(search.excluded, np.arange(splits[0], splits[-1]))
    queries = search.queries[piece]
    return search._replace(queries=queries, excluded=excluded, splits=splits - splits[0])


class EmbeddingTable(Table):
    store: RowStore

    def __init__(self, key_dtype: DType, store: RowStore) -> None:
        super().__init__("embedding", key_dtype, store.dtype, (store.dim,), store=store)

    @property
    def optimizer(self) -> bytes:
        return self.store.optimizer


def new_rows(
    key_dtype: DType,
    dtype: np.dtype[Any],
    dim: int,
    optimizer: bytes = b"sgd",
    init_std: float = 0,
    seed: int = 0,
    min_count: int = 1,
    max_size: int = -1,
    counters: int = 0,
    stored_dtype: np.dtype[Any] | None = None,
) -> Rows:
    """Make a store from AnonymousEmbedding's attrs. By default, a row holds only its weights."""
    drawing, bounds = (init_std, seed % 2**64), (min_count, max(max_size, 0))
    counting = FORMER_COUNTERS if counters == -1 else counters, counters == -1
    key_bytes = KeyCodec(key_dtype, ()).key_bytes
    stored = dtype if stored_dtype is None else stored_dtype
    return Rows(key_bytes, dtype, dim, optimizer, *drawing, *bounds, *counting, stored)
