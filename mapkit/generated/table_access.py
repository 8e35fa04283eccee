# Written by `mapkit generate` from spec/table_access.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import table_access as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def LookupTableFindV2(
    table_handle: TensorLike,
    keys: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Looks keys up, in a batch of any shape. A missing key gets the default, which is one value
    or one for each key. Float keys compare by value, and NaN equals NaN.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    default_value : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Returns
    -------
    values : Tensor
        The dtype is `default_value.dtype`. The shape is `(*batch_shape, *value_shape)`, where
        `batch_shape` is the shape of `keys` without the axes of one key and `value_shape` is
        the shape of one value of `table_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}, {Tout}->{Tout} expected: resource,
          {key_dtype(table_handle)}, {value_dtype(table_handle)}->{value_dtype(table_handle)}``
        - ``Input key shape {keys.shape} must end with the table's key shape
          {key_shape(table_handle)}``
        - ``Expected shape {value_shape(table_handle)} or {result_shape(keys, table_handle)} for
          default value, got {default_value.shape}``
        - ``Using the {role} as a table key is not allowed``
    FailedPreconditionError
        With this message:

        - ``Table not initialized.``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[1, 0], [0, 1]], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[5.0, 0.0], [0.0, 5.0]]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableFindV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        default_value = convert(default_value, getattr(table_handle, 'value_dtype', None), "default_value")
        Tout = default_value.dtype
        if Tout not in dtype_sets.table_value and not dtypes.is_among(Tout, dtype_sets.table_value):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                Tout,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (Tin == getattr(table_handle, 'key_dtype', None)):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}->{} expected: resource, {}, {}->{}",
                Tin, Tout, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not (Tout == getattr(table_handle, 'value_dtype', None)):  # value_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'value_dtype', None), Tout,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}->{} expected: resource, {}, {}->{}",
                Tin, Tout, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not _shapes.has_key_suffix(keys, table_handle):  # key_suffix
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Expected keys to have suffix {} but saw shape: {}",
                    table_handle.key_shape, keys.shape,
                ))
            raise errors.InvalidArgumentError(message(
                "Input key shape {} must end with the table's key shape {}",
                keys.shape, table_handle.key_shape,
            ))
        if not (default_value.shape == table_handle.value_shape or default_value.shape == _shapes.result_shape(keys, table_handle)):  # default_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} or {} for default value, got {}",
                table_handle.value_shape, _shapes.result_shape(keys, table_handle), default_value.shape,
            ))
        if inferring and is_inferring():
            return infer(Tout, _shapes.result_shape(keys, table_handle))
        return kernels.lookup_table_find_v2(table_handle, keys, default_value)
    except Violation as violation:
        match violation.args:
            case ["initialized"]:
                raise errors.FailedPreconditionError("Table not initialized.") from None
            case ["not_reserved", role]:
                raise errors.InvalidArgumentError(message(
                    "Using the {} as a table key is not allowed",
                    role,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableFindV2", error) from None


LookupTableFind = LookupTableFindV2


def LookupTableInsertV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None:
    """Sets the values of keys in a mutable table. The last duplicate in the batch wins.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    values : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}, {Tout}-> expected: resource,
          {key_dtype(table_handle)}, {value_dtype(table_handle)}->``
        - ``Input key shape {keys.shape} must end with the table's key shape
          {key_shape(table_handle)}``
        - ``Expected shape {result_shape(keys, table_handle)} for value, got {values.shape}``
        - ``Using the {role} as a table key is not allowed``
        - ``The batch has {found} distinct keys that need a row, but the embedding's max_size is
          {limit}``
    UnimplementedError
        With one of these messages:

        - ``A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it``
        - ``Insert not supported by InitializableLookupTable implementations``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     values=mk.constant([0.0, 6.0, 7.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [6.0, 7.0]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    2
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableInsertV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        values = convert(values, getattr(table_handle, 'value_dtype', None), "values")
        Tout = values.dtype
        if Tout not in dtype_sets.table_value and not dtypes.is_among(Tout, dtype_sets.table_value):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                Tout,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (Tin == getattr(table_handle, 'key_dtype', None)):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not (Tout == getattr(table_handle, 'value_dtype', None)):  # value_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'value_dtype', None), Tout,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not _shapes.has_key_suffix(keys, table_handle):  # key_suffix
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Expected keys to have suffix {} but saw shape: {}",
                    table_handle.key_shape, keys.shape,
                ))
            raise errors.InvalidArgumentError(message(
                "Input key shape {} must end with the table's key shape {}",
                keys.shape, table_handle.key_shape,
            ))
        if not (_shapes.result_shape(keys, table_handle) == values.shape):  # value_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for value, got {}",
                _shapes.result_shape(keys, table_handle), values.shape,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'static'):  # is_mutable
            raise errors.UnimplementedError("Insert not supported by InitializableLookupTable implementations")
        if inferring and is_inferring():
            return
        kernels.lookup_table_insert_v2(table_handle, keys, values)
    except Violation as violation:
        match violation.args:
            case ["not_reserved", role]:
                raise errors.InvalidArgumentError(message(
                    "Using the {} as a table key is not allowed",
                    role,
                )) from None
            case ["fits_max_size", found, limit]:
                raise errors.InvalidArgumentError(message(
                    "The batch has {} distinct keys that need a row, but the embedding's max_size is {}",
                    found, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableInsertV2", error) from None


LookupTableInsert = LookupTableInsertV2


def LookupTableRemoveV2(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> None:
    """Removes keys from a mutable table. A key that is absent is passed over.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Input key shape {keys.shape} must end with the table's key shape
          {key_shape(table_handle)}``
        - ``Using the {role} as a table key is not allowed``
    UnimplementedError
        With one of these messages:

        - ``A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it``
        - ``Remove not supported by InitializableLookupTable implementations``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([5.0, 6.0], mk.float32),
    ... )
    >>> mk.raw_ops.LookupTableRemoveV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 1], mk.int64),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(-1.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [-1.0, 6.0]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableRemoveV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (Tin == getattr(table_handle, 'key_dtype', None)):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}-> expected: resource, {}->",
                Tin, getattr(table_handle, 'key_dtype', None),
            ))
        if not _shapes.has_key_suffix(keys, table_handle):  # key_suffix
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Expected keys to have suffix {} but saw shape: {}",
                    table_handle.key_shape, keys.shape,
                ))
            raise errors.InvalidArgumentError(message(
                "Input key shape {} must end with the table's key shape {}",
                keys.shape, table_handle.key_shape,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'static'):  # is_mutable
            raise errors.UnimplementedError("Remove not supported by InitializableLookupTable implementations")
        if inferring and is_inferring():
            return
        kernels.lookup_table_remove_v2(table_handle, keys)
    except Violation as violation:
        match violation.args:
            case ["not_reserved", role]:
                raise errors.InvalidArgumentError(message(
                    "Using the {} as a table key is not allowed",
                    role,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableRemoveV2", error) from None


def LookupTableSizeV2(
    table_handle: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Counts a table's entries. A static table has none until it is initialised.

    Parameters
    ----------
    table_handle : array_like of resource
    name : str, optional
        Ignored.

    Returns
    -------
    size : Tensor
        The dtype is `int64`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 2, 1], mk.int64),
    ...     values=mk.constant([0.0, 0.0, 0.0], mk.float32),
    ... )
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    2
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableSizeV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, ())
        return kernels.lookup_table_size_v2(table_handle)
    except MemoryError as error:
        raise out_of_memory("running LookupTableSizeV2", error) from None


LookupTableSize = LookupTableSizeV2


class LookupTableExportV2Output(NamedTuple):
    keys: Tensor
    values: Tensor


def LookupTableExportV2(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    Tvalues: dtypes.DTypeLike,
    name: str | None = None,
) -> LookupTableExportV2Output:
    """Copies out a table's entries. A dense table gives its scalars as `[n, 1]`. The op promises
    no order; mapkit's is the order of insertion until the first removal.

    Parameters
    ----------
    table_handle : array_like of resource
    Tkeys : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    Tvalues : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `Tkeys`. The shape is `(?, *entry_shape)`, where `?` depends on the data
        and `entry_shape` is the shape of one key of `table_handle`, or `(1,)` for a scalar in a
        dense table.
    values : Tensor
        The dtype is `Tvalues`. The shape is `(?, *entry_shape)`, where `?` depends on the data
        and `entry_shape` is the shape of one value of `table_handle`, or `(1,)` for a scalar in
        a dense table.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Trying to read value with wrong dtype. Expected {key_dtype(table_handle)} got
          {Tkeys}``
        - ``Trying to read value with wrong dtype. Expected {value_dtype(table_handle)} got
          {Tvalues}``
    AbortedError
        With this message:

        - ``HashTable is not initialized.``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([0.0, 6.0], mk.float32),
    ... )
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1, 0]
    >>> values.numpy().tolist()
    [0.0, 6.0]
    """
    try:
        Tkeys = attrs.read_dtype(Tkeys, "Tkeys")
        if Tkeys not in dtype_sets.table_key:  # Tkeys_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tkeys' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tkeys,
            ))
        Tvalues = attrs.read_dtype(Tvalues, "Tvalues")
        if Tvalues not in dtype_sets.table_value and not dtypes.is_among(Tvalues, dtype_sets.table_value):  # Tvalues_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tvalues' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                Tvalues,
            ))
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableExportV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tkeys):  # key_dtype
            raise errors.InvalidArgumentError(message(
                "Trying to read value with wrong dtype. Expected {} got {}",
                getattr(table_handle, 'key_dtype', None), Tkeys,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == Tvalues):  # value_dtype
            raise errors.InvalidArgumentError(message(
                "Trying to read value with wrong dtype. Expected {} got {}",
                getattr(table_handle, 'value_dtype', None), Tvalues,
            ))
        if inferring and is_inferring():
            return LookupTableExportV2Output(
                infer(Tkeys, (_shapes.UNKNOWN,) + _shapes.exported(table_handle, table_handle.key_shape)),
                infer(Tvalues, (_shapes.UNKNOWN,) + _shapes.exported(table_handle, table_handle.value_shape)),
            )
        return LookupTableExportV2Output(*kernels.lookup_table_export_v2(table_handle, Tkeys, Tvalues))
    except Violation as violation:
        match violation.args:
            case ["initialized"]:
                raise errors.AbortedError("HashTable is not initialized.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableExportV2", error) from None


LookupTableExport = LookupTableExportV2


def LookupTableImportV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None:
    """Replaces all the entries of a mutable table, or initialises a static one. A dense table also
    takes the shapes that it exports, and skips rows that hold a reserved key, so it loads a
    dump of TensorFlow's buckets.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    values : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}, {Tout}-> expected: resource,
          {key_dtype(table_handle)}, {value_dtype(table_handle)}->``
        - ``Input key shape {keys.shape} must end with the table's key shape
          {key_shape(table_handle)}``
        - ``Expected shape {result_shape(keys, table_handle)} for value, got {values.shape}``
    UnimplementedError
        With one of these messages:

        - ``A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it``
        - ``An embedding's rows are set by LookupTableInsertV2 and the optimizers alone``
    FailedPreconditionError
        With one of these messages:

        - ``HashTable has different value for same key. Key {key} has {first} and trying to add
          value {later}``
        - ``Table was already initialized with different data.``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> mk.raw_ops.LookupTableImportV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 1], mk.int64),
    ...     values=mk.constant([0.0, 7.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [0.0, 7.0]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableImportV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        values = convert(values, getattr(table_handle, 'value_dtype', None), "values")
        Tout = values.dtype
        if Tout not in dtype_sets.table_value and not dtypes.is_among(Tout, dtype_sets.table_value):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                Tout,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (Tin == getattr(table_handle, 'key_dtype', None)):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not (Tout == getattr(table_handle, 'value_dtype', None)):  # value_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'value_dtype', None), Tout,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not _shapes.has_key_suffix(keys, table_handle):  # key_suffix
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Expected keys to have suffix {} but saw shape: {}",
                    table_handle.key_shape, keys.shape,
                ))
            raise errors.InvalidArgumentError(message(
                "Input key shape {} must end with the table's key shape {}",
                keys.shape, table_handle.key_shape,
            ))
        if not (_shapes.result_shape(keys, table_handle) == values.shape or (keys.shape == (_shapes.dim(keys, 0),) + _shapes.exported(table_handle, table_handle.key_shape) and values.shape == (_shapes.dim(keys, 0),) + _shapes.exported(table_handle, table_handle.value_shape))):  # value_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for value, got {}",
                _shapes.result_shape(keys, table_handle), values.shape,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'embedding'):  # not_an_embedding
            raise errors.UnimplementedError("An embedding's rows are set by LookupTableInsertV2 and the optimizers alone")
        if inferring and is_inferring():
            return
        kernels.lookup_table_import_v2(table_handle, keys, values)
    except Violation as violation:
        match violation.args:
            case ["one_value_per_key", key, first, later]:
                raise errors.FailedPreconditionError(message(
                    "HashTable has different value for same key. Key {} has {} and trying to add value {}",
                    key, first, later,
                )) from None
            case ["same_data"]:
                raise errors.FailedPreconditionError("Table was already initialized with different data.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableImportV2", error) from None


LookupTableImport = LookupTableImportV2


def InitializeTableV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None:
    """Fills a static table from two vectors. A key may repeat with the same value. Initialising
    again with the same entries does nothing.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    values : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Table of kind {table_kind(table_handle)} is not initializable``
        - ``Signature mismatch, have: resource, {Tin}, {Tout}-> expected: resource,
          {key_dtype(table_handle)}, {value_dtype(table_handle)}->``
        - ``An initializer gives scalars, but the table's keys are {key_shape(table_handle)} and
          its values {value_shape(table_handle)}; use LookupTableImportV2``
        - ``Keys must be a vector, but received shape{keys.shape}``
        - ``Values must be a vector, but received shape{values.shape}``
        - ``Keys and values must have the same size {len(keys)} vs {len(values)}``
    FailedPreconditionError
        With one of these messages:

        - ``HashTable has different value for same key. Key {key} has {first} and trying to add
          value {later}``
        - ``Table was already initialized with different data.``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousHashTable(key_dtype=mk.int64, value_dtype=mk.float32)
    >>> mk.raw_ops.InitializeTableV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     values=mk.constant([5.0, 0.0, 5.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(1.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute InitializeTableV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        values = convert(values, getattr(table_handle, 'value_dtype', None), "values")
        Tout = values.dtype
        if Tout not in dtype_sets.table_value and not dtypes.is_among(Tout, dtype_sets.table_value):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                Tout,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'static'):  # is_static
            raise errors.InvalidArgumentError(message(
                "Table of kind {} is not initializable",
                table_handle.kind,
            ))
        if not (Tin == getattr(table_handle, 'key_dtype', None)):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not (Tout == getattr(table_handle, 'value_dtype', None)):  # value_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'value_dtype', None), Tout,
                ))
            raise errors.InvalidArgumentError(message(
                "Signature mismatch, have: resource, {}, {}-> expected: resource, {}, {}->",
                Tin, Tout, getattr(table_handle, 'key_dtype', None), getattr(table_handle, 'value_dtype', None),
            ))
        if not (table_handle.key_shape == () and table_handle.value_shape == ()):  # holds_scalars
            raise errors.InvalidArgumentError(message(
                "An initializer gives scalars, but the table's keys are {} and its values {}; use LookupTableImportV2",
                table_handle.key_shape, table_handle.value_shape,
            ))
        if not (_shapes.rank(keys) == 1):  # keys_are_vector
            raise errors.InvalidArgumentError(message(
                "Keys must be a vector, but received shape{}",
                keys.shape,
            ))
        if not (_shapes.rank(values) == 1):  # values_are_vector
            raise errors.InvalidArgumentError(message(
                "Values must be a vector, but received shape{}",
                values.shape,
            ))
        if not (_shapes.dim(keys, 0) == _shapes.dim(values, 0)):  # same_size
            raise errors.InvalidArgumentError(message(
                "Keys and values must have the same size {} vs {}",
                _shapes.dim(keys, 0), _shapes.dim(values, 0),
            ))
        if inferring and is_inferring():
            return
        kernels.initialize_table_v2(table_handle, keys, values)
    except Violation as violation:
        match violation.args:
            case ["one_value_per_key", key, first, later]:
                raise errors.FailedPreconditionError(message(
                    "HashTable has different value for same key. Key {} has {} and trying to add value {}",
                    key, first, later,
                )) from None
            case ["same_data"]:
                raise errors.FailedPreconditionError("Table was already initialized with different data.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running InitializeTableV2", error) from None


InitializeTable = InitializeTableV2
