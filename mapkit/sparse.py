"""Sparse tensors in coordinate form, of any rank, differentiable in their values."""

from __future__ import annotations

import builtins
import functools
import operator
from typing import Any, Self

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._autodiff.numpy_rules import shaping
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._native.tensor import Tensor, adopt, retain
from mapkit._tensor.convert import TensorLike, convert
from mapkit._tensor.inference import TensorSpec, infer, is_inferring
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

__all__ = ["SparseTensor", "gather_rows", "slice"]

_VECTOR = TensorSpec([None], dtypes.int64)


def __dir__() -> list[str]:
    return __all__  # Keeps imported names out of dir() and tab completion.


class SparseTensor:
    """An immutable sparse tensor in coordinate (COO) form.

    It has `values[i]` at `indices[i]`, and zeros elsewhere. Entries may come in any order and may
    repeat; slicing is fastest when they are sorted by row. `sp[a:b, c:d]` slices by Python's rules,
    with steps of 1 only.

    Parameters
    ----------
    indices : array_like of int64, shape (n, rank)
        The coordinates of each entry.
    values : array_like, shape (n,)
        The value of each entry.
    dense_shape : array_like of int64, shape (rank,)
        The shape of the tensor.

    Raises
    ------
    InvalidArgumentError
        If the arguments' shapes disagree, or an index is outside `dense_shape`.

    Examples
    --------
    >>> sp = mk.sparse.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> sp[:, 1:].to_dense().numpy().tolist()
    [[0, 0], [0, 2]]
    """

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        self._dense_shape = _private_copy(dense_shape, dtypes.int64, "dense_shape")
        is_known = isinstance(self._dense_shape, Tensor)
        if isinstance(indices, list | tuple) and not indices and is_known:
            # An empty list has shape (0,), but the indices need shape (0, rank).
            indices = np.empty((0, self._dense_shape.size), np.int64)
        self._indices = _private_copy(indices, dtypes.int64, "indices")
        self._values = _private_copy(values, None, "values")
        if is_inferring():
            # Inference does not check bounds, so keep specs and drop any real entries.
            self._indices, self._values = (
                infer(part.dtype, shapes.known(part.shape))
                for part in (self._indices, self._values)
            )
            raw_ops.SparseSlice(self._indices, self._values, self._dense_shape, _VECTOR, _VECTOR)
            self._has_sorted_rows = False
            return
        # An empty window keeps nothing, but the op still checks ranks, counts and bounds.
        nothing = np.zeros(self._dense_shape.shape, np.int64)
        raw_ops.SparseSlice(
            self._indices, self._values._twin(), self._dense_shape, nothing, nothing
        )
        rows = self._indices._array[:, :1]
        self._has_sorted_rows = bool(self.shape and (rows[:-1] <= rows[1:]).all())

    @classmethod
    def _unchecked(
        cls, indices: Tensor, values: Tensor, dense_shape: Tensor, has_sorted_rows: bool
    ) -> Self:
        self = cls.__new__(cls)
        self._indices, self._values, self._dense_shape = indices, values, dense_shape
        self._has_sorted_rows = has_sorted_rows
        return self

    def _with_values(self, values: Any) -> Self:
        """The same entries, with the values that a table gave for them."""
        tensor = _private_copy(values, None, "the table's values")
        if tensor.shape is not None and len(tensor.shape) != 1:
            raise InvalidArgumentError(
                "A sparse tensor holds scalars, unlike this table; look up its .values"
            )
        return self._unchecked(self._indices, tensor, self._dense_shape, self._has_sorted_rows)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """Copy a SciPy sparse array or matrix.

        Parameters
        ----------
        matrix : scipy.sparse.sparray or scipy.sparse.spmatrix
            The matrix, in any format.

        Returns
        -------
        SparseTensor
            A tensor with the same shape and entries.

        Raises
        ------
        TypeError
            If `matrix` is not a SciPy sparse array or matrix.
        """
        import scipy.sparse  # noqa: PLC0415  (optional)

        if not scipy.sparse.issparse(matrix):
            raise TypeError(f"Expected a SciPy sparse array or matrix, not {type(matrix).__name__}")
        entries = matrix.tocoo()
        indices = adopt(np.stack(entries.coords, axis=1, dtype=np.int64))
        return cls(indices, entries.data, entries.shape)

    @property
    def indices(self) -> Tensor:
        """An int64 matrix, with the coordinates of one entry in each row."""
        return self._indices

    @property
    def values(self) -> Tensor:
        """A vector with the value of each entry. This is the tensor for a tape to watch."""
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        """The shape, as an int64 vector."""
        return self._dense_shape

    @property
    def _is_abstract(self) -> bool:
        """Whether it was made from specs, under eval_shape."""
        parts = self._indices, self._values, self._dense_shape
        return not all(isinstance(part, Tensor) for part in parts)

    @property
    def shape(self) -> Any:
        """The shape, as a tuple of ints. Under `eval_shape`, an unknown size or rank is None."""
        if not isinstance(self._dense_shape, Tensor):
            (rank,) = self._dense_shape.shape or (None,)
            rank = (self._indices.shape or (None, None))[1] if rank is None else rank
            return None if rank is None else (None,) * rank
        return tuple(self._dense_shape._array.tolist())

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    def __repr__(self) -> str:
        (entries,) = self._values.shape or (None,)
        return f"SparseTensor(shape={self.shape}, dtype={self.dtype}, entries={entries})"

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .values or .to_dense()")

    def __getitem__(self, index: builtins.slice | tuple[builtins.slice, ...]) -> SparseTensor:
        """Slice by Python's rules. Only slices with a step of 1 are accepted."""
        parts, shape = index if isinstance(index, tuple) else (index,), self.shape
        if shape is not None and len(parts) > len(shape):
            raise IndexError(f"Too many slices for a SparseTensor of shape {shape}: {len(parts)}")
        for part in parts:
            if not isinstance(part, builtins.slice):
                raise TypeError(
                    f"A SparseTensor takes only slices, not {type(part).__name__}; "
                    "pick rows with sp[i:i + 1] or mk.sparse.gather_rows"
                )
            if part.step is not None and operator.index(part.step) != 1:
                raise InvalidArgumentError(f"A SparseTensor takes only steps of 1, not {part.step}")
        if shape is None or None in shape:
            return slice(self, _VECTOR, _VECTOR)
        start, size = np.zeros(len(shape), np.int64), np.array(shape, np.int64)
        for axis, part in enumerate(parts):
            first, stop, _ = part.indices(shape[axis])
            start[axis], size[axis] = first, max(0, stop - first)
        return slice(self, start, size)

    def to_dense(self) -> Tensor:
        """Convert to a dense tensor.

        Duplicate entries are summed: bools are or-ed, and strings are joined in order.

        Returns
        -------
        Tensor
            A tensor of `shape`, with 0, False or b"" where there is no entry.

        Raises
        ------
        ResourceExhaustedError
            If the dense tensor is too large to allocate.

        Examples
        --------
        >>> mk.sparse.SparseTensor([[2], [2]], [1, 4], [3]).to_dense().numpy().tolist()
        [0, 0, 5]
        """
        shape = self.shape
        if self._is_abstract:
            return infer(self.dtype, shapes.known(shape))
        try:
            if isinstance(self.dtype, np.dtype):
                like = adopt(np.broadcast_to(np.zeros((), self.dtype), shape))
            else:
                like = adopt(np.broadcast_to(np.array(b"", object), shape), self.dtype)
        except ValueError as error:  # too many bytes or dimensions for any array
            raise _too_large(shape) from error
        # The extra axis of length 1 gives the entries of a scalar a coordinate too.
        places = (np.zeros(len(self._values), np.int64), *self._indices._array.T)
        try:
            if self.dtype is dtypes.string:
                joined = like._array.copy()
                np.add.at(joined[None], places, self._values._array)
                return adopt(joined, dtypes.string)
            return shaping.scatter_add(self._values, places, like[None]).reshape(shape)
        except MemoryError as error:
            raise _too_large(shape) from error

    def to_scipy(self) -> Any:
        """Copy to a SciPy sparse array, through which no gradient flows.

        Returns
        -------
        scipy.sparse.coo_array
            An array with the same shape and entries.

        Raises
        ------
        InvalidArgumentError
            If the tensor has rank 0, or holds strings or float16.
        """
        import scipy.sparse  # noqa: PLC0415  (optional)

        if self._is_abstract:
            raise TypeError("A SparseTensor of specs has no entries to give SciPy")
        if not self.shape or self.dtype in (dtypes.string, dtypes.float16):
            raise InvalidArgumentError(f"SciPy holds no scalars, strings or float16: got {self}")
        entries = self._values._array, tuple(self._indices._array.T)
        return scipy.sparse.coo_array(entries, shape=self.shape, copy=True)

    @functools.cached_property
    def _row_order(self) -> tuple[Array, Array | None]:
        """The entries' row numbers, sorted, and the permutation that sorts them (None if sorted).

        The column needs no copy: np.searchsorted reads strided data in place if it is given int64.
        """
        rows = self._indices._array[:, 0]
        if self._has_sorted_rows:
            return rows, None
        order = np.argsort(rows, kind="stable")
        return rows[order], order


