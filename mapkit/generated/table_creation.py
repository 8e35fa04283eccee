# Written by `mapkit generate` from spec/table_creation.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import table_creation as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def AnonymousHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Makes a static table of scalars. It is filled once, by an initializer op or an import, and
    then only read.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype.

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousHashTable(key_dtype=mk.int64, value_dtype=mk.float32)
    >>> mk.raw_ops.InitializeTableV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='static', key_shape=(), value_shape=())
        return kernels.anonymous_hash_table(key_dtype, value_dtype)
    except MemoryError as error:
        raise out_of_memory("running AnonymousHashTable", error) from None


def HashTableV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As AnonymousHashTable, but calls with the same `container` and `shared_name` give the same
    table, which lives as long as the process. Without a `shared_name` the table is new.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    container : string, default ''
    shared_name : string, default ''
    use_node_name_sharing : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``container contains invalid characters: {container}``
        - ``shared_name cannot start with '_':{shared_name}``
        - ``Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table
          {shared_name}``
        - ``Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it
          is {first_kind} with value shape {first_shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.HashTableV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my HashTableV2',
    ... )
    >>> mk.raw_ops.InitializeTableV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> table_handle_2 = mk.raw_ops.HashTableV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my HashTableV2',
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        container = attrs.read_string("" if container is None else container, "container")
        shared_name = attrs.read_string("" if shared_name is None else shared_name, "shared_name")
        use_node_name_sharing = attrs.read_bool(False if use_node_name_sharing is None else use_node_name_sharing, "use_node_name_sharing")
        if not _shapes.matches(container, '([A-Za-z0-9.][A-Za-z0-9_./-]*)?'):  # container_name
            raise errors.InvalidArgumentError(message(
                "container contains invalid characters: {}",
                container,
            ))
        if not _shapes.matches(shared_name, '([^_].*)?'):  # public_name
            raise errors.InvalidArgumentError(message(
                "shared_name cannot start with '_':{}",
                shared_name,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='static', key_shape=(), value_shape=())
        return kernels.hash_table_v2(key_dtype, value_dtype, container, shared_name)
    except Violation as violation:
        match violation.args:
            case ["same_dtypes", key, value, first_key, first_value]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting key/value dtypes {}->{} with {}-{} for table {}",
                    key, value, first_key, first_value, shared_name,
                )) from None
            case ["same_kind", kind, shape, first_kind, first_shape]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting kinds for table {}: {} with value shape {}, but it is {} with value shape {}",
                    shared_name, kind, shape, first_kind, first_shape,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running HashTableV2", error) from None


HashTable = HashTableV2


def AnonymousMutableHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Makes an empty mutable table of scalars.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype.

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
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='mutable', key_shape=(), value_shape=())
        return kernels.anonymous_mutable_hash_table(key_dtype, value_dtype)
    except MemoryError as error:
        raise out_of_memory("running AnonymousMutableHashTable", error) from None


def MutableHashTableV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As AnonymousMutableHashTable, shared by name as in HashTableV2.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    container : string, default ''
    shared_name : string, default ''
    use_node_name_sharing : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``container contains invalid characters: {container}``
        - ``shared_name cannot start with '_':{shared_name}``
        - ``Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table
          {shared_name}``
        - ``Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it
          is {first_kind} with value shape {first_shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.MutableHashTableV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableHashTableV2',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> table_handle_2 = mk.raw_ops.MutableHashTableV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableHashTableV2',
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        container = attrs.read_string("" if container is None else container, "container")
        shared_name = attrs.read_string("" if shared_name is None else shared_name, "shared_name")
        use_node_name_sharing = attrs.read_bool(False if use_node_name_sharing is None else use_node_name_sharing, "use_node_name_sharing")
        if not _shapes.matches(container, '([A-Za-z0-9.][A-Za-z0-9_./-]*)?'):  # container_name
            raise errors.InvalidArgumentError(message(
                "container contains invalid characters: {}",
                container,
            ))
        if not _shapes.matches(shared_name, '([^_].*)?'):  # public_name
            raise errors.InvalidArgumentError(message(
                "shared_name cannot start with '_':{}",
                shared_name,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='mutable', key_shape=(), value_shape=())
        return kernels.mutable_hash_table_v2(key_dtype, value_dtype, container, shared_name)
    except Violation as violation:
        match violation.args:
            case ["same_dtypes", key, value, first_key, first_value]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting key/value dtypes {}->{} with {}-{} for table {}",
                    key, value, first_key, first_value, shared_name,
                )) from None
            case ["same_kind", kind, shape, first_kind, first_shape]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting kinds for table {}: {} with value shape {}, but it is {} with value shape {}",
                    shared_name, kind, shape, first_kind, first_shape,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running MutableHashTableV2", error) from None


