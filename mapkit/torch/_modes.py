"""What torch is doing around a call. It has no public way to ask some of this."""

import torch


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
    return (
        is_in_function() or torch._C._autograd._top_saved_tensors_default_hooks(False) is not None
    )


def has_other_ranks() -> bool:
    distributed = torch.distributed
    return (
        distributed.is_available()
        and distributed.is_initialized()
        and distributed.get_world_size() > 1
    )