def _private_copy(value: TensorLike, dtype: DType | None, name: str) -> Tensor:
    """Convert `value` to a tensor that shares no memory with the caller, or to a spec."""
    tensor = convert(value, dtype, name)
    if dtype is not None and tensor.dtype != dtype:
        raise InvalidArgumentError(f"{name} must be {dtype}, not {tensor.dtype}")
    return retain(tensor) if isinstance(tensor, Tensor) else infer(tensor.dtype, tensor.shape)


def _too_large(shape: tuple[int, ...]) -> ResourceExhaustedError:
    return ResourceExhaustedError(f"A dense tensor of shape {shape} is too large; slice it first")


def _check_sparse(sp: object) -> None:
    if not isinstance(sp, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, not {type(sp).__name__}")


def slice(sp: SparseTensor, start: TensorLike, size: TensorLike) -> SparseTensor:
    """Slice a sparse tensor, as `tf.sparse.slice` does.

    Parameters
    ----------
    sp : SparseTensor
        The tensor to slice.
    start : array_like of int64, shape (rank,)
        The first coordinate on each axis. A negative one pads with zeros at the front; it does not
        count from the end.
    size : array_like of int64, shape (rank,)
        The size on each axis. It is clipped at the end of `sp`.

    Returns
    -------
    SparseTensor
        The entries inside the slice, with coordinates relative to `start`.

    Raises
    ------
    InvalidArgumentError
        If `start` or `size` does not have one integer for each axis.
    TypeError
        If `sp` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.sparse.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.slice(sp, start=[1, 1], size=[1, 5]).to_dense().numpy().tolist()
    [[0, 2]]
    """
    _check_sparse(sp)
    if is_inferring():
        window = raw_ops.SparseSlice(sp.indices, sp.values, sp.dense_shape, start, size)
        return SparseTensor._unchecked(*window, False)
    start, size = convert(start, dtypes.int64, "start"), convert(size, dtypes.int64, "size")
    indices, values = sp.indices, sp.values
    # A malformed window is left for the op to refuse.
    if sp._has_sorted_rows and all(
        each.shape == sp.dense_shape.shape and each.dtype == dtypes.int64 for each in (start, size)
    ):
        first, count = int(start._array[0]), max(0, int(size._array[0]))
        bounds = np.array([first, min(first + count, sp.shape[0])], np.int64)
        low, high = sp._row_order[0].searchsorted(bounds).tolist()
        indices, values = indices[low:high], values[low:high]
    window = raw_ops.SparseSlice(indices, values, sp.dense_shape, start, size)
    return SparseTensor._unchecked(*window, sp._has_sorted_rows)


def gather_rows(sp: SparseTensor, rows: TensorLike) -> SparseTensor:
    """Select rows of a sparse tensor.

    Parameters
    ----------
    sp : SparseTensor
        The tensor to select from.
    rows : array_like of int
        A vector of row numbers in `[0, sp.shape[0])`, which may repeat.

    Returns
    -------
    SparseTensor
        A tensor whose row `i` is row `rows[i]` of `sp`.

    Raises
    ------
    InvalidArgumentError
        If `rows` is not a vector of integers in range, or `sp` has rank 0.
    TypeError
        If `sp` is not a SparseTensor.

    Examples
    --------
    >>> sp = mk.sparse.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.gather_rows(sp, [1, 1, 0]).to_dense().numpy().tolist()
    [[0, 0, 2], [0, 0, 2], [1, 0, 0]]
    """
    _check_sparse(sp)
    if sp.shape == ():
        raise InvalidArgumentError("A SparseTensor of rank 0 has no rows")
    given = convert(rows, None, "rows")
    is_integral = shapes.is_integer(given.dtype) or (isinstance(given, Tensor) and not given.size)
    if not (shapes.rank(given) == 1 and is_integral):
        raise InvalidArgumentError(
            f"rows must be a vector of integers, not {given.dtype} of shape {given.shape}"
        )
    if is_inferring():  # Only the rank and the dtype are known, just as for a slice.
        return slice(sp, _VECTOR, _VECTOR)
    wanted = _row_numbers(given._array, sp.shape[0])
    sorted_rows, order = sp._row_order
    firsts = sorted_rows.searchsorted(wanted, "left")
    counts = sorted_rows.searchsorted(wanted, "right") - firsts
    new_firsts = np.cumsum(counts) - counts
    entries = np.arange(counts.sum()) + np.repeat(firsts - new_firsts, counts)
    if order is not None:
        entries = order[entries]
    indices = sp.indices._array[entries]
    indices[:, 0] = np.repeat(np.arange(len(wanted)), counts)
    shape = np.array([len(wanted), *sp.shape[1:]], np.int64)
    return SparseTensor._unchecked(adopt(indices), sp.values[entries], adopt(shape), True)


def _row_numbers(numbers: Array, limit: int) -> Array:
    if numbers.size and not 0 <= int(numbers.min()) <= int(numbers.max()) < limit:
        place = next(i for i, row in enumerate(numbers.tolist()) if not 0 <= row < limit)
        raise InvalidArgumentError(f"rows[{place}] = {numbers[place]} is not in [0, {limit})")
    return numbers.astype(np.int64, copy=False)
