import numpy as np

from mapkit import _shapes as shapes
from mapkit._base.dtypes import DType
from mapkit._native.recorder import recording, refuse_followed
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.table import Table


def refuse_followed_default(default: object) -> None:
    if recording:
        advice = "To keep the gradient, write np.where(table.contains(keys), table[keys], default)."
        refuse_followed(default, "the default of a lookup", advice)


def lookup_table_find_v2(table: Table, keys: Tensor, default_value: Tensor) -> Tensor:
    refuse_followed_default(default_value)
    shape = shapes.result_shape(keys, table)
    found = table.readable().find(table.encode(keys), default_value._array, shape)
    return adopt(found, table.value_dtype)


def lookup_table_insert_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    table.writable().insert(table.encode(keys), values._array)


def lookup_table_remove_v2(table: Table, keys: Tensor) -> None:
    table.writable().remove(table.encode(keys))


def lookup_table_size_v2(table: Table) -> Tensor:
    return adopt(np.array(len(table.store or ()), np.int64))


def lookup_table_export_v2(
    table: Table, key_dtype: DType, value_dtype: DType
) -> tuple[Tensor, Tensor]:
    keys, values, _ = table.readable().export()
    key_shape = (len(keys), *shapes.exported(table, table.key_shape))
    value_shape = (len(keys), *shapes.exported(table, table.value_shape))
    return table.codec.decode(keys, key_shape), adopt(values.reshape(value_shape), value_dtype)


def lookup_table_import_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    if table.kind == "static":
        table.initialize(keys, values)
        return
    store = table.writable()
    fresh = table.store_of(table.codec.encode(keys), values._array)
    # A dump of TensorFlow's buckets has the reserved keys in its unused rows.
    for key in table.reserved_keys.values():
        fresh.remove(table.codec.encode(key))
    store.replace_entries(fresh)


def initialize_table_v2(table: Table, keys: Tensor, values: Tensor) -> None:
    table.initialize(keys, values)
