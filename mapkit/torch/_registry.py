"""Which module holds which anchor for which table."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

import torch

from mapkit.torch._compat import parameters_of

# For each module, the name of each table's anchor; and for each table, its modules.
_NAMES: weakref.WeakKeyDictionary[torch.nn.Module, dict[Any, str]] = weakref.WeakKeyDictionary()
_MODULES: weakref.WeakKeyDictionary[Any, weakref.WeakKeyDictionary[torch.nn.Module, str]]
_MODULES = weakref.WeakKeyDictionary()


def register(module: torch.nn.Module, names: dict[Any, str]) -> None:
    for table in _NAMES.get(module, ()):
        del _MODULES[table][module]
    _NAMES[module] = names
    for table, name in names.items():
        _MODULES.setdefault(table, weakref.WeakKeyDictionary())[module] = name


def holders_of(table: object) -> list[tuple[Any, str]]:
    """Each module that reads `table`, with its name for the table's anchor."""
    return list(_MODULES.get(table, {}).items())


def anchors_of(table: object) -> Iterator[Any]:
    """The anchor that each module has for `table`. Usually they share one, as tied weights do."""
    return (parameters_of(module)[name] for module, name in holders_of(table))


def tables_of(anchor: object, table: object) -> set[Any]:
    """Every table that `anchor` stands for. `table` is one of them."""
    modules = (anchors_by_table(module) for module in _MODULES[table])
    return {other for each in modules for other, its in each.items() if its is anchor}


def embedding_modules(model: torch.nn.Module) -> list[torch.nn.Module]:
    return [each for each in model.modules() if each in _NAMES]


def numberings_of(model: torch.nn.Module) -> list[Any]:
    """The Numbering of each IdMap in `model`."""
    return [vars(each)["_numbering"] for each in model.modules() if "_numbering" in vars(each)]


def anchors_by_table(*modules: torch.nn.Module) -> dict[Any, Any]:
    pairs = ((table, parameters_of(m)[name]) for m in modules for table, name in _NAMES[m].items())
    return dict(pairs)
