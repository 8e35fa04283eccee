# Written by `mapkit generate` from spec/embedding_retrieval.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import embedding_retrieval as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def EmbeddingKeys(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives an embedding's keys, in the order of LookupTableExportV2, without copying its rows.

    Parameters
    ----------
    table_handle : array_like of resource
    Tkeys : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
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

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([[10.0], [20.0]], mk.float32),
    ... )
    >>> keys = mk.raw_ops.EmbeddingKeys(table_handle=table_handle, Tkeys=mk.int64)
    >>> keys.numpy().tolist()
    [1, 0]
    >>> mk.raw_ops.LookupTableRemoveV2(table_handle=table_handle, keys=mk.constant(1, mk.int64))
    >>> keys_2 = mk.raw_ops.EmbeddingKeys(table_handle=table_handle, Tkeys=mk.int64)
    >>> keys_2.numpy().tolist()
    [0]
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
                "cannot compute EmbeddingKeys as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if inferring and is_inferring():
            return infer(Tkeys, (_shapes.UNKNOWN,))
        return kernels.embedding_keys(table_handle, Tkeys)
    except MemoryError as error:
        raise out_of_memory("running EmbeddingKeys", error) from None


def EmbeddingSample(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    n: SupportsIndex,
    seed: SupportsIndex | None = 0,
    name: str | None = None,
) -> Tensor:
    """Draws `n` keys, uniformly and with replacement. Each is the key of EmbeddingKeys at the next
    number of a SplitMix64 sequence, modulo the number of keys. That sequence's seed is the
    first number of the one that `seed` starts. No key is marked as used.

    Parameters
    ----------
    table_handle : array_like of resource
    Tkeys : dtype
        Must be one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    n : int
    seed : int, default 0
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `Tkeys`. The shape is `(n,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``Trying to read value with wrong dtype. Expected {key_dtype(table_handle)} got
          {Tkeys}``
        - ``n must be at least 0, got {n}``
    FailedPreconditionError
        With this message:

        - ``The embedding has no keys to draw from``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=1,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1], mk.int64),
    ...     values=mk.constant([[10.0]], mk.float32),
    ... )
    >>> keys = mk.raw_ops.EmbeddingSample(table_handle=table_handle, Tkeys=mk.int64, n=3)
    >>> keys.numpy().tolist()
    [1, 1, 1]
    """
    try:
        Tkeys = attrs.read_dtype(Tkeys, "Tkeys")
        if Tkeys not in dtype_sets.table_key:  # Tkeys_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tkeys' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tkeys,
            ))
        n = attrs.read_int(n, "n")
        seed = attrs.read_int(0 if seed is None else seed, "seed")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingSample as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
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
        if not (n >= 0):  # n_range
            raise errors.InvalidArgumentError(message(
                "n must be at least 0, got {}",
                n,
            ))
        if inferring and is_inferring():
            return infer(Tkeys, (n,))
        return kernels.embedding_sample(table_handle, Tkeys, n, seed)
    except Violation as violation:
        match violation.args:
            case ["has_keys"]:
                raise errors.FailedPreconditionError("The embedding has no keys to draw from") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingSample", error) from None


class EmbeddingTopKOutput(NamedTuple):
    keys: Tensor
    scores: Tensor


