# Written by `mapkit generate` from spec/trainable.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import trainable as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def AnonymousEmbedding(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    dim: SupportsIndex,
    optimizer: str | bytes | None = "sgd",
    init_std: float | None = 0.01,
    seed: SupportsIndex | None = 0,
    min_count: SupportsIndex | None = 1,
    max_size: SupportsIndex | None = -1,
    counters: SupportsIndex | None = -1,
    name: str | None = None,
) -> Tensor:
    """Makes an empty embedding: a table whose values are trainable rows of `dim` numbers, each
    with the moments that `optimizer` needs. A new row is drawn from a normal distribution, by
    the seed and the key alone. A lookup admits a key once it has occurred `min_count` times. If
    `counters` is -1 the counts are exact; or else that many shared counters estimate them, so a
    key may come early. Beyond `max_size` keys, unless that is -1, the least recently used are
    evicted. The table ops find, insert, remove and export its rows.

    Parameters
    ----------
    key_dtype : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64.
    dim : int
    optimizer : string, default 'sgd'
    init_std : float, default 0.01
    seed : int, default 0
    min_count : int, default 1
    max_size : int, default -1
    counters : int, default -1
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

        - ``dim must be from 1 to 16777216, got {dim}``
        - ``optimizer must be '[momentum_]sgd', '[rowwise_]adagrad', '[amsgrad_]adam',
          '[centered_][momentum_]rmsprop' or 'ftrl', got '{optimizer}'``
        - ``init_std must be finite and not negative, got {init_std}``
        - ``min_count must be from 1 to 65535, got {min_count}``
        - ``max_size must be at least 1, got {max_size}``
        - ``counters must be from 1 to 4294967295, got {counters}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     optimizer='adam',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([[1.0, 2.0], [3.0, 4.0]], mk.float32),
    ... )
    >>> mk.raw_ops.LookupTableRemoveV2(table_handle=table_handle, keys=mk.constant(0, mk.int64))
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     default_value=mk.constant([7.0, 7.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[7.0, 7.0], [1.0, 2.0]]
    >>> keys, values_2 = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values_2.numpy().tolist()
    [[1.0, 2.0]]
    """
    try:
        key_dtype = attrs.read_dtype(key_dtype, "key_dtype")
        if key_dtype not in dtype_sets.table_key:  # key_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_dtype' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                key_dtype,
            ))
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.real:  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double",
                value_dtype,
            ))
        dim = attrs.read_int(dim, "dim")
        optimizer = attrs.read_string("sgd" if optimizer is None else optimizer, "optimizer")
        init_std = attrs.read_float(0.01 if init_std is None else init_std, "init_std")
        seed = attrs.read_int(0 if seed is None else seed, "seed")
        min_count = attrs.read_int(1 if min_count is None else min_count, "min_count")
        max_size = attrs.read_int(-1 if max_size is None else max_size, "max_size")
        counters = attrs.read_int(-1 if counters is None else counters, "counters")
        if not (dim >= 1 and dim <= 16777216):  # dim_range
            raise errors.InvalidArgumentError(message(
                "dim must be from 1 to 16777216, got {}",
                dim,
            ))
        if not _shapes.matches(optimizer, '(momentum_)?sgd|(rowwise_)?adagrad|(amsgrad_)?adam|(centered_)?(momentum_)?rmsprop|ftrl'):  # known_optimizer
            raise errors.InvalidArgumentError(message(
                "optimizer must be '[momentum_]sgd', '[rowwise_]adagrad', '[amsgrad_]adam', '[centered_][momentum_]rmsprop' or 'ftrl', got '{}'",
                optimizer,
            ))
        if not _shapes.is_amount(init_std):  # init_std_range
            raise errors.InvalidArgumentError(message(
                "init_std must be finite and not negative, got {}",
                init_std,
            ))
        if not (min_count >= 1 and min_count <= 65535):  # min_count_range
            raise errors.InvalidArgumentError(message(
                "min_count must be from 1 to 65535, got {}",
                min_count,
            ))
        if not (max_size >= 1 or max_size == -1):  # max_size_range
            raise errors.InvalidArgumentError(message(
                "max_size must be at least 1, got {}",
                max_size,
            ))
        if not (counters >= 1 and counters <= 4294967295 or counters == -1):  # counters_range
            raise errors.InvalidArgumentError(message(
                "counters must be from 1 to 4294967295, got {}",
                counters,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), key_dtype=key_dtype, value_dtype=value_dtype, table_kind='embedding', key_shape=(), value_shape=(dim,), optimizer_of=optimizer)
        return kernels.anonymous_embedding(key_dtype, value_dtype, dim, optimizer, init_std, seed, min_count, max_size, counters)
    except MemoryError as error:
        raise out_of_memory("running AnonymousEmbedding", error) from None


