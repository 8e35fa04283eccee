"""Connects a lookup to torch's autograd.

The rows are not torch parameters, so their gradients go to the module's `Pending`. `anchor` is the
module's empty parameter, which stands for the rows in autograd's graph.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from mapkit._autodiff.sparse_gradient import KeyGradients
from mapkit._embedding.training import Lookup
from mapkit.torch._pending import Pending


def find(lookup: Lookup, anchor: torch.Tensor, weights: Any, pending: Pending) -> torch.Tensor:
    deliver: Callable[[KeyGradients], None] = pending.add
    if not getattr(weights, "requires_grad", False):
        weights = None
    elif anchor.requires_grad:
        # A backward pass may ask for the weights' gradient alone, so hold back that of the rows
        # until autograd reaches the anchor.
        held: list[KeyGradients] = []
        anchor, deliver = _Deliver.apply(anchor, held, pending), held.append
    found: torch.Tensor = _Find.apply(anchor, weights, lookup, deliver)
    return found


class _Find(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        anchor: torch.Tensor,
        weights: torch.Tensor | None,
        lookup: Lookup,
        deliver: Callable[[KeyGradients], None],
    ) -> torch.Tensor:
        ctx.deliver = deliver
        found, ctx.gradients = lookup.run(weights_learn=weights is not None)
        if weights is not None:
            ctx.weights_metadata = weights.shape, weights.device, weights.dtype
        return torch.from_numpy(found)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        array, weights_gradient = gradient.numpy(force=True), None
        if ctx.needs_input_grad[0]:
            ctx.deliver(ctx.gradients.of_rows(array))
        if ctx.needs_input_grad[1]:
            shape, device, dtype = ctx.weights_metadata
            weights_gradient = torch.from_numpy(ctx.gradients.of_weights(array)._array)
            weights_gradient = weights_gradient.reshape(shape).to(device, dtype)
        return None, weights_gradient, None, None


class _Deliver(torch.autograd.Function):
    """Passes the held gradient to `pending`, if the backward pass reaches the anchor."""

    @staticmethod
    def forward(
        ctx: Any, anchor: torch.Tensor, held: list[KeyGradients], pending: Pending
    ) -> torch.Tensor:
        ctx.held, ctx.pending = held, pending
        return anchor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, None, None]:
        ctx.pending.add(ctx.held[-1])  # Earlier ones are from passes for the weights alone.
        ctx.held.clear()
        return None, None, None
