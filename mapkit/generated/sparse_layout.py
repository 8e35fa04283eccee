# Written by `mapkit generate` from spec/sparse_layout.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert, convert_list
from mapkit._kernels import sparse_layout as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def SparseToDense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike,
    validate_indices: bool | None = True,
    name: str | None = None,
) -> Tensor:
    """Makes a dense tensor with the given values at the given indices, and `default_value`
    elsewhere. One value may serve every index. A vector of indices is for a dense vector, and a
    scalar is one such index. With `validate_indices` the indices must be in row-major order,
    without repeats; without, the last value of a repeated index is kept.

    Parameters
    ----------
    sparse_indices : array_like of Tindices
        Tindices is one of int64, int32.
    output_shape : array_like of Tindices
    sparse_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    default_value : array_like of T
    validate_indices : bool, default True
    name : str, optional
        Ignored.

    Returns
    -------
    dense : Tensor
        The dtype is `sparse_values.dtype`. The shape is `output_shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``sparse_indices should be a scalar, vector, or matrix, got shape
          {sparse_indices.shape}``
        - ``output_shape must be rank 1, got shape {output_shape.shape}``
        - ``output_shape has incorrect number of elements: {len(output_shape)} should be:
          {sparse_indices.shape[1] if sparse_indices.ndim == 2 else 1}``
        - ``sparse_values has incorrect shape {sparse_values.shape}, should be [] or
          [{len(sparse_indices) if sparse_indices.ndim > 0 else 1}]``
        - ``default_value should be a scalar.``
        - ``Dimension {output_shape.min()} must be >= 0``
        - ``Shape {output_shape} would have more than 2**63 - 1 elements``
        - ``A dense tensor has at most 64 dimensions, not {len(output_shape)}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``
        - ``indices[{row}] = {index} is out of order. Sort the entries with mk.sparse.reorder,
          or pass validate_indices=False``
        - ``indices[{row}] = {index} is repeated``

    Examples
    --------
    >>> dense = mk.raw_ops.SparseToDense(
    ...     sparse_indices=mk.constant([[0, 1], [1, 0]], mk.int64),
    ...     output_shape=mk.constant([2, 2], mk.int64),
    ...     sparse_values=mk.constant([1.0, 2.0], mk.float32),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> dense.numpy().tolist()
    [[0.0, 1.0], [2.0, 0.0]]
    """
    try:
        validate_indices = attrs.read_bool(True if validate_indices is None else validate_indices, "validate_indices")
        sparse_indices = convert(sparse_indices, dtypes.int64, "sparse_indices")
        Tindices = sparse_indices.dtype
        if Tindices not in dtype_sets.index_type:  # Tindices_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tindices' of {} is not in the list of allowed values: int64, int32",
                Tindices,
            ))
        output_shape = convert(output_shape, Tindices, "output_shape")
        if not (output_shape.dtype == Tindices):  # output_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseToDense as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                Tindices, output_shape.dtype,
            ))
        sparse_values = convert(sparse_values, None, "sparse_values")
        T = sparse_values.dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        default_value = convert(default_value, T, "default_value")
        if not (default_value.dtype == T):  # default_value_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseToDense as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, default_value.dtype,
            ))
        if not (_shapes.rank(sparse_indices) <= 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "sparse_indices should be a scalar, vector, or matrix, got shape {}",
                sparse_indices.shape,
            ))
        if not (_shapes.rank(output_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "output_shape must be rank 1, got shape {}",
                output_shape.shape,
            ))
        if not (_shapes.dim(output_shape, 0) == _shapes.choose(_shapes.rank(sparse_indices) == 2, _shapes.dim(sparse_indices, 1), 1)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "output_shape has incorrect number of elements: {} should be: {}",
                _shapes.dim(output_shape, 0), _shapes.choose(_shapes.rank(sparse_indices) == 2, _shapes.dim(sparse_indices, 1), 1),
            ))
        if not (sparse_values.shape == () or sparse_values.shape == (_shapes.choose(_shapes.rank(sparse_indices) > 0, _shapes.dim(sparse_indices, 0), 1),)):  # values_shape
            raise errors.InvalidArgumentError(message(
                "sparse_values has incorrect shape {}, should be [] or [{}]",
                sparse_values.shape, _shapes.choose(_shapes.rank(sparse_indices) > 0, _shapes.dim(sparse_indices, 0), 1),
            ))
        if not (default_value.shape == ()):  # default_is_scalar
            raise errors.InvalidArgumentError("default_value should be a scalar.")
        if not (_shapes.smallest(output_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= 0",
                _shapes.smallest(output_shape),
            ))
        if not (_shapes.product(output_shape) <= 9223372036854775807):  # size_fits
            raise errors.InvalidArgumentError(message(
                "Shape {} would have more than 2**63 - 1 elements",
                _shapes.as_shape(output_shape),
            ))
        if not (_shapes.dim(output_shape, 0) <= 64):  # rank_fits
            raise errors.InvalidArgumentError(message(
                "A dense tensor has at most {} dimensions, not {}",
                64, _shapes.dim(output_shape, 0),
            ))
        if inferring and is_inferring():
            return infer(T, _shapes.known(_shapes.as_shape(output_shape)))
        result = kernels.sparse_to_dense(sparse_indices, output_shape, sparse_values, default_value, validate_indices)
        if recording:
            record("sparse_to_dense", (sparse_values, default_value), result, sparse_indices, output_shape, sparse_values, default_value, validate_indices)
        return result
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds: need 0 <= index < {}",
                    row, index, sizes,
                )) from None
            case ["in_order", row, index]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of order. Sort the entries with mk.sparse.reorder, or pass validate_indices=False",
                    row, index,
                )) from None
            case ["no_repeats", row, index]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is repeated",
                    row, index,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseToDense", error) from None


class SparseReorderOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor


def SparseReorder(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    name: str | None = None,
) -> SparseReorderOutput:
    """Sorts a sparse tensor's entries into row-major order. Repeats keep the order that they have.

    Parameters
    ----------
    input_indices : array_like of int64
    input_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    input_shape : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(len(input_indices), input_indices.shape[1])`.
    output_values : Tensor
        The dtype is `input_values.dtype`. The shape is `(len(input_indices),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Sparse indices must be rank 2 but is rank {input_indices.ndim}``
        - ``Sparse values must be rank 1 but is rank {input_values.ndim}``
        - ``Sparse shape must be rank 1 but is rank {input_shape.ndim}``
        - ``Number of elements in indices ({len(input_indices)}) and values
          ({len(input_values)}) do not match``
        - ``Index rank ({input_indices.shape[1]}) and shape rank ({len(input_shape)}) do not
          match``
        - ``Expected shape dimensions to be non-negative, got {input_shape.min()}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_values = mk.raw_ops.SparseReorder(
    ...     input_indices=mk.constant([[1, 0], [0, 2], [0, 1]], mk.int64),
    ...     input_values=mk.constant([1.0, 2.0, 0.0], mk.float32),
    ...     input_shape=mk.constant([2, 3], mk.int64),
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 1], [0, 2], [1, 0]]
    >>> output_values.numpy().tolist()
    [0.0, 2.0, 1.0]
    """
    try:
        input_indices = convert(input_indices, dtypes.int64, "input_indices")
        if not (input_indices.dtype == dtypes.int64):  # input_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReorder as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_indices.dtype,
            ))
        input_values = convert(input_values, None, "input_values")
        T = input_values.dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        input_shape = convert(input_shape, dtypes.int64, "input_shape")
        if not (input_shape.dtype == dtypes.int64):  # input_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReorder as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_shape.dtype,
            ))
        if not (_shapes.rank(input_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Sparse indices must be rank 2 but is rank {}",
                _shapes.rank(input_indices),
            ))
        if not (_shapes.rank(input_values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "Sparse values must be rank 1 but is rank {}",
                _shapes.rank(input_values),
            ))
        if not (_shapes.rank(input_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "Sparse shape must be rank 1 but is rank {}",
                _shapes.rank(input_shape),
            ))
        if not (_shapes.dim(input_indices, 0) == _shapes.dim(input_values, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "Number of elements in indices ({}) and values ({}) do not match",
                _shapes.dim(input_indices, 0), _shapes.dim(input_values, 0),
            ))
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(input_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "Index rank ({}) and shape rank ({}) do not match",
                _shapes.dim(input_indices, 1), _shapes.dim(input_shape, 0),
            ))
        if not (_shapes.smallest(input_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(input_shape),
            ))
        if inferring and is_inferring():
            return SparseReorderOutput(
                infer(dtypes.int64, (_shapes.first_known(_shapes.dim(input_indices, 0), _shapes.dim(input_values, 0)), _shapes.first_known(_shapes.dim(input_indices, 1), _shapes.dim(input_shape, 0)))),
                infer(T, (_shapes.first_known(_shapes.dim(input_indices, 0), _shapes.dim(input_values, 0)),)),
            )
        result = SparseReorderOutput(*kernels.sparse_reorder(input_indices, input_values, input_shape))
        if recording:
            record("sparse_reorder", (input_values,), result, input_indices, input_values, input_shape)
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
        raise out_of_memory("running SparseReorder", error) from None


class SparseReshapeOutput(NamedTuple):
    output_indices: Tensor
    output_shape: Tensor


