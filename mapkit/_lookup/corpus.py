"""Counts the keys of a corpus, for `Vocabulary.from_corpus`."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

from mapkit._base import dtypes
from mapkit._base.dtypes import KeyDTypeLike
from mapkit._base.progress import report
from mapkit._inputs.libraries import is_from
from mapkit._inputs.ragged import Ragged, is_jagged
from mapkit._lookup.inputs import infer_keys, unwrap
from mapkit._lookup.mutable import MutableHashTable
from mapkit._lookup.nulls import nulls_or_nan, skips_nulls
from mapkit._native.sequences import join_lists
from mapkit._native.tensor import from_strings

_RUN = 1 << 13  # strings, which are then still in the cache when they are counted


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

    def begin(spelling: KeyDTypeLike) -> MutableHashTable:
        counts = MutableHashTable(spelling, dtypes.int64, 0)
        counts.accumulate(specials, 0)
        return counts

    skips = skips_nulls(nulls)
    batches = [batches] if _is_one_batch(batches) else batches
    total, done = len(batches) if isinstance(batches, Sized) else None, 0
    counts, rest = None if key_dtype is None else begin(key_dtype), iter(batches)
    report(0, total)
    for batch in rest:
        if counts is None:
            layout, batch = infer_keys(unwrap(batch)[0], "a batch", by_category=True)
            is_all_null = skips and (gaps := nulls_or_nan(batch)) is not None and gaps.all()
            if 0 not in (batch.tensor.shape or ()) and not is_all_null:
                counts = begin(layout.spelling)
        if counts is not None:
            counts.accumulate(batch, 1, nulls=nulls)
        report(done := done + 1, total)
        if counts is not None and counts._keys.kind == "string" and not reports_each:
            for joined, count in _in_runs(rest):
                counts.accumulate(joined, 1, nulls=nulls)
                report(done := done + count, total)
    if counts is None:
        return begin(infer_keys(specials, "specials")[0].spelling if specials else str)
    return counts


def _is_one_batch(batches: Any) -> bool:
    """Whether it is a frame, a column or ragged rows. A loop over those is slow, or misleads."""
    if is_from("pandas", batches, "Series") or is_from("polars", batches, "Series"):
        return str(batches.dtype).lower() != "object"  # objects may be batches of any kind
    if is_from("polars", batches, "DataFrame"):  # its columns are batches, unless they mix kinds
        return len({(each.is_numeric(), each.is_temporal()) for each in batches.dtypes}) > 1
    return (
        is_from("pandas", batches, "DataFrame")
        or is_from("pyarrow", batches, "Array", "ChunkedArray", "Table", "RecordBatch")
        or isinstance(batches, Ragged)
        or is_jagged(batches)
    )


def _in_runs(batches: Iterator[Any]) -> Iterator[tuple[Any, int]]:
    """Join short lists of strings into long batches. Each comes with how many it stands for."""
    while True:
        strings, count, others = join_lists(batches, _RUN)
        if count:
            yield from_strings(strings, (len(strings),)), count
        elif not others:
            return
        yield from ((batch, 1) for batch in others)
