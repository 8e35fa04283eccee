# Written by `mapkit generate` from spec/sparse.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple

from mapkit import _shapes, errors
from mapkit._base import dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import sparse as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


class SparseSliceOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseSlice(
    indices: TensorLike,
    values: TensorLike,
    shape: TensorLike,
    start: TensorLike,
    size: TensorLike,
    name: str | None = None,
) -> SparseSliceOutput:
    """Keeps the entries of a sparse tensor that lie in a window, and shifts their indices to its
    corner. Order and duplicates are kept. The window is clipped to the dense shape; a negative
    start pads on the left.

    Parameters
    ----------
    indices : array_like of int64
    values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    shape : array_like of int64
    start : array_like of int64
    size : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, indices.shape[1])`, where `?` depends on the
        data.
    output_values : Tensor
        The dtype is `values.dtype`. The shape is `(?,)`, where `?` depends on the data.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(indices.shape[1],)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Sparse indices must be rank 2 but is rank {indices.ndim}``
        - ``Sparse values must be rank 1 but is rank {values.ndim}``
        - ``Sparse shape must be rank 1 but is rank {shape.ndim}``
        - ``Number of elements in indices ({len(indices)}) and values ({len(values)}) do not
          match``
        - ``Index rank ({indices.shape[1]}) and shape rank ({len(shape)}) do not match``
        - ``Input start should be a vector but received shape {start.shape}``
        - ``Input size should be a vector but received shape {size.shape}``
        - ``Expected start to be a vector of length {len(shape)} but got length {len(start)}``
        - ``Expected size to be a vector of length {len(shape)} but got length {len(size)}``
        - ``Expected shape dimensions to be non-negative, got {shape.min()}``
        - ``Expected a non-negative size, got {size.min()}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseSlice(
    ...     indices=mk.constant([[0, 0], [0, 2], [1, 1], [2, 2]], mk.int64),
    ...     values=mk.constant([1.0, 2.0, 0.0, 4.0], mk.float32),
    ...     shape=mk.constant([3, 3], mk.int64),
    ...     start=mk.constant([0, 1], mk.int64),
    ...     size=mk.constant([2, 2], mk.int64),
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 1], [1, 0]]
    >>> output_values.numpy().tolist()
    [2.0, 0.0]
    >>> output_shape.numpy().tolist()
    [2, 2]
    """
    try:
        indices = convert(indices, dtypes.int64, "indices")
        if not (indices.dtype == dtypes.int64):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSlice as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, indices.dtype,
            ))
        values = convert(values, None, "values")
        T = values.dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        shape = convert(shape, dtypes.int64, "shape")
        if not (shape.dtype == dtypes.int64):  # shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSlice as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, shape.dtype,
            ))
        start = convert(start, dtypes.int64, "start")
        if not (start.dtype == dtypes.int64):  # start_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSlice as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, start.dtype,
            ))
        size = convert(size, dtypes.int64, "size")
        if not (size.dtype == dtypes.int64):  # size_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSlice as input #4(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, size.dtype,
            ))
        if not (_shapes.rank(indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Sparse indices must be rank 2 but is rank {}",
                _shapes.rank(indices),
            ))
        if not (_shapes.rank(values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "Sparse values must be rank 1 but is rank {}",
                _shapes.rank(values),
            ))
        if not (_shapes.rank(shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "Sparse shape must be rank 1 but is rank {}",
                _shapes.rank(shape),
            ))
        if not (_shapes.dim(indices, 0) == _shapes.dim(values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "Number of elements in indices ({}) and values ({}) do not match",
                _shapes.dim(indices, 0), _shapes.dim(values, 0),
            ))
        if not (_shapes.dim(indices, 1) == _shapes.dim(shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Index rank ({}) and shape rank ({}) do not match",
                _shapes.dim(indices, 1), _shapes.dim(shape, 0),
            ))
        if not (_shapes.rank(start) == 1):  # start_rank
            raise errors.InvalidArgumentError(message(
                "Input start should be a vector but received shape {}",
                start.shape,
            ))
        if not (_shapes.rank(size) == 1):  # size_rank
            raise errors.InvalidArgumentError(message(
                "Input size should be a vector but received shape {}",
                size.shape,
            ))
        if not (_shapes.dim(shape, 0) == _shapes.dim(start, 0)):  # start_length
            raise errors.InvalidArgumentError(message(
                "Expected start to be a vector of length {} but got length {}",
                _shapes.dim(shape, 0), _shapes.dim(start, 0),
            ))
        if not (_shapes.dim(shape, 0) == _shapes.dim(size, 0)):  # size_length
            raise errors.InvalidArgumentError(message(
                "Expected size to be a vector of length {} but got length {}",
                _shapes.dim(shape, 0), _shapes.dim(size, 0),
            ))
        if not (_shapes.smallest(shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(shape),
            ))
        if not (_shapes.smallest(size) >= 0):  # size_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected a non-negative size, got {}",
                _shapes.smallest(size),
            ))
        if inferring and is_inferring():
            return SparseSliceOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, _shapes.first_known(_shapes.first_known(_shapes.dim(indices, 1), _shapes.dim(shape, 0)), _shapes.first_known(_shapes.dim(start, 0), _shapes.dim(size, 0))))),
                infer(T, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (_shapes.first_known(_shapes.first_known(_shapes.dim(indices, 1), _shapes.dim(shape, 0)), _shapes.first_known(_shapes.dim(start, 0), _shapes.dim(size, 0))),)),
            )
        result = SparseSliceOutput(*kernels.sparse_slice(indices, values, shape, start, size))
        if recording:
            record("sparse_slice", (values,), result, indices, values, shape, start, size)
        return result
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds: need 0 <= index < {}",
                    row, index, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSlice", error) from None


