"""What happens where a tape would lose a gradient."""

import sys
from contextvars import ContextVar
from typing import NoReturn

from mapkit._autodiff.values import Backward
from mapkit._native.recorder import is_recorded
from mapkit._native.tensor import Tensor

# Inside such a function, a missing rule matters only if a higher derivative goes through it.
in_custom_gradient = ContextVar("in_custom_gradient", default=False)


def no_gradient(what: str) -> TypeError:
    return TypeError(
        f"mapkit has no gradient for {what}, and a tape is following its argument. "
        "Use mk.stop_gradient if none is wanted, or mk.custom_gradient to supply one."
    )


def refusing(what: str) -> Backward:
    """Raise now or, inside a custom gradient, give a backward function that will."""

    def backward(*gradients: object) -> NoReturn:
        raise no_gradient(what)

    if not in_custom_gradient.get():
        backward()
    return backward


def check_conversion(tensor: Tensor) -> None:
    """Refuse `__array__` to library code that is about to compute with a followed tensor.

    NumPy does not dispatch on a tensor inside a list, so `np.mean(losses)` arrives only here. The
    caller's frame is all that tells that from a user's own `np.asarray`.
    """
    if is_recorded(tensor) and not in_custom_gradient.get():
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith(("numpy.", "scipy.")) and not caller.startswith("numpy.testing"):
            raise no_gradient(
                f"a conversion in {caller} (make a list of tensors into one with mk.constant first)"
            )
