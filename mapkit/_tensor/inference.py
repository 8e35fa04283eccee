"""Shape inference: under `eval_shape`, an op runs its checks and shape rules but no kernel."""

from __future__ import annotations

import threading
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn, cast, overload

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import attrs
from mapkit._base.dtypes import DType, DTypeLike
from mapkit._base.times import as_time_dtype, name_of
from mapkit._native.support.thread_modes import call_in_mode
from mapkit._native.support.thread_modes import inferring as inferring
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN, PartialShape
from mapkit._tensor.nests import flatten, rebuild
from mapkit.errors import InvalidArgumentError


def is_inferring() -> bool:
    return threading.get_ident() in inferring.copy() if inferring else False


def _has_no_values(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "A TensorSpec has no values: eval_shape covers mapkit's ops and the functions over them, "
        "not arithmetic, indexing or conversion"
    )


class TensorSpec:
    """The shape and dtype of a tensor, without its values, for use with `eval_shape`.

    Specs are equal if their shapes and dtypes are. Arithmetic, indexing and conversion to an array
    raise a `TypeError`.

    Parameters
    ----------
    shape : sequence of int, or None
        The size of each axis. None stands for an unknown size, or for an unknown rank.
    dtype : dtype
        The dtype of the elements. For a table's methods, it may be that of dates or durations.

    Raises
    ------
    InvalidArgumentError
        If `shape` is not a shape, or `dtype` is not a dtype that mapkit supports.

    Examples
    --------
    >>> mk.TensorSpec([None, 3], mk.float32)
    TensorSpec((None, 3), float32)
    """

    def __init__(self, shape: attrs.ShapeLike, dtype: DTypeLike) -> None:
        self._shape = attrs.read_shape(shape, "shape")
        time = as_time_dtype(dtype)
        self._dtype = attrs.read_dtype(dtype, "dtype") if time is None else time
        self._facts: dict[str, Any] = {}

    @property
    def shape(self) -> PartialShape:
        """A tuple with None for each unknown size, or None if the rank is unknown."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The dtype of the elements."""
        return self._dtype

    def numpy(self, *_: object, **__: object) -> NoReturn:
        """Raise a TypeError, since a spec has no values.

        Parameters
        ----------
        *_, **__
            Ignored.
        """
        _has_no_values()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return (self.shape, name_of(self.dtype)) == (other.shape, name_of(other.dtype))

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"TensorSpec({self.shape}, {name_of(self.dtype)})"

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = _has_no_values
    __bool__ = __int__ = __float__ = __neg__ = __abs__ = _has_no_values
    __lt__ = __le__ = __gt__ = __ge__ = __matmul__ = __rmatmul__ = _has_no_values
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __pow__ = _has_no_values
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rpow__ = _has_no_values


TensorSpec.__module__ = "mapkit"  # Pickles then use the public name, which never moves.


class AbstractTensor:
    """A TensorSpec in the form that shape rules read, with UNKNOWN for whatever it leaves open."""

    def __init__(self, spec: TensorSpec, items: list[Any] | None) -> None:
        self.items = items  # The elements, if this is a vector that mixes specs and integers.
        vars(self).update(dict.fromkeys(shapes.FACTS.values(), UNKNOWN), **spec._facts)
        self.shape = shapes.known(spec.shape)
        self.dtype = spec.dtype

    def numpy(self) -> Any:
        return UNKNOWN

    item = numpy
    _array = property(_has_no_values)


def as_abstract(value: object) -> AbstractTensor | None:
    """Convert an op's argument if it is a spec or a list with specs in it. Otherwise None."""
    spec = as_spec(value)
    if spec is not None and not is_inferring():
        raise TypeError("a TensorSpec stands for a tensor only inside mk.eval_shape")
    if spec is None:
        return None
    parts = value if isinstance(value, list | tuple) else ()
    return AbstractTensor(
        spec, [int(x) if isinstance(x, Integral) else UNKNOWN for x in parts] or None
    )


def as_spec(value: object) -> TensorSpec | None:
    """Return `value` if it is a spec, the stacked spec if it is a list with specs, or else None."""
    if not isinstance(value, list | tuple):
        return value if isinstance(value, TensorSpec) else None
    parts = list(map(as_spec, value))
    first = next((part for part in parts if part is not None), None)
    if first is None:
        return None
    shape = first.shape
    for given, part in zip(value, parts, strict=True):
        typed = given if part is None else part
        own = typed.shape if isinstance(typed, Tensor | TensorSpec) else np.shape(given)
        has_other_dtype = isinstance(typed, Tensor | TensorSpec) and typed.dtype != first.dtype
        if has_other_dtype or not shapes.compatible(shape, own):
            raise InvalidArgumentError(f"Cannot stack {typed!r:.80} with {first}")
        shape = shapes.merge(shape, own)
    return TensorSpec(None if shape is None else (len(value), *shape), first.dtype)


def infer(dtype: DType, shape: Any, like: object = None, **facts: Any) -> Tensor:
    """Make the spec of an op's output, cast to Tensor for the type checker.

    For a handle, `facts` says what is known of its contents, such as its key dtype. Facts that are
    not given are copied from the handle `like`.
    """
    sizes = None if shape is UNKNOWN else [None if size is UNKNOWN else size for size in shape]
    spec = TensorSpec(sizes, dtype)
    spec._facts = {name: getattr(like, name, UNKNOWN) for name in shapes.FACTS.values()}
    spec._facts.update((shapes.FACTS[helper], value) for helper, value in facts.items())
    return cast(Tensor, spec)


def validate(op: Callable[..., Any], *arguments: Any) -> Any:
    """Run an op's checks without its kernel, and return the specs of its outputs."""
    return call_in_mode(inferring, op, arguments, {})


if TYPE_CHECKING:

    @overload
    def eval_shape(fn: Callable[..., Tensor], /, *specs: Any, **keywords: Any) -> TensorSpec: ...
    @overload
    def eval_shape(fn: Callable[..., Any], /, *specs: Any, **keywords: Any) -> Any: ...


def eval_shape(fn: Callable[..., Any], /, *specs: Any, **keywords: Any) -> Any:
    """Infer the shapes and dtypes of a function's results without computing them.

    Each op that `fn` calls checks its arguments as far as it can and runs no kernel, so no table
    changes.

    Parameters
    ----------
    fn : callable
        A function built from mapkit's ops, table methods and sparse functions.
    *specs, **keywords
        The arguments of `fn`. Specs may be mixed with real tensors and Python values.

    Returns
    -------
    object
        The result of `fn`, with a TensorSpec in place of each tensor.

    Raises
    ------
    OpError
        The error that an op would raise, if it is sure to fail on arguments like these.
    TypeError
        If `fn` needs a spec's values, as for arithmetic or indexing.

    Examples
    --------
    >>> def first_row(x):
    ...     rows = mk.list_ops.tensor_list_from_tensor(x, None)
    ...     return mk.list_ops.tensor_list_get_item(rows, 0, x.dtype)
    >>> mk.eval_shape(first_row, mk.TensorSpec([None, 3], mk.float32))
    TensorSpec((3,), float32)
    """
    result = call_in_mode(inferring, fn, specs, keywords)
    leaves = (infer(x.dtype, x.shape, x) if isinstance(x, Tensor) else x for x in flatten(result))
    return rebuild(result, leaves)
