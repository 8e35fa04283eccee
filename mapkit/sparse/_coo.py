"""SparseTensor, and the functions behind its operators."""

from __future__ import annotations

import builtins
import cmath
import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

import numpy as np

from mapkit import _shapes as shapes
from mapkit import raw_ops
from mapkit._autodiff.numpy_rules import shaping
from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.releases import require_release
from mapkit._inputs.convert import TensorLike, as_operand, constant, convert
from mapkit._inputs.sparse_rows import SparseHolder, entry_order
from mapkit._kernels.sparse_entries import is_gather_cheaper
from mapkit._native.recorder import is_recorded, recording
from mapkit._native.sparse.entries import first_fault
from mapkit._native.tensor import Tensor, adopt, retain
from mapkit._tensor.inference import TensorSpec, infer, is_inferring
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError
from mapkit.sparse._elementwise import (
    Parts,
    cast_values,
    coalesced,
    minus,
    plus,
    sums_survive_cast,
    times,
)

if TYPE_CHECKING:
    import scipy.sparse

VECTOR = TensorSpec([None], dtypes.int64)  # stands for a start or a size under eval_shape


@translates_memory_errors
class SparseTensor(SparseHolder):
    """An immutable sparse tensor in coordinate (COO) form.

    It has `values[i]` at `indices[i]`, and zeros elsewhere. Entries may come in any order and may
    repeat; slicing is fastest when they are sorted by row. `sp[a:b, c:d]` slices by Python's rules,
    with steps of 1 only. `sp @ dense` and `dense @ sp` are matrix products, and `sp * scalar` and
    `sp / scalar` scale the values. `+`, `-` and `*` of two sparse tensors of one shape are
    elementwise, and stay sparse.

    Repeats stand for their sum. Scaling keeps the entries and their order, unless scaling each
    repeat could give another sum, as with bools or an infinite scalar. Then a tensor that has
    repeats is sorted, and they are summed first.

    Parameters
    ----------
    indices : array_like of int64, shape (n, rank)
        The coordinates of each entry.
    values : array_like, shape (n,)
        The value of each entry. They are converted as by `mapkit.constant`.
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

    # These make the operators of NumPy's arrays and of tensors defer to ours.
    __array_priority__ = 100
    _has_own_operators = True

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
            raw_ops.SparseSlice(self._indices, self._values, self._dense_shape, VECTOR, VECTOR)
            return
        # An empty window keeps nothing, but the op still checks ranks, counts and bounds.
        nothing = np.zeros(self._dense_shape.shape, np.int64)
        raw_ops.SparseSlice(
            self._indices, self._values._twin(), self._dense_shape, nothing, nothing
        )

    @classmethod
    def _unchecked(
        cls, indices: Tensor, values: Tensor, dense_shape: Tensor, is_sorted: bool = False
    ) -> Self:
        """Build from valid parts, without a copy. Pass `is_sorted` if the rows are known sorted."""
        self = cls.__new__(cls)
        self._indices, self._values, self._dense_shape = indices, values, dense_shape
        if is_sorted:
            self._has_sorted_rows = True
        return self

    @classmethod
    def _from_coalesced(cls, parts: Parts) -> Self:
        """Build from entries that are known to be in row-major order."""
        return cls._unchecked(*parts, not is_inferring() and len(parts.shape) > 0)

    @functools.cached_property
    def _has_sorted_rows(self) -> bool:
        if self._is_abstract or not self.shape:
            return False
        rows = self._indices._array[:, 0]
        return bool((rows[:-1] <= rows[1:]).all())

    def with_values(self, new_values: TensorLike) -> Self:
        """Return a tensor with the same indices and shape, and other values.

        Parameters
        ----------
        new_values : array_like, shape (n,)
            A value for each entry, of any dtype. A tape that follows them follows the result.

        Returns
        -------
        SparseTensor
            A tensor with `new_values[i]` at `indices[i]`.

        Raises
        ------
        InvalidArgumentError
            If there is not one value for each entry.

        Examples
        --------
        >>> sp = mk.SparseTensor([[0], [2]], [1.0, -4.0], [3])
        >>> sp.with_values(abs(sp.values)).to_dense().numpy().tolist()
        [1.0, 0.0, 4.0]
        """
        values = _private_copy(new_values, None, "new_values")
        if not shapes.compatible(values.shape, self._values.shape):
            raise InvalidArgumentError(
                f"new_values must have the shape {self._values.shape}, not {values.shape}"
            )
        is_sorted = vars(self).get("_has_sorted_rows", False)
        return self._unchecked(self._indices, values, self._dense_shape, is_sorted)

    @property
    def _held(self) -> Any:
        """The values as keys. Numbers come as an array, which a table casts, unlike a Tensor."""
        values = self.values
        is_numeric = isinstance(values, Tensor) and dtypes.is_numeric(values.dtype)
        return values._array if is_numeric else values

    def _with_values(self, values: Any) -> Self:
        """The same entries, with the values that a table gave for them."""
        tensor = _private_copy(values, None, "the table's values")
        if tensor.shape is not None and len(tensor.shape) != 1:
            raise InvalidArgumentError(
                "A sparse tensor holds scalars, unlike this table; look up its .values"
            )
        return self.with_values(tensor)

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
        FailedPreconditionError
            If the installed SciPy is too old.
        """
        import scipy.sparse  # noqa: PLC0415  (optional)

        require_release("scipy")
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
        """Whether the tensor was made from specs, under eval_shape."""
        parts = self._indices, self._values, self._dense_shape
        return not all(isinstance(part, Tensor) for part in parts)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, as a tuple of ints. Under `eval_shape`, an unknown size or rank is None."""
        if not isinstance(self._dense_shape, Tensor):
            (rank,) = self._dense_shape.shape or (None,)
            rank = (self._indices.shape or (None, None))[1] if rank is None else rank
            unknown: Any = None if rank is None else (None,) * rank
            return cast("tuple[int, ...]", unknown)  # typed as Tensor.shape is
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
            return slice(self, VECTOR, VECTOR)
        start, size = np.zeros(len(shape), np.int64), np.array(shape, np.int64)
        for axis, part in enumerate(parts):
            first, stop, _ = part.indices(shape[axis])
            start[axis], size[axis] = first, max(0, stop - first)
        return slice(self, start, size)

    def __matmul__(self, other: Any) -> Tensor:
        """The product with a dense matrix or vector, in the dtype that NumPy would give it."""
        sp, dense = _promote_factors(self, other, sparse_is_left=True)
        if len(dense.shape or ()) == 1:
            return _as_vector(sparse_dense_matmul(sp, _reshaped(dense, (*dense.shape, 1))))
        return sparse_dense_matmul(sp, dense)

    def __rmatmul__(self, other: Any) -> Tensor:
        sp, dense = _promote_factors(self, other, sparse_is_left=False)
        if len(dense.shape or ()) == 1:
            return _as_vector(sparse_dense_matmul(_reshaped(dense, (1, *dense.shape)), sp))
        return sparse_dense_matmul(dense, sp)

    def __add__(self, other: SparseTensor) -> Self:
        return self._combine(plus, "+", other)

    def __radd__(self, other: object) -> NoReturn:
        # Without this method, `array + sp` would fail with NumPy's message about concatenation.
        _refuse_term("+", other)

    def __sub__(self, other: SparseTensor) -> Self:
        return self._combine(minus, "-", other)

    def __rsub__(self, other: object) -> NoReturn:
        _refuse_term("-", other)

    def __mul__(self, other: Any) -> Self:
        if isinstance(other, SparseTensor):
            return self._combine(times, "*", other)
        return self._scale(operator.mul, _as_scalar(other))

    __rmul__ = __mul__

    def __truediv__(self, scalar: Any) -> Self:
        return self._scale(operator.truediv, _as_scalar(scalar))

    def __neg__(self) -> Self:
        return self.with_values(-self._values)

    def _scale(self, function: Callable[[Tensor, Any], Tensor], scalar: Any) -> Self:
        """Multiply or divide by a scalar. Repeats are summed first where that could matter."""
        if is_inferring():
            return self.with_values(function(self._values, scalar))
        with (
            contextlib.suppress(FloatingPointError),
            np.errstate(over="raise", divide="raise", invalid="raise"),
        ):
            values = function(self._values, scalar)
            flags_overflow = not dtypes.is_bfloat16(values.dtype)
            is_finite = flags_overflow and cmath.isfinite(_as_python_number(scalar))
            if is_finite and sums_survive_cast(self._values, values.dtype):
                return self.with_values(values)
        sp = self._sum_repeats()
        return sp.with_values(function(sp._values, scalar))

    @functools.cached_property
    def _has_repeats(self) -> bool:
        if (order := entry_order(self)) is None:
            return False
        indices = self._indices._array.take(order, axis=0)
        return first_fault(indices, self._dense_shape._array, True) >= 0

    def _sum_repeats(self) -> Self:
        """A tensor with one entry at each index. If there are no repeats, the order is kept."""
        if not self._has_repeats:
            return self
        return self._from_coalesced(coalesced(Parts(*parts_of(self))))

    def _combine(
        self, function: Callable[[Parts, Parts, DType], Parts], symbol: str, other: object
    ) -> Self:
        """Apply an elementwise function to two sparse tensors, promoting dtypes as NumPy does."""
        if not isinstance(other, SparseTensor):
            _refuse_term(symbol, other)
        if not (dtypes.is_numeric(self.dtype) and dtypes.is_numeric(other.dtype)):
            raise TypeError(f"{symbol} does not apply to {self.dtype} and {other.dtype}")
        if not shapes.compatible(self.shape, other.shape):
            raise InvalidArgumentError(
                f"Cannot compute {self.shape} {symbol} {other.shape}: sparse tensors do not "
                "broadcast, so their shapes must be equal"
            )
        # Unlike np.result_type, a ufunc can promote bfloat16 with every other dtype.
        dtype = np.add(*(np.zeros(0, dtypes.storage_dtype(x.dtype)) for x in (self, other))).dtype
        a, b = Parts(*parts_of(self)), Parts(*parts_of(other))
        return self._from_coalesced(function(a, b, dtype))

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
        except (ValueError, MemoryError) as error:  # too many bytes or dimensions for any array
            raise _too_large(shape) from error
        try:
            # The extra axis of length 1 gives the entries of a scalar a coordinate too.
            places = (np.zeros(len(self._values), np.int64), *self._indices._array.T)
            if self.dtype is dtypes.string:
                joined = like._array.copy()
                np.add.at(joined[None], places, self._values._array)
                return adopt(joined, dtypes.string)
            return shaping.scatter_add(self._values, places, like[None]).reshape(shape)
        except MemoryError as error:
            raise _too_large(shape) from error

    def to_scipy(self) -> scipy.sparse.coo_array:
        """Copy to a SciPy sparse array, through which no gradient flows.

        Returns
        -------
        scipy.sparse.coo_array
            An array with the same shape and entries.

        Raises
        ------
        InvalidArgumentError
            If the tensor has rank 0, or holds strings or floats of 16 bits.
        FailedPreconditionError
            If the installed SciPy is too old.
        """
        import scipy.sparse  # noqa: PLC0415  (optional)

        require_release("scipy")
        if self._is_abstract:
            raise TypeError("A SparseTensor of specs has no entries to give SciPy")
        if not self.shape or self.dtype is dtypes.string or dtypes.is_half(self.dtype):
            raise InvalidArgumentError(
                f"SciPy holds no scalars, strings, float16 or bfloat16: got {self}"
            )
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


def _promote_factors(
    sp: SparseTensor, other: Any, sparse_is_left: bool
) -> tuple[SparseTensor, Any]:
    """Check the operands of `@`, and cast them to one dtype."""
    if isinstance(other, SparseTensor):
        raise TypeError("One operand of @ must be dense; use .to_dense() on the smaller")
    dense = other if isinstance(other, TensorSpec) else as_operand(other)
    is_mixed = dense.dtype != sp.dtype
    if is_mixed and not (dtypes.is_numeric(sp.dtype) and dtypes.is_numeric(dense.dtype)):
        raise TypeError(f"@ does not apply to {sp.dtype} and {dense.dtype}")
    _check_factors(*((sp, dense) if sparse_is_left else (dense, sp)))
    dtype = sp.dtype
    if is_mixed:
        dtype = np.result_type(dtypes.storage_dtype(sp.dtype), dtypes.storage_dtype(dense.dtype))
        if not (is_inferring() or sp._is_abstract or sums_survive_cast(sp.values, dtype)):
            sp = sp._sum_repeats()
    is_reshaped = len(dense.shape or ()) == 1 and not isinstance(other, Tensor)  # a reshape copies
    if dense.dtype != dtype or is_reshaped or _is_copied_by_tape(sp, other):
        sp, dense = _trim_dense(sp, dense, *((1, 0) if sparse_is_left else (0, -1)))
    if not is_mixed:
        return sp, dense
    return sp.with_values(cast_values(sp.values, dtype)), cast_values(dense, dtype)


def _is_copied_by_tape(sp: SparseTensor, dense: Any) -> bool:
    """Whether a tape would copy `dense`, as it does an array that the caller may change later."""
    if not recording or is_inferring() or isinstance(dense, Tensor | TensorSpec):
        return False
    return not sp._is_abstract and is_recorded(sp.values)


def _trim_dense(
    sp: SparseTensor, dense: Any, sparse_axis: int, dense_axis: int
) -> tuple[SparseTensor, Any]:
    """Shrink the dense factor to the slices that `sp` uses, so that it is cheap to copy.

    The product over these axes is unchanged. If the entries are few, each gets a dense slice of its
    own. A dense factor that a tape follows stays whole, since its gradient has the full size.
    """
    if is_inferring() or sp._is_abstract or not isinstance(dense, Tensor) or is_recorded(dense):
        return sp, dense
    count, size = len(sp.values), dense.shape[dense_axis]
    # The op refuses sizes that do not match.
    if not is_gather_cheaper(count, size) or sp.shape[sparse_axis] != size:
        return sp, dense
    indices, shape = sp.indices._array.copy(), sp.dense_shape._array.copy()
    slices = dense._array.swapaxes(0, dense_axis)[indices[:, sparse_axis]].swapaxes(0, dense_axis)
    indices[:, sparse_axis], shape[sparse_axis] = np.arange(count), count
    trimmed = SparseTensor._unchecked(adopt(indices), sp.values, adopt(shape))
    return trimmed, adopt(slices, dense.dtype)


def _product(sp: SparseTensor, dense: Any, adjoint_sparse: bool, adjoint_dense: bool) -> Tensor:
    if _is_copied_by_tape(sp, dense):
        dense = convert(dense, sp.dtype, "b")
        are_flags = type(adjoint_sparse) is type(adjoint_dense) is bool  # the op checks other types
        if dense.dtype == sp.dtype and dense.ndim == len(sp.shape) == 2 and are_flags:
            sp, dense = _trim_dense(sp, dense, int(not adjoint_sparse), int(adjoint_dense))
    return raw_ops.SparseTensorDenseMatMul(*parts_of(sp), dense, adjoint_sparse, adjoint_dense)


def _check_factors(left: Any, right: Any) -> None:
    """Check the shapes here: the op's error would show them swapped and made into matrices."""
    first, second = left.shape, right.shape
    if first is None or second is None:
        return
    sparse, dense = (first, second) if isinstance(left, SparseTensor) else (second, first)
    if len(sparse) != 2 or len(dense) not in (1, 2):
        reason = "it needs a sparse matrix, and a dense matrix or vector"
    elif first[-1] != second[0] and None not in (first[-1], second[0]):
        reason = "the inner dimension does not match"
    else:
        return
    raise InvalidArgumentError(f"Cannot compute {first} @ {second}: {reason}")


