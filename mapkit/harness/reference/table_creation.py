from collections.abc import Callable
from typing import Any

from mapkit._base.dtypes import Array, DType, int64
from mapkit._base.violations import Violation
from mapkit.harness.reference.table import Table, by_value
from mapkit.harness.tensors import dtype_of

_tables: dict[tuple[bytes, bytes], Table] = {}


def anonymous_hash_table(key_dtype: DType, value_dtype: DType) -> Table:
    return Table("static", key_dtype, value_dtype, is_initialized=False)


def anonymous_mutable_hash_table(key_dtype: DType, value_dtype: DType) -> Table:
    return Table("mutable", key_dtype, value_dtype)


def anonymous_mutable_hash_table_of_tensors(
    key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...]
) -> Table:
    return Table("of-tensors", key_dtype, value_dtype, value_shape)


def anonymous_mutable_dense_hash_table(
    empty_key: Array, deleted_key: Array | None, value_dtype: DType, value_shape: tuple[int, ...]
) -> Table:
    given = {"empty_key": empty_key, "deleted_key": deleted_key}
    reserved = {role: by_value(tuple(key.flat)) for role, key in given.items() if key is not None}
    return Table("dense", dtype_of(empty_key), value_dtype, value_shape, empty_key.shape, reserved)


def anonymous_shaped_hash_table(
    key_dtype: DType,
    value_dtype: DType,
    key_shape: tuple[int, ...],
    value_shape: tuple[int, ...],
    is_mutable: bool,
) -> Table:
    kind = "mutable" if is_mutable else "static"
    return Table(kind, key_dtype, value_dtype, value_shape, key_shape, is_initialized=is_mutable)


def anonymous_vocabulary(key_dtype: DType) -> Table:
    return Table("vocabulary", key_dtype, int64)


def _named(make: Callable[..., Table], position: int) -> Callable[..., Table]:
    """`make`, with a container and a shared name among its arguments at `position`."""

    def find_or_make(*arguments: Any) -> Table:
        container, name = arguments[position : position + 2]
        new = make(*arguments[:position], *arguments[position + 2 :])
        old = _tables.setdefault((container, name), new) if name else new
        dtypes = new.key_dtype, new.value_dtype, old.key_dtype, old.value_dtype
        if dtypes[:2] != dtypes[2:]:
            raise Violation("same_dtypes", *dtypes)
        kinds = new.kind, new.value_shape, old.kind, old.value_shape
        if kinds[:2] != kinds[2:]:
            raise Violation("same_kind", *kinds)
        if (new.key_shape, new.reserved) != (old.key_shape, old.reserved):
            raise Violation("same_reserved_keys")
        return old

    return find_or_make


hash_table_v2 = _named(anonymous_hash_table, 2)
mutable_hash_table_v2 = _named(anonymous_mutable_hash_table, 2)
mutable_hash_table_of_tensors_v2 = _named(anonymous_mutable_hash_table_of_tensors, 2)
mutable_dense_hash_table_v2 = _named(anonymous_mutable_dense_hash_table, 3)