def EmbeddingLookup(
    table_handle: TensorLike,
    keys: TensorLike,
    value_dtype: dtypes.DTypeLike,
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor:
    """Gives the keys' rows, and zeros for a key that is not there. With `admit`, it first counts
    the whole batch and adds the keys that qualify; then the keys are the most recently used, in
    order.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    value_dtype : dtype
        Must be one of float32, float64.
    admit : bool, default True
    name : str, optional
        Ignored.

    Returns
    -------
    rows : Tensor
        The dtype is `value_dtype`. The shape is `(*batch_shape, *value_shape)`, where
        `batch_shape` is the shape of `keys` without the axes of one key and `value_shape` is
        the shape of one value of `table_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``Trying to read value with wrong dtype. Expected {value_dtype(table_handle)} got
          {value_dtype}``
        - ``The batch has {found} distinct keys that need a row, but the embedding's max_size is
          {limit}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     init_std=0.0,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[5.0, 6.0]], mk.float32),
    ... )
    >>> rows = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([[1, 0]], mk.int64),
    ...     value_dtype=mk.float32,
    ...     admit=False,
    ... )
    >>> rows.numpy().tolist()
    [[[5.0, 6.0], [0.0, 0.0]]]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    1
    >>> rows_2 = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant(0, mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows_2.numpy().tolist()
    [0.0, 0.0]
    >>> size_2 = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size_2.numpy().tolist()
    2
    """
    try:
        value_dtype = attrs.read_dtype(value_dtype, "value_dtype")
        if value_dtype not in dtype_sets.real:  # value_dtype_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_dtype' of {} is not in the list of allowed values: float, double",
                value_dtype,
            ))
        admit = attrs.read_bool(True if admit is None else admit, "admit")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingLookup as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == value_dtype):  # value_dtype
            raise errors.InvalidArgumentError(message(
                "Trying to read value with wrong dtype. Expected {} got {}",
                getattr(table_handle, 'value_dtype', None), value_dtype,
            ))
        if inferring and is_inferring():
            return infer(value_dtype, _shapes.result_shape(keys, table_handle))
        result = kernels.embedding_lookup(table_handle, keys, value_dtype, admit)
        if recording:
            record("embedding_lookup", (table_handle,), result, table_handle, keys, value_dtype, admit)
        return result
    except Violation as violation:
        match violation.args:
            case ["fits_max_size", found, limit]:
                raise errors.InvalidArgumentError(message(
                    "The batch has {} distinct keys that need a row, but the embedding's max_size is {}",
                    found, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingLookup", error) from None


def EmbeddingBags(
    table_handle: TensorLike,
    keys: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor:
    """As EmbeddingLookup, but adds up the rows of each bag, each times its key's weight. Bag i is
    `keys[row_splits[i]:row_splits[i + 1]]`. `weights` is one number, or one for each key. The
    mode "mean" then divides by the sum of the bag's weights, "sqrtn" by the root of the sum of
    their squares, and "sum" by nothing. An empty bag is zeros, and so is one whose divisor is
    zero. The mode "max" takes the greatest number in each column instead. A later number
    replaces an earlier one only if it is greater, and the key whose number stays gets that
    column's gradient.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    row_splits : array_like of int64
    weights : array_like of T
        T is one of float32, float64.
    mode : string, default 'mean'
    admit : bool, default True
    name : str, optional
        Ignored.

    Returns
    -------
    bags : Tensor
        The dtype is `weights.dtype`. The shape is `(len(row_splits) - 1, *value_shape)`, where
        `value_shape` is the shape of one value of `table_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the weights are {T}``
        - ``The keys of bags must be a vector, got shape {keys.shape}``
        - ``mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{mode}'``
        - ``row_splits must be a vector with one element more than there are bags, got shape
          {row_splits.shape}``
        - ``row_splits must never fall, but do at position {first_fall(row_splits)}``
        - ``row_splits must run from 0 to the number of keys, {len(keys)}, but run from
          {row_splits.min()} to {row_splits.max()}``
        - ``Expected shape [] or {keys.shape} for weights, got {weights.shape}``
        - ``The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them``
        - ``The batch has {found} distinct keys that need a row, but the embedding's max_size is
          {limit}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     init_std=0.0,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[10.0, 20.0]], mk.float32),
    ... )
    >>> bags = mk.raw_ops.EmbeddingBags(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     row_splits=mk.constant([0, 2, 2, 3], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ... )
    >>> bags.numpy().tolist()
    [[5.0, 10.0], [0.0, 0.0], [10.0, 20.0]]
    >>> bags_2 = mk.raw_ops.EmbeddingBags(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     row_splits=mk.constant([0, 2, 3], mk.int64),
    ...     weights=mk.constant([3.0, 4.0, 0.0], mk.float32),
    ...     mode='sqrtn',
    ... )
    >>> bags_2.numpy().tolist()
    [[6.0, 12.0], [0.0, 0.0]]
    >>> bags_3 = mk.raw_ops.EmbeddingBags(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     row_splits=mk.constant([0, 3], mk.int64),
    ...     weights=mk.constant([3.0, 4.0, -1.0], mk.float32),
    ...     mode='sum',
    ... )
    >>> bags_3.numpy().tolist()
    [[20.0, 40.0]]
    """
    try:
        mode = attrs.read_string("mean" if mode is None else mode, "mode")
        admit = attrs.read_bool(True if admit is None else admit, "admit")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBags as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBags as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
            ))
        weights = convert(weights, getattr(table_handle, 'value_dtype', None), "weights")
        T = weights.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # weights_dtype_matches
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the weights are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.rank(keys) == 1):  # keys_are_vector
            raise errors.InvalidArgumentError(message(
                "The keys of bags must be a vector, got shape {}",
                keys.shape,
            ))
        if not _shapes.matches(mode, 'sum|mean|sqrtn|max'):  # known_mode
            raise errors.InvalidArgumentError(message(
                "mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{}'",
                mode,
            ))
        if not (_shapes.rank(row_splits) == 1 and _shapes.dim(row_splits, 0) >= 1):  # splits_are_vector
            raise errors.InvalidArgumentError(message(
                "row_splits must be a vector with one element more than there are bags, got shape {}",
                row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1):  # splits_never_fall
            raise errors.InvalidArgumentError(message(
                "row_splits must never fall, but do at position {}",
                _shapes.first_fall(row_splits),
            ))
        if not (_shapes.smallest(row_splits) == 0 and _shapes.largest(row_splits) == _shapes.dim(keys, 0)):  # splits_cover_the_keys
            raise errors.InvalidArgumentError(message(
                "row_splits must run from 0 to the number of keys, {}, but run from {} to {}",
                _shapes.dim(keys, 0), _shapes.smallest(row_splits), _shapes.largest(row_splits),
            ))
        if not (weights.shape == () or weights.shape == keys.shape):  # one_weight_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for weights, got {}",
                keys.shape, weights.shape,
            ))
        if not (_shapes.matches(mode, 'max') == False or (weights.shape == () and _shapes.scalar(weights) == 1)):  # max_has_no_weights
            raise errors.InvalidArgumentError("The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them")
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(row_splits, 0) - 1,) + table_handle.value_shape)
        result = kernels.embedding_bags(table_handle, keys, row_splits, weights, mode, admit)
        if recording:
            record("embedding_bags", (table_handle, weights), result, table_handle, keys, row_splits, weights, mode, admit)
        return result
    except Violation as violation:
        match violation.args:
            case ["fits_max_size", found, limit]:
                raise errors.InvalidArgumentError(message(
                    "The batch has {} distinct keys that need a row, but the embedding's max_size is {}",
                    found, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingBags", error) from None


def EmbeddingRead(
    table_handle: TensorLike,
    keys: TensorLike,
    is_padding: TensorLike,
    is_unknown: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor:
    """As EmbeddingBags, with two flags, each of which is one bool or one for each key. A key that
    has either is not looked up, admitted or counted, and reads as zeros. Padding, which a null
    is too, also has a weight of 0, and so does not count in its bag. An unknown key does count:
    it stands in for one that the dtype cannot hold. EmbeddingLookup is this op with a bag for
    each key.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    is_padding : array_like of bool
    is_unknown : array_like of bool
    row_splits : array_like of int64
    weights : array_like of T
        T is one of float32, float64.
    mode : string, default 'mean'
    admit : bool, default True
    name : str, optional
        Ignored.

    Returns
    -------
    bags : Tensor
        The dtype is `weights.dtype`. The shape is `(len(row_splits) - 1, *value_shape)`, where
        `value_shape` is the shape of one value of `table_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the weights are {T}``
        - ``The keys of bags must be a vector, got shape {keys.shape}``
        - ``mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{mode}'``
        - ``row_splits must be a vector with one element more than there are bags, got shape
          {row_splits.shape}``
        - ``row_splits must never fall, but do at position {first_fall(row_splits)}``
        - ``row_splits must run from 0 to the number of keys, {len(keys)}, but run from
          {row_splits.min()} to {row_splits.max()}``
        - ``Expected shape [] or {keys.shape} for weights, got {weights.shape}``
        - ``The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them``
        - ``Expected shape [] or {keys.shape} for is_padding, got {is_padding.shape}``
        - ``Expected shape [] or {keys.shape} for is_unknown, got {is_unknown.shape}``
        - ``The batch has {found} distinct keys that need a row, but the embedding's max_size is
          {limit}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     init_std=0.0,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[10.0, 20.0]], mk.float32),
    ... )
    >>> bags = mk.raw_ops.EmbeddingRead(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     is_padding=mk.constant([False, True, False], mk.bool),
    ...     is_unknown=mk.constant(False, mk.bool),
    ...     row_splits=mk.constant([0, 2, 2, 3], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ... )
    >>> bags.numpy().tolist()
    [[10.0, 20.0], [0.0, 0.0], [10.0, 20.0]]
    >>> bags_2 = mk.raw_ops.EmbeddingRead(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 1, 0], mk.int64),
    ...     is_padding=mk.constant(False, mk.bool),
    ...     is_unknown=mk.constant([False, True, True], mk.bool),
    ...     row_splits=mk.constant([0, 2, 3], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ... )
    >>> bags_2.numpy().tolist()
    [[5.0, 10.0], [0.0, 0.0]]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    1
    >>> bags_3 = mk.raw_ops.EmbeddingRead(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([0, 1], mk.int64),
    ...     is_padding=mk.constant(False, mk.bool),
    ...     is_unknown=mk.constant(False, mk.bool),
    ...     row_splits=mk.constant([0, 1, 2], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ...     mode='sum',
    ...     admit=False,
    ... )
    >>> bags_3.numpy().tolist()
    [[0.0, 0.0], [10.0, 20.0]]
    """
    try:
        mode = attrs.read_string("mean" if mode is None else mode, "mode")
        admit = attrs.read_bool(True if admit is None else admit, "admit")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingRead as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        is_padding = convert(is_padding, dtypes.bool, "is_padding")
        if not (is_padding.dtype == dtypes.bool):  # is_padding_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingRead as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.bool, is_padding.dtype,
            ))
        is_unknown = convert(is_unknown, dtypes.bool, "is_unknown")
        if not (is_unknown.dtype == dtypes.bool):  # is_unknown_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingRead as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.bool, is_unknown.dtype,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingRead as input #4(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
            ))
        weights = convert(weights, getattr(table_handle, 'value_dtype', None), "weights")
        T = weights.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # weights_dtype_matches
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the weights are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.rank(keys) == 1):  # keys_are_vector
            raise errors.InvalidArgumentError(message(
                "The keys of bags must be a vector, got shape {}",
                keys.shape,
            ))
        if not _shapes.matches(mode, 'sum|mean|sqrtn|max'):  # known_mode
            raise errors.InvalidArgumentError(message(
                "mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{}'",
                mode,
            ))
        if not (_shapes.rank(row_splits) == 1 and _shapes.dim(row_splits, 0) >= 1):  # splits_are_vector
            raise errors.InvalidArgumentError(message(
                "row_splits must be a vector with one element more than there are bags, got shape {}",
                row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1):  # splits_never_fall
            raise errors.InvalidArgumentError(message(
                "row_splits must never fall, but do at position {}",
                _shapes.first_fall(row_splits),
            ))
        if not (_shapes.smallest(row_splits) == 0 and _shapes.largest(row_splits) == _shapes.dim(keys, 0)):  # splits_cover_the_keys
            raise errors.InvalidArgumentError(message(
                "row_splits must run from 0 to the number of keys, {}, but run from {} to {}",
                _shapes.dim(keys, 0), _shapes.smallest(row_splits), _shapes.largest(row_splits),
            ))
        if not (weights.shape == () or weights.shape == keys.shape):  # one_weight_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for weights, got {}",
                keys.shape, weights.shape,
            ))
        if not (_shapes.matches(mode, 'max') == False or (weights.shape == () and _shapes.scalar(weights) == 1)):  # max_has_no_weights
            raise errors.InvalidArgumentError("The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them")
        if not (is_padding.shape == () or is_padding.shape == keys.shape):  # one_padding_flag_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for is_padding, got {}",
                keys.shape, is_padding.shape,
            ))
        if not (is_unknown.shape == () or is_unknown.shape == keys.shape):  # one_unknown_flag_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for is_unknown, got {}",
                keys.shape, is_unknown.shape,
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(row_splits, 0) - 1,) + table_handle.value_shape)
        result = kernels.embedding_read(table_handle, keys, is_padding, is_unknown, row_splits, weights, mode, admit)
        if recording:
            record("embedding_read", (table_handle, weights), result, table_handle, keys, is_padding, is_unknown, row_splits, weights, mode, admit)
        return result
    except Violation as violation:
        match violation.args:
            case ["fits_max_size", found, limit]:
                raise errors.InvalidArgumentError(message(
                    "The batch has {} distinct keys that need a row, but the embedding's max_size is {}",
                    found, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingRead", error) from None


def EmbeddingReadOrDefault(
    table_handle: TensorLike,
    keys: TensorLike,
    is_padding: TensorLike,
    is_unknown: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    default_row: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> Tensor:
    """As EmbeddingRead without `admit`, but a key that is unknown, or has no row, reads as
    `default_row`. Padding is still left out, and so is such a key whose weight is 0.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    is_padding : array_like of bool
    is_unknown : array_like of bool
    row_splits : array_like of int64
    weights : array_like of T
        T is one of float32, float64.
    default_row : array_like of T
    mode : string, default 'mean'
    name : str, optional
        Ignored.

    Returns
    -------
    bags : Tensor
        The dtype is `weights.dtype`. The shape is `(len(row_splits) - 1, *value_shape)`, where
        `value_shape` is the shape of one value of `table_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the weights are {T}``
        - ``The keys of bags must be a vector, got shape {keys.shape}``
        - ``mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{mode}'``
        - ``row_splits must be a vector with one element more than there are bags, got shape
          {row_splits.shape}``
        - ``row_splits must never fall, but do at position {first_fall(row_splits)}``
        - ``row_splits must run from 0 to the number of keys, {len(keys)}, but run from
          {row_splits.min()} to {row_splits.max()}``
        - ``Expected shape [] or {keys.shape} for weights, got {weights.shape}``
        - ``The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them``
        - ``Expected shape [] or {keys.shape} for is_padding, got {is_padding.shape}``
        - ``Expected shape [] or {keys.shape} for is_unknown, got {is_unknown.shape}``
        - ``Expected one row of shape {value_shape(table_handle)} for the default, got shape
          {default_row.shape}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[10.0, 20.0]], mk.float32),
    ... )
    >>> bags = mk.raw_ops.EmbeddingReadOrDefault(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 0], mk.int64),
    ...     is_padding=mk.constant(False, mk.bool),
    ...     is_unknown=mk.constant(False, mk.bool),
    ...     row_splits=mk.constant([0, 2, 2, 3], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ...     default_row=mk.constant([2.0, 40.0], mk.float32),
    ... )
    >>> bags.numpy().tolist()
    [[6.0, 30.0], [0.0, 0.0], [2.0, 40.0]]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    1
    """
    try:
        mode = attrs.read_string("mean" if mode is None else mode, "mode")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingReadOrDefault as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        is_padding = convert(is_padding, dtypes.bool, "is_padding")
        if not (is_padding.dtype == dtypes.bool):  # is_padding_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingReadOrDefault as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.bool, is_padding.dtype,
            ))
        is_unknown = convert(is_unknown, dtypes.bool, "is_unknown")
        if not (is_unknown.dtype == dtypes.bool):  # is_unknown_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingReadOrDefault as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.bool, is_unknown.dtype,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingReadOrDefault as input #4(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
            ))
        weights = convert(weights, getattr(table_handle, 'value_dtype', None), "weights")
        T = weights.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        default_row = convert(default_row, T, "default_row")
        if not (default_row.dtype == T):  # default_row_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingReadOrDefault as input #6(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, default_row.dtype,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # weights_dtype_matches
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the weights are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.rank(keys) == 1):  # keys_are_vector
            raise errors.InvalidArgumentError(message(
                "The keys of bags must be a vector, got shape {}",
                keys.shape,
            ))
        if not _shapes.matches(mode, 'sum|mean|sqrtn|max'):  # known_mode
            raise errors.InvalidArgumentError(message(
                "mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{}'",
                mode,
            ))
        if not (_shapes.rank(row_splits) == 1 and _shapes.dim(row_splits, 0) >= 1):  # splits_are_vector
            raise errors.InvalidArgumentError(message(
                "row_splits must be a vector with one element more than there are bags, got shape {}",
                row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1):  # splits_never_fall
            raise errors.InvalidArgumentError(message(
                "row_splits must never fall, but do at position {}",
                _shapes.first_fall(row_splits),
            ))
        if not (_shapes.smallest(row_splits) == 0 and _shapes.largest(row_splits) == _shapes.dim(keys, 0)):  # splits_cover_the_keys
            raise errors.InvalidArgumentError(message(
                "row_splits must run from 0 to the number of keys, {}, but run from {} to {}",
                _shapes.dim(keys, 0), _shapes.smallest(row_splits), _shapes.largest(row_splits),
            ))
        if not (weights.shape == () or weights.shape == keys.shape):  # one_weight_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for weights, got {}",
                keys.shape, weights.shape,
            ))
        if not (_shapes.matches(mode, 'max') == False or (weights.shape == () and _shapes.scalar(weights) == 1)):  # max_has_no_weights
            raise errors.InvalidArgumentError("The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them")
        if not (is_padding.shape == () or is_padding.shape == keys.shape):  # one_padding_flag_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for is_padding, got {}",
                keys.shape, is_padding.shape,
            ))
        if not (is_unknown.shape == () or is_unknown.shape == keys.shape):  # one_unknown_flag_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for is_unknown, got {}",
                keys.shape, is_unknown.shape,
            ))
        if not (default_row.shape == table_handle.value_shape):  # default_is_one_row
            raise errors.InvalidArgumentError(message(
                "Expected one row of shape {} for the default, got shape {}",
                table_handle.value_shape, default_row.shape,
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(row_splits, 0) - 1,) + table_handle.value_shape)
        return kernels.embedding_read_or_default(table_handle, keys, is_padding, is_unknown, row_splits, weights, default_row, mode)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingReadOrDefault", error) from None


