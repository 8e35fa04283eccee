# Written by `mapkit generate` from spec/sparse_arithmetic.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple

from mapkit import _shapes, errors
from mapkit._base import dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import sparse_arithmetic as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


class SparseAddOutput(NamedTuple):
    sum_indices: Tensor
    sum_values: Tensor
    sum_shape: Tensor


def SparseAdd(
    a_indices: TensorLike,
    a_values: TensorLike,
    a_shape: TensorLike,
    b_indices: TensorLike,
    b_values: TensorLike,
    b_shape: TensorLike,
    thresh: TensorLike,
    name: str | None = None,
) -> SparseAddOutput:
    """Adds two sparse tensors of one shape. Their entries may come in any order, and repeats add
    up. The sum is in row-major order. Where both have an entry, it is dropped if the magnitude
    of the sum is below `thresh`.

    Parameters
    ----------
    a_indices : array_like of int64
    a_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    a_shape : array_like of int64
    b_indices : array_like of int64
    b_values : array_like of T
    b_shape : array_like of int64
    thresh : array_like of Treal
        Treal is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64.
    name : str, optional
        Ignored.

    Returns
    -------
    sum_indices : Tensor
        The dtype is `int64`. The shape is `(?, len(a_shape))`, where `?` depends on the data.
    sum_values : Tensor
        The dtype is `a_values.dtype`. The shape is `(?,)`, where `?` depends on the data.
    sum_shape : Tensor
        The dtype is `int64`. The shape is `(len(a_shape),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input indices should be matrices but received shapes: {a_indices.shape} and
          {b_indices.shape}``
        - ``Input values should be vectors but received shapes: {a_values.shape} and
          {b_values.shape}``
        - ``Expected {len(a_indices)} and {len(b_indices)} non-empty input values, got
          {len(a_values)} and {len(b_values)}``
        - ``Input shapes should be a vector but received shapes {a_shape.shape} and
          {b_shape.shape}``
        - ``Input indices must have the same dimension, got {a_indices.shape[1]} and
          {b_indices.shape[1]}``
        - ``Second dimension of a_indices and length of a_shape must match, got
          {a_indices.shape[1]} and {len(a_shape)}``
        - ``Operands do not have the same ranks; got shapes: {a_shape} and {b_shape}``
        - ``Operands' shapes do not match: got {a_shape[first_difference(a_shape, b_shape)]} and
          {b_shape[first_difference(a_shape, b_shape)]} for dimension {first_difference(a_shape,
          b_shape)}``
        - ``The magnitude threshold must be a scalar: got shape {thresh.shape}``
        - ``Expected shape dimensions to be non-negative, got {a_shape.min()}``
        - ``{operand}[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> sum_indices, sum_values, sum_shape = mk.raw_ops.SparseAdd(
    ...     a_indices=mk.constant([[0, 0], [1, 1]], mk.int64),
    ...     a_values=mk.constant([1.0, 2.0], mk.float32),
    ...     a_shape=mk.constant([2, 3], mk.int64),
    ...     b_indices=mk.constant([[0, 2], [1, 1]], mk.int64),
    ...     b_values=mk.constant([4.0, 8.0], mk.float32),
    ...     b_shape=mk.constant([2, 3], mk.int64),
    ...     thresh=mk.constant(0.0, mk.float32),
    ... )
    >>> sum_indices.numpy().tolist()
    [[0, 0], [0, 2], [1, 1]]
    >>> sum_values.numpy().tolist()
    [1.0, 4.0, 10.0]
    >>> sum_shape.numpy().tolist()
    [2, 3]
    """
    try:
        a_indices = convert(a_indices, dtypes.int64, "a_indices")
        if not (a_indices.dtype == dtypes.int64):  # a_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAdd as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, a_indices.dtype,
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
                "cannot compute SparseAdd as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, a_shape.dtype,
            ))
        b_indices = convert(b_indices, dtypes.int64, "b_indices")
        if not (b_indices.dtype == dtypes.int64):  # b_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAdd as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, b_indices.dtype,
            ))
        b_values = convert(b_values, T, "b_values")
        if not (b_values.dtype == T):  # b_values_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAdd as input #4(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, b_values.dtype,
            ))
        b_shape = convert(b_shape, dtypes.int64, "b_shape")
        if not (b_shape.dtype == dtypes.int64):  # b_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAdd as input #5(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, b_shape.dtype,
            ))
        thresh = convert(thresh, _shapes.choose(T == dtypes.complex64, dtypes.float32, _shapes.choose(T == dtypes.complex128, dtypes.float64, T)), "thresh")
        Treal = thresh.dtype
        if Treal not in dtype_sets.ordered and not dtypes.is_among(Treal, dtype_sets.ordered):  # Treal_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Treal' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64",
                Treal,
            ))
        if not (_shapes.rank(a_indices) == 2 and _shapes.rank(b_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Input indices should be matrices but received shapes: {} and {}",
                a_indices.shape, b_indices.shape,
            ))
        if not (_shapes.rank(a_values) == 1 and _shapes.rank(b_values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "Input values should be vectors but received shapes: {} and {}",
                a_values.shape, b_values.shape,
            ))
        if not (_shapes.dim(a_indices, 0) == _shapes.dim(a_values, 0) and _shapes.dim(b_indices, 0) == _shapes.dim(b_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "Expected {} and {} non-empty input values, got {} and {}",
                _shapes.dim(a_indices, 0), _shapes.dim(b_indices, 0), _shapes.dim(a_values, 0), _shapes.dim(b_values, 0),
            ))
        if not (_shapes.rank(a_shape) == 1 and _shapes.rank(b_shape) == 1):  # shapes_rank
            raise errors.InvalidArgumentError(message(
                "Input shapes should be a vector but received shapes {} and {}",
                a_shape.shape, b_shape.shape,
            ))
        if not (_shapes.dim(a_indices, 1) == _shapes.dim(b_indices, 1)):  # same_ndims
            raise errors.InvalidArgumentError(message(
                "Input indices must have the same dimension, got {} and {}",
                _shapes.dim(a_indices, 1), _shapes.dim(b_indices, 1),
            ))
        if not (_shapes.dim(a_indices, 1) == _shapes.dim(a_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Second dimension of a_indices and length of a_shape must match, got {} and {}",
                _shapes.dim(a_indices, 1), _shapes.dim(a_shape, 0),
            ))
        if not (_shapes.dim(a_shape, 0) == _shapes.dim(b_shape, 0)):  # operand_ranks
            raise errors.InvalidArgumentError(message(
                "Operands do not have the same ranks; got shapes: {} and {}",
                _shapes.as_shape(a_shape), _shapes.as_shape(b_shape),
            ))
        if not (_shapes.first_difference(a_shape, b_shape) == -1):  # same_shape
            raise errors.InvalidArgumentError(message(
                "Operands' shapes do not match: got {} and {} for dimension {}",
                _shapes.size_at(a_shape, _shapes.first_difference(a_shape, b_shape)), _shapes.size_at(b_shape, _shapes.first_difference(a_shape, b_shape)), _shapes.first_difference(a_shape, b_shape),
            ))
        if not (thresh.shape == ()):  # thresh_is_scalar
            raise errors.InvalidArgumentError(message(
                "The magnitude threshold must be a scalar: got shape {}",
                thresh.shape,
            ))
        if not (_shapes.smallest(a_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(a_shape),
            ))
        if inferring and is_inferring():
            return SparseAddOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, _shapes.first_known(_shapes.dim(a_shape, 0), _shapes.dim(a_indices, 1)))),
                infer(T, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (_shapes.first_known(_shapes.dim(a_shape, 0), _shapes.dim(a_indices, 1)),)),
            )
        result = SparseAddOutput(*kernels.sparse_add(a_indices, a_values, a_shape, b_indices, b_values, b_shape, thresh))
        if recording:
            record("sparse_add", (a_values, b_values), result, a_indices, a_values, a_shape, b_indices, b_values, b_shape, thresh)
        return result
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes, operand]:
                raise errors.InvalidArgumentError(message(
                    "{}[{}] = {} is out of bounds: need 0 <= index < {}",
                    operand, row, index, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseAdd", error) from None


class SparseAddGradOutput(NamedTuple):
    a_val_grad: Tensor
    b_val_grad: Tensor


def SparseAddGrad(
    backprop_val_grad: TensorLike,
    a_indices: TensorLike,
    b_indices: TensorLike,
    sum_indices: TensorLike,
    name: str | None = None,
) -> SparseAddGradOutput:
    """The gradients of SparseAdd with respect to its values. Each entry of an operand gets the
    gradient of the sum's first entry at its index, or zero if there is none. Entries may come
    in any order.

    Parameters
    ----------
    backprop_val_grad : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    a_indices : array_like of int64
    b_indices : array_like of int64
    sum_indices : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    a_val_grad : Tensor
        The dtype is `backprop_val_grad.dtype`. The shape is `(len(a_indices),)`.
    b_val_grad : Tensor
        The dtype is `backprop_val_grad.dtype`. The shape is `(len(b_indices),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input indices should be matrices but received shapes: {a_indices.shape} and
          {b_indices.shape} and {sum_indices.shape}``
        - ``Input backprop_val_grad should be a vector but received shape:
          {backprop_val_grad.shape}``
        - ``The densified operands should have the same ndims; for A, B, sum got:
          {a_indices.shape[1]}, {b_indices.shape[1]}, {sum_indices.shape[1]}``
        - ``# elements of backprop_val_grad and # rows of sum_indices should match (#nnz of
          sum): got {len(backprop_val_grad)} and {len(sum_indices)}``
        - ``{operand}[{row}] = {index} is out of bounds for any shape``

    Examples
    --------
    >>> a_val_grad, b_val_grad = mk.raw_ops.SparseAddGrad(
    ...     backprop_val_grad=mk.constant([1.0, 2.0, 4.0], mk.float32),
    ...     a_indices=mk.constant([[0, 0], [1, 1]], mk.int64),
    ...     b_indices=mk.constant([[0, 2], [1, 1]], mk.int64),
    ...     sum_indices=mk.constant([[0, 0], [0, 2], [1, 1]], mk.int64),
    ... )
    >>> a_val_grad.numpy().tolist()
    [1.0, 4.0]
    >>> b_val_grad.numpy().tolist()
    [2.0, 4.0]
    """
    try:
        backprop_val_grad = convert(backprop_val_grad, None, "backprop_val_grad")
        T = backprop_val_grad.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        a_indices = convert(a_indices, dtypes.int64, "a_indices")
        if not (a_indices.dtype == dtypes.int64):  # a_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAddGrad as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, a_indices.dtype,
            ))
        b_indices = convert(b_indices, dtypes.int64, "b_indices")
        if not (b_indices.dtype == dtypes.int64):  # b_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAddGrad as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, b_indices.dtype,
            ))
        sum_indices = convert(sum_indices, dtypes.int64, "sum_indices")
        if not (sum_indices.dtype == dtypes.int64):  # sum_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseAddGrad as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, sum_indices.dtype,
            ))
        if not (_shapes.rank(a_indices) == 2 and _shapes.rank(b_indices) == 2 and (_shapes.rank(sum_indices) == 2)):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Input indices should be matrices but received shapes: {} and {} and {}",
                a_indices.shape, b_indices.shape, sum_indices.shape,
            ))
        if not (_shapes.rank(backprop_val_grad) == 1):  # gradient_rank
            raise errors.InvalidArgumentError(message(
                "Input backprop_val_grad should be a vector but received shape: {}",
                backprop_val_grad.shape,
            ))
        if not (_shapes.dim(a_indices, 1) == _shapes.dim(b_indices, 1) and _shapes.dim(b_indices, 1) == _shapes.dim(sum_indices, 1)):  # same_ndims
            raise errors.InvalidArgumentError(message(
                "The densified operands should have the same ndims; for A, B, sum got: {}, {}, {}",
                _shapes.dim(a_indices, 1), _shapes.dim(b_indices, 1), _shapes.dim(sum_indices, 1),
            ))
        if not (_shapes.dim(backprop_val_grad, 0) == _shapes.dim(sum_indices, 0)):  # one_gradient_per_index
            raise errors.InvalidArgumentError(message(
                "# elements of backprop_val_grad and # rows of sum_indices should match (#nnz of sum): got {} and {}",
                _shapes.dim(backprop_val_grad, 0), _shapes.dim(sum_indices, 0),
            ))
        if inferring and is_inferring():
            return SparseAddGradOutput(
                infer(T, (_shapes.dim(a_indices, 0),)),
                infer(T, (_shapes.dim(b_indices, 0),)),
            )
        result = SparseAddGradOutput(*kernels.sparse_add_grad(backprop_val_grad, a_indices, b_indices, sum_indices))
        if recording:
            record("sparse_add_grad", (backprop_val_grad,), result, backprop_val_grad, a_indices, b_indices, sum_indices)
        return result
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, operand]:
                raise errors.InvalidArgumentError(message(
                    "{}[{}] = {} is out of bounds for any shape",
                    operand, row, index,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseAddGrad", error) from None


def SparseSoftmax(
    sp_indices: TensorLike,
    sp_values: TensorLike,
    sp_shape: TensorLike,
    name: str | None = None,
) -> Tensor:
    """The softmax of the entries that differ only in their last coordinate, in the order that they
    are given. Gaps take no part. An entry of -inf gets 0, and entries of inf share all the
    weight.

    Parameters
    ----------
    sp_indices : array_like of int64
    sp_values : array_like of T
        T is one of float32, float64, float16, bfloat16.
    sp_shape : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `sp_values.dtype`. The shape is `(len(sp_values),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input sp_indices should be a matrix but received shape: {sp_indices.shape}``
        - ``Inputs sp_values and sp_shape should be vectors but received shapes:
          {sp_values.shape} and {sp_shape.shape}``
        - ``Input should have rank >= 2, but received shape: {sp_shape}``
        - ``Expected shape dimensions to be non-negative, got {sp_shape.min()}``
        - ``indices and values rows (indexing dimension) must match. (indices =
          {len(sp_indices)}, values = {len(sp_values)})``
        - ``Index rank ({sp_indices.shape[1]}) and shape rank ({len(sp_shape)}) do not match``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output = mk.raw_ops.SparseSoftmax(
    ...     sp_indices=mk.constant([[0, 0], [0, 2], [2, 1]], mk.int64),
    ...     sp_values=mk.constant([3.0, 2.0, 5.0], mk.float32),
    ...     sp_shape=mk.constant([3, 3], mk.int64),
    ... )
    >>> output.numpy().tolist()
    [0.7310585975646973, 0.2689414322376251, 1.0]
    """
    try:
        sp_indices = convert(sp_indices, dtypes.int64, "sp_indices")
        if not (sp_indices.dtype == dtypes.int64):  # sp_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSoftmax as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, sp_indices.dtype,
            ))
        sp_values = convert(sp_values, None, "sp_values")
        T = sp_values.dtype
        if T not in dtype_sets.floating and not dtypes.is_among(T, dtype_sets.floating):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16",
                T,
            ))
        sp_shape = convert(sp_shape, dtypes.int64, "sp_shape")
        if not (sp_shape.dtype == dtypes.int64):  # sp_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSoftmax as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, sp_shape.dtype,
            ))
        if not (_shapes.rank(sp_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Input sp_indices should be a matrix but received shape: {}",
                sp_indices.shape,
            ))
        if not (_shapes.rank(sp_values) == 1 and _shapes.rank(sp_shape) == 1):  # vectors
            raise errors.InvalidArgumentError(message(
                "Inputs sp_values and sp_shape should be vectors but received shapes: {} and {}",
                sp_values.shape, sp_shape.shape,
            ))
        if not (_shapes.dim(sp_shape, 0) >= 2):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Input should have rank >= 2, but received shape: {}",
                _shapes.as_shape(sp_shape),
            ))
        if not (_shapes.smallest(sp_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(sp_shape),
            ))
        if not (_shapes.dim(sp_indices, 0) == _shapes.dim(sp_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "indices and values rows (indexing dimension) must match. (indices = {}, values = {})",
                _shapes.dim(sp_indices, 0), _shapes.dim(sp_values, 0),
            ))
        if not (_shapes.dim(sp_indices, 1) == _shapes.dim(sp_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Index rank ({}) and shape rank ({}) do not match",
                _shapes.dim(sp_indices, 1), _shapes.dim(sp_shape, 0),
            ))
        if inferring and is_inferring():
            return infer(T, (_shapes.first_known(_shapes.dim(sp_values, 0), _shapes.dim(sp_indices, 0)),))
        result = kernels.sparse_softmax(sp_indices, sp_values, sp_shape)
        if recording:
            record("sparse_softmax", (sp_values,), result, sp_indices, sp_values, sp_shape)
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
        raise out_of_memory("running SparseSoftmax", error) from None
