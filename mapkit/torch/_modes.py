"""What torch is doing around a call. It has no public way to ask some of this."""

import sys
from collections.abc import Callable
from typing import Any

import torch

from mapkit.errors import UnimplementedError

_CANNOT_HOLD = (
    "{} cannot hold a mapkit module, whose rows live outside torch. Export the rest of the model "
    "with the module's results as its input, and save table.for_serving() beside it"
)


def backward_pass() -> int:
    """A number for the backward pass that is running in this thread, or -1."""
    return torch._C._current_graph_task_id()


def is_in_function() -> bool:
    """Whether this is the forward of an autograd.Function, as in a reentrant checkpoint.

    Gradients are off there, as under `no_grad`; but unlike there, so are forward-mode ones.
    """
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def may_be_replayed() -> bool:
    """Whether an activation checkpoint may run this call again during the backward pass."""
    try:  # A checkpoint sets hooks on saved tensors, and this refuses to start while there are any.
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return is_in_function()
    except RuntimeError:
        return True


def outside_the_graph(function: Callable[..., torch.Tensor], *arguments: Any) -> torch.Tensor:
    """Call `function`. `torch.compile` breaks its graph here, and does not look inside."""
    # The compiler may be at work without `is_compiling`: it gives up on a function that is passed
    # an array of strings, and goes on to those that it calls.
    if torch.compiler.is_compiling() or "torch._dynamo" in sys.modules:
        return _call_uncompiled(function, *arguments)
    return function(*arguments)


def _call(function: Callable[..., torch.Tensor], *arguments: Any) -> torch.Tensor:
    return function(*arguments)


# As `torch.compiler.disable`, which would import the whole compiler at once.
_call_uncompiled = torch._disable_dynamo(_call)  # type: ignore[attr-defined, unused-ignore]


def refuse_export() -> None:
    # PyTorch 2.6 lacks is_exporting, but there only an export sets this flag.
    if getattr(torch.compiler, "is_exporting", lambda: torch.compiler._is_compiling_flag)():
        raise UnimplementedError(_CANNOT_HOLD.format("torch.export"))


def refuse_trace() -> None:
    if torch.jit.is_tracing():  # type: ignore[attr-defined, unused-ignore]
        raise UnimplementedError(_CANNOT_HOLD.format("torch.jit.trace"))


def has_other_ranks() -> bool:
    distributed = torch.distributed
    return (
        distributed.is_available()
        and distributed.is_initialized()
        and distributed.get_world_size() > 1
    )
