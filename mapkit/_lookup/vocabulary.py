"""A table that numbers its keys in the order in which they are added."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike, KeyDTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.progress import Progress, reporting
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import library_of
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.times import to_python
from mapkit._lookup import vocabulary_files
from mapkit._lookup.base import Table
from mapkit._lookup.corpus import count_corpus, read_counts
from mapkit._lookup.inputs import infer_keys, read_keys, split_into_fields
from mapkit._lookup.layout import INT64, Layout
from mapkit._lookup.names import ColumnNames, Matcher, names_of
from mapkit._lookup.nulls import nulls_or_nan, skips_nulls
from mapkit._native.categories import spread
from mapkit._native.table.shortcuts import VocabularyShortcuts
from mapkit._native.tensor import Tensor
from mapkit._saving.state import SavedArray, State
from mapkit._stores.local import pieces
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit._tensor.selection import select
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import table_access, table_creation, table_extensions

if TYPE_CHECKING:
    from mapkit._inputs.libraries import protocols as kinds

_NOT_ONE_STRING = "batches and specials are collections of keys, not one string"


@translates_memory_errors
class Vocabulary(Table, VocabularyShortcuts, kind="Vocabulary"):
    """A growing, two-way mapping between keys and the ids 0, 1, 2...

    Keys get their ids in the order in which they are added. `default` and `counts` are saved with
    the vocabulary.

    Parameters
    ----------
    key_dtype : dtype or tuple of dtype
        The dtype of the keys, such as `str` or `mk.int64`; or one for each of their columns.
    name : str, optional
        Ignored. It is accepted for code ported from TensorFlow.
    default : int, default -1
        What a lookup of an unknown key gives, such as the id of "<unk>".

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

    __slots__ = ("_counts",)
    _counts: Array | None  # by id; keys added after `from_corpus` or `from_counts` have no item

    def __init__(
        self, key_dtype: KeyDTypeLike, name: str | None = None, *, default: int = -1
    ) -> None:
        self._keys, self._values, self._counts = Layout.of(key_dtype, "key_dtype"), INT64, None
        self._default = INT64.kept(attrs.read_int(default, "default"), "default", Purpose.OP)
        self._names = ColumnNames()
        self._check_dtypes()
        self._handle = table_creation.AnonymousVocabulary(self._keys.dtype)

    @classmethod
    def _empty(cls, keys: Layout, default: int) -> Self:
        self = cls(keys.spelling)  # a subclass's constructor need not take `default`
        if attrs.read_int(default, "default") != -1:
            self._default = INT64.kept(int(default), "default", Purpose.OP)
        return self

    @property
    @translates_memory_errors
    def counts(self) -> Array | None:
        """The count of each id, in a vocabulary made by `from_corpus` or `from_counts`.

        A key that was added later counts 0. Any other vocabulary has None.
        """
        return self._counts_of(len(self))

    def _counts_of(self, size: int) -> Array | None:
        return None if self._counts is None else np.pad(self._counts, (0, size - len(self._counts)))

    def _add(self, keys: Any, nulls: str) -> Any:
        """`add`, for the calls that have no shortcut."""
        skips = skips_nulls(nulls) and not is_inferring()
        with Matcher(self._names) as matcher:
            column = read_keys(self._keys, keys, matcher, by_category=True)
            if not skips or nulls_or_nan(column) is None:
                return self._add_by_ops(column)
            column = column.decoded()
            skipped = nulls_or_nan(column)
            skipped = np.zeros(column.data.shape, bool) if skipped is None else skipped
            column.require_present("keys", skipped)
            ids, kept = np.full(skipped.shape, self._default._array), np.asarray(~skipped)
            ids[kept] = self._add_by_ops(Column.of_tensor(column.only(kept)))
            return column.spread(ids)

    def _add_by_ops(self, column: Column) -> Any:
        if column.codes is None:
            keys = self._keys.storable(column, "keys", Purpose.KEYS)
            return column.spread(INT64.to_array(table_extensions.VocabularyAdd(self._handle, keys)))
        keys, positions, _ = column.tally("keys")
        # Allocate both arrays first, since nothing may fail once keys are added.
        ids = np.zeros(len(column.data), np.int64)
        result = np.empty(len(column.codes), np.int64)
        ids[positions] = Vocabulary.add(self, Column.of_tensor(keys))
        return column.replace(codes=None).spread(spread(ids, column.codes, result))

    if TYPE_CHECKING:

        @overload
        def keys(self, ids: kinds.HolderT, default: Any = ...) -> kinds.HolderT: ...  # type: ignore[overload-overlap]
        @overload
        def keys(self, ids: kinds.MaybeListsT, default: Any = ...) -> kinds.ArrayOrRagged: ...
        @overload
        def keys(self, ids: kinds.KeysT = ..., default: Any = ...) -> Array: ...

    def keys(self, ids: Any = None, default: Any = ...) -> Any:
        """Turn ids back into keys.

        Parameters
        ----------
        ids : array_like of int, optional
            Ids, in any shape or in ragged rows. The default is every id, in order.
        default : key or None, optional
            What an id that is null or has no key gives. With None, the result holds objects.

        Returns
        -------
        numpy.ndarray or Ragged
            The keys, arranged as the ids are. Keys of several columns are a structured array.

        Raises
        ------
        InvalidArgumentError
            If an id has no key and there is no `default`.

        Examples
        --------
        >>> mk.lookup.Vocabulary.from_corpus([["to", "be"]]).keys([1, 0])
        array(['be', 'to'], dtype=object)
        """
        if ids is None and is_inferring():
            ids = TensorSpec([None], dtypes.int64)
        elif ids is None:
            ids = np.arange(len(self))
        column = read_keys(INT64, ids, Matcher(self._names), name="ids")
        if default is ... or is_inferring():
            return self._keys.spread(column, self._keys_of(column.whole("ids")))
        ids = column.data._array
        is_known = np.asarray((ids >= 0) & (ids < len(self)))
        if column.absent is not None:
            is_known &= ~column.absent
        found = self._keys.to_array(self._keys_of(ids[is_known]))
        if default is None:
            found = np.fromiter(to_python(found), object, len(found))
            keys = np.full(ids.shape, None)
        else:
            filler = self._keys.storable(default, "default", Purpose.KEYS)
            if filler.shape:
                raise InvalidArgumentError(f"default must be one key, got {default!r:.60}")
            keys = np.full(ids.shape, self._keys.to_array(filler))
        keys[is_known] = found
        return column.spread(keys)

    def _keys_of(self, ids: Any) -> Tensor:
        return table_extensions.VocabularyKeys(self._handle, ids, self._keys.dtype)

    @classmethod
    def from_keys(
        cls,
        keys: Any,
        *,
        default: int = -1,
        key_dtype: KeyDTypeLike | None = None,
        on_duplicate: str = "error",
    ) -> Self:
        """Make a vocabulary whose keys keep the ids that they already have.

        Parameters
        ----------
        keys : array_like or mapping
            The keys in order of id; or a mapping from keys to the ids 0, 1, 2..., in any order.
        default : int, default -1
            What a lookup of an unknown key gives.
        key_dtype : dtype, optional
            By default, the dtype of the keys.
        on_duplicate : {"error", "keep_ids"}, default "error"
            With "keep_ids", a key may repeat. `keys` then knows each of its ids, and a lookup
            gives the first.

        Returns
        -------
        Vocabulary
            The same keys, with the same ids.

        Raises
        ------
        InvalidArgumentError
            If a key is null, the keys have no order, or a mapping's ids are not 0, 1, 2...
        FailedPreconditionError
            If a key repeats and `on_duplicate` is "error".

        Examples
        --------
        >>> mk.lookup.Vocabulary.from_keys({"be": 1, "<unk>": 0}, default=0)[["be", "or"]]
        array([1, 0])
        """
        if on_duplicate not in ("error", "keep_ids"):
            raise InvalidArgumentError(
                f"on_duplicate must be 'error' or 'keep_ids', got {on_duplicate!r:.60}"
            )
        keys = _in_order_of_id(keys)
        if key_dtype is None and isinstance(keys, list | tuple) and not keys:
            key_dtype = str
        keys, fields = split_into_fields(keys, "keys")
        if key_dtype is None:
            layout, keys = infer_keys(keys, "keys", takes_vectors=False)
        else:
            layout = Layout.of(key_dtype, "key_dtype")
        tensor = layout.storable(keys, "keys", Purpose.KEYS)
        if tensor.shape is not None and len(tensor.shape) != 1:
            raise InvalidArgumentError(f"Expected a sequence of keys, got shape {tensor.shape}")
        self = cls._empty(layout, default)
        self._names = ColumnNames(names_of(fields))
        self._append(tensor)
        if on_duplicate == "error" and not is_inferring() and self._store.repeats:  # type: ignore[attr-defined]
            first = Table.lookup(self, Column.of_tensor(tensor))
            later = int((first != np.arange(len(first))).argmax())
            raise FailedPreconditionError(
                f"The key {to_python(self.keys(later))!r:.200} has the ids {first[later]} and "
                f'{later}. To keep every id as it is, pass on_duplicate="keep_ids"'
            )
        return self

    def _append(self, keys: Tensor) -> None:
        if is_inferring():
            return
        for piece in pieces(len(keys)):
            part = select(keys, np.arange(piece.start, piece.stop))
            table_extensions.VocabularyAppend(self._handle, part)

    @classmethod
    def from_file(
        cls,
        path: str | bytes | os.PathLike[Any],
        *,
        column: int | None = None,
        id_column: int | None = None,
        key_dtype: DTypeLike = str,
        default: int = -1,
        **options: Any,
    ) -> Self:
        r"""Read a vocabulary from a text file with one key on each line, or from JSON.

        A file that could be read in two ways is refused, with the options that settle it.

        Parameters
        ----------
        path : str, bytes or path-like
            The file to read, which may be compressed with gzip, bzip2 or xz. A name that ends in
            ".json" is read as a list of keys, an object from keys to ids or from ids to keys, a
            tokenizer.json, or a config.json with an "id2label".
        column : int or TextFileIndex, optional
            The column of the keys, counted from 0. By default a key is a whole line, and a file
            that seems to have columns is refused. `TextFileIndex.WHOLE_LINE` reads it anyway.
        id_column : int or TextFileIndex, optional
            The column of the ids, which must be 0, 1, 2... in any order. By default the lines are
            numbered from 0, and a file that seems to give other ids is refused.
            `TextFileIndex.LINE_NUMBER` numbers the lines anyway.
        key_dtype : dtype, default str
            The dtype to parse keys as.
        default : int, default -1
            What a lookup of an unknown key gives.
        **options
            The options of TextFileInitializer, except `value_index_offset`. A pretrained model's
            ids are kept by `blank_lines="keep"` and `on_duplicate="keep_ids"`; "first" and "last"
            drop the repeats and renumber the later keys. JSON takes only `on_duplicate`,
            `vocab_size`, `encoding` and `progress`.

        Returns
        -------
        Vocabulary
            The keys, with the ids that the file gives them.

        Raises
        ------
        NotFoundError
            If the file does not exist.
        InvalidArgumentError
            If an option is invalid, or the file cannot be parsed or could be read in two ways.
        FailedPreconditionError
            If a key repeats and `on_duplicate` is "error", the default.

        Examples
        --------
        >>> with open("words.txt", "w") as file:
        ...     print("to", "be", sep="\n", file=file)
        >>> mk.lookup.Vocabulary.from_file("words.txt")[["be", "or"]]
        array([ 1, -1])
        >>> with open("ids.txt", "w") as file:
        ...     print("be 1", "to 0", sep="\n", file=file)
        >>> mk.lookup.Vocabulary.from_file("ids.txt", column=0, id_column=1, delimiter=" ").keys()
        array(['to', 'be'], dtype=object)
        """
        keys = vocabulary_files.read_file_keys(path, key_dtype, column, id_column, options)
        return cls.from_keys(keys, default=default, key_dtype=key_dtype, on_duplicate="keep_ids")

    @classmethod
    def from_corpus(
        cls,
        batches: Iterable[Any],
        min_count: int = 1,
        max_size: int | None = None,
        specials: Iterable[Any] = (),
        *,
        key_dtype: KeyDTypeLike | None = None,
        default: int = -1,
        nulls: str = "error",
        progress: Progress = None,
    ) -> Self:
        """Count the keys of a corpus, and build a vocabulary with the most frequent first.

        Parameters
        ----------
        batches : iterable of array_like
            The corpus, as batches of keys. It is read once. A column or a frame is one batch, and
            a Counter is a batch that is counted already. Another mapping, or a Series of counts
            such as `value_counts()` gives, is an error: use `from_counts`. A list of tuples,
            structs, or a frame that mixes strings, numbers or times gives keys of several columns.
        min_count : int, default 1
            Leave out keys that occur fewer times than this.
        max_size : int, optional
            The largest number of keys to keep, including the specials.
        specials : iterable, optional
            Keys that get the first ids whatever their counts, such as "<pad>".
        key_dtype : dtype, optional
            By default, the dtype of the first batch that is not empty. It is required if a batch is
            a tuple, or a frame whose columns are of one kind. One dtype then makes each item a key,
            and a tuple of dtypes makes each row a key.
        default : int, default -1
            What a lookup of an unknown key gives.
        nulls : {"error", "skip"}, default "error"
            With "error", a null key raises. With "skip", nulls and NaN are not counted.
        progress : bool or callable, optional
            True draws a tqdm bar on standard error. A function is called with `(done, total)`,
            in batches. `total` is None if `batches` has no length.

        Returns
        -------
        Vocabulary
            The specials, then the other keys by descending count. Ties go to the key seen first.
            Its `counts` has the count of each id.

        Raises
        ------
        InvalidArgumentError
            If `batches` or `specials` is a single string, `max_size` is too small for the
            specials, or a key is null and not skipped, or does not fit the dtype.

        Examples
        --------
        >>> corpus = [["be", "to"], ["or", "to"]]
        >>> mk.lookup.Vocabulary.from_corpus(corpus, max_size=3, specials=["<pad>"]).keys()
        array(['<pad>', 'to', 'be'], dtype=object)
        """
        if isinstance(batches, str | bytes):
            raise InvalidArgumentError(_NOT_ONE_STRING)
        specials = _checked_specials(specials, min_count, max_size, default)
        with reporting(progress, "Counting"):
            table = count_corpus(batches, specials, key_dtype, nulls, callable(progress))
        return cls._from_counter(table, min_count, max_size, specials, default)

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        min_count: int = 1,
        max_size: int | None = None,
        specials: Iterable[Any] = (),
        *,
        key_dtype: KeyDTypeLike | None = None,
        default: int = -1,
        nulls: str = "error",
    ) -> Self:
        """Build a vocabulary from keys that are counted already, with the most frequent first.

        Parameters
        ----------
        counts : Table, mapping or pandas.Series
            Each key's count, as from `accumulate`, a Counter or pandas' `value_counts()`. The
            counts of a key that repeats are summed.
        min_count, max_size, specials, default, nulls : optional
            As for `from_corpus`.
        key_dtype : dtype, optional
            By default, the dtype of the keys.

        Returns
        -------
        Vocabulary
            The specials, then the other keys by descending count. Ties keep the order of `counts`.

        Raises
        ------
        InvalidArgumentError
            If a count is negative or not a whole number, or as for `from_corpus`.

        Examples
        --------
        >>> mk.lookup.Vocabulary.from_counts({"be": 2, "to": 5, "or": 1}, min_count=2).keys()
        array(['to', 'be'], dtype=object)
        """
        specials = _checked_specials(specials, min_count, max_size, default)
        table = read_counts(counts, specials, key_dtype, nulls)
        return cls._from_counter(table, min_count, max_size, specials, default)

    @classmethod
    def _from_counter(
        cls,
        table: Table,
        min_count: int,
        max_size: int | None,
        specials: list[Any],
        default: int,
    ) -> Self:
        self = cls._empty(table._keys, default)
        self.add(specials)
        self._names = table._names
        if is_inferring():
            return self
        keys, seen = table_access.LookupTableExportV2(
            table._handle, table._keys.dtype, dtypes.int64
        )
        # The specials are already added, and are also the first entries of the table.
        first, counts = len(self), seen._array
        order = first + most_frequent_first(counts[first:])
        chosen = order[counts[order] >= min_count][: None if max_size is None else max_size - first]
        self._counts = np.concatenate([counts[:first], counts[chosen]])
        for piece in pieces(len(chosen)):
            self.add(Column.of_tensor(select(keys, chosen[piece])))
        return self

    def _details(self) -> str:
        default = self._default._array
        return "" if default == -1 else f", default={default}"

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        arrays = super()._saved_arrays(state)
        if state.settings.get("has_counts"):
            arrays.append(SavedArray("counts", dtypes.int64, (), per_entry=True))
        return arrays

    def _state(self) -> State:
        state = super()._state()
        if self._store.repeats:  # type: ignore[attr-defined]
            state.settings["has_repeats"] = True
        if self._counts is not None:
            state.settings["has_counts"] = True
            state.arrays["counts"] = self._counts_of(state.count("size"))
        return state

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._counts = None
        if state.settings.get("has_counts"):
            counts = state.flat("counts", dtypes.int64)
            self._counts = counts if state.mapped_from else counts.copy()

    def _empty_handle(self, state: State) -> Tensor:
        if self._values != INT64 or self._keys.shape:
            raise ValueError("a vocabulary has scalar keys and int64 ids")
        return table_creation.AnonymousVocabulary(self._keys.dtype)


