"""Joins a lookup to torch's autograd. The rows' gradient goes to a Pending."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from mapkit._embedding.embedding import Embedding
from mapkit._embedding.gradient import Part, Read
from mapkit.torch._pending import Pending


def find(
    table: Embedding, read: Read, admit: bool, anchor: torch.Tensor, weights: Any, pending: Pending
) -> torch.Tensor:
    deliver: Callable[[Part], None] = pending.add
    if not getattr(weights, "requires_grad", False):
        weights = None
    elif anchor.requires_grad:  # a backward pass may then be for the weights alone
        held: list[Part] = []
        anchor, deliver = _Deliver.apply(anchor, held, pending), held.append
    found: torch.Tensor = _Find.apply(anchor, weights, table, read, admit, deliver)
    return found


class _Find(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        anchor: torch.Tensor,
        weights: torch.Tensor | None,
        table: Embedding,
        read: Read,
        admit: bool,
        deliver: Callable[[Part], None],
    ) -> torch.Tensor:
        ctx.deliver, ctx.read = deliver, read.kept()  # first: a failure must admit no key
        found, ctx.rows = table._find_for_backward(ctx.read, admit, weights is not None)
        ctx.absent = found._residual
        if weights is not None:
            ctx.weights_form = weights.shape, weights.device, weights.dtype
        return torch.from_numpy(found._array)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        array, slopes = gradient.numpy(force=True), None
        if ctx.needs_input_grad[0]:
            ctx.deliver(ctx.read.rows_gradient(array, ctx.absent))
        if ctx.needs_input_grad[1]:
            shape, device, dtype = ctx.weights_form
            slopes = torch.from_numpy(ctx.read.weights_gradient(ctx.rows, array)._array)
            slopes = slopes.reshape(shape).to(device, dtype)
        return None, slopes, None, None, None, None


class _Deliver(torch.autograd.Function):
    """Autograd runs its backward only in a pass that wants the anchor's gradient."""

    @staticmethod
    def forward(ctx: Any, anchor: torch.Tensor, held: list[Part], pending: Pending) -> torch.Tensor:
        ctx.held, ctx.pending = held, pending
        return anchor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, None, None]:
        ctx.pending.add(ctx.held[-1])  # the latest
        ctx.held.clear()
        return None, None, None
