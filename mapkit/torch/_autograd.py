"""Connects a read to torch's autograd: eagerly, and as custom ops for `torch.compile`.

The rows' gradients go to the module's `Pending`. The anchor's own gradient is zeros, which draws
the backward pass on to it, where `Pending` takes over.
"""

import itertools
import weakref
from typing import Any, Sequence  # noqa: UP035 (PyTorch 2.6 knows no other in an op's signature)

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from mapkit.torch._modes import refuse_export

MODULES: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by their ids
_READS: dict[int, Any] = {}  # those that compiled graphs have made, by ticket
_NUMBERS = itertools.count()


def _backward(
    module: Any, read: Any, gradient: torch.Tensor, of_rows: bool, weights: Any
) -> torch.Tensor | None:
    """Stage the rows' gradients, and return that of the weights if those are given."""
    is_narrow = gradient.dtype not in (torch.float32, torch.float64)
    array = (gradient.float() if is_narrow else gradient).numpy(force=True)
    if of_rows:
        module._pending.stage(read.gradients(module._places(array)))
    if weights is None:
        return None
    found = torch.from_numpy(read.weights_gradient(array, weights.numel()))
    return found.reshape(weights.shape).to(weights.device, weights.dtype)


class Find(torch.autograd.Function):
    """Gives the results of a read that has been made a place in the graph."""

    @staticmethod
    def forward(
        ctx: Any, anchor: torch.Tensor, weights: Any, done: tuple[Any, ...]
    ) -> torch.Tensor:
        ctx.module, ctx.read, results = done
        ctx.weights = None if weights is None else weights.detach()
        return torch.from_numpy(results)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        of_rows = ctx.needs_input_grad[0]
        of_weights = _backward(ctx.module, ctx.read, gradient, of_rows, ctx.weights)
        return torch.zeros_like(ctx.module.anchor) if of_rows else None, of_weights, None


def new_call_site() -> int:
    """Two equal calls would be merged into one, so each gets a number when it is compiled."""
    return next(_NUMBERS)


# As `torch.compiler.assume_constant_result` does, which would import the whole compiler.
new_call_site._dynamo_marked_constant = True  # type: ignore[attr-defined]


@torch.library.custom_op("mapkit::read", mutates_args=())
def read_op(
    anchor: torch.Tensor,
    inputs: Sequence[torch.Tensor],
    offsets: torch.Tensor | None,
    weights: torch.Tensor | None,
    shape: Sequence[int],
    module_id: int,
    call_site: int,
    admit: bool,
    weights_learn: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The results, and a ticket that keeps the read for the backward pass as long as it lives."""
    module = MODULES[module_id]
    results, read = module._read(
        module._from_tensors(inputs), offsets, weights, admit, weights_learn
    )
    ticket = np.array([number := next(_NUMBERS)])
    _READS[number] = module, read
    weakref.finalize(ticket, _READS.pop, number)
    return torch.from_numpy(results).to(anchor.device, anchor.dtype), torch.from_numpy(ticket)


@read_op.register_fake
def _(anchor: torch.Tensor, inputs: Any, offsets: Any, weights: Any, shape: Any, *_: Any) -> Any:
    refuse_export()  # PyTorch 2.6 shows a strict export only here
    return anchor.new_empty(shape), torch.empty(1, dtype=torch.int64, device="cpu")


@torch.library.custom_op("mapkit::read_backward", mutates_args=())
def read_backward_op(
    gradient: torch.Tensor,
    ticket: torch.Tensor,
    anchor: torch.Tensor,
    weights: torch.Tensor | None,
    of_rows: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    module, read = _READS[int(ticket)]
    of_weights = _backward(module, read, gradient, of_rows, weights)
    return anchor.new_zeros(anchor.shape), anchor.new_empty(0) if of_weights is None else of_weights


@read_backward_op.register_fake
def _(gradient: Any, ticket: Any, anchor: torch.Tensor, weights: Any, of_rows: bool) -> Any:
    like = anchor.new_empty(0) if weights is None else weights
    return anchor.new_empty(anchor.shape), like.new_empty(like.shape)


def _set_up(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    anchor, keys, _, weights, *_, weights_learn = inputs
    ctx.save_for_backward(output[1], anchor, weights if weights_learn else None)
    ctx.key_count = len(keys)


def _op_backward(ctx: Any, gradient: torch.Tensor, _: object) -> tuple[Any, ...]:
    ticket, anchor, weights = ctx.saved_tensors
    of_rows = ctx.needs_input_grad[0]
    of_anchor, of_weights = read_backward_op(gradient, ticket, anchor, weights, of_rows)
    of_weights = None if weights is None else of_weights
    return of_anchor if of_rows else None, [None] * ctx.key_count, None, of_weights, *[None] * 5


read_op.register_autograd(_op_backward, setup_context=_set_up)
