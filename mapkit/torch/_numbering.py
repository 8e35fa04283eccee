"""The state of an IdMap: the id of each key, and the counts that decide which keys get one next."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding, Padding, store_of
from mapkit._inputs.column import Column, first_flagged
from mapkit._inputs.ragged import Ragged
from mapkit._lookup.static import StaticHashTable
from mapkit._lookup.vocabulary import Vocabulary
from mapkit._native.tensor import Tensor
from mapkit._stores.key_codec import KeyCodec
from mapkit._stores.local import count_keys, distinct, keys_at
from mapkit._stores.protocols import Keys
from mapkit._stores.reading import Request
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError
from mapkit.generated.table_extensions import StringToHashBucketFast

# An unknown integer's hash is `key % PRIME * MULTIPLIER % PRIME`. Every step fits in int64, so
# a frozen model can compute it with the operations that any runtime has.
PRIME, MULTIPLIER = 2**31 - 1, 1_327_217_885
_MISSING = np.array([-1])
_NO_POSITIONS = np.zeros(0, np.int64)
_ADMITTING = threading.Lock()  # so that two threads never both take the last ids


class Found(NamedTuple):
    """A batch's keys, and the result of looking them up before any is admitted."""

    keys: Column
    places: Array  # each key's place in the vocabulary, or -1
    missed: Array  # the positions of the keys that could be admitted
    is_padding: Array | None


