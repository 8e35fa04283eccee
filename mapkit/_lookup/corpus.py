"""Counts the keys of a corpus, for `Vocabulary.from_corpus` and `from_counts`."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from mapkit._base import dtypes
from mapkit._base.dtypes import KeyDTypeLike
from mapkit._base.progress import report
from mapkit._inputs.column import Fields, Holder
from mapkit._inputs.libraries import library_of, python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import unwrap
from mapkit._lookup.base import Table
from mapkit._lookup.initializers import entries_of
from mapkit._lookup.inputs import infer_keys, kinds_of, read_fields, split_into_fields
from mapkit._lookup.layout import INT64, ColumnsLayout, Layout
from mapkit._lookup.mutable import MutableHashTable
from mapkit._lookup.nulls import nulls_or_nan, skips_nulls
from mapkit._native.sequences import join_lists
from mapkit._native.tensor import Tensor, from_strings
from mapkit.errors import InvalidArgumentError

_JOINED_STRINGS = 1 << 13  # few enough to be still in the CPU cache when they are counted


def count_corpus(
    batches: Iterable[Any],
    specials: list[Any],
    key_dtype: KeyDTypeLike | None,
    nulls: str,
    reports_each: bool,
) -> MutableHashTable:
    """Count each key, with the specials as the first entries.

    Without a dtype, the first batch that has a key decides it.
    """
    begin = functools.partial(_new_counter, specials)
    skips, keyless = skips_nulls(nulls), None
    is_one = isinstance(batches, Holder | Mapping) or not library_of(batches).holds_batches(batches)
    batches = [batches] if is_one else batches
    total, done = _length_of(batches), 0
    counts, rest = None if key_dtype is None else begin(key_dtype), iter(batches)
    report(0, total)
    for batch in rest:
        keys, times = _keys_and_counts(batch)
        if counts is None:
            layout, keys, has_key = _infer_layout(keys, skips)
            keyless = keyless or layout
            if layout and has_key:
                counts = begin(layout.spelling)
        if counts is not None:
            _count_into(counts, keys, times, nulls)
        report(done := done + 1, total)
        if counts is not None and counts._keys.kind == "string" and not reports_each:
            for joined, count in _join_short_batches(rest):
                keys, times = _keys_and_counts(joined)
                _count_into(counts, keys, times, nulls)
                report(done := done + count, total)
    if counts is not None:
        return counts
    if specials:
        keyless, _ = infer_keys(split_into_fields(specials, "specials")[0], "specials", False)
    return begin(str if keyless is None else keyless.spelling)


def read_counts(
    source: Any, specials: list[Any], key_dtype: KeyDTypeLike | None, nulls: str
) -> MutableHashTable:
    """As `count_corpus`, for the counts in a table, a mapping or a Series."""
    keys, times = entries_of(source)
    if isinstance(source, Table) and hasattr(source, "counts"):
        times = source.counts  # a vocabulary's values are its ids
        if times is None:
            raise InvalidArgumentError("This Vocabulary has ids, but no counts")
    times = INT64.storable(times, "counts", Purpose.VALUES)
    if len(times.shape) != 1 or (isinstance(times, Tensor) and (times._array < 0).any()):
        raise InvalidArgumentError("Each key must have one count, which may not be negative")
    if isinstance(source, Table):
        layout = source._keys
        if layout.shape:  # a vocabulary holds a vector as a key of several columns
            keys = keys if isinstance(keys, Fields) else Fields(keys.T)
            layout = ColumnsLayout.joining([layout.with_shape(())] * layout.shape[0])
        key_dtype = layout.spelling if key_dtype is None else key_dtype
    if key_dtype is None:
        inferred, _, _ = _infer_layout(keys, skips_nulls(nulls))
        key_dtype = None if inferred is None else inferred.spelling
    if key_dtype is None:
        return count_corpus([keys], specials, None, nulls, False)  # there are only nulls, if any
    (counts := _new_counter(specials, key_dtype)).accumulate(keys, times, nulls=nulls)
    return counts


def _new_counter(specials: list[Any], spelling: KeyDTypeLike) -> MutableHashTable:
    counts = MutableHashTable(spelling, dtypes.int64, 0)
    counts.accumulate(specials, 0)
    return counts


def _length_of(batches: Iterable[Any]) -> int | None:
    """A tf.data Dataset and a DataLoader have `__len__` even if they do not know their length."""
    try:
        return len(batches) if isinstance(batches, Sized) else None
    except TypeError:
        return None


def _keys_and_counts(batch: Any) -> tuple[Any, Any]:
    """Return a batch's keys, and the count to add for each."""
    if isinstance(batch, Counter):
        seen = +batch  # drops counts below 1, as Counter.elements does
        return list(seen), list(seen.values())
    if isinstance(batch, Mapping):
        raise InvalidArgumentError(
            "A mapping may hold counts, ids or columns. Pass collections.Counter(mapping) for "
            "counts, or mapping.values() for columns; Vocabulary.from_keys takes ids"
        )
    if library_of(batch).is_numbered(batch):
        raise InvalidArgumentError(
            "This Series may hold keys, or the counts of the keys in its index. Pass its .array "
            "for keys, or collections.Counter(series.to_dict()) for counts"
        )
    return batch, 1


