"""Reads the keys of a vocabulary from a text file or a JSON file, in order of id."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.progress import reporting
from mapkit._lookup.layout import Layout
from mapkit._lookup.text_initializer import TextFileIndex, TextFileInitializer
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import is_inferring
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError
from mapkit.generated import table_access, table_creation


def read_file_keys(
    path: str | bytes | os.PathLike[Any],
    key_dtype: DTypeLike,
    column: int | None,
    id_column: int | None,
    options: dict[str, Any],
) -> Tensor:
    """The keys as one vector, which has repeats only with `on_duplicate="keep_ids"`.

    Under `eval_shape` no file is read, and the result is a spec.
    """
    # The text reader is slow to import, and most programs never need it.
    from mapkit._lookup.json_keys import read_json_keys  # noqa: PLC0415
    from mapkit._text.source import extension_of  # noqa: PLC0415

    Layout.of_text(key_dtype, "key_dtype")
    if "value_index_offset" in options:
        raise InvalidArgumentError("A Vocabulary's ids start at 0; a StaticHashTable's need not")
    columns = {"column": column, "id_column": id_column}
    given = {
        name: attrs.read_int(index, name) for name, index in columns.items() if index is not None
    }
    if isinstance(path, str | bytes | os.PathLike) and extension_of(os.fsencode(path)) == b".json":
        if given.get("column") == TextFileIndex.WHOLE_LINE:
            del given["column"]
        return read_json_keys(os.fsencode(path), key_dtype, given | options)
    return _read_lines(path, key_dtype, given, options)


def _read_lines(
    path: Any, key_dtype: DTypeLike, columns: dict[str, int], options: dict[str, Any]
) -> Tensor:
    from mapkit._lookup.text_tables import fill_table  # noqa: PLC0415
    from mapkit._text.checks.vocabularies import VocabularyChecks  # noqa: PLC0415

    keys_at = key_dtype, columns.get("column", TextFileIndex.WHOLE_LINE)
    ids_at = dtypes.int64, columns.get("id_column", TextFileIndex.LINE_NUMBER)
    if ids_at[1] >= 0 and "column" not in columns:
        raise InvalidArgumentError("id_column needs column too, to say where the keys are")
    # To keep repeated keys, read the file into a table from ids to keys.
    policy = options.get("on_duplicate")
    ids_are_keys = policy is not None and attrs.read_string(policy, "on_duplicate") == b"keep_ids"
    first, second = (ids_at, keys_at) if ids_are_keys else (keys_at, ids_at)
    lines = TextFileInitializer(path, *first, *second, **options)
    table_dtypes = lines._keys.dtype, lines._values.dtype
    table = table_creation.AnonymousHashTable(*table_dtypes)

    def make_checks(source: Any, dialect: Any, given: Any) -> VocabularyChecks:
        return VocabularyChecks(source, dialect, {*given, *columns}, ids_are_keys)

    with reporting(lines._progress, "Reading"):
        fill_table(table, table_dtypes, lines._filename, lines._options, make_checks)
    entries = table_access.LookupTableExportV2(table, *table_dtypes)
    ids, keys = entries if ids_are_keys else entries[::-1]
    if is_inferring() or (ids._array[1:] > ids._array[:-1]).all():
        return keys
    return select(keys, np.argsort(ids._array, kind="stable"))
