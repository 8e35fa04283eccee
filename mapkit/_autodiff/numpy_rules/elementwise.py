"""NumPy's ufuncs on tensors, and the table of their gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapkit._autodiff.numpy_rules.shaping import reshape, swapaxes, unbroadcast, wrap_combined
from mapkit._autodiff.refusal import refuse_gradient
from mapkit._autodiff.values import Backward, add_alike, zeros_like
from mapkit._base import dtypes
from mapkit._inputs.convert import as_operand
from mapkit._native.recorder import Bound, is_recorded, record, recording
from mapkit._native.sequences import snapshot
from mapkit._native.tensor import Tensor, adopt

# Python numbers are not converted, so that they take the other operand's dtype.
_NUMBERS = (int, float, complex)
_OPERANDS = (np.ndarray, np.generic, Sequence)


def _matmul_left(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    product: Tensor = _as_matrix(g, x, y) @ (y[None] if y.ndim == 1 else swapaxes(y, -1, -2))
    return product[..., 0, :] if x.ndim == 1 else product


def _matmul_right(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    product: Tensor = (x[:, None] if x.ndim == 1 else swapaxes(x, -1, -2)) @ _as_matrix(g, x, y)
    return product[..., 0] if y.ndim == 1 else product


def _as_matrix(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The product's gradient, with the axes that vector operands dropped."""
    shape = (*g.shape, 1) if y.ndim == 1 else g.shape
    return reshape(g, (*shape[:-1], 1, shape[-1]) if x.ndim == 1 else shape)


def _promoted(result: Tensor, operand: Any) -> Any:
    """The operand in the result's dtype, as the ufunc itself saw it."""
    return operand.astype(result.dtype) if isinstance(operand, Tensor) else operand


def _power_base(g: Tensor, x: Any, y: Any) -> Any:
    return g * y * x ** (y - 1 + ((x == 0) & (y == 0)))  # 0 ** 0 must not lead to 0 ** -1


def _is_selected(operand: Any, extreme: Tensor) -> Any:
    """Where np.maximum or np.minimum returned this operand, as it always does for a NaN."""
    return (operand == extreme) | (operand != operand)


def _softmax_weight(own: Any, other: Any) -> Any:
    """exp(own) / (exp(own) + exp(other)), with no overflow and no loss at huge values."""
    is_tie = (own == other) & np.isinf(own)  # where the difference would be NaN
    if np.any(is_tie):
        own, other = where(is_tie, 0, own), where(is_tie, 0, other)
    return np.exp(-np.logaddexp(0, other - own))


# For each ufunc, one function for each operand. It takes the result's gradient g, the result r and
# the operands, and returns that operand's gradient before `unbroadcast`.
GRADIENTS: dict[np.ufunc, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda g, r, x, y: g, lambda g, r, x, y: g),
    np.subtract: (lambda g, r, x, y: g, lambda g, r, x, y: -g),
    np.multiply: (lambda g, r, x, y: g * y, lambda g, r, x, y: g * x),
    np.divide: (lambda g, r, x, y: g / y, lambda g, r, x, y: -g * r / y),
    np.power: (
        lambda g, r, x, y: _power_base(g, _promoted(r, x), _promoted(r, y)),
        # Where x is 0, take log(1), since 0 * log(0) would be NaN.
        lambda g, r, x, y: g * r * np.log(_promoted(r, x) + (x == 0)),
    ),
    np.matmul: (
        lambda g, r, x, y: _matmul_left(g, x, y),
        lambda g, r, x, y: _matmul_right(g, x, y),
    ),
    np.maximum: (
        lambda g, r, x, y: where(_is_selected(x, r), g, 0),
        lambda g, r, x, y: where(_is_selected(x, r), 0, g),
    ),
    np.logaddexp: (
        lambda g, r, x, y: g * _softmax_weight(_promoted(r, x), y),
        lambda g, r, x, y: g * _softmax_weight(_promoted(r, y), x),
    ),
    np.negative: (lambda g, r, x: -g,),
    np.positive: (lambda g, r, x: g,),
    np.absolute: (lambda g, r, x: g * np.sign(x._array),),
    np.sqrt: (lambda g, r, x: g / (2 * r),),
    np.square: (lambda g, r, x: 2 * g * x,),
    np.exp: (lambda g, r, x: g * r,),
    np.expm1: (lambda g, r, x: g * np.exp(x),),
    np.log: (lambda g, r, x: g / x,),
    np.log1p: (lambda g, r, x: g / (1 + x),),
    np.tanh: (lambda g, r, x: g * (1 - r * r),),
    np.sin: (lambda g, r, x: g * np.cos(x),),
    np.cos: (lambda g, r, x: -g * np.sin(x),),
}
GRADIENTS[np.minimum] = GRADIENTS[np.maximum]
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_REAL_LINEAR = (np.add, np.subtract, np.negative, np.positive)


