"""The functions that move a sparse tensor's entries, with the signatures of `tf.sparse`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, as_integers, convert
from mapkit._native.tensor import Tensor, adopt
from mapkit._shapes import UNKNOWN
from mapkit._tensor.inference import infer, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.sparse._coo import SparseTensor, check_sparse, parts_of


@translates_memory_errors
def to_dense(
    sp_input: SparseTensor,
    default_value: TensorLike | None = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """Convert to a dense tensor, by TensorFlow's rules.

    The method `SparseTensor.to_dense` takes entries in any order instead, and sums repeats.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to convert.
    default_value : scalar, optional
        The value where there is no entry. By default 0, False or b"".
    validate_indices : bool, default True
        Whether to require row-major order without repeats. If not, a repeat's last value is kept.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor
        A tensor of the same shape and dtype.

    Raises
    ------
    InvalidArgumentError
        If the entries are out of order or repeated, or the default is not a scalar of their dtype.
    ResourceExhaustedError
        If the dense tensor is too large to allocate.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.to_dense(sp, default_value=-1).numpy().tolist()
    [[1, -1, -1], [-1, -1, 2]]
    """
    indices, values, shape = parts_of(sp_input)
    if default_value is None:
        default_value = np.zeros((), values.dtype) if isinstance(values.dtype, np.dtype) else b""
    return raw_ops.SparseToDense(indices, shape, values, default_value, validate_indices)


@translates_memory_errors
def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """Make a sparse tensor of the elements that are not 0, False or empty.

    Parameters
    ----------
    tensor : array_like
        Numbers, bools or strings. Gradients flow to the elements that are kept.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        Its entries are in row-major order.

    Raises
    ------
    InvalidArgumentError
        If `tensor` does not convert to a tensor of such elements.

    Examples
    --------
    >>> mk.sparse.from_dense([[0, 5], [7, 0]]).indices.numpy().tolist()
    [[0, 1], [1, 0]]
    """
    dense = convert(tensor, None, "tensor")
    if dense.dtype in (dtypes.variant, dtypes.resource):
        raise InvalidArgumentError(f"A SparseTensor cannot hold elements of {dense.dtype}")
    if is_inferring():
        rank, is_known = shapes.rank(dense), dense.shape is not UNKNOWN
        is_known = is_known and all(size is not UNKNOWN for size in dense.shape)
        shape = np.array(dense.shape, np.int64) if is_known else infer(dtypes.int64, [rank])
        entries = infer(dtypes.int64, [UNKNOWN, rank]), infer(dense.dtype, [UNKNOWN])
        return SparseTensor(*entries, shape)
    is_kept = np.asarray(dense._array != (b"" if dense.dtype is dtypes.string else 0))
    indices, shape = (
        np.argwhere(is_kept).astype(np.int64, order="C"),
        np.array(dense.shape, np.int64),
    )
    return SparseTensor._unchecked(adopt(indices), dense[is_kept], adopt(shape), dense.ndim > 0)


@translates_memory_errors
def reorder(sp_input: SparseTensor, name: str | None = None) -> SparseTensor:
    """Sort the entries into row-major order. Repeats keep the order that they have.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to sort.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        The same entries, sorted.

    Raises
    ------
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[2], [0]], ["b", "a"], [3])
    >>> mk.sparse.reorder(sp).values.numpy().tolist()
    [b'a', b'b']
    """
    entries = raw_ops.SparseReorder(*parts_of(sp_input))
    return SparseTensor._unchecked(*entries, sp_input.dense_shape)


@translates_memory_errors
def reshape(sp_input: SparseTensor, shape: TensorLike, name: str | None = None) -> SparseTensor:
    """Give the tensor another shape of the same size. The entries keep their order.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to reshape.
    shape : array_like of int
        The new sizes. One may be -1, to be worked out from the others.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        The same values, each at the same position of the flattened tensor.

    Raises
    ------
    InvalidArgumentError
        If the two shapes differ in size, or that size is 2**63 or more.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.reshape(sp, [-1]).to_dense().numpy().tolist()
    [1, 0, 0, 0, 0, 2]
    """
    indices, values, sizes = parts_of(sp_input)
    indices, sizes = raw_ops.SparseReshape(indices, sizes, as_integers(shape, dtypes.int64))
    return SparseTensor._unchecked(indices, values, sizes)


@translates_memory_errors
def transpose(
    sp_input: SparseTensor, perm: TensorLike | None = None, name: str | None = None
) -> SparseTensor:
    """Permute the axes.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to transpose.
    perm : array_like of int, optional
        The new order of the axes. By default they are reversed.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        Its entries are in row-major order.

    Raises
    ------
    InvalidArgumentError
        If `perm` does not name each axis once.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.transpose(sp).to_dense().numpy().tolist()
    [[1, 0], [0, 0], [0, 2]]
    """
    check_sparse(sp_input)
    if sp_input.shape is None:  # an unknown rank under eval_shape: there are no sizes to permute
        return reorder(sp_input)
    rank = len(sp_input.shape)
    perm = np.arange(rank)[::-1] if perm is None else as_integers(perm, dtypes.int64)
    given = convert(perm, dtypes.int64, "perm")
    axes = given._array.tolist()
    is_vector = given.dtype == dtypes.int64 and given.shape == (rank,)
    if not is_vector or sorted(n + rank if n < 0 else n for n in axes) != list(range(rank)):
        raise InvalidArgumentError(f"perm must name each of the {rank} axes once, got {axes}")
    return reorder(permuted(sp_input, axes))


def permuted(sp: SparseTensor, axes: list[int]) -> SparseTensor:
    """The tensor with its axes in this order, and its entries in the order that they had."""
    indices, values, shape = parts_of(sp)
    indices, shape = (
        adopt(each._array.take(axes, axis=-1)) if isinstance(each, Tensor) else each
        for each in (indices, shape)
    )
    return SparseTensor._unchecked(indices, values, shape)


@translates_memory_errors
def concat(
    axis: int,
    sp_inputs: Sequence[SparseTensor],
    expand_nonconcat_dims: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """Join sparse tensors along an axis.

    Parameters
    ----------
    axis : int
        The axis. A negative one counts from the end.
    sp_inputs : list of SparseTensor
        One or more tensors of one rank and dtype.
    expand_nonconcat_dims : bool, default False
        Whether their sizes may differ on the other axes, where the result then has the greatest.
    name : str, optional
        Ignored.

    Returns
    -------
    SparseTensor
        Its entries are in row-major order.

    Raises
    ------
    InvalidArgumentError
        If there is no such axis, or the tensors do not fit each other.
    TypeError
        If `sp_inputs` is not a list of SparseTensors.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.concat(1, [sp, sp[:, 2:]]).to_dense().numpy().tolist()
    [[1, 0, 0, 0], [0, 0, 2, 2]]
    """
    if not isinstance(sp_inputs, SparseTensor | Iterable):
        raise TypeError(
            f"Expected an axis and then a list of SparseTensors, not {type(sp_inputs).__name__}"
        )
    inputs = [sp_inputs] if isinstance(sp_inputs, SparseTensor) else list(sp_inputs)
    if not inputs:
        raise InvalidArgumentError("Expected one or more SparseTensors to join")
    indices, values, sizes = map(list, zip(*map(parts_of, inputs), strict=True))
    if len(inputs) == 1:  # the op needs two inputs, so add one that is empty along the axis
        return concat(axis, [inputs[0], _empty_along(inputs[0], axis)])
    if expand_nonconcat_dims and not is_inferring() and len({each.shape for each in sizes}) == 1:
        given = np.array([each._array for each in sizes])
        sizes = list(np.where(_is_axis(given.shape[1], axis), given, given.max(axis=0)))
    return SparseTensor._unchecked(*raw_ops.SparseConcat(indices, values, sizes, axis))


def _is_axis(rank: int, axis: int) -> Array:
    """A mask that marks `axis`. It is all False for an axis out of range, which the op refuses."""
    return np.array([axis in (each, each - rank) for each in range(rank)], bool)


def _empty_along(sp: SparseTensor, axis: int) -> SparseTensor:
    if is_inferring():
        return SparseTensor(*(infer(x.dtype, UNKNOWN) for x in parts_of(sp)))
    shape = np.where(_is_axis(len(sp.shape), axis), 0, sp.dense_shape._array)
    return SparseTensor._unchecked(sp.indices[:0], sp.values[:0], adopt(shape))


@translates_memory_errors
def split(
    sp_input: SparseTensor, num_split: int, axis: TensorLike, name: str | None = None
) -> list[SparseTensor]:
    """Cut a sparse tensor into pieces along an axis.

    Parameters
    ----------
    sp_input : SparseTensor
        The tensor to cut.
    num_split : int
        The number of pieces. If they cannot be equal, the first ones are longer by one.
    axis : int
        The axis. A negative one counts from the end.
    name : str, optional
        Ignored.

    Returns
    -------
    list of SparseTensor
        Each keeps the order of its entries.

    Raises
    ------
    InvalidArgumentError
        If there is no such axis, or `num_split` is not from 1 to its size, and at most 65,536.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> [piece.shape for piece in mk.sparse.split(sp, 2, axis=1)]
    [(2, 2), (2, 1)]
    """
    pieces = raw_ops.SparseSplit(as_integers(axis, dtypes.int64), *parts_of(sp_input), num_split)
    return [SparseTensor._unchecked(*piece) for piece in zip(*pieces, strict=True)]


@translates_memory_errors
def fill_empty_rows(
    sp_input: SparseTensor, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """Add an entry to each empty row, in its first column.

    Parameters
    ----------
    sp_input : SparseTensor
        A tensor of rank 1 or more.
    default_value : scalar
        The value of the new entries.
    name : str, optional
        Ignored.

    Returns
    -------
    filled : SparseTensor
        The entries, sorted by row and in their old order within a row. If `sp_input` has rows and
        no columns, the result has one column.
    empty_row_indicator : Tensor of bool
        Which rows were empty.

    Raises
    ------
    InvalidArgumentError
        If `sp_input` has rank 0, or the default is not a scalar of its dtype.
    TypeError
        If `sp_input` is not a SparseTensor.

    Examples
    --------
    >>> filled, was_empty = mk.sparse.fill_empty_rows(mk.sparse.from_dense([[0, 5], [0, 0]]), -1)
    >>> filled.to_dense().numpy().tolist(), was_empty.numpy().tolist()
    ([[0, 5], [-1, 0]], [False, True])
    """
    indices, values, is_empty, _ = raw_ops.SparseFillEmptyRows(*parts_of(sp_input), default_value)
    shape = sp_input.dense_shape
    if isinstance(shape, Tensor) and sp_input.shape[0]:  # the new entries must be inside the shape
        shape = adopt(np.maximum(shape._array, 1))
    return SparseTensor._unchecked(indices, values, shape, not is_inferring()), is_empty
