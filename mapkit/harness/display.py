"""Puts a backend's outputs and errors into words."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mapkit import errors
from mapkit.harness.tensors import Json

_LONGEST_SHOWN = 400
# TensorFlow refuses calls with these errors. They are recorded, so they must show no path.
_REFUSALS = {"ValueError", "LookupError", "UnicodeDecodeError"} | {
    name for name, value in vars(errors).items() if isinstance(value, type)
}


def show_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def show_origin(error: Exception) -> str:
    """If the error looks like a bug, show the backend's outermost and innermost frames."""
    if type(error).__name__ in _REFUSALS:
        return ""
    frames = [
        f"\n  at {frame.filename.rpartition('site-packages/')[2]}:{frame.lineno}, in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
        if _is_the_backends(Path(frame.filename))
    ]
    return "".join(frames[:1] + frames[1:][-1:])


def _is_the_backends(path: Path) -> bool:
    """False for the harness, and for the standard library, which imports the backend."""
    library = Path(traceback.__file__).parent
    harness = Path(__file__).parent
    others = (harness, harness / "backends", library, library / "importlib")
    return path.parent not in others and not path.name.startswith("<frozen")


def show_outputs(outputs: list[Json], values: list[Any] | None = None) -> str:
    """Describe the outputs. Given their values too, name the type of each handle."""
    shown = [
        show_tensor(each["tensor"])
        if "tensor" in each
        else "a handle" + (f" of type {show_type(values[position])}" if values else "")
        for position, each in enumerate(outputs)
    ]
    return "; ".join(shown) or "no error and no outputs"


def show_type(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        return f"ndarray of {type(value.flat[0]).__name__}"
    return type(value).__name__


def show_tensor(tensor: Json) -> str:
    data = str(tensor["data"][:_LONGEST_SHOWN])
    shown = data if len(data) <= _LONGEST_SHOWN else f"{data[:_LONGEST_SHOWN]}..."
    if bounds := tensor.get("tolerance"):
        shown += f", each within {bounds['absolute']} + {bounds['relative']} of its magnitude"
    return f"{tensor['dtype']} of shape {tensor['shape']}: {shown}"


def show_difference(name: str, wanted: Json, got: Json, key: Callable[[Any], object]) -> str:
    """Describe the first item that differs by `key`, since a shortened tensor may hide it."""
    if (wanted["dtype"], wanted["shape"]) == (got["dtype"], got["shape"]) and wanted["shape"]:
        for position, (one, other) in enumerate(zip(wanted["data"], got["data"], strict=True)):
            if key(one) != key(other):
                index = [int(i) for i in np.unravel_index(position, wanted["shape"])]
                return f"\n  {name} first differs at {index}: expected {one!r}, got {other!r}"
    return ""