class EmbeddingGradOutput(NamedTuple):
    unique_keys: Tensor
    sums: Tensor


def EmbeddingGrad(
    keys: TensorLike,
    gradients: TensorLike,
    name: str | None = None,
) -> EmbeddingGradOutput:
    """The gradient of EmbeddingLookup's rows: the distinct keys in order of first sight, and the
    sum of each one's gradients, added in order.

    Parameters
    ----------
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    name : str, optional
        Ignored.

    Returns
    -------
    unique_keys : Tensor
        The dtype is `keys.dtype`. The shape is `(?,)`, where `?` depends on the data.
    sums : Tensor
        The dtype is `gradients.dtype`. The shape is `(?, gradients.shape[-1])`, where `?`
        depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Expected a row of gradients for each of the keys, of shape {keys.shape}, but got
          shape {gradients.shape}``

    Examples
    --------
    >>> unique_keys, sums = mk.raw_ops.EmbeddingGrad(
    ...     keys=mk.constant([[1, 0, 1]], mk.int64),
    ...     gradients=mk.constant([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]], mk.float32),
    ... )
    >>> unique_keys.numpy().tolist()
    [1, 0]
    >>> sums.numpy().tolist()
    [[6.0, 8.0], [3.0, 4.0]]
    """
    try:
        keys = convert(keys, None, "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, None, "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (gradients.shape == keys.shape + (_shapes.last_dim(gradients),)):  # one_row_per_key
            raise errors.InvalidArgumentError(message(
                "Expected a row of gradients for each of the keys, of shape {}, but got shape {}",
                keys.shape, gradients.shape,
            ))
        if inferring and is_inferring():
            return EmbeddingGradOutput(
                infer(Tin, (_shapes.UNKNOWN,)),
                infer(T, (_shapes.UNKNOWN, _shapes.last_dim(gradients))),
            )
        return EmbeddingGradOutput(*kernels.embedding_grad(keys, gradients))
    except MemoryError as error:
        raise out_of_memory("running EmbeddingGrad", error) from None


class EmbeddingBagsGradOutput(NamedTuple):
    unique_keys: Tensor
    sums: Tensor


def EmbeddingBagsGrad(
    keys: TensorLike,
    gradients: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> EmbeddingBagsGradOutput:
    """As EmbeddingGrad, for EmbeddingBags. `gradients` has a row for each bag. The gradient of the
    mode "max" depends on the rows, so only differentiating the read gives it.

    Parameters
    ----------
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    row_splits : array_like of int64
    weights : array_like of T
    mode : string, default 'mean'
    name : str, optional
        Ignored.

    Returns
    -------
    unique_keys : Tensor
        The dtype is `keys.dtype`. The shape is `(?,)`, where `?` depends on the data.
    sums : Tensor
        The dtype is `gradients.dtype`. The shape is `(?, gradients.shape[-1])`, where `?`
        depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``The keys of bags must be a vector, got shape {keys.shape}``
        - ``mode must be 'sum', 'mean' or 'sqrtn', got '{mode}'``
        - ``row_splits must be a vector with one element more than there are bags, got shape
          {row_splits.shape}``
        - ``row_splits must never fall, but do at position {first_fall(row_splits)}``
        - ``row_splits must run from 0 to the number of keys, {len(keys)}, but run from
          {row_splits.min()} to {row_splits.max()}``
        - ``Expected shape [] or {keys.shape} for weights, got {weights.shape}``
        - ``Expected a row of gradients for each of {len(row_splits) - 1} bags, but got shape
          {gradients.shape}``

    Examples
    --------
    >>> unique_keys, sums = mk.raw_ops.EmbeddingBagsGrad(
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[4.0], [9.0], [1.0]], mk.float32),
    ...     row_splits=mk.constant([0, 2, 2, 3], mk.int64),
    ...     weights=mk.constant(1.0, mk.float32),
    ... )
    >>> unique_keys.numpy().tolist()
    [1, 0]
    >>> sums.numpy().tolist()
    [[3.0], [2.0]]
    >>> unique_keys_2, sums_2 = mk.raw_ops.EmbeddingBagsGrad(
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[5.0], [9.0]], mk.float32),
    ...     row_splits=mk.constant([0, 2, 3], mk.int64),
    ...     weights=mk.constant([0.0, 4.0, 0.0], mk.float32),
    ...     mode='sqrtn',
    ... )
    >>> unique_keys_2.numpy().tolist()
    [1, 0]
    >>> sums_2.numpy().tolist()
    [[0.0], [5.0]]
    >>> unique_keys_3, sums_3 = mk.raw_ops.EmbeddingBagsGrad(
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[2.0]], mk.float32),
    ...     row_splits=mk.constant([0, 3], mk.int64),
    ...     weights=mk.constant([3.0, 4.0, -1.0], mk.float32),
    ...     mode='sum',
    ... )
    >>> unique_keys_3.numpy().tolist()
    [1, 0]
    >>> sums_3.numpy().tolist()
    [[4.0], [8.0]]
    """
    try:
        mode = attrs.read_string("mean" if mode is None else mode, "mode")
        keys = convert(keys, None, "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, None, "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBagsGrad as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
            ))
        weights = convert(weights, T, "weights")
        if not (weights.dtype == T):  # weights_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBagsGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, weights.dtype,
            ))
        if not (_shapes.rank(keys) == 1):  # keys_are_vector
            raise errors.InvalidArgumentError(message(
                "The keys of bags must be a vector, got shape {}",
                keys.shape,
            ))
        if not _shapes.matches(mode, 'sum|mean|sqrtn'):  # known_mode
            raise errors.InvalidArgumentError(message(
                "mode must be 'sum', 'mean' or 'sqrtn', got '{}'",
                mode,
            ))
        if not (_shapes.rank(row_splits) == 1 and _shapes.dim(row_splits, 0) >= 1):  # splits_are_vector
            raise errors.InvalidArgumentError(message(
                "row_splits must be a vector with one element more than there are bags, got shape {}",
                row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1):  # splits_never_fall
            raise errors.InvalidArgumentError(message(
                "row_splits must never fall, but do at position {}",
                _shapes.first_fall(row_splits),
            ))
        if not (_shapes.smallest(row_splits) == 0 and _shapes.largest(row_splits) == _shapes.dim(keys, 0)):  # splits_cover_the_keys
            raise errors.InvalidArgumentError(message(
                "row_splits must run from 0 to the number of keys, {}, but run from {} to {}",
                _shapes.dim(keys, 0), _shapes.smallest(row_splits), _shapes.largest(row_splits),
            ))
        if not (weights.shape == () or weights.shape == keys.shape):  # one_weight_per_key
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for weights, got {}",
                keys.shape, weights.shape,
            ))
        if not (gradients.shape == (_shapes.dim(row_splits, 0) - 1, _shapes.dim(gradients, 1))):  # one_row_per_bag
            raise errors.InvalidArgumentError(message(
                "Expected a row of gradients for each of {} bags, but got shape {}",
                _shapes.dim(row_splits, 0) - 1, gradients.shape,
            ))
        if inferring and is_inferring():
            return EmbeddingBagsGradOutput(
                infer(Tin, (_shapes.UNKNOWN,)),
                infer(T, (_shapes.UNKNOWN, _shapes.last_dim(gradients))),
            )
        return EmbeddingBagsGradOutput(*kernels.embedding_bags_grad(keys, gradients, row_splits, weights, mode))
    except MemoryError as error:
        raise out_of_memory("running EmbeddingBagsGrad", error) from None


