"""Lets the compiled tensors call functions that are built on top of them, without importing those.

`_autodiff.operators` registers the functions, and `mapkit` says how to load it on first use.
"""

from collections.abc import Callable
from typing import Any


class Operators:
    load: Callable[[], object]

    def register(self, **functions: Callable[..., Any]) -> None:
        vars(self).update(functions)

    def __getattr__(self, name: str) -> Any:
        self.load()
        return object.__getattribute__(self, name)


operators = Operators()
