"""The gradient tape, and the two ways to overrule it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import mapkit._autodiff.op_rules  # noqa: F401  (registers the ops' rules)
from mapkit._autodiff.refusal import in_custom_gradient
from mapkit._autodiff.sparse_gradient import KeyedSource, sparse_gradient
from mapkit._autodiff.values import Backward, add_alike, as_gradient, zeros_like
from mapkit._base.messages import naming_memory
from mapkit._native.recorder import Recorder, is_differentiable, is_recorded, record, recording
from mapkit._native.support.thread_modes import call_in_mode
from mapkit._native.tensor import Tensor, adopt, retain
from mapkit._tensor.convert import TensorLike, constant, convert
from mapkit._tensor.nests import flatten, flatten_like, rebuild


class GradientTape(Recorder):
    """Records, in the thread that enters it, what is computed from the tensors that it watches.

    Only a `persistent` tape gives gradients more than once.
    """

    def __init__(self, persistent: bool = False) -> None:
        self._is_persistent = persistent

    def watch(self, tensor: Any) -> None:
        """Follow a tensor, map or list, or a nest of them. Integers and strings are passed over."""
        for each in _tensors(tensor, "watch"):
            self._watch(each)

    def gradient(self, target: Any, sources: Any, output_gradients: Any = None) -> Any:
        """The gradient of the sum of `target` for each of `sources`, in their structure.

        `output_gradients` weighs the target's elements. A source that the target does not depend
        on gets None.
        """
        self._check_unspent()
        wanted = _tensors(sources, "take a gradient for")
        targets = _tensors(target, "differentiate")
        weights = flatten_like(target, output_gradients, "output_gradients")
        with naming_memory("computing gradients"):
            seeds = [
                (each, _ones_like(each) if weight is None else _gradient_for(each, weight))
                for each, weight in zip(targets, weights, strict=True)
                if is_differentiable(each)
            ]
            gradients: list[Any] = self._backward(seeds, wanted, add_alike, not self._is_persistent)
        for position, source in enumerate(flatten(sources)):
            if isinstance(gradients[position], list):
                gradients[position] = sparse_gradient(source, gradients[position])
        return rebuild(sources, iter(gradients))


GradientTape.__module__ = "mapkit"


def _tensors(nest: Any, action: str) -> list[Tensor]:
    leaves = [x._handle if isinstance(x, KeyedSource) else x for x in flatten(nest)]
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            kind = type(leaf).__name__
            hint = "use its .values" if kind == "SparseTensor" else "see mk.constant"
            raise TypeError(f"A tape can only {action} tensors, not {kind}; {hint}")
    return leaves


def _ones_like(target: Tensor) -> Tensor:
    if not isinstance(target.dtype, np.dtype):
        raise TypeError("A map or a list cannot be summed: give output_gradients for it")
    return adopt(np.ones(target.shape, target.dtype) if target.shape else np.array(1, target.dtype))


def _gradient_for(value: Tensor, given: Any) -> Tensor:
    return as_gradient(retain(convert(given, value.dtype, "a gradient")), value)


def stop_gradient(value: TensorLike) -> Tensor:
    """The same value, through which no gradient flows."""
    return constant(value)._twin()


def custom_gradient(function: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorate a function that returns its result and a function for its gradient.

    That one takes a gradient for each tensor of the result, and returns one, or None, for each
    positional argument. Gradients reach those arguments alone.
    """

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if any(map(is_recorded, flatten(options))):
            raise TypeError("Pass the tensors that need a custom gradient by position")
        returned = call_in_mode(in_custom_gradient, function, arguments, options)
        if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
            raise TypeError("A custom_gradient function must return (result, gradient function)")
        outputs = tuple(map(stop_gradient, flatten(returned[0])))
        if recording:
            record(_custom_rule, tuple(flatten(arguments)), outputs, arguments, returned[1])
        return rebuild(returned[0], iter(outputs))

    return wrapper


def _custom_rule(
    outputs: tuple[Tensor, ...], arguments: tuple[Any, ...], function: Callable[..., Any]
) -> Backward:
    inputs = [each if is_recorded(each) else None for each in flatten(arguments)]
    form = rebuild(arguments, iter(inputs))  # the caller may change its lists afterwards

    def backward(*gradients: Tensor | None) -> list[Tensor | None]:
        pairs = zip(gradients, outputs, strict=True)
        returned = function(*(zeros_like(output) if g is None else g for g, output in pairs))
        if len(form) == 1 and not (isinstance(returned, tuple) and len(returned) == 1):
            returned = (returned,)
        given = flatten_like(form, returned, "The gradients from a custom_gradient function")
        return [
            None if each is None or gradient is None else _gradient_for(each, gradient)
            for each, gradient in zip(inputs, given, strict=True)
        ]

    return backward
