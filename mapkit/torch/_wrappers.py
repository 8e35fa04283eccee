"""Notices that DistributedDataParallel or FSDP has a model, and gives its tables their Ranks."""

import dataclasses
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch.nn.modules.module import register_module_module_registration_hook
from torch.nn.parallel import DistributedDataParallel

from mapkit.errors import UnimplementedError
from mapkit.torch import _compat
from mapkit.torch._anchor import Anchor, ties
from mapkit.torch._ranks import Ranks
from mapkit.torch._registry import anchors_by_table, embedding_modules, numberings_of

_RANKS: weakref.WeakKeyDictionary[torch.nn.Module, Ranks] = weakref.WeakKeyDictionary()


@register_module_module_registration_hook
def _notice_ddp(wrapper: Any, name: str, model: Any) -> None:
    """The wrapper's constructor registers the model just before it sorts out the parameters."""
    if not (isinstance(wrapper, DistributedDataParallel) and name == "module"):
        return
    modules, numberings = embedding_modules(model), numberings_of(model)
    if not (modules or numberings):
        return
    has_others = False
    for path, parameter in model.named_parameters(remove_duplicate=False):
        if isinstance(parameter, Anchor):
            # In places, the wrapper spells a parameter of the root module with a leading dot.
            wrapper.parameters_to_ignore |= {path, f".{path}"}
        elif parameter.requires_grad and path not in wrapper.parameters_to_ignore:
            has_others = True
    if modules and not has_others:
        idle = torch.zeros(1, device=next(model.parameters()).device, requires_grad=True)
        _compat.give_idle_parameter(wrapper, idle)
    _RANKS[wrapper] = Ranks(wrapper.process_group, modules, numberings)
    wrapper.register_forward_pre_hook(_before_forward)
    wrapper.register_forward_hook(_after_forward)
    vars(wrapper)["join_hook"] = _refuse_join


def _before_forward(wrapper: Any, _: Any) -> None:
    if torch.is_grad_enabled():
        _compat.outside_the_graph(_note_sync, wrapper)


def _note_sync(wrapper: Any) -> None:
    if wrapper not in _RANKS:  # a copied or unpickled wrapper
        parts = embedding_modules(wrapper), numberings_of(wrapper)
        _RANKS[wrapper] = Ranks(wrapper.process_group, *parts)
    _RANKS[wrapper].syncs = wrapper.require_backward_grad_sync


def _after_forward(wrapper: Any, _: Any, output: Any) -> None:
    if torch.is_grad_enabled():
        _compat.outside_the_graph(_watch_backward, wrapper, output)


def _watch_backward(wrapper: Any, output: Any) -> None:
    """A rank whose batch reached no mapkit module must still take the others' gradients."""
    if wrapper not in _RANKS:
        return
    for tensor in _tensors_in(output):
        if tensor.grad_fn is not None:
            tensor.register_hook(_RANKS[wrapper].note_backward)


def _tensors_in(output: Any) -> Iterator[torch.Tensor]:
    if isinstance(output, torch.Tensor):
        yield output
    elif isinstance(output, Mapping | list | tuple):
        for each in output.values() if isinstance(output, Mapping) else output:
            yield from _tensors_in(each)
    elif dataclasses.is_dataclass(output):
        yield from _tensors_in([getattr(output, each.name) for each in dataclasses.fields(output)])


def _refuse_join(**_: Any) -> NoReturn:
    raise UnimplementedError(
        "join() cannot keep the tables of mapkit modules equal. Give every rank as many batches, "
        "as DistributedSampler does; a batch may be empty"
    )


def notice_fsdp(module: Any) -> int:
    """If FSDP wraps `module`, give its tables their Ranks. Return how many modules were searched.

    `fully_shard` calls no hook, so the module calls this from its forward pass.
    """
    composed = list(_compat.composed_states())
    sharded = [each for each in composed if hasattr(each, "unshard")]
    owners = [each for each in sharded if any(part is module for part in each.modules())]
    if owners and all(ties(anchor).ranks() is None for anchor in anchors_by_table(module).values()):
        root = max(owners, key=lambda each: len(list(each.modules())))
        within = [each for each in root.modules() if each in sharded]
        mesh = next((found for each in within if (found := _compat.mesh_of(each))), None)
        if mesh is not None and mesh.ndim > 1 and mesh.size() < dist.get_world_size():
            raise UnimplementedError(
                "It is unclear which ranks train copies of this mapkit module; say so with "
                "mapkit.torch.SparseOptimizer(model, dense=optimizer, process_group=)"
            )
        group = mesh.get_group() if mesh is not None and mesh.ndim == 1 else dist.group.WORLD
        _RANKS[root] = Ranks(group, embedding_modules(root))
        root.register_forward_hook(_after_forward)
    return len(composed)