def SparseSliceGrad(
    backprop_val_grad: TensorLike,
    input_indices: TensorLike,
    input_start: TensorLike,
    output_indices: TensorLike,
    name: str | None = None,
) -> Tensor:
    """The gradient of SparseSlice with respect to its values. Walks both index lists once, in
    order, pairing input rows with output rows shifted by `input_start`. Unpaired rows get zero.

    Parameters
    ----------
    backprop_val_grad : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    input_indices : array_like of int64
    input_start : array_like of int64
    output_indices : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    val_grad : Tensor
        The dtype is `backprop_val_grad.dtype`. The shape is `(len(input_indices),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input and output indices should be matrices but received shapes:
          {input_indices.shape} and {output_indices.shape}``
        - ``Input backprop_val_grad should be a vector but received shape:
          {backprop_val_grad.shape}``
        - ``The input and output should have the same ndims: got: {input_indices.shape[1]} and
          {output_indices.shape[1]}``
        - ``# rows of output_indices should be not greater than of input_indices, got
          {len(output_indices)} and {len(input_indices)}``
        - ``# elements of backprop_val_grad and # rows of output_indices should match (#nnz of
          sum): got {len(backprop_val_grad)} and {len(output_indices)}``
        - ``The input_start should be a vector but received shape {input_start.shape}``
        - ``Expected input_start to be a vector of length {input_indices.shape[1]} but got
          length {len(input_start)}``
    InternalError
        With this message:

        - ``Elements of backprop_val_grad aren't all propagated. Num elements:{total}, used:
          {used}``

    Examples
    --------
    >>> val_grad = mk.raw_ops.SparseSliceGrad(
    ...     backprop_val_grad=mk.constant([7.0, 8.0], mk.float32),
    ...     input_indices=mk.constant([[0, 0], [1, 1], [1, 0], [2, 1]], mk.int64),
    ...     input_start=mk.constant([1, 1], mk.int64),
    ...     output_indices=mk.constant([[0, 0], [1, 0]], mk.int64),
    ... )
    >>> val_grad.numpy().tolist()
    [0.0, 7.0, 0.0, 8.0]
    """
    try:
        backprop_val_grad = convert(backprop_val_grad, None, "backprop_val_grad")
        T = backprop_val_grad.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        input_indices = convert(input_indices, dtypes.int64, "input_indices")
        if not (input_indices.dtype == dtypes.int64):  # input_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSliceGrad as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_indices.dtype,
            ))
        input_start = convert(input_start, dtypes.int64, "input_start")
        if not (input_start.dtype == dtypes.int64):  # input_start_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSliceGrad as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_start.dtype,
            ))
        output_indices = convert(output_indices, dtypes.int64, "output_indices")
        if not (output_indices.dtype == dtypes.int64):  # output_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSliceGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, output_indices.dtype,
            ))
        if not (_shapes.rank(input_indices) == 2 and _shapes.rank(output_indices) == 2):  # indices_are_matrices
            raise errors.InvalidArgumentError(message(
                "Input and output indices should be matrices but received shapes: {} and {}",
                input_indices.shape, output_indices.shape,
            ))
        if not (_shapes.rank(backprop_val_grad) == 1):  # gradient_is_vector
            raise errors.InvalidArgumentError(message(
                "Input backprop_val_grad should be a vector but received shape: {}",
                backprop_val_grad.shape,
            ))
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(output_indices, 1)):  # same_ndims
            raise errors.InvalidArgumentError(message(
                "The input and output should have the same ndims: got: {} and {}",
                _shapes.dim(input_indices, 1), _shapes.dim(output_indices, 1),
            ))
        if not (_shapes.dim(output_indices, 0) <= _shapes.dim(input_indices, 0)):  # no_more_outputs_than_inputs
            raise errors.InvalidArgumentError(message(
                "# rows of output_indices should be not greater than of input_indices, got {} and {}",
                _shapes.dim(output_indices, 0), _shapes.dim(input_indices, 0),
            ))
        if not (_shapes.dim(backprop_val_grad, 0) == _shapes.dim(output_indices, 0)):  # one_gradient_per_output
            raise errors.InvalidArgumentError(message(
                "# elements of backprop_val_grad and # rows of output_indices should match (#nnz of sum): got {} and {}",
                _shapes.dim(backprop_val_grad, 0), _shapes.dim(output_indices, 0),
            ))
        if not (_shapes.rank(input_start) == 1):  # start_is_vector
            raise errors.InvalidArgumentError(message(
                "The input_start should be a vector but received shape {}",
                input_start.shape,
            ))
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(input_start, 0)):  # start_length
            raise errors.InvalidArgumentError(message(
                "Expected input_start to be a vector of length {} but got length {}",
                _shapes.dim(input_indices, 1), _shapes.dim(input_start, 0),
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(input_indices, 0),))
        result = kernels.sparse_slice_grad(backprop_val_grad, input_indices, input_start, output_indices)
        if recording:
            record("sparse_slice_grad", (backprop_val_grad,), result, backprop_val_grad, input_indices, input_start, output_indices)
        return result
    except Violation as violation:
        match violation.args:
            case ["all_propagated", total, used]:
                raise errors.InternalError(message(
                    "Elements of backprop_val_grad aren't all propagated. Num elements:{}, used: {}",
                    total, used,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseSliceGrad", error) from None