def SparseReshape(
    input_indices: TensorLike,
    input_shape: TensorLike,
    new_shape: TensorLike,
    name: str | None = None,
) -> SparseReshapeOutput:
    """Gives the indices that a sparse tensor's entries have in another shape of the same size. One
    size may be -1, to be worked out from the others. The entries keep their order.

    Parameters
    ----------
    input_indices : array_like of int64
    input_shape : array_like of int64
    new_shape : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(len(input_indices), len(new_shape))`.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(len(new_shape),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input must be a matrix.``
        - ``Input shape must be a vector.``
        - ``Input tensor rank must match input shape length.``
        - ``Target shape should be a vector but received shape {new_shape.shape}``
        - ``Expected shape dimensions to be non-negative, got {input_shape.min()}``
        - ``Shape {input_shape} would have more than 2**63 - 1 elements``
        - ``Shape {new_shape} would have more than 2**63 - 1 elements``
        - ``size {axis} must be non-negative, not {size}``
        - ``only one output dimension may be -1, not both {first} and {second}``
        - ``reshape cannot infer the missing input size for an empty tensor unless all specified
          input sizes are non-zero``
        - ``Input to reshape is a SparseTensor with {product(input_shape)} dense values, but the
          requested shape requires a multiple of {factor}. input_shape={input_shape}
          output_shape={sizes}``
        - ``Input to reshape is a tensor with {product(input_shape)} dense values, but the
          requested shape has {product(new_shape)}. input_shape={input_shape}
          output_shape={new_shape}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_shape = mk.raw_ops.SparseReshape(
    ...     input_indices=mk.constant([[1, 0], [0, 2]], mk.int64),
    ...     input_shape=mk.constant([2, 3], mk.int64),
    ...     new_shape=mk.constant([3, -1], mk.int64),
    ... )
    >>> output_indices.numpy().tolist()
    [[1, 1], [1, 0]]
    >>> output_shape.numpy().tolist()
    [3, 2]
    """
    try:
        input_indices = convert(input_indices, dtypes.int64, "input_indices")
        if not (input_indices.dtype == dtypes.int64):  # input_indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReshape as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_indices.dtype,
            ))
        input_shape = convert(input_shape, dtypes.int64, "input_shape")
        if not (input_shape.dtype == dtypes.int64):  # input_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReshape as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, input_shape.dtype,
            ))
        new_shape = convert(new_shape, dtypes.int64, "new_shape")
        if not (new_shape.dtype == dtypes.int64):  # new_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseReshape as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, new_shape.dtype,
            ))
        if not (_shapes.rank(input_indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError("Input must be a matrix.")
        if not (_shapes.rank(input_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError("Input shape must be a vector.")
        if not (_shapes.dim(input_indices, 1) == _shapes.dim(input_shape, 0)):  # same_rank
            raise errors.InvalidArgumentError("Input tensor rank must match input shape length.")
        if not (_shapes.rank(new_shape) == 1):  # new_shape_rank
            raise errors.InvalidArgumentError(message(
                "Target shape should be a vector but received shape {}",
                new_shape.shape,
            ))
        if not (_shapes.smallest(input_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(input_shape),
            ))
        if not (_shapes.product(input_shape) <= 9223372036854775807):  # size_fits
            raise errors.InvalidArgumentError(message(
                "Shape {} would have more than 2**63 - 1 elements",
                _shapes.as_shape(input_shape),
            ))
        if not (_shapes.product(new_shape) <= 9223372036854775807):  # new_size_fits
            raise errors.InvalidArgumentError(message(
                "Shape {} would have more than 2**63 - 1 elements",
                _shapes.as_shape(new_shape),
            ))
        if inferring and is_inferring():
            return SparseReshapeOutput(
                infer(dtypes.int64, (_shapes.dim(input_indices, 0), _shapes.dim(new_shape, 0))),
                infer(dtypes.int64, (_shapes.dim(new_shape, 0),)),
            )
        return SparseReshapeOutput(*kernels.sparse_reshape(input_indices, input_shape, new_shape))
    except Violation as violation:
        match violation.args:
            case ["new_sizes", axis, size]:
                raise errors.InvalidArgumentError(message(
                    "size {} must be non-negative, not {}",
                    axis, size,
                )) from None
            case ["one_open_size", first, second]:
                raise errors.InvalidArgumentError(message(
                    "only one output dimension may be -1, not both {} and {}",
                    first, second,
                )) from None
            case ["open_size_follows"]:
                raise errors.InvalidArgumentError("reshape cannot infer the missing input size for an empty tensor unless all specified input sizes are non-zero") from None
            case ["open_size_is_whole", factor, sizes]:
                raise errors.InvalidArgumentError(message(
                    "Input to reshape is a SparseTensor with {} dense values, but the requested shape requires a multiple of {}. input_shape={} output_shape={}",
                    _shapes.product(input_shape), factor, _shapes.as_shape(input_shape), sizes,
                )) from None
            case ["same_size"]:
                raise errors.InvalidArgumentError(message(
                    "Input to reshape is a tensor with {} dense values, but the requested shape has {}. input_shape={} output_shape={}",
                    _shapes.product(input_shape), _shapes.product(new_shape), _shapes.as_shape(input_shape), _shapes.as_shape(new_shape),
                )) from None
            case ["in_bounds", row, index, sizes]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds: need 0 <= index < {}",
                    row, index, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseReshape", error) from None


class SparseConcatOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseConcat(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    concat_dim: SupportsIndex,
    name: str | None = None,
) -> SparseConcatOutput:
    """Joins sparse tensors along an axis, on which alone their shapes may differ. The result is in
    row-major order.

    Parameters
    ----------
    indices : list of array_like of int64
    values : list of array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    shapes : list of array_like of int64
    concat_dim : int
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(sum(map(len, values)), indices[0].shape[1])`.
    output_values : Tensor
        The dtype is `values[0].dtype`. The shape is `(sum(map(len, values)),)`.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(indices[0].shape[1],)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'N' of {len(indices)} must be at least minimum 2``
        - ``Expected as many values and shapes as indices, which are {len(indices)}; got
          {len(values)} and {len(shapes)}``
        - ``Input indices should be a matrix but received shape {indices[position].shape} at
          position {position}``
        - ``Input values should be a vector but received shape {values[position].shape} at
          position {position}``
        - ``Input shapes should be a vector but received shape {shapes[position].shape} at
          position {position}``
        - ``Indices and values rows (indexing dimension) must match: indices =
          {len(indices[position])}, values = {len(values[position])} at position {position}``
        - ``Indices rank and shape rank must match: indices = {indices[position].shape[1]},
          shape = {len(shapes[position])} at position {position}``
        - ``Input shape dimensions must be non-negative, got {shapes[position].min()} at
          position {position}``
        - ``Concat dimension must be in range [{0 - len(shapes[0])}, {len(shapes[0])}), got
          {concat_dim}``
        - ``Ranks of all input tensors must match: expected {len(shapes[0])} but got
          {len(shapes[position])} at position {position}``
        - ``Input shapes must match: expected {expected} for dimension {axis} but got {size} at
          position {which}``
        - ``The joined axis would have a size of {size}, which is more than 2**63 - 1``
        - ``indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index <
          {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseConcat(
    ...     indices=[mk.constant([[0, 1], [1, 0]], mk.int64), mk.constant([[0, 0]], mk.int64)],
    ...     values=[mk.constant([1.0, 2.0], mk.float32), mk.constant([0.0], mk.float32)],
    ...     shapes=[mk.constant([2, 2], mk.int64), mk.constant([2, 1], mk.int64)],
    ...     concat_dim=1,
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 1], [0, 2], [1, 0]]
    >>> output_values.numpy().tolist()
    [1.0, 0.0, 2.0]
    >>> output_shape.numpy().tolist()
    [2, 3]
    """
    try:
        concat_dim = attrs.read_int(concat_dim, "concat_dim")
        indices = convert_list(indices, dtypes.int64, "indices")
        for position in range(len(indices)):
            if not (indices[position].dtype == dtypes.int64):  # indices_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseConcat as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    position, dtypes.int64, indices[position].dtype,
                ))
        values = convert_list(values, None, "values")
        T = values[0].dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        for position in range(len(values)):
            if not (values[position].dtype == T):  # values_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseConcat as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    _shapes.length(indices) + position, T, values[position].dtype,
                ))
        shapes = convert_list(shapes, dtypes.int64, "shapes")
        for position in range(len(shapes)):
            if not (shapes[position].dtype == dtypes.int64):  # shapes_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseConcat as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    _shapes.length(indices) + _shapes.length(values) + position, dtypes.int64, shapes[position].dtype,
                ))
        if not (_shapes.length(indices) >= 2):  # two_or_more
            raise errors.InvalidArgumentError(message(
                "Value for attr 'N' of {} must be at least minimum {}",
                _shapes.length(indices), 2,
            ))
        if not (_shapes.length(values) == _shapes.length(indices) and _shapes.length(shapes) == _shapes.length(indices)):  # same_count
            raise errors.InvalidArgumentError(message(
                "Expected as many values and shapes as indices, which are {}; got {} and {}",
                _shapes.length(indices), _shapes.length(values), _shapes.length(shapes),
            ))
        for position in range(len(indices)):
            if not (_shapes.rank(indices[position]) == 2):  # indices_rank
                raise errors.InvalidArgumentError(message(
                    "Input indices should be a matrix but received shape {} at position {}",
                    indices[position].shape, position,
                ))
        for position in range(len(values)):
            if not (_shapes.rank(values[position]) == 1):  # values_rank
                raise errors.InvalidArgumentError(message(
                    "Input values should be a vector but received shape {} at position {}",
                    values[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.rank(shapes[position]) == 1):  # shapes_rank
                raise errors.InvalidArgumentError(message(
                    "Input shapes should be a vector but received shape {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(indices)):
            if not (_shapes.dim(indices[position], 0) == _shapes.dim(values[position], 0)):  # one_value_per_index
                raise errors.InvalidArgumentError(message(
                    "Indices and values rows (indexing dimension) must match: indices = {}, values = {} at position {}",
                    _shapes.dim(indices[position], 0), _shapes.dim(values[position], 0), position,
                ))
        for position in range(len(indices)):
            if not (_shapes.dim(indices[position], 1) == _shapes.dim(shapes[position], 0)):  # same_rank
                raise errors.InvalidArgumentError(message(
                    "Indices rank and shape rank must match: indices = {}, shape = {} at position {}",
                    _shapes.dim(indices[position], 1), _shapes.dim(shapes[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.smallest(shapes[position]) >= 0):  # shapes_not_negative
                raise errors.InvalidArgumentError(message(
                    "Input shape dimensions must be non-negative, got {} at position {}",
                    _shapes.smallest(shapes[position]), position,
                ))
        if not (0 - _shapes.dim(shapes[0], 0) <= concat_dim and concat_dim < _shapes.dim(shapes[0], 0)):  # axis_in_range
            raise errors.InvalidArgumentError(message(
                "Concat dimension must be in range [{}, {}), got {}",
                0 - _shapes.dim(shapes[0], 0), _shapes.dim(shapes[0], 0), concat_dim,
            ))
        for position in range(len(shapes)):
            if not (_shapes.dim(shapes[0], 0) == _shapes.dim(shapes[position], 0)):  # one_rank
                raise errors.InvalidArgumentError(message(
                    "Ranks of all input tensors must match: expected {} but got {} at position {}",
                    _shapes.dim(shapes[0], 0), _shapes.dim(shapes[position], 0), position,
                ))
        if inferring and is_inferring():
            return SparseConcatOutput(
                infer(dtypes.int64, (_shapes.total_length(values), _shapes.first_known(_shapes.dim(indices[0], 1), _shapes.dim(shapes[0], 0)))),
                infer(T, (_shapes.total_length(values),)),
                infer(dtypes.int64, (_shapes.first_known(_shapes.dim(indices[0], 1), _shapes.dim(shapes[0], 0)),)),
            )
        result = SparseConcatOutput(*kernels.sparse_concat(indices, values, shapes, concat_dim))
        if recording:
            record("sparse_concat", (*values,), result, indices, values, shapes, concat_dim)
        return result
    except Violation as violation:
        match violation.args:
            case ["shapes_match", expected, axis, size, which]:
                raise errors.InvalidArgumentError(message(
                    "Input shapes must match: expected {} for dimension {} but got {} at position {}",
                    expected, axis, size, which,
                )) from None
            case ["size_fits", size]:
                raise errors.InvalidArgumentError(message(
                    "The joined axis would have a size of {}, which is more than 2**63 - 1",
                    size,
                )) from None
            case ["in_bounds", row, index, sizes, which]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds at position {}: need 0 <= index < {}",
                    row, index, which, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseConcat", error) from None


class SparseSplitOutput(NamedTuple):
    output_indices: list[Tensor]
    output_values: list[Tensor]
    output_shape: list[Tensor]


def SparseSplit(
    split_dim: TensorLike,
    indices: TensorLike,
    values: TensorLike,
    shape: TensorLike,
    num_split: SupportsIndex,
    name: str | None = None,
) -> SparseSplitOutput:
    """Cuts a sparse tensor into `num_split` pieces along an axis. If they cannot be equal, the
    first ones are longer by one. Each piece keeps the order of its entries.

    Parameters
    ----------
    split_dim : array_like of int64
    indices : array_like of int64
    values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    shape : array_like of int64
    num_split : int
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : list of Tensor
        The list has `num_split` items. The dtype is `int64`. The shape is `(?,
        indices.shape[1])`, where `?` depends on the data.
    output_values : list of Tensor
        The list has `num_split` items. The dtype is `values.dtype`. The shape is `(?,)`, where
        `?` depends on the data.
    output_shape : list of Tensor
        The list has `num_split` items. The dtype is `int64`. The shape is
        `(indices.shape[1],)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'num_split' of {num_split} must be at least minimum 1``
        - ``num_split must be at most 65536, got {num_split}; take windows with
          mk.sparse.slice``
        - ``Input axis should be a scalar but received shape {split_dim.shape}``
        - ``Input indices should be a matrix but received shape {indices.shape}``
        - ``Input values should be a vector but received shape {values.shape}``
        - ``Input shape should be a vector but received shape {shape.shape}``
        - ``Number of elements in indices ({len(indices)}) and values ({len(values)}) do not
          match``
        - ``Index rank ({indices.shape[1]}) and shape rank ({len(shape)}) do not match``
        - ``Expected shape dimensions to be non-negative, got {shape.min()}``
        - ``Input axis should be in range [{0 - len(shape)}, {len(shape)}), got {split_dim}``
        - ``Input num_split should be between 1 and the splitting dimension size
          ({shape[split_dim]}), got {num_split}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseSplit(
    ...     split_dim=mk.constant(1, mk.int64),
    ...     indices=mk.constant([[1, 0], [0, 4], [0, 2]], mk.int64),
    ...     values=mk.constant([1.0, 2.0, 0.0], mk.float32),
    ...     shape=mk.constant([2, 5], mk.int64),
    ...     num_split=2,
    ... )
    >>> output_indices[0].numpy().tolist()
    [[1, 0], [0, 2]]
    >>> output_indices[1].numpy().tolist()
    [[0, 1]]
    >>> output_values[0].numpy().tolist()
    [1.0, 0.0]
    >>> output_values[1].numpy().tolist()
    [2.0]
    >>> output_shape[0].numpy().tolist()
    [2, 3]
    >>> output_shape[1].numpy().tolist()
    [2, 2]
    """
    try:
        num_split = attrs.read_int(num_split, "num_split")
        split_dim = convert(split_dim, dtypes.int64, "split_dim")
        if not (split_dim.dtype == dtypes.int64):  # split_dim_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSplit as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, split_dim.dtype,
            ))
        indices = convert(indices, dtypes.int64, "indices")
        if not (indices.dtype == dtypes.int64):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseSplit as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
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
                "cannot compute SparseSplit as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, shape.dtype,
            ))
        if not (num_split >= 1):  # some_pieces
            raise errors.InvalidArgumentError(message(
                "Value for attr 'num_split' of {} must be at least minimum {}",
                num_split, 1,
            ))
        if not (num_split <= 65536):  # not_too_many_pieces
            raise errors.InvalidArgumentError(message(
                "num_split must be at most {}, got {}; take windows with mk.sparse.slice",
                65536, num_split,
            ))
        if not (split_dim.shape == ()):  # axis_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input axis should be a scalar but received shape {}",
                split_dim.shape,
            ))
        if not (_shapes.rank(indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "Input indices should be a matrix but received shape {}",
                indices.shape,
            ))
        if not (_shapes.rank(values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "Input values should be a vector but received shape {}",
                values.shape,
            ))
        if not (_shapes.rank(shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "Input shape should be a vector but received shape {}",
                shape.shape,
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
        if not (_shapes.smallest(shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(shape),
            ))
        if not (0 - _shapes.dim(shape, 0) <= _shapes.scalar(split_dim) and _shapes.scalar(split_dim) < _shapes.dim(shape, 0)):  # axis_in_range
            raise errors.InvalidArgumentError(message(
                "Input axis should be in range [{}, {}), got {}",
                0 - _shapes.dim(shape, 0), _shapes.dim(shape, 0), _shapes.scalar(split_dim),
            ))
        if not (num_split <= _shapes.size_at(shape, _shapes.scalar(split_dim))):  # no_empty_piece
            raise errors.InvalidArgumentError(message(
                "Input num_split should be between 1 and the splitting dimension size ({}), got {}",
                _shapes.size_at(shape, _shapes.scalar(split_dim)), num_split,
            ))
        if inferring and is_inferring():
            return SparseSplitOutput(
                [infer(dtypes.int64, (_shapes.UNKNOWN, _shapes.first_known(_shapes.dim(indices, 1), _shapes.dim(shape, 0))))] * (num_split),
                [infer(T, (_shapes.UNKNOWN,))] * (num_split),
                [infer(dtypes.int64, (_shapes.first_known(_shapes.dim(indices, 1), _shapes.dim(shape, 0)),))] * (num_split),
            )
        result = SparseSplitOutput(*kernels.sparse_split(split_dim, indices, values, shape, num_split))
        if recording:
            record("sparse_split", (values,), (*result.output_indices, *result.output_values, *result.output_shape), split_dim, indices, values, shape, num_split)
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
        raise out_of_memory("running SparseSplit", error) from None


class SparseFillEmptyRowsOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    empty_row_indicator: Tensor
    reverse_index_map: Tensor


def SparseFillEmptyRows(
    indices: TensorLike,
    values: TensorLike,
    dense_shape: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> SparseFillEmptyRowsOutput:
    """Gives each row that has no entry one, of `default_value`, with 0 for its other coordinates.
    The result is sorted by row, and keeps the order within each. `reverse_index_map` says where
    each of the given entries went.

    Parameters
    ----------
    indices : array_like of int64
    values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    dense_shape : array_like of int64
    default_value : array_like of T
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, indices.shape[1])`, where `?` depends on the
        data.
    output_values : Tensor
        The dtype is `values.dtype`. The shape is `(?,)`, where `?` depends on the data.
    empty_row_indicator : Tensor
        The dtype is `bool`. The shape is `(dense_shape[0],)`.
    reverse_index_map : Tensor
        The dtype is `int64`. The shape is `(len(indices),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``dense_shape must be a vector, saw: {dense_shape.shape}``
        - ``indices must be a matrix, saw: {indices.shape}``
        - ``values must be a vector, saw: {values.shape}``
        - ``The length of `values` ({len(values)}) must match the first dimension of `indices`
          ({len(indices)}).``
        - ``The length of `dense_shape` ({len(dense_shape)}) must match the second dimension of
          `indices` ({indices.shape[1]}).``
        - ``default_value must be a scalar, saw: {default_value.shape}``
        - ``Dense shape cannot be empty.``
        - ``Expected shape dimensions to be non-negative, got {dense_shape.min()}``
        - ``indices({row}, 0) is invalid: {given} >= {dense_shape[0]}``
        - ``indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}``

    Examples
    --------
    >>> output_indices, output_values, empty_row_indicator, reverse_index_map = mk.raw_ops.SparseFillEmptyRows(
    ...     indices=mk.constant([[2, 1], [0, 1], [2, 0]], mk.int64),
    ...     values=mk.constant([1.0, 2.0, 3.0], mk.float32),
    ...     dense_shape=mk.constant([4, 2], mk.int64),
    ...     default_value=mk.constant(0.0, mk.float32),
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 1], [1, 0], [2, 1], [2, 0], [3, 0]]
    >>> output_values.numpy().tolist()
    [2.0, 0.0, 1.0, 3.0, 0.0]
    >>> empty_row_indicator.numpy().tolist()
    [False, True, False, True]
    >>> reverse_index_map.numpy().tolist()
    [2, 0, 3]
    """
    try:
        indices = convert(indices, dtypes.int64, "indices")
        if not (indices.dtype == dtypes.int64):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseFillEmptyRows as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, indices.dtype,
            ))
        values = convert(values, None, "values")
        T = values.dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        dense_shape = convert(dense_shape, dtypes.int64, "dense_shape")
        if not (dense_shape.dtype == dtypes.int64):  # dense_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseFillEmptyRows as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, dense_shape.dtype,
            ))
        default_value = convert(default_value, T, "default_value")
        if not (default_value.dtype == T):  # default_value_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseFillEmptyRows as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                T, default_value.dtype,
            ))
        if not (_shapes.rank(dense_shape) == 1):  # shape_rank
            raise errors.InvalidArgumentError(message(
                "dense_shape must be a vector, saw: {}",
                dense_shape.shape,
            ))
        if not (_shapes.rank(indices) == 2):  # indices_rank
            raise errors.InvalidArgumentError(message(
                "indices must be a matrix, saw: {}",
                indices.shape,
            ))
        if not (_shapes.rank(values) == 1):  # values_rank
            raise errors.InvalidArgumentError(message(
                "values must be a vector, saw: {}",
                values.shape,
            ))
        if not (_shapes.dim(values, 0) == _shapes.dim(indices, 0)):  # one_value_per_index
            raise errors.InvalidArgumentError(message(
                "The length of `values` ({}) must match the first dimension of `indices` ({}).",
                _shapes.dim(values, 0), _shapes.dim(indices, 0),
            ))
        if not (_shapes.dim(dense_shape, 0) == _shapes.dim(indices, 1)):  # same_rank
            raise errors.InvalidArgumentError(message(
                "The length of `dense_shape` ({}) must match the second dimension of `indices` ({}).",
                _shapes.dim(dense_shape, 0), _shapes.dim(indices, 1),
            ))
        if not (default_value.shape == ()):  # default_is_scalar
            raise errors.InvalidArgumentError(message(
                "default_value must be a scalar, saw: {}",
                default_value.shape,
            ))
        if not (_shapes.dim(dense_shape, 0) > 0):  # has_rows
            raise errors.InvalidArgumentError("Dense shape cannot be empty.")
        if not (_shapes.smallest(dense_shape) >= 0):  # shape_not_negative
            raise errors.InvalidArgumentError(message(
                "Expected shape dimensions to be non-negative, got {}",
                _shapes.smallest(dense_shape),
            ))
        if inferring and is_inferring():
            return SparseFillEmptyRowsOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, _shapes.first_known(_shapes.dim(indices, 1), _shapes.dim(dense_shape, 0)))),
                infer(T, (_shapes.UNKNOWN,)),
                infer(dtypes.bool, (_shapes.size_at(dense_shape, 0),)),
                infer(dtypes.int64, (_shapes.first_known(_shapes.dim(indices, 0), _shapes.dim(values, 0)),)),
            )
        result = SparseFillEmptyRowsOutput(*kernels.sparse_fill_empty_rows(indices, values, dense_shape, default_value))
        if recording:
            record("sparse_fill_empty_rows", (values, default_value), result, indices, values, dense_shape, default_value)
        return result
    except Violation as violation:
        match violation.args:
            case ["row_in_range", row, given]:
                raise errors.InvalidArgumentError(message(
                    "indices({}, 0) is invalid: {} >= {}",
                    row, given, _shapes.size_at(dense_shape, 0),
                )) from None
            case ["in_bounds", row, index, sizes]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds: need 0 <= index < {}",
                    row, index, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseFillEmptyRows", error) from None


