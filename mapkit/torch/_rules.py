"""Works out the rule and the rate of a table's step, from the torch optimizer that takes it."""

import functools
import inspect
from typing import Any, NoReturn

import torch

from mapkit import optimizers
from mapkit._embedding.interface import Embedding, Optimizer
from mapkit.errors import InvalidArgumentError
from mapkit.torch._anchor import Anchor

Group = dict[str, Any]
# A key that is added to a group. A table's own lr is scaled by the group's lr divided by this one.
_BASE_LR = "mapkit_base_lr"
_DECAYED = ("eps", "weight_decay")
_ADAM = ("betas", "amsgrad", *_DECAYED)
# For each class: mapkit's rule, the settings copied from the group, and the fixed settings.
_RULES: dict[type, tuple[type[Optimizer], tuple[str, ...], dict[str, bool]]] = {
    torch.optim.SGD: (optimizers.SGD, ("momentum", "dampening", "nesterov", "weight_decay"), {}),
    torch.optim.Adagrad: (
        optimizers.Adagrad,
        ("lr_decay", "initial_accumulator_value", *_DECAYED),
        {},
    ),
    torch.optim.AdamW: (optimizers.Adam, _ADAM, {"bias_corrected_eps": True}),
    torch.optim.Adam: (
        optimizers.Adam,
        (*_ADAM, "decoupled_weight_decay"),
        {"bias_corrected_eps": True, "decoupled_weight_decay": False},
    ),
    torch.optim.SparseAdam: (optimizers.Adam, ("betas", "eps"), {}),
    torch.optim.RMSprop: (optimizers.RMSprop, ("alpha", "momentum", "centered", *_DECAYED), {}),
}


def is_zero_redundancy(optimizer: object) -> bool:
    return hasattr(optimizer, "consolidate_state_dict") and hasattr(optimizer, "optim")


def rule_for(table: Embedding, optimizer: Any, group: Group) -> tuple[Optimizer, float]:
    if isinstance(optimizer, torch.optim.LBFGS):
        raise InvalidArgumentError(
            "LBFGS cannot step the rows of a mapkit module. Leave its parameter out, and step them "
            "with a mapkit.torch.SparseOptimizer and the module's own optimizer="
        )
    if is_zero_redundancy(optimizer):  # ZeRO's groups lack the inner optimizer's defaults
        optimizer = optimizer.optim
        settings = optimizer.defaults | group
    else:
        settings = group
    if (own := table.optimizer) is not None:
        if _BASE_LR not in group:
            group[_BASE_LR] = _base_lr(own, optimizer, settings)
        base = group[_BASE_LR]
        return own, float(group["lr"]) if base == own.lr else own.lr * float(group["lr"]) / base
    kind, names, fixed = _rule_of(optimizer.__class__)
    given = fixed | {name: _to_hashable(settings[name]) for name in names if name in settings}
    return _make_rule(kind, tuple(given.items())), float(group["lr"])


def _to_hashable(setting: Any) -> Any:
    if isinstance(setting, list | tuple):
        return tuple(map(float, setting))
    return setting.item() if isinstance(setting, torch.Tensor) else setting


@functools.lru_cache(maxsize=64)
def _make_rule(kind: Any, settings: tuple[tuple[str, Any], ...]) -> Optimizer:
    return kind(**dict(settings))


@functools.lru_cache(maxsize=64)
def _rule_of(given: Any) -> tuple[Any, tuple[str, ...], dict[str, bool]]:
    """A subclass has its parent's rule only if it has its parent's step."""
    known: Any
    for known, rule in _RULES.items():
        if issubclass(given, known) and inspect.unwrap(given.step) is inspect.unwrap(known.step):
            return rule
    raise InvalidArgumentError(
        f"mapkit has no form of {given.__name__}.step that steps only the rows that were read. "
        "Give the mapkit module a rule of its own, such as optimizer=mapkit.optimizers.Adam()"
    )


def unscheduled_lr(optimizer: Any, group: Group) -> float:
    """The group's lr before any schedule. OneCycleLR's `initial_lr` is part of its schedule."""
    if "max_lr" in group:
        return float(optimizer.defaults.get("lr", group["lr"]))
    return float(group["initial_lr" if "initial_lr" in group else "lr"])


def _base_lr(own: Optimizer, optimizer: Any, group: Group) -> float:
    """The group's unscheduled lr, which is refused if its meaning for `own` is unclear."""
    usual, base = float(optimizer.defaults.get("lr", group["lr"])), unscheduled_lr(optimizer, group)
    require_no_conflict(own, optimizer, group)
    if base == own.lr:
        return base
    is_alike = all(each["lr"] == group["lr"] for each in optimizer.param_groups)
    if base != usual and is_alike and "initial_lr" not in group:
        raise InvalidArgumentError(
            f"A mapkit module has its own lr={own.lr}, and it is unclear whether its group's "
            f"lr={base} is the full rate or a step of a warm-up to {usual}. Put the full rate in "
            "the group's 'initial_lr', or leave the module's optimizer= out"
        )
    if base == 0:
        _refuse_conflict(own, "lr", base)
    return base


def require_no_conflict(own: Optimizer, optimizer: torch.optim.Optimizer, group: Group) -> None:
    """Refuse an lr or weight_decay that differs from `own`'s, in a group of nothing but anchors.

    Such a setting can only have been meant for the rows, which would ignore it.
    """
    if all(isinstance(each, Anchor) for each in group["params"]):
        lr = group["lr"] if "max_lr" not in group else own.lr
        given = {"lr": group.get("initial_lr", lr), "weight_decay": group.get("weight_decay")}
        for name, value in given.items():
            if value not in (None, optimizer.defaults.get(name), getattr(own, name, 0)):
                _refuse_conflict(own, name, value)


def _refuse_conflict(own: Optimizer, name: str, value: Any) -> NoReturn:
    raise InvalidArgumentError(
        f"A mapkit module's own optimizer has {name}={getattr(own, name, 0)}, but its group has "
        f"{name}={value}. Make them equal, or leave the module's optimizer= out, so that its rows "
        "follow the group"
    )
