"""Lets the compiled tensor classes call functions of higher layers without importing them.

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
