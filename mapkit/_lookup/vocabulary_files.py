"""Reads the keys of a vocabulary from a text file or a JSON file, in order of id."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._lookup.layout import Layout
from mapkit._lookup.static import StaticHashTable
from mapkit._lookup.text_initializer import TextFileIndex, TextFileInitializer
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import is_inferring
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access


def read_keys(
    path: str | bytes | os.PathLike[Any],
    key_dtype: DTypeLike,
    column: int | None,
    id_column: int | None,
    options: dict[str, Any],
) -> Tensor:
    """The keys as one vector, which has repeats only with `on_duplicate="keep_ids"`.

    Under `eval_shape` no file is read, and the result is a spec.
    """
    Layout.of_text(key_dtype, "key_dtype")
    if id_column not in (None, TextFileIndex.LINE_NUMBER):
        raise InvalidArgumentError("id_column is not read yet")
    column = TextFileIndex.WHOLE_LINE if column is None else column
    if "value_index_offset" in options:
        raise InvalidArgumentError("A Vocabulary's ids start at 0; a StaticHashTable's need not")
    is_path = isinstance(path, str | bytes | os.PathLike)
    if is_path and os.fsdecode(path).lower().endswith((".json", ".json.gz")):
        from mapkit._lookup.json_keys import read_json_keys  # noqa: PLC0415  (slow)

        given = options if column == TextFileIndex.WHOLE_LINE else {"column": column, **options}
        return read_json_keys(os.fsencode(path), key_dtype, given)
    keys_at, ids_at = (key_dtype, column), (dtypes.int64, TextFileIndex.LINE_NUMBER)
    policy = options.get("on_duplicate")
    if policy is not None and attrs.read_string(policy, "on_duplicate") == b"keep_ids":
        # A table from line numbers to keys has room for every repeat.
        ids, keys = _entries(TextFileInitializer(path, *ids_at, *keys_at, **options))
    else:
        keys, ids = _entries(TextFileInitializer(path, *keys_at, *ids_at, **options))
    if is_inferring():
        return keys
    return select(keys, np.argsort(ids._array, kind="stable"))


def _entries(lines: TextFileInitializer) -> tuple[Tensor, Tensor]:
    key_dtype, value_dtype = lines._keys.dtype, lines._values.dtype
    table = StaticHashTable(lines, "" if value_dtype is dtypes.string else 0)
    return table_access.LookupTableExportV2(table._handle, key_dtype, value_dtype)