MutableHashTable = MutableHashTableV2


def AnonymousMutableHashTableOfTensors(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike | None = (),
    name: str | None = None,
) -> Tensor:
    """Makes an empty mutable table whose values are vectors of one length.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    value_shape : shape, default []
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``Default value must be a vector, got shape {value_shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableHashTableOfTensors(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     value_shape=[2],
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[5.0, 0.0]], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant([0.0, 7.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[5.0, 0.0], [0.0, 7.0]]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) == 1):  # value_is_vector
            raise errors.InvalidArgumentError(message(
                "Default value must be a vector, got shape {}",
                value_shape,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='of-tensors', key_shape=(), value_shape=value_shape)
        return kernels.anonymous_mutable_hash_table_of_tensors(key_dtype, value_dtype, value_shape)
    except MemoryError as error:
        raise out_of_memory("running AnonymousMutableHashTableOfTensors", error) from None


def MutableHashTableOfTensorsV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    name: str | None = None,
) -> Tensor:
    """As AnonymousMutableHashTableOfTensors, shared by name as in HashTableV2.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    container : string, default ''
    shared_name : string, default ''
    use_node_name_sharing : bool, default False
        Ignored.
    value_shape : shape, default []
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``Default value must be a vector, got shape {value_shape}``
        - ``container contains invalid characters: {container}``
        - ``shared_name cannot start with '_':{shared_name}``
        - ``Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table
          {shared_name}``
        - ``Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it
          is {first_kind} with value shape {first_shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.MutableHashTableOfTensorsV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableHashTableOfTensorsV2',
    ...     value_shape=[2],
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[5.0, 0.0]], mk.float32),
    ... )
    >>> table_handle_2 = mk.raw_ops.MutableHashTableOfTensorsV2(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableHashTableOfTensorsV2',
    ...     value_shape=[2],
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant(1, mk.int64),
    ...     default_value=mk.constant([0.0, 0.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    >>> values_2 = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant(0, mk.int64),
    ...     default_value=mk.constant([0.0, 7.0], mk.float32),
    ... )
    >>> values_2.numpy().tolist()
    [0.0, 7.0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        container = attrs.read_string("" if container is None else container, "container")
        shared_name = attrs.read_string("" if shared_name is None else shared_name, "shared_name")
        use_node_name_sharing = attrs.read_bool(False if use_node_name_sharing is None else use_node_name_sharing, "use_node_name_sharing")
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) == 1):  # value_is_vector
            raise errors.InvalidArgumentError(message(
                "Default value must be a vector, got shape {}",
                value_shape,
            ))
        if not _shapes.matches(container, '([A-Za-z0-9.][A-Za-z0-9_./-]*)?'):  # container_name
            raise errors.InvalidArgumentError(message(
                "container contains invalid characters: {}",
                container,
            ))
        if not _shapes.matches(shared_name, '([^_].*)?'):  # public_name
            raise errors.InvalidArgumentError(message(
                "shared_name cannot start with '_':{}",
                shared_name,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='of-tensors', key_shape=(), value_shape=value_shape)
        return kernels.mutable_hash_table_of_tensors_v2(key_dtype, value_dtype, container, shared_name, value_shape)
    except Violation as violation:
        match violation.args:
            case ["same_dtypes", key, value, first_key, first_value]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting key/value dtypes {}->{} with {}-{} for table {}",
                    key, value, first_key, first_value, shared_name,
                )) from None
            case ["same_kind", kind, shape, first_kind, first_shape]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting kinds for table {}: {} with value shape {}, but it is {} with value shape {}",
                    shared_name, kind, shape, first_kind, first_shape,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running MutableHashTableOfTensorsV2", error) from None


