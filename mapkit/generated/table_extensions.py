# Written by `mapkit generate` from spec/table_extensions.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import table_extensions as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def LookupTableContains(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Tells which keys a table has. A reserved key is never there.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    found : Tensor
        The dtype is `bool`. The shape is that of `keys` without the axes of one key.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Input key shape {keys.shape} must end with the table's key shape
          {key_shape(table_handle)}``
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
    >>> found = mk.raw_ops.LookupTableContains(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[1, 0]], mk.int64),
    ... )
    >>> found.numpy().tolist()
    [[True, False]]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableContains as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if inferring and is_inferring():
            return infer(dtypes.bool, _shapes.batch_shape(keys, table_handle))
        return kernels.lookup_table_contains(table_handle, keys)
    except Violation as violation:
        match violation.args:
            case ["initialized"]:
                raise errors.FailedPreconditionError("Table not initialized.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableContains", error) from None


class LookupTableGetOutput(NamedTuple):
    values: Tensor
    found: Tensor


def LookupTableGet(
    table_handle: TensorLike,
    keys: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> LookupTableGetOutput:
    """Does what LookupTableFindV2 and LookupTableContains do, in one step. So the values and the
    flags agree, even while another thread changes the table.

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
    found : Tensor
        The dtype is `bool`. The shape is that of `keys` without the axes of one key.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Trying to read value with wrong dtype. Expected {value_dtype(table_handle)} got
          {Tout}``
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
    >>> values, found = mk.raw_ops.LookupTableGet(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(5.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 5.0]
    >>> found.numpy().tolist()
    [True, False]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableGet as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
                "Signature mismatch, have: resource, {}-> expected: resource, {}->",
                Tin, getattr(table_handle, 'key_dtype', None),
            ))
        if not (Tout == getattr(table_handle, 'value_dtype', None)):  # value_dtype
            raise errors.InvalidArgumentError(message(
                "Trying to read value with wrong dtype. Expected {} got {}",
                getattr(table_handle, 'value_dtype', None), Tout,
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
            return LookupTableGetOutput(
                infer(Tout, _shapes.result_shape(keys, table_handle)),
                infer(dtypes.bool, _shapes.batch_shape(keys, table_handle)),
            )
        return LookupTableGetOutput(*kernels.lookup_table_get(table_handle, keys, default_value))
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
        raise out_of_memory("running LookupTableGet", error) from None


def LookupTableAccumulate(
    table_handle: TensorLike,
    keys: TensorLike,
    deltas: TensorLike,
    initial_value: TensorLike,
    excludes_lowest: bool | None = False,
    name: str | None = None,
) -> None:
    """Adds to the values of keys in a mutable table, in order, so that duplicates add up. `deltas`
    is one value or one for each key. A new key starts from `initial_value`. Floats are added in
    float64, and each value is rounded to its dtype once, at the end. If a running sum of
    integers overflows, the call changes nothing. With `excludes_lowest`, a sum that is a signed
    dtype's lowest value overflows too, as it does for durations, where that value means "not a
    time".

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    deltas : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    initial_value : array_like of Tout
    excludes_lowest : bool, default False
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
        - ``Expected shape {value_shape(table_handle)} or {result_shape(keys, table_handle)} for
          deltas, got {deltas.shape}``
        - ``Expected shape {value_shape(table_handle)} for initial value, got
          {initial_value.shape}``
        - ``Using the {role} as a table key is not allowed``
        - ``Adding {delta} to {value} overflows {Tout}. Use a wider value dtype or, for
          durations, a coarser unit``
    UnimplementedError
        With one of these messages:

        - ``A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it``
        - ``Insert not supported by InitializableLookupTable implementations``
        - ``An embedding's rows are set by LookupTableInsertV2 and the optimizers alone``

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
    >>> mk.raw_ops.LookupTableAccumulate(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 0], mk.int64),
    ...     deltas=mk.constant([1.0, 2.0, 3.0], mk.float32),
    ...     initial_value=mk.constant(10.0, mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [15.0, 6.0]
    """
    try:
        excludes_lowest = attrs.read_bool(False if excludes_lowest is None else excludes_lowest, "excludes_lowest")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableAccumulate as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        deltas = convert(deltas, getattr(table_handle, 'value_dtype', None), "deltas")
        Tout = deltas.dtype
        if Tout not in dtype_sets.number and not dtypes.is_among(Tout, dtype_sets.number):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                Tout,
            ))
        initial_value = convert(initial_value, Tout, "initial_value")
        if not (initial_value.dtype == Tout):  # initial_value_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableAccumulate as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                Tout, initial_value.dtype,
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
        if not (deltas.shape == table_handle.value_shape or deltas.shape == _shapes.result_shape(keys, table_handle)):  # delta_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} or {} for deltas, got {}",
                table_handle.value_shape, _shapes.result_shape(keys, table_handle), deltas.shape,
            ))
        if not (table_handle.value_shape == initial_value.shape):  # initial_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for initial value, got {}",
                table_handle.value_shape, initial_value.shape,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'static'):  # is_mutable
            raise errors.UnimplementedError("Insert not supported by InitializableLookupTable implementations")
        if not (table_handle.kind != 'embedding'):  # not_an_embedding
            raise errors.UnimplementedError("An embedding's rows are set by LookupTableInsertV2 and the optimizers alone")
        if inferring and is_inferring():
            return
        kernels.lookup_table_accumulate(table_handle, keys, deltas, initial_value, excludes_lowest)
    except Violation as violation:
        match violation.args:
            case ["not_reserved", role]:
                raise errors.InvalidArgumentError(message(
                    "Using the {} as a table key is not allowed",
                    role,
                )) from None
            case ["sum_in_range", value, delta]:
                raise errors.InvalidArgumentError(message(
                    "Adding {} to {} overflows {}. Use a wider value dtype or, for durations, a coarser unit",
                    delta, value, Tout,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableAccumulate", error) from None


def LookupTableAccumulateExtreme(
    table_handle: TensorLike,
    keys: TensorLike,
    deltas: TensorLike,
    initial_value: TensorLike,
    extreme: str | bytes,
    name: str | None = None,
) -> None:
    """As LookupTableAccumulate, but each value becomes the lesser of itself and the delta if
    `extreme` is "min", and the greater if it is "max". NaN wins either way. For a new key to
    start from its first delta, `initial_value` is the dtype's greatest value with "min", and
    its least with "max".

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    deltas : array_like of Tout
        Tout is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64.
    initial_value : array_like of Tout
    extreme : string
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
        - ``Expected shape {value_shape(table_handle)} or {result_shape(keys, table_handle)} for
          deltas, got {deltas.shape}``
        - ``Expected shape {value_shape(table_handle)} for initial value, got
          {initial_value.shape}``
        - ``extreme must be 'min' or 'max', got '{extreme}'``
        - ``Using the {role} as a table key is not allowed``
    UnimplementedError
        With one of these messages:

        - ``A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it``
        - ``Insert not supported by InitializableLookupTable implementations``
        - ``An embedding's rows are set by LookupTableInsertV2 and the optimizers alone``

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
    >>> mk.raw_ops.LookupTableAccumulateExtreme(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 0], mk.int64),
    ...     deltas=mk.constant([6.0, 2.0, 3.0], mk.float32),
    ...     initial_value=mk.constant(10.0, mk.float32),
    ...     extreme='min',
    ... )
    >>> mk.raw_ops.LookupTableAccumulateExtreme(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     deltas=mk.constant([7.0, 1.0], mk.float32),
    ...     initial_value=mk.constant(10.0, mk.float32),
    ...     extreme='max',
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [2.0, 7.0]
    """
    try:
        extreme = attrs.read_string(extreme, "extreme")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableAccumulateExtreme as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        deltas = convert(deltas, getattr(table_handle, 'value_dtype', None), "deltas")
        Tout = deltas.dtype
        if Tout not in dtype_sets.ordered and not dtypes.is_among(Tout, dtype_sets.ordered):  # Tout_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tout' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64",
                Tout,
            ))
        initial_value = convert(initial_value, Tout, "initial_value")
        if not (initial_value.dtype == Tout):  # initial_value_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableAccumulateExtreme as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                Tout, initial_value.dtype,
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
        if not (deltas.shape == table_handle.value_shape or deltas.shape == _shapes.result_shape(keys, table_handle)):  # delta_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} or {} for deltas, got {}",
                table_handle.value_shape, _shapes.result_shape(keys, table_handle), deltas.shape,
            ))
        if not (table_handle.value_shape == initial_value.shape):  # initial_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for initial value, got {}",
                table_handle.value_shape, initial_value.shape,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'static'):  # is_mutable
            raise errors.UnimplementedError("Insert not supported by InitializableLookupTable implementations")
        if not (table_handle.kind != 'embedding'):  # not_an_embedding
            raise errors.UnimplementedError("An embedding's rows are set by LookupTableInsertV2 and the optimizers alone")
        if not _shapes.matches(extreme, 'min|max'):  # known_extreme
            raise errors.InvalidArgumentError(message(
                "extreme must be 'min' or 'max', got '{}'",
                extreme,
            ))
        if inferring and is_inferring():
            return
        kernels.lookup_table_accumulate_extreme(table_handle, keys, deltas, initial_value, extreme)
    except Violation as violation:
        match violation.args:
            case ["not_reserved", role]:
                raise errors.InvalidArgumentError(message(
                    "Using the {} as a table key is not allowed",
                    role,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableAccumulateExtreme", error) from None


def LookupTableReserve(
    table_handle: TensorLike,
    num_entries: SupportsIndex,
    name: str | None = None,
) -> None:
    """Makes room in a mutable table for `num_entries` in all, so that inserts up to that size do
    not grow its index. It never shrinks a table.

    Parameters
    ----------
    table_handle : array_like of resource
    num_entries : int
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``num_entries must be at least 0, got {num_entries}``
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
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> mk.raw_ops.LookupTableReserve(table_handle=table_handle, num_entries=1000)
    >>> mk.raw_ops.LookupTableReserve(table_handle=table_handle, num_entries=0)
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values.numpy().tolist()
    [5.0]
    """
    try:
        num_entries = attrs.read_int(num_entries, "num_entries")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableReserve as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (num_entries >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "num_entries must be at least {}, got {}",
                0, num_entries,
            ))
        if not (table_handle.kind != 'vocabulary'):  # not_a_vocabulary
            raise errors.UnimplementedError("A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it")
        if not (table_handle.kind != 'static'):  # is_mutable
            raise errors.UnimplementedError("Insert not supported by InitializableLookupTable implementations")
        if inferring and is_inferring():
            return
        kernels.lookup_table_reserve(table_handle, num_entries)
    except MemoryError as error:
        raise out_of_memory("running LookupTableReserve", error) from None


def LookupTableFindOrHash(
    table_handle: TensorLike,
    keys: TensorLike,
    num_buckets: SupportsIndex,
    name: str | None = None,
) -> Tensor:
    """Looks up int64 ids. A missing key gets the table's size plus its bucket, as
    StringToHashBucketFast gives it; an integer is hashed as its decimal text. This is
    TensorFlow's StaticVocabularyTable.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of string, int64, int8, int16, int32, uint8, uint16, uint32, uint64.
    num_buckets : int
    name : str, optional
        Ignored.

    Returns
    -------
    ids : Tensor
        The dtype is `int64`. The shape is `keys.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Buckets need a table of scalar keys and scalar int64 ids, got keys of shape
          {key_shape(table_handle)} and {value_dtype(table_handle)} values of shape
          {value_shape(table_handle)}``
        - ``The number of out-of-vocabulary buckets must be from 1 to 2^62, got {num_buckets}``
    FailedPreconditionError
        With this message:

        - ``Table not initialized.``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousHashTable(key_dtype=mk.string, value_dtype=mk.int64)
    >>> mk.raw_ops.InitializeTableV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([b'1', b'2'], mk.string),
    ...     values=mk.constant([0, -1], mk.int64),
    ... )
    >>> ids = mk.raw_ops.LookupTableFindOrHash(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[b'1', b'2'], [b'0', b'127']], mk.string),
    ...     num_buckets=1000,
    ... )
    >>> ids.numpy().tolist()
    [[0, -1], [737, 222]]
    """
    try:
        num_buckets = attrs.read_int(num_buckets, "num_buckets")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute LookupTableFindOrHash as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.vocabulary_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: string, int64, int8, int16, int32, uint8, uint16, uint32, uint64",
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
        if not (getattr(table_handle, 'value_dtype', None) == dtypes.int64 and table_handle.value_shape == () and (table_handle.key_shape == ())):  # holds_ids
            raise errors.InvalidArgumentError(message(
                "Buckets need a table of scalar keys and scalar int64 ids, got keys of shape {} and {} values of shape {}",
                table_handle.key_shape, getattr(table_handle, 'value_dtype', None), table_handle.value_shape,
            ))
        if not (num_buckets >= 1 and num_buckets <= 4611686018427387904):  # bucket_count
            raise errors.InvalidArgumentError(message(
                "The number of out-of-vocabulary buckets must be from 1 to 2^62, got {}",
                num_buckets,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, keys.shape)
        return kernels.lookup_table_find_or_hash(table_handle, keys, num_buckets)
    except Violation as violation:
        match violation.args:
            case ["initialized"]:
                raise errors.FailedPreconditionError("Table not initialized.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running LookupTableFindOrHash", error) from None


def StringToHashBucketFast(
    input: TensorLike,
    num_buckets: SupportsIndex,
    name: str | None = None,
) -> Tensor:
    """Gives each string's FarmHash Fingerprint64, modulo `num_buckets`.

    Parameters
    ----------
    input : array_like of string
    num_buckets : int
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `int64`. The shape is `input.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'num_buckets' of {num_buckets} must be at least minimum 1``

    Examples
    --------
    >>> output = mk.raw_ops.StringToHashBucketFast(
    ...     input=mk.constant([[b'teal', b'plum'], [b'ocre', b'']], mk.string),
    ...     num_buckets=5,
    ... )
    >>> output.numpy().tolist()
    [[3, 0], [4, 3]]
    """
    try:
        num_buckets = attrs.read_int(num_buckets, "num_buckets")
        input = convert(input, dtypes.string, "input")
        if not (input.dtype == dtypes.string):  # input_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute StringToHashBucketFast as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.string, input.dtype,
            ))
        if not (num_buckets >= 1):  # has_buckets
            raise errors.InvalidArgumentError(message(
                "Value for attr 'num_buckets' of {} must be at least minimum {}",
                num_buckets, 1,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, input.shape)
        return kernels.string_to_hash_bucket_fast(input, num_buckets)
    except MemoryError as error:
        raise out_of_memory("running StringToHashBucketFast", error) from None


def VocabularyAdd(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Gives the ids of keys. Those that are new get the next ids, in order of first sight.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    ids : Tensor
        The dtype is `int64`. The shape is `keys.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Expected a vocabulary, got a table of kind {table_kind(table_handle)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousVocabulary(key_dtype=mk.int64)
    >>> ids = mk.raw_ops.VocabularyAdd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[1, 1], [0, 1]], mk.int64),
    ... )
    >>> ids.numpy().tolist()
    [[0, 0], [1, 0]]
    >>> ids_2 = mk.raw_ops.VocabularyAdd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant(0, mk.int64),
    ... )
    >>> ids_2.numpy().tolist()
    1
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute VocabularyAdd as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if not (table_handle.kind == 'vocabulary'):  # is_vocabulary
            raise errors.InvalidArgumentError(message(
                "Expected a vocabulary, got a table of kind {}",
                table_handle.kind,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, keys.shape)
        return kernels.vocabulary_add(table_handle, keys)
    except MemoryError as error:
        raise out_of_memory("running VocabularyAdd", error) from None


def VocabularyAppend(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Gives every key the next id, even one that already has an id, as the lines of a file do. A
    lookup of a repeated key gives its first id, and VocabularyKeys knows them all.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    ids : Tensor
        The dtype is `int64`. The shape is `keys.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Signature mismatch, have: resource, {Tin}-> expected: resource,
          {key_dtype(table_handle)}->``
        - ``Expected a vocabulary, got a table of kind {table_kind(table_handle)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousVocabulary(key_dtype=mk.int64)
    >>> ids = mk.raw_ops.VocabularyAppend(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 1, 0], mk.int64),
    ... )
    >>> ids.numpy().tolist()
    [0, 1, 2]
    >>> ids_2 = mk.raw_ops.VocabularyAdd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ... )
    >>> ids_2.numpy().tolist()
    [2, 0]
    >>> keys = mk.raw_ops.VocabularyKeys(
    ...     table_handle=table_handle,
    ...     ids=mk.constant([1, 2], mk.int64),
    ...     Tkeys=mk.int64,
    ... )
    >>> keys.numpy().tolist()
    [1, 0]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    3
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute VocabularyAppend as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if not (table_handle.kind == 'vocabulary'):  # is_vocabulary
            raise errors.InvalidArgumentError(message(
                "Expected a vocabulary, got a table of kind {}",
                table_handle.kind,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int64, keys.shape)
        return kernels.vocabulary_append(table_handle, keys)
    except MemoryError as error:
        raise out_of_memory("running VocabularyAppend", error) from None


def VocabularyKeys(
    table_handle: TensorLike,
    ids: TensorLike,
    Tkeys: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives the keys that have these ids.

    Parameters
    ----------
    table_handle : array_like of resource
    ids : array_like of int64
    Tkeys : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `Tkeys`. The shape is `ids.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Trying to read value with wrong dtype. Expected {key_dtype(table_handle)} got
          {Tkeys}``
        - ``Expected a vocabulary, got a table of kind {table_kind(table_handle)}``
        - ``There is no id {given} in a vocabulary of {size} keys``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousVocabulary(key_dtype=mk.int64)
    >>> ids = mk.raw_ops.VocabularyAdd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ... )
    >>> ids.numpy().tolist()
    [0, 1]
    >>> keys = mk.raw_ops.VocabularyKeys(
    ...     table_handle=table_handle,
    ...     ids=mk.constant([[1, 0, 0]], mk.int64),
    ...     Tkeys=mk.int64,
    ... )
    >>> keys.numpy().tolist()
    [[0, 1, 1]]
    """
    try:
        Tkeys = attrs.read_dtype(Tkeys, "Tkeys")
        if Tkeys not in dtype_sets.table_key:  # Tkeys_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tkeys' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tkeys,
            ))
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute VocabularyKeys as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        ids = convert(ids, dtypes.int64, "ids")
        if not (ids.dtype == dtypes.int64):  # ids_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute VocabularyKeys as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, ids.dtype,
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
        if not (table_handle.kind == 'vocabulary'):  # is_vocabulary
            raise errors.InvalidArgumentError(message(
                "Expected a vocabulary, got a table of kind {}",
                table_handle.kind,
            ))
        if inferring and is_inferring():
            return infer(Tkeys, ids.shape)
        return kernels.vocabulary_keys(table_handle, ids, Tkeys)
    except Violation as violation:
        match violation.args:
            case ["id_in_range", given, size]:
                raise errors.InvalidArgumentError(message(
                    "There is no id {} in a vocabulary of {} keys",
                    given, size,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running VocabularyKeys", error) from None
