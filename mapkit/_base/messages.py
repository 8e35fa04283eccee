"""Writes values into error messages as TensorFlow does."""

import inspect
import warnings

import numpy as np

from mapkit._base.dtypes import is_bfloat16_class
from mapkit.errors import InvalidArgumentError, OpError, ResourceExhaustedError

CONVERSION_ERRORS = (TypeError, ValueError, RecursionError, NotImplementedError)

_DTYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_LONGEST_TEXT, _LONGEST_CAUSE = 500, 800
_MOST_ELEMENTS = 64
# A warning skips the stack frames of these libraries, so that it points at the user's own line.
_LIBRARIES = {"mapkit", "matplotlib", "numpy", "pandas", "polars", "pyarrow", "sklearn", "torch"}


def message(template: str, *values: object) -> str:
    return template.format(*map(format_value, values))


def warn_user(text: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def out_of_memory(action: str, error: MemoryError) -> ResourceExhaustedError:
    """The error to raise in place of a MemoryError. `action` is a phrase such as "running load"."""
    if isinstance(error, ResourceExhaustedError):  # it already names a step nearer the cause
        return error
    cause = f": {error}" if error.args else ""
    return ResourceExhaustedError(f"Out of memory while {action}{cause}")


def conversion_error(name: str, error: Exception) -> OpError:
    """The error to raise in place of one of CONVERSION_ERRORS."""
    return InvalidArgumentError(f"Cannot convert {name} to a tensor: {error}")


def format_value(value: object) -> str:
    """Format a value for an error message. Long arrays and strings are cut short."""
    if value is None:
        return "<unknown>"
    if isinstance(value, np.ndarray):
        if value.size > _MOST_ELEMENTS:
            start = format_value(value.flat[:_MOST_ELEMENTS])[:-1]
            return f"{start},...] of shape {format_value(value.shape)}"
        return format_value(tuple(value) if value.ndim else value[()])
    if isinstance(value, tuple):
        return "[" + ",".join("?" if item is None else format_value(item) for item in value) + "]"
    if isinstance(value, np.dtype):
        return _DTYPE_NAMES.get(value.name, value.name)
    if isinstance(value, float | np.floating) or is_bfloat16_class(type(value)):
        return str(value).removesuffix(".0")
    if isinstance(value, bytes):
        # Escaped and cut short: this is a user's data, on its way to a terminal or a log.
        text = value[:_LONGEST_TEXT].decode(errors="backslashreplace")
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
        return f"{text}..." if len(value) > _LONGEST_TEXT else text
    return str(value)


def printable(text: str) -> str:
    """Escape the characters that are unsafe in a terminal or in XML."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def readable(cause: str) -> str:
    """Escape and shorten an error's text, which may quote any part of a file."""
    text = printable(cause[:_LONGEST_CAUSE])
    return f"{text}..." if len(cause) > _LONGEST_CAUSE else text
