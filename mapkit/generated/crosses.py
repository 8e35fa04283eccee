# Written by `mapkit generate` from spec/crosses.yaml. Do not edit.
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
from mapkit._kernels import crosses as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


class SparseCrossV2Output(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseCrossV2(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    sep: TensorLike,
    name: str | None = None,
) -> SparseCrossV2Output:
    """Crosses sparse and dense matrices row by row, and joins each combination's values with
    `sep`. The sparse inputs come first, and the last input varies fastest. An integer is
    written in decimal. A sparse row keeps the order of its entries, and a row that some input
    has no value in has no crosses.

    Parameters
    ----------
    indices : list of array_like of int64
    values : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    shapes : list of array_like of int64
    dense_inputs : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    sep : array_like of string
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, 2)`, where `?` depends on the data.
    output_values : Tensor
        The dtype is `string`. The shape is `(?,)`, where `?` depends on the data.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(2,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``List argument 'shapes' with length {len(shapes)} must match length {len(indices)} of
          argument 'indices'.``
        - ``Input indices should be a matrix but received shape {indices[position].shape} at
          position {position}``
        - ``Expected D2 of index to be 2 got {indices[position].shape[1]} at position
          {position}``
        - ``Expected {len(indices)} input values, got {len(values)}``
        - ``Input values should be a vector but received shape {values[position].shape} at
          position {position}``
        - ``Expected size of values to be {len(indices[position])} got {len(values[position])}
          at position {position}``
        - ``Input shapes should be a vector but received shape {shapes[position].shape} at
          position {position}``
        - ``shape should imply a 2D tensor, but got {shapes[position].shape} at position
          {position}``
        - ``Dense inputs should be a matrix but received shape {dense_inputs[position].shape} at
          position {position}``
        - ``Expected batch size {shapes[0][0]} got {shapes[position][0]} at position
          {position}``
        - ``Expected batch size {batch_size(shapes, dense_inputs)} got
          {len(dense_inputs[position])} at dense tensor {position}``
        - ``Input shape dimensions must be non-negative, got {shapes[position].min()} at
          position {position}``
        - ``Input separator should be a scalar. Received: shape {sep.shape}``
        - ``indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index <
          {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseCrossV2(
    ...     indices=[mk.constant([[0, 0], [1, 0], [1, 1]], mk.int64)],
    ...     values=[mk.constant([b'a', b'b', b'c'], mk.string)],
    ...     shapes=[mk.constant([2, 2], mk.int64)],
    ...     dense_inputs=[mk.constant([[1], [-2]], mk.int64)],
    ...     sep=mk.constant(b'-', mk.string),
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 0], [1, 0], [1, 1]]
    >>> output_values.numpy().tolist()
    [b'a-1', b'b--2', b'c--2']
    >>> output_shape.numpy().tolist()
    [2, 2]
    """
    try:
        indices = convert_list(indices, dtypes.int64, "indices", may_be_empty=True)
        for position in range(len(indices)):
            if not (indices[position].dtype == dtypes.int64):  # indices_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCrossV2 as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    position, dtypes.int64, indices[position].dtype,
                ))
        values = convert_list(values, dtypes.int64, "values", may_be_empty=True)
        for position in range(len(values)):
            if not _shapes.is_among(values[position].dtype, dtype_sets.feature):  # values_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'values' of {} is not in the list of allowed values: int64, string",
                    values[position].dtype,
                ))
        shapes = convert_list(shapes, dtypes.int64, "shapes", may_be_empty=True)
        for position in range(len(shapes)):
            if not (shapes[position].dtype == dtypes.int64):  # shapes_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCrossV2 as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    _shapes.length(indices) + _shapes.length(values) + position, dtypes.int64, shapes[position].dtype,
                ))
        dense_inputs = convert_list(dense_inputs, dtypes.int64, "dense_inputs", may_be_empty=True)
        for position in range(len(dense_inputs)):
            if not _shapes.is_among(dense_inputs[position].dtype, dtype_sets.feature):  # dense_inputs_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'dense_inputs' of {} is not in the list of allowed values: int64, string",
                    dense_inputs[position].dtype,
                ))
        sep = convert(sep, dtypes.string, "sep")
        if not (sep.dtype == dtypes.string):  # sep_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseCrossV2 as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                _shapes.length(indices) + _shapes.length(values) + _shapes.length(shapes) + _shapes.length(dense_inputs), dtypes.string, sep.dtype,
            ))
        if not (_shapes.length(shapes) == _shapes.length(indices)):  # shapes_count
            raise errors.InvalidArgumentError(message(
                "List argument 'shapes' with length {} must match length {} of argument 'indices'.",
                _shapes.length(shapes), _shapes.length(indices),
            ))
        for position in range(len(indices)):
            if not (_shapes.rank(indices[position]) == 2):  # indices_rank
                raise errors.InvalidArgumentError(message(
                    "Input indices should be a matrix but received shape {} at position {}",
                    indices[position].shape, position,
                ))
        for position in range(len(indices)):
            if not (_shapes.dim(indices[position], 1) == 2):  # two_coordinates
                raise errors.InvalidArgumentError(message(
                    "Expected D2 of index to be 2 got {} at position {}",
                    _shapes.dim(indices[position], 1), position,
                ))
        if not (_shapes.length(indices) == _shapes.length(values)):  # values_count
            raise errors.InvalidArgumentError(message(
                "Expected {} input values, got {}",
                _shapes.length(indices), _shapes.length(values),
            ))
        for position in range(len(values)):
            if not (_shapes.rank(values[position]) == 1):  # values_rank
                raise errors.InvalidArgumentError(message(
                    "Input values should be a vector but received shape {} at position {}",
                    values[position].shape, position,
                ))
        for position in range(len(values)):
            if not (_shapes.dim(indices[position], 0) == _shapes.dim(values[position], 0)):  # one_value_per_index
                raise errors.InvalidArgumentError(message(
                    "Expected size of values to be {} got {} at position {}",
                    _shapes.dim(indices[position], 0), _shapes.dim(values[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.rank(shapes[position]) == 1):  # shapes_rank
                raise errors.InvalidArgumentError(message(
                    "Input shapes should be a vector but received shape {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.dim(shapes[position], 0) == 2):  # two_sizes
                raise errors.InvalidArgumentError(message(
                    "shape should imply a 2D tensor, but got {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.rank(dense_inputs[position]) == 2):  # dense_rank
                raise errors.InvalidArgumentError(message(
                    "Dense inputs should be a matrix but received shape {} at position {}",
                    dense_inputs[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.size_at(shapes[0], 0) == _shapes.size_at(shapes[position], 0)):  # sparse_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at position {}",
                    _shapes.size_at(shapes[0], 0), _shapes.size_at(shapes[position], 0), position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.batch_size(shapes, dense_inputs) == _shapes.dim(dense_inputs[position], 0)):  # dense_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at dense tensor {}",
                    _shapes.batch_size(shapes, dense_inputs), _shapes.dim(dense_inputs[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.smallest(shapes[position]) >= 0):  # shapes_not_negative
                raise errors.InvalidArgumentError(message(
                    "Input shape dimensions must be non-negative, got {} at position {}",
                    _shapes.smallest(shapes[position]), position,
                ))
        if not (sep.shape == ()):  # sep_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input separator should be a scalar. Received: shape {}",
                sep.shape,
            ))
        if inferring and is_inferring():
            return SparseCrossV2Output(
                infer(dtypes.int64, (_shapes.UNKNOWN, 2)),
                infer(dtypes.string, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (2,)),
            )
        return SparseCrossV2Output(*kernels.sparse_cross_v2(indices, values, shapes, dense_inputs, sep))
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes, which]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds at position {}: need 0 <= index < {}",
                    row, index, which, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseCrossV2", error) from None


class SparseCrossOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseCross(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    hashed_output: bool,
    num_buckets: SupportsIndex,
    hash_key: SupportsIndex,
    out_type: dtypes.DTypeLike,
    internal_type: dtypes.DTypeLike,
    name: str | None = None,
) -> SparseCrossOutput:
    """Crosses as SparseCrossV2 does. If `out_type` is string, the values are joined with `_X_`. If
    it is int64, `hash_key` is combined with each value in turn: with an integer itself, and
    with a string's fingerprint. The result is taken modulo `num_buckets`, or if that is 0,
    2**63 - 1. An `internal_type` of string allows no integers among the inputs.

    Parameters
    ----------
    indices : list of array_like of int64
    values : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    shapes : list of array_like of int64
    dense_inputs : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    hashed_output : bool
        Ignored.
    num_buckets : int
    hash_key : int
    out_type : dtype
        Must be one of int64, string.
    internal_type : dtype
        Must be one of int64, string.
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, 2)`, where `?` depends on the data.
    output_values : Tensor
        The dtype is `out_type`. The shape is `(?,)`, where `?` depends on the data.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(2,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'num_buckets' of {num_buckets} must be at least minimum 0``
        - ``List argument 'shapes' with length {len(shapes)} must match length {len(indices)} of
          argument 'indices'.``
        - ``Input indices should be a matrix but received shape {indices[position].shape} at
          position {position}``
        - ``Expected D2 of index to be 2 got {indices[position].shape[1]} at position
          {position}``
        - ``Expected {len(indices)} input values, got {len(values)}``
        - ``Input values should be a vector but received shape {values[position].shape} at
          position {position}``
        - ``Expected size of values to be {len(indices[position])} got {len(values[position])}
          at position {position}``
        - ``Input shapes should be a vector but received shape {shapes[position].shape} at
          position {position}``
        - ``shape should imply a 2D tensor, but got {shapes[position].shape} at position
          {position}``
        - ``Dense inputs should be a matrix but received shape {dense_inputs[position].shape} at
          position {position}``
        - ``Expected batch size {shapes[0][0]} got {shapes[position][0]} at position
          {position}``
        - ``Expected batch size {batch_size(shapes, dense_inputs)} got
          {len(dense_inputs[position])} at dense tensor {position}``
        - ``Input shape dimensions must be non-negative, got {shapes[position].min()} at
          position {position}``
        - ``Input values should be of internal type string but received int64``
        - ``Dense inputs should be of internal type string but received int64``
        - ``indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index <
          {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseCross(
    ...     indices=[mk.constant([[0, 0], [1, 0], [1, 1]], mk.int64)],
    ...     values=[mk.constant([b'a', b'b', b'c'], mk.string)],
    ...     shapes=[mk.constant([2, 2], mk.int64)],
    ...     dense_inputs=[mk.constant([[b'x'], [b'y']], mk.string)],
    ...     hashed_output=True,
    ...     num_buckets=1000,
    ...     hash_key=5,
    ...     out_type=mk.int64,
    ...     internal_type=mk.int64,
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 0], [1, 0], [1, 1]]
    >>> output_values.numpy().tolist()
    [488, 115, 562]
    >>> output_shape.numpy().tolist()
    [2, 2]
    """
    try:
        hashed_output = attrs.read_bool(hashed_output, "hashed_output")
        num_buckets = attrs.read_int(num_buckets, "num_buckets")
        hash_key = attrs.read_int(hash_key, "hash_key")
        out_type = attrs.read_dtype(out_type, "out_type")
        if out_type not in dtype_sets.feature:  # out_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'out_type' of {} is not in the list of allowed values: int64, string",
                out_type,
            ))
        internal_type = attrs.read_dtype(internal_type, "internal_type")
        if internal_type not in dtype_sets.feature:  # internal_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'internal_type' of {} is not in the list of allowed values: int64, string",
                internal_type,
            ))
        indices = convert_list(indices, dtypes.int64, "indices", may_be_empty=True)
        for position in range(len(indices)):
            if not (indices[position].dtype == dtypes.int64):  # indices_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCross as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    position, dtypes.int64, indices[position].dtype,
                ))
        values = convert_list(values, dtypes.int64, "values", may_be_empty=True)
        for position in range(len(values)):
            if not _shapes.is_among(values[position].dtype, dtype_sets.feature):  # values_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'values' of {} is not in the list of allowed values: int64, string",
                    values[position].dtype,
                ))
        shapes = convert_list(shapes, dtypes.int64, "shapes", may_be_empty=True)
        for position in range(len(shapes)):
            if not (shapes[position].dtype == dtypes.int64):  # shapes_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCross as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    _shapes.length(indices) + _shapes.length(values) + position, dtypes.int64, shapes[position].dtype,
                ))
        dense_inputs = convert_list(dense_inputs, dtypes.int64, "dense_inputs", may_be_empty=True)
        for position in range(len(dense_inputs)):
            if not _shapes.is_among(dense_inputs[position].dtype, dtype_sets.feature):  # dense_inputs_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'dense_inputs' of {} is not in the list of allowed values: int64, string",
                    dense_inputs[position].dtype,
                ))
        if not (num_buckets >= 0):  # buckets_not_negative
            raise errors.InvalidArgumentError(message(
                "Value for attr 'num_buckets' of {} must be at least minimum {}",
                num_buckets, 0,
            ))
        if not (_shapes.length(shapes) == _shapes.length(indices)):  # shapes_count
            raise errors.InvalidArgumentError(message(
                "List argument 'shapes' with length {} must match length {} of argument 'indices'.",
                _shapes.length(shapes), _shapes.length(indices),
            ))
        for position in range(len(indices)):
            if not (_shapes.rank(indices[position]) == 2):  # indices_rank
                raise errors.InvalidArgumentError(message(
                    "Input indices should be a matrix but received shape {} at position {}",
                    indices[position].shape, position,
                ))
        for position in range(len(indices)):
            if not (_shapes.dim(indices[position], 1) == 2):  # two_coordinates
                raise errors.InvalidArgumentError(message(
                    "Expected D2 of index to be 2 got {} at position {}",
                    _shapes.dim(indices[position], 1), position,
                ))
        if not (_shapes.length(indices) == _shapes.length(values)):  # values_count
            raise errors.InvalidArgumentError(message(
                "Expected {} input values, got {}",
                _shapes.length(indices), _shapes.length(values),
            ))
        for position in range(len(values)):
            if not (_shapes.rank(values[position]) == 1):  # values_rank
                raise errors.InvalidArgumentError(message(
                    "Input values should be a vector but received shape {} at position {}",
                    values[position].shape, position,
                ))
        for position in range(len(values)):
            if not (_shapes.dim(indices[position], 0) == _shapes.dim(values[position], 0)):  # one_value_per_index
                raise errors.InvalidArgumentError(message(
                    "Expected size of values to be {} got {} at position {}",
                    _shapes.dim(indices[position], 0), _shapes.dim(values[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.rank(shapes[position]) == 1):  # shapes_rank
                raise errors.InvalidArgumentError(message(
                    "Input shapes should be a vector but received shape {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.dim(shapes[position], 0) == 2):  # two_sizes
                raise errors.InvalidArgumentError(message(
                    "shape should imply a 2D tensor, but got {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.rank(dense_inputs[position]) == 2):  # dense_rank
                raise errors.InvalidArgumentError(message(
                    "Dense inputs should be a matrix but received shape {} at position {}",
                    dense_inputs[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.size_at(shapes[0], 0) == _shapes.size_at(shapes[position], 0)):  # sparse_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at position {}",
                    _shapes.size_at(shapes[0], 0), _shapes.size_at(shapes[position], 0), position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.batch_size(shapes, dense_inputs) == _shapes.dim(dense_inputs[position], 0)):  # dense_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at dense tensor {}",
                    _shapes.batch_size(shapes, dense_inputs), _shapes.dim(dense_inputs[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.smallest(shapes[position]) >= 0):  # shapes_not_negative
                raise errors.InvalidArgumentError(message(
                    "Input shape dimensions must be non-negative, got {} at position {}",
                    _shapes.smallest(shapes[position]), position,
                ))
        for position in range(len(values)):
            if not (internal_type == dtypes.int64 or values[position].dtype == dtypes.string):  # values_are_internal
                raise errors.InvalidArgumentError("Input values should be of internal type string but received int64")
        for position in range(len(dense_inputs)):
            if not (internal_type == dtypes.int64 or dense_inputs[position].dtype == dtypes.string):  # dense_are_internal
                raise errors.InvalidArgumentError("Dense inputs should be of internal type string but received int64")
        if inferring and is_inferring():
            return SparseCrossOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, 2)),
                infer(out_type, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (2,)),
            )
        return SparseCrossOutput(*kernels.sparse_cross(indices, values, shapes, dense_inputs, num_buckets, hash_key, out_type, internal_type))
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes, which]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds at position {}: need 0 <= index < {}",
                    row, index, which, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseCross", error) from None


class SparseCrossHashedOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor


def SparseCrossHashed(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    num_buckets: TensorLike,
    strong_hash: TensorLike,
    salt: TensorLike,
    name: str | None = None,
) -> SparseCrossHashedOutput:
    """Crosses as SparseCrossV2 does, and combines the hashes of each combination's values, modulo
    `num_buckets`; or if that is not positive, 2**63 - 1. The hash is the fingerprint or, with
    `strong_hash`, SipHash under the key `salt`. As in TensorFlow, only an integer's low four
    bytes are hashed; but without `strong_hash`, a dense integer is its own hash.

    Parameters
    ----------
    indices : list of array_like of int64
    values : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    shapes : list of array_like of int64
    dense_inputs : list of array_like of feature
        Each tensor's dtype is one of int64, string.
    num_buckets : array_like of int64
    strong_hash : array_like of bool
    salt : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output_indices : Tensor
        The dtype is `int64`. The shape is `(?, 2)`, where `?` depends on the data.
    output_values : Tensor
        The dtype is `int64`. The shape is `(?,)`, where `?` depends on the data.
    output_shape : Tensor
        The dtype is `int64`. The shape is `(2,)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``List argument 'shapes' with length {len(shapes)} must match length {len(indices)} of
          argument 'indices'.``
        - ``Input indices should be a matrix but received shape {indices[position].shape} at
          position {position}``
        - ``Expected D2 of index to be 2 got {indices[position].shape[1]} at position
          {position}``
        - ``Expected {len(indices)} input values, got {len(values)}``
        - ``Input values should be a vector but received shape {values[position].shape} at
          position {position}``
        - ``Expected size of values to be {len(indices[position])} got {len(values[position])}
          at position {position}``
        - ``Input shapes should be a vector but received shape {shapes[position].shape} at
          position {position}``
        - ``shape should imply a 2D tensor, but got {shapes[position].shape} at position
          {position}``
        - ``Dense inputs should be a matrix but received shape {dense_inputs[position].shape} at
          position {position}``
        - ``Expected batch size {shapes[0][0]} got {shapes[position][0]} at position
          {position}``
        - ``Expected batch size {batch_size(shapes, dense_inputs)} got
          {len(dense_inputs[position])} at dense tensor {position}``
        - ``Input shape dimensions must be non-negative, got {shapes[position].min()} at
          position {position}``
        - ``num_buckets must have one element, got shape {num_buckets.shape}``
        - ``strong_hash must have one element, got shape {strong_hash.shape}``
        - ``Input "salt" must have length 2 but has length {num_elements(salt.shape)}``
        - ``indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index <
          {sizes}``

    Examples
    --------
    >>> output_indices, output_values, output_shape = mk.raw_ops.SparseCrossHashed(
    ...     indices=[mk.constant([[0, 0], [1, 0], [1, 1]], mk.int64)],
    ...     values=[mk.constant([b'a', b'b', b'c'], mk.string)],
    ...     shapes=[mk.constant([2, 2], mk.int64)],
    ...     dense_inputs=[mk.constant([[1], [3]], mk.int64)],
    ...     num_buckets=mk.constant(1000, mk.int64),
    ...     strong_hash=mk.constant(False, mk.bool),
    ...     salt=mk.constant([1, 2], mk.int64),
    ... )
    >>> output_indices.numpy().tolist()
    [[0, 0], [1, 0], [1, 1]]
    >>> output_values.numpy().tolist()
    [41, 85, 254]
    >>> output_shape.numpy().tolist()
    [2, 2]
    """
    try:
        indices = convert_list(indices, dtypes.int64, "indices", may_be_empty=True)
        for position in range(len(indices)):
            if not (indices[position].dtype == dtypes.int64):  # indices_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCrossHashed as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    position, dtypes.int64, indices[position].dtype,
                ))
        values = convert_list(values, dtypes.int64, "values", may_be_empty=True)
        for position in range(len(values)):
            if not _shapes.is_among(values[position].dtype, dtype_sets.feature):  # values_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'values' of {} is not in the list of allowed values: int64, string",
                    values[position].dtype,
                ))
        shapes = convert_list(shapes, dtypes.int64, "shapes", may_be_empty=True)
        for position in range(len(shapes)):
            if not (shapes[position].dtype == dtypes.int64):  # shapes_dtype
                raise errors.InvalidArgumentError(message(
                    "cannot compute SparseCrossHashed as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                    _shapes.length(indices) + _shapes.length(values) + position, dtypes.int64, shapes[position].dtype,
                ))
        dense_inputs = convert_list(dense_inputs, dtypes.int64, "dense_inputs", may_be_empty=True)
        for position in range(len(dense_inputs)):
            if not _shapes.is_among(dense_inputs[position].dtype, dtype_sets.feature):  # dense_inputs_allowed
                raise errors.InvalidArgumentError(message(
                    "Value for attr 'dense_inputs' of {} is not in the list of allowed values: int64, string",
                    dense_inputs[position].dtype,
                ))
        num_buckets = convert(num_buckets, dtypes.int64, "num_buckets")
        if not (num_buckets.dtype == dtypes.int64):  # num_buckets_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseCrossHashed as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                _shapes.length(indices) + _shapes.length(values) + _shapes.length(shapes) + _shapes.length(dense_inputs), dtypes.int64, num_buckets.dtype,
            ))
        strong_hash = convert(strong_hash, dtypes.bool, "strong_hash")
        if not (strong_hash.dtype == dtypes.bool):  # strong_hash_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseCrossHashed as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                1 + _shapes.length(indices) + _shapes.length(values) + _shapes.length(shapes) + _shapes.length(dense_inputs), dtypes.bool, strong_hash.dtype,
            ))
        salt = convert(salt, dtypes.int64, "salt")
        if not (salt.dtype == dtypes.int64):  # salt_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute SparseCrossHashed as input #{}(zero-based) was expected to be a {} tensor but is a {} tensor",
                2 + _shapes.length(indices) + _shapes.length(values) + _shapes.length(shapes) + _shapes.length(dense_inputs), dtypes.int64, salt.dtype,
            ))
        if not (_shapes.length(shapes) == _shapes.length(indices)):  # shapes_count
            raise errors.InvalidArgumentError(message(
                "List argument 'shapes' with length {} must match length {} of argument 'indices'.",
                _shapes.length(shapes), _shapes.length(indices),
            ))
        for position in range(len(indices)):
            if not (_shapes.rank(indices[position]) == 2):  # indices_rank
                raise errors.InvalidArgumentError(message(
                    "Input indices should be a matrix but received shape {} at position {}",
                    indices[position].shape, position,
                ))
        for position in range(len(indices)):
            if not (_shapes.dim(indices[position], 1) == 2):  # two_coordinates
                raise errors.InvalidArgumentError(message(
                    "Expected D2 of index to be 2 got {} at position {}",
                    _shapes.dim(indices[position], 1), position,
                ))
        if not (_shapes.length(indices) == _shapes.length(values)):  # values_count
            raise errors.InvalidArgumentError(message(
                "Expected {} input values, got {}",
                _shapes.length(indices), _shapes.length(values),
            ))
        for position in range(len(values)):
            if not (_shapes.rank(values[position]) == 1):  # values_rank
                raise errors.InvalidArgumentError(message(
                    "Input values should be a vector but received shape {} at position {}",
                    values[position].shape, position,
                ))
        for position in range(len(values)):
            if not (_shapes.dim(indices[position], 0) == _shapes.dim(values[position], 0)):  # one_value_per_index
                raise errors.InvalidArgumentError(message(
                    "Expected size of values to be {} got {} at position {}",
                    _shapes.dim(indices[position], 0), _shapes.dim(values[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.rank(shapes[position]) == 1):  # shapes_rank
                raise errors.InvalidArgumentError(message(
                    "Input shapes should be a vector but received shape {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.dim(shapes[position], 0) == 2):  # two_sizes
                raise errors.InvalidArgumentError(message(
                    "shape should imply a 2D tensor, but got {} at position {}",
                    shapes[position].shape, position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.rank(dense_inputs[position]) == 2):  # dense_rank
                raise errors.InvalidArgumentError(message(
                    "Dense inputs should be a matrix but received shape {} at position {}",
                    dense_inputs[position].shape, position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.size_at(shapes[0], 0) == _shapes.size_at(shapes[position], 0)):  # sparse_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at position {}",
                    _shapes.size_at(shapes[0], 0), _shapes.size_at(shapes[position], 0), position,
                ))
        for position in range(len(dense_inputs)):
            if not (_shapes.batch_size(shapes, dense_inputs) == _shapes.dim(dense_inputs[position], 0)):  # dense_batch
                raise errors.InvalidArgumentError(message(
                    "Expected batch size {} got {} at dense tensor {}",
                    _shapes.batch_size(shapes, dense_inputs), _shapes.dim(dense_inputs[position], 0), position,
                ))
        for position in range(len(shapes)):
            if not (_shapes.smallest(shapes[position]) >= 0):  # shapes_not_negative
                raise errors.InvalidArgumentError(message(
                    "Input shape dimensions must be non-negative, got {} at position {}",
                    _shapes.smallest(shapes[position]), position,
                ))
        if not (_shapes.num_elements(num_buckets.shape) == 1):  # one_count
            raise errors.InvalidArgumentError(message(
                "num_buckets must have one element, got shape {}",
                num_buckets.shape,
            ))
        if not (_shapes.num_elements(strong_hash.shape) == 1):  # one_choice
            raise errors.InvalidArgumentError(message(
                "strong_hash must have one element, got shape {}",
                strong_hash.shape,
            ))
        if not (_shapes.num_elements(salt.shape) == 2):  # salt_size
            raise errors.InvalidArgumentError(message(
                "Input \"salt\" must have length 2 but has length {}",
                _shapes.num_elements(salt.shape),
            ))
        if inferring and is_inferring():
            return SparseCrossHashedOutput(
                infer(dtypes.int64, (_shapes.UNKNOWN, 2)),
                infer(dtypes.int64, (_shapes.UNKNOWN,)),
                infer(dtypes.int64, (2,)),
            )
        return SparseCrossHashedOutput(*kernels.sparse_cross_hashed(indices, values, shapes, dense_inputs, num_buckets, strong_hash, salt))
    except Violation as violation:
        match violation.args:
            case ["in_bounds", row, index, sizes, which]:
                raise errors.InvalidArgumentError(message(
                    "indices[{}] = {} is out of bounds at position {}: need 0 <= index < {}",
                    row, index, which, sizes,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running SparseCrossHashed", error) from None
