# Written by `mapkit generate` from spec/embedding_upkeep.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import embedding_upkeep as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def EmbeddingStats(
    table_handle: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Gives five counts: the embedding's rows; the keys that have been read; those of them that
    had no row; the keys that have been given a row; and those that have been evicted.

    Parameters
    ----------
    table_handle : array_like of resource
    name : str, optional
        Ignored.

    Returns
    -------
    counts : Tensor
        The dtype is `int64`. The shape is `(5,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ...     init_std=0.0,
    ...     min_count=2,
    ...     max_size=2,
    ...     counters=1024,
    ... )
    >>> counts = mk.raw_ops.EmbeddingStats(table_handle=table_handle)
    >>> counts.numpy().tolist()
    [0, 0, 0, 0, 0]
    >>> rows = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 2, 1], mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows.numpy().tolist()
    [[0.0], [0.0], [0.0]]
    >>> counts_2 = mk.raw_ops.EmbeddingStats(table_handle=table_handle)
    >>> counts_2.numpy().tolist()
    [1, 3, 1, 1, 0]
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([3, 4], mk.int64),
    ...     values=mk.constant([[3.0], [4.0]], mk.float32),
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 3], mk.int64),
    ...     default_value=mk.constant([9.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[9.0], [3.0]]
    >>> counts_3 = mk.raw_ops.EmbeddingStats(table_handle=table_handle)
    >>> counts_3.numpy().tolist()
    [2, 5, 2, 3, 1]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingStats as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if inferring and is_inferring():
            return infer(dtypes.int64, (5,))
        return kernels.embedding_stats(table_handle)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingStats", error) from None


def EmbeddingSetBounds(
    table_handle: TensorLike,
    min_count: SupportsIndex | None = 1,
    max_size: SupportsIndex | None = -1,
    name: str | None = None,
) -> None:
    """Replaces AnonymousEmbedding's `min_count` and `max_size`, and evicts the least recently used
    keys beyond that size. If the embedding kept no order of use, it must fit; the order of
    export then stands in for the uses so far.

    Parameters
    ----------
    table_handle : array_like of resource
    min_count : int, default 1
    max_size : int, default -1
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``min_count must be from 1 to 65535, got {min_count}``
        - ``max_size must be at least 1, got {max_size}``
    FailedPreconditionError
        With this message:

        - ``The embedding has {size} rows and has kept no order of use, so it cannot tell which
          {limit} to keep. Set max_size to {size} or more, and lower it after some training; or
          make the embedding with track_changes=True``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ...     init_std=0.0,
    ...     max_size=9,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 2, 3], mk.int64),
    ...     values=mk.constant([[10.0], [20.0], [30.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingSetBounds(table_handle=table_handle, min_count=2, max_size=2)
    >>> rows = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([2, 4], mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows.numpy().tolist()
    [[20.0], [0.0]]
    >>> found = mk.raw_ops.LookupTableContains(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 2, 3, 4], mk.int64),
    ... )
    >>> found.numpy().tolist()
    [False, True, True, False]
    >>> mk.raw_ops.EmbeddingSetBounds(table_handle=table_handle)
    >>> rows_2 = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([5], mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows_2.numpy().tolist()
    [[0.0]]
    >>> size = mk.raw_ops.LookupTableSizeV2(table_handle=table_handle)
    >>> size.numpy().tolist()
    3
    """
    try:
        min_count = attrs.read_int(1 if min_count is None else min_count, "min_count")
        max_size = attrs.read_int(-1 if max_size is None else max_size, "max_size")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingSetBounds as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if inferring and is_inferring():
            return
        kernels.embedding_set_bounds(table_handle, min_count, max_size)
    except Violation as violation:
        match violation.args:
            case ["has_order_of_use", size, limit]:
                raise errors.FailedPreconditionError(message(
                    "The embedding has {} rows and has kept no order of use, so it cannot tell which {} to keep. Set max_size to {} or more, and lower it after some training; or make the embedding with track_changes=True",
                    size, limit, size,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingSetBounds", error) from None


def EmbeddingSetOptimizer(
    table_handle: TensorLike,
    optimizer: str | bytes,
    name: str | None = None,
) -> Tensor:
    """Gives the rows the moments of another optimizer, all zero, and starts its step count afresh.
    The rows keep their weights. It does nothing if that is the optimizer already. The result is
    the same embedding.

    Parameters
    ----------
    table_handle : array_like of resource
    optimizer : string
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : Tensor
        The dtype is `resource`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``optimizer must be '[momentum_]sgd', '[rowwise_]adagrad', '[amsgrad_]adam',
          '[centered_][momentum_]rmsprop' or 'ftrl', got '{optimizer}'``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ...     optimizer='adagrad',
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[10.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplyAdagrad(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[3.0]], mk.float32),
    ...     lr=1.0,
    ...     eps=0.0,
    ... )
    >>> output_handle = mk.raw_ops.EmbeddingSetOptimizer(
    ...     table_handle=table_handle,
    ...     optimizer='adam',
    ... )
    >>> mk.raw_ops.EmbeddingApplyAdam(
    ...     table_handle=output_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[4.0]], mk.float32),
    ...     lr=2.0,
    ...     beta1=0.5,
    ...     beta2=0.75,
    ...     eps=0.0,
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     default_value=mk.constant([0.0], mk.float32),
    ... )
    >>> values.numpy().tolist()
    [[7.0]]
    """
    try:
        optimizer = attrs.read_string(optimizer, "optimizer")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingSetOptimizer as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if not _shapes.matches(optimizer, '(momentum_)?sgd|(rowwise_)?adagrad|(amsgrad_)?adam|(centered_)?(momentum_)?rmsprop|ftrl'):  # known_optimizer
            raise errors.InvalidArgumentError(message(
                "optimizer must be '[momentum_]sgd', '[rowwise_]adagrad', '[amsgrad_]adam', '[centered_][momentum_]rmsprop' or 'ftrl', got '{}'",
                optimizer,
            ))
        if inferring and is_inferring():
            return infer(dtypes.resource, (), table_handle, optimizer_of=optimizer)
        return kernels.embedding_set_optimizer(table_handle, optimizer)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingSetOptimizer", error) from None


def EmbeddingDecayCounts(
    table_handle: TensorLike,
    factor: float,
    name: str | None = None,
) -> None:
    """Multiplies the counters behind `min_count` by `factor`, and rounds them down.

    Parameters
    ----------
    table_handle : array_like of resource
    factor : float
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``factor must be from 0 to 1, got {factor}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.string,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ...     init_std=0.0,
    ...     min_count=3,
    ...     counters=1024,
    ... )
    >>> rows = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([b'a', b'a', b'b'], mk.string),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows.numpy().tolist()
    [[0.0], [0.0], [0.0]]
    >>> mk.raw_ops.EmbeddingDecayCounts(table_handle=table_handle, factor=0.5)
    >>> rows_2 = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([b'a', b'a', b'b', b'b'], mk.string),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows_2.numpy().tolist()
    [[0.0], [0.0], [0.0], [0.0]]
    >>> found = mk.raw_ops.LookupTableContains(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([b'a', b'b'], mk.string),
    ... )
    >>> found.numpy().tolist()
    [True, False]
    """
    try:
        factor = attrs.read_float(factor, "factor")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingDecayCounts as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if not (factor >= 0 and factor <= 1):  # factor_range
            raise errors.InvalidArgumentError(message(
                "factor must be from 0 to 1, got {}",
                factor,
            ))
        if inferring and is_inferring():
            return
        kernels.embedding_decay_counts(table_handle, factor)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingDecayCounts", error) from None


def EmbeddingTrackChanges(
    table_handle: TensorLike,
    name: str | None = None,
) -> None:
    """Makes an embedding note the step at which each key is used, for EmbeddingEvict. The keys
    that it has count as used now.

    Parameters
    ----------
    table_handle : array_like of resource
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 2], mk.int64),
    ...     values=mk.constant([[10.0], [20.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplySgd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[1.0]], mk.float32),
    ...     lr=1.0,
    ... )
    >>> mk.raw_ops.EmbeddingTrackChanges(table_handle=table_handle)
    >>> keys = mk.raw_ops.EmbeddingEvict(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     unused_for=0,
    ... )
    >>> keys.numpy().tolist()
    []
    >>> keys_2, values = mk.raw_ops.LookupTableExportV2(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     Tvalues=mk.float32,
    ... )
    >>> keys_2.numpy().tolist()
    [1, 2]
    >>> values.numpy().tolist()
    [[9.0], [20.0]]
    """
    try:
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingTrackChanges as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if inferring and is_inferring():
            return
        kernels.embedding_track_changes(table_handle)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingTrackChanges", error) from None


def EmbeddingEvict(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    unused_for: SupportsIndex,
    name: str | None = None,
) -> Tensor:
    """Removes the keys that have not been used in the last `unused_for` steps or since, and gives
    them, least recently used first. A key is used by an insert, and by a read that admits.

    Parameters
    ----------
    table_handle : array_like of resource
    Tkeys : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    unused_for : int
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `Tkeys`. The shape is `(?,)`, where `?` depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``Trying to read value with wrong dtype. Expected {key_dtype(table_handle)} got
          {Tkeys}``
        - ``unused_for must be at least 0, got {unused_for}``
    FailedPreconditionError
        With this message:

        - ``The embedding does not track when its keys are used; make it with
          track_changes=True``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ... )
    >>> mk.raw_ops.EmbeddingTrackChanges(table_handle=table_handle)
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([[10.0], [20.0]], mk.float32),
    ... )
    >>> mk.raw_ops.EmbeddingApplySgd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[1.0]], mk.float32),
    ...     lr=1.0,
    ... )
    >>> rows = mk.raw_ops.EmbeddingLookup(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     value_dtype=mk.float32,
    ... )
    >>> rows.numpy().tolist()
    [[9.0]]
    >>> mk.raw_ops.EmbeddingApplySgd(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     gradients=mk.constant([[1.0]], mk.float32),
    ...     lr=1.0,
    ... )
    >>> keys = mk.raw_ops.EmbeddingEvict(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     unused_for=1,
    ... )
    >>> keys.numpy().tolist()
    [0]
    >>> keys_2 = mk.raw_ops.EmbeddingEvict(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     unused_for=1,
    ... )
    >>> keys_2.numpy().tolist()
    []
    >>> keys_3 = mk.raw_ops.EmbeddingEvict(
    ...     table_handle=table_handle,
    ...     Tkeys=mk.int64,
    ...     unused_for=0,
    ... )
    >>> keys_3.numpy().tolist()
    [1]
    """
    try:
        Tkeys = attrs.read_dtype(Tkeys, "Tkeys")
        if Tkeys not in dtype_sets.table_key:  # Tkeys_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tkeys' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tkeys,
            ))
        unused_for = attrs.read_int(unused_for, "unused_for")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingEvict as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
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
        if not (getattr(table_handle, 'key_dtype', None) == Tkeys):  # key_dtype
            raise errors.InvalidArgumentError(message(
                "Trying to read value with wrong dtype. Expected {} got {}",
                getattr(table_handle, 'key_dtype', None), Tkeys,
            ))
        if not (unused_for >= 0):  # unused_for_range
            raise errors.InvalidArgumentError(message(
                "unused_for must be at least 0, got {}",
                unused_for,
            ))
        if inferring and is_inferring():
            return infer(Tkeys, (_shapes.UNKNOWN,))
        return kernels.embedding_evict(table_handle, Tkeys, unused_for)
    except Violation as violation:
        match violation.args:
            case ["tracks_changes"]:
                raise errors.FailedPreconditionError("The embedding does not track when its keys are used; make it with track_changes=True") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingEvict", error) from None
