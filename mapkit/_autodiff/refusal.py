"""Raises wherever a tape would otherwise lose a gradient silently."""

import opcode
import sys
from types import FrameType
from typing import NoReturn

from mapkit._autodiff.values import Backward
from mapkit._native.recorder import is_in_custom_gradient, is_recorded, refuse_followed
from mapkit._native.tensor import Tensor

_INSPECTING = ("mapkit.", "numpy.testing")  # These convert a tensor only to look at its values.
_COMPUTING = ("numpy.", "scipy.", "pandas.", "polars.", "pyarrow.")
_ADVICE = (
    "To keep the gradient, make a list of tensors into one with mk.constant, and likewise the "
    "array or frame that it is combined with."
)


def no_gradient(what: str) -> TypeError:
    return TypeError(
        f"mapkit has no gradient for {what}, and a tape is following its argument. "
        "Use mk.stop_gradient if none is wanted, or mk.custom_gradient to supply one."
    )


def refuse_gradient(what: str) -> Backward:
    """Raise that `what` has no gradient.

    Inside a custom_gradient function, a missing rule matters only if a higher derivative goes
    through it. So there, return a backward function that raises when it is called.
    """

    def backward(*gradients: object) -> NoReturn:
        raise no_gradient(what)

    if not is_in_custom_gradient():
        backward()
    return backward


def check_conversion(tensor: Tensor) -> None:
    """Refuse to turn a followed tensor into an array.

    NumPy does not dispatch on `array.dot(x)` or on a tensor inside a list, so those arrive here.
    """
    if is_recorded(tensor) and not _module_of(sys._getframe(1)).startswith(_INSPECTING):
        refuse_followed(tensor, "turned into an array", _ADVICE)


def check_number(tensor: Tensor) -> None:
    """Refuse a `float(tensor)` that the user did not write: in `array[i] = x`, or in a library."""
    if not is_recorded(tensor) or (module := _module_of(sys._getframe(1))).startswith(_INSPECTING):
        return
    caller = sys._getframe(1)
    instruction = opcode.opname[caller.f_code.co_code[caller.f_lasti]]
    if instruction in ("STORE_SUBSCR", "STORE_SLICE") or module.startswith(_COMPUTING):
        refuse_followed(tensor, "put in an array", _ADVICE)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def pandas_priority(tensor: Tensor) -> int | None:
    """A priority that makes pandas' operators defer to `tensor`, if a tape follows it."""
    if not is_recorded(tensor):
        return None
    caller = sys._getframe(1).f_back
    if caller and caller.f_code.co_name == "_inplace_method":  # an in-place operator cannot defer
        raise no_gradient("a change to a pandas object (write `a = a + t`, not `a += t`)")
    return 5000  # A DataFrame has 4000.
