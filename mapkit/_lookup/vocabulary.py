"""Ids for keys, in order of first sight."""

import os
from collections.abc import Callable, Iterable, Sized
from typing import Any, Self

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._base.messages import naming_memory
from mapkit._base.progress import Progress, report, reporting
from mapkit._lookup.base import LookupTable
from mapkit._lookup.initializers import TextFileIndex, TextFileInitializer
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.mutable import MutableHashTable
from mapkit._lookup.static import StaticHashTable
from mapkit._native.tensor import Tensor
from mapkit._saving.state import State
from mapkit._stores.local import pieces
from mapkit._tensor.column import select
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.libraries import is_from
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access, table_creation, table_extensions


class Vocabulary(LookupTable, kind="Vocabulary"):
    """Gives keys the ids 0, 1, 2... as they are added. `lookup` gives -1 for any other key."""

    __slots__ = ()

    def __init__(self, key_dtype: DTypeLike, name: str | None = None) -> None:
        self._keys, self._values = Layout.of(key_dtype, "key_dtype"), INT64
        self._default = INT64.kept(-1, "default_value")
        self._handle = table_creation.AnonymousVocabulary(self.key_dtype)

    def add(self, keys: Any) -> Array:
        """The keys' ids. Those that are new get the next ones."""
        keys = self._keys.storable(keys, "keys", "keys")
        return INT64.to_array(table_extensions.VocabularyAdd(self._handle, keys))

    def keys(self, ids: Any = None) -> Array:
        """The keys that have these ids; by default, all of them in order."""
        if ids is None and is_inferring():
            ids = TensorSpec([None], dtypes.int64)
        elif ids is None:
            with naming_memory("listing the keys"):
                ids = np.arange(len(self))
        keys = table_extensions.VocabularyKeys(
            self._handle, INT64.storable(ids, "ids"), self.key_dtype
        )
        return self._keys.to_array(keys)

    @classmethod
    def from_file(
        cls,
        path: str | bytes | os.PathLike[Any],
        *,
        key_dtype: DTypeLike = str,
        column: int = TextFileIndex.WHOLE_LINE,
        **options: Any,
    ) -> Self:
        """One key from each line. `options` are TextFileInitializer's.

        With `on_duplicate`, a repeated key keeps its first or last place, and later ids close up.
        """
        ids = dtypes.int64, TextFileIndex.LINE_NUMBER
        if "value_index_offset" in options:
            raise InvalidArgumentError(
                "A Vocabulary's ids start at 0; a StaticHashTable's need not"
            )
        table = StaticHashTable(TextFileInitializer(path, key_dtype, column, *ids, **options), -1)
        self = cls(table._keys.name)
        self._add_from(table, lambda lines: np.argsort(lines, kind="stable"))
        return self

    @classmethod
    def from_corpus(
        cls,
        batches: Iterable[Any],
        min_count: int = 1,
        max_size: int | None = None,
        specials: Iterable[Any] = (),
        *,
        key_dtype: DTypeLike | None = None,
        progress: Progress = None,
    ) -> Self:
        """`specials`, then the keys seen `min_count` times, by falling count and then by first
        sight, up to `max_size` in all. Each batch is any array-like of keys."""
        if isinstance(batches, str | bytes) or isinstance(specials, str | bytes):
            raise InvalidArgumentError(
                "batches and specials are collections of keys, not one string"
            )
        if is_from("pandas", batches, "DataFrame"):  # iterating would give its columns' names
            batches = [batches]
        specials, min_count = list(specials), attrs.read_int(min_count, "min_count")
        if max_size is not None and attrs.read_int(max_size, "max_size") < len(set(specials)):
            raise InvalidArgumentError(f"max_size is {max_size}, too small for the specials")
        with reporting(progress, "Counting"):
            counts = _count(batches, specials, key_dtype)
        self = cls(counts._keys.name)
        self.add(specials)

        def ranked(seen: Array) -> Array:
            first = len(self)  # the specials, which are also the first in `counts`
            order = first + np.argsort(-seen[first:], kind="stable")
            room = None if max_size is None else max_size - first
            return order[seen[order] >= min_count][:room]

        self._add_from(counts, ranked)
        return self

    def _add_from(self, table: LookupTable, choose: Callable[[Array], Array]) -> None:
        """Add the keys of `table` at the positions that `choose` gives for its values."""
        if is_inferring():
            return
        keys, values = table_access.LookupTableExportV2(
            table._handle, table.key_dtype, dtypes.int64
        )
        with naming_memory("ordering the keys"):
            chosen = choose(values._array)
            for piece in pieces(len(chosen)):
                self.add(select(keys, chosen[piece]))

    def _empty_handle(self, state: State) -> Tensor:
        if self._values != INT64 or self._keys.shape:
            raise ValueError("a vocabulary has scalar keys and int64 ids")
        return table_creation.AnonymousVocabulary(self.key_dtype)


def _count(
    batches: Iterable[Any], specials: list[Any], key_dtype: DTypeLike | None
) -> MutableHashTable:
    """The specials come first. Without a dtype, the first batch that has a key settles it."""

    def begin(spelling: DTypeLike) -> MutableHashTable:
        counts = MutableHashTable(spelling, dtypes.int64, 0)
        counts.accumulate(specials, 0)
        return counts

    total = len(batches) if isinstance(batches, Sized) else None
    counts = None if key_dtype is None else begin(key_dtype)
    report(0, total)
    for done, batch in enumerate(batches, 1):
        if counts is None:
            layout, batch = Layout.holding(batch, None, "a batch")
            counts = None if 0 in (batch.shape or ()) else begin(layout.name)
        if counts is not None:
            counts.accumulate(batch, 1)
        report(done, total)
    if counts is None:
        return begin(Layout.holding(specials, None, "specials")[0].name if specials else str)
    return counts
