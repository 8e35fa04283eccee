# Written by `mapkit generate` from spec/maps.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, cast

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._inputs.tuple_keys import encode_tuple
from mapkit._kernels import maps as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_map import TensorMap
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def EmptyTensorMap(
    name: str | None = None,
) -> TensorMap:
    """Makes a map with no entries.

    Parameters
    ----------
    name : str, optional
        Ignored.

    Returns
    -------
    handle : TensorMap

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> size = mk.raw_ops.TensorMapSize(input_handle=handle)
    >>> size.numpy().tolist()
    0
    """
    try:
        if inferring and is_inferring():
            return cast(TensorMap, infer(dtypes.variant, (), container_kind='map', contents=None, key_contents=None))
        return kernels.empty_tensor_map()
    except MemoryError as error:
        raise out_of_memory("running EmptyTensorMap", error) from None


def TensorMapSize(
    input_handle: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Counts a map's entries.

    Parameters
    ----------
    input_handle : TensorMap
    name : str, optional
        Ignored.

    Returns
    -------
    size : Tensor
        The dtype is `int32`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant(1, mk.int32),
    ...     value=mk.constant(2.0, mk.float32),
    ... )
    >>> size = mk.raw_ops.TensorMapSize(input_handle=output_handle)
    >>> size.numpy().tolist()
    1
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapSize as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int32, ())
        return kernels.tensor_map_size(input_handle)
    except MemoryError as error:
        raise out_of_memory("running TensorMapSize", error) from None


