from mapkit._base.dtypes import DType, int64
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, retain
from mapkit._stores.table import Table

_named_tables: dict[tuple[bytes, bytes], Table] = {}


def _shared(table: Table, container: bytes, name: bytes) -> Table:
    """Return the table that is shared under `name`: `table` itself if the name is new or empty."""
    if not name:
        return table
    first = _named_tables.setdefault((container, name), table)
    if (first.key_dtype, first.value_dtype) != (table.key_dtype, table.value_dtype):
        raise Violation(
            "same_dtypes", table.key_dtype, table.value_dtype, first.key_dtype, first.value_dtype
        )
    if (first.kind, first.value_shape) != (table.kind, table.value_shape):
        raise Violation("same_kind", table.kind, table.value_shape, first.kind, first.value_shape)
    if (first.key_shape, first.reserved) != (table.key_shape, table.reserved):
        raise Violation("same_reserved_keys")
    return first


def anonymous_hash_table(key_dtype: DType, value_dtype: DType) -> Table:
    return Table("static", key_dtype, value_dtype)


def anonymous_mutable_hash_table(key_dtype: DType, value_dtype: DType) -> Table:
    return Table("mutable", key_dtype, value_dtype)


def anonymous_mutable_hash_table_of_tensors(
    key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...]
) -> Table:
    return Table("of-tensors", key_dtype, value_dtype, value_shape)


def anonymous_mutable_dense_hash_table(
    empty_key: Tensor, deleted_key: Tensor | None, value_dtype: DType, value_shape: tuple[int, ...]
) -> Table:
    reserved = {"empty_key": retain(empty_key)}
    if deleted_key is not None:
        reserved["deleted_key"] = retain(deleted_key)
    return Table("dense", empty_key.dtype, value_dtype, value_shape, empty_key.shape, reserved)


def anonymous_shaped_hash_table(
    key_dtype: DType,
    value_dtype: DType,
    key_shape: tuple[int, ...],
    value_shape: tuple[int, ...],
    is_mutable: bool,
) -> Table:
    return Table(
        "mutable" if is_mutable else "static", key_dtype, value_dtype, value_shape, key_shape
    )


def anonymous_vocabulary(key_dtype: DType) -> Table:
    return Table("vocabulary", key_dtype, int64)


def hash_table_v2(
    key_dtype: DType, value_dtype: DType, container: bytes, shared_name: bytes
) -> Table:
    return _shared(anonymous_hash_table(key_dtype, value_dtype), container, shared_name)


def mutable_hash_table_v2(
    key_dtype: DType, value_dtype: DType, container: bytes, shared_name: bytes
) -> Table:
    return _shared(anonymous_mutable_hash_table(key_dtype, value_dtype), container, shared_name)


def mutable_hash_table_of_tensors_v2(
    key_dtype: DType,
    value_dtype: DType,
    container: bytes,
    shared_name: bytes,
    value_shape: tuple[int, ...],
) -> Table:
    table = anonymous_mutable_hash_table_of_tensors(key_dtype, value_dtype, value_shape)
    return _shared(table, container, shared_name)


def mutable_dense_hash_table_v2(
    empty_key: Tensor,
    deleted_key: Tensor | None,
    value_dtype: DType,
    container: bytes,
    shared_name: bytes,
    value_shape: tuple[int, ...],
) -> Table:
    table = anonymous_mutable_dense_hash_table(empty_key, deleted_key, value_dtype, value_shape)
    return _shared(table, container, shared_name)
