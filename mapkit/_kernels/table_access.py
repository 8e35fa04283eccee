import numpy as np

from mapkit import _shapes as shapes
from mapkit._dtypes import DType
from mapkit._kernels.table import Table
from mapkit._kernels.text_file import parse_column, read_text
from mapkit._native import textfile
from mapkit._native.hashmap import HashMap
from mapkit._native.strings import Strings
from mapkit._native.tensor import Tensor, adopt
from mapkit._violation import Violation


def _entries(table: Table) -> HashMap:
    entries = table.entries
    if entries is None:
        raise Violation("initialized")
    return entries


def lookup_table_find_v2(table: Table, keys: Tensor, default_value: Tensor) -> Tensor:
    shape = shapes.result_shape(keys, table)
    found = _entries(table).find(table.encode(keys), default_value._array, shape)
    return adopt(found, table.value_dtype)


def lookup_table_insert_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    _entries(table).insert(table.encode(keys), values._array)


def lookup_table_remove_v2(table: Table, keys: Tensor) -> None:
    _entries(table).remove(table.encode(keys))


def lookup_table_size_v2(table: Table) -> Tensor:
    return adopt(np.array(len(table.entries or ()), np.int64))


def lookup_table_export_v2(
    table: Table, key_dtype: DType, value_dtype: DType
) -> tuple[Tensor, Tensor]:
    keys, values = _entries(table).export()
    key_shape = (len(values), *shapes.exported(table, table.key_shape))
    value_shape = (len(values), *shapes.exported(table, table.value_shape))
    return table.codec.decode(keys, key_shape), adopt(values.reshape(value_shape), value_dtype)


def lookup_table_import_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    if table.kind == "static":
        table.initialize(keys, values)
        return
    fresh, _ = table.entries_of(keys, values._array)
    # A dump of TensorFlow's buckets has the reserved keys in its unused rows.
    for key in table.reserved_keys.values():
        fresh.remove(table.codec.encode(key))
    table.entries = fresh


def initialize_table_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    table.initialize(keys, values)


def initialize_table_from_text_file_v2(
    table: Table,
    filename: Tensor,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
) -> None:
    path: bytes = filename._array.item()
    key_fields, value_fields, lines = textfile.split_columns(
        path, read_text(path), key_index, value_index, delimiter, vocab_size
    )

    def column(index: int, fields: Strings, dtype: DType) -> Tensor:
        if index == textfile.LINE_NUMBER:
            return adopt(lines + offset)
        return parse_column(fields, dtype, path, lines)

    keys = column(key_index, key_fields, table.key_dtype)
    values = column(value_index, value_fields, table.value_dtype)
    if len(lines) < vocab_size:
        raise Violation("enough_lines", path, len(lines))
    table.initialize(keys, values, lambda first, later: (path, lines[first] + 1, lines[later] + 1))