def TensorMapInsert(
    input_handle: TensorLike,
    key: TensorLike,
    value: TensorLike,
    name: str | None = None,
) -> TensorMap:
    """Gives the map with a key set to a value. Two keys are the same if their dtype, shape and
    bytes are. One map may mix dtypes and shapes.

    Parameters
    ----------
    input_handle : TensorMap
    key : array_like of key_dtype
        key_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string.
    value : array_like of value_dtype
        value_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorMap

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant([5.0, 0.0], mk.float32),
    ... )
    >>> value = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value.numpy().tolist()
    [5.0, 0.0]
    >>> output_handle_2 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ...     value=mk.constant([0.0, 6.0], mk.float32),
    ... )
    >>> size = mk.raw_ops.TensorMapSize(input_handle=output_handle_2)
    >>> size.numpy().tolist()
    2
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapInsert as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if isinstance(key, tuple):
            key = encode_tuple(key)
        key = convert(key, None, "key")
        key_dtype = key.dtype
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        value = convert(value, None, "value")
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return cast(TensorMap, infer(dtypes.variant, (), container_kind='map', contents=_shapes.join(_shapes.contents(input_handle), value.shape), key_contents=_shapes.join(_shapes.key_contents(input_handle), key.shape)))
        result = kernels.tensor_map_insert(input_handle, key, value)
        if recording:
            record("tensor_map_insert", (input_handle, value), result, input_handle, key, value)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorMapInsert", error) from None


def TensorMapLookup(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives a key's value, which must have the dtype asked for.

    Parameters
    ----------
    input_handle : TensorMap
    key : array_like of key_dtype
        key_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    value : Tensor
        The dtype is `value_dtype`. The shape is that of the value that is stored in
        `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``
        - ``Trying to lookup non-existent key. Could not find key "{missing}". The map has it as
          {stored}, but it was given as {key_dtype}.``
        - ``Trying to lookup non-existent key. Could not find key "{missing}".``
        - ``Key does not match requested dtype. Stored: {stored}, expected: {value_dtype}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant(5.0, mk.float32),
    ... )
    >>> value = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value.numpy().tolist()
    5.0
    >>> value_2 = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_2.numpy().tolist()
    5.0
    >>> output_handle_2 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ...     value=mk.constant(0.0, mk.float32),
    ... )
    >>> value_3 = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_3.numpy().tolist()
    5.0
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapLookup as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if isinstance(key, tuple):
            key = encode_tuple(key)
        key = convert(key, None, "key")
        key_dtype = key.dtype
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return infer(value_dtype, _shapes.known(_shapes.contents(input_handle)))
        result = kernels.tensor_map_lookup(input_handle, key, value_dtype)
        if recording:
            record("tensor_map_lookup", (input_handle,), result, input_handle, key, value_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["key_has_this_dtype", missing, stored]:
                raise errors.InvalidArgumentError(message(
                    "Trying to lookup non-existent key. Could not find key \"{}\". The map has it as {}, but it was given as {}.",
                    missing, stored, key_dtype,
                )) from None
            case ["key_exists", missing]:
                raise errors.InvalidArgumentError(message(
                    "Trying to lookup non-existent key. Could not find key \"{}\".",
                    missing,
                )) from None
            case ["stored_dtype", stored]:
                raise errors.InvalidArgumentError(message(
                    "Key does not match requested dtype. Stored: {}, expected: {}",
                    stored, value_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorMapLookup", error) from None


def TensorMapErase(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorMap:
    """Gives the map without a key, which must be there. `value_dtype` plays no part.

    Parameters
    ----------
    input_handle : TensorMap
    key : array_like of key_dtype
        key_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorMap

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``
        - ``Trying to erase non-existent item. Could not find key "{missing}". The map has it as
          {stored}, but it was given as {key_dtype}.``
        - ``Trying to erase non-existent item. Could not find key "{missing}".``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant(5.0, mk.float32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle,
    ...     key=mk.constant(b'other', mk.string),
    ...     value=mk.constant(6.0, mk.float32),
    ... )
    >>> output_handle_3 = mk.raw_ops.TensorMapErase(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> size = mk.raw_ops.TensorMapSize(input_handle=output_handle_3)
    >>> size.numpy().tolist()
    1
    >>> value = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle_3,
    ...     key=mk.constant(b'other', mk.string),
    ...     value_dtype=mk.float32,
    ... )
    >>> value.numpy().tolist()
    6.0
    >>> value_2 = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_2.numpy().tolist()
    5.0
    >>> output_handle_4 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ...     value=mk.constant(7.0, mk.float32),
    ... )
    >>> output_handle_5 = mk.raw_ops.TensorMapErase(
    ...     input_handle=output_handle_4,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> size_2 = mk.raw_ops.TensorMapSize(input_handle=output_handle_5)
    >>> size_2.numpy().tolist()
    2
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapErase as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if isinstance(key, tuple):
            key = encode_tuple(key)
        key = convert(key, None, "key")
        key_dtype = key.dtype
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return cast(TensorMap, infer(dtypes.variant, (), input_handle, container_kind='map', count=_shapes.UNKNOWN))
        result = kernels.tensor_map_erase(input_handle, key, value_dtype)
        if recording:
            record("tensor_map_erase", (input_handle,), result, input_handle, key, value_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["key_has_this_dtype", missing, stored]:
                raise errors.InvalidArgumentError(message(
                    "Trying to erase non-existent item. Could not find key \"{}\". The map has it as {}, but it was given as {}.",
                    missing, stored, key_dtype,
                )) from None
            case ["key_exists", missing]:
                raise errors.InvalidArgumentError(message(
                    "Trying to erase non-existent item. Could not find key \"{}\".",
                    missing,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorMapErase", error) from None


class TensorMapPopOutput(NamedTuple):
    output_handle: TensorMap
    value: Tensor


def TensorMapPop(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorMapPopOutput:
    """Gives the map without a key, and the value that the key had.

    Parameters
    ----------
    input_handle : TensorMap
    key : array_like of key_dtype
        key_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorMap
    value : Tensor
        The dtype is `value_dtype`. The shape is that of the value that is stored in
        `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``
        - ``Trying to erase non-existent item. Could not find key "{missing}". The map has it as
          {stored}, but it was given as {key_dtype}.``
        - ``Trying to erase non-existent item. Could not find key "{missing}".``
        - ``Key does not match requested dtype. Stored: {stored}, expected: {value_dtype}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant(5.0, mk.float32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle,
    ...     key=mk.constant(b'other', mk.string),
    ...     value=mk.constant(6.0, mk.float32),
    ... )
    >>> output_handle_3, value = mk.raw_ops.TensorMapPop(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value.numpy().tolist()
    5.0
    >>> output_handle_4 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle_3,
    ...     key=mk.constant(b'moved', mk.string),
    ...     value=value,
    ... )
    >>> value_2 = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle_4,
    ...     key=mk.constant(b'moved', mk.string),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_2.numpy().tolist()
    5.0
    >>> value_3 = mk.raw_ops.TensorMapLookup(
    ...     input_handle=output_handle_3,
    ...     key=mk.constant(b'other', mk.string),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_3.numpy().tolist()
    6.0
    >>> size = mk.raw_ops.TensorMapSize(input_handle=output_handle_3)
    >>> size.numpy().tolist()
    1
    >>> output_handle_5 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle_2,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ...     value=mk.constant(0.0, mk.float32),
    ... )
    >>> output_handle_6, value_4 = mk.raw_ops.TensorMapPop(
    ...     input_handle=output_handle_5,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value_dtype=mk.float32,
    ... )
    >>> value_4.numpy().tolist()
    5.0
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapPop as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if isinstance(key, tuple):
            key = encode_tuple(key)
        key = convert(key, None, "key")
        key_dtype = key.dtype
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return TensorMapPopOutput(
                cast(TensorMap, infer(dtypes.variant, (), input_handle, container_kind='map', count=_shapes.UNKNOWN)),
                infer(value_dtype, _shapes.known(_shapes.contents(input_handle))),
            )
        result = TensorMapPopOutput(*kernels.tensor_map_pop(input_handle, key, value_dtype))
        if recording:
            record("tensor_map_pop", (input_handle,), result, input_handle, key, value_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["key_has_this_dtype", missing, stored]:
                raise errors.InvalidArgumentError(message(
                    "Trying to erase non-existent item. Could not find key \"{}\". The map has it as {}, but it was given as {}.",
                    missing, stored, key_dtype,
                )) from None
            case ["key_exists", missing]:
                raise errors.InvalidArgumentError(message(
                    "Trying to erase non-existent item. Could not find key \"{}\".",
                    missing,
                )) from None
            case ["stored_dtype", stored]:
                raise errors.InvalidArgumentError(message(
                    "Key does not match requested dtype. Stored: {}, expected: {}",
                    stored, value_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorMapPop", error) from None


def TensorMapHasKey(
    input_handle: TensorLike,
    key: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Tells whether a map has a key.

    Parameters
    ----------
    input_handle : TensorMap
    key : array_like of key_dtype
        key_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    has_key : Tensor
        The dtype is `bool`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant(5.0, mk.float32),
    ... )
    >>> has_key = mk.raw_ops.TensorMapHasKey(
    ...     input_handle=output_handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ... )
    >>> has_key.numpy().tolist()
    True
    >>> has_key_2 = mk.raw_ops.TensorMapHasKey(
    ...     input_handle=output_handle,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ... )
    >>> has_key_2.numpy().tolist()
    False
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapHasKey as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if isinstance(key, tuple):
            key = encode_tuple(key)
        key = convert(key, None, "key")
        key_dtype = key.dtype
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return infer(dtypes.bool, ())
        return kernels.tensor_map_has_key(input_handle, key)
    except MemoryError as error:
        raise out_of_memory("running TensorMapHasKey", error) from None


def TensorMapStackKeys(
    input_handle: TensorLike,
    key_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Stacks a map's keys, which must share a dtype and a shape. The op promises no order;
    mapkit's is the order of first insertion.

    Parameters
    ----------
    input_handle : TensorMap
    key_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `key_dtype`. The shape is `(?, *key_shape)`, where `?` depends on the data
        and `key_shape` is the shape of one key of `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input map must be a scalar. Saw: {input_handle.shape}``
        - ``Input handle is not a map. Saw: a {container_kind(input_handle)}``
        - ``TensorMapStackKeys cannot be called on empty map.``
        - ``Key does not match requested dtype.``
        - ``Keys must all have the same shape.``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorMap()
    >>> output_handle = mk.raw_ops.TensorMapInsert(
    ...     input_handle=handle,
    ...     key=mk.constant([1.0, 0.0], mk.float32),
    ...     value=mk.constant(5.0, mk.float32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorMapInsert(
    ...     input_handle=output_handle,
    ...     key=mk.constant([0.0, 1.0], mk.float32),
    ...     value=mk.constant(6.0, mk.float32),
    ... )
    >>> keys = mk.raw_ops.TensorMapStackKeys(input_handle=output_handle_2, key_dtype=mk.float32)
    >>> keys.numpy().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.plain and not dtypes.is_among(key_dtype, dtype_sets.plain):  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                key_dtype,
            ))
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorMapStackKeys as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input map must be a scalar. Saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'map'):  # is_map
            raise errors.InvalidArgumentError(message(
                "Input handle is not a map. Saw: a {}",
                input_handle._kind,
            ))
        if not (_shapes.count(input_handle) > 0):  # not_empty
            raise errors.InvalidArgumentError("TensorMapStackKeys cannot be called on empty map.")
        if inferring and is_inferring():
            return infer(key_dtype, (_shapes.UNKNOWN,) + _shapes.known(_shapes.key_contents(input_handle)))
        return kernels.tensor_map_stack_keys(input_handle, key_dtype)
    except Violation as violation:
        match violation.args:
            case ["same_key_dtype"]:
                raise errors.InvalidArgumentError("Key does not match requested dtype.") from None
            case ["same_key_shape"]:
                raise errors.InvalidArgumentError("Keys must all have the same shape.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorMapStackKeys", error) from None
