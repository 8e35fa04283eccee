"""Connects a read to torch's autograd: eagerly, and as custom ops for `torch.compile`.

A compiled graph takes only plain tensors, so three of those stand in for Python objects:

- The *token* holds a number that identifies the module. A read is declared to mutate the token, so
  that the compiler never drops, merges or reorders reads.
- The *ticket* identifies one read, for the backward pass.
- The *link* is the output of a `Link` node, whose inputs are the anchors. The compiled backward
  pass stages the rows' gradients in the module's `Reader`, and that node hands them to the anchors.
"""

import itertools
import weakref
from typing import Any, NoReturn, Sequence  # noqa: UP035 (PyTorch 2.6's ops need this Sequence)

import numpy as np
import torch

from mapkit._base.dtypes import Array
from mapkit.errors import UnimplementedError
from mapkit.torch import _compat

_READERS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by token
_READS: dict[int, Any] = {}  # the reads that compiled graphs have made, by ticket
_NUMBERS = itertools.count()


def _as_array(gradient: torch.Tensor) -> Array:
    is_narrow = gradient.dtype not in (torch.float32, torch.float64)
    return (gradient.float() if is_narrow else gradient).numpy(force=True)


def _weights_gradient(lookup: Any, gradient: Array, weights: torch.Tensor) -> torch.Tensor:
    found = torch.from_numpy(lookup.weights_gradient(gradient))
    return found.reshape(weights.shape).to(weights.device, weights.dtype)


class _RefuseSecondDerivative(torch.autograd.Function):
    """Ties a gradient to the tensors that it depends on, so that differentiating it raises.

    PyTorch's `once_differentiable` ties it to none, so `autograd.grad` would skip the term.
    """

    @staticmethod
    def forward(ctx: Any, boxed: list[torch.Tensor], *sources: Any) -> torch.Tensor:
        return boxed[0]

    @staticmethod
    def backward(ctx: Any, _: torch.Tensor) -> NoReturn:
        raise UnimplementedError(
            "Cannot differentiate twice through a mapkit module's rows or per_sample_weights. Take "
            "the first gradient with respect to the module's output; or use an IdMap before "
            "torch.nn.Embedding"
        )


def _first_order_only(gradient: torch.Tensor | None, *sources: Any) -> torch.Tensor | None:
    if gradient is None or not torch.is_grad_enabled():  # grad is on only under create_graph
        return gradient
    tied: torch.Tensor = _RefuseSecondDerivative.apply([gradient], *sources)
    return tied


class AttachLookup(torch.autograd.Function):
    """Attaches a finished lookup to the autograd graph."""

    @staticmethod
    def forward(ctx: Any, done: Any, weights: Any, *anchors: torch.Tensor) -> torch.Tensor:
        results, ctx.lookup = done
        ctx.weights = weights
        return torch.from_numpy(results)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        array, lookup, weights = _as_array(gradient), ctx.lookup, ctx.weights
        of_weights = None if weights is None else _weights_gradient(lookup, array, weights)
        of_rows = lookup.gradients(array)
        if torch.is_grad_enabled():  # as under create_graph
            of_weights = _first_order_only(of_weights, gradient, weights, *lookup.anchors)
            of_rows = [_first_order_only(each, gradient, weights) for each in of_rows]
        return None, of_weights, *of_rows


class Link(torch.autograd.Function):
    """Hands the staged gradients of all a module's compiled reads to its anchors.

    The node saves no tensor, so every backward pass can reuse it.
    """

    @staticmethod
    def forward(ctx: Any, staged: Any, like: torch.Tensor, *anchors: torch.Tensor) -> torch.Tensor:
        ctx.staged, ctx.count = staged, len(anchors)
        return torch.zeros_like(like)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        sums: list[Any] = [None] * ctx.count
        for gradients in ctx.staged.pop(_compat.backward_pass(), ()):
            for at, each in enumerate(gradients):
                if each is not None:
                    sums[at] = each if sums[at] is None else sums[at] + each
        return None, None, *(_first_order_only(each, gradient) for each in sums)


class Reader:
    """A module's read method and staged gradients, which a compiled graph finds by token."""

    def __init__(self, read: Any) -> None:
        self.read: Any = weakref.WeakMethod(read)  # a cycle would delay freeing the module
        self.staged: dict[int, list[Any]] = {}  # the anchors' gradients, by backward pass

    def new_token(self) -> torch.Tensor:
        _READERS[number := next(_NUMBERS)] = self
        return torch.tensor([number], device="cpu")


def reader_of(token: torch.Tensor) -> Any:
    return _READERS[int(token)]


def custom_op(name: str, *mutated: str) -> Any:
    options: Any = _compat.UNSAFE_FOR_CUDA_GRAPHS  # a replayed CUDA graph would skip the op
    return torch.library.custom_op(f"mapkit::{name}", mutates_args=mutated, **options)


@custom_op("read", "token")
def read_op(
    token: torch.Tensor,
    like: torch.Tensor,
    inputs: Sequence[torch.Tensor],
    offsets: torch.Tensor | None,
    weights: torch.Tensor | None,
    shape: Sequence[int],
    has_grad: bool,
    weights_learn: bool,
    admit: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the results and a ticket. The read is kept for backward while the ticket lives."""
    reader = reader_of(token)
    if _compat.backward_pass() < 0:
        reader.staged.clear()  # left by backward passes that never reached the link
    results, lookup = reader.read()(inputs, offsets, weights, has_grad, weights_learn, admit)
    ticket = np.array([number := next(_NUMBERS)])
    _READS[number] = reader, lookup
    weakref.finalize(ticket, _READS.pop, number)
    return torch.from_numpy(results).to(like.device, like.dtype), torch.from_numpy(ticket)


@read_op.register_fake
def _(token: Any, like: Any, inputs: Any, offsets: Any, weights: Any, shape: Any, *_: Any) -> Any:
    return like.new_empty(shape), torch.empty(1, dtype=torch.int64, device="cpu")


@custom_op("read_backward")
def read_backward_op(
    gradient: torch.Tensor, ticket: torch.Tensor, weights: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Stage the rows' gradients. Return a zero gradient for the link, and the weights' gradient.

    The zero only makes autograd run the `Link` node.
    """
    (reader, lookup), array = _READS[int(ticket)], _as_array(gradient)
    reader.staged.setdefault(_compat.backward_pass(), []).append(lookup.gradients(array))
    if weights is None:
        return gradient.new_zeros(1), gradient.new_empty(0)
    return gradient.new_zeros(1), _weights_gradient(lookup, array, weights)


@read_backward_op.register_fake
def _(gradient: torch.Tensor, ticket: Any, weights: Any) -> Any:
    like = gradient.new_empty(0) if weights is None else weights
    return gradient.new_empty(1), like.new_empty(like.shape)


@custom_op("attach")
def attach_op(
    results: torch.Tensor, link: torch.Tensor, ticket: torch.Tensor, weights: torch.Tensor | None
) -> torch.Tensor:
    """Make the results differentiable. `read_op` cannot, since it mutates an argument."""
    return results.clone()


@attach_op.register_fake
def _(results: torch.Tensor, *_: Any) -> torch.Tensor:
    return torch.empty_like(results)


def _save_attach_inputs(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[2:])


def _attach_backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
    ticket, weights = ctx.saved_tensors
    of_link, of_weights = read_backward_op(gradient, ticket, weights)
    return None, of_link, None, None if weights is None else of_weights


attach_op.register_autograd(_attach_backward, setup_context=_save_attach_inputs)
