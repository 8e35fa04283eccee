"""NumPy's dispatch protocols: a call goes to its gradient rule, or else runs on plain arrays."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._autodiff.numpy_rules import elementwise, reductions, shaping
from mapkit._autodiff.refusal import no_gradient, refuse_gradient
from mapkit._base import dtypes
from mapkit._inputs.convert import as_operand, constant
from mapkit._native.recorder import is_recorded, record
from mapkit._native.tensor import Tensor
from mapkit._tensor.nests import flatten, rebuild


def _dot(a: Any, b: Any) -> Any:
    a, b = as_operand(a), as_operand(b)
    if b.ndim > 2 and a.ndim > 0:
        return NotImplemented
    return a @ b if a.ndim and b.ndim else a * b


def _is_bfloat16(value: Any) -> bool:
    return isinstance(value, Tensor) and dtypes.is_bfloat16(value.dtype)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a_min, a_max = min if a_min is None else a_min, max if a_max is None else a_max
    # np.clip would give float32 for bfloat16, so the dtype would depend on whether a tape follows.
    if not (_is_bfloat16(a) or any(map(is_recorded, flatten([a, a_min, a_max])))):
        return constant(_call_on_arrays(np.clip, "np.clip", (a, a_min, a_max), {}))
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _cumsum_as_array(a: Tensor, axis: int | None = None, dtype: Any = None) -> Any:
    """np.cumsum of bfloat16, summed in float32 as under a tape. In bfloat16, 256 + 1 is 256."""
    sums = reductions.cumsum(a, axis, dtype)
    return sums if sums is NotImplemented else sums._array.copy()


_RULES: dict[Callable[..., Any], Callable[..., Any]] = {
    np.sum: reductions.total,
    np.mean: reductions.mean,
    np.max: reductions.maximum,
    np.amax: reductions.maximum,
    np.min: reductions.minimum,
    np.amin: reductions.minimum,
    np.reshape: shaping.reshape,
    np.ravel: lambda a: shaping.reshape(a, -1),
    np.squeeze: lambda a, axis=None: shaping.reshaped_by(np.squeeze, a, axis),
    np.expand_dims: lambda a, axis: shaping.reshaped_by(np.expand_dims, a, axis),
    np.transpose: shaping.transpose,
    np.swapaxes: shaping.swapaxes,
    np.broadcast_to: shaping.broadcast_to,
    np.stack: shaping.stack,
    np.concatenate: shaping.concatenate,
    np.astype: shaping.cast,
    np.where: elementwise.where,
    np.clip: _clip,
    np.dot: _dot,
}
# These rules apply only if a tape follows the first argument. Otherwise the result is NumPy's own,
# since programs write into such results, or call an array's methods on them.
_RULES_IF_FOLLOWED: dict[Callable[..., Any], Callable[..., Any]] = {
    np.split: functools.partial(shaping.split_by, np.split),
    np.array_split: functools.partial(shaping.split_by, np.array_split),
    np.take_along_axis: shaping.take_along_axis,
    np.tile: shaping.tile,
    np.cumsum: reductions.cumsum,
    np.linalg.norm: reductions.norm,
}
_SIGNATURES = {
    function: inspect.signature(rule) for function, rule in (_RULES | _RULES_IF_FOLLOWED).items()
}
_NEED_NO_GRADIENT = (np.zeros_like, np.ones_like, np.empty_like, np.result_type, np.array2string)


def call_function(
    function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    rule = _RULES.get(function)
    if function in _RULES_IF_FOLLOWED:
        name = next(iter(_SIGNATURES[function].parameters))
        first = arguments[0] if arguments else options.get(name)
        if is_recorded(first):
            rule = _RULES_IF_FOLLOWED[function]
        elif function is np.cumsum and _is_bfloat16(first):
            rule = _cumsum_as_array
    if rule is not None and _binds(_SIGNATURES[function], arguments, options):
        result = rule(*arguments, **options)
        if result is not NotImplemented:
            return result
    return _call_on_arrays(function, _name(function), arguments, options)


def call_ufunc(
    ufunc: np.ufunc, method: str, operands: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if method == "__call__" and not options and ufunc.nout == 1:
        return elementwise.apply(ufunc, *operands)
    name = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if method == "at" and isinstance(operands[0], Tensor):  # NumPy would ignore the read-only flag
        raise ValueError(f"{name} cannot change a Tensor, which is read-only")
    if ("out" in options or method == "at") and any(map(is_recorded, operands)):
        raise no_gradient(f"{name} into an array (write `a = a + t`, not `a += t`)")
    return _call_on_arrays(getattr(ufunc, method), name, operands, options)


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)


def _binds(
    signature: inspect.Signature, arguments: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    try:
        signature.bind(*arguments, **options)
    except TypeError:
        return False
    return True


def _call_on_arrays(
    function: Callable[..., Any], name: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Call a NumPy function that has no gradient rule.

    If a tape is watching an argument, any result but integers and bools is refused, since it would
    lose its gradient.
    """
    given = flatten((arguments, options))
    arrays = (each.numpy() if isinstance(each, Tensor) else each for each in given)
    arguments, options = rebuild((arguments, options), arrays)
    result = function(*arguments, **options)
    if function not in _NEED_NO_GRADIENT and any(map(is_recorded, given)):
        kinds = {np.asarray(part).dtype.kind for part in flatten(result)}
        if not kinds <= set("biu"):
            backward = refuse_gradient(
                f"{name} with these arguments" if function in _SIGNATURES else name
            )
            tensors = tuple(map(constant, flatten(result)))
            record(lambda _: backward, tuple(given), tensors)
            return rebuild(result, iter(tensors))
    return result
