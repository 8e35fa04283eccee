"""Calls a project's kernels and gradient rules for its wrappers, and checks their results."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from mapkit._autodiff.tape import custom_rule, stop_gradient
from mapkit._autodiff.values import Backward
from mapkit._base import dtypes
from mapkit._base.messages import message
from mapkit._inputs.convert import constant
from mapkit._native.recorder import record
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN
from mapkit._tensor.nests import flatten
from mapkit.errors import InternalError, InvalidArgumentError


def run_kernel(kernel: Callable[..., Any], /, *arguments: Any, **outputs: tuple[Any, ...]) -> Any:
    """Call a kernel on read-only arrays, and give copies of its results as new tensors.

    `outputs` maps each name to the spec's `(dtype, shape)`, or `(dtype, shape, count)` for a list.
    """
    returned = kernel(*map(_as_array, arguments))
    source = f"The kernel {getattr(kernel, '__name__', kernel)}"
    results = () if returned is None else returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(outputs):
        raise InternalError(f"{source} gave {len(results)} outputs, not {len(outputs)}")
    tensors = [
        _as_output(result, f"{source} gave {name}", *stated)
        for result, (name, stated) in zip(results, outputs.items(), strict=True)
    ]
    return tensors[0] if len(tensors) == 1 else tuple(tensors) or None


def _as_array(argument: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_as_array, argument))
    is_data = isinstance(argument, Tensor) and argument.dtype not in (
        dtypes.variant,
        dtypes.resource,
    )
    return argument.numpy() if is_data else argument


def _as_output(value: Any, source: str, dtype: Any, shape: Any, count: Any = None) -> Any:
    if count is not None:
        if not (isinstance(value, list) and len(value) == count):
            raise InternalError(f"{source} as {value!r:.60}, but the spec has a list of {count}")
        return [_as_output(each, source, dtype, shape) for each in value]
    has_dtype = isinstance(value, np.ndarray | np.generic | Tensor) or dtype is UNKNOWN
    try:
        # A new tensor, even for an input that comes back: a tape tells tensors apart by identity.
        tensor = stop_gradient(constant(value, None if has_dtype else dtype))
    except InvalidArgumentError as error:
        raise InternalError(f"{source} as {value!r:.60}: {error}") from None
    if not (dtype == tensor.dtype and shape == tensor.shape):
        text = " as {} of shape {}, but the spec has {} of shape {}"
        raise InternalError(source + message(text, tensor.dtype, tensor.shape, dtype, shape))
    return tensor


def record_rule(rule: str, inputs: tuple[Any, ...], result: Any, *arguments: Any) -> None:
    """Record a call on the tapes, with the checks of `custom_gradient`.

    The rule is named as `module:function` and imported late, so that it may import the wrappers.
    """

    def checked(outputs: tuple[Tensor, ...], *owned: Any) -> Backward:
        backward = pkgutil.resolve_name(rule)(result, *owned)
        if not callable(backward):
            raise TypeError(f"The rule {rule} must return a function of the outputs' gradients")
        return custom_rule(outputs, inputs, backward)

    record(checked, tuple(flatten(inputs)), tuple(flatten(result)), *arguments)
