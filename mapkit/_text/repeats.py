"""Drops a text file's repeated keys while it is read, so that memory follows the distinct ones.

Every row that could decide the result or the error is kept, so dropping the others changes neither.
"""

import math
import random

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.table.keyset import KeySet
from mapkit._native.text.strings import Strings, take
from mapkit._native.text.textfile import Splitter
from mapkit._stores.table import Table, same_values
from mapkit._text.columns import parse_column

_FIRST_CHECK = 1 << 24  # look for repeats once the splitter holds this many bytes


class RepeatFilter:
    """Looks for repeats each time that the splitter's memory has doubled."""

    def __init__(self, table: Table, on_duplicate: bytes, is_lenient: bool) -> None:
        self._table, self._on_duplicate, self._is_lenient = table, on_duplicate, is_lenient
        self._next_check = _FIRST_CHECK

    def apply(self, splitter: Splitter) -> None:
        if splitter.nbytes < self._next_check or not splitter.keys:  # line numbers never repeat
            return
        if self._has_many_repeats(splitter.keys):
            splitter.keep(self._rows_that_matter(splitter.keys, splitter.values))
        self._next_check = max(_FIRST_CHECK, 2 * splitter.nbytes)

    def _has_many_repeats(self, keys: Strings) -> bool:
        """Judge by a sample, so that a file of distinct keys is not hashed twice.

        If two thirds of n rows are repeats, 4 * sqrt(n) random ones hold about 16 repeats or more.
        """
        is_chosen = np.zeros(len(keys), bool)
        draws = np.frombuffer(random.Random(0).randbytes(8 * 4 * math.isqrt(len(keys))), np.int64)
        is_chosen[draws % len(keys)] = True
        sample = take(*keys.buffers(), np.flatnonzero(is_chosen))
        distinct = self._ids(sample).max(initial=-1) + 1
        return bool(len(sample) - distinct >= min(16, len(sample) // 2))  # long lines make few rows

    def _ids(self, keys: Strings) -> Array:
        """Number the keys in order of first sight, stopping at one that does not parse."""
        codec = self._table.codec
        parsed, _ = parse_column(keys, codec.dtype, self._is_lenient)
        return KeySet(codec.key_bytes).add(codec.encode(parsed))

    def _rows_that_matter(self, keys: Strings, fields: Strings) -> Array:
        ids, rows = self._ids(keys), np.arange(len(keys))
        values = rows  # without fields, the values are line numbers, which all differ
        if fields:
            values = parse_column(fields, self._table.value_dtype, self._is_lenient)[0]._array
        if bad := {len(ids), len(values)} - {len(rows)}:  # the load will fail at one of these
            return np.array(sorted(bad))
        # A key's first row gives its place in the table, whichever value it ends with.
        matters = np.diff(np.maximum.accumulate(ids), prepend=-1) > 0
        first = np.flatnonzero(matters)
        if self._on_duplicate == b"last":
            np.maximum.at(last := first.copy(), ids, rows)
            matters[last] = True
        elif self._on_duplicate == b"error":  # only the earliest clash is reported
            matters[np.flatnonzero(~same_values(values[first[ids]], values))[:1]] = True
        return np.flatnonzero(matters)