def _reshaped(x: Any, shape: tuple[Any, ...]) -> Any:
    return shaping.reshape(x, shape) if isinstance(x, Tensor) else TensorSpec(shape, x.dtype)


def _as_vector(product: Tensor) -> Tensor:
    if isinstance(product, Tensor):
        return shaping.reshape(product, -1)
    return infer(product.dtype, [None if None in product.shape else math.prod(product.shape)])


def _refuse_term(symbol: str, other: object) -> NoReturn:
    if is_sparse(other):
        check_sparse(other)  # its error says how to convert another library's sparse tensor
    raise TypeError(
        f"{symbol} takes two mk.SparseTensors, not one and {type(other).__name__}. For a dense "
        "result use sp.to_dense(), and to change each value, sp.with_values(...)"
    )


def _as_scalar(value: Any) -> Any:
    if isinstance(value, SparseTensor) or np.ndim(value) != 0:
        raise TypeError(
            "A SparseTensor is scaled only by a scalar, or multiplied by another SparseTensor. For "
            "a matrix product use @, and to change each value, sp.with_values(...)"
        )
    return value


def _as_python_number(scalar: Any) -> Any:
    return (scalar._array if isinstance(scalar, Tensor) else np.asarray(scalar)).item()


def _private_copy(value: TensorLike, dtype: DType | None, name: str) -> Tensor:
    """Convert `value` to a tensor that shares no memory with the caller, or to a spec."""
    tensor = convert(value, dtype, name)
    if dtype is not None and tensor.dtype != dtype:
        raise InvalidArgumentError(f"{name} must be {dtype}, not {tensor.dtype}")
    return retain(tensor) if isinstance(tensor, Tensor) else infer(tensor.dtype, tensor.shape)


