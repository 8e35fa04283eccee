"""A table that numbers its keys in the order in which they are added."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sized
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
from mapkit._native.categories import spread
from mapkit._native.sequences import join_lists
from mapkit._native.tensor import Tensor, from_strings
from mapkit._saving.state import State
from mapkit._stores.local import pieces
from mapkit._tensor.column import select
from mapkit._tensor.convert import read
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.libraries import is_from
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access, table_creation, table_extensions

_RUN = 1 << 13  # strings, which are then still in the cache when they are counted


class Vocabulary(LookupTable, kind="Vocabulary"):
    """A growing, two-way mapping between keys and the ids 0, 1, 2...

    Keys get their ids in the order in which they are added. Looking up any other key gives -1.

    Parameters
    ----------
    key_dtype : dtype
        The dtype of the keys, such as `str` or `mk.int64`.
    name : str, optional
        Ignored. It is accepted for code ported from TensorFlow.

    Raises
    ------
    InvalidArgumentError
        If keys cannot have this dtype.

    Examples
    --------
    >>> words = mk.lookup.Vocabulary(str)
    >>> words.add(["to", "be", "to"])
    array([0, 1, 0])
    >>> words[["be", "or"]]
    array([ 1, -1])
    """

    __slots__ = ()

    def __init__(self, key_dtype: DTypeLike, name: str | None = None) -> None:
        self._keys, self._values = Layout.of(key_dtype, "key_dtype"), INT64
        self._default = INT64.kept(-1, "default_value")
        self._check_dtypes()
        self._handle = table_creation.AnonymousVocabulary(self.key_dtype)

    def add(self, keys: Any) -> Array:
        """Give each new key the next id, and return the ids of all the keys.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape.

        Returns
        -------
        numpy.ndarray of int64
            The ids, in the shape of `keys`.

        Raises
        ------
        InvalidArgumentError
            If a key is null or does not fit the key dtype.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> mk.lookup.Vocabulary(mk.int64).add([700, 30, 700])
        array([0, 1, 0])
        """
        if (ids := self._try_add(keys)) is not None:
            return ids
        batch = self._query(keys)
        if batch.codes is None:
            keys = self._keys.storable(batch, "keys", "keys")
            return INT64.to_array(table_extensions.VocabularyAdd(self._handle, keys))
        keys, positions, _ = batch.tally("keys")
        with naming_memory("adding keys"):  # first, since nothing may fail once keys are added
            ids, result = (
                np.zeros(len(batch.tensor), np.int64),
                np.empty(len(batch.codes), np.int64),
            )
        ids[positions] = Vocabulary.add(self, keys)
        return spread(ids, batch.codes, result)

    def keys(self, ids: Any = None) -> Array:
        """Turn ids back into keys.

        Parameters
        ----------
        ids : array_like of int, optional
            Ids, in any shape. The default is every id, in order.

        Returns
        -------
        numpy.ndarray
            The keys, in the shape of `ids`.

        Raises
        ------
        InvalidArgumentError
            If an id is negative, or not less than `len(vocabulary)`.

        Examples
        --------
        >>> mk.lookup.Vocabulary.from_corpus([["to", "be"]]).keys([1, 0])
        array(['be', 'to'], dtype=object)
        """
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
        r"""Read a vocabulary from a text file with one key on each line.

        Parameters
        ----------
        path : str, bytes or path-like
            The file to read.
        key_dtype : dtype, default str
            The dtype to parse keys as.
        column : int, optional
            The column of the keys, counted from 0. The default is the whole line.
        **options
            The options of TextFileInitializer, except `value_index_offset`. With `on_duplicate`,
            a repeated key keeps its first or last position, and the ids stay consecutive.

        Returns
        -------
        Vocabulary
            The keys, numbered in the order of the file.

        Raises
        ------
        NotFoundError
            If the file does not exist.
        InvalidArgumentError
            If an option is invalid, or a line cannot be parsed.
        FailedPreconditionError
            If a key repeats and `on_duplicate` is "error", the default.

        Examples
        --------
        >>> with open("words.txt", "w") as file:
        ...     print("to", "be", sep="\n", file=file)
        >>> mk.lookup.Vocabulary.from_file("words.txt")[["be", "or"]]
        array([ 1, -1])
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
        """Count the keys of a corpus, and build a vocabulary with the most frequent first.

        Parameters
        ----------
        batches : iterable of array_like
            The corpus, as batches of keys. It is read once.
        min_count : int, default 1
            Leave out keys that occur fewer times than this.
        max_size : int, optional
            The largest number of keys to keep, including the specials.
        specials : iterable, optional
            Keys that get the first ids whatever their counts, such as "<pad>".
        key_dtype : dtype, optional
            By default, the dtype of the first batch that is not empty.
        progress : bool or callable, optional
            True draws a tqdm bar on standard error. A function is called with `(done, total)`,
            in batches. `total` is None if `batches` has no length.

        Returns
        -------
        Vocabulary
            The specials, then the other keys by descending count. Ties go to the key seen first.

        Raises
        ------
        InvalidArgumentError
            If `batches` or `specials` is a single string, `max_size` is too small for the
            specials, or a key is null or does not fit the dtype.

        Examples
        --------
        >>> corpus = [["be", "to"], ["or", "to"]]
        >>> mk.lookup.Vocabulary.from_corpus(corpus, max_size=3, specials=["<pad>"]).keys()
        array(['<pad>', 'to', 'be'], dtype=object)
        """
        if isinstance(batches, str | bytes) or isinstance(specials, str | bytes):
            raise InvalidArgumentError(
                "batches and specials are collections of keys, not one string"
            )
        if is_from("pandas", batches, "DataFrame"):  # iterating would give its columns' names
            batches = [batches]
        if is_from("pandas", specials, "DataFrame"):
            specials = np.asarray(specials, object).ravel()
        specials, min_count = list(specials), attrs.read_int(min_count, "min_count")
        if max_size is not None and attrs.read_int(max_size, "max_size") < len(set(specials)):
            raise InvalidArgumentError(f"max_size is {max_size}, too small for the specials")
        with reporting(progress, "Counting"):
            counts = _count(batches, specials, key_dtype, callable(progress))
        self = cls(counts._keys.name)
        self.add(specials)

        def ranked(seen: Array) -> Array:
            # The specials are already added, and are also the first entries of `counts`.
            first = len(self)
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
    batches: Iterable[Any], specials: list[Any], key_dtype: DTypeLike | None, reports_each: bool
) -> MutableHashTable:
    """Count each key, with the specials as the first entries.

    Without a dtype, the first batch that is not empty decides it.
    """

    def begin(spelling: DTypeLike) -> MutableHashTable:
        counts = MutableHashTable(spelling, dtypes.int64, 0)
        counts.accumulate(specials, 0)
        return counts

    total, done = len(batches) if isinstance(batches, Sized) else None, 0
    counts, rest = None if key_dtype is None else begin(key_dtype), iter(batches)
    report(0, total)
    for batch in rest:
        if counts is None:
            batch = read(batch, None, "a batch", by_category=True)
            if 0 not in (batch.tensor.shape or ()):
                counts = begin(Layout.matching(batch).name)
        if counts is not None:
            counts.accumulate(batch, 1)
        report(done := done + 1, total)
        if counts is not None and counts.key_dtype is dtypes.string and not reports_each:
            for joined, count in _in_runs(rest):
                counts.accumulate(joined, 1)
                report(done := done + count, total)
    if counts is None:
        return begin(Layout.holding(specials, None, "specials")[0].name if specials else str)
    return counts


def _in_runs(batches: Iterator[Any]) -> Iterator[tuple[Any, int]]:
    """Join short lists of strings into long batches. Each comes with how many it stands for."""
    while True:
        with naming_memory("joining batches"):
            strings, count, others = join_lists(batches, _RUN)
        if count:
            yield from_strings(strings, (len(strings),)), count
        elif not others:
            return
        yield from ((batch, 1) for batch in others)