def EmbeddingBagsWeightsGrad(
    rows: TensorLike,
    gradients: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> Tensor:
    """The gradient of EmbeddingBags for each key's weight. `rows` are the keys' rows.

    Parameters
    ----------
    rows : array_like of T
        T is one of float32, float64.
    gradients : array_like of T
    row_splits : array_like of int64
    weights : array_like of T
    mode : string, default 'mean'
    name : str, optional
        Ignored.

    Returns
    -------
    weight_gradients : Tensor
        The dtype is `rows.dtype`. The shape is `(len(rows),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``mode must be 'sum', 'mean' or 'sqrtn', got '{mode}'``
        - ``row_splits must be a vector with one element more than there are bags, got shape
          {row_splits.shape}``
        - ``row_splits must never fall, but do at position {first_fall(row_splits)}``
        - ``Expected a row of gradients for each of {len(row_splits) - 1} bags, but got shape
          {gradients.shape}``
        - ``Rows of shape {rows.shape} do not fit gradients of shape {gradients.shape} and
          row_splits from {row_splits.min()} to {row_splits.max()}``
        - ``Expected shape [] or {(len(rows),)} for weights, got {weights.shape}``

    Examples
    --------
    >>> weight_gradients = mk.raw_ops.EmbeddingBagsWeightsGrad(
    ...     rows=mk.constant([[8.0], [4.0], [7.0]], mk.float32),
    ...     gradients=mk.constant([[1.0], [1.0]], mk.float32),
    ...     row_splits=mk.constant([0, 2, 3], mk.int64),
    ...     weights=mk.constant([1.0, 3.0, 0.0], mk.float32),
    ... )
    >>> weight_gradients.numpy().tolist()
    [0.75, -0.25, 0.0]
    >>> weight_gradients_2 = mk.raw_ops.EmbeddingBagsWeightsGrad(
    ...     rows=mk.constant([[8.0], [4.0]], mk.float32),
    ...     gradients=mk.constant([[1.0]], mk.float32),
    ...     row_splits=mk.constant([0, 2], mk.int64),
    ...     weights=mk.constant([2.0, 0.0], mk.float32),
    ...     mode='sqrtn',
    ... )
    >>> weight_gradients_2.numpy().tolist()
    [0.0, 2.0]
    >>> weight_gradients_3 = mk.raw_ops.EmbeddingBagsWeightsGrad(
    ...     rows=mk.constant([[1.0, 2.0], [3.0, 4.0]], mk.float32),
    ...     gradients=mk.constant([[1.0, 10.0]], mk.float32),
    ...     row_splits=mk.constant([0, 2], mk.int64),
    ...     weights=mk.constant(5.0, mk.float32),
    ...     mode='sum',
    ... )
    >>> weight_gradients_3.numpy().tolist()
    [21.0, 43.0]
    """
    try:
        mode = attrs.read_string("mean" if mode is None else mode, "mode")
        rows = convert(rows, None, "rows")
        T = rows.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        gradients = convert(gradients, T, "gradients")
        if not (gradients.dtype == T):  # gradients_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBagsWeightsGrad as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, gradients.dtype,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBagsWeightsGrad as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
            ))
        weights = convert(weights, T, "weights")
        if not (weights.dtype == T):  # weights_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingBagsWeightsGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, weights.dtype,
            ))
        if not _shapes.matches(mode, 'sum|mean|sqrtn'):  # known_mode
            raise errors.InvalidArgumentError(message(
                "mode must be 'sum', 'mean' or 'sqrtn', got '{}'",
                mode,
            ))
        if not (_shapes.rank(row_splits) == 1 and _shapes.dim(row_splits, 0) >= 1):  # splits_are_vector
            raise errors.InvalidArgumentError(message(
                "row_splits must be a vector with one element more than there are bags, got shape {}",
                row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1):  # splits_never_fall
            raise errors.InvalidArgumentError(message(
                "row_splits must never fall, but do at position {}",
                _shapes.first_fall(row_splits),
            ))
        if not (gradients.shape == (_shapes.dim(row_splits, 0) - 1, _shapes.dim(gradients, 1))):  # one_row_per_bag
            raise errors.InvalidArgumentError(message(
                "Expected a row of gradients for each of {} bags, but got shape {}",
                _shapes.dim(row_splits, 0) - 1, gradients.shape,
            ))
        if not (rows.shape == (_shapes.first_known(_shapes.largest(row_splits), _shapes.dim(rows, 0)), _shapes.dim(gradients, 1)) and _shapes.smallest(row_splits) == 0):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "Rows of shape {} do not fit gradients of shape {} and row_splits from {} to {}",
                rows.shape, gradients.shape, _shapes.smallest(row_splits), _shapes.largest(row_splits),
            ))
        if not (weights.shape == () or weights.shape == (_shapes.dim(rows, 0),)):  # one_weight_per_row
            raise errors.InvalidArgumentError(message(
                "Expected shape [] or {} for weights, got {}",
                (_shapes.dim(rows, 0),), weights.shape,
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(rows, 0),))
        return kernels.embedding_bags_weights_grad(rows, gradients, row_splits, weights, mode)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingBagsWeightsGrad", error) from None


