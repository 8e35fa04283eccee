"""TensorArray: TensorFlow's class for loops, as a value over the list ops."""

from __future__ import annotations

import dis
import sys
import warnings
from types import CodeType
from typing import Any

from mapkit import _shapes as shapes
from mapkit import list_ops
from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DType, DTypeLike
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.messages import message
from mapkit._inputs.convert import TensorLike, as_integers, constant, convert
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList
from mapkit._shapes import UNKNOWN, PartialShape
from mapkit._tensor.inference import TensorSpec
from mapkit.errors import FailedPreconditionError, InvalidArgumentError

_LARGEST = {dtypes.int32: 2**31 - 1, dtypes.int64: 2**63 - 1}
_ECHOED = "The prompt still has this one: go on with `ta = _`."


class _Family:
    """State that all versions of one array share, to detect an update whose result is dropped."""

    def __init__(self) -> None:
        self.uses = 0
        self.loss: str | None = None  # the message about the first update that was dropped
        self.echoed: str | None = None  # that message, for a result that only a prompt's `_` holds


def _is_echoing(code: CodeType | None) -> bool:
    """Whether a prompt or a notebook is printing the value of the statement compiled to `code`."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    # The instruction that prints it: PRINT_EXPR in Python 3.11, and CALL_INTRINSIC_1 since.
    echoes = "PRINT_EXPR", "CALL_INTRINSIC_1"
    return frame is not None and dis.opname[frame.f_code.co_code[frame.f_lasti]] in echoes


def _lost_update_message(method: str, code: CodeType, line: int) -> str:
    return (
        f"The result of TensorArray.{method} at {code.co_filename}:{line} was never used, so the "
        f"update is lost. A TensorArray never changes in place: write `ta = ta.{method}(...)`. "
        "To discard a result on purpose, call its close()."
    )


def _to_partial_shape(shape: Any) -> PartialShape:
    """A shape with None for whatever `eval_shape` does not know."""
    if shape is None or shape is UNKNOWN:
        return None
    return tuple([None if size is UNKNOWN else size for size in shape])


def _read_integers(value: TensorLike, dtype: Any, name: str) -> Any:
    """Convert sizes or indices. Check their range here, since the op would blame their dtype."""
    given, limit = as_integers(value, dtype), _LARGEST[dtype]
    if type(given) is int:
        if -limit - 1 <= given <= limit:
            return given
        found = given if given.bit_length() <= 128 else f"{given.bit_length()} bits"
    else:
        tensor = convert(given, dtype, name)
        if not isinstance(tensor, Tensor):
            return given
        if tensor.dtype == dtype or not shapes.is_integer(tensor.dtype):
            return tensor
        found = max(int(tensor._array.min()), int(tensor._array.max()), key=abs)
    raise InvalidArgumentError(
        f"A TensorArray's {name} may not be negative or over the limit of {limit}, got {found}"
    )


def _within_int32(shape: PartialShape) -> PartialShape:
    """Replace sizes that overflow int32 with None. The ops then take them from the list."""
    if shape is None:
        return None
    return tuple([None if size and size > _LARGEST[dtypes.int32] else size for size in shape])


def _list_attribute(flow: Any, name: str) -> Any:
    """Read an attribute of a TensorList. For the spec of one, it may be UNKNOWN."""
    return flow._facts.get(name, UNKNOWN) if isinstance(flow, TensorSpec) else getattr(flow, name)


@translates_memory_errors
class TensorArray:
    """An array of tensors that a loop writes one at a time, as in `tf.TensorArray`.

    It is a value. `write`, `scatter`, `unstack` and `split` return a new array and leave this one
    as it was, so keep their result: `ta = ta.write(i, x)`. Gradients flow through every method.
    Unwritten elements take no memory and read as zeros.

    An older version keeps its own elements, as inside `tf.function`. Eager TensorFlow changes the
    array in place instead.

    Parameters
    ----------
    dtype : dtype
        The dtype of every element.
    size : int, optional
        The number of elements. Required unless `flow` is given.
    dynamic_size : bool, default False
        Whether writing past the end makes the array longer.
    clear_after_read : bool, optional
        Ignored, as inside `tf.function`: an element can be read any number of times.
    tensor_array_name : str, optional
        Ignored; accepted for compatibility with TensorFlow.
    handle : None
        TensorFlow 1's handles are not supported.
    flow : TensorList, optional
        The elements, such as another array's `flow`, in place of `size` and `element_shape`.
    infer_shape : bool, default True
        Whether the first write fixes the shape of all elements.
    element_shape : sequence of int, optional
        The shape that every element must fit. None stands for an unknown size or rank.
    colocate_with_first_write_call, name : optional
        Ignored; accepted for compatibility with TensorFlow.

    Raises
    ------
    InvalidArgumentError
        If `size` is missing, negative or over 2^31 - 1, `flow` is not a list of `dtype` or comes
        with `size` or `element_shape`, or `handle` is given.
    FailedPreconditionError
        From any use of the array, once the result of an update has been dropped unused.

    Examples
    --------
    >>> squares = mk.TensorArray(mk.float32, size=0, dynamic_size=True)
    >>> for i in range(3):
    ...     squares = squares.write(i, i * i)
    >>> squares.stack()
    Tensor([0., 1., 4.], shape=(3,), dtype=float32)
    """

    _family: _Family | None = None  # None if the constructor failed
    # Set on an update's result until it is used: the method's name; the caller's code, line and
    # globals; and the family's count of uses at the update.
    _unused: tuple[str, CodeType, int, dict[str, Any], int] | None = None
    _statement: CodeType | None = None  # at a prompt, the statement that made the update
    _is_echoed = False

    def __init__(
        self,
        dtype: DTypeLike,
        size: TensorLike | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: TensorLike | None = None,
        infer_shape: bool = True,
        element_shape: attrs.ShapeLike = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        dtype = attrs.read_dtype(dtype, "dtype")
        if handle is not None:
            raise InvalidArgumentError("TensorArray handles are not supported; pass `flow` instead")
        if flow is None:
            if size is None:
                raise InvalidArgumentError(
                    "Argument `size` must be provided if argument `flow` is not provided. "
                    "For an array that grows, pass size=0 and dynamic_size=True."
                )
            shape = attrs.read_shape(element_shape, "element_shape")
            flow = list_ops.tensor_list_reserve(
                shape, _read_integers(size, dtypes.int32, "size"), dtype
            )
        elif size is not None or element_shape is not None:
            other = "element_shape" if size is None else "size"
            raise InvalidArgumentError(
                f"Cannot provide both `flow` and `{other}` arguments at the same time."
            )
        else:
            if not isinstance(flow, Tensor | TensorSpec) or flow.dtype is not dtypes.variant:
                found = flow.dtype if isinstance(flow, Tensor) else type(flow).__name__
                raise InvalidArgumentError(
                    "Expected `flow` to be a TensorList, such as another array's .flow, "
                    f"but received {found}"
                )
            list_ops.tensor_list_length(flow)  # which refuses a map or an array of lists
            held = _list_attribute(flow, "element_dtype")
            if held is not UNKNOWN and held != dtype:
                raise InvalidArgumentError(f"TensorArray dtype is {dtype} but `flow` holds {held}")
            shape = _to_partial_shape(_list_attribute(flow, "element_shape"))
        self._start(flow, dtype, shape, bool(dynamic_size), bool(infer_shape), _Family())

    def _start(
        self,
        flow: Any,
        dtype: DType,
        element_shape: PartialShape,
        dynamic_size: bool,
        infer_shape: bool,
        family: _Family,
    ) -> None:
        self._flow: TensorList = flow
        self._dtype = dtype
        self._element_shape = element_shape  # Unlike the list's, it is refined by each write.
        self._dynamic_size = dynamic_size
        self._infer_shape = infer_shape
        self._family = family

    def _use(self) -> TensorList:
        """Return the list, and note that this version has been used."""
        assert self._family is not None
        self._clear_unused()
        if (loss := self._family.loss or self._family.echoed) is not None:
            raise FailedPreconditionError(loss)
        self._family.uses += 1
        return self._flow

    def _clear_unused(self) -> None:
        """Record that dropping this version will not lose an update."""
        if self._is_echoed and self._family is not None:
            self._family.echoed, self._is_echoed = None, False
        self._unused = None

    def _updated(self, method: str, flow: Tensor, element_shape: PartialShape) -> TensorArray:
        """Make the array that `method` returns. It must call this directly, for the line number."""
        family, caller = self._family, sys._getframe(1)
        assert family is not None
        for _ in range(2):  # skip the method, and its `translates_memory_errors` wrapper
            caller = caller.f_back or caller
        new = object.__new__(type(self))
        new._start(flow, self._dtype, element_shape, self._dynamic_size, self._infer_shape, family)
        place = caller.f_code, caller.f_lineno, caller.f_globals
        new._unused = (method, *place, family.uses)
        if hasattr(sys, "ps1"):
            while caller.f_code.co_name != "<module>" and caller.f_back is not None:
                caller = caller.f_back
            new._statement = caller.f_code
        return new

    def __del__(self) -> None:
        if self._family is None or self._unused is None:
            return
        method, code, line, module, uses = self._unused
        # An array that is filled and never read is harmless. The mistake is to go on with another
        # version, which eager TensorFlow would have changed in place.
        loss = _lost_update_message(method, code, line)
        self._family.loss = self._family.loss or loss
        if self._family.uses > uses:  # Another version was used already. __del__ cannot raise.
            warnings.warn_explicit(
                loss,
                UserWarning,
                code.co_filename,
                line,
                module.get("__name__") or "<unknown>",
                module.setdefault("__warningregistry__", {}),
            )

    def _read_value(self, value: TensorLike) -> tuple[Any, DType, PartialShape]:
        """Return `value` as the ops take it, with its dtype and shape."""
        tensor = convert(value, self._dtype, "value")
        if isinstance(tensor, Tensor):
            return tensor, tensor.dtype, tensor.shape
        return value, tensor.dtype, _to_partial_shape(tensor.shape)

    def _read_rows(self, value: TensorLike) -> tuple[Any, PartialShape]:
        """Like `_read_value`, but check the dtype: an op that makes a new list accepts any."""
        rows, dtype, shape = self._read_value(value)
        if dtype != self._dtype:
            raise InvalidArgumentError(
                f"TensorArray dtype is {self._dtype} but Op is trying to write dtype {dtype}"
            )
        return rows, shape

    def _shape_after(self, written: PartialShape) -> PartialShape:
        """The element shape, once an element of this shape is written."""
        if written == self._element_shape or not self._infer_shape:
            return self._element_shape
        if not shapes.compatible(written, self._element_shape):
            raise InvalidArgumentError(
                message(
                    "Inconsistent shapes: saw {} but expected {}. "
                    "For elements of several shapes, pass infer_shape=False.",
                    written,
                    self._element_shape,
                )
            )
        return shapes.merge(self._element_shape, written)

    def _check_size(self, flow: Tensor, template: str, may_shrink: bool = True) -> None:
        """Enforce the array's fixed size, which the list ops know nothing of."""
        old, new = _list_attribute(self._flow, "_length"), _list_attribute(flow, "_length")
        if not (self._dynamic_size or (new <= old if may_shrink else new == old)):
            text = template.format(old=old, new=new, last=new - 1)
            raise InvalidArgumentError(f"{text}; pass dynamic_size=True to let its size change")

    @property
    def dtype(self) -> DType:
        """The dtype of the elements."""
        return self._dtype

    @property
    def element_shape(self) -> PartialShape:
        """What is known of the elements' shape, with None for an unknown size or rank."""
        return self._element_shape

    @property
    def dynamic_size(self) -> bool:
        """Whether writing past the end makes the array longer."""
        return self._dynamic_size

    @property
    def flow(self) -> TensorList:
        """The `TensorList` that holds the elements. A tape can watch it."""
        return self._use()

    @property
    def handle(self) -> None:
        """Always None, as in TensorFlow 2."""
        return None

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """Read one element.

        Parameters
        ----------
        index : int
            The element's position. It may not be negative.
        name : str, optional
            Ignored.

        Returns
        -------
        Tensor
            The element, or zeros if it was never written.

        Raises
        ------
        InvalidArgumentError
            If the index is out of range, or the element is unwritten and its shape is unknown.

        Examples
        --------
        >>> int(mk.TensorArray(mk.int32, 2).unstack([10, 20]).read(1))
        20
        """
        return list_ops.tensor_list_get_item(
            self._use(),
            _read_integers(index, dtypes.int32, "index"),
            self._dtype,
            self._element_shape,
        )

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        """Return a new array with one element set, in O(log n) time.

        Parameters
        ----------
        index : int
            The element's position. It may be past the end only with `dynamic_size`.
        value : array_like
            The element. A tensor must already have the array's dtype.
        name : str, optional
            Ignored.

        Returns
        -------
        TensorArray
            The new array. This one is unchanged.

        Raises
        ------
        InvalidArgumentError
            If the index is out of range, or the dtype or shape does not match.

        Examples
        --------
        >>> old = mk.TensorArray(mk.int32, 2, element_shape=[])
        >>> new = old.write(1, 7)
        >>> old.stack().numpy().tolist(), new.stack().numpy().tolist()
        ([0, 0], [0, 7])
        """
        flow, index = self._use(), _read_integers(index, dtypes.int32, "index")
        element, _, shape = self._read_value(value)
        flow = list_ops.tensor_list_set_item(flow, index, element, self._dynamic_size)
        return self._updated("write", flow, self._shape_after(shape))

    def stack(self, name: str | None = None) -> Tensor:
        """Stack all the elements along a new first axis.

        Parameters
        ----------
        name : str, optional
            Ignored.

        Returns
        -------
        Tensor
            One row for each element. If there are none, each unknown size is 0.

        Raises
        ------
        InvalidArgumentError
            If the elements do not have one known shape.

        Examples
        --------
        >>> mk.TensorArray(mk.int32, 2).write(0, [1, 2]).stack().numpy().tolist()
        [[1, 2], [0, 0]]
        """
        flow, shape = self._use(), self._element_shape
        if (
            _list_attribute(flow, "_length") == 0
        ) is True:  # Nothing was written, so make unknown sizes 0.
            shape = tuple(size or 0 for size in shape or ())
        return list_ops.tensor_list_stack(flow, self._dtype, element_shape=_within_int32(shape))

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        """Return a new array whose elements are the rows of a tensor, and nothing else.

        Parameters
        ----------
        value : array_like
            The elements, stacked along the first axis.
        name : str, optional
            Ignored.

        Returns
        -------
        TensorArray
            The new array, with one element for each row. This one is unchanged.

        Raises
        ------
        InvalidArgumentError
            If the dtype or shape does not match, or there are more rows than a fixed size allows.

        Examples
        --------
        >>> mk.TensorArray(mk.int32, 2).unstack([[1, 2], [3, 4]]).read(0).numpy().tolist()
        [1, 2]
        """
        self._use()
        rows, shape = self._read_rows(value)
        flow = list_ops.tensor_list_from_tensor(rows, self._element_shape)
        self._check_size(
            flow, "Cannot unstack {new} tensors into a TensorArray of static size {old}"
        )
        return self._updated("unstack", flow, self._shape_after(shapes.tail(shape)))

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Stack the elements at the given positions.

        Parameters
        ----------
        indices : array_like of int
            A vector of positions, which may repeat but may not be negative.
        name : str, optional
            Ignored.

        Returns
        -------
        Tensor
            One row for each index.

        Raises
        ------
        InvalidArgumentError
            If an index is out of range, or the elements do not have one known shape.

        Examples
        --------
        >>> mk.TensorArray(mk.int32, 3).unstack([10, 20, 30]).gather([2, 0]).numpy().tolist()
        [30, 10]
        """
        flow, indices = self._use(), _read_integers(indices, dtypes.int32, "indices")
        shape = _within_int32(self._element_shape)
        return list_ops.tensor_list_gather(flow, indices, self._dtype, shape)

    def scatter(
        self, indices: TensorLike, value: TensorLike, name: str | None = None
    ) -> TensorArray:
        """Return a new array with a tensor's rows written at the given positions.

        Parameters
        ----------
        indices : array_like of int
            The position of each row. Where one repeats, the last row is kept.
        value : array_like
            The elements, stacked along the first axis.
        name : str, optional
            Ignored.

        Returns
        -------
        TensorArray
            The new array. This one is unchanged.

        Raises
        ------
        InvalidArgumentError
            If an index is out of range, there is not one index for each row, or the dtype or shape
            does not match.

        Examples
        --------
        >>> mk.TensorArray(mk.int32, 3).scatter([2, 0], [10, 20]).stack().numpy().tolist()
        [20, 0, 10]
        """
        flow, indices = self._use(), _read_integers(indices, dtypes.int32, "indices")
        rows, _, shape = self._read_value(value)
        flow = list_ops.tensor_list_scatter_into_existing_list(flow, rows, indices)
        self._check_size(
            flow, "Tried to write to index {last} but array is not resizeable and size is: {old}"
        )
        return self._updated("scatter", flow, self._shape_after(shapes.tail(shape)))

    def concat(self, name: str | None = None) -> Tensor:
        """Concatenate all the elements along their first axis.

        Parameters
        ----------
        name : str, optional
            Ignored.

        Returns
        -------
        Tensor
            The elements, end to end.

        Raises
        ------
        InvalidArgumentError
            If the elements are scalars or differ beyond their first axis, or the shape of an
            unwritten element is unknown.

        Examples
        --------
        >>> pieces = mk.TensorArray(mk.int32, 2, infer_shape=False)
        >>> pieces.write(0, [1, 2]).write(1, [3]).concat().numpy().tolist()
        [1, 2, 3]
        """
        return list_ops.tensor_list_concat(self._use(), self._dtype, self._element_shape)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        """Return a new array whose elements are consecutive pieces of a tensor.

        Parameters
        ----------
        value : array_like
            The tensor to split along its first axis.
        lengths : array_like of int
            The number of rows in each piece.
        name : str, optional
            Ignored.

        Returns
        -------
        TensorArray
            The new array. Its elements may differ in shape, so later writes infer none.

        Raises
        ------
        InvalidArgumentError
            If the lengths do not add up to the number of rows, their count is not the array's fixed
            size, or the dtype or shape does not match.

        Examples
        --------
        >>> mk.TensorArray(mk.int32, 2).split([1, 2, 3], [2, 1]).read(0).numpy().tolist()
        [1, 2]
        """
        self._use()
        rows, lengths = self._read_rows(value)[0], _read_integers(lengths, dtypes.int64, "lengths")
        flow = list_ops.tensor_list_split(rows, self._element_shape, lengths)
        self._check_size(
            flow,
            "TensorArray's size is not equal to the size of lengths ({old} vs. {new})",
            may_shrink=False,
        )
        pieces = self._updated("split", flow, self._element_shape)
        pieces._infer_shape = False
        return pieces

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements, written or not.

        Parameters
        ----------
        name : str, optional
            Ignored.

        Returns
        -------
        Tensor
            An int32 scalar. Under `eval_shape` it is a spec only if the number is unknown.

        Examples
        --------
        >>> int(mk.TensorArray(mk.float32, 3).size())
        3
        """
        length = _list_attribute(self._use(), "_length")
        return list_ops.tensor_list_length(self._flow) if length is UNKNOWN else constant(length)

    def identity(self) -> TensorArray:
        """Return this array: it never changes, so it needs no copy."""
        return self

    def close(self, name: str | None = None) -> None:
        """Mark this version as no longer needed, so that dropping it unused is not an error.

        It can still be read. Its memory is freed when nothing refers to it.

        Parameters
        ----------
        name : str, optional
            Ignored.
        """
        self._clear_unused()

    def mark_used(self) -> None:
        """Do nothing.

        In eager TensorFlow, `ta.write(i, x).mark_used()` changes `ta` without a warning. Here that
        update would be lost, so the next use of `ta` still raises.
        """

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return dtypes.refuse_as_array(self, dtype, "use its .stack() or .concat()")

    def __getstate__(self) -> dict[str, Any]:
        return {
            "flow": self._use(),
            "dtype": self._dtype,
            "element_shape": self._element_shape,
            "dynamic_size": self._dynamic_size,
            "infer_shape": self._infer_shape,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start(**state, family=_Family())

    def __copy__(self) -> TensorArray:
        return self

    def __deepcopy__(self, memo: object) -> TensorArray:
        return self

    def __repr__(self) -> str:
        # A prompt keeps what it shows, so the result of `ta.write(i, x)` alone is not freed there.
        if self._family is not None and self._unused is not None and _is_echoing(self._statement):
            self._family.echoed, self._is_echoed = (
                f"{_lost_update_message(*self._unused[:3])} {_ECHOED}",
                True,
            )
        return (
            f"TensorArray({self._dtype}, size={_list_attribute(self._flow, '_length')}, "
            f"dynamic_size={self._dynamic_size}, element_shape={self._element_shape})"
        )


TensorArray.__module__ = "mapkit"  # Pickles then use the public name, which never moves.
