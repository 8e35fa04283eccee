"""Keeps old pickles working. A pickle names the module that defined a function or a class."""

import importlib
import sys
from types import ModuleType

# Maps each module that an old pickle may name to the module that now has those names.
_MOVED = {
    "mapkit._coercion": "mapkit",
    "mapkit._containers": "mapkit._autodiff.containers",
    "mapkit._inference": "mapkit",
    "mapkit._native.threads": "mapkit",
    "mapkit._saving.loading": "mapkit",
    "mapkit._tensor.convert": "mapkit._inputs.convert",
    "mapkit.torch._pending": __name__,
}


class Pending:
    """An empty placeholder: pickled PyTorch modules of 0.1.0 and 0.2.0 hold an instance."""


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # tools that look through every module must not cause an import
            raise AttributeError(name)
        return getattr(importlib.import_module(_MOVED[self.__name__]), name)


def install_old_modules() -> None:
    sys.modules.update({name: _MovedModule(name) for name in _MOVED})