def _checked_specials(
    specials: Any, min_count: int, max_size: int | None, default: int
) -> list[Any]:
    """Check the options before the corpus is used up, and return the specials as a list."""
    if isinstance(specials, str | bytes):
        raise InvalidArgumentError(_NOT_ONE_STRING)
    attrs.read_int(default, "default")
    attrs.read_int(min_count, "min_count")
    if getattr(specials, "ndim", 1) > 1:  # a loop over a frame would give its column names
        specials = np.asarray(specials, object).ravel()
    listed = list(specials)
    if max_size is not None and attrs.read_int(max_size, "max_size") < len(set(listed)):
        raise InvalidArgumentError(f"max_size is {max_size}, too small for the specials")
    return listed


def _in_order_of_id(keys: Any) -> Any:
    if isinstance(keys, set | frozenset):
        raise InvalidArgumentError("A set has no order, so its ids would vary; pass sorted(keys)")
    labels = library_of(keys).labels(keys)
    is_integers = labels is not None and getattr(keys, "ndim", 0) == 1 and keys.dtype.kind in "iu"
    if is_integers and labels.dtype.kind not in "iu":
        raise InvalidArgumentError(
            "A Series of integers may be the keys or their ids; pass its .array or its .to_dict()"
        )
    if not isinstance(keys, Mapping):
        return keys
    if isinstance(next(iter(keys.values()), None), str | bytes):
        raise InvalidArgumentError(
            "The mapping must go from keys to ids. If it goes from ids to keys, pass its values in "
            "order of id"
        )
    names, ids = list(keys), INT64.storable(list(keys.values()), "ids", Purpose.OP)._array
    order = np.argsort(ids, axis=None)
    if ids.ndim != 1 or not np.array_equal(ids[order], np.arange(len(ids))):
        raise InvalidArgumentError(
            f"The ids of {len(names)} keys must be 0 to {len(names) - 1}, each once. "
            "A StaticHashTable keeps any ids"
        )
    return [names[position] for position in order.tolist()]


def most_frequent_first(counts: Array) -> Array:
    """Positions by falling count, with ties in order."""
    if len(counts) == 0 or counts.max() >= 2**31:
        return np.argsort(-counts, kind="stable")
    # Pack each count and position into one int64: np.sort is vectorised, a stable argsort is not.
    packed: Array = np.sort(np.arange(len(counts)) - (counts << 32))
    return packed & 0xFFFFFFFF