def _too_large(shape: tuple[int, ...]) -> ResourceExhaustedError:
    return ResourceExhaustedError(f"A dense tensor of shape {shape} is too large; slice it first")


def is_sparse(value: object) -> bool:
    """Whether `value` is any library's sparse tensor. `check_sparse` accepts only mapkit's."""
    return hasattr(value, "dense_shape") or hasattr(value, "tocoo")


def as_ids(sp: SparseTensor) -> SparseTensor:
    """The tensor, with int64 values if it has no entries: an empty list defaults to floats."""
    check_sparse(sp)
    if sp.values.shape == (0,) and dtypes.kind_of(sp.dtype) == "f":
        return sp.with_values(np.zeros(0, np.int64))
    return sp


def check_sparse(sp: object) -> None:
    if isinstance(sp, SparseTensor):
        return
    found = type(sp).__name__
    if hasattr(sp, "tocoo"):
        found += "; convert it with mk.SparseTensor.from_scipy"
    elif hasattr(sp, "dense_shape"):  # such as TensorFlow's, whose class has the same name
        found = "another library's; use mk.SparseTensor(sp.indices, sp.values, sp.dense_shape)"
    raise TypeError(f"Expected a SparseTensor, not {found}")


@translates_memory_errors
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
    check_sparse(sp)
    if is_inferring():
        window = raw_ops.SparseSlice(sp.indices, sp.values, sp.dense_shape, start, size)
        return SparseTensor._unchecked(*window)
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