class Numbering:
    """Padding has the id 0, if there is any. Then come the OOV ids, and then the vocabulary."""

    ranks: Callable[[], Any] = staticmethod(lambda: None)  # a weak reference to its Ranks
    is_frozen = False

    def __init__(
        self,
        num_ids: Any,
        key_dtype: Any,
        num_oov_ids: Any,
        padding_key: Any,
        min_count: Any,
        when_full: Any,
    ) -> None:
        self.num_ids = attrs.read_int(num_ids, "num_ids")
        self.num_oov_ids = attrs.read_int(num_oov_ids, "num_oov_ids")
        self.vocabulary, self.when_full = Vocabulary(key_dtype), when_full
        # An embedding that never gets a row. It counts the keys that are below `min_count`.
        self.counts = Embedding(1, key_dtype, seed=0, min_count=min_count)
        layout = interface.key_layout(self.vocabulary)
        self.padding = None if padding_key is None else Padding(layout, padding_key, "padding_key")
        if not isinstance(when_full, str) or when_full not in ("error", "oov"):
            raise InvalidArgumentError(f"when_full must be 'error' or 'oov', got {when_full!r:.60}")
        if self.num_oov_ids < 0 or self.num_ids < max(self.first_id, 1):
            raise InvalidArgumentError(
                f"num_ids is {self.num_ids} and num_oov_ids {self.num_oov_ids}, but num_ids must "
                "be at least 1, and cover the ids for unknown keys and for padding"
            )
        if not self.num_oov_ids and (self.min_count > 1 or when_full == "oov"):
            raise InvalidArgumentError(
                "min_count and when_full='oov' leave keys unknown, so num_oov_ids cannot be 0"
            )

    def as_plain_data(self) -> dict[str, Any]:
        """The state as a dict, so that a pickle names only public classes."""
        padding_key = self.padding and self.padding.key
        settings = self.num_oov_ids, padding_key, self.min_count, self.when_full
        spelling = interface.key_layout(self.vocabulary).spelling
        parts = {name: getattr(self, name) for name in ("vocabulary", "counts", "is_frozen")}
        return parts | {"arguments": (self.num_ids, spelling, *settings)}

    @classmethod
    def of_plain_data(cls, data: dict[str, Any]) -> Numbering:
        self = cls(*data["arguments"])
        self.vocabulary, self.counts = data["vocabulary"], data["counts"]
        self.is_frozen = data["is_frozen"]
        return self

    @property
    def first_oov_id(self) -> int:
        return int(self.padding is not None)

    @property
    def first_id(self) -> int:
        return self.first_oov_id + self.num_oov_ids

    @property
    def min_count(self) -> int:
        return int(store_of(self.counts).min_count)

    @property
    def room(self) -> int:
        """How many more keys can be admitted."""
        return self.num_ids - self.first_id - len(self.vocabulary)

    @property
    def signature(self) -> str:
        """The settings as a string, which must be equal on all ranks."""
        padding = self.padding and self.padding.key
        kind = interface.key_layout(self.vocabulary).kind
        return repr((kind, self.num_ids, self.num_oov_ids, padding, self.min_count, self.when_full))

    @property
    def tables(self) -> dict[str, Any]:
        """The tables to save. "reserved" has the settings that decide the first key's id."""
        reserved = {"padding ids": self.first_oov_id, "num_oov_ids": self.num_oov_ids}
        tables = {"vocabulary": self.vocabulary, "counts": self.counts}
        return tables | {"reserved": StaticHashTable(reserved, 0)}

    def _encode(self, keys: Tensor) -> Keys:
        return KeyCodec(keys.dtype, ()).encode(keys)

    def require_room(self) -> None:
        if self.room < 0:
            raise InvalidArgumentError(
                f"The vocabulary was given {-self.room} more keys than num_ids has room for"
            )

    def find(self, keys: Column, is_training: bool) -> Found:
        """Look up a batch's keys. An invalid key raises here, before any map changes."""
        self.require_room()
        if keys.holder is not None and not isinstance(keys.holder, Ragged):
            raise InvalidArgumentError("An IdMap takes no sparse tensor; pass its .values")
        layout = interface.key_layout(self.vocabulary)
        tensor = interface.trainable_keys(layout, keys) if is_training else keys.data
        places = store_of(self.vocabulary).find_rows(self._encode(tensor), _MISSING)
        is_padding, absent = interface.padding_mask(keys, self.padding), keys.absent
        if absent is None and is_padding is None and places.min(initial=0) >= 0:
            return Found(keys, places, _NO_POSITIONS, None)
        is_missed = places < 0
        for flags in (absent, is_padding):
            if flags is not None:
                places[flags.ravel()], is_missed[flags.ravel()] = -1, False
        if absent is not None and not self.num_oov_ids:
            has_no_id = absent if self.padding is None else keys.unfit
            if has_no_id is not None:
                raise InvalidArgumentError(
                    f"keys{first_flagged(has_no_id)} is null or out of range, and num_oov_ids is 0"
                )
        missed = np.flatnonzero(is_missed)
        if len(missed) and not (is_training or self.num_oov_ids):
            key = layout.to_array(select(keys.data, missed[:1])).tolist()[0]
            raise InvalidArgumentError(f"The key {key!r:.80} is unknown, and num_oov_ids is 0")
        return Found(keys, places, missed, is_padding)

    def candidates(self, found: Found) -> Keys:
        """The missed keys, in order. Between ranks, repeats are dropped unless they are counted."""
        is_closed = self.room == 0 and self.when_full == "oov"
        missed = self._encode(select(found.keys.data, _NO_POSITIONS if is_closed else found.missed))
        if self.min_count > 1 or self.ranks() is None:
            return missed
        return distinct(store_of(self.vocabulary).key_bytes, missed)[0].export()[0]

    def ids(self, found: Found, size: int | None = None) -> Array:
        """The batch's ids, with the keys that were admitted since the search.

        With `size`, they are what they were when the vocabulary had that many keys.
        """
        keys, places, missed, is_padding = found
        if len(missed):
            again = self._encode(select(keys.data, missed))
            places[missed] = store_of(self.vocabulary).find_rows(again, _MISSING)
        if size is not None:
            missed = np.union1d(missed, np.flatnonzero(places >= size))
            places[places >= size] = -1
        unknown = missed[places[missed] < 0] if len(missed) else missed
        ids: Array = np.add(places, self.first_id, out=places)
        if len(unknown):
            ids[unknown] = self.first_oov_id + self._oov_slots(select(keys.data, unknown))
        if keys.absent is not None:
            ids[keys.absent.ravel()] = self.first_oov_id
        if is_padding is not None:
            ids[is_padding.ravel()] = 0
        return ids.reshape(keys.data.shape)

    def _oov_slots(self, keys: Tensor) -> Any:
        if self.num_oov_ids == 1:
            return 0
        if keys.dtype is dtypes.string:
            return np.asarray(StringToHashBucketFast(keys, self.num_oov_ids))
        numbers = np.asarray(self._encode(keys))
        is_float = numbers.dtype.kind == "f"
        integers = (
            numbers.astype(np.float64).view(np.int64) if is_float else numbers.astype(np.int64)
        )
        return integers % PRIME * MULTIPLIER % PRIME % self.num_oov_ids

    def plan(self, keys: Keys) -> tuple[Keys, Keys | None]:
        """Split missed keys into those to admit and those only to count. Changes nothing."""
        store = store_of(self.vocabulary)
        if self.min_count == 1 and count_keys(store.key_bytes, keys) <= self.room:
            return keys, None
        seen, ids = distinct(store.key_bytes, keys)
        unique = seen.export()[0]
        is_due = store_of(self.counts).reach_min_count(unique, ids)
        new = np.flatnonzero(is_due & ~store.contains(unique))
        if len(new) > self.room and self.when_full == "error":
            raise ResourceExhaustedError(
                f"An IdMap with num_ids={self.num_ids} has room for {self.room} more keys, but the "
                f"batch brings {len(new)}. Make it and its rows larger, raise min_count, or pass "
                "when_full='oov' to treat further keys as unknown"
            )
        return keys_at(unique, new[: self.room]), keys_at(unique, ids[~is_due[ids]])


@translates_memory_errors
def admit(candidates: Mapping[Numbering, Keys]) -> None:
    """Give ids to the keys that reach `min_count`. If any map has no room, none changes."""
    with _ADMITTING:
        plans = [(each, *each.plan(keys)) for each, keys in candidates.items()]
        for numbering, new, waiting in plans:
            if waiting is not None and len(waiting):
                counts, request = [numbering.counts], [Request(waiting)]
                interface.read(counts, request, [None], "sum", admit=True, is_counted=False)
            store_of(numbering.vocabulary).add(new)
