# Written by `mapkit generate` from spec/lists.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, SupportsIndex, cast

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import lists as kernels
from mapkit._native.recorder import record, recording
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def EmptyTensorList(
    element_shape: TensorLike,
    max_num_elements: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorList:
    """Makes a list with no elements. An element shape has -1 for an open size, or is the scalar -1
    for an open rank; it stays as declared. A `max_num_elements` of -1 means no limit.

    Parameters
    ----------
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    max_num_elements : array_like of int32
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``max_num_elements expected to be a scalar but got shape: {max_num_elements.shape}``
        - ``max_num_elements must be -1, for no limit, or more, but got {max_num_elements}``

    Examples
    --------
    >>> handle = mk.raw_ops.EmptyTensorList(
    ...     element_shape=mk.constant([2], mk.int32),
    ...     max_num_elements=mk.constant(3, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=handle,
    ...     element_shape=mk.constant([2], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    []
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        max_num_elements = convert(max_num_elements, dtypes.int32, "max_num_elements")
        if not (max_num_elements.dtype == dtypes.int32):  # max_num_elements_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute EmptyTensorList as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, max_num_elements.dtype,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (max_num_elements.shape == ()):  # limit_is_scalar
            raise errors.InvalidArgumentError(message(
                "max_num_elements expected to be a scalar but got shape: {}",
                max_num_elements.shape,
            ))
        if not (_shapes.scalar(max_num_elements) >= -1):  # limit_range
            raise errors.InvalidArgumentError(message(
                "max_num_elements must be -1, for no limit, or more, but got {}",
                _shapes.scalar(max_num_elements),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=_shapes.scalar(max_num_elements), count=0, contents=None))
        return kernels.empty_tensor_list(element_shape, max_num_elements, element_dtype)
    except MemoryError as error:
        raise out_of_memory("running EmptyTensorList", error) from None


def TensorListReserve(
    element_shape: TensorLike,
    num_elements: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorList:
    """Makes a list of unset elements, which read as zeros and cost no memory.

    Parameters
    ----------
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    num_elements : array_like of int32
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``The num_elements to reserve must be a tensor size 1, but got {num_elements.shape}``
        - ``The num_elements to reserve must be a non negative number, but got {num_elements}``

    Examples
    --------
    >>> handle = mk.raw_ops.TensorListReserve(
    ...     element_shape=mk.constant([1], mk.int32),
    ...     num_elements=mk.constant(2, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=handle,
    ...     element_shape=mk.constant([1], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [[0.0], [0.0]]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        num_elements = convert(num_elements, dtypes.int32, "num_elements")
        if not (num_elements.dtype == dtypes.int32):  # num_elements_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListReserve as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, num_elements.dtype,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (num_elements.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError(message(
                "The num_elements to reserve must be a tensor size 1, but got {}",
                num_elements.shape,
            ))
        if not (_shapes.scalar(num_elements) >= 0):  # count_not_negative
            raise errors.InvalidArgumentError(message(
                "The num_elements to reserve must be a non negative number, but got {}",
                _shapes.scalar(num_elements),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=-1, count=_shapes.scalar(num_elements), contents=None))
        return kernels.tensor_list_reserve(element_shape, num_elements, element_dtype)
    except MemoryError as error:
        raise out_of_memory("running TensorListReserve", error) from None


def TensorListFromTensor(
    tensor: TensorLike,
    element_shape: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Makes a list of a tensor's rows.

    Parameters
    ----------
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``Tensor must be at least a vector, but saw shape: {tensor.shape}``
        - ``A list may have at most 2147483647 elements, got {len(tensor)}``
        - ``Specified a list with shape {element_shape} from a tensor with shape
          {tensor.shape[1:]}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[1.0, 0.0], [3.0, 4.0]], mk.float32),
    ...     element_shape=mk.constant([2], mk.int32),
    ... )
    >>> item = mk.raw_ops.TensorListGetItem(
    ...     input_handle=output_handle,
    ...     index=mk.constant(1, mk.int32),
    ...     element_shape=mk.constant([2], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> item.numpy().tolist()
    [3.0, 4.0]
    """
    try:
        tensor = convert(tensor, None, "tensor")
        element_dtype = tensor.dtype
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Tensor must be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not (_shapes.dim(tensor, 0) <= 2147483647):  # row_count
            raise errors.InvalidArgumentError(message(
                "A list may have at most {} elements, got {}",
                2147483647, _shapes.dim(tensor, 0),
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), _shapes.tail(tensor.shape)):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "Specified a list with shape {} from a tensor with shape {}",
                _shapes.as_shape(element_shape), _shapes.tail(tensor.shape),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=-1, count=_shapes.dim(tensor, 0), contents=_shapes.tail(tensor.shape)))
        result = kernels.tensor_list_from_tensor(tensor, element_shape)
        if recording:
            record("tensor_list_from_tensor", (tensor,), result, tensor, element_shape)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListFromTensor", error) from None


def TensorListLength(
    input_handle: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Counts a list's elements, set or not.

    Parameters
    ----------
    input_handle : TensorList
    name : str, optional
        Ignored.

    Returns
    -------
    length : Tensor
        The dtype is `int32`. The shape is `()`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1, 2], mk.int32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> length = mk.raw_ops.TensorListLength(input_handle=output_handle)
    >>> length.numpy().tolist()
    2
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListLength as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return infer(dtypes.int32, ())
        return kernels.tensor_list_length(input_handle)
    except MemoryError as error:
        raise out_of_memory("running TensorListLength", error) from None


def TensorListElementShape(
    input_handle: TensorLike,
    shape_type: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives the element shape that a list was made with.

    Parameters
    ----------
    input_handle : TensorList
    shape_type : dtype
        Must be one of int32, int64.
    name : str, optional
        Ignored.

    Returns
    -------
    element_shape : Tensor
        The dtype is `shape_type`. The shape is set by the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``The element shape {sizes} does not fit in {shape_type}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[[1, 2]]], mk.int32),
    ...     element_shape=mk.constant([-1, 2], mk.int32),
    ... )
    >>> element_shape = mk.raw_ops.TensorListElementShape(
    ...     input_handle=output_handle,
    ...     shape_type=mk.int32,
    ... )
    >>> element_shape.numpy().tolist()
    [-1, 2]
    """
    try:
        shape_type = attrs.read_dtype(shape_type, "shape_type")
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListElementShape as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if inferring and is_inferring():
            return infer(shape_type, _shapes.UNKNOWN)
        return kernels.tensor_list_element_shape(input_handle, shape_type)
    except Violation as violation:
        match violation.args:
            case ["sizes_fit", sizes]:
                raise errors.InvalidArgumentError(message(
                    "The element shape {} does not fit in {}",
                    sizes, shape_type,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListElementShape", error) from None


def TensorListPushBack(
    input_handle: TensorLike,
    tensor: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Gives the list with one more element at its end.

    Parameters
    ----------
    input_handle : TensorList
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Tried to append a tensor with incompatible shape to a list. Op element shape:
          {tensor.shape} list shape: {input_handle.element_shape}``
        - ``Tried to push item into a full list list size: {len(input_handle)} max_num_elements:
          {capacity(input_handle)}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[1.0, 0.0]], mk.float32),
    ...     element_shape=mk.constant([2], mk.int32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorListPushBack(
    ...     input_handle=output_handle,
    ...     tensor=mk.constant([3.0, 4.0], mk.float32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle_2,
    ...     element_shape=mk.constant([2], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [[1.0, 0.0], [3.0, 4.0]]
    >>> length = mk.raw_ops.TensorListLength(input_handle=output_handle)
    >>> length.numpy().tolist()
    1
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListPushBack as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        tensor = convert(tensor, _shapes.element_dtype(input_handle), "tensor")
        element_dtype = tensor.dtype
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not _shapes.compatible(tensor.shape, input_handle.element_shape):  # element_fits
            raise errors.InvalidArgumentError(message(
                "Tried to append a tensor with incompatible shape to a list. Op element shape: {} list shape: {}",
                tensor.shape, input_handle.element_shape,
            ))
        if not (_shapes.count(input_handle) < _shapes.capacity(input_handle)):  # not_full
            raise errors.InvalidArgumentError(message(
                "Tried to push item into a full list list size: {} max_num_elements: {}",
                _shapes.count(input_handle), _shapes.capacity(input_handle),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), input_handle, count=_shapes.count(input_handle) + 1, contents=_shapes.join(_shapes.contents(input_handle), tensor.shape)))
        result = kernels.tensor_list_push_back(input_handle, tensor)
        if recording:
            record("tensor_list_push_back", (input_handle, tensor), result, input_handle, tensor)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListPushBack", error) from None


def TensorListPushBackBatch(
    input_handles: TensorLike,
    tensor: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Appends row i of a tensor to list i of a vector of lists.

    Parameters
    ----------
    input_handles : array_like of variant
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handles : Tensor
        The dtype is `variant`. The shape is `input_handles.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Expected input_handles to be a vector, but saw shape: {input_handles.shape}``
        - ``Expected tensor to be at least a vector, but saw shape: {tensor.shape}``
        - ``Expected tensor.shape[0] == input_handles.size, but saw {len(tensor)} vs.
          {len(input_handles)}``
        - ``Input handle at index {position} is not a list. Saw: a {kind}``
        - ``Invalid data type at index {position}; op elements {element_dtype} but list elements
          {stored}``
        - ``Tried to append a tensor with incompatible shape to a list at index {position}. Op
          element shape: {tensor.shape[1:]} list shape: {sizes}``
        - ``Tried to push item into a full list at index {position}; max_num_elements: {limit}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> handle = mk.raw_ops.EmptyTensorList(
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     max_num_elements=mk.constant(-1, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> output_handles = mk.raw_ops.TensorListPushBackBatch(
    ...     input_handles=[output_handle, handle],
    ...     tensor=mk.constant([0.0, 3.0], mk.float32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handles[0],
    ...     element_shape=mk.constant(-1, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0]
    """
    try:
        input_handles = convert(input_handles, dtypes.variant, "input_handles")
        if not (input_handles.dtype == dtypes.variant):  # input_handles_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListPushBackBatch as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handles.dtype,
            ))
        tensor = convert(tensor, _shapes.element_dtype(input_handles), "tensor")
        element_dtype = tensor.dtype
        if not (_shapes.rank(input_handles) == 1):  # handles_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected input_handles to be a vector, but saw shape: {}",
                input_handles.shape,
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Expected tensor to be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not (_shapes.dim(tensor, 0) == _shapes.dim(input_handles, 0)):  # one_row_per_list
            raise errors.InvalidArgumentError(message(
                "Expected tensor.shape[0] == input_handles.size, but saw {} vs. {}",
                _shapes.dim(tensor, 0), _shapes.dim(input_handles, 0),
            ))
        if inferring and is_inferring():
            return infer(dtypes.variant, input_handles.shape)
        result = kernels.tensor_list_push_back_batch(input_handles, tensor)
        if recording:
            record("tensor_list_push_back_batch", (input_handles, tensor), result, input_handles, tensor)
        return result
    except Violation as violation:
        match violation.args:
            case ["is_list", position, kind]:
                raise errors.InvalidArgumentError(message(
                    "Input handle at index {} is not a list. Saw: a {}",
                    position, kind,
                )) from None
            case ["same_dtype", position, stored]:
                raise errors.InvalidArgumentError(message(
                    "Invalid data type at index {}; op elements {} but list elements {}",
                    position, element_dtype, stored,
                )) from None
            case ["element_fits", position, sizes]:
                raise errors.InvalidArgumentError(message(
                    "Tried to append a tensor with incompatible shape to a list at index {}. Op element shape: {} list shape: {}",
                    position, _shapes.tail(tensor.shape), sizes,
                )) from None
            case ["not_full", position, limit]:
                raise errors.InvalidArgumentError(message(
                    "Tried to push item into a full list at index {}; max_num_elements: {}",
                    position, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListPushBackBatch", error) from None


class TensorListPopBackOutput(NamedTuple):
    output_handle: TensorList
    tensor: Tensor


def TensorListPopBack(
    input_handle: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorListPopBackOutput:
    """Gives the list without its last element, and that element. An unset one reads as zeros, if
    the list's and the op's element shapes together are fully known.

    Parameters
    ----------
    input_handle : TensorList
    element_shape : array_like of int32
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList
    tensor : Tensor
        The dtype is `element_dtype`. The shape is that of one element of `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {element_shape} vs.
          {input_handle.element_shape}``
        - ``Trying to pop from an empty list.``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``Trying to read an uninitialized tensor but element_shape is not fully defined:
          {sizes}``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 0.0, 3.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> output_handle_2, tensor = mk.raw_ops.TensorListPopBack(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    3.0
    >>> output_handle_3 = mk.raw_ops.TensorListSetItem(
    ...     input_handle=output_handle_2,
    ...     index=mk.constant(0, mk.int32),
    ...     item=tensor,
    ... )
    >>> tensor_2 = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle_3,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor_2.numpy().tolist()
    [3.0, 0.0]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListPopBack as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        if not (element_shape.dtype == dtypes.int32):  # element_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListPopBack as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, element_shape.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), input_handle.element_shape):  # shapes_merge
            raise errors.InvalidArgumentError(message(
                "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                _shapes.as_shape(element_shape), input_handle.element_shape,
            ))
        if not (_shapes.count(input_handle) > 0):  # not_empty
            raise errors.InvalidArgumentError("Trying to pop from an empty list.")
        if inferring and is_inferring():
            return TensorListPopBackOutput(
                cast(TensorList, infer(dtypes.variant, (), input_handle, count=_shapes.count(input_handle) - 1)),
                infer(element_dtype, _shapes.read_shape(input_handle, element_shape)),
            )
        result = TensorListPopBackOutput(*kernels.tensor_list_pop_back(input_handle, element_shape, element_dtype))
        if recording:
            record("tensor_list_pop_back", (input_handle,), result, input_handle, element_shape, element_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor but element_shape is not fully defined: {}",
                    sizes,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListPopBack", error) from None


def TensorListGetItem(
    input_handle: TensorLike,
    index: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives one element. An unset one reads as zeros; where the element shapes leave its shape
    open, the list's set elements settle it.

    Parameters
    ----------
    input_handle : TensorList
    index : array_like of int32
    element_shape : array_like of Tshape
        Tshape is one of int32, int64.
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    item : Tensor
        The dtype is `element_dtype`. The shape is that of one element of `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {element_shape} vs.
          {input_handle.element_shape}``
        - ``index must be a scalar, but saw shape: {index.shape}``
        - ``Trying to access element {index} in a list with {len(input_handle)} elements.``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``Trying to read an uninitialized tensor but element_shape is not fully defined:
          {sizes} and no list element is set.``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([0.0, 2.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> item = mk.raw_ops.TensorListGetItem(
    ...     input_handle=output_handle,
    ...     index=mk.constant(1, mk.int32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> item.numpy().tolist()
    2.0
    >>> item_2 = mk.raw_ops.TensorListGetItem(
    ...     input_handle=output_handle,
    ...     index=mk.constant(1, mk.int32),
    ...     element_shape=mk.constant(-1, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> item_2.numpy().tolist()
    2.0
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListGetItem as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        index = convert(index, dtypes.int32, "index")
        if not (index.dtype == dtypes.int32):  # index_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListGetItem as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, index.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        Tshape = element_shape.dtype
        if Tshape not in dtype_sets.shape_size:  # Tshape_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'Tshape' of {} is not in the list of allowed values: int32, int64",
                Tshape,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), input_handle.element_shape):  # shapes_merge
            raise errors.InvalidArgumentError(message(
                "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                _shapes.as_shape(element_shape), input_handle.element_shape,
            ))
        if not (index.shape == ()):  # index_is_scalar
            raise errors.InvalidArgumentError(message(
                "index must be a scalar, but saw shape: {}",
                index.shape,
            ))
        if not (_shapes.scalar(index) >= 0 and _shapes.scalar(index) < _shapes.count(input_handle)):  # index_in_range
            raise errors.InvalidArgumentError(message(
                "Trying to access element {} in a list with {} elements.",
                _shapes.scalar(index), _shapes.count(input_handle),
            ))
        if inferring and is_inferring():
            return infer(element_dtype, _shapes.read_shape(input_handle, element_shape))
        result = kernels.tensor_list_get_item(input_handle, index, element_shape, element_dtype)
        if recording:
            record("tensor_list_get_item", (input_handle,), result, input_handle, index, element_shape, element_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor but element_shape is not fully defined: {} and no list element is set.",
                    sizes,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListGetItem", error) from None


def TensorListSetItem(
    input_handle: TensorLike,
    index: TensorLike,
    item: TensorLike,
    resize_if_index_out_of_bounds: bool | None = False,
    name: str | None = None,
) -> TensorList:
    """Gives the list with one element replaced. With `resize_if_index_out_of_bounds` the list
    grows to reach it, by unset elements.

    Parameters
    ----------
    input_handle : TensorList
    index : array_like of int32
    item : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    resize_if_index_out_of_bounds : bool, default False
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Tried to set a tensor with incompatible shape at a list index. Item element shape:
          {item.shape} list shape: {input_handle.element_shape}``
        - ``index must be a scalar, but saw shape: {index.shape}``
        - ``Trying to modify element {index} in a list with {len(input_handle)} elements.``
        - ``Trying to modify element {index} in a list with max_num_elements
          {capacity(input_handle)}.``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[1.0], [2.0]], mk.float32),
    ...     element_shape=mk.constant([1], mk.int32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorListSetItem(
    ...     input_handle=output_handle,
    ...     index=mk.constant(1, mk.int32),
    ...     item=mk.constant([0.0], mk.float32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle_2,
    ...     element_shape=mk.constant([1], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [[1.0], [0.0]]
    >>> tensor_2 = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(-1, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor_2.numpy().tolist()
    [[1.0], [2.0]]
    """
    try:
        resize_if_index_out_of_bounds = attrs.read_bool(False if resize_if_index_out_of_bounds is None else resize_if_index_out_of_bounds, "resize_if_index_out_of_bounds")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListSetItem as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        index = convert(index, dtypes.int32, "index")
        if not (index.dtype == dtypes.int32):  # index_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListSetItem as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, index.dtype,
            ))
        item = convert(item, _shapes.element_dtype(input_handle), "item")
        element_dtype = item.dtype
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not _shapes.compatible(item.shape, input_handle.element_shape):  # element_fits
            raise errors.InvalidArgumentError(message(
                "Tried to set a tensor with incompatible shape at a list index. Item element shape: {} list shape: {}",
                item.shape, input_handle.element_shape,
            ))
        if not (index.shape == ()):  # index_is_scalar
            raise errors.InvalidArgumentError(message(
                "index must be a scalar, but saw shape: {}",
                index.shape,
            ))
        if not (_shapes.scalar(index) >= 0 and (_shapes.scalar(index) < _shapes.count(input_handle) or resize_if_index_out_of_bounds)):  # index_in_range
            raise errors.InvalidArgumentError(message(
                "Trying to modify element {} in a list with {} elements.",
                _shapes.scalar(index), _shapes.count(input_handle),
            ))
        if not (_shapes.scalar(index) < _shapes.capacity(input_handle)):  # within_limit
            raise errors.InvalidArgumentError(message(
                "Trying to modify element {} in a list with max_num_elements {}.",
                _shapes.scalar(index), _shapes.capacity(input_handle),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), input_handle, count=_shapes.choose(resize_if_index_out_of_bounds, _shapes.choose(_shapes.scalar(index) < _shapes.count(input_handle), _shapes.count(input_handle), _shapes.scalar(index) + 1), _shapes.count(input_handle)), contents=_shapes.join(_shapes.contents(input_handle), item.shape)))
        result = kernels.tensor_list_set_item(input_handle, index, item, resize_if_index_out_of_bounds)
        if recording:
            record("tensor_list_set_item", (input_handle, item), result, input_handle, index, item, resize_if_index_out_of_bounds)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListSetItem", error) from None


def TensorListResize(
    input_handle: TensorLike,
    size: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Gives the list cut short, or padded with unset elements.

    Parameters
    ----------
    input_handle : TensorList
    size : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``size must be a scalar``
        - ``TensorListSlice expects size to be non-negative. Got: {size}``
        - ``Trying to resize to {size} elements a list with max_num_elements
          {capacity(input_handle)}.``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 2.0, 3.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorListResize(
    ...     input_handle=output_handle,
    ...     size=mk.constant(1, mk.int32),
    ... )
    >>> output_handle_3 = mk.raw_ops.TensorListResize(
    ...     input_handle=output_handle_2,
    ...     size=mk.constant(3, mk.int32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle_3,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0, 0.0]
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListResize as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        size = convert(size, dtypes.int32, "size")
        if not (size.dtype == dtypes.int32):  # size_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListResize as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, size.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (size.shape == ()):  # size_is_scalar
            raise errors.InvalidArgumentError("size must be a scalar")
        if not (_shapes.scalar(size) >= 0):  # size_not_negative
            raise errors.InvalidArgumentError(message(
                "TensorListSlice expects size to be non-negative. Got: {}",
                _shapes.scalar(size),
            ))
        if not (_shapes.scalar(size) <= _shapes.capacity(input_handle)):  # within_limit
            raise errors.InvalidArgumentError(message(
                "Trying to resize to {} elements a list with max_num_elements {}.",
                _shapes.scalar(size), _shapes.capacity(input_handle),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), input_handle, count=_shapes.scalar(size)))
        result = kernels.tensor_list_resize(input_handle, size)
        if recording:
            record("tensor_list_resize", (input_handle,), result, input_handle, size)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListResize", error) from None


def TensorListStack(
    input_handle: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    num_elements: SupportsIndex | None = -1,
    name: str | None = None,
) -> Tensor:
    """Stacks all the elements, which must share a shape. Unset ones read as zeros. `num_elements`,
    unless it is -1, is the length to expect.

    Parameters
    ----------
    input_handle : TensorList
    element_shape : array_like of int32
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    num_elements : int, default -1
    name : str, optional
        Ignored.

    Returns
    -------
    tensor : Tensor
        The dtype is `element_dtype`. The shape is `(len(input_handle) if num_elements == -1
        else num_elements, *item_shape)`, where `item_shape` is the shape of one element of
        `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {element_shape} vs.
          {input_handle.element_shape}``
        - ``Operation expected a list with {num_elements} elements but got a list with
          {len(input_handle)} elements.``
        - ``Tried to stack elements of an empty list with non-fully-defined element_shape:
          {merge(input_handle.element_shape, element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``Tried to stack list which only contains uninitialized tensors and has a
          non-fully-defined element_shape: {sizes}``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 0.0, 3.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0, 3.0]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        num_elements = attrs.read_int(-1 if num_elements is None else num_elements, "num_elements")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListStack as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        if not (element_shape.dtype == dtypes.int32):  # element_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListStack as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, element_shape.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), input_handle.element_shape):  # shapes_merge
            raise errors.InvalidArgumentError(message(
                "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                _shapes.as_shape(element_shape), input_handle.element_shape,
            ))
        if not (num_elements == -1 or num_elements == _shapes.count(input_handle)):  # expected_length
            raise errors.InvalidArgumentError(message(
                "Operation expected a list with {} elements but got a list with {} elements.",
                num_elements, _shapes.count(input_handle),
            ))
        if not (_shapes.count(input_handle) > 0 or _shapes.is_fully_known(_shapes.merge(input_handle.element_shape, _shapes.as_shape(element_shape)))):  # empty_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Tried to stack elements of an empty list with non-fully-defined element_shape: {}",
                _shapes.merge(input_handle.element_shape, _shapes.as_shape(element_shape)),
            ))
        if inferring and is_inferring():
            return infer(element_dtype, (_shapes.choose(num_elements == -1, _shapes.count(input_handle), num_elements),) + _shapes.read_shape(input_handle, element_shape))
        result = kernels.tensor_list_stack(input_handle, element_shape, element_dtype, num_elements)
        if recording:
            record("tensor_list_stack", (input_handle,), result, input_handle, element_shape, element_dtype, num_elements)
        return result
    except Violation as violation:
        match violation.args:
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Tried to stack list which only contains uninitialized tensors and has a non-fully-defined element_shape: {}",
                    sizes,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListStack", error) from None


def TensorListGather(
    input_handle: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Stacks the elements at some indices, which may repeat. Unset ones read as zeros, and borrow
    a shape only from the others gathered.

    Parameters
    ----------
    input_handle : TensorList
    indices : array_like of int32
    element_shape : array_like of int32
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    values : Tensor
        The dtype is `element_dtype`. The shape is `(len(indices), *item_shape)`, where
        `item_shape` is the shape of one element of `input_handle`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {element_shape} vs.
          {input_handle.element_shape}``
        - ``Expected indices to be a vector, but received shape: {indices.shape}``
        - ``Trying to gather element {indices.min()} in a list with {len(input_handle)}
          elements.``
        - ``Trying to gather element {indices.max()} in a list with {len(input_handle)}
          elements.``
        - ``Tried to gather 0-elements from a list with non-fully-defined shape:
          {merge(input_handle.element_shape, element_shape)}``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``Tried to gather uninitialized tensors from a list with non-fully-defined
          element_shape: {sizes}``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 0.0, 3.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> values = mk.raw_ops.TensorListGather(
    ...     input_handle=output_handle,
    ...     indices=mk.constant([0, 2, 0], mk.int32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> values.numpy().tolist()
    [1.0, 3.0, 1.0]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListGather as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        indices = convert(indices, dtypes.int32, "indices")
        if not (indices.dtype == dtypes.int32):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListGather as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, indices.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        if not (element_shape.dtype == dtypes.int32):  # element_shape_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListGather as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, element_shape.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), input_handle.element_shape):  # shapes_merge
            raise errors.InvalidArgumentError(message(
                "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                _shapes.as_shape(element_shape), input_handle.element_shape,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected indices to be a vector, but received shape: {}",
                indices.shape,
            ))
        if not (_shapes.smallest(indices) >= 0):  # indices_not_negative
            raise errors.InvalidArgumentError(message(
                "Trying to gather element {} in a list with {} elements.",
                _shapes.smallest(indices), _shapes.count(input_handle),
            ))
        if not (_shapes.largest(indices) < _shapes.count(input_handle)):  # indices_in_range
            raise errors.InvalidArgumentError(message(
                "Trying to gather element {} in a list with {} elements.",
                _shapes.largest(indices), _shapes.count(input_handle),
            ))
        if not (_shapes.dim(indices, 0) > 0 or _shapes.is_fully_known(_shapes.merge(input_handle.element_shape, _shapes.as_shape(element_shape)))):  # empty_shape_is_known
            raise errors.InvalidArgumentError(message(
                "Tried to gather 0-elements from a list with non-fully-defined shape: {}",
                _shapes.merge(input_handle.element_shape, _shapes.as_shape(element_shape)),
            ))
        if inferring and is_inferring():
            return infer(element_dtype, (_shapes.dim(indices, 0),) + _shapes.read_shape(input_handle, element_shape))
        result = kernels.tensor_list_gather(input_handle, indices, element_shape, element_dtype)
        if recording:
            record("tensor_list_gather", (input_handle,), result, input_handle, indices, element_shape, element_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Tried to gather uninitialized tensors from a list with non-fully-defined element_shape: {}",
                    sizes,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListGather", error) from None


def TensorListScatter(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Makes a list with row i of a tensor at `indices[i]`, just long enough for that. The last
    duplicate wins, and the gaps are unset.

    Parameters
    ----------
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    indices : array_like of int32
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``Tensor must be at least a vector, but saw shape: {tensor.shape}``
        - ``Specified a list with shape {element_shape} from a tensor with shape
          {tensor.shape[1:]}``
        - ``Expected indices to be a vector, but received shape: {indices.shape}``
        - ``Invalid number of rows in input tensor. Expected: {len(indices)} Actual:
          {len(tensor)}``
        - ``Indices in TensorListScatter must all be non-negative.``
        - ``A list may have at most 2147483647 elements, got index {indices.max()}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListScatter(
    ...     tensor=mk.constant([0.0, 2.0, 3.0], mk.float32),
    ...     indices=mk.constant([2, 0, 2], mk.int32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [2.0, 0.0, 3.0]
    """
    try:
        tensor = convert(tensor, None, "tensor")
        element_dtype = tensor.dtype
        indices = convert(indices, dtypes.int32, "indices")
        if not (indices.dtype == dtypes.int32):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListScatter as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, indices.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Tensor must be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), _shapes.tail(tensor.shape)):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "Specified a list with shape {} from a tensor with shape {}",
                _shapes.as_shape(element_shape), _shapes.tail(tensor.shape),
            ))
        if not (_shapes.rank(indices) == 1):  # indices_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected indices to be a vector, but received shape: {}",
                indices.shape,
            ))
        if not (_shapes.dim(indices, 0) == _shapes.dim(tensor, 0)):  # one_index_per_row
            raise errors.InvalidArgumentError(message(
                "Invalid number of rows in input tensor. Expected: {} Actual: {}",
                _shapes.dim(indices, 0), _shapes.dim(tensor, 0),
            ))
        if not (_shapes.smallest(indices) >= 0):  # indices_not_negative
            raise errors.InvalidArgumentError("Indices in TensorListScatter must all be non-negative.")
        if not (_shapes.largest(indices) < 2147483647):  # length_fits
            raise errors.InvalidArgumentError(message(
                "A list may have at most {} elements, got index {}",
                2147483647, _shapes.largest(indices),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=-1, count=_shapes.largest(indices) + 1, contents=_shapes.tail(tensor.shape)))
        result = kernels.tensor_list_scatter(tensor, indices, element_shape)
        if recording:
            record("tensor_list_scatter", (tensor,), result, tensor, indices, element_shape)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListScatter", error) from None


def TensorListScatterV2(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    num_elements: TensorLike,
    name: str | None = None,
) -> TensorList:
    """As TensorListScatter, into a list of `num_elements` unless that is -1.

    Parameters
    ----------
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    indices : array_like of int32
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    num_elements : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``Tensor must be at least a vector, but saw shape: {tensor.shape}``
        - ``Specified a list with shape {element_shape} from a tensor with shape
          {tensor.shape[1:]}``
        - ``Expected indices to be a vector, but received shape: {indices.shape}``
        - ``Invalid number of rows in input tensor. Expected: {len(indices)} Actual:
          {len(tensor)}``
        - ``Indices in TensorListScatter must all be non-negative.``
        - ``A list may have at most 2147483647 elements, got index {indices.max()}``
        - ``num_elements must be a scalar``
        - ``TensorListScatter expects num_elements >= -1, found: {num_elements}``
        - ``TensorListScatter: Trying to scatter at index {indices.max()} in list with size
          {num_elements}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListScatterV2(
    ...     tensor=mk.constant([0.0, 2.0, 3.0], mk.float32),
    ...     indices=mk.constant([2, 0, 2], mk.int32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     num_elements=mk.constant(4, mk.int32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [2.0, 0.0, 3.0, 0.0]
    """
    try:
        tensor = convert(tensor, None, "tensor")
        element_dtype = tensor.dtype
        indices = convert(indices, dtypes.int32, "indices")
        if not (indices.dtype == dtypes.int32):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListScatterV2 as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, indices.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        num_elements = convert(num_elements, dtypes.int32, "num_elements")
        if not (num_elements.dtype == dtypes.int32):  # num_elements_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListScatterV2 as input #3(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, num_elements.dtype,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Tensor must be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not _shapes.compatible(_shapes.as_shape(element_shape), _shapes.tail(tensor.shape)):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "Specified a list with shape {} from a tensor with shape {}",
                _shapes.as_shape(element_shape), _shapes.tail(tensor.shape),
            ))
        if not (_shapes.rank(indices) == 1):  # indices_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected indices to be a vector, but received shape: {}",
                indices.shape,
            ))
        if not (_shapes.dim(indices, 0) == _shapes.dim(tensor, 0)):  # one_index_per_row
            raise errors.InvalidArgumentError(message(
                "Invalid number of rows in input tensor. Expected: {} Actual: {}",
                _shapes.dim(indices, 0), _shapes.dim(tensor, 0),
            ))
        if not (_shapes.smallest(indices) >= 0):  # indices_not_negative
            raise errors.InvalidArgumentError("Indices in TensorListScatter must all be non-negative.")
        if not (_shapes.largest(indices) < 2147483647):  # length_fits
            raise errors.InvalidArgumentError(message(
                "A list may have at most {} elements, got index {}",
                2147483647, _shapes.largest(indices),
            ))
        if not (num_elements.shape == ()):  # count_is_scalar
            raise errors.InvalidArgumentError("num_elements must be a scalar")
        if not (_shapes.scalar(num_elements) >= -1):  # count_range
            raise errors.InvalidArgumentError(message(
                "TensorListScatter expects num_elements >= -1, found: {}",
                _shapes.scalar(num_elements),
            ))
        if not (_shapes.scalar(num_elements) == -1 or _shapes.largest(indices) < _shapes.scalar(num_elements)):  # indices_in_range
            raise errors.InvalidArgumentError(message(
                "TensorListScatter: Trying to scatter at index {} in list with size {}",
                _shapes.largest(indices), _shapes.scalar(num_elements),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=-1, count=_shapes.choose(_shapes.scalar(num_elements) == -1, _shapes.largest(indices) + 1, _shapes.scalar(num_elements)), contents=_shapes.tail(tensor.shape)))
        result = kernels.tensor_list_scatter_v2(tensor, indices, element_shape, num_elements)
        if recording:
            record("tensor_list_scatter_v2", (tensor,), result, tensor, indices, element_shape, num_elements)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListScatterV2", error) from None


def TensorListScatterIntoExistingList(
    input_handle: TensorLike,
    tensor: TensorLike,
    indices: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Gives the list with row i of a tensor at `indices[i]`, grown by unset elements if need be.
    The last duplicate wins.

    Parameters
    ----------
    input_handle : TensorList
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    indices : array_like of int32
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; input tensor type: {element_dtype} list element_type:
          {input_handle.element_dtype}``
        - ``Tensor must be at least a vector, but saw shape: {tensor.shape}``
        - ``Tried to scatter rows of shape {tensor.shape[1:]} into a list with element shape
          {input_handle.element_shape}``
        - ``Expected indices to be a vector, but received shape: {indices.shape}``
        - ``Expected len(indices) == tensor.shape[0], but saw: {len(indices)} vs.
          {len(tensor)}``
        - ``Indices in TensorListScatterIntoExistingList must all be non-negative; got
          {indices.min()}``
        - ``TensorListScatterIntoExistingList: index {indices.max()} is beyond the list's
          max_num_elements {capacity(input_handle)}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 2.0, 3.0, 4.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> output_handle_2 = mk.raw_ops.TensorListScatterIntoExistingList(
    ...     input_handle=output_handle,
    ...     tensor=mk.constant([7.0, 0.0, 9.0], mk.float32),
    ...     indices=mk.constant([3, 1, 0], mk.int32),
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output_handle_2,
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [9.0, 0.0, 3.0, 7.0]
    """
    try:
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListScatterIntoExistingList as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        tensor = convert(tensor, _shapes.element_dtype(input_handle), "tensor")
        element_dtype = tensor.dtype
        indices = convert(indices, dtypes.int32, "indices")
        if not (indices.dtype == dtypes.int32):  # indices_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListScatterIntoExistingList as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int32, indices.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; input tensor type: {} list element_type: {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Tensor must be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not _shapes.compatible(input_handle.element_shape, _shapes.tail(tensor.shape)):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "Tried to scatter rows of shape {} into a list with element shape {}",
                _shapes.tail(tensor.shape), input_handle.element_shape,
            ))
        if not (_shapes.rank(indices) == 1):  # indices_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected indices to be a vector, but received shape: {}",
                indices.shape,
            ))
        if not (_shapes.dim(indices, 0) == _shapes.dim(tensor, 0)):  # one_index_per_row
            raise errors.InvalidArgumentError(message(
                "Expected len(indices) == tensor.shape[0], but saw: {} vs. {}",
                _shapes.dim(indices, 0), _shapes.dim(tensor, 0),
            ))
        if not (_shapes.smallest(indices) >= 0):  # indices_not_negative
            raise errors.InvalidArgumentError(message(
                "Indices in TensorListScatterIntoExistingList must all be non-negative; got {}",
                _shapes.smallest(indices),
            ))
        if not (_shapes.largest(indices) < _shapes.capacity(input_handle)):  # within_limit
            raise errors.InvalidArgumentError(message(
                "TensorListScatterIntoExistingList: index {} is beyond the list's max_num_elements {}",
                _shapes.largest(indices), _shapes.capacity(input_handle),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), input_handle, count=_shapes.choose(_shapes.largest(indices) < _shapes.count(input_handle), _shapes.count(input_handle), _shapes.largest(indices) + 1), contents=_shapes.join(_shapes.contents(input_handle), _shapes.tail(tensor.shape))))
        result = kernels.tensor_list_scatter_into_existing_list(input_handle, tensor, indices)
        if recording:
            record("tensor_list_scatter_into_existing_list", (input_handle, tensor), result, input_handle, tensor, indices)
        return result
    except MemoryError as error:
        raise out_of_memory("running TensorListScatterIntoExistingList", error) from None


def TensorListSplit(
    tensor: TensorLike,
    element_shape: TensorLike,
    lengths: TensorLike,
    name: str | None = None,
) -> TensorList:
    """Makes a list by cutting a tensor into runs of rows, of the given lengths.

    Parameters
    ----------
    tensor : array_like of element_dtype
        element_dtype is one of float32, float64, float16, bfloat16, int8, int16, int32, int64,
        uint8, uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    lengths : array_like of int64
    name : str, optional
        Ignored.

    Returns
    -------
    output_handle : TensorList

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``Tensor must be at least a vector, but saw shape: {tensor.shape}``
        - ``TensorListSplit requires element_shape to be at least of rank 1, but saw: []``
        - ``tensor shape {tensor.shape} is not compatible with element_shape {element_shape}``
        - ``Expected lengths to be a vector, received shape: {lengths.shape}``
        - ``Invalid value in lengths: {lengths.min()}``
        - ``Attempting to slice [{total_within(lengths, len(tensor))}, {total_beyond(lengths,
          len(tensor))}] from tensor with length {len(tensor)}``
        - ``Unused values in tensor. Length of tensor: {len(tensor)} Values used:
          {lengths.sum()}``
        - ``A piece of length {piece} is not compatible with element_shape {element_shape}``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListSplit(
    ...     tensor=mk.constant([1.0, 0.0, 3.0], mk.float32),
    ...     element_shape=mk.constant([-1], mk.int32),
    ...     lengths=mk.constant([1, 1, 1], mk.int64),
    ... )
    >>> item = mk.raw_ops.TensorListGetItem(
    ...     input_handle=output_handle,
    ...     index=mk.constant(2, mk.int32),
    ...     element_shape=mk.constant([1], mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> item.numpy().tolist()
    [3.0]
    """
    try:
        tensor = convert(tensor, None, "tensor")
        element_dtype = tensor.dtype
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        lengths = convert(lengths, dtypes.int64, "lengths")
        if not (lengths.dtype == dtypes.int64):  # lengths_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListSplit as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, lengths.dtype,
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (_shapes.rank(tensor) >= 1):  # has_rows
            raise errors.InvalidArgumentError(message(
                "Tensor must be at least a vector, but saw shape: {}",
                tensor.shape,
            ))
        if not (_shapes.as_shape(element_shape) != ()):  # pieces_have_rows
            raise errors.InvalidArgumentError("TensorListSplit requires element_shape to be at least of rank 1, but saw: []")
        if not _shapes.compatible(_shapes.tail(_shapes.as_shape(element_shape)), _shapes.tail(tensor.shape)):  # rows_fit
            raise errors.InvalidArgumentError(message(
                "tensor shape {} is not compatible with element_shape {}",
                tensor.shape, _shapes.as_shape(element_shape),
            ))
        if not (_shapes.rank(lengths) == 1):  # lengths_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected lengths to be a vector, received shape: {}",
                lengths.shape,
            ))
        if not (_shapes.smallest(lengths) >= 0):  # lengths_not_negative
            raise errors.InvalidArgumentError(message(
                "Invalid value in lengths: {}",
                _shapes.smallest(lengths),
            ))
        if not (_shapes.total(lengths) <= _shapes.dim(tensor, 0)):  # enough_rows
            raise errors.InvalidArgumentError(message(
                "Attempting to slice [{}, {}] from tensor with length {}",
                _shapes.total_within(lengths, _shapes.dim(tensor, 0)), _shapes.total_beyond(lengths, _shapes.dim(tensor, 0)), _shapes.dim(tensor, 0),
            ))
        if not (_shapes.total(lengths) >= _shapes.dim(tensor, 0)):  # all_rows_used
            raise errors.InvalidArgumentError(message(
                "Unused values in tensor. Length of tensor: {} Values used: {}",
                _shapes.dim(tensor, 0), _shapes.total(lengths),
            ))
        if inferring and is_inferring():
            return cast(TensorList, infer(dtypes.variant, (), container_kind='list', element_dtype=element_dtype, element_shape=_shapes.as_shape(element_shape), capacity=-1, count=_shapes.dim(lengths, 0), contents=(_shapes.choose(_shapes.smallest(lengths) == _shapes.largest(lengths), _shapes.smallest(lengths), _shapes.UNKNOWN),) + _shapes.tail(tensor.shape)))
        result = kernels.tensor_list_split(tensor, element_shape, lengths)
        if recording:
            record("tensor_list_split", (tensor,), result, tensor, element_shape, lengths)
        return result
    except Violation as violation:
        match violation.args:
            case ["pieces_fit", piece]:
                raise errors.InvalidArgumentError(message(
                    "A piece of length {} is not compatible with element_shape {}",
                    piece, _shapes.as_shape(element_shape),
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListSplit", error) from None


class TensorListConcatOutput(NamedTuple):
    tensor: Tensor
    lengths: Tensor


def TensorListConcat(
    input_handle: TensorLike,
    element_dtype: dtypes.DTypeLike,
    element_shape: attrs.ShapeLike | None = None,
    name: str | None = None,
) -> TensorListConcatOutput:
    """Joins the elements along their first axis, and gives each one's length there. An unset
    element reads as zeros, with the length that the element shapes give, or else the one that
    all set elements share.

    Parameters
    ----------
    input_handle : TensorList
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    element_shape : shape, default None
    name : str, optional
        Ignored.

    Returns
    -------
    tensor : Tensor
        The dtype is `element_dtype`. The shape is `(?, *item_shape[1:])`, where `?` depends on
        the data and `item_shape` is the shape of one element of the list.
    lengths : Tensor
        The dtype is `int64`. The shape is `(len(input_handle),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Concat requires elements to be at least vectors, found scalars instead.``
        - ``Concat saw a scalar shape at index {position} but requires at least vectors.``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``All except the first dimension must be fully defined when concating an empty tensor
          list. element_shape: {sizes}``
        - ``Trying to concat list with only uninitialized tensors but
          element_shape_except_first_dim is not fully defined: {sizes}``
        - ``List contains uninitialized tensor at index {position} but leading_dims has only
          {given} elements.``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[1.0], [0.0]], mk.float32),
    ...     element_shape=mk.constant([-1], mk.int32),
    ... )
    >>> tensor, lengths = mk.raw_ops.TensorListConcat(
    ...     input_handle=output_handle,
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0]
    >>> lengths.numpy().tolist()
    [1, 1]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        element_shape = attrs.read_shape(element_shape, "element_shape")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListConcat as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (element_shape != () and input_handle.element_shape != ()):  # elements_have_rows
            raise errors.InvalidArgumentError("Concat requires elements to be at least vectors, found scalars instead.")
        if inferring and is_inferring():
            return TensorListConcatOutput(
                infer(element_dtype, (_shapes.UNKNOWN,) + _shapes.settled(_shapes.tail(input_handle.element_shape), _shapes.tail(element_shape), _shapes.tail(_shapes.contents(input_handle)))),
                infer(dtypes.int64, (_shapes.count(input_handle),)),
            )
        result = TensorListConcatOutput(*kernels.tensor_list_concat(input_handle, element_dtype, element_shape))
        if recording:
            record("tensor_list_concat", (input_handle,), result, input_handle, element_dtype, element_shape)
        return result
    except Violation as violation:
        match violation.args:
            case ["no_scalar_element", position]:
                raise errors.InvalidArgumentError(message(
                    "Concat saw a scalar shape at index {} but requires at least vectors.",
                    position,
                )) from None
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["empty_shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "All except the first dimension must be fully defined when concating an empty tensor list. element_shape: {}",
                    sizes,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Trying to concat list with only uninitialized tensors but element_shape_except_first_dim is not fully defined: {}",
                    sizes,
                )) from None
            case ["length_is_known", position, given]:
                raise errors.InvalidArgumentError(message(
                    "List contains uninitialized tensor at index {} but leading_dims has only {} elements.",
                    position, given,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListConcat", error) from None


class TensorListConcatV2Output(NamedTuple):
    tensor: Tensor
    lengths: Tensor


def TensorListConcatV2(
    input_handle: TensorLike,
    element_shape: TensorLike,
    leading_dims: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorListConcatV2Output:
    """As TensorListConcat, but a first size in `element_shape` must fit the list and its set
    elements. Where the element shapes do not give the length of unset element i,
    `leading_dims[i]` does, if there is one.

    Parameters
    ----------
    input_handle : TensorList
    element_shape : array_like of shape_type
        shape_type is one of int32, int64.
    leading_dims : array_like of int64
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    tensor : Tensor
        The dtype is `element_dtype`. The shape is `(?, *item_shape[1:])`, where `?` depends on
        the data and `item_shape` is the shape of one element of the list.
    lengths : Tensor
        The dtype is `int64`. The shape is `(len(input_handle),)`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Input list must be a scalar saw: {input_handle.shape}``
        - ``Input handle is not a list. Saw: a {container_kind(input_handle)}``
        - ``Invalid data types; op elements {element_dtype} but list elements
          {input_handle.element_dtype}``
        - ``Shape must be at most rank 1 but is rank {element_shape.ndim}``
        - ``The only valid scalar shape tensor is the fully unknown shape specified as -1.``
        - ``Dimension {element_shape.min()} must be >= -1``
        - ``An element may have at most 63 dimensions, got {len(element_shape)}``
        - ``Concat requires elements to be at least vectors, found scalars instead.``
        - ``PartialTensorShape: Incompatible shapes during merge: {element_shape} vs.
          {input_handle.element_shape}``
        - ``Expected leading_dims to be a vector, but received shape: {leading_dims.shape}``
        - ``Invalid value in leading_dims: {leading_dims.min()}``
        - ``First entry of element_shape input does not match the first dim of list element at
          index: {position} Expected: {asked} Actual: {found}``
        - ``Concat saw a scalar shape at index {position} but requires at least vectors.``
        - ``PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}``
        - ``All except the first dimension must be fully defined when concating an empty tensor
          list. element_shape: {sizes}``
        - ``Trying to concat list with only uninitialized tensors but
          element_shape_except_first_dim is not fully defined: {sizes}``
        - ``List contains uninitialized tensor at index {position} but leading_dims has only
          {given} elements.``
        - ``Trying to read an uninitialized tensor of dtype {element_dtype}, which has no
          zeros``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([[1.0], [0.0]], mk.float32),
    ...     element_shape=mk.constant([-1], mk.int32),
    ... )
    >>> tensor, lengths = mk.raw_ops.TensorListConcatV2(
    ...     input_handle=output_handle,
    ...     element_shape=mk.constant(-1, mk.int32),
    ...     leading_dims=mk.constant([9, 9], mk.int64),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0]
    >>> lengths.numpy().tolist()
    [1, 1]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        input_handle = convert(input_handle, dtypes.variant, "input_handle")
        if not (input_handle.dtype == dtypes.variant):  # input_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListConcatV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_handle.dtype,
            ))
        element_shape = convert(element_shape, dtypes.int32, "element_shape")
        shape_type = element_shape.dtype
        if shape_type not in dtype_sets.shape_size:  # shape_type_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'shape_type' of {} is not in the list of allowed values: int32, int64",
                shape_type,
            ))
        leading_dims = convert(leading_dims, dtypes.int64, "leading_dims")
        if not (leading_dims.dtype == dtypes.int64):  # leading_dims_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListConcatV2 as input #2(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.int64, leading_dims.dtype,
            ))
        if not (input_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Input list must be a scalar saw: {}",
                input_handle.shape,
            ))
        if not (input_handle._kind == 'list'):  # is_list
            raise errors.InvalidArgumentError(message(
                "Input handle is not a list. Saw: a {}",
                input_handle._kind,
            ))
        if not (element_dtype == _shapes.element_dtype(input_handle)):  # same_dtype
            raise errors.InvalidArgumentError(message(
                "Invalid data types; op elements {} but list elements {}",
                element_dtype, _shapes.element_dtype(input_handle),
            ))
        if not (_shapes.rank(element_shape) <= 1):  # element_shape_rank
            raise errors.InvalidArgumentError(message(
                "Shape must be at most rank 1 but is rank {}",
                _shapes.rank(element_shape),
            ))
        if not (_shapes.rank(element_shape) == 1 or _shapes.scalar(element_shape) == -1):  # scalar_element_shape
            raise errors.InvalidArgumentError("The only valid scalar shape tensor is the fully unknown shape specified as -1.")
        if not (_shapes.smallest(element_shape) >= -1):  # element_sizes
            raise errors.InvalidArgumentError(message(
                "Dimension {} must be >= -1",
                _shapes.smallest(element_shape),
            ))
        if not (_shapes.dim(element_shape, 0) <= 63):  # element_rank
            raise errors.InvalidArgumentError(message(
                "An element may have at most {} dimensions, got {}",
                63, _shapes.dim(element_shape, 0),
            ))
        if not (_shapes.as_shape(element_shape) != () and input_handle.element_shape != ()):  # elements_have_rows
            raise errors.InvalidArgumentError("Concat requires elements to be at least vectors, found scalars instead.")
        if not _shapes.compatible(_shapes.as_shape(element_shape), input_handle.element_shape):  # shapes_merge
            raise errors.InvalidArgumentError(message(
                "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                _shapes.as_shape(element_shape), input_handle.element_shape,
            ))
        if not (_shapes.rank(leading_dims) == 1):  # leading_dims_are_vector
            raise errors.InvalidArgumentError(message(
                "Expected leading_dims to be a vector, but received shape: {}",
                leading_dims.shape,
            ))
        if not (_shapes.smallest(leading_dims) >= 0):  # leading_dims_not_negative
            raise errors.InvalidArgumentError(message(
                "Invalid value in leading_dims: {}",
                _shapes.smallest(leading_dims),
            ))
        if inferring and is_inferring():
            return TensorListConcatV2Output(
                infer(element_dtype, (_shapes.UNKNOWN,) + _shapes.settled(_shapes.tail(input_handle.element_shape), _shapes.tail(_shapes.as_shape(element_shape)), _shapes.tail(_shapes.contents(input_handle)))),
                infer(dtypes.int64, (_shapes.count(input_handle),)),
            )
        result = TensorListConcatV2Output(*kernels.tensor_list_concat_v2(input_handle, element_shape, leading_dims, element_dtype))
        if recording:
            record("tensor_list_concat_v2", (input_handle,), result, input_handle, element_shape, leading_dims, element_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["lengths_fit", position, asked, found]:
                raise errors.InvalidArgumentError(message(
                    "First entry of element_shape input does not match the first dim of list element at index: {} Expected: {} Actual: {}",
                    position, asked, found,
                )) from None
            case ["no_scalar_element", position]:
                raise errors.InvalidArgumentError(message(
                    "Concat saw a scalar shape at index {} but requires at least vectors.",
                    position,
                )) from None
            case ["elements_merge", so_far, found]:
                raise errors.InvalidArgumentError(message(
                    "PartialTensorShape: Incompatible shapes during merge: {} vs. {}",
                    so_far, found,
                )) from None
            case ["empty_shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "All except the first dimension must be fully defined when concating an empty tensor list. element_shape: {}",
                    sizes,
                )) from None
            case ["shape_is_known", sizes]:
                raise errors.InvalidArgumentError(message(
                    "Trying to concat list with only uninitialized tensors but element_shape_except_first_dim is not fully defined: {}",
                    sizes,
                )) from None
            case ["length_is_known", position, given]:
                raise errors.InvalidArgumentError(message(
                    "List contains uninitialized tensor at index {} but leading_dims has only {} elements.",
                    position, given,
                )) from None
            case ["has_zeros"]:
                raise errors.InvalidArgumentError(message(
                    "Trying to read an uninitialized tensor of dtype {}, which has no zeros",
                    element_dtype,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListConcatV2", error) from None


def TensorListConcatLists(
    input_a: TensorLike,
    input_b: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor:
    """Gives each list of `input_a` followed by the matching list of `input_b`. The result keeps
    the first one's `max_num_elements`.

    Parameters
    ----------
    input_a : array_like of variant
    input_b : array_like of variant
    element_dtype : dtype
        Must be one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string, variant, resource.
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `variant`. The shape is `input_a.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Incompatible input TensorList tensor shapes: {input_a.shape} vs. {input_b.shape}``
        - ``input_{side} is not a TensorList at index {position}.  Saw: a {kind}``
        - ``input_{side}[{position}].dtype != element_dtype.  Saw: {stored} vs.
          {element_dtype}``
        - ``input_a and input_b TensorList element shapes are not identical at index {position}.
          Saw {first} vs. {second}``
        - ``Trying to concat to {total} elements, at index {position}, a list with
          max_num_elements {limit}.``

    Examples
    --------
    >>> output_handle = mk.raw_ops.TensorListFromTensor(
    ...     tensor=mk.constant([1.0, 0.0], mk.float32),
    ...     element_shape=mk.constant(np.empty((0,)), mk.int32),
    ... )
    >>> output = mk.raw_ops.TensorListConcatLists(
    ...     input_a=output_handle,
    ...     input_b=output_handle,
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor = mk.raw_ops.TensorListStack(
    ...     input_handle=output,
    ...     element_shape=mk.constant(-1, mk.int32),
    ...     element_dtype=mk.float32,
    ... )
    >>> tensor.numpy().tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    try:
        element_dtype = attrs.read_dtype(element_dtype, "element_dtype")
        input_a = convert(input_a, dtypes.variant, "input_a")
        if not (input_a.dtype == dtypes.variant):  # input_a_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListConcatLists as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_a.dtype,
            ))
        input_b = convert(input_b, dtypes.variant, "input_b")
        if not (input_b.dtype == dtypes.variant):  # input_b_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute TensorListConcatLists as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.variant, input_b.dtype,
            ))
        if not (input_a.shape == input_b.shape):  # same_shape
            raise errors.InvalidArgumentError(message(
                "Incompatible input TensorList tensor shapes: {} vs. {}",
                input_a.shape, input_b.shape,
            ))
        if inferring and is_inferring():
            return infer(dtypes.variant, _shapes.first_known(input_a.shape, input_b.shape), input_a, count=_shapes.choose(input_a.shape == (), _shapes.count(input_a) + _shapes.count(input_b), _shapes.UNKNOWN), contents=_shapes.choose(input_a.shape == (), _shapes.join(_shapes.contents(input_a), _shapes.contents(input_b)), _shapes.UNKNOWN))
        result = kernels.tensor_list_concat_lists(input_a, input_b, element_dtype)
        if recording:
            record("tensor_list_concat_lists", (input_a, input_b), result, input_a, input_b, element_dtype)
        return result
    except Violation as violation:
        match violation.args:
            case ["is_list", side, position, kind]:
                raise errors.InvalidArgumentError(message(
                    "input_{} is not a TensorList at index {}.  Saw: a {}",
                    side, position, kind,
                )) from None
            case ["same_dtype", side, position, stored]:
                raise errors.InvalidArgumentError(message(
                    "input_{}[{}].dtype != element_dtype.  Saw: {} vs. {}",
                    side, position, stored, element_dtype,
                )) from None
            case ["same_element_shape", position, first, second]:
                raise errors.InvalidArgumentError(message(
                    "input_a and input_b TensorList element shapes are not identical at index {}.  Saw {} vs. {}",
                    position, first, second,
                )) from None
            case ["within_limit", position, total, limit]:
                raise errors.InvalidArgumentError(message(
                    "Trying to concat to {} elements, at index {}, a list with max_num_elements {}.",
                    total, position, limit,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running TensorListConcatLists", error) from None