def EmbeddingApplySgd(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    momentum: float | None = 0.0,
    dampening: float | None = 0.0,
    nesterov: bool | None = False,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None:
    """One step of gradient descent on the keys' rows, with the gradients of a repeated key summed
    first: `g += weight_decay * row; row -= lr * g`. A key that is not there is skipped. With
    `momentum`, `b = momentum * b + (1 - dampening) * g` takes the place of `g`; or with
    `nesterov`, `g + momentum * b` does. The first step has no dampening. Other rows and their
    moments stay.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    lr : float
    momentum : float, default 0.0
    dampening : float, default 0.0
    nesterov : bool, default False
    weight_decay : float, default 0.0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the gradients are {T}``
        - ``Expected shape {result_shape(keys, table_handle)} for the gradients, got
          {gradients.shape}``
        - ``lr must be finite and not negative, got {lr}``
        - ``weight_decay must be finite and not negative, got {weight_decay}``
        - ``momentum must be finite and not negative, got {momentum}``
        - ``dampening must be from 0 to 1, got {dampening}``
        - ``nesterov needs a momentum, and no dampening``
        - ``The embedding was made for the optimizer {optimizer_of(table_handle)}, not
          {qualified(b'sgd', b'momentum', momentum > 0)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[0.0, 10.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplySgd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[1.0, 2.0], [9.0, 9.0], [1.0, 4.0]], mk.float32),
    ...     lr=0.5,
    ... )
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values.numpy().tolist()
    [[-1.0, 7.0]]
    """
    try:
        lr = attrs.read_float(lr, "lr")
        momentum = attrs.read_float(0.0 if momentum is None else momentum, "momentum")
        dampening = attrs.read_float(0.0 if dampening is None else dampening, "dampening")
        nesterov = attrs.read_bool(False if nesterov is None else nesterov, "nesterov")
        weight_decay = attrs.read_float(0.0 if weight_decay is None else weight_decay, "weight_decay")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingApplySgd as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, getattr(table_handle, 'value_dtype', None), "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # gradient_dtype
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the gradients are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.result_shape(keys, table_handle) == gradients.shape):  # gradient_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for the gradients, got {}",
                _shapes.result_shape(keys, table_handle), gradients.shape,
            ))
        if not _shapes.is_amount(lr):  # lr_range
            raise errors.InvalidArgumentError(message(
                "lr must be finite and not negative, got {}",
                lr,
            ))
        if not _shapes.is_amount(weight_decay):  # decay_range
            raise errors.InvalidArgumentError(message(
                "weight_decay must be finite and not negative, got {}",
                weight_decay,
            ))
        if not _shapes.is_amount(momentum):  # momentum_range
            raise errors.InvalidArgumentError(message(
                "momentum must be finite and not negative, got {}",
                momentum,
            ))
        if not (dampening >= 0 and dampening <= 1):  # dampening_range
            raise errors.InvalidArgumentError(message(
                "dampening must be from 0 to 1, got {}",
                dampening,
            ))
        if not (nesterov == False or (momentum > 0 and dampening == 0)):  # nesterov_has_momentum
            raise errors.InvalidArgumentError("nesterov needs a momentum, and no dampening")
        if not (table_handle.optimizer == _shapes.qualified(b'sgd', b'momentum', momentum > 0)):  # same_optimizer
            raise errors.InvalidArgumentError(message(
                "The embedding was made for the optimizer {}, not {}",
                table_handle.optimizer, _shapes.qualified(b'sgd', b'momentum', momentum > 0),
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_apply_sgd(table_handle, keys, gradients, lr, momentum, dampening, nesterov, weight_decay)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingApplySgd", error) from None


def EmbeddingApplyAdagrad(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    eps: float | None = 1e-10,
    initial_accumulator_value: float | None = 0.0,
    rowwise: bool | None = False,
    lr_decay: float | None = 0.0,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None:
    """As EmbeddingApplySgd, by Adagrad: `s += g * g; row -= lr * (g / (sqrt(s +
    initial_accumulator_value) + eps))`. With `rowwise`, a row has one `s`, which grows by the
    mean of `g * g`. At step t, from 1, `lr` is first divided by `1 + (t - 1) * lr_decay`.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    lr : float
    eps : float, default 1e-10
    initial_accumulator_value : float, default 0.0
    rowwise : bool, default False
    lr_decay : float, default 0.0
    weight_decay : float, default 0.0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the gradients are {T}``
        - ``Expected shape {result_shape(keys, table_handle)} for the gradients, got
          {gradients.shape}``
        - ``lr must be finite and not negative, got {lr}``
        - ``eps must be finite and not negative, got {eps}``
        - ``initial_accumulator_value must be finite and not negative, got
          {initial_accumulator_value}``
        - ``lr_decay must be finite and not negative, got {lr_decay}``
        - ``weight_decay must be finite and not negative, got {weight_decay}``
        - ``The embedding was made for the optimizer {optimizer_of(table_handle)}, not
          {qualified(b'adagrad', b'rowwise', rowwise)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     optimizer='adagrad',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[0.0, 10.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplyAdagrad(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[1.0, 1.0], [9.0, 9.0], [2.0, -5.0]], mk.float32),
    ...     lr=5.0,
    ...     eps=0.0,
    ... )
    >>> mk.raw_ops.EmbeddingApplyAdagrad(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[4.0, 3.0]], mk.float32),
    ...     lr=5.0,
    ...     eps=0.0,
    ... )
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values.numpy().tolist()
    [[-9.0, 12.0]]
    """
    try:
        lr = attrs.read_float(lr, "lr")
        eps = attrs.read_float(1e-10 if eps is None else eps, "eps")
        initial_accumulator_value = attrs.read_float(0.0 if initial_accumulator_value is None else initial_accumulator_value, "initial_accumulator_value")
        rowwise = attrs.read_bool(False if rowwise is None else rowwise, "rowwise")
        lr_decay = attrs.read_float(0.0 if lr_decay is None else lr_decay, "lr_decay")
        weight_decay = attrs.read_float(0.0 if weight_decay is None else weight_decay, "weight_decay")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingApplyAdagrad as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, getattr(table_handle, 'value_dtype', None), "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # gradient_dtype
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the gradients are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.result_shape(keys, table_handle) == gradients.shape):  # gradient_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for the gradients, got {}",
                _shapes.result_shape(keys, table_handle), gradients.shape,
            ))
        if not _shapes.is_amount(lr):  # lr_range
            raise errors.InvalidArgumentError(message(
                "lr must be finite and not negative, got {}",
                lr,
            ))
        if not _shapes.is_amount(eps):  # eps_range
            raise errors.InvalidArgumentError(message(
                "eps must be finite and not negative, got {}",
                eps,
            ))
        if not _shapes.is_amount(initial_accumulator_value):  # start_range
            raise errors.InvalidArgumentError(message(
                "initial_accumulator_value must be finite and not negative, got {}",
                initial_accumulator_value,
            ))
        if not _shapes.is_amount(lr_decay):  # lr_decay_range
            raise errors.InvalidArgumentError(message(
                "lr_decay must be finite and not negative, got {}",
                lr_decay,
            ))
        if not _shapes.is_amount(weight_decay):  # decay_range
            raise errors.InvalidArgumentError(message(
                "weight_decay must be finite and not negative, got {}",
                weight_decay,
            ))
        if not (table_handle.optimizer == _shapes.qualified(b'adagrad', b'rowwise', rowwise)):  # same_optimizer
            raise errors.InvalidArgumentError(message(
                "The embedding was made for the optimizer {}, not {}",
                table_handle.optimizer, _shapes.qualified(b'adagrad', b'rowwise', rowwise),
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_apply_adagrad(table_handle, keys, gradients, lr, eps, initial_accumulator_value, rowwise, lr_decay, weight_decay)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingApplyAdagrad", error) from None


EmbeddingApplyAdagradV2 = EmbeddingApplyAdagrad


def EmbeddingApplyAdam(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    weight_decay: float | None = 0.0,
    beta1: float | None = 0.9,
    beta2: float | None = 0.999,
    eps: float | None = 1e-08,
    decoupled_weight_decay: bool | None = True,
    amsgrad: bool | None = False,
    bias_corrected_eps: bool | None = False,
    name: str | None = None,
) -> None:
    """As EmbeddingApplySgd, by lazy Adam. At the embedding's step t, from 1: `m += (g - m) * (1 -
    beta1); v += (g * g - v) * (1 - beta2); row = row * (1 - lr * weight_decay) - rate * (m /
    (sqrt(v) + eps))`, where `rate` is `lr * sqrt(1 - beta2^t) / (1 - beta1^t)`. Without
    `decoupled_weight_decay`, the decay is added to `g` instead. With `amsgrad`, the root is
    that of the greatest `v` so far. With `bias_corrected_eps`, `eps` is multiplied by `sqrt(1 -
    beta2^t)`, as in PyTorch's dense Adam.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    lr : float
    weight_decay : float, default 0.0
    beta1 : float, default 0.9
    beta2 : float, default 0.999
    eps : float, default 1e-08
    decoupled_weight_decay : bool, default True
    amsgrad : bool, default False
    bias_corrected_eps : bool, default False
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the gradients are {T}``
        - ``Expected shape {result_shape(keys, table_handle)} for the gradients, got
          {gradients.shape}``
        - ``lr must be finite and not negative, got {lr}``
        - ``eps must be finite and not negative, got {eps}``
        - ``weight_decay must be finite and not negative, got {weight_decay}``
        - ``Each beta must be at least 0 and less than 1, got {beta1} and {beta2}``
        - ``The embedding was made for the optimizer {optimizer_of(table_handle)}, not
          {qualified(b'adam', b'amsgrad', amsgrad)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     optimizer='adam',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([[0.0, 16.0], [8.0, 8.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplyAdam(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 1, 1], mk.int64),
    ...     gradients=mk.constant([[1.0, 1.0], [1.0, 0.0], [2.0, -5.0]], mk.float32),
    ...     lr=2.0,
    ...     weight_decay=0.25,
    ...     beta1=0.5,
    ...     beta2=0.75,
    ...     eps=0.0,
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     default_value=mk.constant([0.0, 0.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[-2.0, 10.0], [8.0, 8.0]]
    """
    try:
        lr = attrs.read_float(lr, "lr")
        weight_decay = attrs.read_float(0.0 if weight_decay is None else weight_decay, "weight_decay")
        beta1 = attrs.read_float(0.9 if beta1 is None else beta1, "beta1")
        beta2 = attrs.read_float(0.999 if beta2 is None else beta2, "beta2")
        eps = attrs.read_float(1e-08 if eps is None else eps, "eps")
        decoupled_weight_decay = attrs.read_bool(True if decoupled_weight_decay is None else decoupled_weight_decay, "decoupled_weight_decay")
        amsgrad = attrs.read_bool(False if amsgrad is None else amsgrad, "amsgrad")
        bias_corrected_eps = attrs.read_bool(False if bias_corrected_eps is None else bias_corrected_eps, "bias_corrected_eps")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingApplyAdam as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, getattr(table_handle, 'value_dtype', None), "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # gradient_dtype
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the gradients are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.result_shape(keys, table_handle) == gradients.shape):  # gradient_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for the gradients, got {}",
                _shapes.result_shape(keys, table_handle), gradients.shape,
            ))
        if not _shapes.is_amount(lr):  # lr_range
            raise errors.InvalidArgumentError(message(
                "lr must be finite and not negative, got {}",
                lr,
            ))
        if not _shapes.is_amount(eps):  # eps_range
            raise errors.InvalidArgumentError(message(
                "eps must be finite and not negative, got {}",
                eps,
            ))
        if not _shapes.is_amount(weight_decay):  # decay_range
            raise errors.InvalidArgumentError(message(
                "weight_decay must be finite and not negative, got {}",
                weight_decay,
            ))
        if not (beta1 >= 0 and beta1 < 1 and (beta2 >= 0) and (beta2 < 1)):  # beta_range
            raise errors.InvalidArgumentError(message(
                "Each beta must be at least 0 and less than 1, got {} and {}",
                beta1, beta2,
            ))
        if not (table_handle.optimizer == _shapes.qualified(b'adam', b'amsgrad', amsgrad)):  # same_optimizer
            raise errors.InvalidArgumentError(message(
                "The embedding was made for the optimizer {}, not {}",
                table_handle.optimizer, _shapes.qualified(b'adam', b'amsgrad', amsgrad),
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_apply_adam(table_handle, keys, gradients, lr, weight_decay, beta1, beta2, eps, decoupled_weight_decay, amsgrad, bias_corrected_eps)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingApplyAdam", error) from None


def EmbeddingApplyRmsprop(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    alpha: float | None = 0.99,
    eps: float | None = 1e-08,
    momentum: float | None = 0.0,
    centered: bool | None = False,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None:
    """As EmbeddingApplySgd, by lazy RMSprop: `v += (g * g - v) * (1 - alpha); row -= lr * u`,
    where `u` is `g / (sqrt(v) + eps)`. With `centered`, `m += (g - m) * (1 - alpha)`, and the
    root is that of `v - m * m`. With `momentum`, `b = momentum * b + u` takes the place of `u`.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    lr : float
    alpha : float, default 0.99
    eps : float, default 1e-08
    momentum : float, default 0.0
    centered : bool, default False
    weight_decay : float, default 0.0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the gradients are {T}``
        - ``Expected shape {result_shape(keys, table_handle)} for the gradients, got
          {gradients.shape}``
        - ``lr must be finite and not negative, got {lr}``
        - ``eps must be finite and not negative, got {eps}``
        - ``weight_decay must be finite and not negative, got {weight_decay}``
        - ``momentum must be finite and not negative, got {momentum}``
        - ``alpha must be from 0 to 1, got {alpha}``
        - ``The embedding was made for the optimizer {optimizer_of(table_handle)}, not
          {qualified(qualified(b'rmsprop', b'momentum', momentum > 0), b'centered', centered)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     optimizer='rmsprop',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[0.0, 10.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplyRmsprop(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[1.0, 1.0], [9.0, 9.0], [3.0, -5.0]], mk.float32),
    ...     lr=2.0,
    ...     alpha=0.75,
    ...     eps=2.0,
    ... )
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values.numpy().tolist()
    [[-2.0, 12.0]]
    """
    try:
        lr = attrs.read_float(lr, "lr")
        alpha = attrs.read_float(0.99 if alpha is None else alpha, "alpha")
        eps = attrs.read_float(1e-08 if eps is None else eps, "eps")
        momentum = attrs.read_float(0.0 if momentum is None else momentum, "momentum")
        centered = attrs.read_bool(False if centered is None else centered, "centered")
        weight_decay = attrs.read_float(0.0 if weight_decay is None else weight_decay, "weight_decay")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingApplyRmsprop as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, getattr(table_handle, 'value_dtype', None), "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # gradient_dtype
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the gradients are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.result_shape(keys, table_handle) == gradients.shape):  # gradient_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for the gradients, got {}",
                _shapes.result_shape(keys, table_handle), gradients.shape,
            ))
        if not _shapes.is_amount(lr):  # lr_range
            raise errors.InvalidArgumentError(message(
                "lr must be finite and not negative, got {}",
                lr,
            ))
        if not _shapes.is_amount(eps):  # eps_range
            raise errors.InvalidArgumentError(message(
                "eps must be finite and not negative, got {}",
                eps,
            ))
        if not _shapes.is_amount(weight_decay):  # decay_range
            raise errors.InvalidArgumentError(message(
                "weight_decay must be finite and not negative, got {}",
                weight_decay,
            ))
        if not _shapes.is_amount(momentum):  # momentum_range
            raise errors.InvalidArgumentError(message(
                "momentum must be finite and not negative, got {}",
                momentum,
            ))
        if not (alpha >= 0 and alpha <= 1):  # alpha_range
            raise errors.InvalidArgumentError(message(
                "alpha must be from 0 to 1, got {}",
                alpha,
            ))
        if not (table_handle.optimizer == _shapes.qualified(_shapes.qualified(b'rmsprop', b'momentum', momentum > 0), b'centered', centered)):  # same_optimizer
            raise errors.InvalidArgumentError(message(
                "The embedding was made for the optimizer {}, not {}",
                table_handle.optimizer, _shapes.qualified(_shapes.qualified(b'rmsprop', b'momentum', momentum > 0), b'centered', centered),
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_apply_rmsprop(table_handle, keys, gradients, lr, alpha, eps, momentum, centered, weight_decay)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingApplyRmsprop", error) from None


def EmbeddingApplyFtrl(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    l1: float | None = 0.0,
    l2: float | None = 0.0,
    initial_accumulator_value: float | None = 0.1,
    lr_power: float | None = -0.5,
    l2_shrinkage: float | None = 0.0,
    beta: float | None = 0.0,
    name: str | None = None,
) -> None:
    """As EmbeddingApplySgd, by FTRL with Keras's formula. With `p(s) = (s +
    initial_accumulator_value) ^ -lr_power`: `z += g + 2 * l2_shrinkage * row - (p(s + g * g) -
    p(s)) / lr * row; s += g * g; row = (clip(z, -l1, l1) - z) / (p(s) / lr + 2 * (l2 + beta /
    (2 * lr)))`. Where Keras would divide by zero, a step with an `lr` of 0 leaves rows and
    moments alone, and a divisor of 0 gives 0.

    Parameters
    ----------
    table_handle : array_like of resource
    keys : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    gradients : array_like of T
        T is one of float32, float64.
    lr : float
    l1 : float, default 0.0
    l2 : float, default 0.0
    initial_accumulator_value : float, default 0.1
    lr_power : float, default -0.5
    l2_shrinkage : float, default 0.0
    beta : float, default 0.0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but these are {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the gradients are {T}``
        - ``Expected shape {result_shape(keys, table_handle)} for the gradients, got
          {gradients.shape}``
        - ``lr must be finite and not negative, got {lr}``
        - ``l1 must be finite and not negative, got {l1}``
        - ``l2 must be finite and not negative, got {l2}``
        - ``initial_accumulator_value must be finite and not negative, got
          {initial_accumulator_value}``
        - ``lr_power must be finite and not positive, got {lr_power}``
        - ``l2_shrinkage must be finite and not negative, got {l2_shrinkage}``
        - ``beta must be finite and not negative, got {beta}``
        - ``The embedding was made for the optimizer {optimizer_of(table_handle)}, not b'ftrl'``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ...     optimizer='ftrl',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[0.0, 10.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplyFtrl(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0, 1], mk.int64),
    ...     gradients=mk.constant([[1.0, 1.0], [9.0, 9.0], [2.0, -4.0]], mk.float32),
    ...     lr=5.0,
    ...     initial_accumulator_value=16.0,
    ... )
    >>> keys, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys.numpy().tolist()
    [1]
    >>> values.numpy().tolist()
    [[-3.0, 5.0]]
    """
    try:
        lr = attrs.read_float(lr, "lr")
        l1 = attrs.read_float(0.0 if l1 is None else l1, "l1")
        l2 = attrs.read_float(0.0 if l2 is None else l2, "l2")
        initial_accumulator_value = attrs.read_float(0.1 if initial_accumulator_value is None else initial_accumulator_value, "initial_accumulator_value")
        lr_power = attrs.read_float(-0.5 if lr_power is None else lr_power, "lr_power")
        l2_shrinkage = attrs.read_float(0.0 if l2_shrinkage is None else l2_shrinkage, "l2_shrinkage")
        beta = attrs.read_float(0.0 if beta is None else beta, "beta")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingApplyFtrl as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        keys = convert(keys, getattr(table_handle, 'key_dtype', None), "keys")
        Tin = keys.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        gradients = convert(gradients, getattr(table_handle, 'value_dtype', None), "gradients")
        T = gradients.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'embedding'):  # is_embedding
            raise errors.InvalidArgumentError(message(
                "Expected an embedding, got a table of kind {}",
                table_handle.kind,
            ))
        if not (getattr(table_handle, 'key_dtype', None) == Tin):  # key_dtype
            if is_inferring():
                raise errors.InvalidArgumentError(message(
                    "Trying to read value with wrong dtype. Expected {} got {}",
                    getattr(table_handle, 'key_dtype', None), Tin,
                ))
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but these are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # gradient_dtype
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the gradients are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (_shapes.result_shape(keys, table_handle) == gradients.shape):  # gradient_shape
            raise errors.InvalidArgumentError(message(
                "Expected shape {} for the gradients, got {}",
                _shapes.result_shape(keys, table_handle), gradients.shape,
            ))
        if not _shapes.is_amount(lr):  # lr_range
            raise errors.InvalidArgumentError(message(
                "lr must be finite and not negative, got {}",
                lr,
            ))
        if not _shapes.is_amount(l1):  # l1_range
            raise errors.InvalidArgumentError(message(
                "l1 must be finite and not negative, got {}",
                l1,
            ))
        if not _shapes.is_amount(l2):  # l2_range
            raise errors.InvalidArgumentError(message(
                "l2 must be finite and not negative, got {}",
                l2,
            ))
        if not _shapes.is_amount(initial_accumulator_value):  # start_range
            raise errors.InvalidArgumentError(message(
                "initial_accumulator_value must be finite and not negative, got {}",
                initial_accumulator_value,
            ))
        if not _shapes.is_amount(0 - lr_power):  # lr_power_range
            raise errors.InvalidArgumentError(message(
                "lr_power must be finite and not positive, got {}",
                lr_power,
            ))
        if not _shapes.is_amount(l2_shrinkage):  # l2_shrinkage_range
            raise errors.InvalidArgumentError(message(
                "l2_shrinkage must be finite and not negative, got {}",
                l2_shrinkage,
            ))
        if not _shapes.is_amount(beta):  # beta_range
            raise errors.InvalidArgumentError(message(
                "beta must be finite and not negative, got {}",
                beta,
            ))
        if not (table_handle.optimizer == b'ftrl'):  # same_optimizer
            raise errors.InvalidArgumentError(message(
                "The embedding was made for the optimizer {}, not {}",
                table_handle.optimizer, b'ftrl',
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_apply_ftrl(table_handle, keys, gradients, lr, l1, l2, initial_accumulator_value, lr_power, l2_shrinkage, beta)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingApplyFtrl", error) from None
