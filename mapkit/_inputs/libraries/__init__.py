"""The only code that knows other libraries' types: a file for each, behind one interface.

A library's file is imported when one of its values is first read, so mapkit needs none of them.
"""

import functools
import importlib
from collections.abc import Hashable
from typing import cast

from mapkit._base.releases import require_release_of
from mapkit._inputs.libraries.base import Library
from mapkit._native.arrow import Source

# The file for the classes of each top-level package.
_FILES = {name: name for name in ("numpy", "pandas", "polars", "scipy", "tensorflow", "torch")}
_FILES["pyarrow"] = "arrow"


def library_of(value: object) -> Library:
    """The Library that reads `value`. Raises FailedPreconditionError if its release is too old."""
    require_release_of(kind := type(value))
    return _library_of_class(cast("Hashable", kind))


@functools.lru_cache(256)  # bounded, since a program may make classes without end
def _library_of_class(kind: type) -> Library:
    for base in kind.__mro__:
        file = _FILES.get(str(base.__module__).partition(".")[0])
        if file is not None and issubclass(kind, _load(file).classes):
            return _load(file)
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return _load("arrow" if is_arrow or kind is Source else "python")


def _load(file: str) -> Library:
    library: Library = importlib.import_module(f"{__name__}.{file}").LIBRARY
    return library
