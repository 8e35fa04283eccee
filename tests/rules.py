"""Optimizers that between them use every setting, each with its like in torch.optim."""

from functools import partial

import mapkit as mk

_ADAM = {"betas": (0.8, 0.6), "eps": 1e-2}
_SETTINGS = {
    "momentum": ("SGD", {"momentum": 0.9}),
    "dampening": ("SGD", {"momentum": 0.9, "dampening": 0.3}),
    "idle dampening": ("SGD", {"dampening": 0.3}),
    "nesterov": ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    "sgd decay": ("SGD", {"weight_decay": 0.1}),
    "lr_decay": ("Adagrad", {"lr_decay": 0.5, "initial_accumulator_value": 0.1}),
    "adagrad decay": ("Adagrad", {"weight_decay": 0.1, "eps": 1e-2}),
    "adam": ("Adam", _ADAM | {"weight_decay": 0.1}),
    "adamw": ("AdamW", _ADAM | {"weight_decay": 0.1}),
    "amsgrad": ("AdamW", _ADAM | {"weight_decay": 0.1, "amsgrad": True}),
    "rmsprop": ("RMSprop", {"alpha": 0.8, "eps": 1e-2}),
    "rmsprop momentum": ("RMSprop", {"momentum": 0.5, "weight_decay": 0.1}),
    "centered": ("RMSprop", {"alpha": 0.8, "centered": True}),
    "centered momentum": ("RMSprop", {"alpha": 0.8, "centered": True, "momentum": 0.5}),
}
_MAKERS = {
    **{kind: getattr(mk.optimizers, kind) for kind in ("SGD", "Adagrad", "RMSprop")},
    "Adam": partial(mk.optimizers.Adam, bias_corrected_eps=True, decoupled_weight_decay=False),
    "AdamW": partial(mk.optimizers.Adam, bias_corrected_eps=True),
}
TORCH_RULES = {name: (kind, {"lr": 0.1} | each) for name, (kind, each) in _SETTINGS.items()}
RULES = {name: partial(_MAKERS[kind], **each) for name, (kind, each) in TORCH_RULES.items()}