@translates_memory_errors
def sparse_dense_matmul(
    sp_a: SparseTensor | TensorLike,
    b: SparseTensor | TensorLike,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply a sparse matrix and a dense one, in either order.

    Parameters
    ----------
    sp_a, b : SparseTensor or array_like
        Two matrices of one dtype, of which one is sparse. Its entries may come in any order, and
        repeats add up.
    adjoint_a, adjoint_b : bool, default False
        Whether to transpose and conjugate that matrix first.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor
        The dense product. Gradients flow to the sparse values and to the dense matrix.

    Raises
    ------
    InvalidArgumentError
        If the two are not matrices, or differ in their inner size or their dtype.
    TypeError
        If both are sparse, or neither is.

    Examples
    --------
    >>> sp = mk.SparseTensor([[0, 0], [1, 2]], [1, 2], dense_shape=[2, 3])
    >>> mk.sparse.sparse_dense_matmul(sp, [[1], [10], [100]]).numpy().tolist()
    [[1], [200]]
    """
    if isinstance(sp_a, SparseTensor) and not isinstance(b, SparseTensor):
        return _product(sp_a, b, adjoint_a, adjoint_b)
    if isinstance(sp_a, SparseTensor):
        raise TypeError("Expected one SparseTensor and one dense matrix")
    if not isinstance(b, SparseTensor):
        raise TypeError(
            "Expected one SparseTensor and one dense matrix, but neither is an mk.SparseTensor"
        )
    # The op takes its sparse factor first, so use A @ B = adjoint(adjoint(B) @ adjoint(A)).
    other = _product(b, sp_a, not adjoint_b, not adjoint_a)
    if not isinstance(other, Tensor):
        return infer(other.dtype, other.shape[::-1])
    if other._array.dtype.kind == "c":
        return constant(np.conjugate(shaping.transpose(other)))
    return shaping.transpose(other)


def parts_of(sp: SparseTensor) -> tuple[Tensor, Tensor, Tensor]:
    """The indices, values and shape, in the order that the ops take them."""
    check_sparse(sp)
    return sp._indices, sp._values, sp._dense_shape
