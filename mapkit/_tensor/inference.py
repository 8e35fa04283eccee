"""Static shapes. Under `eval_shape` a wrapper runs its checks as ever, then its output rules."""

import threading
from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn, cast

import numpy as np

from mapkit import _shapes as shapes
from mapkit._base import attrs
from mapkit._base.dtypes import DType, DTypeLike
from mapkit._native.support.thread_modes import call_in_mode
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN, PartialShape
from mapkit._tensor.nests import flatten, rebuild
from mapkit.errors import InvalidArgumentError

inferring: list[int] = []  # the threads inside eval_shape: an op tests this, and no more if empty


def is_inferring() -> bool:
    return threading.get_ident() in inferring


def _has_no_values(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "A TensorSpec has no values: eval_shape covers mapkit's ops and the functions over them, "
        "not arithmetic, indexing or conversion"
    )


class TensorSpec:
    """A tensor's shape and dtype. The shape is None if its rank is unknown, and has None for each
    unknown size. A handle that an op gave also carries what is known of its contents."""

    def __init__(self, shape: attrs.ShapeLike, dtype: DTypeLike) -> None:
        self._shape = attrs.read_shape(shape, "shape")
        self._dtype = attrs.read_dtype(dtype, "dtype")
        self._facts: dict[str, Any] = {}

    @property
    def shape(self) -> PartialShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return (self.shape, self.dtype) == (other.shape, other.dtype)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"TensorSpec({self.shape}, {self.dtype})"

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = numpy = _has_no_values
    __bool__ = __int__ = __float__ = __neg__ = __abs__ = _has_no_values
    __lt__ = __le__ = __gt__ = __ge__ = __matmul__ = __rmatmul__ = _has_no_values
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __pow__ = _has_no_values
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rpow__ = _has_no_values


TensorSpec.__module__ = "mapkit"  # pickles name a class by its module, and only that one will stay


class AbstractTensor:
    """A spec as the rules see it, with UNKNOWN for all that it does not say."""

    def __init__(self, spec: TensorSpec, items: list[Any] | None) -> None:
        self.items = items  # of a vector that mixes specs and integers
        vars(self).update(dict.fromkeys(shapes.FACTS.values(), UNKNOWN), **spec._facts)
        self.shape = shapes.known(spec.shape)
        self.dtype = spec.dtype

    def numpy(self) -> Any:
        return UNKNOWN

    item = numpy
    _array = property(_has_no_values)


def as_abstract(value: object) -> AbstractTensor | None:
    """For an op's argument that is a spec, or a list with specs in it."""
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
    """The spec that `value` is, or that a list with specs in it stacks to. Otherwise None."""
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
    """An output's spec, typed as the tensor that it stands for.

    It carries `facts`, and for the rest those of the handle `like`.
    """
    sizes = None if shape is UNKNOWN else [None if size is UNKNOWN else size for size in shape]
    spec = TensorSpec(sizes, dtype)
    spec._facts = {name: getattr(like, name, UNKNOWN) for name in shapes.FACTS.values()}
    spec._facts.update((shapes.FACTS[helper], value) for helper, value in facts.items())
    return cast(Tensor, spec)


def validate(op: Callable[..., Any], *arguments: Any) -> Any:
    """Run an op's checks and not its kernel. Gives the specs of its outputs."""
    return call_in_mode(inferring, op, arguments, {})


def eval_shape(fn: Callable[..., Any], /, *specs: Any, **keywords: Any) -> Any:
    """Call `fn` on specs, and give its result with a spec for each tensor.

    Every op that `fn` calls checks what it can and runs no kernel, so no table changes.
    """
    result = call_in_mode(inferring, fn, specs, keywords)
    leaves = (infer(x.dtype, x.shape, x) if isinstance(x, Tensor) else x for x in flatten(result))
    return rebuild(result, leaves)
