# Written by `mapkit generate` from spec/sparse_segments.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import sparse_segments as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def SparseSegmentSum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Row `s` of the result is the sum of the rows `data[indices[i]]` whose `segment_ids[i]` is
    `s`, or zeros if there are none. The ids must be sorted, and the last one is the last row.
    The gradient is dense, whatever `sparse_gradient` says.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `((segment_ids[-1] if len(segment_ids) else -1)
        + 1, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be >= 0``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSum(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[6.0, 8.0], [0.0, 0.0], [3.0, 4.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.ordered and not dtypes.is_among(T, dtype_sets.ordered):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, 0) >= 0):  # last_id_not_negative
            raise errors.InvalidArgumentError("segment ids must be >= 0")
        if inferring and is_inferring():
            return infer(T, (_shapes.last(segment_ids, -1) + 1,) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_sum(data, indices, segment_ids)
        if recording:
            record("sparse_segment_sum", (data,), result, data, indices, segment_ids)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSum", error) from None


def SparseSegmentMean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSum, with each sum divided by the number of its rows.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `((segment_ids[-1] if len(segment_ids) else -1)
        + 1, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be >= 0``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentMean(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[3.0, 4.0], [0.0, 0.0], [3.0, 4.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, 0) >= 0):  # last_id_not_negative
            raise errors.InvalidArgumentError("segment ids must be >= 0")
        if inferring and is_inferring():
            return infer(T, (_shapes.last(segment_ids, -1) + 1,) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_mean(data, indices, segment_ids)
        if recording:
            record("sparse_segment_mean", (data,), result, data, indices, segment_ids)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentMean", error) from None


def SparseSegmentSqrtN(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSum, with each sum divided by the square root of the number of its rows.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `((segment_ids[-1] if len(segment_ids) else -1)
        + 1, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be >= 0``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSqrtN(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1, 1, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 0, 0, 2], mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[6.0, 8.0], [0.0, 0.0], [3.0, 4.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, 0) >= 0):  # last_id_not_negative
            raise errors.InvalidArgumentError("segment ids must be >= 0")
        if inferring and is_inferring():
            return infer(T, (_shapes.last(segment_ids, -1) + 1,) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_sqrt_n(data, indices, segment_ids)
        if recording:
            record("sparse_segment_sqrt_n", (data,), result, data, indices, segment_ids)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSqrtN", error) from None


def SparseSegmentSumWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSum, but the result has `num_segments` rows.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    num_segments : array_like of Tnumsegments
        Tnumsegments is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `(num_segments, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``num_segments should be a scalar, not shape {num_segments.shape}``
        - ``num_segments must not be negative, got {num_segments}``
        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be < num_segments``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSumWithNumSegments(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     num_segments=mk.constant(4, mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[6.0, 8.0], [0.0, 0.0], [3.0, 4.0], [0.0, 0.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.ordered and not dtypes.is_among(T, dtype_sets.ordered):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        num_segments = convert(num_segments, dtypes.int64, "num_segments")
        Tnumsegments = num_segments.dtype
        if Tnumsegments not in dtype_sets.index_type:  # Tnumsegments_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tnumsegments' of {} is not in the list of allowed values: int64, int32",
                Tnumsegments,
            ))
        if not (num_segments.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError(message(
                "num_segments should be a scalar, not shape {}",
                num_segments.shape,
            ))
        if not (_shapes.scalar(num_segments) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "num_segments must not be negative, got {}",
                _shapes.scalar(num_segments),
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, -1) < _shapes.scalar(num_segments)):  # last_id_in_range
            raise errors.InvalidArgumentError("segment ids must be < num_segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(num_segments),) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_sum_with_num_segments(data, indices, segment_ids, num_segments)
        if recording:
            record("sparse_segment_sum_with_num_segments", (data,), result, data, indices, segment_ids, num_segments)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSumWithNumSegments", error) from None


def SparseSegmentMeanWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentMean, but the result has `num_segments` rows.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    num_segments : array_like of Tnumsegments
        Tnumsegments is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `(num_segments, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``num_segments should be a scalar, not shape {num_segments.shape}``
        - ``num_segments must not be negative, got {num_segments}``
        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be < num_segments``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentMeanWithNumSegments(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     num_segments=mk.constant(4, mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[3.0, 4.0], [0.0, 0.0], [3.0, 4.0], [0.0, 0.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        num_segments = convert(num_segments, dtypes.int64, "num_segments")
        Tnumsegments = num_segments.dtype
        if Tnumsegments not in dtype_sets.index_type:  # Tnumsegments_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tnumsegments' of {} is not in the list of allowed values: int64, int32",
                Tnumsegments,
            ))
        if not (num_segments.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError(message(
                "num_segments should be a scalar, not shape {}",
                num_segments.shape,
            ))
        if not (_shapes.scalar(num_segments) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "num_segments must not be negative, got {}",
                _shapes.scalar(num_segments),
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, -1) < _shapes.scalar(num_segments)):  # last_id_in_range
            raise errors.InvalidArgumentError("segment ids must be < num_segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(num_segments),) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_mean_with_num_segments(data, indices, segment_ids, num_segments)
        if recording:
            record("sparse_segment_mean_with_num_segments", (data,), result, data, indices, segment_ids, num_segments)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentMeanWithNumSegments", error) from None


def SparseSegmentSqrtNWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSqrtN, but the result has `num_segments` rows.

    Parameters
    ----------
    data : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    num_segments : array_like of Tnumsegments
        Tnumsegments is one of int64, int32.
    sparse_gradient : bool, default False
        Ignored.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `data.dtype`. The shape is `(num_segments, *data.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``num_segments should be a scalar, not shape {num_segments.shape}``
        - ``num_segments must not be negative, got {num_segments}``
        - ``Shape must be at least rank 1``
        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``Last segment id must be < kintmax, got {segment_ids[-1] if len(segment_ids) else 0}
          limit 9223372036854775807``
        - ``segment ids must be < num_segments``
        - ``segment ids are not increasing``
        - ``Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input
          is not sorted.``
        - ``Bad: indices[{entry}] == {given} out of range [0, {len(data)})``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSqrtNWithNumSegments(
    ...     data=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 1, 1, 1], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 0, 0, 2], mk.int64),
    ...     num_segments=mk.constant(4, mk.int64),
    ... )
    >>> output.numpy().tolist()
    [[6.0, 8.0], [0.0, 0.0], [3.0, 4.0], [0.0, 0.0]]
    """
    try:
        sparse_gradient = attrs.read_bool(False if sparse_gradient is None else sparse_gradient, "sparse_gradient")
        data = convert(data, None, "data")
        T = data.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        num_segments = convert(num_segments, dtypes.int64, "num_segments")
        Tnumsegments = num_segments.dtype
        if Tnumsegments not in dtype_sets.index_type:  # Tnumsegments_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tnumsegments' of {} is not in the list of allowed values: int64, int32",
                Tnumsegments,
            ))
        if not (num_segments.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError(message(
                "num_segments should be a scalar, not shape {}",
                num_segments.shape,
            ))
        if not (_shapes.scalar(num_segments) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "num_segments must not be negative, got {}",
                _shapes.scalar(num_segments),
            ))
        if not (_shapes.rank(data) >= 1):  # data_rank
            raise errors.InvalidArgumentError("Shape must be at least rank 1")
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (_shapes.last(segment_ids, 0) < 9223372036854775807):  # last_id_fits
            raise errors.InvalidArgumentError(message(
                "Last segment id must be < kintmax, got {} limit {}",
                _shapes.last(segment_ids, 0), 9223372036854775807,
            ))
        if not (_shapes.last(segment_ids, -1) < _shapes.scalar(num_segments)):  # last_id_in_range
            raise errors.InvalidArgumentError("segment ids must be < num_segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(num_segments),) + _shapes.tail(data.shape))
        result = kernels.sparse_segment_sqrt_n_with_num_segments(data, indices, segment_ids, num_segments)
        if recording:
            record("sparse_segment_sqrt_n_with_num_segments", (data,), result, data, indices, segment_ids, num_segments)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_are_sorted"]:
                raise errors.InvalidArgumentError("segment ids are not increasing") from None
            case ["ids_not_negative", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}), possibly because 'segment_ids' input is not sorted.",
                    given, count,
                )) from None
            case ["indices_in_range", entry, given]:
                raise errors.InvalidArgumentError(message(
                    "Bad: indices[{}] == {} out of range [0, {})",
                    entry, given, _shapes.dim(data, 0),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSqrtNWithNumSegments", error) from None


def SparseSegmentSumGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor:
    """The gradient of SparseSegmentSum for data of `output_dim0` rows. Each row gets the gradients
    of the segments that used it. Here the ids may come in any order.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(output_dim0, *grad.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSumGrad(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 0], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[6.0], [0.0], [2.0], [0.0]]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        output_dim0 = convert(output_dim0, dtypes.int32, "output_dim0")
        if not (output_dim0.dtype == dtypes.int32):  # output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentSumGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("output_dim0 should be a scalar.")
        if not (_shapes.scalar(output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(output_dim0),) + _shapes.tail(grad.shape))
        result = kernels.sparse_segment_sum_grad(grad, indices, segment_ids, output_dim0)
        if recording:
            record("sparse_segment_sum_grad", (grad,), result, grad, indices, segment_ids, output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSumGrad", error) from None


def SparseSegmentMeanGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSumGrad, for SparseSegmentMean.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(output_dim0, *grad.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentMeanGrad(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 0], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[5.0], [0.0], [1.0], [0.0]]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        output_dim0 = convert(output_dim0, dtypes.int32, "output_dim0")
        if not (output_dim0.dtype == dtypes.int32):  # output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentMeanGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("output_dim0 should be a scalar.")
        if not (_shapes.scalar(output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(output_dim0),) + _shapes.tail(grad.shape))
        result = kernels.sparse_segment_mean_grad(grad, indices, segment_ids, output_dim0)
        if recording:
            record("sparse_segment_mean_grad", (grad,), result, grad, indices, segment_ids, output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentMeanGrad", error) from None


def SparseSegmentSqrtNGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor:
    """As SparseSegmentSumGrad, for SparseSegmentSqrtN.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(output_dim0, *grad.shape[1:])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSegmentSqrtNGrad(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([0, 2, 2, 2, 0], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 0, 0, 2], mk.int64),
    ...     output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[5.0], [0.0], [3.0], [0.0]]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        output_dim0 = convert(output_dim0, dtypes.int32, "output_dim0")
        if not (output_dim0.dtype == dtypes.int32):  # output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentSqrtNGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("output_dim0 should be a scalar.")
        if not (_shapes.scalar(output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return infer(T, (_shapes.scalar(output_dim0),) + _shapes.tail(grad.shape))
        result = kernels.sparse_segment_sqrt_n_grad(grad, indices, segment_ids, output_dim0)
        if recording:
            record("sparse_segment_sqrt_n_grad", (grad,), result, grad, indices, segment_ids, output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSqrtNGrad", error) from None


class SparseSegmentSumGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor


def SparseSegmentSumGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentSumGradV2Output:
    """As SparseSegmentSumGrad, but gives only the rows that were used, with their numbers.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    dense_output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(?, *grad.shape[1:])`, where `?` depends on the
        data.
    sorted_unique_indices : Tensor
        The dtype is `indices.dtype`. The shape is `(?,)`, where `?` depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``dense_output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {dense_output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output, sorted_unique_indices = mk.raw_ops.SparseSegmentSumGradV2(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([2, 0, 2], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     dense_output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[2.0], [6.0]]
    >>> sorted_unique_indices.numpy().tolist()
    [0, 2]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, None, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        dense_output_dim0 = convert(dense_output_dim0, dtypes.int32, "dense_output_dim0")
        if not (dense_output_dim0.dtype == dtypes.int32):  # dense_output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentSumGradV2 as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, dense_output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (dense_output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("dense_output_dim0 should be a scalar.")
        if not (_shapes.scalar(dense_output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(dense_output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return SparseSegmentSumGradV2Output(
                infer(T, (_shapes.UNKNOWN,) + _shapes.tail(grad.shape)),
                infer(Tidx, (_shapes.UNKNOWN,)),
            )
        result = SparseSegmentSumGradV2Output(*kernels.sparse_segment_sum_grad_v2(grad, indices, segment_ids, dense_output_dim0))
        if recording:
            record("sparse_segment_sum_grad_v2", (grad,), result, grad, indices, segment_ids, dense_output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSumGradV2", error) from None


class SparseSegmentMeanGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor


def SparseSegmentMeanGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentMeanGradV2Output:
    """As SparseSegmentSumGradV2, for SparseSegmentMean.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    dense_output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(?, *grad.shape[1:])`, where `?` depends on the
        data.
    sorted_unique_indices : Tensor
        The dtype is `indices.dtype`. The shape is `(?,)`, where `?` depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``dense_output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {dense_output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output, sorted_unique_indices = mk.raw_ops.SparseSegmentMeanGradV2(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([2, 0, 2], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 2], mk.int64),
    ...     dense_output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[1.0], [5.0]]
    >>> sorted_unique_indices.numpy().tolist()
    [0, 2]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, None, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        dense_output_dim0 = convert(dense_output_dim0, dtypes.int32, "dense_output_dim0")
        if not (dense_output_dim0.dtype == dtypes.int32):  # dense_output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentMeanGradV2 as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, dense_output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (dense_output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("dense_output_dim0 should be a scalar.")
        if not (_shapes.scalar(dense_output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(dense_output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return SparseSegmentMeanGradV2Output(
                infer(T, (_shapes.UNKNOWN,) + _shapes.tail(grad.shape)),
                infer(Tidx, (_shapes.UNKNOWN,)),
            )
        result = SparseSegmentMeanGradV2Output(*kernels.sparse_segment_mean_grad_v2(grad, indices, segment_ids, dense_output_dim0))
        if recording:
            record("sparse_segment_mean_grad_v2", (grad,), result, grad, indices, segment_ids, dense_output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentMeanGradV2", error) from None


class SparseSegmentSqrtNGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor


def SparseSegmentSqrtNGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentSqrtNGradV2Output:
    """As SparseSegmentSumGradV2, for SparseSegmentSqrtN.

    Parameters
    ----------
    grad : array_like of T
        T is one of float32, float64, float16, bfloat16.
    indices : array_like of Tidx
        Tidx is one of int64, int32.
    segment_ids : array_like of Tsegmentids
        Tsegmentids is one of int64, int32.
    dense_output_dim0 : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `grad.dtype`. The shape is `(?, *grad.shape[1:])`, where `?` depends on the
        data.
    sorted_unique_indices : Tensor
        The dtype is `indices.dtype`. The shape is `(?,)`, where `?` depends on the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices should be a vector.``
        - ``segment_ids should be a vector.``
        - ``segment_ids and indices should have same size.``
        - ``dense_output_dim0 should be a scalar.``
        - ``Expected a non-negative size, got {dense_output_dim0}``
        - ``grad must have a row for each segment, but is a scalar``
        - ``Invalid number of segments``
        - ``Segment id {given} out of range [0, {len(grad)}).``
        - ``Index {given} out of range [0, {count}).``

    Examples
    --------
    >>> output, sorted_unique_indices = mk.raw_ops.SparseSegmentSqrtNGradV2(
    ...     grad=mk.constant([[2.0], [3.0], [4.0]], mk.float32),
    ...     indices=mk.constant([2, 0, 0, 0, 2], mk.int64),
    ...     segment_ids=mk.constant([0, 0, 0, 0, 2], mk.int64),
    ...     dense_output_dim0=mk.constant(4, mk.int32),
    ... )
    >>> output.numpy().tolist()
    [[3.0], [5.0]]
    >>> sorted_unique_indices.numpy().tolist()
    [0, 2]
    """
    try:
        grad = convert(grad, None, "grad")
        T = grad.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        indices = convert(indices, None, "indices")
        Tidx = indices.dtype
        if Tidx not in dtype_sets.index_type:  # Tidx_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tidx' of {} is not in the list of allowed values: int64, int32",
                Tidx,
            ))
        segment_ids = convert(segment_ids, dtypes.int64, "segment_ids")
        Tsegmentids = segment_ids.dtype
        if Tsegmentids not in dtype_sets.index_type:  # Tsegmentids_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tsegmentids' of {} is not in the list of allowed values: int64, int32",
                Tsegmentids,
            ))
        dense_output_dim0 = convert(dense_output_dim0, dtypes.int32, "dense_output_dim0")
        if not (dense_output_dim0.dtype == dtypes.int32):  # dense_output_dim0_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSegmentSqrtNGradV2 as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, dense_output_dim0.dtype,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_rank
            raise errors.InvalidArgumentError("indices should be a vector.")
        if not (_shapes.rank(segment_ids) == 1):  # segment_ids_rank
            raise errors.InvalidArgumentError("segment_ids should be a vector.")
        if not (_shapes.dim(indices, 0) == _shapes.dim(segment_ids, 0)):  # same_length
            raise errors.InvalidArgumentError("segment_ids and indices should have same size.")
        if not (dense_output_dim0.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("dense_output_dim0 should be a scalar.")
        if not (_shapes.scalar(dense_output_dim0) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.scalar(dense_output_dim0),
            ))
        if not (_shapes.rank(grad) >= 1):  # gradient_rank
            raise errors.InvalidArgumentError("grad must have a row for each segment, but is a scalar")
        if not (_shapes.last(segment_ids, -1) < _shapes.dim(grad, 0)):  # last_id_in_range
            raise errors.InvalidArgumentError("Invalid number of segments")
        if inferring and is_inferring():
            return SparseSegmentSqrtNGradV2Output(
                infer(T, (_shapes.UNKNOWN,) + _shapes.tail(grad.shape)),
                infer(Tidx, (_shapes.UNKNOWN,)),
            )
        result = SparseSegmentSqrtNGradV2Output(*kernels.sparse_segment_sqrt_n_grad_v2(grad, indices, segment_ids, dense_output_dim0))
        if recording:
            record("sparse_segment_sqrt_n_grad_v2", (grad,), result, grad, indices, segment_ids, dense_output_dim0)
        return result
    except Violation as violation:
        match violation.args:
            case ["ids_in_range", given]:
                raise errors.InvalidArgumentError(message(
                    "Segment id {} out of range [0, {}).",
                    given, _shapes.dim(grad, 0),
                )) from None
            case ["indices_in_range", given, count]:
                raise errors.InvalidArgumentError(message(
                    "Index {} out of range [0, {}).",
                    given, count,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSegmentSqrtNGradV2", error) from None