def EmbeddingTopK(
    table_handle: TensorLike,
    queries: TensorLike,
    excluded: TensorLike,
    row_splits: TensorLike,
    k: SupportsIndex,
    metric: str | bytes | None = "dot",
    name: str | None = None,
) -> EmbeddingTopKOutput:
    """Gives each query's `k` best keys, best first, and their scores. The score "dot" is the sum
    of the products of the query and the row, added column by column. For "cosine", both are
    first multiplied by the inverse of their lengths, in float64, and zeros stay zeros. NaN is
    the worst score, and a tie goes to the lesser key. Query i is not given
    `excluded[row_splits[i]:row_splits[i + 1]]`; if that is only one run of keys, no query is.
    No key is marked as used.

    Parameters
    ----------
    table_handle : array_like of resource
    queries : array_like of T
        T is one of float32, float64.
    excluded : array_like of Tin
        Tin is one of int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16,
        float32, float64, bool, string.
    row_splits : array_like of int64
    k : int
    metric : string, default 'dot'
    name : str, optional
        Ignored.

    Returns
    -------
    keys : Tensor
        The dtype is `excluded.dtype`. The shape is `(len(queries), k)`.
    scores : Tensor
        The dtype is `queries.dtype`. The shape is `(len(queries), k)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Expected an embedding, got a table of kind {table_kind(table_handle)}``
        - ``The embedding's keys are {key_dtype(table_handle)}, but the excluded ones are
          {Tin}``
        - ``The embedding's rows are {value_dtype(table_handle)}, but the queries are {T}``
        - ``Expected queries that are rows of shape {value_shape(table_handle)}, got shape
          {queries.shape}``
        - ``k must be at least 0, got {k}``
        - ``metric must be 'dot' or 'cosine', got '{metric}'``
        - ``The excluded keys must be a vector, got shape {excluded.shape}``
        - ``Expected one row of excluded keys, or one for each of {len(queries)} queries, but
          their row_splits have shape {row_splits.shape}``
        - ``row_splits must rise from 0 to the number of excluded keys, {len(excluded)}``
        - ``k is {k}, but a query has only {found} keys to choose from``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousEmbedding(
    ...     key_dtype=mk.int64,
    ...     value_dtype=mk.float32,
    ...     dim=2,
    ... )
    >>> mk.raw_ops.LookupTableInsertV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([1, 0], mk.int64),
    ...     values=mk.constant([[1.0, 2.0], [3.0, -1.0]], mk.float32),
    ... )
    >>> keys, scores = mk.raw_ops.EmbeddingTopK(
    ...     table_handle=table_handle,
    ...     queries=mk.constant([[1.0, 0.0], [0.0, 2.0], [3.0, 2.0]], mk.float32),
    ...     excluded=mk.constant(np.empty((0,)), mk.int64),
    ...     row_splits=mk.constant([0, 0], mk.int64),
    ...     k=2,
    ... )
    >>> keys.numpy().tolist()
    [[0, 1], [1, 0], [0, 1]]
    >>> scores.numpy().tolist()
    [[3.0, 1.0], [4.0, -2.0], [7.0, 7.0]]
    """
    try:
        k = attrs.read_int(k, "k")
        metric = attrs.read_string("dot" if metric is None else metric, "metric")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingTopK as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        queries = convert(queries, getattr(table_handle, 'value_dtype', None), "queries")
        T = queries.dtype
        if T not in dtype_sets.real:  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double",
                T,
            ))
        excluded = convert(excluded, getattr(table_handle, 'key_dtype', None), "excluded")
        Tin = excluded.dtype
        if Tin not in dtype_sets.table_key:  # Tin_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tin' of {} is not in the list of allowed values: int64, int8, int16, int32, uint8, uint16, uint32, uint64, half, float, double, bool, string",
                Tin,
            ))
        row_splits = convert(row_splits, dtypes.int64, "row_splits")
        if not (row_splits.dtype == dtypes.int64):  # row_splits_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmbeddingTopK as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, row_splits.dtype,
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
            raise errors.InvalidArgumentError(message(
                "The embedding's keys are {}, but the excluded ones are {}",
                getattr(table_handle, 'key_dtype', None), Tin,
            ))
        if not (getattr(table_handle, 'value_dtype', None) == T):  # queries_dtype_matches
            raise errors.InvalidArgumentError(message(
                "The embedding's rows are {}, but the queries are {}",
                getattr(table_handle, 'value_dtype', None), T,
            ))
        if not (queries.shape == (_shapes.dim(queries, 0),) + table_handle.value_shape):  # queries_are_rows
            raise errors.InvalidArgumentError(message(
                "Expected queries that are rows of shape {}, got shape {}",
                table_handle.value_shape, queries.shape,
            ))
        if not (k >= 0):  # k_range
            raise errors.InvalidArgumentError(message(
                "k must be at least 0, got {}",
                k,
            ))
        if not _shapes.matches(metric, 'dot|cosine'):  # known_metric
            raise errors.InvalidArgumentError(message(
                "metric must be 'dot' or 'cosine', got '{}'",
                metric,
            ))
        if not (_shapes.rank(excluded) == 1):  # excluded_are_vector
            raise errors.InvalidArgumentError(message(
                "The excluded keys must be a vector, got shape {}",
                excluded.shape,
            ))
        if not (row_splits.shape == (2,) or row_splits.shape == (_shapes.dim(queries, 0) + 1,)):  # one_run_per_query
            raise errors.InvalidArgumentError(message(
                "Expected one row of excluded keys, or one for each of {} queries, but their row_splits have shape {}",
                _shapes.dim(queries, 0), row_splits.shape,
            ))
        if not (_shapes.first_fall(row_splits) == -1 and _shapes.smallest(row_splits) == 0 and (_shapes.largest(row_splits) == _shapes.dim(excluded, 0))):  # splits_cover_the_keys
            raise errors.InvalidArgumentError(message(
                "row_splits must rise from 0 to the number of excluded keys, {}",
                _shapes.dim(excluded, 0),
            ))
        if inferring and is_inferring():
            return EmbeddingTopKOutput(
                infer(Tin, (_shapes.dim(queries, 0), k)),
                infer(T, (_shapes.dim(queries, 0), k)),
            )
        return EmbeddingTopKOutput(*kernels.embedding_top_k(table_handle, queries, excluded, row_splits, k, metric))
    except Violation as violation:
        match violation.args:
            case ["has_enough_keys", found]:
                raise errors.InvalidArgumentError(message(
                    "k is {}, but a query has only {} keys to choose from",
                    k, found,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running EmbeddingTopK", error) from None
