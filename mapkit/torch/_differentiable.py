"""Lets a function of mapkit's tensors carry PyTorch's gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from mapkit._autodiff.tape import GradientTape
from mapkit._base import dtypes
from mapkit._inputs.convert import constant
from mapkit._inputs.libraries.torch import as_torch, from_torch
from mapkit._native.tensor import Tensor
from mapkit._tensor.nests import flatten, rebuild
from mapkit.errors import InvalidArgumentError
from mapkit.sparse import SparseTensor
from mapkit.torch import _compat


def differentiable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of mapkit's tensors into one of PyTorch's, through which gradients flow.

    Parameters
    ----------
    function : callable
        It gets each torch tensor among its arguments as an `mk.Tensor`, or if sparse as an
        `mk.SparseTensor`, and may use maps, lists and sparse ops. It returns such tensors, alone or
        in lists, tuples and dicts. For a second derivative, it is called again.

    Returns
    -------
    callable
        It takes and gives torch tensors, and puts its results on its first tensor's device.

    Raises
    ------
    InvalidArgumentError
        On a call, if `function` returns a map or a list, or uses a torch tensor that requires grad
        and is not among its arguments.

    Examples
    --------
    >>> import torch
    >>> @mk.torch.differentiable
    ... def mean_of_first_two(rows):
    ...     return mk.sparse.segment_mean(rows, [0, 1], [0, 0])
    >>> rows = torch.tensor([[1.0], [3.0], [9.0]], requires_grad=True)
    >>> mean_of_first_two(rows).sum().backward()
    >>> rows.grad.flatten()
    tensor([0.5000, 0.5000, 0.0000])
    """

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return _compat.outside_the_graph(_call, function, (arguments, options))

    return wrapper


def _call(function: Callable[..., Any], given: tuple[Any, Any]) -> Any:
    _compat.refuse_capture()
    leaves = [_coalesced(each) for each in flatten(given)]
    tensors = [x.values() if x.is_sparse else x for x in leaves if isinstance(x, torch.Tensor)]
    device = tensors[0].device if tensors else torch.device("cpu")
    results: Any = None

    def on_tensors(*inputs: Tensor) -> list[Tensor]:
        nonlocal results
        rest = iter(inputs)
        arguments, options = rebuild(given, (_as_argument(each, rest) for each in leaves))
        results = function(*arguments, **options)
        parts = [x.values if isinstance(x, SparseTensor) else x for x in flatten(results)]
        return [each for each in parts if _has_numbers(each)]

    outputs = iter(_through_torch(on_tensors, tensors, device))
    return rebuild(results, (_as_result(each, outputs) for each in flatten(results)))


def _coalesced(value: Any) -> Any:
    if not isinstance(value, torch.Tensor) or (
        value.layout == torch.strided and not value.is_nested
    ):
        return value
    if value.is_nested or value.dense_dim():
        raise InvalidArgumentError(
            "differentiable takes dense tensors and sparse ones of scalars; pass this one's values"
        )
    return (value if value.is_sparse else value.to_sparse_coo()).coalesce()


def _as_argument(value: Any, converted: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if not value.is_sparse:
        return next(converted)
    return SparseTensor(value.indices().T.numpy(force=True), next(converted), tuple(value.shape))


def _has_numbers(result: Any) -> bool:
    if isinstance(result, Tensor) and result.dtype is dtypes.variant:
        raise InvalidArgumentError(
            "PyTorch has no maps or lists, so their gradient would be lost. Return their tensors"
        )
    return isinstance(result, Tensor) and dtypes.is_numeric(result.dtype)


def _as_result(result: Any, outputs: Any) -> Any:
    if not (isinstance(result, SparseTensor) and _has_numbers(result.values)):
        return next(outputs) if _has_numbers(result) else result
    values = next(outputs)
    indices = as_torch(result.indices.numpy().T.copy(), values.device)
    return torch.sparse_coo_tensor(indices, values, result.shape, check_invariants=True)


def _through_torch(
    function: Callable[..., list[Tensor]], tensors: list[torch.Tensor], device: Any
) -> tuple[torch.Tensor, ...]:
    """Call a function from tensors to a list of them, as one node of autograd's graph."""
    inputs = [constant(from_torch(each)) for each in tensors]
    learn = [torch.is_grad_enabled() and each.requires_grad for each in tensors]
    if not any(learn):
        return tuple(as_torch(each.numpy().copy(), device) for each in function(*inputs))
    with GradientTape(persistent=True) as tape:
        tape.watch([each for each, learns in zip(inputs, learn, strict=True) if learns])
        outputs = function(*inputs)
    results: tuple[torch.Tensor, ...] = _Node.apply(
        (function, tape, inputs, outputs, device), *tensors
    )
    return results


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call, (*_, outputs, device) = call, call
        ctx.save_for_backward(*tensors)
        return tuple(as_torch(each.numpy().copy(), device) for each in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        function, tape, inputs, outputs, device = ctx.call
        tensors, learn = ctx.saved_tensors, ctx.needs_input_grad[1:]
        floats = [n for n, each in enumerate(outputs) if dtypes.kind_of(each.dtype) in "fc"]

        def pull_back(tape: Any, inputs: Any, outputs: Any, given: Any) -> list[Tensor]:
            sources = [each for each, learns in zip(inputs, learn, strict=True) if learns]
            found: list[Tensor] = tape.gradient(
                [outputs[n] for n in floats], sources, given, "zero"
            )
            return found

        def from_the_start(*both: Tensor) -> list[Tensor]:
            inputs, given = both[: len(tensors)], list(both[len(tensors) :])
            with GradientTape() as tape:
                tape.watch([each for each, learns in zip(inputs, learn, strict=True) if learns])
                outputs = function(*inputs)
            return pull_back(tape, inputs, outputs, given)

        given = [gradients[n] for n in floats]
        if torch.is_grad_enabled():  # as under create_graph, so the gradients need a graph too
            found = iter(_through_torch(from_the_start, [*tensors, *given], device))
        else:
            pulled = pull_back(tape, inputs, outputs, [constant(from_torch(x)) for x in given])
            found = (as_torch(each.numpy().copy(), device) for each in pulled)
        pairs = zip(tensors, learn, strict=True)
        return None, *(next(found).to(each.device) if learns else None for each, learns in pairs)
