# Written by `mapkit generate` from spec/sparse_math.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import sparse_math as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def SparseReduceSum(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    reduction_axes: TensorLike,
    keep_dims: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Sums a sparse tensor over some axes, into a dense one. An axis may be negative or repeated.
    With `keep_dims`, those axes stay, with a size of 1.

    Parameters
    ----------
    input_indices : array_like of int64
    input_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    input_shape : array_like of int64
    reduction_axes : array_like of int32
    keep_dims : bool, default False
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `input_values.dtype`. The shape is `input_shape` without the axes in
        `reduction_axes`, or with sizes of 1 there if `keep_dims`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Expected input_shape to be a vector; got shape: {input_shape.shape}``
        - ``Expected reduction_axes to be a scalar or a vector; got shape:
          {reduction_axes.shape}``
        - ``Invalid reduction dimension {first_outside(reduction_axes, 0 - len(input_shape),
          len(input_shape))}, for input with {len(input_shape)} dimensions.``
        - ``Expected shape dimensions to be non-negative, got {input_shape.min()}``
        - ``indices must be a matrix, but got: {input_indices.shape}``
        - ``vals must be a vec, but got: {input_values.shape}``
        - ``indices and values rows (indexing dimension) must match. (indices =
          {len(input_indices)}, values = {len(input_values)})``
        - ``Index rank ({input_indices.shape[1]}) and shape rank ({len(input_shape)}) do not
          match``
        - ``Shape {reduced(input_shape, reduction_axes, keep_dims)} would have more than 2**63 -
          1 elements``
        - ``A dense tensor has at most 64 dimensions, not {len(reduced(input_shape,
          reduction_axes, keep_dims))}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output = mk.raw_ops.SparseReduceSum(
    ...     input_indices=mk.constant([[1, 0], [0, 1], [1, 2]], mk.int64),
    ...     input_values=mk.constant([1.0, 2.0, 4.0], mk.float32),
    ...     input_shape=mk.constant([2, 3], mk.int64),
    ...     reduction_axes=mk.constant([1], mk.int32),
    ... )
    >>> output.numpy().tolist()
    [2.0, 5.0]
    """
    try:
        keep_dims = attrs.read_bool(False if keep_dims is None else keep_dims, "keep_dims")
        input_indices = convert(input_indices, dtypes.int64, "input_indices")
        if not (input_indices.dtype == dtypes.int64):  # input_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSum as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_indices.dtype,
            ))
        input_values = convert(input_values, None, "input_values")
        T = input_values.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        input_shape = convert(input_shape, dtypes.int64, "input_shape")
        if not (input_shape.dtype == dtypes.int64):  # input_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSum as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_shape.dtype,
            ))
        reduction_axes = convert(reduction_axes, dtypes.int32, "reduction_axes")
        if not (reduction_axes.dtype == dtypes.int32):  # reduction_axes_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSum as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, reduction_axes.dtype,
            ))
        if not (_shapes.rank(input_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "Expected input_shape to be a vector; got shape: {}",
                input_shape.shape,
            ))
        if not (_shapes.rank(reduction_axes) <= 1):  # axes_rank
            raise errors.InvalidArgumentError(message(
                "Expected reduction_axes to be a scalar or a vector; got shape: {}",
                reduction_axes.shape,
            ))
        if not (0 - _shapes.dim(input_shape, 0) <= _shapes.smallest(reduction_axes) and _shapes.largest(reduction_axes) < _shapes.dim(input_shape, 0)):  # axes_in_range
            raise errors.InvalidArgumentError(message(
                "Invalid reduction dimension {}, for input with {} dimensions.",
                _shapes.first_outside(reduction_axes, 0 - _shapes.dim(input_shape, 0), _shapes.dim(input_shape, 0)), _shapes.dim(input_shape, 0),
            ))
        if not (_shapes.smallest(input_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(input_shape),
            ))
        if not (_shapes.rank(input_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "indices must be a matrix, but got: {}",
                input_indices.shape,
            ))
        if not (_shapes.rank(input_values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "vals must be a vec, but got: {}",
                input_values.shape,
            ))
        if not (_shapes.dim(input_indices, 0) == _shapes.dim(input_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "indices and values rows (indexing dimension) must match. (indices = {}, values = {})",
                _shapes.dim(input_indices, 0), _shapes.dim(input_values, 0),
            ))
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(input_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Index rank ({}) and shape rank ({}) do not match",
                _shapes.dim(input_indices, 1), _shapes.dim(input_shape, 0),
            ))
        if not (_shapes.num_elements(_shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims)) <= 9223372036854775807):  # size_fits
            raise errors.InvalidArgumentError(message(
                "Shape {} would have more than 2**63 - 1 elements",
                _shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims),
            ))
        if not (_shapes.length(_shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims)) <= 64):  # rank_fits
            raise errors.InvalidArgumentError(message(
                "A dense tensor has at most {} dimensions, not {}",
                64, _shapes.length(_shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims)),
            ))
        if inferring and is_inferring():
            return infer(T, _shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims))
        result = kernels.sparse_reduce_sum(input_indices, input_values, input_shape, reduction_axes, keep_dims)
        if recording:
            record("sparse_reduce_sum", (input_values,), result, input_indices, input_values, input_shape, reduction_axes, keep_dims)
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
        raise out_of_memory("running SparseReduceSum", error) from None


class SparseReduceSumSparseOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseReduceSumSparse(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    reduction_axes: TensorLike,
    keep_dims: bool | None = False,
    name: str | None = None,
) -> SparseReduceSumSparseOutput:
    """As SparseReduceSum, but gives a sparse tensor, in row-major order. It has an entry wherever
    the sum had any, even if they cancel.

    Parameters
    ----------
    input_indices : array_like of int64
    input_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    input_shape : array_like of int64
    reduction_axes : array_like of int32
    keep_dims : bool, default False
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, len(reduced_shape))`, where `?` depends on the
        data and `reduced_shape` is `input_shape` without the axes in `reduction_axes`, or with
        sizes of 1 there if `keep_dims`.
    output_values : Tensor
        The dtype is `input_values.dtype`. The shape is `(?,)`, where `?` depends on the data.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(len(reduced_shape),)`, where `reduced_shape` is
        `input_shape` without the axes in `reduction_axes`, or with sizes of 1 there if
        `keep_dims`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Expected input_shape to be a vector; got shape: {input_shape.shape}``
        - ``Expected reduction_axes to be a scalar or a vector; got shape:
          {reduction_axes.shape}``
        - ``Invalid reduction dimension {first_outside(reduction_axes, 0 - len(input_shape),
          len(input_shape))}, for input with {len(input_shape)} dimensions.``
        - ``Expected shape dimensions to be non-negative, got {input_shape.min()}``
        - ``indices must be a matrix, but got: {input_indices.shape}``
        - ``vals must be a vec, but got: {input_values.shape}``
        - ``indices and values rows (indexing dimension) must match. (indices =
          {len(input_indices)}, values = {len(input_values)})``
        - ``Index rank ({input_indices.shape[1]}) and shape rank ({len(input_shape)}) do not
          match``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseReduceSumSparse(
    ...     input_indices=mk.constant([[1, 0], [0, 1], [1, 2]], mk.int64),
    ...     input_values=mk.constant([1.0, 2.0, 4.0], mk.float32),
    ...     input_shape=mk.constant([2, 3], mk.int64),
    ...     reduction_axes=mk.constant([1], mk.int32),
    ... )
    >>> output_indices.numpy().tolist()
    [[0], [1]]
    >>> output_values.numpy().tolist()
    [2.0, 5.0]
    >>> output_shape.numpy().tolist()
    [2]
    """
    try:
        keep_dims = attrs.read_bool(False if keep_dims is None else keep_dims, "keep_dims")
        input_indices = convert(input_indices, dtypes.int64, "input_indices")
        if not (input_indices.dtype == dtypes.int64):  # input_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSumSparse as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_indices.dtype,
            ))
        input_values = convert(input_values, None, "input_values")
        T = input_values.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        input_shape = convert(input_shape, dtypes.int64, "input_shape")
        if not (input_shape.dtype == dtypes.int64):  # input_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSumSparse as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_shape.dtype,
            ))
        reduction_axes = convert(reduction_axes, dtypes.int32, "reduction_axes")
        if not (reduction_axes.dtype == dtypes.int32):  # reduction_axes_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReduceSumSparse as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, reduction_axes.dtype,
            ))
        if not (_shapes.rank(input_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "Expected input_shape to be a vector; got shape: {}",
                input_shape.shape,
            ))
        if not (_shapes.rank(reduction_axes) <= 1):  # axes_rank
            raise errors.InvalidArgumentError(message(
                "Expected reduction_axes to be a scalar or a vector; got shape: {}",
                reduction_axes.shape,
            ))
        if not (0 - _shapes.dim(input_shape, 0) <= _shapes.smallest(reduction_axes) and _shapes.largest(reduction_axes) < _shapes.dim(input_shape, 0)):  # axes_in_range
            raise errors.InvalidArgumentError(message(
                "Invalid reduction dimension {}, for input with {} dimensions.",
                _shapes.first_outside(reduction_axes, 0 - _shapes.dim(input_shape, 0), _shapes.dim(input_shape, 0)), _shapes.dim(input_shape, 0),
            ))
        if not (_shapes.smallest(input_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(input_shape),
            ))
        if not (_shapes.rank(input_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "indices must be a matrix, but got: {}",
                input_indices.shape,
            ))
        if not (_shapes.rank(input_values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "vals must be a vec, but got: {}",
                input_values.shape,
            ))
        if not (_shapes.dim(input_indices, 0) == _shapes.dim(input_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "indices and values rows (indexing dimension) must match. (indices = {}, values = {})",
                _shapes.dim(input_indices, 0), _shapes.dim(input_values, 0),
            ))
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(input_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Index rank ({}) and shape rank ({}) do not match",
                _shapes.dim(input_indices, 1), _shapes.dim(input_shape, 0),
            ))
        if inferring and is_inferring():
            return SparseReduceSumSparseOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, _shapes.length(_shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims)))),
                infer(T, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (_shapes.length(_shapes.reduced(_shapes.known(_shapes.as_shape(input_shape)), reduction_axes, keep_dims)),)),
            )
        result = SparseReduceSumSparseOutput(*kernels.sparse_reduce_sum_sparse(input_indices, input_values, input_shape, reduction_axes, keep_dims))
        if recording:
            record("sparse_reduce_sum_sparse", (input_values,), result, input_indices, input_values, input_shape, reduction_axes, keep_dims)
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
        raise out_of_memory("running SparseReduceSumSparse", error) from None


def SparseTensorDenseMatMul(
    a_indices: TensorLike,
    a_values: TensorLike,
    a_shape: TensorLike,
    b: TensorLike,
    adjoint_a: bool | None = False,
    adjoint_b: bool | None = False,
    name: str | None = None,
) -> Tensor:
    """Multiplies a sparse matrix `a` by a dense matrix `b`. Either may be transposed and
    conjugated first. The entries may come in any order, and repeats add up.

    Parameters
    ----------
    a_indices : array_like of Tindices
        Tindices is one of int64, int32.
    a_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    a_shape : array_like of int64
    b : array_like of T
    adjoint_a : bool, default False
    adjoint_b : bool, default False
    name : str, optional
        Ignored.

    Returns
    -------
    product : Tensor
        The dtype is `a_values.dtype`. The shape is `(a_shape[1 if adjoint_a else 0], b.shape[0
        if adjoint_b else 1])`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Tensor 'b' is not a matrix``
        - ``Tensor 'a_shape' is not a vector``
        - ``Tensor 'a_shape' must have 2 elements``
        - ``Tensor 'a_values' is not a vector``
        - ``Tensor 'a_indices' is not a matrix``
        - ``Number of rows of a_indices does not match number of entries in a_values``
        - ``Number of columns of a_indices does not match number of entries in a_shape``
        - ``Expected shape dimensions to be non-negative, got {a_shape.min()}``
        - ``Cannot multiply A and B because inner dimension does not match: {a_shape[0 if
          adjoint_a else 1]} vs. {b.shape[1 if adjoint_b else 0]}.  Did you forget a transpose?
          Dimensions of A: [{a_shape[0]}, {a_shape[1]}).  Dimensions of B: {b.shape}``
        - ``k ({given}) from index[{row},{axis}] out of bounds (>={limit})``
        - ``m ({given}) from index[{row},{axis}] out of bounds (>={limit})``

    Examples
    --------
    >>> product = mk.raw_ops.SparseTensorDenseMatMul(
    ...     a_indices=mk.constant([[1, 0], [0, 2], [1, 2]], mk.int64),
    ...     a_values=mk.constant([1.0, 2.0, 3.0], mk.float32),
    ...     a_shape=mk.constant([2, 3], mk.int64),
    ...     b=mk.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], mk.float32),
    ... )
    >>> product.numpy().tolist()
    [[10.0, 12.0], [16.0, 20.0]]
    """
    try:
        adjoint_a = attrs.read_bool(False if adjoint_a is None else adjoint_a, "adjoint_a")
        adjoint_b = attrs.read_bool(False if adjoint_b is None else adjoint_b, "adjoint_b")
        a_indices = convert(a_indices, dtypes.int64, "a_indices")
        Tindices = a_indices.dtype
        if Tindices not in dtype_sets.index_type:  # Tindices_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tindices' of {} is not in the list of allowed values: int64, int32",
                Tindices,
            ))
        a_values = convert(a_values, None, "a_values")
        T = a_values.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        a_shape = convert(a_shape, dtypes.int64, "a_shape")
        if not (a_shape.dtype == dtypes.int64):  # a_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseTensorDenseMatMul as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, a_shape.dtype,
            ))
        b = convert(b, T, "b")
        if not (b.dtype == T):  # b_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseTensorDenseMatMul as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, b.dtype,
            ))
        if not (_shapes.rank(b) == 2):  # b_rank
            raise errors.InvalidArgumentError("Tensor 'b' is not a matrix")
        if not (_shapes.rank(a_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError("Tensor 'a_shape' is not a vector")
        if not (_shapes.dim(a_shape, 0) == 2):  # a_is_matrix
            raise errors.InvalidArgumentError("Tensor 'a_shape' must have 2 elements")
        if not (_shapes.rank(a_values) == 1):  # values_rank
            raise errors.InvalidArgumentError("Tensor 'a_values' is not a vector")
        if not (_shapes.rank(a_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError("Tensor 'a_indices' is not a matrix")
        if not (_shapes.dim(a_indices, 0) == _shapes.dim(a_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError("Number of rows of a_indices does not match number of entries in a_values")
        if not (_shapes.dim(a_indices, 1) == 2):  # same_rank
            raise errors.InvalidArgumentError("Number of columns of a_indices does not match number of entries in a_shape")
        if not (_shapes.smallest(a_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(a_shape),
            ))
        if not (_shapes.size_at(a_shape, _shapes.choose(adjoint_a, 0, 1)) == _shapes.dim(b, _shapes.choose(adjoint_b, 1, 0))):  # inner_sizes_match
            raise errors.InvalidArgumentError(message(
                "Cannot multiply A and B because inner dimension does not match: {} vs. {}.  Did you forget a transpose?  Dimensions of A: [{}, {}).  Dimensions of B: {}",
                _shapes.size_at(a_shape, _shapes.choose(adjoint_a, 0, 1)), _shapes.dim(b, _shapes.choose(adjoint_b, 1, 0)), _shapes.size_at(a_shape, 0), _shapes.size_at(a_shape, 1), b.shape,
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.size_at(a_shape, _shapes.choose(adjoint_a, 1, 0)), _shapes.dim(b, _shapes.choose(adjoint_b, 0, 1))))
        result = kernels.sparse_tensor_dense_mat_mul(a_indices, a_values, a_shape, b, adjoint_a, adjoint_b)
        if recording:
            record("sparse_tensor_dense_mat_mul", (a_values, b), result, a_indices, a_values, a_shape, b, adjoint_a, adjoint_b)
        return result
    except Violation as violation:
        match violation.args:
            case ["column_in_range", given, row, axis, limit]:
                raise errors.InvalidArgumentError(message(
                    "k ({}) from index[{},{}] out of bounds (>={})",
                    given, row, axis, limit,
                )) from None
            case ["row_in_range", given, row, axis, limit]:
                raise errors.InvalidArgumentError(message(
                    "m ({}) from index[{},{}] out of bounds (>={})",
                    given, row, axis, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseTensorDenseMatMul", error) from None


def SampledMatMul(
    indices: TensorLike,
    a: TensorLike,
    b: TensorLike,
    name: str | None = None,
) -> Tensor:
    """The elements of `a @ b.T` at the given indices, without the rest of that product. It is the
    gradient of SparseTensorDenseMatMul with respect to the sparse values.

    Parameters
    ----------
    indices : array_like of int64
    a : array_like of T
        T is one of float32, float64, float16, bfloat16.
    b : array_like of T
    name : str, optional
        Ignored.

    Returns
    -------
    products : Tensor
        The dtype is `a.dtype`. The shape is `(len(indices),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``indices must have a row and a column for each entry, but have the shape
          {indices.shape}``
        - ``Expected two matrices of one width, got {a.shape} and {b.shape}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> products = mk.raw_ops.SampledMatMul(
    ...     indices=mk.constant([[1, 0], [0, 2], [1, 0]], mk.int64),
    ...     a=mk.constant([[1.0, 2.0], [3.0, 4.0]], mk.float32),
    ...     b=mk.constant([[1.0, 0.0], [9.0, 9.0], [2.0, 1.0]], mk.float32),
    ... )
    >>> products.numpy().tolist()
    [3.0, 4.0, 3.0]
    """
    try:
        indices = convert(indices, dtypes.int64, "indices")
        if not (indices.dtype == dtypes.int64):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SampledMatMul as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, indices.dtype,
            ))
        a = convert(a, None, "a")
        T = a.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        b = convert(b, T, "b")
        if not (b.dtype == T):  # b_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SampledMatMul as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, b.dtype,
            ))
        if not (_shapes.rank(indices) == 2 and _shapes.dim(indices, 1) == 2):  # pairs
            raise errors.InvalidArgumentError(message(
                "indices must have a row and a column for each entry, but have the shape {}",
                indices.shape,
            ))
        if not (_shapes.rank(a) == 2 and _shapes.rank(b) == 2 and (_shapes.dim(a, 1) == _shapes.dim(b, 1))):  # matrices
            raise errors.InvalidArgumentError(message(
                "Expected two matrices of one width, got {} and {}",
                a.shape, b.shape,
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.dim(indices, 0),))
        result = kernels.sampled_mat_mul(indices, a, b)
        if recording:
            record("sampled_mat_mul", (a, b), result, indices, a, b)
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
        raise out_of_memory("running SampledMatMul", error) from None
