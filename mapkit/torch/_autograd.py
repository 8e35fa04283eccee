"""Joins a lookup to torch's autograd. The rows' gradient goes to a Pending."""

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
    elif anchor.requires_grad:  # a backward pass may then be for the weights alone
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
            ctx.weights_form = weights.shape, weights.device, weights.dtype
        return torch.from_numpy(found)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        array, slopes = gradient.numpy(force=True), None
        if ctx.needs_input_grad[0]:
            ctx.deliver(ctx.gradients.of_rows(array))
        if ctx.needs_input_grad[1]:
            shape, device, dtype = ctx.weights_form
            slopes = torch.from_numpy(ctx.gradients.of_weights(array)._array)
            slopes = slopes.reshape(shape).to(device, dtype)
        return None, slopes, None, None


class _Deliver(torch.autograd.Function):
    """Autograd runs its backward only in a pass that wants the anchor's gradient."""

    @staticmethod
    def forward(
        ctx: Any, anchor: torch.Tensor, held: list[KeyGradients], pending: Pending
    ) -> torch.Tensor:
        ctx.held, ctx.pending = held, pending
        return anchor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, None, None]:
        ctx.pending.add(ctx.held[-1])  # the latest
        ctx.held.clear()
        return None, None, None
