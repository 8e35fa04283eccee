"""Raises or warns wherever a tape would otherwise lose a gradient silently."""

import opcode
import sys
import threading
from typing import NoReturn

from mapkit._autodiff.values import Backward
from mapkit._base.messages import warn_user
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor

# The threads that are inside a custom_gradient function. There, a missing rule matters only if a
# higher derivative goes through it.
in_custom_gradient: list[int] = []

_LOST = (
    "A tensor that a tape follows was turned into an array, and no gradient flows through that. "
    "To keep the gradient, make the array, frame or list beside it a tensor first, with "
    "mk.constant. To take the value alone, use .numpy() or mk.stop_gradient."
)


def no_gradient(what: str) -> TypeError:
    return TypeError(
        f"mapkit has no gradient for {what}, and a tape is following its argument. "
        "Use mk.stop_gradient if none is wanted, or mk.custom_gradient to supply one."
    )


def refusing(what: str) -> Backward:
    """Raise that `what` has no gradient.

    Inside a custom_gradient function, return a backward function that raises when it is called.
    """

    def backward(*gradients: object) -> NoReturn:
        raise no_gradient(what)

    if threading.get_ident() not in in_custom_gradient:
        backward()
    return backward


def check_conversion(tensor: Tensor) -> None:
    """Warn when a followed tensor is turned into an array, or refuse if that is sure to be a loss.

    NumPy does not dispatch on a tensor inside a list, so `np.mean(losses)` arrives only here.
    NumPy's and SciPy's Python code converts in order to compute. From any other frame, a harmless
    `np.asarray(x)` looks just like `array.dot(x)`.
    """
    if not is_recorded(tensor) or threading.get_ident() in in_custom_gradient:
        return
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.startswith(("mapkit.", "numpy.testing")):  # These only inspect the values.
        return
    if caller.startswith(("numpy.", "scipy.")):
        raise no_gradient(
            f"a conversion in {caller} (make a list of tensors into one with mk.constant first)"
        )
    warn_user(_LOST)


def check_number(tensor: Tensor) -> None:
    """Warn when `float(tensor)` was not the user's choice: in `array[i] = tensor`, or in polars."""
    if is_recorded(tensor) and threading.get_ident() not in in_custom_gradient:
        caller = sys._getframe(1)
        instruction = opcode.opname[caller.f_code.co_code[caller.f_lasti]]
        is_stored = instruction in ("STORE_SUBSCR", "STORE_SLICE")
        if is_stored or caller.f_globals.get("__name__", "").startswith("polars."):
            warn_user(_LOST)


def pandas_priority(tensor: Tensor) -> int | None:
    """High enough for pandas' operators to defer to `tensor` if a tape follows it."""
    if not is_recorded(tensor):
        return None
    caller = sys._getframe(1).f_back
    if caller and caller.f_code.co_name == "_inplace_method":  # which cannot defer
        raise no_gradient("a change to a pandas object (write `a = a + t`, not `a += t`)")
    return 5000  # A DataFrame has 4000.
