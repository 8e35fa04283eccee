"""Migrates the state of a torch optimizer that mapkit 0.1.0 or 0.2.0 saved."""

from typing import Any

import torch

from mapkit.errors import InvalidArgumentError
from mapkit.torch._anchor import Anchor


def upgrade_optimizer_state(
    state_dict: dict[str, Any], optimizer: torch.optim.Optimizer, model: torch.nn.Module
) -> dict[str, Any]:
    """Fit the state dict of a torch optimizer, saved under mapkit 0.2.0 or earlier, to today's.

    In those releases, modules that shared a table had a parameter each. They now share one, so
    PyTorch finds that the size of a group has changed. A state dict that already fits is unchanged.

    Parameters
    ----------
    state_dict : dict
        What the optimizer's `state_dict` gave.
    optimizer : torch.optim.Optimizer
        The optimizer that is to load it. Each group has its parameters in the model's order.
    model : torch.nn.Module
        The model that it trains.

    Returns
    -------
    dict
        A state dict for `optimizer.load_state_dict`.

    Raises
    ------
    InvalidArgumentError
        If the state dict is of other groups or parameters.

    Examples
    --------
    >>> import torch
    >>> model = mk.torch.Embedding(4)
    >>> optimizer = torch.optim.Adam(model.parameters())
    >>> saved = optimizer.state_dict()
    >>> optimizer.load_state_dict(mk.torch.upgrade_optimizer_state(saved, optimizer, model))
    """
    if len(state_dict["param_groups"]) != len(optimizer.param_groups):
        raise InvalidArgumentError("The state dict and the optimizer differ in number of groups")
    former, groups = _former_parameters(model), []
    unused = max((n for g in state_dict["param_groups"] for n in g["params"]), default=0) + 1
    for saved, group in zip(state_dict["param_groups"], optimizer.param_groups, strict=True):
        if len(saved["params"]) == len(group["params"]):
            groups.append(saved)
            continue
        now = [id(each) for each in group["params"]]
        then = [each for each in former if each in now]
        dense = [id(each) for each in group["params"] if not isinstance(each, Anchor)]
        if len(then) != len(saved["params"]) or [each for each in then if each in dense] != dense:
            raise InvalidArgumentError(
                f"Group {len(groups)} of the state dict is not of the parameters that the "
                "optimizer's group has, in the order of model.parameters()"
            )
        numbers = dict(zip(then, saved["params"], strict=True))
        # An anchor has no state, so it takes an unused parameter number.
        params = [numbers[each] if each in dense else unused + n for n, each in enumerate(now)]
        unused += len(now)
        groups.append({k: v for k, v in saved.items() if k != "param_names"} | {"params": params})
    kept = {number for group in groups for number in group["params"]}
    state = {number: each for number, each in state_dict["state"].items() if number in kept}
    return state_dict | {"state": state, "param_groups": groups}


def _former_parameters(model: torch.nn.Module) -> list[int]:
    """The ids of `model.parameters()` as 0.2.0 listed them: one anchor for each mapkit module."""
    former: dict[tuple[int, int], int] = {}
    for module in model.modules():
        for each in module.parameters(recurse=False):
            owner = (id(module), 0) if isinstance(each, Anchor) else (0, id(each))
            former.setdefault(owner, id(each))
    return list(former.values())
