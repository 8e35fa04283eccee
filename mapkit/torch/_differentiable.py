"""Lets a function of mapkit's tensors carry PyTorch's gradients."""

from __future__ import annotations

import contextlib
import functools
import itertools
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from mapkit._autodiff.tape import GradientTape
from mapkit._base import dtypes
from mapkit._inputs.convert import constant
from mapkit._inputs.libraries.torch import as_torch, from_torch
from mapkit._inputs.ragged import Ragged
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor
from mapkit._tensor.nests import flatten, rebuild
from mapkit.errors import InvalidArgumentError
from mapkit.sparse import SparseTensor
from mapkit.torch import _compat

# Types that are returned unchanged, since they cannot hold a tensor that a tape follows.
_PLAIN = (torch.Tensor, np.ndarray, np.generic, Ragged, numbers.Number, str, bytes, type(None))


def differentiable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of mapkit's tensors into one of PyTorch's, through which gradients flow.

    Parameters
    ----------
    function : callable
        It gets each torch tensor among its arguments as an `mk.Tensor`, or if sparse as an
        `mk.SparseTensor`, and may use maps, lists and sparse ops. It returns such tensors, alone or
        in lists, tuples and dicts.

    Returns
    -------
    callable
        It takes and gives torch tensors, and puts its results on its first tensor's device.

    Raises
    ------
    InvalidArgumentError
        On a call, if a gradient would be lost: `function` returns a map, a list or another object
        that may hold tensors, calls an `mk.Embedding`, or uses a tensor that requires grad and is
        not among its torch arguments.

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

    @_compat.uncompiled
    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return _call(function, (arguments, options))

    return wrapper


def _call(function: Callable[..., Any], given: tuple[Any, Any]) -> Any:
    _compat.refuse_capture()
    leaves = [_coalesced(each) for each in flatten(given)]
    tensors = [x.values() if x.is_sparse else x for x in leaves if isinstance(x, torch.Tensor)]
    device = tensors[0].device if tensors else torch.device("cpu")
    inputs = [constant(from_torch(each)) for each in tensors]
    rest = iter(inputs)
    arguments, options = rebuild(given, (_as_argument(each, rest) for each in leaves))
    tape = GradientTape(persistent=True)
    # The outer tape watches nothing, so it follows only the rows that an mk.Embedding gives.
    with GradientTape() if torch.is_grad_enabled() else contextlib.nullcontext():
        with _recording(tape, inputs, tensors):
            results = function(*arguments, **options)
        parts = [x.values if isinstance(x, SparseTensor) else x for x in flatten(results)]
        outputs = [each for each in parts if _is_numeric_tensor(each)]
        if any(map(is_recorded, outputs)):
            raise InvalidArgumentError(
                "A differentiable function called an mk.Embedding, or used a tensor that a "
                "GradientTape follows, whose gradient would be lost. Read the rows with "
                "mapkit.torch.Embedding.from_table(emb), and pass them as an argument; or for the "
                "values alone, use emb.lookup or mk.stop_gradient"
            )
    converted = iter(_Node.apply((tape, inputs, outputs, device), *tensors))
    return rebuild(results, (_as_result(each, converted) for each in flatten(results)))


def _recording(tape: GradientTape, inputs: list[Tensor], tensors: Sequence[torch.Tensor]) -> Any:
    """A context in which `tape` follows each input whose torch tensor needs a gradient."""
    watched = [each for each, tensor in zip(inputs, tensors, strict=True) if tensor.requires_grad]
    if not (watched and torch.is_grad_enabled()):
        return contextlib.nullcontext()
    tape.watch(watched)
    return tape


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


def _is_numeric_tensor(result: Any) -> bool:
    if isinstance(result, Tensor) and result.dtype is dtypes.variant:
        raise InvalidArgumentError(
            "PyTorch has no maps or lists, so their gradient would be lost. Return their tensors"
        )
    if not isinstance(result, (Tensor, *_PLAIN)):
        raise InvalidArgumentError(
            f"A differentiable function returned a {type(result).__name__}, whose tensors would "
            "lose their gradient. Return them alone, or in lists, tuples and dicts"
        )
    return isinstance(result, Tensor) and dtypes.is_numeric(result.dtype)


def _as_result(result: Any, outputs: Any) -> Any:
    if not (isinstance(result, SparseTensor) and _is_numeric_tensor(result.values)):
        return next(outputs) if _is_numeric_tensor(result) else result
    values = next(outputs)
    indices = as_torch(result.indices.numpy().T.copy(), values.device)
    return torch.sparse_coo_tensor(indices, values, result.shape, check_invariants=True)


class _Node(torch.autograd.Function):
    """One node of autograd's graph, for the steps on a tape from some inputs to some outputs."""

    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call, (_, _, outputs, device) = call, call
        ctx.save_for_backward(*tensors)
        return tuple(as_torch(each.numpy().copy(), device) for each in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        tape, inputs, outputs, device = ctx.call
        tensors, learn = ctx.saved_tensors, ctx.needs_input_grad[1:]
        floats = [n for n, each in enumerate(outputs) if dtypes.kind_of(each.dtype) in "fc"]
        given = [gradients[n] for n in floats]
        weights = [constant(from_torch(each)) for each in given]
        sources = list(itertools.compress(inputs, learn))
        all_inputs, all_tensors = [*inputs, *weights], [*tensors, *given]
        # Under create_graph the same tape records this pass too. Calling the function again could
        # give other values, as it would with dropout.
        with _recording(tape, all_inputs, all_tensors):
            pulled = tape.gradient([outputs[n] for n in floats], sources, weights, "zero")
        found = iter(_Node.apply((tape, all_inputs, pulled, device), *all_tensors))
        pairs = zip(tensors, learn, strict=True)
        return None, *(next(found).to(each.device) if learns else None for each, learns in pairs)
