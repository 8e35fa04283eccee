"""Keeps the IdMaps in PyTorch's AveragedModel up to date.

An AveragedModel holds a deep copy of a model, and updates only its parameters and buffers. Without
this hook, every key admitted after the copy was made would be unknown to the copy.
"""

import copy
import functools
from typing import Any

import torch
from torch.nn.modules.module import register_module_module_registration_hook
from torch.optim.swa_utils import AveragedModel

from mapkit._embedding import interface
from mapkit.torch._registry import numberings_of


@register_module_module_registration_hook
def _notice_averaging(averaged: Any, name: str, model: Any) -> None:
    if isinstance(averaged, AveragedModel) and name == "module" and numberings_of(model):
        vars(averaged)["update_parameters"] = functools.partial(_update_with_keys, averaged)


def _update_with_keys(averaged: Any, model: torch.nn.Module, *rest: Any, **options: Any) -> Any:
    result = type(averaged).update_parameters(averaged, model, *rest, **options)
    for own, source in zip(numberings_of(averaged), numberings_of(model), strict=True):
        for name in ("vocabulary", "counts"):
            interface.replace_entries(getattr(own, name), copy.deepcopy(getattr(source, name)))
    return result