MutableHashTableOfTensors = MutableHashTableOfTensorsV2


def AnonymousShapedHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    key_shape: attrs.ShapeLike | None = (),
    value_shape: attrs.ShapeLike | None = (),
    is_mutable: bool | None = True,
    name: str | None = None,
) -> Tensor:
    """Makes a table whose keys are scalars or vectors, none of them reserved, and whose values
    have any one shape. One that is not mutable is filled by LookupTableImportV2.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    key_shape : shape, default []
    value_shape : shape, default []
    is_mutable : bool, default True
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``A key must be a scalar or a vector of a known length, got shape {key_shape}``
        - ``A key must have from 1 to 2147483647 elements, got shape {key_shape}``
        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``A value may have at most 32 dimensions, got {len(value_shape)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousShapedHashTable(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     key_shape=[2],
    ...     value_shape=[1, 2],
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1]], mk.int64),
    ...     values=mk.constant([[[5.0, 0.0]]], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1], [1, 0]], mk.int64),
    ...     default_value=mk.constant([[0.0, 7.0]], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[[5.0, 0.0]], [[0.0, 7.0]]]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        key_shape = attrs.read_shape(() if key_shape is None else key_shape, "key_shape")
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        is_mutable = attrs.read_bool(True if is_mutable is None else is_mutable, "is_mutable")
        if not (_shapes.is_fully_known(key_shape) and _shapes.length(key_shape) <= 1):  # key_shape_is_known
            raise errors.InvalidArgumentError(message(
                "A key must be a scalar or a vector of a known length, got shape {}",
                key_shape,
            ))
        if not (_shapes.num_elements(key_shape) > 0 and _shapes.num_elements(key_shape) <= 2147483647):  # key_size
            raise errors.InvalidArgumentError(message(
                "A key must have from 1 to 2147483647 elements, got shape {}",
                key_shape,
            ))
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) <= 32):  # value_rank
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} dimensions, got {}",
                32, _shapes.length(value_shape),
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind=_shapes.choose(is_mutable, 'mutable', 'static'), key_shape=key_shape, value_shape=value_shape)
        return kernels.anonymous_shaped_hash_table(key_dtype, value_dtype, key_shape, value_shape, is_mutable)
    except MemoryError as error:
        raise out_of_memory("running AnonymousShapedHashTable", error) from None


def AnonymousVocabulary(
    key_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Makes an empty vocabulary: a table whose values are the int64 ids 0, 1, 2... that
    VocabularyAdd gives to its keys.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype.

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousVocabulary(key_dtype=mk.int64)
    >>> ids = mk.raw_ops.VocabularyAdd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ... )
    >>> ids.numpy().tolist()
    [0]
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant([-1, -2], mk.int64),
    ... )
    >>> values.numpy().tolist()
    [-1, 0]
    >>> keys, values_2 = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.int64,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values_2.numpy().tolist()
    [0]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=dtypes.int64, table_kind='vocabulary', key_shape=(), value_shape=())
        return kernels.anonymous_vocabulary(key_dtype)
    except MemoryError as error:
        raise out_of_memory("running AnonymousVocabulary", error) from None


def AnonymousMutableDenseHashTable(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
) -> Tensor:
    """Makes an empty mutable table whose keys and values are scalars or vectors. Keys have the
    dtype and shape of `empty_key`; that key and `deleted_key` are reserved. The table sizes
    itself, so `initial_num_buckets` and `max_load_factor` are only checked.

    Parameters
    ----------
    empty_key : array_like of key_dtype
        key_dtype is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    deleted_key : array_like of key_dtype
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    value_shape : shape, default []
    initial_num_buckets : int, default 131072
        Ignored.
    max_load_factor : float, default 0.8
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``max_load_factor must be between 0 and 1, got: {max_load_factor}``
        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``Empty value must be a scalar or a vector, got shape {value_shape}``
        - ``Empty key must be a scalar or a vector, got shape {empty_key.shape}``
        - ``A key must have at least one element, got shape {empty_key.shape}``
        - ``Empty and deleted keys must have same shape, got shapes: {empty_key.shape} and
          {deleted_key.shape}``
        - ``Empty and deleted keys cannot be equal``
        - ``Number of buckets must be at least 4 and a power of 2, got: {initial_num_buckets}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousMutableDenseHashTable(
    ...     empty_key=mk.constant([0, 0], mk.int64),
    ...     deleted_key=mk.constant([1, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1]], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1], [1, 0]], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        initial_num_buckets = attrs.read_int(131072 if initial_num_buckets is None else initial_num_buckets, "initial_num_buckets")
        max_load_factor = attrs.read_float(0.8 if max_load_factor is None else max_load_factor, "max_load_factor")
        empty_key = convert(empty_key, None, "empty_key")
        key_dtype = empty_key.dtype
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        deleted_key = convert(deleted_key, key_dtype, "deleted_key")
        if not (deleted_key.dtype == key_dtype):  # deleted_key_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute AnonymousMutableDenseHashTable as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                key_dtype, deleted_key.dtype,
            ))
        if not (max_load_factor > 0 and max_load_factor < 1):  # load_factor
            raise errors.InvalidArgumentError(message(
                "max_load_factor must be between 0 and 1, got: {}",
                max_load_factor,
            ))
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) <= 1):  # value_rank
            raise errors.InvalidArgumentError(message(
                "Empty value must be a scalar or a vector, got shape {}",
                value_shape,
            ))
        if not (_shapes.rank(empty_key) <= 1):  # key_rank
            raise errors.InvalidArgumentError(message(
                "Empty key must be a scalar or a vector, got shape {}",
                empty_key.shape,
            ))
        if not (_shapes.num_elements(empty_key.shape) > 0):  # key_not_empty
            raise errors.InvalidArgumentError(message(
                "A key must have at least one element, got shape {}",
                empty_key.shape,
            ))
        if not (empty_key.shape == deleted_key.shape):  # same_key_shape
            raise errors.InvalidArgumentError(message(
                "Empty and deleted keys must have same shape, got shapes: {} and {}",
                empty_key.shape, deleted_key.shape,
            ))
        if not _shapes.differ(empty_key, deleted_key):  # reserved_keys_differ
            raise errors.InvalidArgumentError("Empty and deleted keys cannot be equal")
        if not (initial_num_buckets >= 4 and _shapes.is_power_of_two(initial_num_buckets)):  # bucket_count
            raise errors.InvalidArgumentError(message(
                "Number of buckets must be at least 4 and a power of 2, got: {}",
                initial_num_buckets,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='dense', key_shape=empty_key.shape, value_shape=value_shape)
        return kernels.anonymous_mutable_dense_hash_table(empty_key, deleted_key, value_dtype, value_shape)
    except MemoryError as error:
        raise out_of_memory("running AnonymousMutableDenseHashTable", error) from None


def MutableDenseHashTableV2(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
) -> Tensor:
    """As AnonymousMutableDenseHashTable, shared by name as in HashTableV2.

    Parameters
    ----------
    empty_key : array_like of key_dtype
        key_dtype is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    deleted_key : array_like of key_dtype
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    container : string, default ''
    shared_name : string, default ''
    use_node_name_sharing : bool, default False
        Ignored.
    value_shape : shape, default []
    initial_num_buckets : int, default 131072
        Ignored.
    max_load_factor : float, default 0.8
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``max_load_factor must be between 0 and 1, got: {max_load_factor}``
        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``Empty value must be a scalar or a vector, got shape {value_shape}``
        - ``Empty key must be a scalar or a vector, got shape {empty_key.shape}``
        - ``A key must have at least one element, got shape {empty_key.shape}``
        - ``Empty and deleted keys must have same shape, got shapes: {empty_key.shape} and
          {deleted_key.shape}``
        - ``Empty and deleted keys cannot be equal``
        - ``Number of buckets must be at least 4 and a power of 2, got: {initial_num_buckets}``
        - ``container contains invalid characters: {container}``
        - ``shared_name cannot start with '_':{shared_name}``
        - ``Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table
          {shared_name}``
        - ``Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it
          is {first_kind} with value shape {first_shape}``
        - ``Conflicting empty_key or deleted_key for table {shared_name}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.MutableDenseHashTableV2(
    ...     empty_key=mk.constant([0, 0], mk.int64),
    ...     deleted_key=mk.constant([1, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableDenseHashTableV2',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1]], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> table_handle_2 = mk.raw_ops.MutableDenseHashTableV2(
    ...     empty_key=mk.constant([0, 0], mk.int64),
    ...     deleted_key=mk.constant([1, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableDenseHashTableV2',
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant([[0, 1], [1, 0]], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        container = attrs.read_string("" if container is None else container, "container")
        shared_name = attrs.read_string("" if shared_name is None else shared_name, "shared_name")
        use_node_name_sharing = attrs.read_bool(False if use_node_name_sharing is None else use_node_name_sharing, "use_node_name_sharing")
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        initial_num_buckets = attrs.read_int(131072 if initial_num_buckets is None else initial_num_buckets, "initial_num_buckets")
        max_load_factor = attrs.read_float(0.8 if max_load_factor is None else max_load_factor, "max_load_factor")
        empty_key = convert(empty_key, None, "empty_key")
        key_dtype = empty_key.dtype
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        deleted_key = convert(deleted_key, key_dtype, "deleted_key")
        if not (deleted_key.dtype == key_dtype):  # deleted_key_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute MutableDenseHashTableV2 as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                key_dtype, deleted_key.dtype,
            ))
        if not (max_load_factor > 0 and max_load_factor < 1):  # load_factor
            raise errors.InvalidArgumentError(message(
                "max_load_factor must be between 0 and 1, got: {}",
                max_load_factor,
            ))
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) <= 1):  # value_rank
            raise errors.InvalidArgumentError(message(
                "Empty value must be a scalar or a vector, got shape {}",
                value_shape,
            ))
        if not (_shapes.rank(empty_key) <= 1):  # key_rank
            raise errors.InvalidArgumentError(message(
                "Empty key must be a scalar or a vector, got shape {}",
                empty_key.shape,
            ))
        if not (_shapes.num_elements(empty_key.shape) > 0):  # key_not_empty
            raise errors.InvalidArgumentError(message(
                "A key must have at least one element, got shape {}",
                empty_key.shape,
            ))
        if not (empty_key.shape == deleted_key.shape):  # same_key_shape
            raise errors.InvalidArgumentError(message(
                "Empty and deleted keys must have same shape, got shapes: {} and {}",
                empty_key.shape, deleted_key.shape,
            ))
        if not _shapes.differ(empty_key, deleted_key):  # reserved_keys_differ
            raise errors.InvalidArgumentError("Empty and deleted keys cannot be equal")
        if not (initial_num_buckets >= 4 and _shapes.is_power_of_two(initial_num_buckets)):  # bucket_count
            raise errors.InvalidArgumentError(message(
                "Number of buckets must be at least 4 and a power of 2, got: {}",
                initial_num_buckets,
            ))
        if not _shapes.matches(container, '([A-Za-z0-9.][A-Za-z0-9_./-]*)?'):  # container_name
            raise errors.InvalidArgumentError(message(
                "container contains invalid characters: {}",
                container,
            ))
        if not _shapes.matches(shared_name, '([^_].*)?'):  # public_name
            raise errors.InvalidArgumentError(message(
                "shared_name cannot start with '_':{}",
                shared_name,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='dense', key_shape=empty_key.shape, value_shape=value_shape)
        return kernels.mutable_dense_hash_table_v2(empty_key, deleted_key, value_dtype, container, shared_name, value_shape)
    except Violation as violation:
        match violation.args:
            case ["same_dtypes", key, value, first_key, first_value]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting key/value dtypes {}->{} with {}-{} for table {}",
                    key, value, first_key, first_value, shared_name,
                )) from None
            case ["same_kind", kind, shape, first_kind, first_shape]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting kinds for table {}: {} with value shape {}, but it is {} with value shape {}",
                    shared_name, kind, shape, first_kind, first_shape,
                )) from None
            case ["same_reserved_keys"]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting empty_key or deleted_key for table {}",
                    shared_name,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running MutableDenseHashTableV2", error) from None


def MutableDenseHashTable(
    empty_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
    *,
    deleted_key: TensorLike | None = None,
) -> Tensor:
    """As AnonymousMutableDenseHashTable, shared by name as in HashTableV2.

    Parameters
    ----------
    empty_key : array_like of key_dtype
        key_dtype is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    deleted_key : array_like of key_dtype, optional
    value_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant.
    container : string, default ''
    shared_name : string, default ''
    use_node_name_sharing : bool, default False
        Ignored.
    value_shape : shape, default []
    initial_num_buckets : int, default 131072
        Ignored.
    max_load_factor : float, default 0.8
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    table_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``max_load_factor must be between 0 and 1, got: {max_load_factor}``
        - ``Shape {value_shape} is not fully defined``
        - ``A value may have at most 2147483647 elements, got shape {value_shape}``
        - ``Empty value must be a scalar or a vector, got shape {value_shape}``
        - ``Empty key must be a scalar or a vector, got shape {empty_key.shape}``
        - ``A key must have at least one element, got shape {empty_key.shape}``
        - ``Empty and deleted keys must have same shape, got shapes: {empty_key.shape} and
          {deleted_key.shape}``
        - ``Empty and deleted keys cannot be equal``
        - ``Number of buckets must be at least 4 and a power of 2, got: {initial_num_buckets}``
        - ``container contains invalid characters: {container}``
        - ``shared_name cannot start with '_':{shared_name}``
        - ``Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table
          {shared_name}``
        - ``Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it
          is {first_kind} with value shape {first_shape}``
        - ``Conflicting empty_key or deleted_key for table {shared_name}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.MutableDenseHashTableV2(
    ...     empty_key=mk.constant([0, 0], mk.int64),
    ...     deleted_key=mk.constant([1, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableDenseHashTable',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[0, 1]], mk.int64),
    ...     values=mk.constant([5.0], mk.float32),
    ... )
    >>> table_handle_2 = mk.raw_ops.MutableDenseHashTableV2(
    ...     empty_key=mk.constant([0, 0], mk.int64),
    ...     deleted_key=mk.constant([1, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ...     shared_name='my MutableDenseHashTable',
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle_2,
    ...     keys=mk.constant([[0, 1], [1, 0]], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> values.numpy().tolist()
    [5.0, 0.0]
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.table_value and not dtypes.is_among(value_dtype, dtype_sets.table_value):  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant",
                value_dtype,
            ))
        container = attrs.read_string("" if container is None else container, "container")
        shared_name = attrs.read_string("" if shared_name is None else shared_name, "shared_name")
        use_node_name_sharing = attrs.read_bool(False if use_node_name_sharing is None else use_node_name_sharing, "use_node_name_sharing")
        value_shape = attrs.read_shape(() if value_shape is None else value_shape, "value_shape")
        initial_num_buckets = attrs.read_int(131072 if initial_num_buckets is None else initial_num_buckets, "initial_num_buckets")
        max_load_factor = attrs.read_float(0.8 if max_load_factor is None else max_load_factor, "max_load_factor")
        empty_key = convert(empty_key, None, "empty_key")
        key_dtype = empty_key.dtype
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        if deleted_key is not None:
            deleted_key = convert(deleted_key, key_dtype, "deleted_key")
        if deleted_key is not None and not (deleted_key.dtype == key_dtype):  # deleted_key_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute MutableDenseHashTableV2 as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                key_dtype, deleted_key.dtype,
            ))
        if not (max_load_factor > 0 and max_load_factor < 1):  # load_factor
            raise errors.InvalidArgumentError(message(
                "max_load_factor must be between 0 and 1, got: {}",
                max_load_factor,
            ))
        if not _shapes.is_fully_known(value_shape):  # value_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Shape {} is not fully defined",
                value_shape,
            ))
        if not (_shapes.num_elements(value_shape) <= 2147483647):  # value_size
            raise errors.InvalidArgumentError(message(
                "A value may have at most {} elements, got shape {}",
                2147483647, value_shape,
            ))
        if not (_shapes.length(value_shape) <= 1):  # value_rank
            raise errors.InvalidArgumentError(message(
                "Empty value must be a scalar or a vector, got shape {}",
                value_shape,
            ))
        if not (_shapes.rank(empty_key) <= 1):  # key_rank
            raise errors.InvalidArgumentError(message(
                "Empty key must be a scalar or a vector, got shape {}",
                empty_key.shape,
            ))
        if not (_shapes.num_elements(empty_key.shape) > 0):  # key_not_empty
            raise errors.InvalidArgumentError(message(
                "A key must have at least one element, got shape {}",
                empty_key.shape,
            ))
        if deleted_key is not None and not (empty_key.shape == deleted_key.shape):  # same_key_shape
            raise errors.InvalidArgumentError(message(
                "Empty and deleted keys must have same shape, got shapes: {} and {}",
                empty_key.shape, deleted_key.shape,
            ))
        if deleted_key is not None and not _shapes.differ(empty_key, deleted_key):  # reserved_keys_differ
            raise errors.InvalidArgumentError("Empty and deleted keys cannot be equal")
        if not (initial_num_buckets >= 4 and _shapes.is_power_of_two(initial_num_buckets)):  # bucket_count
            raise errors.InvalidArgumentError(message(
                "Number of buckets must be at least 4 and a power of 2, got: {}",
                initial_num_buckets,
            ))
        if not _shapes.matches(container, '([A-Za-z0-9.][A-Za-z0-9_./-]*)?'):  # container_name
            raise errors.InvalidArgumentError(message(
                "container contains invalid characters: {}",
                container,
            ))
        if not _shapes.matches(shared_name, '([^_].*)?'):  # public_name
            raise errors.InvalidArgumentError(message(
                "shared_name cannot start with '_':{}",
                shared_name,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='dense', key_shape=empty_key.shape, value_shape=value_shape)
        return kernels.mutable_dense_hash_table_v2(empty_key, deleted_key, value_dtype, container, shared_name, value_shape)
    except Violation as violation:
        match violation.args:
            case ["same_dtypes", key, value, first_key, first_value]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting key/value dtypes {}->{} with {}-{} for table {}",
                    key, value, first_key, first_value, shared_name,
                )) from None
            case ["same_kind", kind, shape, first_kind, first_shape]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting kinds for table {}: {} with value shape {}, but it is {} with value shape {}",
                    shared_name, kind, shape, first_kind, first_shape,
                )) from None
            case ["same_reserved_keys"]:
                raise errors.InvalidArgumentError(message(
                    "Conflicting empty_key or deleted_key for table {}",
                    shared_name,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running MutableDenseHashTable", error) from None