class SparseFillEmptyRowsGradOutput(NamedTuple):
    d_values: Tensor
    d_default_value: Tensor


def SparseFillEmptyRowsGrad(
    reverse_index_map: TensorLike,
    grad_values: TensorLike,
    name: str | None = None,
) -> SparseFillEmptyRowsGradOutput:
    """The gradient of SparseFillEmptyRows. Each given entry gets the gradient of the place where
    it went, and the default gets the sum of all the others.

    Parameters
    ----------
    reverse_index_map : array_like of int64
    grad_values : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128.
    name : str, optional
        Ignored.

    Returns
    -------
    d_values : Tensor
        The dtype is `grad_values.dtype`. The shape is `(len(reverse_index_map),)`.
    d_default_value : Tensor
        The dtype is `grad_values.dtype`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``reverse_index_map must be a vector, saw: {reverse_index_map.shape}``
        - ``grad_values must be a vector, saw: {grad_values.shape}``
        - ``Elements in reverse index must be in [0, {len(grad_values)}) but got
          {first_outside(reverse_index_map, 0, len(grad_values))}``

    Examples
    --------
    >>> d_values, d_default_value = mk.raw_ops.SparseFillEmptyRowsGrad(
    ...     reverse_index_map=mk.constant([2, 0], mk.int64),
    ...     grad_values=mk.constant([1.0, 2.0, 4.0, 8.0], mk.float32),
    ... )
    >>> d_values.numpy().tolist()
    [4.0, 1.0]
    >>> d_default_value.numpy().tolist()
    10.0
    """
    try:
        reverse_index_map = convert(reverse_index_map, dtypes.int64, "reverse_index_map")
        if not (reverse_index_map.dtype == dtypes.int64):  # reverse_index_map_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseFillEmptyRowsGrad as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, reverse_index_map.dtype,
            ))
        grad_values = convert(grad_values, None, "grad_values")
        T = grad_values.dtype
        if T not in dtype_sets.number and not dtypes.is_among(T, dtype_sets.number):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128",
                T,
            ))
        if not (_shapes.rank(reverse_index_map) == 1):  # map_rank
            raise errors.InvalidArgumentError(message(
                "reverse_index_map must be a vector, saw: {}",
                reverse_index_map.shape,
            ))
        if not (_shapes.rank(grad_values) == 1):  # gradient_rank
            raise errors.InvalidArgumentError(message(
                "grad_values must be a vector, saw: {}",
                grad_values.shape,
            ))
        if not (_shapes.smallest(reverse_index_map) >= 0 and _shapes.largest(reverse_index_map) < _shapes.dim(grad_values, 0)):  # map_in_range
            raise errors.InvalidArgumentError(message(
                "Elements in reverse index must be in [0, {}) but got {}",
                _shapes.dim(grad_values, 0), _shapes.first_outside(reverse_index_map, 0, _shapes.dim(grad_values, 0)),
            ))
        if inferring and is_inferring():
            return SparseFillEmptyRowsGradOutput(
                infer(T, (_shapes.dim(reverse_index_map, 0),)),
                infer(T, ()),
            )
        result = SparseFillEmptyRowsGradOutput(*kernels.sparse_fill_empty_rows_grad(reverse_index_map, grad_values))
        if recording:
            record("sparse_fill_empty_rows_grad", (grad_values,), result, reverse_index_map, grad_values)
        return result
    except MemoryError as error:
        raise out_of_memory("running SparseFillEmptyRowsGrad", error) from None