def _infer_layout(keys: Any, skips: bool) -> tuple[Layout | None, Any, bool]:
    """Return a batch's layout (None if it shows no dtype), its keys, and whether it has any key."""
    keys, fields = split_into_fields(unwrap(keys, "a batch")[0], "a batch")
    if isinstance(keys, tuple) and keys:
        keys = fields = _as_one_key(keys)
    if fields is not None:
        keys = fields = read_fields(fields, "a batch")
        if fields.is_frame and len(fields) == 1:
            keys, fields = fields[0], None
        elif fields.is_frame and len(kinds_of(fields)) < 2:
            raise InvalidArgumentError(_ambiguity_message("frame", "cell", "row"))
    layout, column = infer_keys(keys, "a batch", takes_vectors=False)
    gaps = nulls_or_nan(column) if skips else None
    is_keyless = 0 in (column.data.shape or ()) or (gaps is not None and gaps.all())
    has_type = not any(each.is_python for each in column.fields or [column])
    # Return the fields rather than the joined column, so that the table learns their names.
    return layout if has_type or not is_keyless else None, fields or column, not is_keyless


def _as_one_key(batch: tuple[Any, ...]) -> Fields:
    """Read a tuple that mixes strings and other values as one key. Any other is ambiguous."""
    known = [each for each in batch if not python.is_null(each)]
    if len({isinstance(each, str | bytes) for each in known}) < 2:
        raise InvalidArgumentError(_ambiguity_message("tuple", "item", "tuple"))
    return Fields(batch)


def _ambiguity_message(batch: str, part: str, whole: str) -> str:
    return (
        f"In a {batch}, a key may be each {part} or each {whole}. Say which with key_dtype: one "
        f"dtype, such as str, for {part}s; or a tuple, such as (str, str), for {whole}s"
    )


def _count_into(counts: MutableHashTable, keys: Any, times: Any, nulls: str) -> None:
    # A table of scalar keys reads other libraries' frames as cells, but not an Arrow table.
    if counts._keys.width is None and not isinstance(keys, list | tuple | Holder):
        keys = split_into_fields(keys, "a batch")[0]
    counts.accumulate(keys, times, nulls=nulls)


def _join_short_batches(batches: Iterator[Any]) -> Iterator[tuple[Any, int]]:
    """Join short lists of strings. Yield each batch with the number of batches joined in it."""
    while True:
        strings, count, others = join_lists(batches, _JOINED_STRINGS)
        if count:
            yield from_strings(strings, (len(strings),)), count
        elif not others:
            return
        yield from ((batch, 1) for batch in others)