def apply(ufunc: np.ufunc, *given: Any) -> Any:
    """The result as a tensor, or NotImplemented for an operand of an unknown type."""
    operands, arrays = list(given), list(given)
    has_objects = False
    for position, operand in enumerate(given):
        if not isinstance(operand, Tensor):
            if isinstance(operand, _NUMBERS):
                continue
            if operand is None and ufunc in (np.equal, np.not_equal):
                return adopt(np.full(given[1 - position].shape, ufunc is np.not_equal))
            is_array = isinstance(operand, _OPERANDS) or hasattr(operand, "__array__")
            if not is_array or hasattr(operand, "_has_own_operators"):
                return NotImplemented
            is_pandas = hasattr(operand, "__pandas_priority__")
            if is_pandas and ufunc in _COMPARISONS and any(map(is_recorded, given)):
                # pandas deferred to us, but takes only its own booleans for a mask.
                return ufunc(*(x.numpy() if isinstance(x, Tensor) else x for x in given))
            operand = operands[position] = as_operand(operand)
        arrays[position] = operand._array
        has_objects |= type(operand.dtype) is dtypes.OpaqueDType
    if has_objects:
        return _apply_to_objects(ufunc, [as_operand(each) for each in operands])
    result = adopt(np.asarray(ufunc(*arrays)))
    if recording:
        record(_rule, tuple(operands), result, ufunc, tuple(map(is_recorded, operands)), *operands)
    return result


def _is_complex(*values: Any) -> bool:
    return any(isinstance(each, Tensor) and each._array.dtype.kind == "c" for each in values)


def _rule(result: Tensor, ufunc: np.ufunc, wanted: tuple[bool, ...], *operands: Any) -> Backward:
    if ufunc not in GRADIENTS:
        return refuse_gradient(f"np.{ufunc.__name__}")
    if ufunc not in _REAL_LINEAR and _is_complex(result, *operands):
        return refuse_gradient(f"np.{ufunc.__name__} of complex numbers")
    return Bound(_backward, ufunc, wanted, result, operands)


def _backward(
    g: Tensor, ufunc: np.ufunc, wanted: tuple[bool, ...], result: Tensor, operands: tuple[Any, ...]
) -> list[Tensor | None]:
    return [
        unbroadcast(gradient(g, result, *operands), operand) if is_wanted else None
        for gradient, operand, is_wanted in zip(GRADIENTS[ufunc], operands, wanted, strict=True)
    ]


def _apply_to_objects(ufunc: np.ufunc, operands: list[Tensor]) -> Tensor:
    kinds = {operand.dtype for operand in operands}
    if ufunc is np.add and kinds == {dtypes.variant}:
        return add_alike(*operands)
    if ufunc is not np.equal and ufunc is not np.not_equal:
        raise TypeError(
            f"np.{ufunc.__name__} does not apply to {' and '.join(sorted(map(str, kinds)))}"
        )
    arrays = [operand._array for operand in operands]
    if kinds & {dtypes.variant, dtypes.resource}:  # a handle equals only itself
        arrays = [np.vectorize(id, [np.uintp])(array) for array in arrays]
    return adopt(np.asarray(ufunc(*arrays)))


def where(condition: Any, x: Any, y: Any) -> Tensor:
    mask = np.array(snapshot(condition), bool)
    choices = [each if isinstance(each, _NUMBERS) else as_operand(each) for each in (x, y)]
    array = np.where(mask, *(c._array if isinstance(c, Tensor) else c for c in choices))
    result = wrap_combined(array, [as_operand(choice) for choice in choices])

    def rule(result: Tensor, x: Any, y: Any) -> Backward:
        if result.dtype is dtypes.variant:
            return refuse_gradient("np.where of maps and lists")
        wants_x, wants_y = is_recorded(x), is_recorded(y)
        return lambda g: (
            unbroadcast(where(mask, g, zeros_like(g)), x) if wants_x else None,
            unbroadcast(where(mask, zeros_like(g), g), y) if wants_y else None,
        )

    if recording:
        record(rule, tuple(choices), result, *choices)
    return result
